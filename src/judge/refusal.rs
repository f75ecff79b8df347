//! Proves that a new check refuses no call that worked.
//!
//! The function is walked by itself, with any arguments, as if the check were not there. Wherever it then ends without
//! an error and without a use that failed, the check's condition must have held.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::source::mentions;
use crate::exec::{Event, GuardKind, Insertions, Observer, Point, walk_exactly};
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
    repeated: FxHashSet<usize>,
}

/// An insertion that refuses only calls which would fail without it.
pub struct Proven {
    pub insertion: usize,
    /// A later check, in the function or in a check helper, asks for the same.
    pub is_repeated: bool,
}

pub fn refuse_only_failing(program: &Program, callable: Callable, insertions: &Insertions) -> Vec<Proven> {
    let mut refusals = Refusals::default();
    let trace = walk_exactly(program, callable, insertions, &mut Terms::default(), &mut refusals);
    // What was not parsed, and a jump, may lead past the use.
    let is_whole = !trace.exhausted && callable.function.first_error.is_none() && !mentions(callable.text(), "goto");
    let proven = refusals.holds.into_iter().filter(|(_, holds)| is_whole && *holds);
    proven.map(|(insertion, _)| Proven { insertion, is_repeated: refusals.repeated.contains(&insertion) }).collect()
}

impl<'p> Observer<'p> for Refusals {
    fn observe(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) {
        match *event {
            Event::Tried { insertion, passes } => {
                let (path, goals) = (point.state.facts.clone(), point.terms.conjuncts(passes));
                self.tried.push(Tried { insertion, path, goals, is_settled: false });
            }
            Event::Check(guard) => self.note_repeats(point, guard),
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
    /// Notes the new checks that `guard` repeats, if every call gets to it, in the function itself or in a check helper.
    fn note_repeats(&mut self, point: &mut Point, guard: usize) {
        let (guard, frame) = (&point.trace.guards[guard], point.frame());
        let in_helper = point.frames.len() > 1 && point.dialect.names.checkers.has(&frame.callable.function.name);
        let is_certain = frame.in_macro == 0 && point.frames.iter().all(|it| it.nesting() == 0);
        if guard.kind != GuardKind::Rejects || !is_certain || !in_helper && point.frames.len() > 1 {
            return;
        }
        let asked = point.terms.conjuncts(guard.formula);
        for tried in &self.tried {
            let [goal] = tried.goals[..] else { continue };
            // A helper often compares one input with another.
            let may_follow =
                in_helper && point.terms.atoms(goal).iter().all(|it| point.terms.atoms(guard.formula).contains(it));
            if asked.contains(&goal) || may_follow && point.prover.proves(point.terms, &asked, goal) {
                self.repeated.insert(tried.insertion);
            }
        }
    }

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
