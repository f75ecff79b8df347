//! Binary operators, with C++'s conversions between signed and unsigned.

use super::Walker;
use crate::analysis::rules;
use crate::analysis::term::{Id, Op};
use crate::base::source::identifiers;
use crate::library::dialect::Kind;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind};

impl<'p> Walker<'_, 'p> {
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
            let is_integer = |expr: &Expr, value| {
                let declared = self.declared_type(expr).map(|ty| self.dialect.type_of(ty).kind);
                [Some(self.terms.kind(value)), declared]
                    .iter()
                    .any(|kind| matches!(kind, Some(Kind::Integer | Kind::Unsigned)))
            };
            if is_integer(right, b) && (is_integer(left, a) || op == BinaryOp::Mod && !self.is_python()) {
                let nonzero = self.terms.nonzero(b);
                self.rely_on(&rules::late::DIVISOR, b, nonzero);
            }
            let obligation = rules::divisor::division(self.terms, op, a, b);
            let narrowed = if obligation.is_some() { self.narrowed_in(right) } else { vec![] };
            self.require(obligation);
            for value in narrowed {
                let obligation = rules::overflow::narrowed_divisor(self.terms, value, b);
                self.require(Some(obligation));
            }
        }
        if op == BinaryOp::Add && matches!(self.terms.op(a), Op::Data(_) | Op::Untyped) {
            let obligation = rules::index::offset(self.terms, a, b);
            self.require(obligation);
        }
        if matches!(&expr.kind, ExprKind::Assign { .. }) {
            self.note_step(a, b);
        }
        let result = self.operate(op, a, b);
        // A signed value converts to a huge one beside an unsigned operand.
        let converts = !self.is_python() && (self.is_unsigned(left, a) || self.is_unsigned(right, b));
        if converts && matches!(op, BinaryOp::Lt | BinaryOp::Le) && self.terms.is_counter(a) {
            let obligation = rules::empty::unsigned_limit(self.terms, b);
            self.at(right);
            self.require(obligation);
        }
        let (small, is_less) = match op {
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

    /// The user's 64-bit arguments that `expr` reads through a 32-bit variable.
    fn narrowed_in(&self, expr: &'p Expr) -> Vec<Id> {
        let is_narrow = |name: &&str| {
            self.frame().declared.get(name).is_some_and(|(ty, _)| {
                !ty.contains('*') && identifiers(ty).last().is_some_and(|ty| self.dialect.names.narrow_types.has(ty))
            })
        };
        let is_wide = |input: &Id| {
            self.trace
                .origins
                .get(input)
                .is_some_and(|origin| origin.text().contains("int64_t") || origin.text().contains("IntArrayRef"))
        };
        let value = |name: &'p str| self.state.values.get(&self.variable(name)).copied();
        let values = expr.variables().into_iter().filter(is_narrow).filter_map(value);
        values
            .filter(|value| self.terms.is_user_value(*value) && self.terms.inputs(*value).iter().all(is_wide))
            .collect()
    }

    fn is_unsigned(&self, expr: &Expr, value: Id) -> bool {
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
}
