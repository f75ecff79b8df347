//! Proves that a new check refuses no call that worked.
//!
//! The function is walked by itself, with any arguments, as if the check were not there. Wherever it then ends without
//! an error and without a use that failed, the check's condition must have held.

use rustc_hash::FxHashMap;

use crate::base::source::mentions;
use crate::exec::{Event, Insertions, Observer, Point, walk_exactly};
use crate::logic::{Id, Op, Terms};
use crate::program::{Callable, Program};

/// A check that the walk has passed.
struct Tried {
    insertion: usize,
    /// The facts on the way to it.
    path: Vec<Id>,
    /// What it asks for.
    goals: Vec<Id>,
    /// It stands in a loop whose iteration is over.
    is_settled: bool,
}

#[derive(Default)]
struct Refusals {
    tried: Vec<Tried>,
    /// Whether each patch has held on every path so far. One that no working call has got past is absent.
    holds: FxHashMap<usize, bool>,
}

/// The numbers of those of `insertions` in `callable` that refuse only calls which would fail without them.
pub fn refuse_only_failing(program: &Program, callable: Callable, insertions: &Insertions) -> Vec<usize> {
    let mut refusals = Refusals::default();
    let trace = walk_exactly(program, callable, insertions, &mut Terms::default(), &mut refusals);
    // What was not parsed, and a jump, may lead past the use.
    let is_whole = !trace.exhausted && callable.function.first_error.is_none() && !mentions(callable.text(), "goto");
    refusals.holds.into_iter().filter(|(_, holds)| is_whole && *holds).map(|(insertion, _)| insertion).collect()
}

impl<'p> Observer<'p> for Refusals {
    fn observe(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) {
        match *event {
            Event::Tried { insertion, passes } => {
                let (path, goals) = (point.state.facts.clone(), point.terms.conjuncts(passes));
                self.tried.push(Tried { insertion, path, goals, is_settled: false });
            }
            Event::Exit { success } => self.examine(point, 0, success),
            Event::Iterated { tried_before } => {
                let success = point.terms.boolean(true);
                self.examine(point, tried_before, success);
                self.tried[tried_before..].iter_mut().for_each(|tried| tried.is_settled = true);
            }
            _ => {}
        }
    }
}

impl Refusals {
    /// Tests the checks from `first` on against a path that has not failed.
    fn examine(&mut self, point: &mut Point, first: usize, success: Id) {
        let here = [point.state.facts.clone(), point.terms.conjuncts(success)].concat();
        for tried in self.tried[first..].iter().filter(|tried| !tried.is_settled) {
            let shared = tried.path.iter().zip(&here).take_while(|(own, other)| own == other).count();
            let is_contradicted = |fact: &Id| {
                let negated = point.terms.not(*fact);
                point.terms.conjuncts(negated).iter().all(|part| here.contains(part))
            };
            if self.holds.get(&tried.insertion) == Some(&false) || tried.path[shared..].iter().any(is_contradicted) {
                continue;
            }
            let holds = |&goal: &Id| {
                // What holds for a counter about which nothing else is known holds for all of its values.
                let goal = if point.terms.op(goal) == Op::Forall { point.terms.arg(goal, 1) } else { goal };
                here.contains(&goal) || point.prover.proves(point.terms, &[&here, &tried.path[shared..]].concat(), goal)
            };
            let holds = tried.goals.iter().all(holds);
            // Facts that contradict each other prove anything. If every path has them, the walk has misread the code.
            let is_vacuous = holds && !self.holds.contains_key(&tried.insertion) && {
                let passes = point.terms.and(&tried.goals);
                let fails = point.terms.not(passes);
                point.prover.proves(point.terms, &[&here, &tried.path[shared..]].concat(), fails)
            };
            if !is_vacuous {
                self.holds.insert(tried.insertion, holds);
            }
        }
    }
}
