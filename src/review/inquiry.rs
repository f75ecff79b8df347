//! Questions about a version or a change that need the analysis alone: no patch, no precedent, no model.

use std::sync::Arc;

use super::related::analyse_in;
use super::workspace::Workspace;
use super::{Reviewer, scan};
use crate::change::Change;
use crate::change::tree::Tree;
use crate::finding::Finding;
use crate::source::Span;

impl Reviewer {
    pub fn findings_of(&self, change: &Change) -> Vec<Finding> {
        let leads = scan::analyse_change(self, change).cases.into_iter().flat_map(|case| case.leads);
        leads.map(|lead| lead.finding).filter(|finding| finding.confidence >= self.min_confidence).collect()
    }

    /// Whether `span` has a use that `rule` is about, and the checks before it leave that rule nothing to report there.
    pub fn is_proven(&self, tree: Arc<dyn Tree>, path: &str, span: Span, rule: &str) -> bool {
        let workspace = Workspace::new(tree, &self.cache);
        let Ok(Some(unit)) = workspace.unit(path) else { return false };
        let (_, analysis) = analyse_in(&workspace, unit, &|callable| {
            callable.unit.file.path == path && callable.function.span.contains(span)
        });
        let overlaps = |other: Span| other.start < span.end && span.start < other.end;
        analysis.proven.iter().any(|(id, at)| *id == rule && at.file.path == path && overlaps(at.span))
            && !analysis.leads.iter().any(|lead| lead.finding.rule == rule && lead.finding.function_span.contains(span))
    }
}
