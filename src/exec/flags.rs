//! Booleans that a loop may change.

use super::evaluator::Evaluator;
use crate::logic::Id;
use crate::syntax::ir::{Expr, ExprKind, UnaryOp};

impl<'p> Evaluator<'_, 'p> {
    /// Those of a loop's `targets` that are true or false before it, with that value.
    pub(super) fn flags(&self, targets: &[&'p Expr]) -> Vec<(&'p Expr, Id)> {
        let flag = |target: &&'p Expr| {
            let variable = if let ExprKind::Unary(UnaryOp::Deref, pointer) = &target.kind { pointer } else { *target };
            let value = self.peek(variable).filter(|value| self.terms.as_bool(*value).is_some())?;
            Some((variable, value))
        };
        targets.iter().filter(|_| self.exact.is_none()).filter_map(flag).collect()
    }

    /// A flag that has changed shows that the loop has run, and so that its list is not empty.
    pub(super) fn finish_flags(&mut self, flags: &[(&'p Expr, Id)], counter: Option<Id>) {
        let Some(&(first, last)) = counter.and_then(|counter| self.symbols.bounds.get(&counter)) else { return };
        for &(variable, before) in flags {
            let Some(after) = self.peek(variable).filter(|_| self.terms.is_understood(last)) else { continue };
            let (has_run, after) = (self.terms.le(first, last), self.terms.truth(after));
            let value = self.terms.ite(has_run, after, before);
            self.assign_quietly(variable, value);
        }
    }
}
