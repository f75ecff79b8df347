//! Judges the beliefs of a function's peers: can an input that breaks one get through the function?

use rustc_hash::FxHashSet;

use super::condition::watch;
use super::confidence::of_belief;
use super::new_check::new_check;
use super::roots::{Root, for_each_root};
use super::verdict::Doubt;
use crate::base::finding::Evidence;
use crate::exec::{Event, Observer, Point, Watch, Wording, walk};
use crate::logic::solver::Answer;
use crate::logic::{Id, Terms};
use crate::program::{Callable, Program, Reach};
use crate::rules::beliefs::{self, Belief};
use crate::rules::{Candidate, NewCheck};

/// Follows one walk, and notes whether a run of the watched function can end well although the condition is false.
struct Doubter<'p> {
    watch: Watch<'p>,
    /// The condition in the run that is under way.
    formula: Option<Id>,
    check: Option<NewCheck>,
    /// The condition in a run that leaves it open.
    open: Option<Id>,
}

impl<'p> Observer<'p> for Doubter<'p> {
    fn watch(&self) -> Option<Watch<'p>> {
        Some(self.watch)
    }

    fn observe(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) {
        match (event, self.formula) {
            _ if point.is_muted || !point.state.live => {}
            (&Event::Watched(formula), _) => {
                let code = point.renderer(point.frames.len() - 1).for_check(Wording::Arguments, |_, _| true);
                (self.formula, self.check) = (Some(formula), new_check(point, &code, &code, formula));
            }
            (Event::Return, Some(formula)) if point.frame().callable.is(self.watch.callable) => {
                let facts = [&point.state.facts[..], &Vec::from_iter(point.success())].concat();
                // Where the condition can never hold, the function is there for the other case.
                let either = [formula, point.terms.not(formula)];
                let can_fail = |goal| matches!(point.prover.refute(point.terms, &facts, goal), Answer::Satisfied(_));
                self.open = self.open.or(either.into_iter().all(can_fail).then_some(formula));
                self.formula = None;
            }
            _ => {}
        }
    }
}

/// Walks from `root`. There is a doubt if that leaves the watched condition open.
fn doubt_from<'p>(
    program: &'p Program,
    root: Root<'p>,
    watch: Watch<'p>,
    doubts: &mut Vec<(Root<'p>, Doubt)>,
) -> FxHashSet<usize> {
    let mut doubter = Doubter { watch, formula: None, check: None, open: None };
    let mut terms = Terms::default();
    let trace = walk(program, root.callable, &mut terms, &mut doubter);
    if let Some(formula) = doubter.open.filter(|_| !trace.exhausted) {
        let is_handed_on = terms.inputs(formula).iter().any(|input| trace.may_refuse_shape(*input));
        doubts.push((root, Doubt { check: doubter.check, is_handed_on }));
    }
    trace.walked
}

/// Adds to `found` the beliefs that `callable` does not enforce. Returns the functions whose callers might.
pub fn judge<'p>(program: &'p Program, callable: Callable<'p>, found: &mut Vec<Candidate>) -> Vec<Callable<'p>> {
    let mut uncalled = vec![];
    for belief in beliefs::of_peers(program, callable).into_iter().filter(|_| callable.function.first_error.is_none()) {
        let Ok(watch) = watch(program, callable, &belief.requirement.condition) else { continue };
        let mut doubts = vec![];
        for_each_root(program, &[callable], |root| doubt_from(program, root, watch, &mut doubts));
        uncalled.extend(doubts.iter().filter(|(root, _)| root.lacks_callers).map(|(root, _)| root.callable));
        let reached = doubts.into_iter().filter(|(root, _)| root.reach != Reach::Internal);
        if let Some((root, doubt)) = reached.max_by_key(|(root, _)| root.reach) {
            let confidence = of_belief(&belief, &doubt, root.reach, program.dialect().language);
            let mut candidate = belief.candidate(callable, doubt.check, watch.before);
            candidate.finding.confidence = confidence;
            add(&belief, candidate, found);
        }
    }
    uncalled
}

/// Where a use is reported for the same values, the belief is more evidence for that finding.
fn add(belief: &Belief, candidate: Candidate, found: &mut Vec<Candidate>) {
    let own = &candidate.finding;
    let is_same = |known: &&mut Candidate| {
        let other = &known.finding;
        other.function_span == own.function_span
            && other.property.is_akin(own.property)
            && known.caveat != candidate.caveat
            && own.subjects.iter().all(|subject| other.subjects.contains(subject))
    };
    let Some(Candidate { finding, .. }) = found.iter_mut().find(is_same) else { return found.push(candidate) };
    finding.confidence = finding.confidence.max(own.confidence);
    if !finding.evidence.contains(&Evidence::Peer) {
        finding.evidence.push(Evidence::Peer);
        finding.related.extend(belief.peers().take(1));
    }
}
