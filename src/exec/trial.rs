//! The parts of an exact walk that no other walk has: trying out a patch's statements, and values that are bad until read.

use super::evaluator::{Descend, Evaluator};
use super::event::Event;
use super::state::Place;
use crate::logic::Id;
use crate::syntax::ir::{Stmt, StmtKind, walk_exprs};

impl<'p> Evaluator<'_, 'p> {
    /// Which patch adds `stmt`, if it is to be tried out. A declaration runs like any other.
    pub(super) fn insertion_of(&self, stmt: &Stmt) -> Option<usize> {
        let exact = self.exact.as_ref().filter(|exact| !exact.is_trying)?;
        exact.insertions.of(stmt).filter(|_| !matches!(stmt.kind, StmtKind::Declare { .. }))
    }

    /// Works out what `stmt` lets through, and then goes on as if it were not there.
    pub(super) fn try_out(&mut self, stmt: &'p Stmt, insertion: usize) {
        // A patch of another function is judged in a walk of that one.
        if self.frames.len() > 1 || self.around.in_prelude {
            return;
        }
        let (entry, maybe_checked) = (self.state.clone(), self.trace.maybe_checked.clone());
        let other_ways = |evaluator: &Self| {
            let flow = &evaluator.flow;
            (
                flow.exits.last().map(|exits| exits.succeeded.len()),
                flow.jumps.iter().map(|jumps| jumps.states.len()).sum::<usize>(),
            )
        };
        let ways_before = other_ways(self);
        self.exact.iter_mut().for_each(|exact| exact.is_trying = true);
        self.statement(stmt);
        let after = std::mem::replace(&mut self.state, entry);
        let only_checks = after.live
            && other_ways(self) == ways_before
            && !self.reads_unbound(stmt)
            && self.state.values.iter().all(|(place, value)| after.values.get(place) == Some(value));
        let learnt = after.facts.get(self.state.facts.len()..).unwrap_or_default();
        let passes = if only_checks { self.terms.and(learnt) } else { self.terms.boolean(false) };
        self.trace.maybe_checked = maybe_checked;
        self.exact.iter_mut().for_each(|exact| (exact.is_trying, exact.tried) = (false, exact.tried + 1));
        self.emit(Event::Tried { insertion, passes });
    }

    /// Whether `stmt` reads a variable that may have no value here.
    fn reads_unbound(&self, stmt: &'p Stmt) -> bool {
        let mut reads = false;
        walk_exprs(std::slice::from_ref(stmt), &mut |expr| {
            reads |= expr.as_name().is_some_and(|name| self.state.maybe_unbound.contains(&self.variable(name)));
        });
        reads && self.is_python()
    }

    /// Runs `initialise`, which gives the value of the variable at `place`. If that value may be bad, what was learnt
    /// on the way counts only where the variable is read, unless a use would have failed on the spot without it.
    pub(super) fn postponing(&mut self, place: Place<'p>, initialise: impl FnOnce(&mut Self) -> Id) -> Id {
        let lazy_uses = |evaluator: &Self| evaluator.exact.as_ref().map(|exact| exact.lazy_uses);
        let (known, before) = (self.state.facts.len(), lazy_uses(self));
        let earlier = self.exact.as_ref().map_or(0, |exact| exact.required_at_once.len());
        let value = initialise(self);
        if let Some(exact) = self.exact.as_mut().filter(|exact| Some(exact.lazy_uses) != before) {
            let learnt = self.state.facts.split_off(known.min(self.state.facts.len()));
            let (certain, lazy): (Vec<Id>, Vec<Id>) =
                learnt.into_iter().partition(|fact| exact.required_at_once[earlier..].contains(fact));
            self.state.facts.extend(certain);
            exact.postponed.insert((place, value), self.terms.and(&lazy));
        }
        value
    }

    /// The root function ends here, and has worked unless it returns a `status` that is an error.
    pub(super) fn note_exit(&mut self, status: Option<Id>) {
        if self.exact.as_ref().is_some_and(|exact| !exact.is_trying) && self.flow.exits.len() == 1 {
            let success = status.unwrap_or_else(|| self.terms.boolean(true));
            self.emit(Event::Exit { success });
        }
    }
}
