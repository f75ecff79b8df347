//! Explains the calls that failed on a build: each confirms a finding of the analysis, or becomes a finding itself.

use rayon::prelude::*;

use super::case::Case;
use crate::base::finding::{Confidence, Related};
use crate::judge::witness::{Aim, Entry, Slot, Value, Witness, witnesses};
use crate::judge::{ConditionVerdict, judge_stated};
use crate::program::{Callable, Program};
use crate::rules::Candidate;
use crate::rules::failing_call::{self, Observation};
use crate::syntax::parse_condition;

/// An observation, with the values that the analysis can try its claims on.
#[derive(Clone)]
pub struct FailedCall {
    pub observation: Observation,
    /// The function that the operator enters by.
    pub entry: Option<Entry>,
    pub arguments: Vec<Value>,
    pub valid_arguments: Vec<Value>,
}

impl FailedCall {
    /// Whether the call gets to the use of `witness` and breaks its condition, while the valid call does not.
    fn breaks(&self, witness: &Witness) -> bool {
        let distance = |values: &[Value]| {
            let input = |slot: &Slot| match slot {
                Slot::Position(at) => values.get(*at),
                Slot::Name(name) => values.get(self.observation.parameters.iter().position(|it| it.name == *name)?),
            };
            witness.distance(&witness.slots.iter().map(input).collect::<Vec<_>>(), Aim::Break).map(|it| it.0)
        };
        let is_entered = |entry: &Entry| {
            let own = &witness.entry;
            let shares_class = own.classes.iter().any(|class| entry.classes.first() == Some(class));
            own.path == entry.path && (shares_class || own.classes.is_empty() && own.name == entry.name)
        };
        self.entry.as_ref().is_some_and(is_entered)
            && distance(&self.arguments) == Some(0.0)
            && distance(&self.valid_arguments).is_none()
    }
}

/// Leaves only the findings that explain `calls`, and gives the fingerprint of each call's.
pub fn explain(calls: &[FailedCall], cases: &mut [Case]) -> Vec<Option<String>> {
    let of = |case: &Case| witnesses(&case.program, &case.candidates.iter().map(|it| &it.finding).collect::<Vec<_>>());
    let all: Vec<Vec<Vec<Witness>>> = cases.par_iter().map(of).collect();
    let mut fingerprints = vec![];
    for call in calls {
        let broken = all.iter().enumerate().flat_map(|(case, own)| {
            let is_broken = |at: &usize| match call.observation.refusal {
                Some(_) => call.observation.was_refused_by(&cases[case].candidates[*at].finding),
                None => own[*at].iter().any(|witness| call.breaks(witness)),
            };
            (0..own.len()).filter(is_broken).map(|at| (case, at)).collect::<Vec<_>>()
        });
        let surest = broken.min_by_key(|(case, at)| std::cmp::Reverse(cases[*case].candidates[*at].finding.confidence));
        let found = surest.or_else(|| add(&call.observation, cases));
        fingerprints.push(found.map(|(case, at)| {
            let finding = &mut cases[case].candidates[at].finding;
            finding.confidence = Confidence::High;
            finding.trial.get_or_insert_with(|| call.observation.trial.clone());
            finding.condition =
                finding.condition.take().or(call.observation.condition.as_ref().map(|it| it.text.clone()));
            finding.fingerprint()
        }));
    }
    for case in cases {
        case.candidates.retain(|candidate| candidate.finding.trial.is_some());
        case.undecided.clear();
    }
    fingerprints
}

/// The positions of the case and the candidate that `observation` makes, or that an earlier one made alike.
fn add(observation: &Observation, cases: &mut [Case]) -> Option<(usize, usize)> {
    let position = cases.iter().position(|case| case.program.target().file.path == observation.path)?;
    let Case { program, candidates, .. } = &mut cases[position];
    let callable = program.target().callable(program.target().position_of(observation.function)?);
    let mut candidate = failing_call::candidate(program, callable, observation);
    let is_same = |known: &Candidate| {
        let (known, new) = (&known.finding, &candidate.finding);
        known.function_span == new.function_span
            && known.is_same_bug(new)
            && (observation.assertion.is_none() || known.at.span == new.at.span)
    };
    let known = candidates.iter().position(is_same);
    if known.is_none() {
        candidate.finding.ordinal = candidates.iter().filter(|it| it.finding.is_same_bug(&candidate.finding)).count();
        if observation.assertion.is_none() && !candidate.remedies.is_empty() {
            judge(program, callable, &mut candidate);
        }
        candidates.push(candidate);
    }
    Some((position, known.unwrap_or(candidates.len() - 1)))
}

/// The run has shown that the check is needed. The judge adds what the source says of it.
fn judge(program: &Program, callable: Callable, candidate: &mut Candidate) -> Option<()> {
    let finding = &mut candidate.finding;
    let condition = parse_condition(finding.condition.as_ref()?, program.dialect().language).ok()?;
    let judgement = judge_stated(program, callable, &condition, &|_| true).ok()?;
    finding.evidence = judgement.needed;
    match judgement.verdict {
        ConditionVerdict::Open { example, .. } => finding.example = example,
        ConditionVerdict::Enforced { by: Some(at) } => {
            finding.related.push(Related { at, note: "this checks it, but the call fails before".into() });
        }
        _ => {}
    }
    Some(())
}
