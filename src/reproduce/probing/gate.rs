//! Probes the operators that a change touches.

use std::collections::BTreeSet;

use super::explain::Source;
use super::failure::Failure;
use super::run::Request;
use crate::base::error::Result;
use crate::base::finding::{Confidence, Finding, Status};
use crate::judge::witness::entries_of;
use crate::program::Callable;
use crate::reproduce::operator::Catalogue;
use crate::reproduce::run::Runner;
use crate::review::{Review, Reviewer, Touched};
use crate::syntax::ir::unqualified;

const MAY_BE_OLDER: &str = "confidence is held at medium: the failure may be older than the change";

/// The names of the operators that lead to the changed functions.
fn touched_operators(source: &Source, reviewer: &Reviewer, touched: &[Touched]) -> Result<Vec<String>> {
    let (catalogue, snapshot) = (Catalogue::new(source.sources), reviewer.snapshot(source.tree.clone()));
    let mut names = BTreeSet::new();
    for path in touched.iter().map(|it| &it.path).collect::<BTreeSet<_>>() {
        let Ok(Some(unit)) = snapshot.unit(path) else { continue };
        let is_touched = |it: Callable| {
            touched.iter().any(|own| own.path == it.unit.file.path && own.function == it.function.full_name)
        };
        let program = snapshot.program_with_callers(unit, &is_touched)?.program;
        for entry in
            entries_of(&program, &program.target().callables().filter(|it| is_touched(*it)).collect::<Vec<_>>())
        {
            let declared = catalogue.implemented_by(&entry);
            names.extend(declared.is_empty().then(|| entry.name.clone()));
            names.extend(declared.iter().map(|it| match &it.import {
                Some(import) => import.trim_start_matches("from ").replace(" import ", "."),
                None => it.callee.clone(),
            }));
        }
    }
    Ok(names.into_iter().collect())
}

/// Confirms the findings of `review`, and adds those failures that pass through a changed function. Without a build
/// of the old code, only a failure of a new function is sure to be the change's, so only such a one blocks.
pub fn probe_change(
    source: &Source,
    runner: &Runner,
    seconds: u32,
    reviewer: &mut Reviewer,
    review: &mut Review,
) -> Result<()> {
    let names = touched_operators(source, reviewer, &review.touched)?;
    if names.is_empty() {
        return Ok(());
    }
    let (found, probing) = source.probe(
        runner,
        &Request { names, seconds: Some(seconds), stops_early: true, ..Request::default() },
        reviewer,
    )?;
    let mut elsewhere = 0;
    for mut finding in found.findings {
        let fingerprint = finding.fingerprint();
        let own: Vec<&Failure> =
            probing.failures.iter().filter(|it| it.finding.as_ref() == Some(&fingerprint)).collect();
        let holds =
            |it: &Touched, finding: &Finding| it.path == finding.at.file.path && it.function == finding.function;
        let is_on_stack = |it: &Touched| {
            own.iter()
                .flat_map(|own| &own.stack)
                .any(|frame| frame.ends_with(&format!("::{}", it.function)) || unqualified(frame) == it.function)
        };
        let through: Vec<&Touched> =
            review.touched.iter().filter(|it| holds(it, &finding) || is_on_stack(it)).collect();
        match review.findings.iter_mut().find(|known| known.fingerprint() == fingerprint) {
            Some(known) if known.status == Status::Introduced => {
                (known.trial, known.confidence) = (finding.trial, finding.confidence)
            }
            Some(_) => {}
            None if through.iter().any(|it| it.is_new && holds(it, &finding)) => {
                review.findings.push(Finding { status: Status::Introduced, ..finding })
            }
            None if through.is_empty() => elsewhere += 1,
            None => {
                finding.confidence = finding.confidence.min(Confidence::Medium);
                finding.notes.push(MAY_BE_OLDER.into());
                review.findings.push(finding);
            }
        }
    }
    elsewhere += probing.failures.iter().filter(|it| it.finding.is_none()).count();
    let (all, reached, untried) = (probing.operators.len(), probing.reached.len(), probing.untried().count());
    review.note(format!(
        "the change touches {all} of the build's operators, and {reached} were probed from a valid call"
    ));
    review
        .notes
        .extend((untried > 0).then(|| format!("the time ran out before {untried} of them; see --probe-seconds")));
    review.notes.extend((elsewhere > 0).then(|| {
        format!("they also fail in {elsewhere} ways outside the changed functions; `tensorguard probe` shows those")
    }));
    Ok(())
}
