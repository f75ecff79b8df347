//! Runs the parts of the evaluation that a plan names.

use rayon::prelude::*;

use super::bench::Bench;
use super::data::Change;
use super::detectors::{Answers, Detector};
use super::repair::{self, Attempt};
use super::results::{Detection, Results, Sets};
use super::{metrics, published, tuning};
use crate::base::error::{Error, Result};
use crate::base::finding::Status;
use crate::index::Retriever;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    Detection,
    Repair,
    Jax,
}

pub struct Plan {
    pub parts: Vec<Part>,
    pub detectors: Vec<Detector>,
    pub runs: u32,
    /// How many changes of each library to keep.
    pub sample: Option<usize>,
    /// The detector whose flagged changes are repaired.
    pub repair_flagged_by: Detector,
    pub with_root_cause: bool,
}

impl Bench {
    fn sampled(&self, changes: Vec<Change>, count: Option<usize>) -> Vec<Change> {
        let Some(count) = count else { return changes };
        let of_library = |own: &[Change]| {
            let mut own = own.to_vec();
            own.sort_by_cached_key(|change| self.draw_order(change, "sample"));
            own.into_iter().take(count)
        };
        changes.chunk_by(|a, b| a.library == b.library).flat_map(of_library).collect()
    }

    pub fn load(&self, plan: &Plan) -> Result<Sets> {
        let wants = |part| plan.parts.contains(&part);
        let test = if wants(Part::Detection) || wants(Part::Repair) { self.package.test_set()? } else { vec![] };
        let jax = if wants(Part::Jax) { self.package.jax_set()? } else { vec![] };
        Ok(Sets { test: self.sampled(test, plan.sample), jax: self.sampled(jax, plan.sample) })
    }

    pub fn tune(&self) -> Result<(String, serde_json::Value)> {
        Ok(tuning::run(&self.package.tuning_set()?, self.with_messages))
    }

    pub fn run<'s>(&self, plan: &Plan, sets: &'s Sets) -> Result<Results<'s>> {
        let wants = |part| plan.parts.contains(&part);
        let mut detections = vec![];
        for &detector in plan.detectors.iter().filter(|_| wants(Part::Detection)) {
            self.announce(detector, sets.test.len() * plan.runs as usize);
            let answers = self.detect(detector, &sets.test, plan.runs)?;
            let flags = answers.flags();
            let (scores, intervals) =
                (metrics::scores(&sets.test, &flags), metrics::intervals(&sets.test, &flags, self.seed));
            detections.push(Detection { detector, answers, scores, intervals });
        }
        let repairs = if wants(Part::Repair) { self.repairs(plan, &sets.test, &detections)? } else { vec![] };
        let jax = if wants(Part::Jax) { self.study_jax(plan, &sets.jax)? } else { vec![] };
        let chat = self.agents.as_ref().map(|agents| &agents.chat);
        let lost = self
            .retrieval_failure
            .get()
            .map(|error| format!("retrieval failed, so the agents ran without it: {}", error.one_line()));
        Ok(Results {
            sets,
            with_messages: self.with_messages,
            model: chat.map(|chat| chat.settings.model.clone()),
            detections,
            repair_flagged_by: plan.repair_flagged_by,
            repairs,
            jax,
            usage: chat.map(|chat| chat.usage()),
            is_retrieval_lost: lost.is_some(),
            notes: self.departures(plan, sets).into_iter().chain(lost).collect(),
        })
    }

    fn announce(&self, detector: Detector, questions: usize) {
        if detector.needs_model() {
            tracing::info!("{}: {questions} questions", detector.name());
        }
    }

    fn repairs<'s>(
        &self,
        plan: &Plan,
        changes: &'s [Change],
        detections: &[Detection],
    ) -> Result<Vec<(&'static str, Vec<Attempt<'s>>)>> {
        let flags = match detections.iter().find(|detection| detection.detector == plan.repair_flagged_by) {
            Some(detection) => detection.answers.flags(),
            None => {
                let answers = self.detect(plan.repair_flagged_by, changes, 1)?;
                if let Some(why) = answers
                    .failures()
                    .next()
                    .filter(|_| !self.agents.as_ref().is_some_and(|agents| agents.is_dry_run()))
                {
                    return Err(Error::new(
                        format!("cannot choose the changes to repair: {why}"),
                        "add detection to --parts, which counts what went unanswered",
                    ));
                }
                answers.flags()
            }
        };
        let flagged: Vec<&Change> =
            changes.iter().zip(&flags[0]).filter(|(_, flag)| **flag).map(|(change, _)| change).collect();
        let by_model = self.agents.iter().map(|agents| ("agents", self.repair(agents, &flagged, plan.with_root_cause)));
        Ok([("analysis", repair::by_analysis(&flagged))].into_iter().chain(by_model).collect())
    }

    /// Each detector runs only once here, as in the paper.
    fn study_jax(&self, plan: &Plan, changes: &[Change]) -> Result<Vec<(String, Answers)>> {
        let introduces =
            |change: &Change| Ok(change.findings().iter().any(|finding| finding.status == Status::Introduced));
        let mut rows = vec![("analysis".to_owned(), Answers(vec![changes.par_iter().map(introduces).collect()]))];
        for &detector in plan.detectors.iter().filter(|detector| **detector != Detector::AlwaysYes) {
            self.announce(detector, changes.len());
            rows.push((detector.name(), self.detect(detector, changes, 1)?));
        }
        Ok(rows)
    }

    /// How this run differs from the paper's, or from our own full method.
    fn departures(&self, plan: &Plan, sets: &Sets) -> Vec<String> {
        let buggy = sets.test.iter().filter(|change| change.is_buggy).count();
        let is_other_set =
            !sets.test.is_empty() && (buggy, sets.test.len() - buggy) != (published::BUGGY, published::CLEAN);
        let has_model = self.agents.is_some();
        let notes = [
            (plan.sample.is_some(), "this is a sample, so the figures do not compare with the paper's"),
            (
                plan.sample.is_none() && is_other_set,
                "these are not the paper's 92 buggy and 135 clean changes, so the figures do not compare with its own",
            ),
            (!self.with_messages, "commit messages were withheld"),
            (has_model && self.retriever.is_none(), "the agents ran without retrieval"),
            (has_model && !plan.with_root_cause, "the patch agent ran without a root cause"),
        ];
        let own = notes.into_iter().filter(|note| note.0).map(|note| note.1.to_owned());
        let shortened = self.agents.as_ref().map(|agents| agents.fitting().shortened).filter(|count| *count > 0);
        let shortened = shortened.map(|count| {
            format!("{count} prompts lost precedents or some of their message to fit; raise --context-size")
        });
        own.chain(shortened).chain(self.retriever.as_ref().and_then(Retriever::notice)).collect()
    }
}
