//! Reading variables and fields, and forgetting what a write may have changed.

use super::evaluator::Evaluator;
use super::state::Place;
use crate::logic::{Id, Kind, Op};
use crate::program::Callable;
use crate::syntax::ir::{Expr, ExprKind, UnaryOp, unqualified};

impl<'p> Evaluator<'_, 'p> {
    pub(super) fn name(&mut self, name: &'p str) -> Id {
        if let Some((place, value)) = self.place_of_name(name).and_then(|place| Some((place, self.read(place)?))) {
            if let Some(position) = self.state.maybe_unbound.iter().position(|other| *other == place) {
                self.state.maybe_unbound.remove(position);
            }
            if let Some(exact) = &mut self.exact
                && let Some(postponed) = exact.postponed.get(&(place, value))
            {
                self.state.assume(self.terms, *postponed);
                exact.lazy_uses += 1;
            }
            return value;
        }
        if self.is_reading()
            && let Some(value) = self.captured_variable(name)
        {
            return value;
        }
        let (names, unit) = (&self.dialect.names, self.frame().callable.unit);
        match self.program.constant(unit, unqualified(name)).map(|value| &value.kind) {
            _ if name == "this" => self.frame().this.unwrap_or_else(|| self.terms.leaf(Op::Const(name))),
            _ if unqualified(name) == "nullopt" => self.terms.leaf(Op::Null),
            Some(ExprKind::Int(value)) => self.terms.int(*value),
            _ if names.failures.has(name) => self.terms.boolean(false),
            _ if names.successes.has(name) => self.terms.boolean(true),
            _ => self.terms.leaf(Op::Const(name)),
        }
    }

    /// A variable of the Python function that holds the current one.
    fn captured_variable(&self, name: &'p str) -> Option<Id> {
        let inner = self.frame().callable;
        let holds =
            |outer: Callable| std::ptr::eq(outer.unit, inner.unit) && outer.function.span.contains(inner.function.span);
        let outer = self.frames.iter().rev().filter(|frame| holds(frame.callable));
        outer.filter_map(|frame| self.state.values.get(&Place::Variable(frame.number, name))).next().copied()
    }

    /// A local variable, or else a member of the current object.
    pub(super) fn place_of_name(&self, name: &'p str) -> Option<Place<'p>> {
        let local = self.variable(name);
        if self.state.values.contains_key(&local) {
            return Some(local);
        }
        let field = Place::Field(self.frame().this.filter(|_| !self.is_python())?, name);
        (name.ends_with('_')
            || self.state.values.contains_key(&field)
            || self.frame().field_type(self.program, name).is_some())
        .then_some(field)
    }

    pub(super) fn read(&mut self, place: Place<'p>) -> Option<Id> {
        match (self.state.values.get(&place), place) {
            (None, Place::Field(object, name)) => {
                let is_own = self.frames.last().filter(|frame| frame.this == Some(object));
                Some(match is_own.and_then(|frame| frame.field_constant(self.program, name)) {
                    Some(value) => self.terms.int(value),
                    None => self.terms.node(Op::Field(name), &[object]),
                })
            }
            (value, _) => value.copied(),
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
            ExprKind::Unary(UnaryOp::Deref, inner) if self.peek(inner).is_some_and(|old| self.is_address(old)) => {}
            ExprKind::Unary(_, inner) => self.forget(inner),
            ExprKind::List(targets) => targets.iter().for_each(|target| self.forget(target)),
            _ => {}
        }
    }

    /// Whether `value` points into a tensor's memory.
    pub(super) fn is_address(&mut self, value: Id) -> bool {
        !self.terms.addresses(value).is_empty()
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
        let has_unknown_elements =
            matches!(self.terms.op(old), Op::Sized(_)) && !self.terms.elements.contains_key(&old);
        if is_list && !has_unknown_elements && !matches!(self.terms.op(old), Op::Data(_) | Op::Grid(..)) {
            let len = self.terms.len(old);
            let sized = self.sized(len);
            self.state.values.insert(place, sized);
        }
    }

    pub(super) fn sized(&mut self, count: Id) -> Id {
        let number = self.next_number("list");
        self.terms.node(Op::Sized(number), &[count])
    }
}
