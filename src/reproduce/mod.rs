//! Makes a failing test from a finding or a bug report, and runs it on the user's build. The method is LIBRO's.

mod arguments;
mod blocks;
mod candidate;
mod findings;
mod inject;
mod operator;
mod probe;
mod report;
mod run;
mod select;
mod sources;

use std::path::PathBuf;
use std::sync::Arc;

pub use candidate::{Candidate, Origin};
pub use findings::Wanted;
use inject::{Injection, Suite};
use operator::Catalogue;
use probe::Prober;
use rayon::prelude::*;
pub use run::{Ending, Limits, Outcome, Runner};
use select::Failing;
use serde_json::json;
pub use sources::Sources;

use crate::agents::Agents;
use crate::base::error::Result;
use crate::base::finding::Skipped;
use crate::base::source::{mentions, one_line, shorten};
use crate::change::tree::Tree;
use crate::review::Review;
use candidate::Test;

const GIST_CHARS: usize = 240;

pub struct Settings {
    pub tree: Arc<dyn Tree>,
    pub root: Option<PathBuf>,
    pub buggy: Runner,
    pub fixed: Option<Runner>,
    pub agents: Option<Arc<Agents>>,
    pub samples: u32,
    pub agreement: usize,
    /// Code that is not ours may run with no sandbox.
    pub unsandboxed: bool,
    pub candidates: Vec<Candidate>,
}

/// A candidate that has run.
pub struct Attempt {
    pub candidate: Candidate,
    /// The fingerprint of the finding that it is for.
    pub finding: Option<String>,
    pub ending: Ending,
    pub on_fixed: Option<Ending>,
    pub shown: Option<Shown>,
}

pub struct Shown {
    /// From 1, among the tests of its finding or report.
    pub rank: usize,
    pub cluster_size: usize,
    /// The file and the class that it goes into, and the patch that puts it there.
    pub place: Option<(String, Option<String>, String)>,
}

#[derive(Default)]
pub struct Reproduction {
    /// The tests to show come first, in order.
    pub attempts: Vec<Attempt>,
    /// The best test of each finding, or of the report, as one patch.
    pub patch: String,
    pub is_of_report: bool,
    /// Fingerprints that the tree does not have.
    pub missing: Vec<String>,
}

pub struct Reproducer<'s> {
    settings: &'s Settings,
    sources: &'s Sources,
    catalogue: Catalogue<'s>,
    suite: Suite<'s>,
    prober: Prober<'s>,
}

/// The start of a message, on one line.
pub fn gist(message: &str) -> String {
    shorten(&one_line(message), GIST_CHARS)
}

/// An operator without its module and its overload.
fn short_name(callee: &str) -> &str {
    callee.split('.').take(4).last().unwrap_or(callee)
}

impl Attempt {
    /// A clean error is what a check should give, unless it is the very error that the report complains of.
    fn counts(&self, report: &str) -> bool {
        let fails = match self.ending.outcome {
            Outcome::CleanError => select::is_told(&self.ending, report),
            outcome => outcome.is_crash() || outcome == Outcome::FailedAssertion,
        };
        fails && self.on_fixed.as_ref().is_none_or(|ending| ending.outcome == Outcome::Passed)
    }

    fn topic(&self) -> Option<&str> {
        self.candidate.label.as_deref().filter(|_| self.candidate.origin == Origin::Analysis).map(short_name)
    }
}

impl<'s> Reproducer<'s> {
    pub fn new(settings: &'s Settings, sources: &'s Sources) -> Self {
        Self {
            settings,
            sources,
            catalogue: Catalogue::new(sources),
            suite: Suite::new(sources),
            prober: Prober::new(&settings.buggy),
        }
    }

    /// Ours needs nothing of a test class. Another runs in the class that it would join, if that can be loaded.
    fn run(&self, runner: &Runner, origin: Origin, test: &Test) -> Result<Ending> {
        if test.is_verbatim {
            return runner.run_foreign(test.library(), json!({"source": "", "call": test.body, "then": test.name}));
        }
        let alone = || json!({"source": self.suite.complete(test, "").standalone(), "suite": "Reproduction", "test": test.name});
        if let (Origin::Analysis, Some(library)) = (origin, test.library()) {
            return Ok(runner.run_own(library, &[alone()])?.swap_remove(0));
        }
        if let Some((root, injection)) =
            self.settings.root.as_ref().and_then(|root| Some((root, self.suite.inject(test, None, &[])?)))
        {
            let mut job = json!({"source": injection.text().trim_start_matches('\u{feff}'), "path": root.join(&injection.file.path).to_string_lossy()});
            match injection.class {
                Some(class) => (job["suite"], job["test"]) = (json!(class), json!(injection.name)),
                None => job["call"] = json!(format!("{}()", injection.name)),
            }
            let ending = runner.run_foreign(test.library(), job)?;
            if !ending.outcome.is_broken() {
                return Ok(ending);
            }
        }
        runner.run_foreign(test.library(), alone())
    }

    fn attempt(&self, mut candidate: Candidate, finding: Option<String>, report: &str) -> Result<Attempt> {
        let mut ending = self.run(&self.settings.buggy, candidate.origin, &candidate.test)?;
        if let Some(written) = candidate.as_written.take().filter(|_| ending.outcome.is_broken()) {
            let again = self.run(&self.settings.buggy, candidate.origin, &written)?;
            if !again.outcome.is_broken() {
                (ending, candidate.test) = (again, written);
            }
        }
        // A script that crashes becomes a test that expects an error, unless the fixed build accepts it as it is.
        let expecting = candidate.test.expecting_error().filter(|_| ending.outcome.is_crash());
        let mut attempt = Attempt { candidate: candidate.clone(), finding, ending, on_fixed: None, shown: None };
        let fixed = self.settings.fixed.as_ref().filter(|_| attempt.counts(report));
        for test in expecting.into_iter().chain([candidate.test.clone()]) {
            attempt.on_fixed = fixed.map(|fixed| self.run(fixed, candidate.origin, &test)).transpose()?;
            candidate.test = test;
            if attempt.counts(report) {
                break;
            }
        }
        Ok(Attempt { candidate, ..attempt })
    }

    /// Runs candidates that are not ours, if there is a sandbox or leave to do without.
    fn attempt_foreign(
        &self,
        mut candidates: Vec<Candidate>,
        finding: Option<&String>,
        report: &str,
        review: &mut Review,
    ) -> Result<Vec<Attempt>> {
        let Settings { buggy, fixed, unsandboxed, .. } = self.settings;
        if let Some(lack) = buggy.lack().or(fixed.as_ref().and_then(Runner::lack)).filter(|_| !unsandboxed) {
            let count = candidates.extract_if(.., |candidate| candidate.origin != Origin::File).count();
            let reason = format!(
                "{count} from the report or the model were not run, as {lack}; install it, or pass --unsandboxed"
            );
            review.skipped.extend((count > 0).then(|| Skipped {
                path: "candidates".into(),
                line: None,
                reason,
                incomplete: true,
            }));
        }
        candidates
            .into_par_iter()
            .with_max_len(1)
            .map(|candidate| self.attempt(candidate, finding.cloned(), report))
            .collect()
    }

    fn samples(&self, report: &str, review: &mut Review) -> Vec<Candidate> {
        let Some(agents) = &self.settings.agents else { return vec![] };
        let answers = agents.run_all((1..=self.settings.samples).map(|run| agents.write_test(report, run)));
        let failures: Vec<_> = answers.iter().filter_map(|answer| answer.as_ref().err()).collect();
        if let Some(why) = failures.first() {
            let reason = format!("{} of {} samples gave no usable answer: {}", failures.len(), answers.len(), why.0);
            review.skipped.push(Skipped {
                path: "the model".into(),
                line: None,
                reason,
                incomplete: failures.len() == answers.len(),
            });
        }
        // One test from each sample, or a sample could agree with itself.
        let first = |code: &String| Candidate::of(Origin::Model, None, code).into_iter().next();
        answers.iter().flatten().filter_map(first).collect()
    }

    /// Ranks the attempts of one finding or report, and puts those to show first.
    fn select(&self, attempts: &mut [Attempt], report: &str) {
        let counted: Vec<usize> = (0..attempts.len()).filter(|at| attempts[*at].counts(report)).collect();
        let failing = |at: &usize| {
            let Attempt { candidate, ending, .. } = &attempts[*at];
            Failing {
                ending,
                tokens: candidate.test.tokens(),
                // The report is a second witness for its own code.
                is_vouched_for: candidate.control.is_some()
                    || candidate.origin == Origin::Report && ending.outcome.is_crash(),
                has_named_subject: candidate.subject.as_ref().is_some_and(|subject| mentions(report, subject)),
            }
        };
        let ranking = select::rank(&counted.iter().map(failing).collect::<Vec<_>>(), report, self.settings.agreement);
        for (rank, (at, cluster_size)) in (1..).zip(ranking) {
            attempts[counted[at]].shown = Some(Shown { rank, cluster_size, place: None });
        }
        attempts.sort_by_key(|attempt| attempt.shown.as_ref().map_or(usize::MAX, |shown| shown.rank));
    }

    /// Gives each test that is shown its place in the project's suite.
    fn conclude(&self, mut attempts: Vec<Attempt>) -> Reproduction {
        attempts.sort_by_key(|attempt| {
            (attempt.shown.is_none(), attempt.finding.is_some() && !attempt.ending.outcome.is_crash())
        });
        let (mut best, mut names): (Vec<Injection>, Vec<String>) = (vec![], vec![]);
        let mut bodies = rustc_hash::FxHashSet::default();
        for attempt in attempts.iter_mut().filter(|attempt| attempt.shown.is_some()) {
            let injection = self.suite.inject(&attempt.candidate.test, attempt.topic(), &names);
            attempt.candidate.test = self.suite.complete(&attempt.candidate.test, "");
            if let Some((shown, injection)) = attempt.shown.as_mut().zip(injection) {
                shown.place =
                    Some((injection.file.path.clone(), injection.class.clone(), inject::patch(&[&injection])));
                // An input that is accepted may be a legal one.
                let is_wanted = shown.rank == 1 && (attempt.finding.is_none() || attempt.ending.outcome.is_crash());
                if is_wanted && bodies.insert(attempt.candidate.test.body.clone()) {
                    names.push(injection.name.clone());
                    best.push(injection);
                }
            }
        }
        Reproduction { patch: inject::patch(&best.iter().collect::<Vec<_>>()), attempts, ..Reproduction::default() }
    }

    /// The unscreened findings of `paths`, with their witnesses.
    fn audit(&self, paths: &[String]) -> Result<Review> {
        let mut reviewer = crate::review::Reviewer::new(crate::base::finding::Confidence::Low);
        reviewer.wants_witnesses = true;
        let mut review = reviewer.audit(self.settings.tree.clone(), paths)?;
        // What an audit could not read is no gap in a reproduction.
        review.skipped.clear();
        Ok(review)
    }
}
