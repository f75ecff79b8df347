//! Probes a build with the help of its source, and makes findings of the failures.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::failure::{Failure, FailureKind, Probing};
use super::places::{Definition, Locator, Places};
use super::run::{Request, run};
use super::{steering, suite};
use crate::base::error::Result;
use crate::base::finding::{Confidence, Location, Trial, Verdict};
use crate::base::source::mentions;
use crate::change::tree::{Tree, file_name};
use crate::judge::witness::entry;
use crate::program::Program;
use crate::reproduce::message::abbreviate;
use crate::reproduce::operator::Catalogue;
use crate::reproduce::patches::value_of;
use crate::reproduce::run::Runner;
use crate::reproduce::sources::{Sources, is_for_accelerator, is_test};
use crate::review::{FailedCall, Review, Reviewer};
use crate::rules::failing_call::{Observation, Parameter, Refusal};
use crate::workspace::Comparer;

const MAX_TEST_FILES: usize = 12;

/// The source of the build that is probed.
pub struct Source<'a> {
    pub tree: Arc<dyn Tree>,
    pub root: Option<&'a Path>,
    pub sources: &'a Sources,
}

impl Source<'_> {
    /// `reviewer` has the project's settings. The result has a finding for each failure that can be placed.
    pub fn probe(&self, runner: &Runner, request: &Request, reviewer: &mut Reviewer) -> Result<(Review, Probing)> {
        let (catalogue, snapshot) = (Catalogue::new(self.sources), reviewer.snapshot(self.tree.clone()));
        let locator = Locator { snapshot: &snapshot, catalogue: &catalogue, on_gpu: runner.on_gpu() };
        let plan = run(runner, &Request { is_dry: true, ..request.clone() })?;
        let operators: Vec<_> = plan.operators.iter().flat_map(|family| catalogue.in_family(family)).collect();
        let kernels = operators.par_iter().map(|operator| locator.kernels(operator)).collect::<Result<Vec<_>>>()?;
        let guide = Reviewer {
            workspace: reviewer.workspace.clone(),
            wants_witnesses: true,
            ..Reviewer::new(Confidence::Medium)
        };
        let witnesses = self.audit(&guide, kernels.iter().flatten())?.witnesses;
        let proposals = steering::proposals(&catalogue, &witnesses);
        let mut probing = run(runner, &Request { proposals, tests: self.tests(runner), ..request.clone() })?;

        let is_lost = |failure: &Failure| failure.outcome == FailureKind::LostCheck;
        let comparer =
            probing.failures.iter().any(is_lost).then(|| Comparer::near(&snapshot, "")).transpose()?.flatten();
        let place = |failure| match is_lost(failure) {
            true => Places::of_lost_check(comparer.as_ref(), failure),
            false => locator.places(failure),
        };
        let places = probing.failures.par_iter().map(place).collect::<Result<Vec<_>>>()?;
        let leads: Vec<usize> = (0..places.len()).map(|at| lead(at, &probing.failures, &places)).collect();
        let calls = leads.iter().enumerate().filter(|(at, lead)| at == *lead);
        let (owners, calls): (Vec<usize>, Vec<FailedCall>) =
            calls.filter_map(|(at, _)| Some((at, failed_call(&probing.failures[at], &places[at])?))).unzip();
        reviewer.failed_calls = Some(calls);
        let functions =
            places.iter().flat_map(|it| it.entry.iter().chain(&it.frames).chain(it.assertion.iter().map(|it| &it.0)));
        let review = self.audit(reviewer, functions);
        reviewer.failed_calls = None;
        let mut review = review?;
        // A file that the analysis could not read does not make a probe incomplete.
        review.skipped.clear();
        for (failure, lead) in probing.failures.iter_mut().zip(leads) {
            failure.finding = owners.binary_search(&lead).ok().and_then(|at| review.explanations.get(at)?.clone());
        }
        Ok((review, probing))
    }

    /// Gives the failures their places in the project's tests, and returns the patch that adds them there.
    pub fn place_tests(&self, probing: &mut Probing) -> String {
        suite::place(self.sources, &mut probing.failures)
    }

    fn audit<'d>(&self, reviewer: &Reviewer, functions: impl Iterator<Item = &'d Definition>) -> Result<Review> {
        let paths = Vec::from_iter(functions.map(|it| it.path().to_owned()).collect::<BTreeSet<_>>());
        if paths.is_empty() { Ok(Review::default()) } else { reviewer.audit(self.tree.clone(), &paths) }
    }

    /// An extension has no table of samples, so its valid calls come from its tests.
    fn tests(&self, runner: &Runner) -> Vec<String> {
        let Some(root) = self.root.filter(|_| !runner.imports().is_empty()) else { return vec![] };
        let uses_it = |text: &str| {
            runner.imports().iter().any(|module| mentions(text, module.split('.').next().unwrap_or(module)))
        };
        let tests = self
            .sources
            .python()
            .iter()
            .filter(|file| is_test(file_name(&file.path)) && !is_for_accelerator(&file.path));
        let own = tests.filter(|file| uses_it(&file.text)).take(MAX_TEST_FILES);
        own.map(|file| root.join(&file.path).to_string_lossy().into_owned()).collect()
    }
}

/// An operator that crashes in another one has the finding of that one.
fn lead(at: usize, failures: &[Failure], places: &[Places]) -> usize {
    let is_inner = |other: &usize| {
        let entered = |entry: &Definition| places[at].frames.iter().any(|frame| frame.is(entry));
        failures[*other].cause == failures[at].cause
            && failures[*other].stack.len() < failures[at].stack.len()
            && failures[*other].family != failures[at].family
            && places[*other].entry.as_ref().is_some_and(entered)
    };
    let inner = (0..failures.len()).filter(is_inner);
    inner
        .min_by_key(|other| (failures[*other].stack.len(), failures[*other].argument != failures[at].argument))
        .unwrap_or(at)
}

fn failed_call(failure: &Failure, places: &Places) -> Option<FailedCall> {
    // An assertion of the framework's core stands for many kernels, each of which should check its own input.
    let is_core = |path: &str| path.starts_with("c10/") || path.starts_with("aten/") && !path.contains("/native/");
    let own = places.assertion.as_ref().filter(|(holder, _)| !is_core(holder.path()) || places.entry.is_none());
    let holder = own.map(|(holder, _)| holder).or(places.entry.as_ref()).or(places.frames.last())?;
    let is_entry = places.entry.as_ref().is_some_and(|entry| entry.is(holder));
    let asserted = places.assertion.as_ref().and_then(|(holder, line)| {
        let (file, span) = (&holder.unit.file, holder.callable().function.span);
        let start = file.lines(span).map(|(start, _)| start).find(|start| file.line(*start) == *line)?;
        Some(Location::new(file, file.code_line(start)))
    });
    let parameter = |(name, value): (&String, &serde_json::Value)| Parameter {
        name: name.clone(),
        dtype: value["dtype"]
            .as_str()
            .filter(|_| !["variable", "reference"].contains(&value["form"].as_str().unwrap_or("")))
            .map(str::to_owned),
        is_list: value.is_array(),
    };
    let observation = Observation {
        path: holder.path().to_owned(),
        function: holder.callable().function.span,
        assertion: own.map(|(_, line)| *line),
        fails_in: asserted.or(places.frames.first().map(Definition::head)),
        // Only an entry takes the operator's arguments.
        parameters: failure
            .parameters
            .iter()
            .zip(&failure.valid_arguments)
            .map(parameter)
            .filter(|_| is_entry)
            .collect(),
        argument: failure.argument.clone(),
        condition: failure.condition.clone(),
        is_silent: failure.is_silent(),
        refusal: failure.eager_error.clone().map(|error| Refusal { operator: failure.overload().to_owned(), error }),
        cause: failure.cause.clone(),
        trial: Trial {
            verdict: Verdict::Confirmed,
            operator: Some(failure.family.clone()),
            detail: abbreviate(&failure.message),
            test: Some(failure.test().method()),
            test_by_model: false,
        },
    };
    Some(FailedCall {
        observation,
        entry: places.entry.as_ref().map(|it| entry(&Program::of(it.unit.clone()), it.callable())),
        arguments: failure.arguments.iter().map(value_of).collect(),
        valid_arguments: failure.valid_arguments.iter().map(value_of).collect(),
    })
}
