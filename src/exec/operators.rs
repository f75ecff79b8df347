//! Conditions and binary operators, with C++'s conversions between signed and unsigned.

use super::evaluator::{Descend, Evaluator};
use super::event::Use;
use super::frame::Step;
use crate::logic::{Id, Kind, Op};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, UnaryOp};

impl<'p> Evaluator<'_, 'p> {
    pub(super) fn short_circuit(&mut self, conjunction: bool, left: &'p Expr, right: &'p Expr) -> Id {
        let first = self.eval(left);
        let formula = self.truth(first);
        let second = self.given(left, formula, conjunction, right);
        if self.is_python() && !conjunction && !self.terms.is_formula(first) && !self.terms.is_formula(second) {
            return self.terms.ite(formula, first, second);
        }
        let both = [formula, self.truth(second)];
        if conjunction { self.terms.and(&both) } else { self.terms.or(&both) }
    }

    pub(super) fn binary(&mut self, expr: &'p Expr, op: BinaryOp, left: &'p Expr, right: &'p Expr) -> Id {
        let (a, b) = (self.eval(left), self.eval(right));
        self.at(expr);
        if matches!(op, BinaryOp::Div | BinaryOp::Mod) {
            self.emit_use(Use::Division { op, dividend: a, divisor: b, written: Some([left, right]) });
        }
        if op == BinaryOp::Add {
            self.note_stepped(a, b);
        }
        if op == BinaryOp::Add && matches!(self.terms.op(a), Op::Data(_) | Op::Untyped) {
            self.emit_use(Use::Offset { pointer: a, offset: b });
        }
        if matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div)
            && !self.dialect.names.elementwise.is_empty()
        {
            self.pair_elements(a, b);
        }
        self.advance(a, op, b);
        if matches!(&expr.kind, ExprKind::Assign { .. }) {
            self.note_step(a, b);
        }
        if let Some(formula) = self.is_reading().then(|| self.connected_bitwise(op, [left, right], [a, b])).flatten() {
            return formula;
        }
        if let Some(formula) = self.compared_addresses(op, [left, right], [a, b]) {
            return formula;
        }
        let result = self.operate(op, a, b);
        // A signed value converts to a huge one beside an unsigned operand.
        let converts = !self.is_python() && (self.is_unsigned(left, a) || self.is_unsigned(right, b));
        let (small, is_less) = match op {
            BinaryOp::Mod if converts && self.exact.is_none() && self.terms.op(result) == Op::Mod => {
                let natural = self.terms.at_least(result, 0);
                self.assume(natural);
                return result;
            }
            BinaryOp::Lt | BinaryOp::Le if converts => (a, true),
            BinaryOp::Gt | BinaryOp::Ge if converts && self.terms.as_int(b).is_none() => (a, false),
            BinaryOp::Gt | BinaryOp::Ge if converts => return result,
            _ => return result,
        };
        let (natural, other_natural) = (self.terms.at_least(small, 0), self.terms.at_least(b, 0));
        match is_less {
            _ if self.terms.is_extent(small) => {
                if is_less {
                    result
                } else {
                    self.terms.and(&[result, other_natural])
                }
            }
            true => self.terms.and(&[natural, result]),
            false => self.terms.implies(&[natural], result),
        }
    }

    /// `&result == &self`: two tensors at one address have one shape.
    fn compared_addresses(&mut self, op: BinaryOp, written: [&Expr; 2], [a, b]: [Id; 2]) -> Option<Id> {
        let terms = &mut *self.terms;
        let applies = matches!(op, BinaryOp::Eq | BinaryOp::Ne)
            && written.iter().all(|it| matches!(it.kind, ExprKind::Unary(UnaryOp::AddressOf, _)))
            && [a, b].iter().all(|it| terms.kind(*it) == Kind::Tensor);
        applies.then(|| {
            let shapes = [terms.shape(a), terms.shape(b)];
            let both = [terms.eq(a, b), terms.eq(shapes[0], shapes[1])];
            let is_same = terms.and(&both);
            if op == BinaryOp::Eq { is_same } else { terms.not(is_same) }
        })
    }

    pub(super) fn is_unsigned(&self, expr: &Expr, value: Id) -> bool {
        match &expr.kind {
            ExprKind::Cast(ty, _) => self.dialect.type_of(ty).kind == Kind::Unsigned,
            ExprKind::Name(_) if self.terms.is_counter(value) => {
                self.declared_type(expr).is_some_and(|ty| self.dialect.type_of(ty).kind == Kind::Unsigned)
            }
            ExprKind::Binary(BinaryOp::Sub, left, _) => {
                self.is_unsigned(left, value)
                    && self.terms.operands(value).iter().all(|part| self.terms.op(*part) != Op::Numel)
            }
            ExprKind::Call(call) => call.name() == "size" && call.args.is_empty() && self.terms.op(value) != Op::Numel,
            _ => false,
        }
    }

    /// A binary operator on values, with no use to test.
    pub(super) fn operate(&mut self, op: BinaryOp, a: Id, b: Id) -> Id {
        if let Some(formula) = self.is_reading().then(|| self.compared_as_reals(op, a, b)).flatten() {
            return formula;
        }
        let terms = &mut *self.terms;
        let kinds = [terms.kind(a), terms.kind(b)];
        let is_numeric = kinds
            .iter()
            .all(|kind| matches!(kind, Kind::Integer | Kind::Unsigned | Kind::Untyped | Kind::Other | Kind::Truth));
        match op {
            BinaryOp::Lt => terms.lt(a, b),
            BinaryOp::Le => terms.le(a, b),
            BinaryOp::Gt => terms.lt(b, a),
            BinaryOp::Ge => terms.le(b, a),
            BinaryOp::Eq => terms.eq(a, b),
            BinaryOp::In if terms.op(b) == Op::List => {
                let equal: Vec<Id> = terms.args(b).iter().map(|item| terms.eq(a, *item)).collect();
                terms.or(&equal)
            }
            BinaryOp::In if terms.op(b) == Op::Range => {
                let bounds = [terms.le(terms.arg(b, 0), a), terms.lt(a, terms.arg(b, 1))];
                terms.and(&bounds)
            }
            BinaryOp::In => {
                let member = terms.node(Op::Call("in"), &[a, b]);
                terms.truth(member)
            }
            BinaryOp::Ne | BinaryOp::NotIn => {
                let positive = self.operate(if op == BinaryOp::Ne { BinaryOp::Eq } else { BinaryOp::In }, a, b);
                self.terms.not(positive)
            }
            BinaryOp::And | BinaryOp::Or => {
                let both = [terms.truth(a), terms.truth(b)];
                if op == BinaryOp::And { terms.and(&both) } else { terms.or(&both) }
            }
            _ if op == BinaryOp::RealDiv || kinds.contains(&Kind::Real) => {
                let result = terms.node(Op::Call("arithmetic"), &[a, b]);
                terms.node(Op::Real, &[result])
            }
            BinaryOp::Shl if let (Some(1), Some(bits @ 0..31)) = (terms.as_int(a), terms.as_int(b)) => {
                terms.int(1 << bits)
            }
            BinaryOp::Add if is_numeric => terms.add(a, b),
            BinaryOp::Sub if is_numeric => terms.sub(a, b),
            BinaryOp::Mul if is_numeric => terms.mul(a, b),
            BinaryOp::Div if is_numeric => terms.divide(Op::Div, a, b),
            BinaryOp::Mod if is_numeric => terms.divide(Op::Mod, a, b),
            _ => {
                let operator = terms.int(op as i64);
                terms.node(Op::Call("operator"), &[operator, a, b])
            }
        }
    }

    pub(super) fn condition(&mut self, expr: &'p Expr) -> Id {
        let value = self.eval(expr);
        let formula = self.truth(value);
        if !self.is_reading() || !self.is_python() {
            return formula;
        }
        // One function serves several overloads, and the branches for the others must not count.
        let opposite = self.terms.not(formula);
        let is_known = |formula| self.terms.conjuncts(formula).iter().all(|part| self.state.facts.contains(part));
        let known = [(formula, true), (opposite, false)].into_iter().find(|(formula, _)| is_known(*formula));
        known.map_or(formula, |(_, holds)| self.terms.boolean(holds))
    }

    /// Evaluates `expr` only where `test` is as given, and keeps what it learns as conditional.
    pub(super) fn given(&mut self, test: &'p Expr, formula: Id, holds: bool, expr: &'p Expr) -> Id {
        let side = if holds { formula } else { self.terms.not(formula) };
        let (known, live) = (self.state.facts.len(), self.state.live);
        self.assume(side);
        let premises = self.state.facts.len();
        let before = self.exact.is_some().then(|| self.state.values.clone());
        let value = self.turning(side, |it| it.within(Step::Given(test, holds), |it| it.eval(expr)));
        let learnt = self.state.facts.split_off(premises.min(self.state.facts.len()));
        self.state.facts.truncate(known);
        self.state.live = live;
        before.into_iter().for_each(|before| self.forget_places(self.changed_since(&before)));
        for fact in learnt {
            let conditional = self.terms.implies(&[side], fact);
            self.assume(conditional);
        }
        value
    }
}
