//! Removes the findings that the project has turned off, suppressed or accepted.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::case::{Analysed, Case};
use super::outcome::{Review, Suppressed};
use crate::base::finding::{Confidence, Property, Status, Symptom, Violation};
use crate::base::source::Span;
use crate::policy::baseline::Baseline;
use crate::policy::config::Level;
use crate::policy::suppression::{self, Suppression};
use crate::rules::Candidate;
use crate::rules::{self, BAD_SUPPRESSION, Hazard, MODEL_REVIEW};

const COMMENT: Hazard = Hazard {
    violation: Violation::Unnecessary,
    symptom: Symptom::Other,
    ..Hazard::missing(&BAD_SUPPRESSION, Property::Other, Confidence::Medium)
};

#[derive(Default, Clone)]
pub struct FindingFilter {
    pub levels: BTreeMap<String, Level>,
    pub baseline: Baseline,
    /// If so, a finding that the change introduces in an existing function is reported even though the baseline lists
    /// it: the listed one had been fixed, and the change brought it back.
    pub baseline_predates_change: bool,
    /// Accept every finding from this level up, into a new baseline.
    pub accepts_from: Option<Confidence>,
}

fn suppressions(case: &Case) -> Vec<Suppression> {
    suppression::find(&case.program.target().file, case.program.dialect().language)
}

/// Adds a finding for each comment in the reviewed code that suppresses nothing.
pub(super) fn report_comments(case: &mut Case) {
    // These rules need a change, an index, a build or a model, so a suppression that is unused now may be needed in another run.
    // One for a retired rule must not become a finding on the day of an upgrade.
    let does_not_always_run = |id: &String| {
        [
            &rules::removed::RULE,
            &rules::history::RULE,
            &rules::failing_call::RULE,
            &MODEL_REVIEW,
            &rules::UNCHECKED_OPTION,
        ]
        .iter()
        .any(|rule| rule.id == id)
    };
    for comment in suppressions(case) {
        let mut around =
            case.program.target().callables().filter(|callable| callable.function.span.end >= comment.span.start);
        let Some(callable) = around.next().filter(|callable| case.functions.contains(&callable.function.span)) else {
            continue;
        };
        let is_used = case.known.iter().chain(&case.candidates).any(|candidate| comment.covers(&candidate.finding));
        let is_unused = !is_used && !case.is_fragment() && !comment.rules.iter().any(does_not_always_run);
        let Some(why) = comment
            .syntax_error()
            .or_else(|| is_unused.then(|| "it is unused: that rule reports nothing here".to_owned()))
        else {
            continue;
        };
        let cause = "A suppression reads `tensorguard: ignore[RULE] REASON`, and stands on the line of its finding or directly above it.";
        let mut candidate = Candidate::new(
            &COMMENT,
            callable,
            comment.span,
            format!("this suppression has no effect; {why}"),
            cause.to_owned(),
        );
        candidate.finding.status = if case.is_change { Status::Introduced } else { Status::Preexisting };
        case.candidates
            .insert(case.candidates.partition_point(|other| other.finding.at.span < comment.span), candidate);
    }
}

fn use_of(candidate: &Candidate) -> Option<(String, Span, &'static str)> {
    candidate.use_site.as_ref().map(|site| (site.file.path.clone(), site.span, candidate.finding.rule))
}

impl FindingFilter {
    pub(super) fn apply(&self, analysed: &mut Analysed, review: &mut Review) {
        let exists = |path: &str| analysed.tree.as_ref().is_none_or(|tree| !matches!(tree.read(path), Ok(None)));
        let mut accepted_uses = FxHashSet::default();
        for case in analysed.cases.iter_mut().filter(|case| !case.candidates.is_empty()) {
            let comments = suppressions(case);
            case.candidates.retain_mut(|candidate| {
                let use_elsewhere = use_of(candidate).filter(|(path, ..)| *path != candidate.finding.at.file.path);
                let finding = &mut candidate.finding;
                match self.levels.get(finding.rule).map(|level| level.confidence()) {
                    Some(None) => return false,
                    // A finding of low confidence is a guess, so the level that the project gives its rule does not raise it.
                    Some(Some(level)) if finding.undoubted_confidence() > Confidence::Low => {
                        match &mut finding.doubted_from {
                            Some(before) => (*before, finding.confidence) = (level, finding.confidence.min(level)),
                            None => finding.confidence = level,
                        }
                    }
                    _ => {}
                }
                if finding.status == Status::Fixed {
                    return true;
                }
                if let Some(comment) = comments.iter().find(|comment| comment.covers(finding)) {
                    let (path, reason) = (finding.at.file.path.clone(), comment.reason.clone());
                    review.suppressed.push(Suppressed { rule: finding.rule, path, line: finding.at.line(), reason });
                    accepted_uses.extend(use_elsewhere);
                    return false;
                }
                let is_accepted = self.accepts_from.is_some_and(|level| finding.undoubted_confidence() >= level);
                if is_accepted {
                    review.accepted.add(finding);
                }
                let mut old_functions = case.previous.iter().flat_map(|previous| previous.target().callables());
                let is_reintroduced = self.baseline_predates_change
                    && finding.status == Status::Introduced
                    && old_functions.any(|old| old.function.full_name == finding.function);
                let known = case.known.iter().map(|candidate| &candidate.finding);
                let has_changed_rule =
                    finding.status == Status::Preexisting && self.baseline.covers_as_before(finding, known);
                let is_baselined =
                    is_accepted || has_changed_rule || !is_reintroduced && self.baseline.covers(finding, exists);
                review.baselined += usize::from(is_baselined);
                accepted_uses.extend(use_elsewhere.filter(|_| is_baselined));
                !is_baselined
            });
        }
        // A bug that was accepted at a call must not come back at the use, when a later release finds that call from there.
        for case in analysed.cases.iter_mut().filter(|case| !case.is_change) {
            case.candidates.retain(|candidate| {
                use_of(candidate)
                    .is_none_or(|own| own.0 != candidate.finding.at.file.path || !accepted_uses.contains(&own))
            });
        }
    }
}
