//! Reproduces a bug report.

use rayon::prelude::*;

use super::candidate::blocks_in;
use super::operator::Operator;
use super::{Candidate, Origin, Reproducer, Reproduction};
use crate::error::Result;
use crate::finding::{Confidence, Finding, Verdict};
use crate::review::Review;
use crate::source::mentions;

const MAX_OVERLOADS: usize = 6;
const MAX_AUDITED_FILES: usize = 8;

impl Reproducer<'_> {
    /// The findings of the operators that the report names, and their arguments at the edges.
    fn analyse(&self, report: &str, review: &mut Review) -> Result<Vec<Candidate>> {
        let mut operators = self.catalogue.named_in(report);
        let kernels: Vec<&String> = operators.iter().flat_map(|operator| &operator.kernels).collect();
        let defines = |file: &&crate::source::SourceFile| {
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
        let mut blocks = blocks_in(report);
        // A later block may go on from the earlier ones.
        blocks.extend((blocks.len() > 1).then(|| blocks.concat()));
        others.extend(blocks.iter().flat_map(|block| Candidate::of(Origin::Report, None, block)));
        others.extend(self.settings.candidates.iter().cloned());
        let own =
            self.analyse(report, &mut review)?.into_par_iter().map(|candidate| self.attempt(candidate, None, report));
        let mut attempts = own.collect::<Result<Vec<_>>>()?;
        attempts.extend(self.attempt_foreign(others, None, report, &mut review)?);
        self.select(&mut attempts, report);
        let failing = attempts.iter().filter(|attempt| attempt.counts(report)).count();
        if attempts.is_empty() {
            review.note("there was nothing to run: the report has no Python, and no operator that it names crashed; try --model or --candidates".into());
        } else if failing > 0 && attempts[0].shown.is_none() {
            let most = self.settings.agreement;
            review.note(format!("{failing} failed, but no more than {most} in the same way; --agreement 0 shows them"));
        }
        Ok((review, Reproduction { is_of_report: true, ..self.conclude(attempts) }))
    }
}
