//! Extracts the words of a change or a query, for the embedding model and for BM25.

use std::sync::LazyLock;

use qdrant_edge::SparseVector;
use qdrant_edge::bm25_embed::{EdgeBm25, EdgeBm25Config};
use rustc_hash::FxHashSet;

use super::diff_lines::classify;
use super::prior::{boost, prior};
use super::record::Record;
use super::synonyms;

/// Every word is at least one token, so the model never reads more words than this.
const MAX_EMBEDDED_WORDS: usize = super::embed::MAX_TOKENS;
/// The first words are the most informative, and indexing the rest would only use more disk.
const MAX_DISTINCT_WORDS: usize = 72;
const MAX_WORDS: usize = 400;
const AVERAGE_WORDS: u8 = 100;

static BM25: LazyLock<EdgeBm25> = LazyLock::new(|| {
    EdgeBm25::new(EdgeBm25Config { avg_len: AVERAGE_WORDS.into(), ..EdgeBm25Config::default() })
        .unwrap_or_else(|error| panic!("the settings of BM25 are invalid: {error}"))
});

/// The runs of letters, with `camelCase` and `HTTPServer` split. Punctuation would take most of the model's tokens.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphabetic());
        let mut chars = rest.char_indices().peekable();
        let (_, mut previous) = chars.next()?;
        let mut end = rest.len();
        while let Some((at, c)) = chars.next() {
            let starts_word =
                c.is_uppercase() && (previous.is_lowercase() || chars.peek().is_some_and(|next| next.1.is_lowercase()));
            if starts_word || !c.is_alphabetic() {
                end = at;
                break;
            }
            previous = c;
        }
        let word;
        (word, rest) = rest.split_at(end);
        Some(word)
    })
}

fn joined<'t>(texts: impl IntoIterator<Item = &'t str>, most: usize) -> String {
    texts.into_iter().flat_map(words).take(most).collect::<Vec<_>>().join(" ")
}

/// The lines of the diff: guards, then other changes, then context.
pub fn code(record: &Record) -> impl Iterator<Item = &str> {
    let mut lines = classify(&record.diff);
    lines.sort_by_key(|(role, _)| *role);
    lines.into_iter().map(|(_, line)| line)
}

/// The text that is embedded for a change.
pub fn text(record: &Record) -> String {
    let file = record.path.rsplit('/').next().and_then(|name| name.split('.').next());
    let subject = joined([record.subject.as_str()], MAX_EMBEDDED_WORDS / 4);
    format!("{subject}. {}. {}", joined(file, MAX_EMBEDDED_WORDS), joined(code(record), MAX_EMBEDDED_WORDS))
}

/// The text that is embedded for a query.
pub fn query_text(query: &str) -> String {
    Some(joined([query], MAX_EMBEDDED_WORDS))
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| crate::base::source::shorten(query, MAX_WORDS))
}

fn leading<'t>(texts: impl Iterator<Item = &'t str>) -> String {
    let mut seen = FxHashSet::default();
    let is_kept = |word: &String| seen.contains(word) || seen.len() < MAX_DISTINCT_WORDS && seen.insert(word.clone());
    let all = texts.flat_map(words).filter(|word| word.len() > 1).take(MAX_WORDS).map(str::to_lowercase);
    all.filter(is_kept).collect::<Vec<_>>().join(" ")
}

/// The BM25 weights of a change's terms. The store multiplies them by each term's IDF during a search.
pub fn terms(record: &Record) -> SparseVector {
    let headings = record.diff.lines().filter_map(|line| line.strip_prefix("@@"));
    let about = [&record.subject, &record.subject, &record.details, &record.path].map(String::as_str);
    let own = leading(about.into_iter().chain(headings).chain(code(record)));
    let mut terms = BM25.embed_document(&format!("{own} {}", synonyms::of(record).join(" ")));
    let boost = boost(prior(record));
    terms.values.iter_mut().for_each(|value| *value *= boost);
    terms
}

pub fn query_terms(query: &str) -> SparseVector {
    BM25.embed_query(&leading([query].into_iter()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_into_words() {
        let split: Vec<_> = words("TORCH_CHECK(x.numElements()>0, getHTTPServer2é)").collect();
        assert_eq!(split, ["TORCH", "CHECK", "x", "num", "Elements", "get", "HTTP", "Server", "é"]);
    }

    #[test]
    fn guards_are_read_first() {
        let diff =
            format!("@@ -1 +1 @@\n{}+  TORCH_CHECK(\n+      stride > 0);\n", "+  total += weight;\n".repeat(900));
        let record = Record { subject: "Mend it".into(), path: "a/MaxPool.cu.cc".into(), diff, ..Record::default() };
        assert!(text(&record).starts_with("Mend it. Max Pool. TORCH CHECK stride total weight"));
        let (stored, asked) = (terms(&record).indices, query_terms("the strides of pooling").indices);
        assert!(asked.len() == 2 && asked.iter().all(|term| stored.contains(term)));
    }
}
