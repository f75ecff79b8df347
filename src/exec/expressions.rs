//! Expressions: from syntax to terms.

use super::evaluator::{Descend, Evaluator};
use super::state::Place;
use crate::logic::{Id, Kind, Op};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, UnaryOp, outer_type};

impl<'p> Evaluator<'_, 'p> {
    pub(super) fn evaluate_expression(&mut self, expr: &'p Expr) -> Id {
        let value = self.eval_kind(expr);
        let is_worth_naming = !matches!(expr.kind, ExprKind::Assign { .. } | ExprKind::Keyword(..))
            && expr.span.end - expr.span.start < 90;
        if self.frame().in_macro == 0 && is_worth_naming {
            self.frame_mut().written.insert(value, expr);
        }
        value
    }

    /// Evaluates an expression whose value is thrown away.
    pub(super) fn discard(&mut self, expr: &'p Expr) {
        match &expr.kind {
            // `CHECK(x) << message`: the message is built only on failure.
            ExprKind::Binary(BinaryOp::Shl, stream, _) => self.discard(stream),
            ExprKind::Call(call) => drop(self.call(expr, call, true)),
            _ => drop(self.eval(expr)),
        }
    }

    fn eval_kind(&mut self, expr: &'p Expr) -> Id {
        match &expr.kind {
            ExprKind::Int(value) => self.terms.int(*value),
            ExprKind::Real(digits) if self.is_reading() => self.real_literal(digits),
            ExprKind::Name(_) | ExprKind::Member { .. } if let Some(value) = self.enumerator(expr) => value,
            ExprKind::Real(_) => self.fresh("real", Kind::Real),
            ExprKind::Bool(value) => self.terms.boolean(*value),
            ExprKind::Null => self.terms.leaf(Op::Null),
            ExprKind::Text(text, parts) if parts.is_empty() => self.terms.leaf(Op::Text(text)),
            ExprKind::Text(..) => self.fresh("text", Kind::Real),
            ExprKind::Name(name) => self.name(name),
            ExprKind::Member { base, name, arrow } => self.member(expr, base, name, *arrow),
            ExprKind::Call(call) => self.call(expr, call, false),
            ExprKind::Keyword(_, value) => self.eval(value),
            ExprKind::Index(base, index) => self.subscript(expr, base, index),
            ExprKind::Unary(op, operand) => self.unary(expr, *op, operand),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.short_circuit(*op == BinaryOp::And, left, right)
            }
            ExprKind::Binary(op, left, right) => self.binary(expr, *op, left, right),
            ExprKind::Choice { test, then, otherwise } => {
                let formula = self.condition(test);
                self.trace.tested.push(formula);
                let arms = (self.given(test, formula, true, then), self.given(test, formula, false, otherwise));
                self.terms.ite(formula, arms.0, arms.1)
            }
            ExprKind::Cast(ty, operand) => {
                let value = self.eval(operand);
                self.at(expr);
                // A type that is not known may be a real one, and the evaluator sees through the cast.
                if self.dialect.type_of(ty).kind == Kind::Other {
                    self.terms.operands(value).iter().for_each(|operand| _ = self.trace.integers.remove(operand));
                }
                self.convert(value, ty)
            }
            ExprKind::List(items)
                if let [only] = &items[..]
                    && only.as_name() == Some("__VA_ARGS__") =>
            {
                self.eval(only)
            }
            ExprKind::List(items) => {
                let values: Vec<Id> = items.iter().map(|item| self.eval(item)).collect();
                let spreads = items.iter().any(|item| matches!(item.kind, ExprKind::Unary(UnaryOp::Spread, _)));
                self.terms.node(if spreads { Op::Call("list") } else { Op::List }, &values)
            }
            ExprKind::Assign { target, op, value } => {
                let result = match op {
                    Some(op) => self.binary(expr, *op, target, value),
                    None => self.eval(value),
                };
                if self.is_python() && op.is_none() {
                    self.bind(target, result)
                } else {
                    self.assign(target, result)
                }
                result
            }
            ExprKind::Lambda(lambda) => {
                self.symbols.closures.push((lambda, self.frame().number));
                self.terms.leaf(Op::Closure(self.symbols.closures.len() as u32 - 1))
            }
            ExprKind::Comprehension(each) => {
                let all = self.comprehension(each, false);
                let sources = self.terms.inputs(all);
                let identity = self.opaque();
                self.terms.node(Op::Call("comprehension"), &[&[identity], &sources[..]].concat())
            }
            ExprKind::Opaque(parts)
                if let [only] = &parts[..]
                    && let Some(call) = only.as_call().filter(|_| only.span == expr.span) =>
            {
                self.construct(only, call)
            }
            // What it is made from matters to a call that may refuse it.
            ExprKind::Opaque(parts) if self.is_reading() => {
                let mut values: Vec<Id> = parts.iter().map(|part| self.eval(part)).collect();
                values.push(self.opaque());
                self.terms.node(Op::Call("opaque"), &values)
            }
            ExprKind::Slice(..) | ExprKind::Opaque(_) => {
                for part in expr.children() {
                    self.eval(part);
                }
                self.opaque()
            }
        }
    }

    fn member(&mut self, expr: &'p Expr, base: &'p Expr, name: &'p str, arrow: bool) -> Id {
        let object = self.receiver(base, arrow, expr);
        let place = Place::Field(object, name);
        match self.dialect.fields.find(name, 0) {
            Some(contract) if !self.state.values.contains_key(&place) => self.apply_field(contract, name, object),
            _ => self.read(place).unwrap_or(object),
        }
    }

    fn subscript(&mut self, expr: &'p Expr, base: &'p Expr, index: &'p Expr) -> Id {
        let list = self.eval(base);
        if self.is_python() {
            self.need_present(list, expr);
        }
        if let ExprKind::Slice(Some(start), None) = &index.kind
            && self.terms.kind(list) != Kind::Tensor
            && index.span.end == start.span.end + 1
        {
            let start = self.eval(start);
            return self.terms.node(Op::Call("tail"), &[list, start]);
        }
        let position = self.eval(index);
        if matches!(index.kind, ExprKind::Slice(..)) {
            return self.terms.node(Op::Call("slice"), &[list, position]);
        }
        self.at(expr);
        let is_checked = |ty: &str| outer_type(ty).is_some_and(|name| self.dialect.names.checked_lists.has(name));
        if self.declared_type(base).is_some_and(is_checked) {
            return self.terms.element(list, position);
        }
        self.index(list, &[position])
    }

    fn unary(&mut self, expr: &'p Expr, op: UnaryOp, operand: &'p Expr) -> Id {
        // `&list[0]` reads nothing.
        let is_address = op == UnaryOp::AddressOf
            && matches!(operand.kind, ExprKind::Index(..) | ExprKind::Call(_))
            && operand.any(|part| matches!(part.kind, ExprKind::Int(0)));
        let outer =
            std::mem::replace(&mut self.around.reads_one_element, op == UnaryOp::Deref && operand.as_call().is_some());
        let value = if is_address { self.aside(|evaluator| evaluator.eval(operand)) } else { self.eval(operand) };
        self.around.reads_one_element = outer;
        let zero = self.terms.int(0);
        match op {
            UnaryOp::Not => {
                let truth = self.truth(value);
                self.terms.not(truth)
            }
            UnaryOp::Neg if self.terms.kind(value) == Kind::Real => value,
            UnaryOp::Neg => self.terms.sub(zero, value),
            UnaryOp::Deref if matches!(self.terms.op(value), Op::Data(_)) => {
                self.at(expr);
                self.index(value, &[zero])
            }
            // The value of an out-parameter stands for the pointer that it points to, which is not read here.
            UnaryOp::Deref if self.declared_type(operand).is_some_and(|ty| ty.ends_with("**")) => value,
            UnaryOp::Deref => {
                self.need_present(value, expr);
                self.moved_element(value, zero).unwrap_or(value)
            }
            // A pointer to an element is not that element.
            UnaryOp::AddressOf if self.terms.op(value) == Op::Element && self.terms.kind(value) != Kind::Tensor => {
                self.address_of(value)
            }
            UnaryOp::AddressOf | UnaryOp::Spread => value,
        }
    }
}
