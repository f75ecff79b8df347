//! Assignment to variables, fields and pointers.

use super::evaluator::{Descend, Evaluator};
use super::event::Use;
use super::state::Place;
use crate::logic::{Id, Kind, Op};
use crate::syntax::ir::{Expr, ExprKind, UnaryOp};

impl<'p> Evaluator<'_, 'p> {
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
            self.emit_use(Use::Length { list: value, fits });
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
                if self.declared_type(target).is_some_and(|ty| ty.ends_with('&')) {
                    self.forget_referent(target);
                }
                let value = self.declared_type(target).map_or(value, |ty| self.convert(value, ty));
                self.state.store(self.terms, self.place_of_name(name).unwrap_or(self.variable(name)), value);
            }
            ExprKind::Member { base, name, arrow } => {
                let object = self.receiver(base, *arrow, target);
                // In a constructor's list, `items_(count)` sizes a vector.
                let is_vector = Some(object) == self.frame().this
                    && self.frame().field_type(self.program, name).is_some_and(|ty| ty.contains("vector<"));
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
                if self.is_address(pointer) && !self.declared_type(inner).is_some_and(|ty| ty.ends_with("**")) {
                    self.eval(target);
                } else {
                    self.forget_referent(inner);
                    self.assign(inner, value);
                }
            }
            ExprKind::List(targets) => self.unpack(targets, value),
            ExprKind::Call(call) if call.name() == "tie" => self.unpack(&call.args, value),
            _ => {
                let written = self.eval(target);
                // Eigen assigns as many elements as the right side has.
                if !self.dialect.names.elementwise.is_empty() {
                    self.pair_elements(value, written);
                }
                self.forget(target);
            }
        }
    }

    /// Evaluates the object of a member access.
    pub(super) fn receiver(&mut self, base: &'p Expr, arrow: bool, whole: &'p Expr) -> Id {
        let object = self.eval(base);
        if self.frame().in_macro == 0
            && !(arrow && self.terms.is_optional(object) && self.terms.op(object) != Op::Nullable)
        {
            self.frame_mut().receivers.insert(object, (base, arrow));
        }
        if arrow || self.is_python() {
            self.need_present(object, whole);
        }
        object
    }

    pub(super) fn need_present(&mut self, value: Id, written: &'p Expr) {
        self.at(written);
        self.emit_use(Use::Dereference { value, written: Some(written) });
        self.read_iterator(value);
    }

    /// Assigns to an expression whose uses were tested when it was evaluated.
    pub(super) fn assign_quietly(&mut self, target: &'p Expr, value: Id) {
        let was_muted = std::mem::replace(&mut self.around.is_muted, true);
        if !target.any(|part| part.as_call().is_some()) {
            self.assign(target, value);
        }
        self.around.is_muted = was_muted;
    }
}
