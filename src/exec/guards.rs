//! Guards: the conditions that the code enforces.

use super::evaluator::{Ending, Evaluator};
use super::event::{Event, Use};
use super::trace::{Guard, GuardKind};
use crate::logic::Id;
use crate::syntax::ir::Expr;

impl<'p> Evaluator<'_, 'p> {
    /// A guard: from here on, `formula` holds.
    pub(super) fn enforce(&mut self, kind: GuardKind, formula: Id, condition: Option<&'p Expr>) {
        if kind == GuardKind::Aborts && !self.is_python() {
            self.emit_use(Use::Assertion { formula });
        }
        if self.terms.as_bool(formula) != Some(false) {
            self.record_guard(kind, formula, condition);
        }
        if kind != GuardKind::DebugOnly {
            self.assume(formula);
            self.flow.ending = if kind == GuardKind::Aborts { Ending::Aborted } else { Ending::Failed };
        }
    }

    pub(super) fn record_guard(&mut self, kind: GuardKind, formula: Id, condition: Option<&'p Expr>) {
        let frame = self.frame();
        let Some(stmt) = frame.statement() else { return };
        let guard = Guard {
            kind,
            formula,
            known: self.state.facts.clone(),
            callable: frame.callable,
            root_stmt: self.frames[0].statement().filter(|_| !self.around.in_prelude),
            stmt,
            condition: condition.filter(|_| frame.in_macro == 0),
            nesting: frame.nesting(),
        };
        self.trace.guards.push(guard);
        if !self.exact.as_ref().is_some_and(|exact| exact.is_trying) {
            self.emit(Event::Check(self.trace.guards.len() - 1));
        }
    }
}
