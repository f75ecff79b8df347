//! Name patterns, in which `*` stands for any text. The walk tests them on every call.

use rustc_hash::FxHashSet;
use serde::Deserialize;

use crate::base::source::glob_matches;
use crate::syntax::ir::unqualified;

#[derive(Debug, Clone)]
pub struct Pattern {
    pub text: String,
    /// The characters that a name must have, which rules out most names at once.
    needed: u64,
}

fn characters(text: &str) -> u64 {
    text.bytes().filter(|byte| *byte != b'*').fold(0, |set, byte| set | 1 << (byte % 64))
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), needed: characters(text) }
    }

    /// A test of whether a pattern matches `name`, with or without its qualifiers.
    pub fn matching(name: &str) -> impl Fn(&Self) -> bool {
        let present = characters(name);
        let suffixes = move || name.match_indices([':', '.']).map(move |(at, _)| &name[at + 1..]);
        move |pattern| {
            pattern.needed & !present == 0
                && std::iter::once(name).chain(suffixes()).any(|suffix| glob_matches(&pattern.text, suffix))
        }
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

    pub fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.others.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.plain.contains(unqualified(name))
            || !self.others.is_empty() && self.others.iter().any(Pattern::matching(name))
    }
}
