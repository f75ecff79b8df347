//! Name patterns, in which `*` stands for any text. The walk tests them on every call.

use rustc_hash::FxHashSet;
use serde::Deserialize;

use crate::base::source::glob_matches;
use crate::syntax::ir::unqualified;

#[derive(Debug, Clone)]
pub struct Pattern {
    pub text: String,
    /// Its longest run of plain characters, which rules out most names at once.
    anchor: String,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), anchor: text.split('*').max_by_key(|part| part.len()).unwrap_or("").to_owned() }
    }

    /// Matches a name with or without its qualifiers.
    pub fn matches(&self, name: &str) -> bool {
        let anchor = self.anchor.as_bytes();
        let has_anchor = anchor.is_empty()
            || name.as_bytes().windows(anchor.len()).any(|window| window[0] == anchor[0] && window == anchor);
        let suffixes = || name.match_indices([':', '.']).map(|(at, _)| &name[at + 1..]);
        has_anchor && std::iter::once(name).chain(suffixes()).any(|suffix| glob_matches(&self.text, suffix))
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Patterns {
    plain: FxHashSet<String>,
    others: Vec<Pattern>,
}

impl From<Vec<String>> for Patterns {
    fn from(texts: Vec<String>) -> Self {
        let (others, plain): (Vec<String>, Vec<String>) =
            texts.into_iter().partition(|text| text.contains(['*', ':', '.']));
        Self { plain: plain.into_iter().collect(), others: others.iter().map(|text| Pattern::new(text)).collect() }
    }
}

impl Patterns {
    pub fn extend(&mut self, more: Self) {
        self.plain.extend(more.plain);
        self.others.extend(more.others);
    }

    pub fn has(&self, name: &str) -> bool {
        self.plain.contains(unqualified(name)) || self.others.iter().any(|pattern| pattern.matches(name))
    }
}
