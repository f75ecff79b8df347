//! Looks up the operators that a repository declares.

use std::sync::OnceLock;

use super::signature::Operator;
use super::{python, tensorflow, torch};
use crate::base::source::is_word_char;
use crate::judge::witness::Entry;
use crate::reproduce::sources::Sources;
use crate::syntax::ir::unqualified;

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

    /// The kernels of one overload that can run here.
    pub fn called(&self, callee: &str) -> impl Iterator<Item = &Operator> {
        self.declared().iter().filter(move |operator| operator.callee == callee && !operator.is_for_accelerator())
    }

    /// Those of all overloads of an operator, and of its in-place form.
    pub fn in_family(&self, family: &str) -> impl Iterator<Item = &Operator> {
        let is_own = move |callee: &str| {
            callee
                .strip_prefix(family)
                .is_some_and(|rest| matches!(rest.trim_start_matches('_').chars().next(), None | Some('.')))
        };
        self.declared().iter().filter(move |operator| is_own(&operator.callee) && !operator.is_for_accelerator())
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

    /// The dotted names and the methods in a bug report, which only the build can look up.
    pub fn public_names(report: &str) -> Vec<String> {
        let mut names: Vec<String> = vec![];
        for path in paths_in(report).filter(|path| path.contains('.') && !torch::makes_inputs(unqualified(path))) {
            let is_code = report.contains(&format!("{path}(")) || report.contains(&format!("`{path}`"));
            let is_public = ["torch.", "tf.", "jax.", "jnp.", "F.", "Tensor."].iter().any(|it| path.starts_with(it));
            names.extend(Some(path.to_owned()).filter(|path| (is_code || is_public) && !names.contains(path)));
        }
        // A report names the operator that it is about before those that make its inputs.
        names.truncate(2 * MAX_NAMED_IN_A_REPORT);
        names
    }

    /// The operators that a bug report names, in its order. A name that could be an ordinary word, such as `sum`,
    /// counts only after a dot or `::`.
    pub fn named_in(&self, report: &str) -> Vec<&Operator> {
        let mut found: Vec<&Operator> = vec![];
        let mut names = 0;
        for path in paths_in(report) {
            let name = unqualified(path);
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

fn paths_in(report: &str) -> impl Iterator<Item = &str> {
    report.split(|c: char| !is_word_char(c) && !".:".contains(c)).map(|path| path.trim_matches(['.', ':']))
}
