//! The results of one run.

use super::data::Change;
use super::detectors::{Answers, Detector};
use super::metrics::Scores;
use super::repair::Attempt;
use crate::llm::Usage;

pub struct Sets {
    pub(super) test: Vec<Change>,
    pub(super) jax: Vec<Change>,
}

pub(super) struct Detection {
    pub(super) detector: Detector,
    pub(super) answers: Answers,
    pub(super) scores: Scores,
    pub(super) intervals: [Scores; 2],
}

pub struct Results<'s> {
    pub(super) sets: &'s Sets,
    pub(super) with_messages: bool,
    pub(super) model: Option<String>,
    pub(super) detections: Vec<Detection>,
    pub(super) repair_flagged_by: Detector,
    /// The attempts of each repairer.
    pub(super) repairs: Vec<(&'static str, Vec<Attempt<'s>>)>,
    pub(super) jax: Vec<(String, Answers)>,
    pub(super) usage: Option<Usage>,
    pub(super) notes: Vec<String>,
    pub(super) is_retrieval_lost: bool,
}

impl Results<'_> {
    /// Why each question went unanswered.
    pub(super) fn failures(&self) -> impl Iterator<Item = &str> {
        let asked = self
            .detections
            .iter()
            .map(|detection| &detection.answers)
            .chain(self.jax.iter().map(|(_, answers)| answers));
        let attempts = self.repairs.iter().flat_map(|(_, attempts)| attempts);
        asked
            .flat_map(Answers::failures)
            .chain(attempts.filter_map(|attempt| Some(attempt.patched.as_ref().err()?.0.as_str())))
    }

    pub fn is_complete(&self) -> bool {
        self.failures().next().is_none() && !self.is_retrieval_lost
    }
}
