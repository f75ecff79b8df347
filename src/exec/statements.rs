//! Statements: branches and exits.

use super::evaluator::{Descend, Ending, Evaluator, Jumps};
use super::frame::Step;
use super::mutation::assigned;
use super::state::{Place, State};
use super::trace::GuardKind;
use crate::logic::{Id, Kind, Op};
use crate::syntax::ir::{Expr, Stmt, StmtKind};

impl<'p> Evaluator<'_, 'p> {
    pub(super) fn execute_statement(&mut self, stmt: &'p Stmt) {
        match &stmt.kind {
            StmtKind::Expr(expr) => self.discard(expr),
            StmtKind::Declare { name, ty, length, value } => {
                let kind = self.dialect.type_of(ty).kind;
                // The copy of an `ArrayRef` checks less than its original does.
                let is_vector = ty == "auto"
                    && value
                        .as_ref()
                        .and_then(Expr::as_call)
                        .is_some_and(|it| it.name() == "vec" && it.type_args.is_empty());
                let initial =
                    |it: &mut Self, value| it.construct_from_braces(ty, value).unwrap_or_else(|| it.eval(value));
                let value =
                    self.postponing(self.variable(name), |it| match value.as_ref().map(|value| initial(it, value)) {
                        Some(value) if ty.contains("[]") => it.terms.node(Op::Call("array"), &[value]),
                        Some(value) if !it.is_unknown(value) || kind == Kind::Other => it.convert(value, ty),
                        // A kernel's `extern __shared__` array, which the launch sizes.
                        None if ty.contains("[]") => it.fresh(name, Kind::List),
                        None if length.is_none()
                            && let Some(value) = it.default_value(ty) =>
                        {
                            value
                        }
                        _ => it.fresh(name, kind),
                    });
                let value = self.fixed_array(ty, length.as_deref(), value).unwrap_or(value);
                self.declare(name, if is_vector { "std::vector<int64_t>" } else { ty }, stmt.span, value);
            }
            StmtKind::If { test, then, otherwise } => self.branch(test, then, otherwise),
            StmtKind::Loop { setup, test, step, body } => self.counted_loop(setup, test.as_ref(), step.as_ref(), body),
            StmtKind::ForEach { target, source, body } => self.for_each(target, source, body),
            StmtKind::Switch { subject, cases } => self.switch(subject, cases),
            StmtKind::Try { body, handlers } => self.attempt(body, handlers),
            StmtKind::Block(block) => self.block(block),
            StmtKind::Assert { test, .. } => {
                let formula = self.condition(test);
                self.enforce(GuardKind::Aborts, formula, None);
            }
            StmtKind::Return(value) => {
                let value = value.as_ref().map(|value| self.eval(value));
                self.leave(value);
            }
            StmtKind::Throw(_) => self.end(Ending::Failed),
            StmtKind::Break | StmtKind::Continue => {
                let leaves_switch = matches!(stmt.kind, StmtKind::Break) && !self.is_python();
                let target = self.flow.jumps.iter_mut().rfind(|jumps| leaves_switch || !jumps.is_switch);
                target.into_iter().for_each(|jumps| jumps.states.push(self.state.clone()));
                if self.is_reading() {
                    let depth = self.flow.jumps.iter().rposition(|jumps| leaves_switch || !jumps.is_switch);
                    self.trace.turns.depart(depth);
                }
                self.end(Ending::Jumped);
            }
        }
    }

    fn is_unknown(&self, value: Id) -> bool {
        matches!(self.terms.op(value), Op::Fresh("", ..))
    }

    fn end(&mut self, ending: Ending) {
        self.state.live = false;
        self.flow.ending = ending;
    }

    fn leave(&mut self, value: Option<Id>) {
        let returns_truth = self.flow.exits.last().is_some_and(|exits| exits.returns_truth);
        let value = value.map(|value| if returns_truth { self.truth(value) } else { value });
        let failed = value.is_some_and(|value| self.terms.as_bool(value) == Some(false))
            && (returns_truth || self.returns_status_or());
        // `false` from a predicate is an answer, and not an error.
        let is_answer = self.frame().callable.function.returns == "bool";
        if is_answer || !failed {
            self.note_exit(value.filter(|_| returns_truth && !is_answer));
        }
        let mut state = self.state.clone();
        value.into_iter().for_each(|value| state.store(self.terms, Place::Result, value));
        match self.flow.exits.last_mut() {
            Some(exits) if failed => exits.failed = true,
            Some(exits) if state.live => exits.succeeded.push(state),
            _ => {}
        }
        if self.is_reading() && (is_answer || !failed) {
            self.trace.turns.depart(None);
        }
        self.end(if failed { Ending::Failed } else { Ending::Returned });
    }

    /// In a function that returns a value or an error, `false` can only be the error.
    fn returns_status_or(&self) -> bool {
        !self.is_python()
            && !self.frame().trail.iter().any(|step| matches!(step, Step::Lambda))
            && self.frame().callable.function.returns != "auto"
    }

    fn branch(&mut self, test: &'p Expr, then: &'p [Stmt], otherwise: &'p [Stmt]) {
        let formula = self.condition(test);
        if !self.state.live {
            return;
        }
        self.trace.tested.push(formula);
        let (entry, negated) = (self.state.clone(), self.terms.not(formula));
        let arm = |evaluator: &mut Self, holds: bool, block: &'p [Stmt]| {
            evaluator.flow.ending = Ending::Jumped;
            evaluator.assume(if holds { formula } else { negated });
            let maybe_checked = evaluator.trace.maybe_checked.clone();
            evaluator.turning(if holds { formula } else { negated }, |evaluator| {
                evaluator.within(Step::Given(test, holds), |evaluator| evaluator.block(block))
            });
            if let Some(exits) = evaluator
                .flow
                .exits
                .last_mut()
                .filter(|_| !evaluator.state.live && evaluator.flow.ending != Ending::Jumped)
            {
                exits.maybe_checked.extend(std::mem::replace(&mut evaluator.trace.maybe_checked, maybe_checked));
            }
            (std::mem::replace(&mut evaluator.state, entry.clone()), evaluator.flow.ending)
        };
        let ((then_state, then_ending), (else_state, else_ending)) =
            (arm(self, true, then), arm(self, false, otherwise));
        let stops = |state: &State, ending, block: &[Stmt]| match ending {
            // In a chain of `else if`, the inner branches are the guards.
            _ if state.live || block.len() > 4 || matches!(block, [Stmt { kind: StmtKind::If { .. }, .. }]) => None,
            Ending::Failed => Some(GuardKind::Rejects),
            Ending::Aborted => Some(GuardKind::Aborts),
            Ending::Returned => Some(GuardKind::Leaves),
            Ending::Jumped => None,
        };
        let guard =
            [(stops(&then_state, then_ending, then), negated), (stops(&else_state, else_ending, otherwise), formula)];
        self.at(test);
        for (kind, holds_after) in guard {
            if let Some(kind) = kind {
                self.record_guard(kind, holds_after, None);
            }
        }
        self.flow.ending = if then_ending == else_ending || self.terms.as_bool(formula) == Some(true) {
            then_ending
        } else {
            else_ending
        };
        self.state = then_state.join(else_state, Some(formula), self.terms);
    }

    fn switch(&mut self, subject: &'p Expr, cases: &'p [(Vec<Expr>, Vec<Stmt>)]) {
        let value = self.eval(subject);
        self.flow.jumps.push(Jumps { is_switch: true, states: vec![] });
        let mut others = vec![];
        for (position, (labels, _)) in cases.iter().enumerate().filter(|(_, (labels, _))| !labels.is_empty()) {
            let label = |label: &'p Expr| {
                let label = self.eval(label);
                self.terms.eq(value, label)
            };
            let matches: Vec<Id> = labels.iter().map(label).collect();
            let matches = self.terms.or(&matches);
            self.trace.tested.push(matches);
            let mut unmatched = self.state.clone();
            let differs = self.terms.not(matches);
            unmatched.assume(self.terms, differs);
            self.assume(matches);
            self.turning(matches, |evaluator| evaluator.run_case(&cases[position..]));
            others.push(differs);
            self.leave_switch(unmatched);
        }
        if let Some(default) = cases.iter().position(|(labels, _)| labels.is_empty()) {
            let is_other = if self.is_reading() { self.terms.and(&others) } else { value };
            self.turning(is_other, |evaluator| evaluator.run_case(&cases[default..]));
        }
        self.join_jumps();
    }

    /// Runs the first of `cases`. In an exact walk it may fall into the next, or end by a jump that a macro hides.
    fn run_case(&mut self, cases: &'p [(Vec<Expr>, Vec<Stmt>)]) {
        self.within(Step::Case, |evaluator| evaluator.block(&cases[0].1));
        if self.exact.is_some() && self.state.live && !self.is_python() && cases.len() > 1 {
            let (mut falling, falls) = (self.state.clone(), self.opaque());
            let falls = self.terms.truth(falls);
            falling.assume(self.terms, falls);
            let stops = self.terms.not(falls);
            self.assume(stops);
            self.leave_switch(falling);
            self.run_case(&cases[1..]);
        }
    }

    /// The current path goes on after the switch, and the walk goes on with `next`.
    fn leave_switch(&mut self, next: State<'p>) {
        let finished = std::mem::replace(&mut self.state, next);
        self.flow.jumps.last_mut().into_iter().for_each(|jumps| jumps.states.push(finished.clone()));
    }

    fn attempt(&mut self, body: &'p [Stmt], handlers: &'p [Vec<Stmt>]) {
        let entry = self.state.clone();
        // In Python, the handler is the check.
        let was_muted = self.around.is_muted;
        self.around.is_muted |= self.is_python() && !handlers.is_empty();
        self.block(body);
        self.around.is_muted = was_muted;
        let changed = self.changed_since(&entry.values);
        for handler in handlers {
            let finished = std::mem::replace(&mut self.state, entry.clone());
            if self.exact.is_some() {
                // The error may come after any part of the body.
                self.forget_places(changed.iter().copied());
                assigned(body).into_iter().for_each(|target| self.forget(target));
            }
            let thrown = self.opaque();
            let thrown = self.terms.truth(thrown);
            self.assume(thrown);
            self.block(handler);
            let handled = std::mem::replace(&mut self.state, State::new());
            self.state = handled.join(finished, Some(thrown), self.terms);
        }
    }
}
