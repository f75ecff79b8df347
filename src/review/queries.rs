//! Questions about a version or a change that only the analysis answers. No patch, precedent or model is involved.

use std::sync::Arc;

use super::reviewer::Reviewer;
use super::scan;
use crate::base::error::Result;
use crate::base::finding::Finding;
use crate::base::source::Span;
use crate::change::Change;
use crate::change::tree::Tree;

impl Reviewer {
    pub fn findings_of(&self, change: &Change) -> Result<Vec<Finding>> {
        let candidates = scan::analyse_change(self, change)?.cases.into_iter().flat_map(|case| case.candidates);
        Ok(candidates
            .map(|candidate| candidate.finding)
            .filter(|finding| finding.confidence >= self.min_confidence)
            .collect())
    }

    /// The findings of the function around `span`, and the rules that are proven to hold at `span`.
    pub fn analyse_at(&self, tree: Arc<dyn Tree>, path: &str, span: Span) -> Result<(Vec<Finding>, Vec<&'static str>)> {
        let snapshot = self.snapshot(tree);
        let Ok(Some(unit)) = snapshot.unit(path) else { return Ok(Default::default()) };
        let (_, analysis) = snapshot
            .analyse_in(unit, &|callable| callable.unit.file.path == path && callable.function.span.contains(span))?;
        let proven = analysis
            .proven
            .iter()
            .filter(|(_, at)| at.file.path == path && at.span.start < span.end && span.start < at.span.end);
        Ok((
            analysis.candidates.into_iter().map(|candidate| candidate.finding).collect(),
            proven.map(|(rule, _)| *rule).collect(),
        ))
    }
}
