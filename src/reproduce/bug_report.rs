//! Reproduces a bug report.

use rayon::prelude::*;

use super::attempt::{Attempt, Reproduction};
use super::blocks::blocks_in;
use super::candidate::{Candidate, Origin};
use super::message::abbreviate;
use super::operator::{Catalogue, Library, Operator};
use super::probing::{self, Failure, Probing, Request};
use super::reproducer::Reproducer;
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Finding, Skipped, Verdict};
use crate::base::source::mentions;
use crate::review::Review;

const PROBE_SECONDS: u32 = 60;
const MAX_EXPLAINED: usize = 5;
const MAX_AUDITED_FILES: usize = 8;

/// Notes how the first few candidates ended. It is an error if the library could not be imported.
fn explain_failure(attempts: &[Attempt], review: &mut Review) -> Result<()> {
    for attempt in attempts.iter().take(MAX_EXPLAINED) {
        let last = attempt.on_fixed.as_ref().unwrap_or(&attempt.result);
        let lacks_library = |it: &Library| last.message.ends_with(&format!("No module named '{}'", it.module()));
        let build = if attempt.on_fixed.is_some() { "--fixed-python" } else { "--python" };
        if attempt.candidate.origin != Origin::Model && Library::ALL.iter().any(lacks_library) {
            return Err(Error::new(
                format!("{build} lacks the library: {}", last.message),
                "name a Python that has your build of it",
            ));
        }
        let said = if last.message.is_empty() { "it passed".to_owned() } else { abbreviate(&last.message) };
        review.note(format!(
            "{} on {build}: {said}",
            attempt.candidate.label.as_ref().unwrap_or(&attempt.candidate.test.name)
        ));
    }
    Ok(())
}

impl Reproducer<'_> {
    /// Generates tests for the operators that the report names: from their findings, and by probing them.
    /// It also gives those that were tried.
    fn analyse(&self, report: &str, review: &mut Review) -> Result<(Vec<Candidate>, Vec<String>)> {
        let mut operators = self.catalogue.named_in(report);
        let declared = operators.iter().map(|operator| operator.callee.clone());
        let names: Vec<String> = Catalogue::public_names(report).into_iter().chain(declared).collect();
        let request = Request { names, seconds: Some(PROBE_SECONDS), stops_early: true, ..Request::default() };
        let probed = if request.names.is_empty() {
            Ok(Probing::default())
        } else {
            probing::run(&self.settings.buggy, &request)
        };
        let probing = probed.unwrap_or_else(|error| {
            review.note(format!("the operators that it names were not probed: {}", error.cause));
            Probing::default()
        });
        operators.extend(probing.operators.iter().flat_map(|family| self.catalogue.in_family(family)));
        let kernels: Vec<&String> = operators.iter().flat_map(|operator| &operator.kernels).collect();
        let defines = |file: &&crate::base::source::SourceFile| {
            let is_head = |line: &str| {
                !line.starts_with("  ") && !line.ends_with(';') && kernels.iter().any(|name| mentions(line, name))
            };
            !file.path.ends_with(".yaml")
                && kernels.iter().any(|name| file.text.contains(*name))
                && file.text.lines().any(is_head)
        };
        let paths: Vec<String> = self
            .sources
            .native()
            .iter()
            .filter(defines)
            .take(MAX_AUDITED_FILES)
            .map(|file| file.path.clone())
            .collect();
        let (audit, mut candidates) = (if paths.is_empty() { Review::default() } else { self.audit(&paths)? }, vec![]);
        for (finding, witnesses) in audit.findings.into_iter().zip(&audit.witnesses) {
            let is_named = |operator: &Operator| operators.iter().any(|named| named.name == operator.name);
            let (trial, candidate) = self.try_finding(&finding, witnesses, is_named)?;
            if trial.verdict == Verdict::Confirmed {
                candidates.extend(candidate);
                review.findings.push(Finding { trial: Some(trial), confidence: Confidence::High, ..finding });
            }
        }
        review.coverage = audit.coverage;
        candidates.extend(probing.failures.iter().map(Failure::candidate));
        for (name, error) in &probing.unreached {
            review.note(format!("no valid call of {name} was found; it last said: {error}"));
        }
        Ok((candidates, probing.reached.into_iter().collect()))
    }

    pub fn of_report(&self, report: &str) -> Result<(Review, Reproduction)> {
        let mut review = Review::default();
        let mut others = self.samples(report, &mut review);
        if self.settings.agents.as_ref().is_some_and(|agents| agents.is_dry_run()) {
            return Ok((review, Reproduction::default()));
        }
        let blocks = blocks_in(report);
        others.extend(blocks.iter().flat_map(|block| Candidate::of(Origin::Report, None, block)));
        others.extend(self.settings.candidates.iter().cloned());
        let (own, probed) = self.analyse(report, &mut review)?;
        let own = own.into_par_iter().map(|candidate| self.attempt(candidate, None, report));
        let mut attempts = own.collect::<Result<Vec<_>>>()?;
        attempts.extend(self.attempt_untrusted(others, None, report, &mut review)?);
        // A later block may depend on the earlier ones, so they are also tried as one program.
        if blocks.len() > 1
            && review.skipped.is_empty()
            && !attempts.iter().any(|it| it.candidate.origin == Origin::Report && it.is_failing(report))
        {
            attempts.extend(self.attempt_untrusted(
                Candidate::of(Origin::Report, None, &blocks.concat()),
                None,
                report,
                &mut review,
            )?);
        }
        self.select(&mut attempts, report);
        if attempts.iter().all(|attempt| attempt.shown.is_none()) {
            explain_failure(&attempts, &mut review)?;
        }
        let failing = attempts.iter().filter(|attempt| attempt.is_failing(report)).count();
        if attempts.is_empty() && probed.is_empty() {
            let reason = "there was nothing to run: it has no Python, and names no operator that could be called; try --model or --candidates";
            review.skipped.push(Skipped {
                path: "the report".into(),
                line: None,
                reason: reason.into(),
                incomplete: true,
            });
        } else if attempts.is_empty() {
            review.note(format!("no call of {} failed; try --model or --candidates", probed.join(", ")));
        } else if failing > 0 && attempts[0].shown.is_none() {
            let most = self.settings.agreement;
            review.note(format!("{failing} failed, but no more than {most} in the same way; --agreement 0 shows them"));
        }
        Ok((review, Reproduction { is_from_report: true, ..self.place_tests(attempts) }))
    }
}
