//! The terms of each operator and each failure, and how rare each term is.

use rustc_hash::{FxHashMap, FxHashSet};

use super::symptom::Symptom;
use super::words::{pieces, terms};
use crate::intake::model::data::{Failure, Operator};
use crate::intake::script::Flaw;
use crate::syntax::ir::unqualified;

/// These parts of a name tell an operator from its variants, and a reporter seldom knows them.
const INCIDENTAL: &str =
    "v native slow impl helper forward aten cpu fallback legit ex data interface experimental thnn nd raw op";

pub struct Lexicon {
    pub entries: Vec<Entry>,
    /// In how many operators each term occurs, and in how many names.
    counts: FxHashMap<String, [u32; 2]>,
}

pub struct Entry {
    /// Its own comes first, and then the public ones.
    pub names: Vec<Name>,
    /// Of its summary and its parameters.
    pub terms: FxHashSet<String>,
    pub failures: Vec<Signs>,
}

pub struct Name {
    /// In lower case, with nothing between its words.
    pub letters: String,
    pub terms: Vec<String>,
}

/// What a reporter may say of one failure.
pub struct Signs {
    pub symptom: Symptom,
    pub flaws: Vec<Flaw>,
    /// Of the argument at fault, and of the forms that its call takes.
    pub terms: Vec<String>,
    /// The runs of three words in its message.
    pub message: FxHashSet<String>,
}

pub fn triples(text: &str) -> FxHashSet<String> {
    let words: Vec<String> = pieces(text).into_iter().filter(|word| word.parse::<u64>().is_err()).collect();
    words.windows(3).map(<[String]>::concat).collect()
}

impl Name {
    pub fn of(name: &str) -> Self {
        let mut terms = terms(name);
        terms.retain(|term| !INCIDENTAL.split(' ').any(|word| word == term));
        terms.dedup();
        Self { letters: pieces(name).concat(), terms }
    }
}

impl Signs {
    fn of(failure: &Failure) -> Self {
        let script = failure.call.script();
        let forms =
            ["quantize", "sparse", "nested", "mkldnn", "Variable"].into_iter().filter(|form| script.contains(form));
        // The folders of a build, and the words that every such message has, tell no failure from another.
        let words = failure.message.split_whitespace().skip(1).map(|word| word.rsplit('/').next().unwrap_or(word));
        let message = words
            .collect::<Vec<_>>()
            .join(" ")
            .replace("please report a bug to PyTorch", "")
            .replace("INTERNAL ASSERT FAILED at", "");
        let terms = terms(&forms.chain([failure.argument.as_str()]).collect::<Vec<_>>().join(" "));
        Self { symptom: Symptom::of_failure(failure), flaws: failure.flaws(), terms, message: triples(&message) }
    }
}

impl Lexicon {
    pub fn of(operators: &[Operator]) -> Self {
        let entry = |operator: &Operator| {
            // A namespace such as `quantized` is part of the name.
            let own =
                operator.name.strip_prefix("torch.ops.").unwrap_or(operator.short_name()).trim_start_matches("aten.");
            let names = [own]
                .into_iter()
                .chain(operator.public_names.iter().map(|name| unqualified(name)))
                .map(Name::of)
                .collect();
            let parameters = operator.signature.arguments.iter().flat_map(|argument| terms(&argument.name));
            Entry {
                names,
                terms: terms(&operator.summary).into_iter().chain(parameters).collect(),
                failures: operator.failures.iter().map(Signs::of).collect(),
            }
        };
        let entries: Vec<Entry> = operators.iter().map(entry).collect();
        let mut counts = FxHashMap::<String, [u32; 2]>::default();
        for entry in &entries {
            let named: FxHashSet<&String> = entry.names.iter().flat_map(|name| &name.terms).collect();
            for term in entry.terms.iter().chain(named.iter().copied()).collect::<FxHashSet<_>>() {
                let count = counts.entry(term.clone()).or_default();
                *count = [count[0] + 1, count[1] + u32::from(named.contains(term))];
            }
        }
        Self { entries, counts }
    }

    /// From 0 for a term that every operator has, to 1 for one that a single operator has.
    pub fn rarity(&self, term: &str) -> f32 {
        let (all, own) = (self.entries.len() as f32 + 1.0, self.counts.get(term).map_or(1, |count| count[0]));
        (all / own as f32).ln() / all.ln()
    }

    pub fn is_in_a_name(&self, term: &str) -> bool {
        self.counts.get(term).is_some_and(|count| count[1] > 0)
    }

    pub fn name_terms(&self) -> impl Iterator<Item = &str> {
        self.counts.iter().filter(|(_, count)| count[1] > 0).map(|(term, _)| term.as_str())
    }

    pub fn knows(&self, term: &str) -> bool {
        self.counts.contains_key(term)
    }
}
