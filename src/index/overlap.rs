//! A closer look at the best candidates of a search: how far the query's words are those of the change itself.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::gloss;
use super::record::Record;
use super::words::{code, words};

const FOR_THE_EDIT: f32 = 0.6;
const FOR_PHRASES: f32 = 0.45;
const FOR_THE_SUBJECT: f32 = 0.25;
pub const MOST: f32 = FOR_THE_EDIT + FOR_PHRASES + FOR_THE_SUBJECT;
const MAX_WORDS: usize = 250;
const STEM_LETTERS: usize = 5;
const FILLERS: &str = "a an the of to in on at for with and or is are was were be been it its this that as by from not no but if so \
    than then into when which who had has have could would did do does any all each only";

type Stem = [char; STEM_LETTERS];

/// Cruder than BM25's stems, and many times as quick.
fn stems<'t>(texts: impl IntoIterator<Item = &'t str>) -> impl Iterator<Item = Stem> {
    static SKIPPED: LazyLock<FxHashSet<&str>> = LazyLock::new(|| FILLERS.split(' ').collect());
    let stem = |word: String| {
        let bare =
            ["ing", "ed", "es", "s", "e"].iter().find_map(|end| word.strip_suffix(end).filter(|it| it.len() > 2));
        let mut letters = bare.unwrap_or(&word).chars();
        std::array::from_fn(|_| letters.next().unwrap_or(' '))
    };
    let all = texts.into_iter().flat_map(words).map(str::to_lowercase);
    all.filter(|word| word.len() > 1 && !SKIPPED.contains(word.as_str())).take(MAX_WORDS).map(stem)
}

/// The words that the edit brings or takes away, with those for the conditions that it does.
fn of_edit(diff: &str) -> FxHashSet<Stem> {
    let [added, removed] = gloss::sides(diff).map(|lines| stems(lines).collect::<FxHashSet<_>>());
    added.symmetric_difference(&removed).copied().chain(stems(gloss::of_conditions(diff))).collect()
}

pub struct Asked {
    words: FxHashSet<Stem>,
    phrases: FxHashSet<[Stem; 2]>,
}

impl Asked {
    pub fn of(query: &str) -> Self {
        let all: Vec<Stem> = stems([query]).collect();
        Self { phrases: all.array_windows().copied().collect(), words: all.into_iter().collect() }
    }

    /// From 0 to `MOST`. Words that the change has beyond the query's count against it, as they do not in BM25.
    pub fn overlap(&self, record: &Record) -> f32 {
        let shared = |own: &FxHashSet<Stem>| self.words.intersection(own).count() as f32;
        let (edit, subject) = (of_edit(&record.diff), stems([record.subject.as_str()]).collect());
        let text: Vec<Stem> =
            stems([&record.subject, &record.details].map(String::as_str).into_iter().chain(code(record))).collect();
        // A phrase may be turned round, or have a word within it.
        let pairs = text
            .array_windows()
            .flat_map(|&[a, b]| [[a, b], [b, a]])
            .chain(text.array_windows().map(|&[a, _, b]| [a, b]));
        let phrases: FxHashSet<_> = pairs.filter(|pair| self.phrases.contains(pair)).collect();
        let asked = self.words.len().max(1) as f32;
        FOR_THE_EDIT * shared(&edit) / (asked * (edit.len() as f32 + 4.0)).sqrt()
            + FOR_PHRASES * (phrases.len() as f32 / asked).min(1.0)
            + FOR_THE_SUBJECT * shared(&subject) / (subject.len() as f32 + 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlap(query: &str, diff: &str) -> f32 {
        Asked::of(query).overlap(&Record { diff: diff.into(), ..Record::default() })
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
