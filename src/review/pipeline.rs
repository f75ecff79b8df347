//! The stages of a review, in order: analyse, merge, ask the agents, patch, cite precedents.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, select};
use rayon::prelude::*;

use super::case::{Analysed, Case};
use super::outcome::Review;
use super::reviewer::Reviewer;
use super::subject::{Queue, Subject};
use super::{finding_filter, matching, observed, past_fixes};
use crate::agents::Agents;
use crate::base::error::Result;
use crate::base::finding::Finding;
use crate::base::outcome::Undecided;
use crate::base::runtime::{block_on, blocking};
use crate::base::source::{one_line, shorten};
use crate::change::tree::Tree;
use crate::judge::witness::{patch_witnesses, witnesses};
use crate::rules::Candidate;
use crate::workspace::stop_if_cancelled;

/// How often a review that waits for a model looks whether it was cancelled.
const CANCEL_POLL: Duration = Duration::from_millis(25);

impl Reviewer {
    /// Reviews with no model, and needs no async runtime.
    pub fn review(&self, subject: Subject) -> Result<Review> {
        let mut review = Review::default();
        let mut queue = Queue::new(subject, self, &mut review);
        while let Some(mut analysed) = queue.analyse_next(self, &mut review)? {
            self.merge(&mut analysed, &mut review);
            self.patch(&mut analysed, &mut review)?;
            if !self.only_detects {
                self.cite_precedents(&mut analysed.cases, &mut review);
            }
            self.collect(analysed, &mut review);
        }
        self.conclude(&queue, review)
    }

    /// Reviews the files and folders `paths` of `tree` with no model.
    pub fn audit(&self, tree: Arc<dyn Tree>, paths: &[String]) -> Result<Review> {
        self.review(Subject::Files { tree, paths: paths.to_vec() })
    }

    /// Reviews with the agents, on the caller's tokio runtime. Cancelling drops the requests that are in flight.
    ///
    /// The analysis runs on the thread that polls the future, so the runtime should be multi-threaded, and its threads
    /// should have [`crate::base::runtime::STACK_BYTES`] of stack.
    pub async fn review_with_agents(&self, agents: &Agents, subject: Subject) -> Result<Review> {
        let mut review = Review::default();
        let mut queue = blocking(|| Queue::new(subject, self, &mut review));
        while let Some(mut analysed) = blocking(|| queue.analyse_next(self, &mut review))? {
            blocking(|| self.merge(&mut analysed, &mut review));
            let snapshot = analysed.tree.clone().map(|tree| self.snapshot(tree));
            self.unless_cancelled(self.detect(agents, snapshot.as_ref(), &mut analysed.cases, &mut review)).await?;
            blocking(|| self.patch(&mut analysed, &mut review))?;
            if !self.only_detects {
                self.unless_cancelled(self.explain_and_patch(agents, &mut analysed.cases, &mut review)).await?;
            }
            blocking(|| self.collect(analysed, &mut review));
        }
        self.conclude(&queue, review)
    }

    /// For a command that has no runtime of its own: reviews with the agents if there are any, and waits for the result.
    pub fn review_blocking(&self, agents: Option<&Agents>, subject: Subject) -> Result<Review> {
        match agents {
            Some(agents) => block_on(self.review_with_agents(agents, subject))?,
            None => self.review(subject),
        }
    }

    async fn unless_cancelled(&self, stage: impl Future<Output = ()>) -> Result<()> {
        let mut stage = pin!(stage);
        loop {
            stop_if_cancelled(&self.cancel)?;
            if let Either::Left(_) = select(stage.as_mut(), pin!(tokio::time::sleep(CANCEL_POLL))).await {
                return Ok(());
            }
        }
    }

    fn merge(&self, analysed: &mut Analysed, review: &mut Review) {
        if let Some(calls) = &self.failed_calls {
            review.explanations = observed::explain(calls, &mut analysed.cases);
            return;
        }
        review.touched.extend(analysed.cases.iter().flat_map(Case::touched));
        analysed.cases.par_iter_mut().for_each(|case| past_fixes::consult(&self.known_fixes, self.until, case));
        analysed.cases.par_iter_mut().for_each(finding_filter::report_comments);
        // Filter before merging: which finding stands for a group depends on which files are reviewed.
        self.finding_filter.apply(analysed, review);
        matching::prefer_stub_callers(&mut analysed.cases);
        matching::merge_shared_uses(&mut analysed.cases);
        matching::merge_backends(&mut analysed.cases);
    }

    /// Drops the findings that will not be shown, and writes patches for the others.
    fn patch(&self, analysed: &mut Analysed, review: &mut Review) -> Result<()> {
        // Filter again: merging and the model can add a finding, or change its confidence.
        self.finding_filter.apply(analysed, review);
        for case in &mut analysed.cases {
            self.selection.apply(case);
            // A finding that a model disagrees with is still shown, with the model's reason.
            let is_hidden = |candidate: &mut Candidate| candidate.finding.undoubted_confidence() < self.min_confidence;
            review.hidden += case.candidates.extract_if(.., is_hidden).count();
        }
        analysed.cases.iter().for_each(|case| self.count_undecided(case, review));
        analysed.cases.retain(|case| !case.candidates.is_empty());
        analysed
            .cases
            .par_iter_mut()
            .with_max_len(1)
            .filter(|_| !self.only_detects)
            .try_for_each(|case| stop_if_cancelled(&self.cancel).map(|()| case.patch()))
    }

    /// Only the uses in the functions under review count, and only for rules that are on.
    fn count_undecided(&self, case: &Case, review: &mut Review) {
        for Undecided { rule, at, reason } in &case.undecided {
            let is_off = self.finding_filter.levels.get(*rule).is_some_and(|level| level.confidence().is_none());
            if !is_off
                && self.selection.has_rule(rule)
                && case.functions.iter().any(|function| function.contains(at.span))
            {
                *review.undecided.entry(*reason).or_default() += 1;
                tracing::debug!(
                    "undecided[{rule}] {:?} line {}: {:?}: {reason}",
                    at.file.path,
                    at.line(),
                    shorten(&one_line(at.text()), 60)
                );
            }
        }
    }

    fn collect(&self, analysed: Analysed, review: &mut Review) {
        if self.wants_patch_witnesses {
            let all = analysed.cases.par_iter().flat_map(|case| {
                case.candidates.par_iter().map(|candidate| patch_witnesses(&case.program, &candidate.finding))
            });
            review.patch_witnesses.par_extend(all);
        }
        if self.wants_witnesses || self.wants_patch_witnesses {
            let of = |case: &Case| {
                witnesses(
                    &case.program,
                    &case.candidates.iter().map(|candidate| &candidate.finding).collect::<Vec<_>>(),
                )
            };
            review.witnesses.par_extend(analysed.cases.par_iter().flat_map_iter(of));
        }
        for case in analysed.cases {
            let commit = case.commit.map(|commit| commit.id);
            review.findings.extend(
                case.candidates.into_iter().map(|candidate| Finding { commit: commit.clone(), ..candidate.finding }),
            );
        }
        review.skipped.extend(analysed.skipped);
        let (total, more) = (&mut review.coverage, analysed.coverage);
        total.changes += more.changes;
        total.files += more.files;
        total.functions += more.functions;
        total.left_out += more.left_out;
        total.not_source += more.not_source;
    }

    fn conclude(&self, queue: &Queue, mut review: Review) -> Result<Review> {
        if self.checker_related {
            let kept = review.coverage.changes;
            review.note(format!("--checker-related kept {kept} of {} commits", kept + queue.dropped_commits));
        }
        stop_if_cancelled(&self.cancel).and_then(|()| self.selection.require_all(&review)).map(|()| review)
    }
}
