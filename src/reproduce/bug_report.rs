//! Reproduces a bug report.

use rayon::prelude::*;

use super::attempt::{Attempt, Reproduction};
use super::blocks::blocks_in;
use super::candidate::{Candidate, Origin};
use super::message::abbreviate;
use super::operator::{Library, Operator};
use super::reproducer::Reproducer;
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Finding, Verdict};
use crate::base::source::mentions;
use crate::review::Review;

const MAX_OVERLOADS: usize = 6;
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
    /// Generates tests for the operators that the report names: from their findings, and from edge values.
    fn analyse(&self, report: &str, review: &mut Review) -> Result<Vec<Candidate>> {
        let mut operators = self.catalogue.named_in(report);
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
        operators.dedup_by_key(|operator| operator.callee.clone());
        operators.truncate(MAX_OVERLOADS);
        let edges =
            operators.par_iter().map(|operator| self.prober.try_edges(operator, report)).collect::<Result<Vec<_>>>()?;
        for (operator, probes) in operators.iter().zip(edges) {
            match probes {
                Ok(probes) => candidates.extend(probes.iter().map(|probe| Candidate::of_probe(operator, probe))),
                Err(why) => review.note(why),
            }
        }
        Ok(candidates)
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
        let own =
            self.analyse(report, &mut review)?.into_par_iter().map(|candidate| self.attempt(candidate, None, report));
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
        if attempts.is_empty() {
            review.note("there was nothing to run: the report has no Python, and no operator that it names crashed; try --model or --candidates".into());
        } else if failing > 0 && attempts[0].shown.is_none() {
            let most = self.settings.agreement;
            review.note(format!("{failing} failed, but no more than {most} in the same way; --agreement 0 shows them"));
        }
        Ok((review, Reproduction { is_from_report: true, ..self.place_tests(attempts) }))
    }
}
