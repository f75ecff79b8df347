//! Looks up the operators that a repository declares.

use std::sync::OnceLock;

use super::signature::Operator;
use super::{python, tensorflow, torch};
use crate::base::source::is_word_char;
use crate::judge::witness::Entry;
use crate::reproduce::sources::Sources;

const MAX_NAMED_IN_A_REPORT: usize = 3;

pub struct Catalogue<'s> {
    sources: &'s Sources,
    declared: OnceLock<Vec<Operator>>,
}

impl<'s> Catalogue<'s> {
    pub fn new(sources: &'s Sources) -> Self {
        Self { sources, declared: OnceLock::new() }
    }

    fn declared(&self) -> &[Operator] {
        self.declared.get_or_init(|| {
            let all = torch::operators(self.sources).into_iter().chain(tensorflow::operators(self.sources));
            all.filter(Operator::has_plain_names).collect()
        })
    }

    /// The operators that run `entry`, those with the fewest arguments first.
    pub fn implemented_by(&self, entry: &Entry) -> Vec<Operator> {
        if let Some(own) = python::operator(entry) {
            return Some(own).into_iter().filter(Operator::has_plain_names).collect();
        }
        let names = if entry.classes.is_empty() { std::slice::from_ref(&entry.name) } else { &entry.classes };
        let is_implemented = |operator: &&Operator| operator.kernels.iter().any(|kernel| names.contains(kernel));
        let mut found: Vec<Operator> = self.declared().iter().filter(is_implemented).cloned().collect();
        // Overloads share a name.
        if entry.classes.is_empty() && found.iter().any(|operator| operator.fits(entry)) {
            found.retain(|operator| operator.fits(entry));
        }
        found.sort_by_key(|operator| operator.parameters.len());
        found
    }

    /// The operators that a bug report names, in its order. A name that could be an ordinary word, such as `sum`,
    /// counts only after a dot or `::`.
    pub fn named_in(&self, report: &str) -> Vec<&Operator> {
        let mut found: Vec<&Operator> = vec![];
        let mut names = 0;
        for path in
            report.split(|c: char| !is_word_char(c) && !".:".contains(c)).map(|path| path.trim_matches(['.', ':']))
        {
            let name = crate::syntax::ir::unqualified(path);
            let is_compound = name.chars().skip(1).any(|c| c == '_' || c.is_uppercase());
            if (name != path || is_compound)
                && names < MAX_NAMED_IN_A_REPORT
                && !torch::makes_inputs(name)
                && found.iter().all(|known| known.name != name)
            {
                let known = found.len();
                found.extend(
                    self.declared().iter().filter(|operator| operator.name == name && operator.obstacle.is_none()),
                );
                names += usize::from(found.len() > known);
            }
        }
        found
    }
}
