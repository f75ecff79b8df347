//! Questions about a version or a change that need the analysis alone: no patch, no precedent, no model.

use std::sync::Arc;

use super::related::analyse_in;
use super::workspace::Workspace;
use super::{Reviewer, scan};
use crate::base::finding::Finding;
use crate::base::source::Span;
use crate::change::Change;
use crate::change::tree::Tree;

impl Reviewer {
    pub fn findings_of(&self, change: &Change) -> Vec<Finding> {
        let candidates = scan::analyse_change(self, change).cases.into_iter().flat_map(|case| case.candidates);
        candidates
            .map(|candidate| candidate.finding)
            .filter(|finding| finding.confidence >= self.min_confidence)
            .collect()
    }

    /// The findings of the function around `span`, and the rules that are proven to hold at `span`.
    pub fn analyse_at(&self, tree: Arc<dyn Tree>, path: &str, span: Span) -> (Vec<Finding>, Vec<&'static str>) {
        let workspace = Workspace::new(tree, &self.cache);
        let Ok(Some(unit)) = workspace.unit(path) else { return Default::default() };
        let (_, analysis) = analyse_in(&workspace, unit, &|callable| {
            callable.unit.file.path == path && callable.function.span.contains(span)
        });
        let proven = analysis
            .proven
            .iter()
            .filter(|(_, at)| at.file.path == path && at.span.start < span.end && span.start < at.span.end);
        (
            analysis.candidates.into_iter().map(|candidate| candidate.finding).collect(),
            proven.map(|(rule, _)| *rule).collect(),
        )
    }
}
