//! Finds the best patch for each finding of a file.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::safety::{self, MAY_REFUSE};
use super::synthesise::Writer;
use super::trial::{Trial, Verifier};
use crate::base::finding::Fix;
use crate::base::source::squeeze;
use crate::rules::Candidate;

const NO_ATTEMPT: &str = "the right change cannot be told from the code, or cannot be written here";

/// For each candidate, the first of the analysis's own patches that passes verification, or why none does.
/// A patch that is safe to apply comes before any suggestion.
pub fn repair(verifier: &Verifier, candidates: &[&Candidate]) -> Vec<Result<Fix, String>> {
    let unit = verifier.program.target();
    let (writer, mut trials, mut owners) = (Writer::new(verifier.program, verifier.known), vec![], vec![]);
    for (owner, candidate) in candidates.iter().enumerate() {
        let Some(function) = unit.position_of(candidate.finding.function_span) else { continue };
        let attempts = writer.attempts(unit.callable(function), candidate).into_iter();
        let own = attempts.map(|attempt| Trial { candidate, function, attempt });
        trials.extend(own.filter(|trial| verifier.admit(trial).is_ok()));
        owners.resize(trials.len(), owner);
    }
    safety::examine(verifier, &mut trials);
    let mut queues = vec![VecDeque::new(); candidates.len()];
    for (owner, trial) in in_order(owners.into_iter().zip(trials).collect()) {
        queues[owner].push_back(trial);
    }
    let mut outcomes: Vec<Option<Result<Fix, String>>> = vec![None; candidates.len()];
    loop {
        let next = queues.iter_mut().enumerate().filter_map(|(owner, queue)| Some((owner, queue.pop_front()?)));
        let (owners, round): (Vec<usize>, Vec<Trial>) = next.unzip();
        if round.is_empty() {
            return outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(|| Err(NO_ATTEMPT.into()))).collect();
        }
        for (owner, outcome) in owners.into_iter().zip(verifier.verify(&round.iter().collect::<Vec<_>>())) {
            match outcome {
                Ok(fix) => (outcomes[owner], queues[owner]) = (Some(Ok(fix)), VecDeque::new()),
                Err(why) if outcomes[owner].is_none() => {
                    outcomes[owner] = Some(Err(format!("the candidate failed verification: {why}")));
                }
                Err(_) => {}
            }
        }
    }
}

/// The trials that are worth verifying, safe ones first. Before a safe check comes the same check at the earliest
/// place where some finding can have it, or a higher bound at its own place, so that a function gets one of them.
fn in_order(mut trials: Vec<(usize, Trial<'_>)>) -> Vec<(usize, Trial<'_>)> {
    trials.retain(|(_, trial)| !(trial.attempt.needs_proof && trial.attempt.caveat == Some(MAY_REFUSE)));
    let (safe, suggestions): (Vec<_>, Vec<_>) = trials.into_iter().partition(|(_, it)| it.attempt.caveat.is_none());
    let check = |trial: &Trial| match &trial.attempt.edits[..] {
        [edit] if edit.span.is_empty() => Some(((trial.function, squeeze(&edit.text)), edit.span)),
        _ => None,
    };
    let mut earliest = FxHashMap::default();
    for (trial, (key, at)) in safe.iter().filter_map(|(_, trial)| Some((trial, check(trial)?))) {
        let known = earliest.entry(key).or_insert((at, trial));
        *known = std::cmp::min_by_key(*known, (at, trial), |(at, _)| *at);
    }
    let floor = |trial: &Trial| {
        let (size, least) = trial.attempt.floor.clone()?;
        Some(((trial.attempt.edits.first()?.span, size), least))
    };
    let mut highest = FxHashMap::default();
    for (trial, (key, least)) in safe.iter().filter_map(|(_, trial)| Some((trial, floor(trial)?))) {
        let known = highest.entry(key).or_insert((least, trial));
        *known = std::cmp::max_by_key((least, trial), *known, |(least, _)| *least);
    }
    let mut ordered = vec![];
    for (owner, trial) in &safe {
        let higher = floor(trial).and_then(|(key, least)| highest.get(&key).filter(|(most, _)| *most > least));
        ordered.extend(higher.map(|(_, other)| (*owner, Trial { attempt: other.attempt.clone(), ..trial.clone() })));
        let shared = check(trial).and_then(|(key, at)| earliest.get(&key).filter(|(first, _)| *first < at));
        ordered.extend(shared.map(|(_, first)| (*owner, Trial { attempt: first.attempt.clone(), ..trial.clone() })));
        ordered.push((*owner, trial.clone()));
    }
    ordered.extend(suggestions);
    ordered
}
