//! Follows one walk: gives each event to the rules, and each of their claims a verdict.

use rustc_hash::FxHashSet;

use super::strictest;
use super::unknown::{has_any_limit, hiding_facts, reason_beside_tests};
use super::unproven::describe;
use super::verdict::{Ruling, Verdict};
use super::views::subjects;
use crate::base::finding::Location;
use crate::base::outcome::Reason;
use crate::base::source::Span;
use crate::exec::{Event, Observer, Point, Trace, walk};
use crate::logic::prover::Prover;
use crate::logic::solver::Answer;
use crate::logic::{Id, Op, Role, Terms};
use crate::program::{Callable, Program, Reach};
use crate::rules::{Basis, Claim, Mitigates, Watchers, Withdrawal, Withdraws};

/// What the caller wants to know beside the open claims.
#[derive(Clone, Copy)]
pub struct Interest<'i> {
    /// The uses, with their function, at which it matters whether a claim that cannot be reported is enforced or unknown.
    pub uses: &'i dyn Fn(Callable, &Location) -> bool,
    pub wants_subjects: bool,
}

/// A ruling that the rest of the walk may still change.
struct Pending<'p> {
    ruling: Ruling<'p>,
    /// For an unknown verdict: the facts at the use, and the goals that would make it enforced.
    proof: Option<(Vec<Id>, Vec<Id>)>,
    withdraws: Option<Withdraws>,
    mitigates: Option<Mitigates>,
    /// An earlier claim reports the same omission.
    is_repeat: bool,
}

struct Judge<'i, 'p> {
    watchers: Watchers<'p>,
    reach: Reach,
    interest: Interest<'i>,
    /// The keys of the definitions to enter, where a call may mean several.
    preferred: &'i FxHashSet<usize>,
    omissions: FxHashSet<(&'static str, Id)>,
    /// The places, by function and span, that have an unknown verdict.
    undecided: FxHashSet<(usize, Span)>,
    pending: Vec<Pending<'p>>,
    rulings: Vec<Ruling<'p>>,
}

/// Judges every claim that the rules make in `root` and the functions that it calls.
pub fn judge_walk<'p>(
    program: &'p Program,
    root: Callable<'p>,
    reach: Reach,
    interest: Interest,
    preferred: &FxHashSet<usize>,
    terms: &mut Terms<'p>,
) -> (Trace<'p>, Vec<Ruling<'p>>) {
    let (omissions, undecided, pending, rulings) = Default::default();
    let mut judge =
        Judge { watchers: Watchers::new(program), reach, interest, preferred, omissions, undecided, pending, rulings };
    (walk(program, root, terms, &mut judge), judge.rulings)
}

impl<'p> Observer<'p> for Judge<'_, 'p> {
    fn prefers(&self, definition: Callable<'p>) -> bool {
        self.preferred.contains(&definition.key())
    }

    fn observe(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) {
        if let Event::End = event {
            for mut pending in self.pending.drain(..) {
                let place = (pending.ruling.callable.key(), pending.ruling.at.span);
                // One unknown way to a use makes it undecided, so the other ways need no proof.
                pending.proof.take_if(|_| {
                    matches!(pending.ruling.basis, Basis::Inconclusive(_)) && self.undecided.contains(&place)
                });
                let ruling = pending.settle(point);
                self.undecided.extend(
                    ruling.iter().filter(|ruling| matches!(ruling.verdict, Verdict::Unknown(_))).map(|_| place),
                );
                self.rulings.extend(ruling);
            }
            return;
        }
        for mut claim in self.watchers.claims(event, point) {
            let goals = claim.goals.iter().map(|goal| goal.wanted).filter(|_| claim.basis == Basis::Use);
            let assumed: Vec<Id> = goals.filter(|goal| point.terms.as_bool(*goal).is_none()).collect();
            match claim.position.take() {
                Some(position) => point.at(position, |point| self.judge_claim(claim, point)),
                None => self.judge_claim(claim, point),
            }
            assumed.into_iter().for_each(|goal| point.state.assume(point.terms, goal));
        }
    }
}

impl<'p> Judge<'_, 'p> {
    fn judge_claim(&mut self, claim: Claim<'p>, point: &mut Point<'_, 'p>) {
        let Some(at) = point.location().filter(|_| point.state.live && point.is_under_review()) else { return };
        let (callable, known) = (point.frame().callable, point.state.facts.len());
        let is_of_interest = (self.interest.uses)(callable, &at);
        if matches!(claim.basis, Basis::Inconclusive(_) | Basis::Examined(_)) && !is_of_interest {
            return;
        }
        let is_repeat = claim.once_for.is_some_and(|value| !self.omissions.insert((claim.hazard.headline, value)));
        let (verdict, unproven) = match claim.basis {
            Basis::Omission if is_repeat => (Verdict::Unknown(Reason::PartialCheck), vec![]),
            Basis::Omission => {
                let goals: Vec<Id> = claim.goals.iter().map(|goal| goal.wanted).collect();
                (Verdict::Open(Box::new(describe(point, &claim, self.reach, &goals, None))), vec![])
            }
            Basis::Examined(aspect) => (examined(point, aspect), vec![]),
            Basis::Use | Basis::Necessary | Basis::Inconclusive(_) => self.prove(&claim, point),
        };
        let proof = (is_of_interest && !unproven.is_empty()).then(|| (point.state.facts.clone(), unproven));
        if claim.basis != Basis::Use {
            point.state.facts.truncate(known);
        }
        let subjects = if self.interest.wants_subjects { subjects_by_function(point, &claim) } else { vec![] };
        let ruling = Ruling { hazard: claim.hazard, basis: claim.basis, at, callable, verdict, subjects };
        self.pending.push(Pending { ruling, proof, withdraws: claim.withdraws, mitigates: claim.mitigates, is_repeat });
    }

    /// Goals whose failure would show nothing are left for the end of the walk, so that they do not use up its budget.
    /// They come back with an unknown verdict.
    fn prove(&self, claim: &Claim<'p>, point: &mut Point<'_, 'p>) -> (Verdict<'p>, Vec<Id>) {
        let (mut open, mut model, mut unknown, mut postponed) = (vec![], None, None, vec![]);
        for goal in &claim.goals {
            recall_operand_loops(point, goal.needed);
            if point.terms.as_bool(goal.needed) == Some(true) || point.state.facts.contains(&goal.needed) {
                continue;
            }
            let property = claim.hazard.property;
            let mut reason = match claim.basis {
                Basis::Inconclusive(reason) => Some(reason),
                _ => reason_beside_tests(point, property, goal),
            };
            let answer = match reason.is_none().then(|| hiding_facts(point, &point.state.facts, property, goal)) {
                None => None,
                Some(hiding) if hiding.is_empty() => {
                    Some(point.prover.refute(point.terms, &point.state.facts, goal.needed))
                }
                Some(hiding) => {
                    reason = Some(Reason::UnknownTest);
                    strictest::refute(point, property, goal, &hiding).map(Answer::Satisfied)
                }
            };
            match answer {
                Some(Answer::Unsatisfiable) => {}
                Some(Answer::Satisfied(found)) => {
                    open.push(goal.wanted);
                    model = model.or(Some(found));
                }
                _ if goal.open_ended && has_any_limit(point, goal) => {}
                _ => {
                    unknown = unknown.or(reason).or(Some(Reason::ProverLimit));
                    postponed.push(goal.needed);
                }
            }
        }
        match (model, unknown) {
            (Some(model), _) => {
                (Verdict::Open(Box::new(describe(point, claim, self.reach, &open, Some(&model)))), vec![])
            }
            (None, Some(Reason::ProverLimit)) => (Verdict::Unknown(Reason::ProverLimit), vec![]),
            (None, Some(reason)) => (Verdict::Unknown(reason), postponed),
            (None, None) => (Verdict::Enforced, vec![]),
        }
    }
}

impl<'p> Pending<'p> {
    /// The final ruling. A repeated omission has none, unless it turns out to be enforced.
    fn settle(self, point: &mut Point) -> Option<Ruling<'p>> {
        let Self { mut ruling, proof, withdraws, mitigates, is_repeat } = self;
        let is_enforced = |verdict: &Verdict| matches!(verdict, Verdict::Enforced);
        match withdraws.filter(|_| !is_enforced(&ruling.verdict)).and_then(|withdraws| withdraws(point)) {
            Some(Withdrawal::Enforced) => ruling.verdict = Verdict::Enforced,
            Some(Withdrawal::Examined) => ruling.verdict = Verdict::Unknown(Reason::PartialCheck),
            None => {}
        }
        match (&mut ruling.verdict, proof, mitigates) {
            (Verdict::Open(unproven), _, Some(mitigates)) => unproven.mitigation = mitigates(point),
            (Verdict::Unknown(reason), Some((facts, goals)), _) => {
                // A test that is not understood is tied to the goal through other facts, so only it is worth the whole search.
                let proves = if *reason == Reason::UnknownTest { Prover::proves } else { Prover::proves_directly };
                if goals.iter().all(|goal| proves(point.prover, point.terms, &facts, *goal)) {
                    ruling.verdict = Verdict::Enforced;
                }
            }
            _ => {}
        }
        (!is_repeat || is_enforced(&ruling.verdict)).then_some(ruling)
    }
}

fn examined<'p>(point: &Point, aspect: Id) -> Verdict<'p> {
    match point.state.facts.iter().any(|fact| point.terms.contains(*fact, aspect)) {
        true => Verdict::Enforced,
        false if point.trace.examined.contains(&aspect) => Verdict::Unknown(Reason::PartialCheck),
        false => Verdict::Unknown(Reason::UnknownValue),
    }
}

fn subjects_by_function(point: &Point, claim: &Claim) -> Vec<(Span, Vec<String>)> {
    let keys: Vec<Id> = claim.goals.iter().flat_map(|goal| point.terms.operands(goal.wanted)).collect();
    let reviewed = point.frames.iter().enumerate().filter(|(_, frame)| point.program.is_target(frame.callable.unit));
    reviewed
        .map(|(depth, frame)| {
            (frame.callable.function.span, subjects(point, frame, &point.renderer(depth), claim.subject, &keys))
        })
        .collect()
}

/// Adds to the facts what loops have established of every operand, for the operands in `goal`.
pub fn recall_operand_loops(point: &mut Point, goal: Id) {
    let terms = &mut *point.terms;
    let is_operand = |terms: &Terms, id: Id| matches!(terms.op(id), Op::Input(Role::Operand, _));
    let loops: Vec<Id> = point.state.facts.iter().copied().filter(|fact| terms.op(*fact) == Op::Forall).collect();
    for fact in loops {
        let (counter, body) = (terms.arg(fact, 0), terms.arg(fact, 1));
        if terms.inputs(body).into_iter().any(|input| is_operand(terms, input) && terms.arg(input, 0) == counter) {
            for operand in terms.inputs(goal).into_iter().filter(|input| is_operand(terms, *input)).collect::<Vec<_>>()
            {
                let instance = terms.substitute(body, counter, terms.arg(operand, 0));
                point.state.assume(terms, instance);
            }
        }
    }
}
