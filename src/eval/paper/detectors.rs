//! Each way to answer "is this change buggy?".

use std::sync::Arc;

use clap::ValueEnum;
use rayon::prelude::*;

use super::bench::Bench;
use super::data::Change;
use crate::agents::{Agents, Answer, HunkBriefing, Strategy};
use crate::base::error::Result;
use crate::base::finding::{Confidence, Finding, Status};
use crate::change::tree::Overlay;
use crate::index::likelihood::Evidence;
use crate::review::{Reviewer, Subject};

const SHOTS: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Detector {
    AlwaysYes,
    /// The message has a word that starts with "fix"
    MessageKeyword,
    /// The recogniser that tags fixes in the index
    Builtin,
    /// The paper's prompt, with steps
    Cot,
    /// The paper's prompt
    ZeroShot,
    /// The paper's prompt, with two random examples
    FewShot,
    /// Our detection agent, asked whether the commit fixes a bug
    Agents,
}

impl Detector {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub fn needs_model(self) -> bool {
        self > Self::Builtin
    }
}

/// For each run, an answer for every change.
pub struct Answers(pub Vec<Vec<Answer<bool>>>);

impl Answers {
    /// A change with no answer counts as not flagged.
    pub fn flags(&self) -> Vec<Vec<bool>> {
        self.0.iter().map(|run| run.iter().map(|answer| matches!(answer, Ok(true))).collect()).collect()
    }

    pub fn failures(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flatten().filter_map(|answer| answer.as_ref().err()).map(|why| why.0.as_str())
    }
}

impl Change {
    pub fn evidence(&self, with_message: bool) -> Evidence<'_> {
        Evidence {
            message: with_message.then_some(&self.message),
            files_in_commit: self.files_in_commit,
            diff: &self.hunk,
        }
    }

    /// The findings that a scan of the hunk alone reports as introduced or fixed.
    pub fn findings(&self) -> Vec<Finding> {
        let mut reviewer = Reviewer::new(Confidence::Medium);
        reviewer.all_statuses = true;
        let patch = format!("--- a/{0}\n+++ b/{0}\n{1}\n", self.path, self.hunk);
        let change = crate::change::patch::change(patch.as_bytes(), Arc::new(Overlay::default()));
        let findings = change
            .and_then(|change| reviewer.review(Subject::change(change)))
            .map(|review| review.findings)
            .unwrap_or_default();
        findings.into_iter().filter(|finding| finding.status != Status::Preexisting).collect()
    }
}

fn says_fix(message: &str) -> bool {
    crate::base::source::identifiers(message)
        .any(|word| word.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("fix")))
}

impl Bench {
    pub fn detect(&self, detector: Detector, changes: &[Change], runs: u32) -> Result<Answers> {
        let once =
            |test: &dyn Fn(&Change) -> bool| Ok(Answers(vec![changes.iter().map(|change| Ok(test(change))).collect()]));
        match (detector, self.agents.as_deref()) {
            (Detector::AlwaysYes, _) => once(&|_| true),
            (Detector::MessageKeyword, _) => once(&|change| self.message(change).is_some_and(says_fix)),
            (Detector::Builtin, _) | (_, None) => once(&|change| change.evidence(self.with_messages).is_fix()),
            (Detector::Cot, Some(agents)) => self.ask_as_the_paper(agents, Strategy::Cot, changes, runs),
            (Detector::ZeroShot, Some(agents)) => self.ask_as_the_paper(agents, Strategy::ZeroShot, changes, runs),
            (Detector::FewShot, Some(agents)) => self.ask_as_the_paper(agents, Strategy::FewShot, changes, runs),
            (Detector::Agents, Some(agents)) => Ok(self.ask_with_evidence(agents, changes, runs)),
        }
    }

    fn briefing<'a>(&self, change: &'a Change, run: u32) -> HunkBriefing<'a> {
        HunkBriefing { path: &change.path, message: self.message(change), code: &change.hunk, precedents: &[], run }
    }

    fn ask_as_the_paper(&self, agents: &Agents, strategy: Strategy, changes: &[Change], runs: u32) -> Result<Answers> {
        let examples = if strategy == Strategy::FewShot { self.package.examples()? } else { vec![] };
        let ask = |change, run| {
            let mut others: Vec<_> = examples.iter().filter(|example| !example.is_of(change)).enumerate().collect();
            others.sort_by_cached_key(|(number, _)| self.draw_order(change, &format!("{run} {number}")));
            let shots = others.iter().take(SHOTS).map(|(_, example)| example.shot(self.with_messages)).collect();
            agents.introduces_bug(self.briefing(change, run), strategy, shots)
        };
        Ok(Answers((1..=runs).map(|run| agents.run_all(changes.iter().map(|change| ask(change, run)))).collect()))
    }

    fn ask_with_evidence(&self, agents: &Agents, changes: &[Change], runs: u32) -> Answers {
        let describe = |finding: &Finding| format!("{} by the change: {}", finding.status, finding.message);
        let evidence: Vec<Vec<String>> =
            changes.par_iter().map(|change| change.findings().iter().map(describe).collect()).collect();
        let subject = |change| self.message(change).and_then(|message| message.lines().next()).unwrap_or("");
        let precedents =
            self.precedents(changes.iter().map(|change| (change, format!("{}\n{}", subject(change), change.hunk))));
        let ask = |at: usize, run| {
            agents.fixes_bug(
                HunkBriefing { precedents: &precedents[at], ..self.briefing(&changes[at], run) },
                &evidence[at],
            )
        };
        Answers((1..=runs).map(|run| agents.run_all((0..changes.len()).map(|at| ask(at, run)))).collect())
    }
}
