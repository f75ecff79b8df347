//! Statements: branches, exits and guards.

use super::state::{Place, State};
use super::{Ending, Exits, Guard, GuardKind, Step, WALK_BUDGET, Walker};
use crate::analysis::rules;
use crate::analysis::term::{Id, Op};
use crate::library::dialect::Kind;
use crate::syntax::ir::{Expr, Stmt, StmtKind};

impl<'p> Walker<'_, 'p> {
    /// Walks the body of a function or lambda, and leaves its value in `Place::Result`.
    pub(super) fn body(&mut self, block: &'p [Stmt], returns_truth: bool) {
        let known = self.state.facts.len();
        let entry = self.state.clone();
        self.exits.push(Exits { returns_truth, ..Exits::default() });
        let outer_jumps = std::mem::take(&mut self.jumps);
        self.state.values.remove(&Place::Result);
        self.block(block);
        self.jumps = outer_jumps;
        let exits = self.exits.pop().unwrap_or_default();
        self.trace.vouched.extend(exits.vouched);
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

    pub(super) fn block(&mut self, block: &'p [Stmt]) {
        let mut shadowed = vec![];
        for (index, stmt) in block.iter().enumerate() {
            self.terms.work += 10 + self.state.facts.len();
            if !self.state.live || self.work() > WALK_BUDGET {
                break;
            }
            if let StmtKind::Declare { name, .. } = &stmt.kind {
                shadowed.push((self.variable(name), self.state.values.get(&self.variable(name)).copied()));
            }
            self.within(Step::Statement(block, index), |walker| walker.statement(stmt));
        }
        for (place, outer) in shadowed.into_iter().rev() {
            match outer {
                Some(value) => self.state.values.insert(place, value),
                None => self.state.values.remove(&place),
            };
        }
    }

    pub(super) fn statement(&mut self, stmt: &'p Stmt) {
        match &stmt.kind {
            StmtKind::Expr(expr) => self.discard(expr),
            StmtKind::Declare { name, ty, value } => {
                let kind = self.dialect.type_of(ty).kind;
                let value = match value.as_ref().map(|value| self.eval(value)) {
                    Some(value) if ty.contains("[]") => self.terms.node(Op::Call("array"), &[value]),
                    Some(value) if !self.is_unknown(value) || kind == Kind::Other => self.convert(value, ty),
                    _ => self.fresh(name, kind),
                };
                self.declare(name, ty, stmt.span, value);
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
                let state = self.state.clone();
                self.jumps.last_mut().into_iter().for_each(|jumps| jumps.push(state.clone()));
                self.end(Ending::Jumped);
            }
        }
    }

    fn is_unknown(&self, value: Id) -> bool {
        matches!(self.terms.op(value), Op::Fresh("", ..))
    }

    fn end(&mut self, ending: Ending) {
        self.state.live = false;
        self.ending = ending;
    }

    fn leave(&mut self, value: Option<Id>) {
        let returns_truth = self.exits.last().is_some_and(|exits| exits.returns_truth);
        let value = value.map(|value| if returns_truth { self.truth(value) } else { value });
        let failed = value.is_some_and(|value| self.terms.as_bool(value) == Some(false))
            && (returns_truth || self.returns_status_or());
        let mut state = self.state.clone();
        value.into_iter().for_each(|value| state.store(self.terms, Place::Result, value));
        match self.exits.last_mut() {
            Some(exits) if failed => exits.failed = true,
            Some(exits) if state.live => exits.succeeded.push(state),
            _ => {}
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
        let arm = |walker: &mut Self, holds: bool, block: &'p [Stmt]| {
            walker.ending = Ending::Jumped;
            walker.assume(if holds { formula } else { negated });
            let vouched = walker.trace.vouched.clone();
            walker.within(Step::Given(test, holds), |walker| walker.block(block));
            if let Some(exits) =
                walker.exits.last_mut().filter(|_| !walker.state.live && walker.ending != Ending::Jumped)
            {
                exits.vouched.extend(std::mem::replace(&mut walker.trace.vouched, vouched));
            }
            (std::mem::replace(&mut walker.state, entry.clone()), walker.ending)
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
        self.ending = if then_ending == else_ending || self.terms.as_bool(formula) == Some(true) {
            then_ending
        } else {
            else_ending
        };
        self.state = then_state.join(else_state, Some(formula), self.terms);
    }

    fn switch(&mut self, subject: &'p Expr, cases: &'p [(Vec<Expr>, Vec<Stmt>)]) {
        let value = self.eval(subject);
        self.jumps.push(vec![]);
        let default = cases.iter().find(|(labels, _)| labels.is_empty());
        for (labels, body) in cases.iter().filter(|(labels, _)| !labels.is_empty()) {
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
            self.within(Step::Case, |walker| walker.block(body));
            let finished = std::mem::replace(&mut self.state, unmatched);
            self.jumps.last_mut().into_iter().for_each(|jumps| jumps.push(finished.clone()));
        }
        if let Some((_, body)) = default {
            self.within(Step::Case, |walker| walker.block(body));
        }
        let finished = self.jumps.pop().unwrap_or_default();
        self.join_all(finished);
    }

    fn attempt(&mut self, body: &'p [Stmt], handlers: &'p [Vec<Stmt>]) {
        let entry = self.state.clone();
        // In Python, the handler is the check.
        let was_muted = self.muted;
        self.muted |= self.is_python() && !handlers.is_empty();
        self.block(body);
        self.muted = was_muted;
        for handler in handlers {
            let finished = std::mem::replace(&mut self.state, entry.clone());
            let thrown = self.opaque();
            let thrown = self.terms.truth(thrown);
            self.assume(thrown);
            self.block(handler);
            let handled = std::mem::replace(&mut self.state, State::new());
            self.state = handled.join(finished, Some(thrown), self.terms);
        }
    }

    /// A guard: from here on, `formula` holds.
    pub(super) fn enforce(&mut self, kind: GuardKind, formula: Id, condition: Option<&'p Expr>) {
        if kind == GuardKind::Aborts && !self.is_python() {
            let obligation = rules::aborting::assertion(self.terms, formula);
            self.require(obligation);
        }
        if self.terms.as_bool(formula) != Some(false) {
            self.record_guard(kind, formula, condition);
        }
        if kind != GuardKind::DebugOnly {
            self.assume(formula);
            self.ending = if kind == GuardKind::Aborts { Ending::Aborted } else { Ending::Failed };
        }
    }

    fn record_guard(&mut self, kind: GuardKind, formula: Id, condition: Option<&'p Expr>) {
        let frame = self.frame();
        let Some(stmt) = frame.statement() else { return };
        let guard = Guard {
            kind,
            formula,
            known: self.state.facts.clone(),
            callable: frame.callable,
            root_stmt: self.frames[0].statement().filter(|_| !self.in_prelude),
            stmt,
            condition: condition.filter(|_| frame.in_macro == 0),
            nesting: frame.nesting(),
        };
        self.trace.guards.push(guard);
        if self.reported_site().is_some() {
            self.find_early_use(self.trace.guards.len() - 1);
            self.suspect_guard(self.trace.guards.len() - 1);
        }
    }
}

impl<'p> super::Frame<'p> {
    pub(super) fn statement(&self) -> Option<&'p Stmt> {
        self.trail
            .iter()
            .rev()
            .find_map(|step| if let Step::Statement(block, index) = *step { Some(&block[index]) } else { None })
    }

    pub(super) fn nesting(&self) -> usize {
        self.trail.iter().filter(|step| matches!(step, Step::Given(..) | Step::Loop(_) | Step::Case)).count()
    }
}
