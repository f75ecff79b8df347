//! What a function does with its variables and what it requires of them, in a form that is quick to compare.

use rustc_hash::FxHashMap;

use crate::base::source::Span;
use crate::syntax::ir::Expr;

/// The hash of a small expression, such as `input.size(1)` or `stride - 1`.
pub type Feature = u64;

/// Every list of features is sorted, and has each once.
#[derive(Default)]
pub struct Profile {
    pub(super) features: Vec<Feature>,
    /// The features that each variable takes part in.
    pub(super) variables: FxHashMap<String, Vec<Feature>>,
    /// The comparisons and predicates that it checks or branches on.
    pub(super) tests: Vec<Test>,
    pub requirements: Vec<Requirement>,
}

#[derive(PartialEq)]
pub(super) struct Test {
    pub(super) feature: Feature,
    /// What it reads of its variables: `n`, `x.dim()`, `len(x)`.
    pub(super) quantities: Vec<Feature>,
}

/// One condition of a check that runs outside any loop.
pub struct Requirement {
    /// It holds trivially where a branch around the check is not taken.
    pub condition: Expr,
    /// The same for two conditions that differ only in how they are written.
    pub key: u64,
    pub variables: Vec<String>,
    pub(super) feature: Feature,
    pub(super) quantities: Vec<Feature>,
    pub check: Span,
    /// The condition as written, without the branches around it.
    pub test: Expr,
    /// The check passes if `test` is false.
    pub is_negated: bool,
    /// Its author took it for granted, as opposed to guarding against a user.
    pub is_assertion: bool,
}

/// The features that two sets share, in percent of all that they have.
fn likeness(a: &[Feature], b: &[Feature]) -> usize {
    let shared = a.iter().filter(|feature| b.binary_search(feature).is_ok()).count();
    100 * shared / (a.len() + b.len() - shared).max(1)
}

impl Profile {
    /// A quick test, by their sizes alone, that `likeness` may reach `percent`.
    pub fn can_be_alike(&self, other: &Self, percent: usize) -> bool {
        let (a, b) = (self.features.len(), other.features.len());
        a.min(b) > 0 && 100 * a.min(b) >= percent * a.max(b)
    }

    pub fn likeness(&self, other: &Self) -> usize {
        likeness(&self.features, &other.features)
    }

    /// How alike the two functions use one variable.
    pub fn likeness_in(&self, other: &Self, variable: &str) -> usize {
        self.variables.get(variable).zip(other.variables.get(variable)).map(|(a, b)| likeness(a, b)).unwrap_or_default()
    }

    pub fn has_variables_of(&self, requirement: &Requirement) -> bool {
        requirement.variables.iter().all(|name| self.variables.contains_key(name))
    }

    pub fn requires(&self, requirement: &Requirement) -> bool {
        self.requirements.iter().any(|own| own.key == requirement.key)
    }

    /// Whether it has a test of all that `requirement` is about. A test that `peer` has beside the requirement cannot
    /// stand in for it.
    pub fn tests_otherwise(&self, requirement: &Requirement, peer: &Self) -> bool {
        let covers = |test: &&Test| requirement.quantities.iter().all(|quantity| test.quantities.contains(quantity));
        let count = |profile: &Self, test: &Test| profile.tests.iter().filter(|other| *other == test).count();
        let is_beside =
            |test: &Test| count(peer, test) >= count(self, test) + usize::from(test.feature == requirement.feature);
        !self.tests.iter().filter(covers).all(is_beside)
    }
}
