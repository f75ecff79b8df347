//! The result of a review.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::base::finding::{DroppedClaim, Finding, Skipped};
use crate::base::outcome::Reason;
use crate::judge::witness::Witness;
use crate::policy::baseline::Baseline;

#[derive(Default)]
pub struct Review {
    pub findings: Vec<Finding>,
    /// The witnesses of each finding, if they were asked for.
    pub witnesses: Vec<Vec<Witness>>,
    /// The same for the checks that each finding's patch adds.
    pub patch_witnesses: Vec<Vec<Witness>>,
    /// For each of the reviewer's failed calls, the fingerprint of the finding that explains it.
    pub explanations: Vec<Option<String>>,
    /// The functions that the reviewed changes touch.
    pub touched: Vec<Touched>,
    pub skipped: Vec<Skipped>,
    /// How many uses could be neither proven safe nor reported, for each reason.
    pub undecided: BTreeMap<Reason, usize>,
    pub coverage: Coverage,
    /// How many findings were below the confidence that is shown.
    pub hidden: usize,
    pub suppressed: Vec<Suppressed>,
    pub dropped_claims: Vec<DroppedClaim>,
    /// How many functions a model was not asked about, since they read no input.
    pub unasked: usize,
    /// How many findings the baseline accepts.
    pub baselined: usize,
    /// The findings for a new baseline or else the present one, and the files that were reviewed for it.
    pub accepted: Baseline,
    pub audited: FxHashSet<String>,
    /// What the user should know about the run as a whole.
    pub notes: Vec<String>,
}

#[derive(Default, Clone, Copy)]
pub struct Coverage {
    pub changes: usize,
    pub files: usize,
    pub functions: usize,
    /// Tests, vendored, generated and excluded source files.
    pub left_out: usize,
    /// Files in a language that is not analysed.
    pub not_source: usize,
}

pub struct Touched {
    pub path: String,
    pub function: String,
    pub is_new: bool,
}

/// A finding that a comment suppresses.
pub struct Suppressed {
    pub rule: &'static str,
    pub path: String,
    pub line: usize,
    pub reason: String,
}

impl Review {
    pub fn is_incomplete(&self) -> bool {
        self.skipped.iter().any(|skipped| skipped.incomplete)
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
