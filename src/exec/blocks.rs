//! Runs of statements, and the bodies of functions.

use super::evaluator::{Descend, Evaluator, Exits, WALK_BUDGET};
use super::event::{Event, Watch};
use super::frame::Step;
use super::state::{Place, State};
use crate::syntax::ir::{Stmt, StmtKind};

impl<'p> Evaluator<'_, 'p> {
    /// Walks the body of a function or lambda, and leaves its value in `Place::Result`.
    pub(super) fn body(&mut self, block: &'p [Stmt], returns_truth: bool) {
        let known = self.state.facts.len();
        let entry = self.state.clone();
        self.flow.exits.push(Exits { returns_truth, ..Exits::default() });
        let outer_jumps = std::mem::take(&mut self.flow.jumps);
        self.state.values.remove(&Place::Result);
        let mark = self.trace.turns.mark();
        self.block(block);
        self.trace.turns.end_function(mark);
        self.note_exit(None);
        self.flow.jumps = outer_jumps;
        let exits = self.flow.exits.pop().unwrap_or_default();
        self.trace.maybe_checked.extend(exits.maybe_checked);
        self.join_all(exits.succeeded);
        if !exits.failed || !exits.returns_truth {
            return;
        }
        // The caller learns these facts only if it tests the status.
        let succeeded = if self.state.live {
            let mut facts = self.state.facts.split_off(known.min(self.state.facts.len()));
            facts.extend(self.state.values.get(&Place::Result));
            self.terms.and(&facts)
        } else {
            self.state = entry;
            self.terms.boolean(false)
        };
        self.state.values.insert(Place::Result, succeeded);
    }

    /// Joins paths that left earlier into the current one.
    pub(super) fn join_all(&mut self, earlier: Vec<State<'p>>) {
        for state in earlier.into_iter().rev() {
            let current = std::mem::replace(&mut self.state, State::new());
            self.state = state.join(current, None, self.terms);
        }
    }

    /// Ends a loop body or a switch.
    pub(super) fn join_jumps(&mut self) {
        let jumps = self.flow.jumps.pop().unwrap_or_default();
        self.trace.turns.end_loop(self.flow.jumps.len());
        self.join_all(jumps.states);
    }

    pub(super) fn block(&mut self, block: &'p [Stmt]) {
        let mut shadowed = vec![];
        for (index, stmt) in block.iter().enumerate() {
            self.terms.work += 10 + self.state.facts.len();
            if !self.state.live || self.work() > WALK_BUDGET || self.program.cancel.is_cancelled() {
                break;
            }
            self.evaluate_watch(block, index);
            if let StmtKind::Declare { name, .. } = &stmt.kind {
                shadowed.push((self.variable(name), self.state.values.get(&self.variable(name)).copied()));
            }
            self.within(Step::Statement(block, index), |evaluator| match evaluator.insertion_of(stmt) {
                Some(insertion) => evaluator.try_out(stmt, insertion),
                None => evaluator.statement(stmt),
            });
        }
        self.evaluate_watch(block, block.len());
        for (place, outer) in shadowed.into_iter().rev() {
            match outer {
                Some(value) => self.state.values.insert(place, value),
                None => self.state.values.remove(&place),
            };
        }
    }

    /// The watched condition is no part of the code, so it must leave no mark on the walk.
    fn evaluate_watch(&mut self, block: &[Stmt], before: usize) {
        let frame = self.frame();
        let is_here = |watch: &Watch| {
            watch.before == before && std::ptr::eq(watch.block, block) && watch.callable.is(frame.callable)
        };
        // A dispatch macro runs the lambda that holds a nested statement.
        let is_own_code = |watch: &Watch| watch.is_nested() || frame.trail.is_empty() && frame.in_macro == 0;
        let Some(watch) = self.watch().filter(|watch| is_here(watch) && is_own_code(watch)) else { return };
        let (state, trace) = (self.state.clone(), self.trace.clone());
        self.frame_mut().in_macro += 1;
        let formula = self.aside(|evaluator| evaluator.condition(watch.condition));
        self.frame_mut().in_macro -= 1;
        (self.state, self.trace) = (state, trace);
        self.emit(Event::Watched(formula));
    }
}
