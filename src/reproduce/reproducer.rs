//! The steps that findings and bug reports share: running candidates, ranking them, and placing them in the suite.

use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::json;

use super::attempt::{Attempt, Reproduction, Shown};
use super::candidate::{Candidate, Origin, Test};
use super::guided::Prober;
use super::inject::{self, Injection, Suite};
use super::operator::Catalogue;
use super::run::{RunResult, Runner};
use super::select::{self, Failing};
use super::sources::Sources;
use crate::agents::Agents;
use crate::base::error::Result;
use crate::base::finding::Skipped;
use crate::base::source::mentions;
use crate::change::tree::Tree;
use crate::review::Review;

pub struct Settings {
    pub tree: Arc<dyn Tree>,
    pub root: Option<PathBuf>,
    pub buggy: Runner,
    pub fixed: Option<Runner>,
    pub agents: Option<Arc<Agents>>,
    pub samples: u32,
    /// Tests are shown only if more than this many fail in the same way.
    pub agreement: usize,
    /// Whether code from a report or a model may run without a sandbox.
    pub unsandboxed: bool,
    pub candidates: Vec<Candidate>,
}

pub struct Reproducer<'s> {
    pub(super) settings: &'s Settings,
    pub(super) sources: &'s Sources,
    pub(super) catalogue: Catalogue<'s>,
    suite: Suite<'s>,
    pub(super) prober: Prober<'s>,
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

    /// A generated test runs by itself. Any other runs in the class that it would join, if that class can be loaded.
    pub(super) fn run(&self, runner: &Runner, origin: Origin, test: &Test) -> Result<RunResult> {
        if test.is_verbatim {
            return runner.run_untrusted(test.library(), json!({"source": "", "call": test.body, "then": test.name}));
        }
        let alone = || json!({"source": self.suite.complete(test, "").standalone(), "suite": "Reproduction", "test": test.name});
        if let (Origin::Analysis, Some(library)) = (origin, test.library()) {
            return Ok(runner.run_trusted(library, &[alone()])?.swap_remove(0));
        }
        if let Some((root, injection)) =
            self.settings.root.as_ref().and_then(|root| Some((root, self.suite.inject(test, None, &[])?)))
        {
            let mut job = json!({"source": injection.text().trim_start_matches('\u{feff}'), "path": root.join(&injection.file.path).to_string_lossy()});
            match injection.class {
                Some(class) => (job["suite"], job["test"]) = (json!(class), json!(injection.name)),
                None => job["call"] = json!(format!("{}()", injection.name)),
            }
            let result = runner.run_untrusted(test.library(), job)?;
            if !result.outcome.is_broken() {
                return Ok(result);
            }
        }
        runner.run_untrusted(test.library(), alone())
    }

    pub(super) fn attempt(&self, mut candidate: Candidate, finding: Option<String>, report: &str) -> Result<Attempt> {
        let mut result = self.run(&self.settings.buggy, candidate.origin, &candidate.test)?;
        if let Some(written) = candidate.as_written.take().filter(|_| result.outcome.is_broken()) {
            let again = self.run(&self.settings.buggy, candidate.origin, &written)?;
            if !again.outcome.is_broken() {
                (result, candidate.test) = (again, written);
            }
        }
        // A script that crashes becomes a test that expects an error, unless the fixed build accepts it as it is.
        let expecting = candidate.test.expecting_error().filter(|_| result.outcome.is_crash());
        let mut attempt = Attempt {
            candidate: candidate.clone(),
            finding,
            result,
            on_fixed: None,
            shown: None,
            is_comparison: false,
        };
        let fixed = self.settings.fixed.as_ref().filter(|_| attempt.is_failing(report));
        for test in expecting.into_iter().chain([candidate.test.clone()]) {
            attempt.on_fixed = fixed.map(|fixed| self.run(fixed, candidate.origin, &test)).transpose()?;
            candidate.test = test;
            if attempt.is_failing(report) {
                break;
            }
        }
        Ok(Attempt { candidate, ..attempt })
    }

    /// Runs candidates that were not generated here. Those from a report or a model need a sandbox, or `--unsandboxed`.
    pub(super) fn attempt_untrusted(
        &self,
        mut candidates: Vec<Candidate>,
        finding: Option<&String>,
        report: &str,
        review: &mut Review,
    ) -> Result<Vec<Attempt>> {
        let Settings { buggy, fixed, unsandboxed, .. } = self.settings;
        if let Some(sandbox_problem) =
            buggy.sandbox_problem().or(fixed.as_ref().and_then(Runner::sandbox_problem)).filter(|_| !unsandboxed)
        {
            let count = candidates.extract_if(.., |candidate| candidate.origin != Origin::File).count();
            let reason = format!(
                "{count} from the report or the model were not run, as {sandbox_problem}; --unsandboxed runs them without it"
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

    pub(super) fn samples(&self, report: &str, review: &mut Review) -> Vec<Candidate> {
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
        // Only one test is taken from each sample, so that a sample cannot agree with itself.
        let first = |code: &String| Candidate::of(Origin::Model, None, code).into_iter().next();
        answers.iter().flatten().filter_map(first).collect()
    }

    /// Ranks the attempts of one finding or report, and puts those to show first.
    pub(super) fn select(&self, attempts: &mut [Attempt], report: &str) {
        let failed: Vec<usize> = (0..attempts.len()).filter(|at| attempts[*at].is_failing(report)).collect();
        let failing = |at: &usize| {
            let Attempt { candidate, result, .. } = &attempts[*at];
            Failing {
                result,
                tokens: candidate.test.tokens(),
                // A passing control corroborates a test, and a report corroborates a crash of its own code.
                is_corroborated: candidate.control.is_some()
                    || candidate.origin == Origin::Report && result.outcome.is_crash(),
                has_named_subject: candidate.subject.as_ref().is_some_and(|subject| mentions(report, subject)),
            }
        };
        let ranking = select::rank(&failed.iter().map(failing).collect::<Vec<_>>(), report, self.settings.agreement);
        for (rank, (at, cluster_size)) in (1..).zip(ranking) {
            attempts[failed[at]].shown = Some(Shown { rank, cluster_size, place: None });
        }
        attempts.sort_by_key(|attempt| attempt.shown.as_ref().map_or(usize::MAX, |shown| shown.rank));
    }

    /// Gives each test that is shown its place in the project's suite.
    pub(super) fn place_tests(&self, mut attempts: Vec<Attempt>) -> Reproduction {
        attempts.sort_by_key(|attempt| (attempt.shown.is_none(), attempt.finding.is_some() && !attempt.shows_a_bug()));
        let (mut best, mut names): (Vec<Injection>, Vec<String>) = (vec![], vec![]);
        let mut bodies = rustc_hash::FxHashSet::default();
        for attempt in attempts.iter_mut().filter(|attempt| attempt.shown.is_some()) {
            let is_bug = attempt.finding.is_none() || attempt.shows_a_bug();
            let injection = self.suite.inject(&attempt.candidate.test, attempt.topic(), &names);
            attempt.candidate.test = self.suite.complete(&attempt.candidate.test, "");
            if let Some((shown, injection)) = attempt.shown.as_mut().zip(injection) {
                shown.place = Some(injection.placement());
                let is_wanted = shown.rank == 1 && is_bug;
                if is_wanted && bodies.insert(attempt.candidate.test.body.clone()) {
                    names.push(injection.name.clone());
                    best.push(injection);
                }
            }
        }
        Reproduction { patch: inject::patch(&best.iter().collect::<Vec<_>>()), attempts, ..Reproduction::default() }
    }

    /// The findings of `paths` with their witnesses, before suppressions and the baseline are applied.
    pub(super) fn audit(&self, paths: &[String]) -> Result<Review> {
        let mut reviewer = crate::review::Reviewer::new(crate::base::finding::Confidence::Low);
        reviewer.wants_witnesses = true;
        let mut review = reviewer.audit(self.settings.tree.clone(), paths)?;
        // A file that the audit could not read does not make a reproduction incomplete.
        review.skipped.clear();
        Ok(review)
    }
}
