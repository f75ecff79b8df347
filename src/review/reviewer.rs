//! The settings of a review.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::finding_filter::FindingFilter;
use super::observed::FailedCall;
use super::selection::Selection;
use crate::agents::Build;
use crate::base::cancel::Cancellation;
use crate::base::finding::Confidence;
use crate::change::paths::PathFilter;
use crate::change::tree::Tree;
use crate::index::{KnownFixes, Retriever};
use crate::workspace::{Snapshot, Workspace};

#[derive(Clone)]
pub struct Reviewer {
    /// Reviewers that are given clones of one workspace share its caches.
    pub workspace: Workspace,
    /// Cancelling it makes the running review, and every later one, end with an error.
    pub cancel: Cancellation,
    pub filter: PathFilter,
    pub finding_filter: FindingFilter,
    pub selection: Selection,
    pub min_confidence: Confidence,
    /// The lowest confidence that blocks, or `None` if nothing does.
    pub fail_on: Option<Confidence>,
    /// Also report the findings that a change left as they were, and those that it fixed.
    pub all_statuses: bool,
    pub retriever: Option<Arc<Retriever>>,
    /// The agents run their calls and patches on it.
    pub build: Option<Arc<dyn Build>>,
    /// Write no patch and no root cause, and cite no precedent.
    pub only_detects: bool,
    pub known_fixes: Arc<KnownFixes>,
    /// Fixes from this time on are not used as evidence. By default, it is the time of the commit under review.
    pub until: Option<i64>,
    /// Review only the commits and hunks that the paper would select.
    pub checker_related: bool,
    /// Leave out the functions of an audit that do not touch these lines.
    pub only_lines: Option<RangeInclusive<usize>>,
    /// If given, only the findings that explain these calls are reported.
    pub failed_calls: Option<Vec<FailedCall>>,
    pub wants_witnesses: bool,
    /// Give the witnesses of the checked patches, and of their findings.
    pub wants_patch_witnesses: bool,
}

impl Reviewer {
    pub fn new(min_confidence: Confidence) -> Self {
        Self {
            workspace: Workspace::default(),
            cancel: Cancellation::default(),
            filter: PathFilter::default(),
            finding_filter: FindingFilter::default(),
            selection: Selection::default(),
            min_confidence,
            fail_on: Some(Confidence::High),
            all_statuses: false,
            retriever: None,
            build: None,
            only_detects: false,
            known_fixes: Arc::default(),
            until: None,
            checker_related: false,
            only_lines: None,
            failed_calls: None,
            wants_witnesses: false,
            wants_patch_witnesses: false,
        }
    }

    pub fn snapshot(&self, tree: Arc<dyn Tree>) -> Snapshot {
        self.workspace.snapshot(tree).with_cancellation(self.cancel.clone())
    }
}
