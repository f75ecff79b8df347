//! Assignment, and forgetting what a write may have changed.

use super::Walker;
use super::state::Place;
use crate::analysis::term::{Id, Op};
use crate::library::dialect::Kind;
use crate::syntax::ir::{Expr, ExprKind, UnaryOp};

impl<'p> Walker<'_, 'p> {
    /// Binds a name or a tuple of names in the current function.
    pub(super) fn bind(&mut self, target: &'p Expr, value: Id) {
        match &target.kind {
            ExprKind::Name(name) => {
                let ty = self.frame().declared.get(name.as_str()).map_or("", |(ty, _)| *ty);
                self.declare(name, ty, target.span, value);
            }
            ExprKind::List(targets) => self.unpack(targets, value),
            ExprKind::Unary(UnaryOp::Spread, inner) => self.bind(inner, value),
            _ => self.assign(target, value),
        }
    }

    fn unpack(&mut self, targets: &'p [Expr], value: Id) {
        let spread = targets.iter().position(|target| matches!(target.kind, ExprKind::Unary(UnaryOp::Spread, _)));
        if self.is_python() && self.terms.is_understood(value) {
            // Unpacking raises on a wrong length, so it is a check.
            let (len, count) = (self.terms.len(value), targets.len() as i64);
            let fits =
                if spread.is_some() { self.terms.at_least(len, count - 1) } else { self.terms.equals_int(len, count) };
            self.rely_on(&crate::analysis::rules::late::LENGTH, value, fits);
            self.assume(fits);
        }
        for (position, target) in targets.iter().enumerate() {
            let from_end = spread.is_some_and(|spread| position > spread);
            let index = self.terms.int(position as i64 - if from_end { targets.len() as i64 } else { 0 });
            let item = if spread == Some(position) {
                self.terms.node(Op::Call("slice"), &[value, index])
            } else {
                self.terms.element(value, index)
            };
            self.bind(target, item);
        }
    }

    pub(super) fn assign(&mut self, target: &'p Expr, value: Id) {
        match &target.kind {
            ExprKind::Name(name) => {
                let value = self.declared_type(target).map_or(value, |ty| self.convert(value, ty));
                self.state.store(self.terms, self.place_of_name(name).unwrap_or(self.variable(name)), value);
            }
            ExprKind::Member { base, name, arrow } => {
                let object = self.receiver(base, *arrow, target);
                // In a constructor's list, `items_(count)` sizes a vector.
                let is_vector =
                    Some(object) == self.frame().this && self.field_type(name).is_some_and(|ty| ty.contains("vector<"));
                let value = if is_vector && self.terms.kind(value) == Kind::Integer {
                    self.at(target);
                    self.vector(value)
                } else {
                    value
                };
                self.state.store(self.terms, Place::Field(object, name), value);
            }
            // A pointer and what it points to are one value.
            ExprKind::Unary(UnaryOp::AddressOf, inner) => self.assign(inner, value),
            ExprKind::Unary(UnaryOp::Deref, inner) if inner.as_name().is_some() => {
                let pointer = self.eval(inner);
                if matches!(self.terms.op(pointer), Op::Data(_)) {
                    self.discard_part(target)
                } else {
                    self.assign(inner, value)
                };
            }
            ExprKind::List(targets) => self.unpack(targets, value),
            ExprKind::Call(call) if call.name() == "tie" => self.unpack(&call.args, value),
            _ => {
                self.discard_part(target);
                self.forget(target);
            }
        }
    }

    /// Makes the value of a variable, field or list element unknown.
    pub(super) fn forget(&mut self, target: &'p Expr) {
        match &target.kind {
            ExprKind::Name(name) => {
                let Some(place) = self.place_of_name(name) else { return };
                let old = self.state.values.get(&place).copied();
                let kind = old.map_or(Kind::Other, |old| self.terms.kind(old));
                if old != self.frame().this || old.is_none() {
                    let unknown = self.fresh(name, kind);
                    self.state.values.insert(place, unknown);
                }
            }
            ExprKind::Member { name, .. } => {
                self.state.values.retain(|place, _| !matches!(place, Place::Field(_, field) if field == name))
            }
            ExprKind::Index(base, _) => self.forget_elements(base),
            ExprKind::Unary(UnaryOp::Deref, inner)
                if matches!(self.peek(inner).map(|old| self.terms.op(old)), Some(Op::Data(_))) => {}
            ExprKind::Unary(_, inner) => self.forget(inner),
            ExprKind::List(targets) => targets.iter().for_each(|target| self.forget(target)),
            _ => {}
        }
    }

    pub(super) fn peek(&self, expr: &'p Expr) -> Option<Id> {
        self.state.values.get(&self.place_of_name(expr.as_name()?)?).copied()
    }

    /// After a write to one element, a list keeps only its length.
    pub(super) fn forget_elements(&mut self, base: &'p Expr) {
        let (Some(place), Some(old)) = (base.as_name().and_then(|name| self.place_of_name(name)), self.peek(base))
        else {
            return;
        };
        let is_list = matches!(self.terms.kind(old), Kind::Integers | Kind::Tensors | Kind::List);
        if is_list && !matches!(self.terms.op(old), Op::Data(_) | Op::Grid(..) | Op::Sized(_)) {
            let (len, number) = (self.terms.len(old), self.next_number("list"));
            let sized = self.terms.node(Op::Sized(number), &[len]);
            self.state.values.insert(place, sized);
        }
    }
}
