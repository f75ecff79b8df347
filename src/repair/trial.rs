//! A patch on its way through verification, and what it is judged against.

use super::synthesise::Attempt;
use crate::program::Program;
use crate::rules::Candidate;

pub struct Verifier<'a> {
    pub program: &'a Program,
    /// The program before the change, for a finding about a removed check.
    pub previous: Option<&'a Program>,
    /// Every finding that the file has without a patch.
    pub known: &'a [Candidate],
}

/// One patch for one finding.
#[derive(Clone)]
pub struct Trial<'c> {
    pub candidate: &'c Candidate,
    /// The position of its function in the file.
    pub function: usize,
    pub attempt: Attempt,
}
