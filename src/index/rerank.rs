//! Reranks the best candidates of a search, by how many of the query's words and phrases the change itself has.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::record::Record;
use super::synonyms;
use super::words::{code, words};

const EDIT_WEIGHT: f32 = 0.6;
const PHRASE_WEIGHT: f32 = 0.45;
const SUBJECT_WEIGHT: f32 = 0.25;
pub const MAX_SCORE: f32 = EDIT_WEIGHT + PHRASE_WEIGHT + SUBJECT_WEIGHT;
const MAX_WORDS: usize = 250;
const STEM_LETTERS: usize = 5;
const STOP_WORDS: &str = "a an the of to in on at for with and or is are was were be been it its this that as by from not no but if so \
    than then into when which who had has have could would did do does any all each only";

type Stem = [char; STEM_LETTERS];

/// Stems words by cutting them short. This is cruder than BM25's stemmer, and many times faster.
fn stems<'t>(texts: impl IntoIterator<Item = &'t str>) -> impl Iterator<Item = Stem> {
    static SKIPPED: LazyLock<FxHashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    let stem = |word: String| {
        let bare =
            ["ing", "ed", "es", "s", "e"].iter().find_map(|end| word.strip_suffix(end).filter(|it| it.len() > 2));
        let mut letters = bare.unwrap_or(&word).chars();
        std::array::from_fn(|_| letters.next().unwrap_or(' '))
    };
    let all = texts.into_iter().flat_map(words).map(str::to_lowercase);
    all.filter(|word| word.len() > 1 && !SKIPPED.contains(word.as_str())).take(MAX_WORDS).map(stem)
}

/// The words that the diff adds or removes, with the synonyms of the conditions that it changes.
fn of_edit(diff: &str) -> FxHashSet<Stem> {
    let [added, removed] = synonyms::sides(diff).map(|lines| stems(lines).collect::<FxHashSet<_>>());
    added.symmetric_difference(&removed).copied().chain(stems(synonyms::for_conditions(diff))).collect()
}

pub struct QueryWords {
    words: FxHashSet<Stem>,
    phrases: FxHashSet<[Stem; 2]>,
}

impl QueryWords {
    pub fn of(query: &str) -> Self {
        let all: Vec<Stem> = stems([query]).collect();
        Self { phrases: all.array_windows().copied().collect(), words: all.into_iter().collect() }
    }

    /// Ranges from 0 to `MAX_SCORE`. Unlike in BM25, words that the change has and the query lacks lower the score.
    pub fn overlap(&self, record: &Record) -> f32 {
        let shared = |own: &FxHashSet<Stem>| self.words.intersection(own).count() as f32;
        let (edit, subject) = (of_edit(&record.diff), stems([record.subject.as_str()]).collect());
        let text: Vec<Stem> =
            stems([&record.subject, &record.details].map(String::as_str).into_iter().chain(code(record))).collect();
        // Two words also match a phrase if they are swapped, or have one other word between them.
        let pairs = text
            .array_windows()
            .flat_map(|&[a, b]| [[a, b], [b, a]])
            .chain(text.array_windows().map(|&[a, _, b]| [a, b]));
        let phrases: FxHashSet<_> = pairs.filter(|pair| self.phrases.contains(pair)).collect();
        let asked = self.words.len().max(1) as f32;
        EDIT_WEIGHT * shared(&edit) / (asked * (edit.len() as f32 + 4.0)).sqrt()
            + PHRASE_WEIGHT * (phrases.len() as f32 / asked).min(1.0)
            + SUBJECT_WEIGHT * shared(&subject) / (subject.len() as f32 + 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlap(query: &str, diff: &str) -> f32 {
        QueryWords::of(query).overlap(&Record { diff: diff.into(), ..Record::default() })
    }

    #[test]
    fn a_condition_is_found_by_the_words_for_it() {
        let (sign, remainder) = ("+CHECK(width >= 0);\n", "+CHECK(width % step);\n");
        assert!(overlap("a negative width", sign) > overlap("a negative width", remainder));
        assert!(overlap("widths that are no multiple", remainder) > overlap("widths that are no multiple", sign));
    }

    #[test]
    fn what_changed_counts_for_more_than_what_stayed() {
        let (added, kept) = ("+check(stride, pad)\n-check(pad)\n", "+check(stride, pad)\n-check(stride)\n");
        assert!(overlap("strides", added) > 0.0 && overlap("strides", kept) == 0.0);
        assert!(overlap("batch size", " batch_size, row\n") > overlap("batch size", " batch, row, column, size\n"));
        assert_eq!(overlap("", added), 0.0);
    }
}
