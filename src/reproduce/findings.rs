//! Tries each finding's bad input, and gives a verdict.

use rayon::prelude::*;

use super::attempt::{Attempt, Reproduction};
use super::candidate::{Candidate, Origin};
use super::guided::Probe;
use super::message::abbreviate;
use super::operator::{Operator, short_name};
use super::reproducer::Reproducer;
use super::run::Outcome;
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Finding, Trial, Verdict};
use crate::judge::witness::Witness;
use crate::review::Review;

/// How many pairs of an operator and a witness are tried for one finding.
const MAX_ROUTES: usize = 6;

/// The findings that the user asked to reproduce.
pub struct Wanted {
    pub fingerprints: Vec<String>,
    /// The files or folders that hold them.
    pub paths: Vec<String>,
}

fn trial(verdict: Verdict, operator: Option<&Operator>, detail: &str) -> Trial {
    Trial {
        verdict,
        operator: operator.map(|it| it.callee.clone()),
        detail: abbreviate(detail),
        test: None,
        test_by_model: false,
    }
}

/// A crash confirms the finding. Otherwise it is refuted only if every bad call was rejected with a clean error.
fn verdict_of(probes: &[Probe]) -> Option<(Verdict, &Probe)> {
    let ended = |outcome| probes.iter().find(|probe| probe.result.outcome == outcome);
    let crash = probes.iter().find(|probe| probe.result.outcome.is_crash()).map(|probe| (Verdict::Confirmed, probe));
    let unchecked = [Outcome::Passed, Outcome::OverLimit, Outcome::Timeout].into_iter().find_map(ended);
    crash
        .or(unchecked.map(|probe| (Verdict::Accepted, probe)))
        .or(ended(Outcome::CleanError).map(|probe| (Verdict::Refuted, probe)))
}

impl Reproducer<'_> {
    /// Calls the operators that lead to `finding` with bad inputs, but only those for which `accepts` is true.
    pub(super) fn try_finding(
        &self,
        finding: &Finding,
        witnesses: &[Witness],
        accepts: impl Fn(&Operator) -> bool,
    ) -> Result<(Trial, Option<Candidate>)> {
        let unreached = |why: &str| (trial(Verdict::OutOfReach, None, why), None);
        let kernel = finding.eager_check.as_ref().and(finding.related.first()).map_or(&finding.at, |check| &check.at);
        if super::sources::is_for_accelerator(&kernel.file.path) {
            return Ok(unreached("it is code for an accelerator, and tests run on the CPU"));
        }

        let witnesses: Vec<&Witness> = witnesses.iter().filter(|witness| witness.has_goal()).collect();
        let mut routes: Vec<(Operator, &Witness)> = witnesses
            .iter()
            .copied()
            .flat_map(|it| self.catalogue.implemented_by(&it.entry).into_iter().map(move |operator| (operator, it)))
            .filter(|(operator, _)| accepts(operator))
            .collect();
        let obstacle = routes
            .extract_if(.., |(operator, _)| operator.obstacle.is_some())
            .last()
            .and_then(|(operator, _)| operator.obstacle);
        let mut best = unreached(match witnesses.first() {
            _ if finding.example.is_none() && witnesses.is_empty() => "the analysis has no input that breaks it",
            None => "no operator was found that leads to it",
            Some(_) => obstacle.as_deref().unwrap_or("no declaration was found for the operator that leads to it"),
        });
        let weight = |verdict| {
            [Verdict::OutOfReach, Verdict::Refuted, Verdict::Accepted, Verdict::Confirmed]
                .iter()
                .position(|it| *it == verdict)
        };
        for (operator, witness) in routes.iter().take(MAX_ROUTES) {
            let outcome =
                match self.prober.break_condition(operator, witness)?.as_ref().map(|probes| verdict_of(probes)) {
                    Ok(Some((verdict, probe))) => {
                        let detail = if probe.result.outcome == Outcome::Passed {
                            "the bad input gave no error and no crash"
                        } else {
                            &probe.result.message
                        };
                        (
                            trial(verdict, Some(operator), detail),
                            (verdict == Verdict::Confirmed || probe.result.outcome == Outcome::Passed)
                                .then(|| Candidate::of_probe(operator, probe)),
                        )
                    }
                    Ok(None) => {
                        (trial(Verdict::OutOfReach, Some(operator), "no bad call was found that gets to the use"), None)
                    }
                    Err(why) => (trial(Verdict::OutOfReach, Some(operator), why), None),
                };
            if weight(outcome.0.verdict) > weight(best.0.verdict) || best.0.operator.is_none() {
                best = outcome;
            }
            if best.0.verdict == Verdict::Confirmed {
                break;
            }
        }
        Ok(best)
    }

    pub fn of_findings(&self, wanted: &Wanted) -> Result<(Review, Reproduction)> {
        if wanted.fingerprints.len() > 1 && !self.settings.candidates.is_empty() {
            return Err(Error::new(
                "--candidates are for one bug, and several findings are named",
                "choose one with --finding",
            ));
        }
        let mut review = if wanted.paths.is_empty() { Review::default() } else { self.audit(&wanted.paths)? };
        let all = std::mem::take(&mut review.findings).into_iter().zip(std::mem::take(&mut review.witnesses));
        let chosen: Vec<_> = all.filter(|(finding, _)| wanted.fingerprints.contains(&finding.fingerprint())).collect();
        let is_missing =
            |fingerprint: &&String| chosen.iter().all(|(finding, _)| finding.fingerprint() != **fingerprint);
        let missing: Vec<String> = wanted.fingerprints.iter().filter(is_missing).cloned().collect();
        if chosen.is_empty() && !missing.is_empty() {
            let remedy = "give --repo as it was for the audit, and take the fingerprints from `audit --format json`";
            return Err(Error::new(
                format!("an audit of the tree has no finding {}", abbreviate(&missing.join(", "))),
                remedy,
            ));
        }
        review.notes.extend(
            (!missing.is_empty())
                .then(|| format!("an audit of the tree does not have {}", abbreviate(&missing.join(", ")))),
        );
        let first = |(finding, witnesses): &(Finding, Vec<Witness>)| {
            let (trial, candidate) = self.try_finding(finding, witnesses, |_| true)?;
            if trial.operator.is_some() {
                tracing::info!("{}:{}: {}", finding.at.file.path.escape_debug(), finding.at.line(), trial.verdict);
            }
            Ok((
                trial,
                candidate.map(|candidate| self.attempt(candidate, Some(finding.fingerprint()), "")).transpose()?,
            ))
        };
        let mut tried: Vec<(Trial, Option<Attempt>)> =
            chosen.par_iter().with_max_len(1).map(first).collect::<Result<_>>()?;
        let unconfirmed =
            chosen.iter().zip(&tried).enumerate().filter(|(_, (_, it))| it.0.verdict != Verdict::Confirmed);
        let unconfirmed: Vec<_> =
            unconfirmed.map(|(at, ((finding, witnesses), _))| (at, finding, &witnesses[..])).collect();
        for (at, compared) in self.compare(&unconfirmed)? {
            if compared.0.verdict == Verdict::Confirmed || tried[at].0.verdict == Verdict::OutOfReach {
                tried[at] = compared;
            }
        }
        let mut all = vec![];
        for ((mut finding, _), (mut trial, own)) in chosen.into_iter().zip(tried) {
            let (mut attempts, report) = (Vec::from_iter(own), describe(&finding));
            let mut others = self.settings.candidates.clone();
            if trial.verdict != Verdict::Confirmed {
                others.extend(self.samples(&report, &mut review));
            }
            attempts.extend(self.attempt_untrusted(others, Some(&finding.fingerprint()), &report, &mut review)?);
            self.select(&mut attempts, &report);
            update_verdict(&mut trial, &attempts);
            finding.confidence =
                if trial.verdict == Verdict::Confirmed { Confidence::High } else { finding.confidence };
            review.findings.push(Finding { trial: Some(trial), ..finding });
            all.extend(attempts);
        }
        Ok((review, Reproduction { missing, ..self.place_tests(all) }))
    }
}

/// A finding is confirmed only by a test that is shown, and that crashed or failed its comparison when it ran as a test.
fn update_verdict(trial: &mut Trial, attempts: &[Attempt]) {
    let shown = || attempts.iter().filter(|attempt| attempt.shown.is_some());
    // A crash of some other operator is no evidence for this finding.
    let bare = |text: &str| text.replace('_', "").to_lowercase();
    let name = bare(trial.operator.as_deref().map_or("", short_name));
    let crash = shown().find(|it| it.shows_a_bug() && bare(&it.candidate.test.body).contains(&name));
    match crash {
        Some(attempt) => (trial.verdict, trial.detail) = (Verdict::Confirmed, abbreviate(&attempt.result.message)),
        None if trial.verdict != Verdict::Confirmed => {}
        None if attempts.iter().any(|attempt| attempt.on_fixed.is_some()) => {
            (trial.verdict, trial.detail) =
                (Verdict::OutOfReach, format!("its test fails on the fixed build too: {}", trial.detail));
        }
        None => {
            (trial.verdict, trial.detail) =
                (Verdict::Accepted, format!("it crashed once and not again: {}", trial.detail))
        }
    }
    if let Some(Attempt { candidate, .. }) = crash.or(shown().next()) {
        (trial.test, trial.test_by_model) = (Some(candidate.test.method()), candidate.origin == Origin::Model);
    }
}

/// Describes a finding in the form of a bug report.
fn describe(finding: &Finding) -> String {
    let (file, function) = (&finding.at.file, &finding.function);
    let source = crate::base::source::shorten(file.slice(finding.function_span), 6000);
    format!("In `{function}` of {}, {}.\n{}\n\n{source}", file.path, finding.message, finding.root_cause)
}
