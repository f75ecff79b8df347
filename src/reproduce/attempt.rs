//! Candidates that have run, and what `reproduce` returns.

use super::candidate::{Candidate, Origin};
use super::inject::Placement;
use super::message::is_mentioned_in;
use super::operator::short_name;
use super::probing::Probing;
use super::run::{Outcome, RunResult};

/// A candidate that has run.
pub struct Attempt {
    pub candidate: Candidate,
    /// The fingerprint of the finding that it is for.
    pub finding: Option<String>,
    pub result: RunResult,
    /// Its result on the fixed build, if it was run there.
    pub on_fixed: Option<RunResult>,
    /// `Some` if it was selected to be shown to the user.
    pub shown: Option<Shown>,
    /// It compares two ways of making one call, so its failed assertion shows a bug by itself.
    pub is_comparison: bool,
}

pub struct Shown {
    /// Its rank among the tests of its finding or report, from 1.
    pub rank: usize,
    /// How many tests failed in the same way.
    pub cluster_size: usize,
    /// `None` if it fits nowhere in the project's test suite.
    pub place: Option<Placement>,
}

#[derive(Default)]
pub struct Reproduction {
    /// The tests to show come first, in order.
    pub attempts: Vec<Attempt>,
    /// The best test of each finding, or of the report, as one patch.
    pub patch: String,
    pub is_from_report: bool,
    /// The requested fingerprints that an audit of the tree did not find.
    pub missing: Vec<String>,
    /// `Some` for the result of `probe`.
    pub probing: Option<Probing>,
}

impl Attempt {
    /// A bad input that neither crashes nor gives a wrong result may be legal after all.
    pub(super) fn shows_a_bug(&self) -> bool {
        self.result.outcome.is_crash() || self.is_comparison
    }

    /// Whether it fails on the buggy build, and passes on the fixed one if it ran there. A clean error is what a
    /// check should raise, so it is a failure only if the report complains of it.
    pub(super) fn is_failing(&self, report: &str) -> bool {
        let fails = match self.result.outcome {
            Outcome::CleanError => is_mentioned_in(&self.result.message, report),
            outcome => outcome.is_crash() || outcome == Outcome::FailedAssertion,
        };
        fails && self.on_fixed.as_ref().is_none_or(|result| result.outcome == Outcome::Passed)
    }

    /// The operator that it calls, if it was generated from the analysis.
    pub(super) fn topic(&self) -> Option<&str> {
        self.candidate.label.as_deref().filter(|_| self.candidate.origin == Origin::Analysis).map(short_name)
    }
}
