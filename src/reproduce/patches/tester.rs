//! Gives each checked patch of a review its tests, and records how they ended.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::patched::{Ending, Patch};
use super::valid_calls::{Route, ValidCalls};
use super::{compile, conditions, python};
use crate::base::error::Result;
use crate::base::finding::Verification;
use crate::base::source::Language;
use crate::change::tree::Tree;
use crate::reproduce::run::{Limits, Runner};
use crate::reproduce::sources::{Sources, is_for_accelerator};
use crate::review::Review;

const LIMITS: Limits = Limits { seconds: 10, memory_mib: 4096 };

pub struct PatchTest {
    /// The position of the finding in the review.
    pub finding: usize,
    pub kind: Verification,
    pub ending: Ending,
}

pub struct PatchTester {
    pub runner: Runner,
    pub sources: Sources,
}

impl PatchTester {
    pub fn new(python: &Path, imports: &[String], tree: Arc<dyn Tree>, root: Option<&Path>) -> Result<Self> {
        Ok(Self { runner: Runner::new(python, LIMITS, imports, root)?, sources: Sources::new(tree) })
    }

    /// Adds the tests that a patch passes to its `verified`, and makes one that fails a suggestion.
    /// The review must have been made with `wants_patch_witnesses`.
    pub fn test(&self, review: &mut Review) -> Vec<PatchTest> {
        let valid_calls = ValidCalls::new(&self.runner, &self.sources);
        let tests = self.run(review, &valid_calls);
        for PatchTest { finding, kind, ending } in &tests {
            let finding = &mut review.findings[*finding];
            let Some(fix) = &mut finding.fix else { continue };
            let test = if *kind == Verification::Compiler { "compiled" } else { "tried on valid calls" };
            match ending {
                Ending::Passed => fix.verified.push(*kind),
                Ending::Failed(why) if fix.checked => fix.demote(why),
                Ending::Failed(_) => {}
                Ending::Untried(why) => finding.notes.push(format!("the patch was not {test}: {why}")),
            }
        }
        let unsampled = |why| format!("PyTorch's OpInfo samples were not used, and need expecttest and numpy: {why}");
        review.notes.extend(valid_calls.samples_problem().map(unsampled));
        let problem = self.runner.sandbox_problem().filter(|_| !tests.is_empty());
        review.notes.extend(problem.map(|why| format!("patches were tested with limits but no sandbox, as {why}")));
        tests
    }

    fn run(&self, review: &Review, valid_calls: &ValidCalls) -> Vec<PatchTest> {
        let checked =
            review.findings.iter().enumerate().filter(|(_, it)| it.fix.as_ref().is_some_and(|fix| fix.checked));
        let (python, cpp): (Vec<Patch>, Vec<Patch>) =
            checked.partition(|(_, finding)| Language::of(&finding.at.file.path) == Some(Language::Python));
        let routes = |(at, finding): &Patch| {
            let runs = !is_for_accelerator(&finding.at.file.path);
            valid_calls.routes(&review.patch_witnesses[*at], &review.witnesses[*at], runs)
        };
        let evaluate = |patch: &Patch| match routes(patch) {
            _ if review.patch_witnesses[patch.0].is_empty() => {
                (patch.0, Ending::Untried("no operator was found that leads to a new condition".into()))
            }
            Ok(routes) => (patch.0, conditions::evaluate(&routes)),
            Err(error) => (patch.0, Ending::Untried(error.one_line())),
        };
        let compiled = compile::compile(&self.runner, &cpp);
        let mut called: Vec<(usize, Ending)> = cpp.par_iter().with_max_len(1).map(evaluate).collect();
        // The build may lack a function that the change adds, which the other calls can still get to.
        let python_routes: Vec<Route> = python.par_iter().with_max_len(1).flat_map_iter(routes).flatten().collect();
        called.extend(python::run(&self.runner, &python, &python_routes));
        let tests =
            |kind, all: Vec<_>| all.into_iter().map(move |(finding, ending)| PatchTest { finding, kind, ending });
        tests(Verification::Compiler, compiled).chain(tests(Verification::ValidCalls, called)).collect()
    }
}
