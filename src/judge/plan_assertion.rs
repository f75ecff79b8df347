//! Plans a proper check in the place of an assertion that a user's input can break.

use super::new_check::{kind_of_tensor, new_check};
use super::plan::{Level, Planner};
use crate::base::source::mentions;
use crate::library::checks::{as_check, called};
use crate::logic::{Id, Kind};
use crate::rules::{Basis, NewCheck, Placement};
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind};

impl<'p> Planner<'_, 'p> {
    /// A check of the same condition, where the use is an assertion that has its lines to itself.
    pub(super) fn instead_of_assertion(&self, level: Level<'p>) -> Option<Placement> {
        let (point, frame, stmt) = (self.point, self.frame(), &level.block[level.index]);
        let is_own = self.claim.hazard.is_assertion && self.depth + 1 == point.frames.len() && frame.in_macro == 0;
        let (call, assertion) = (called(stmt).filter(|_| is_own)?, as_check(point.dialect, stmt)?);
        let (file, code) = (&frame.callable.unit.file, point.renderer(self.depth));
        let lines = file.whole_lines(stmt.span);
        if file.slice(lines).trim().trim_end_matches(';') != file.slice(frame.site?) || !self.can_raise(level) {
            return None;
        }
        // The assertion may ask for more than the part that is open.
        let is_whole =
            self.claim.goals.len() == 1 || point.terms.conjuncts(self.condition).len() == self.claim.goals.len();
        let (own_test, printed) = match assertion.tests[..] {
            [test] if point.dialect.names.plain_assertions.has(call.name()) => {
                ((code.source(test), code.test(test, false)), self.printable(test))
            }
            // A comparison, such as `CHECK_GT`.
            [_, _] if is_whole => ((code.formula(self.condition, true)?, code.formula(self.condition, false)?), vec![]),
            _ => return None,
        };
        let as_written = || NewCheck {
            condition: own_test.0.clone(),
            negated: own_test.1.clone(),
            values: printed.iter().map(|value| code.source(value)).collect(),
            simple: kind_of_tensor(point, &self.words(), self.condition).filter(|_| is_whole),
        };
        let is_about_numbers = is_whole && self.claim.basis == Basis::Use;
        let in_arguments = new_check(point, &self.words(), &self.words(), self.condition).filter(|_| is_about_numbers);
        let check = in_arguments.unwrap_or_else(as_written);
        let mut message: Vec<&str> = assertion.message.iter().map(|part| file.slice(part.span)).collect();
        // It is no longer the library's fault.
        if message.iter().any(|part| mentions(part, "bug")) {
            message.clear();
        }
        Some(Placement {
            own_test: Some(own_test),
            own_message: (!message.is_empty()).then(|| message.join(", ")),
            ..self.placement(level, lines, check)
        })
    }

    /// The sizes, dtypes and integer variables that `test` compares.
    fn printable(&self, test: &'p Expr) -> Vec<&'p Expr> {
        let is_accessor = |call: &Call| {
            let accessors = ["rank", "dim", "numel", "len", "dtype"].map(|name| self.point.dialect.templates.get(name));
            accessors.into_iter().flatten().any(|template| mentions(template, call.name()))
                || ["sizes", "dtype", "layout"].contains(&call.name())
        };
        let is_integer = |value: Id| matches!(self.point.terms.kind(value), Kind::Integer | Kind::Unsigned);
        match &test.kind {
            ExprKind::Binary(op, left, right) if op.is_comparison() || matches!(op, BinaryOp::And | BinaryOp::Or) => {
                let mut values = [self.printable(left), self.printable(right)].concat();
                values.dedup_by_key(|value| self.frame().callable.unit.file.slice(value.span));
                values
            }
            ExprKind::Name(name) if self.point.variable(name).is_some_and(is_integer) => vec![test],
            ExprKind::Call(call) if is_accessor(call) => vec![test],
            _ => vec![],
        }
    }
}
