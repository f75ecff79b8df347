//! Expressions: from syntax to terms, testing each use on the way.

use super::state::Place;
use super::{Step, Walker};
use crate::analysis::rules;
use crate::analysis::term::{Id, Op};
use crate::dialect::Kind;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, UnaryOp, unqualified};

impl<'p> Walker<'_, 'p> {
    pub(super) fn eval(&mut self, expr: &'p Expr) -> Id {
        let value = self.eval_kind(expr);
        let is_worth_naming = !matches!(expr.kind, ExprKind::Assign { .. } | ExprKind::Keyword(..))
            && expr.span.end - expr.span.start < 90;
        if self.frame().in_macro == 0 && is_worth_naming {
            self.frame_mut().spelled.insert(value, expr);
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

    pub(super) fn condition(&mut self, expr: &'p Expr) -> Id {
        let value = self.eval(expr);
        self.truth(value)
    }

    pub(super) fn truth(&mut self, value: Id) -> Id {
        if !self.is_python() || self.terms.is_formula(value) {
            return self.terms.truth(value);
        }
        let mut parts = vec![];
        let kind = self.terms.kind(value);
        if self.terms.is_optional(value) || !matches!(kind, Kind::Integer | Kind::Integers | Kind::Tensors | Kind::List)
        {
            parts.push(self.terms.present(value));
        }
        if matches!(kind, Kind::Integer | Kind::Untyped | Kind::Truth | Kind::Other) {
            parts.push(self.terms.nonzero(value));
        }
        if matches!(kind, Kind::Integers | Kind::Tensors | Kind::List | Kind::Untyped) {
            let len = self.terms.len(value);
            parts.push(self.terms.at_least(len, 1));
        }
        self.terms.and(&parts)
    }

    /// Marks `expr` as the place where the next use or call happens.
    pub(super) fn at(&mut self, expr: &'p Expr) {
        if self.frame().in_macro == 0 {
            self.frame_mut().site = Some(expr);
        }
    }

    fn eval_kind(&mut self, expr: &'p Expr) -> Id {
        match &expr.kind {
            ExprKind::Int(value) => self.terms.int(*value),
            ExprKind::Real => self.fresh("real", Kind::Real),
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
                self.convert(value, ty)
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
                self.closures.push((lambda, self.frame().number));
                self.terms.leaf(Op::Closure(self.closures.len() as u32 - 1))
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
            ExprKind::Slice(..) | ExprKind::Opaque(_) => {
                expr.children().into_iter().for_each(|part| self.discard_part(part));
                self.opaque()
            }
        }
    }

    fn discard_part(&mut self, part: &'p Expr) {
        self.eval(part);
    }

    fn name(&mut self, name: &'p str) -> Id {
        if let Some(value) = self.place_of_name(name).and_then(|place| self.read(place)) {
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

    /// A local variable, or else a member of the current object.
    fn place_of_name(&self, name: &'p str) -> Option<Place<'p>> {
        let local = self.variable(name);
        if self.state.values.contains_key(&local) {
            return Some(local);
        }
        let field = Place::Field(self.frame().this.filter(|_| !self.is_python())?, name);
        (name.ends_with('_') || self.state.values.contains_key(&field) || self.field_type(name).is_some())
            .then_some(field)
    }

    fn field_type(&self, name: &str) -> Option<&'p str> {
        let classes = self
            .program
            .lineage(self.frame().callable.function.class.as_ref()?)
            .into_iter()
            .filter_map(|class| self.program.class(class));
        classes.flat_map(|class| &class.fields).find(|(field, _)| field == name).map(|(_, ty)| ty.as_str())
    }

    /// The declared type of a variable or member, seen through `&`.
    pub(super) fn declared_type(&self, expr: &Expr) -> Option<&'p str> {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::AddressOf, inner) => self.declared_type(inner),
            ExprKind::Name(name) => {
                self.frame().declared.get(name.as_str()).map(|(ty, _)| *ty).or_else(|| self.field_type(name))
            }
            _ => None,
        }
    }

    fn read(&mut self, place: Place<'p>) -> Option<Id> {
        match (self.state.values.get(&place), place) {
            (None, Place::Field(object, name)) => Some(self.terms.node(Op::Field(name), &[object])),
            (value, _) => value.copied(),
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

    pub(super) fn need_present(&mut self, value: Id, use_site: &'p Expr) {
        let obligation = rules::optional::dereference(self.terms, value);
        self.at(use_site);
        self.require(obligation);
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
        let position = self.eval(index);
        if matches!(index.kind, ExprKind::Slice(..)) {
            return self.terms.node(Op::Call("slice"), &[list, position]);
        }
        self.at(expr);
        self.index(list, &[position])
    }

    /// Reads `list[indices...]`, which must be in bounds.
    pub(super) fn index(&mut self, list: Id, indices: &[Id]) -> Id {
        let Op::Grid(kind, rank) = self.terms.op(list) else {
            let [index] = *indices else { return self.opaque() };
            self.need_element(list, index);
            return self.terms.element(list, index);
        };
        let mut path = self.terms.args(list).to_vec();
        for index in indices {
            let axis = self.terms.int(path.len() as i64 - 1);
            let extent = self.terms.dim(path[0], axis);
            let axis_as_list = self.terms.node(Op::Sized(0), &[extent]);
            self.need_element(axis_as_list, *index);
            path.push(*index);
        }
        if path.len() <= usize::from(rank) {
            return self.terms.node(Op::Grid(kind, rank), &path);
        }
        let (data, position) = (self.terms.node(Op::Data(kind), &path[..1]), self.terms.node(Op::List, &path[1..]));
        self.terms.element(data, position)
    }

    /// A test such as a thread's `i < count` makes an unknown index a counter over that range.
    fn tested_limit(&mut self, index: Id) -> Option<Id> {
        let terms = &mut *self.terms;
        if terms.is_understood(index) || !self.frames.last()?.callable.function.on_device {
            return None;
        }
        let bounds: Vec<Id> = self
            .state
            .facts
            .iter()
            .filter(|fact| terms.op(**fact) == Op::AtMostZero)
            .map(|fact| terms.arg(*fact, 0))
            .collect();
        let limits: Vec<Id> = bounds.into_iter().map(|bound| terms.sub(index, bound)).collect();
        let mut known =
            limits.into_iter().filter(|limit| terms.is_understood(*limit) && terms.as_int(*limit).is_none());
        known
            .next()
            .filter(|limit| known.next().is_none() && terms.operands(*limit).iter().all(|part| terms.is_extent(*part)))
    }

    pub(super) fn need_element(&mut self, list: Id, index: Id) {
        if let Some(last) = self.tested_limit(index).filter(|_| matches!(self.terms.op(list), Op::Data(_))) {
            return self.need_range(list, last);
        }
        let obligation = rules::index::element(self.terms, &self.bounds, list, index, self.dialect.language);
        if obligation.is_none() {
            self.shared_index(list, index);
        }
        self.require(obligation);
    }

    fn unary(&mut self, expr: &'p Expr, op: UnaryOp, operand: &'p Expr) -> Id {
        // `&list[0]` reads nothing.
        let is_address = op == UnaryOp::AddressOf
            && matches!(operand.kind, ExprKind::Index(..) | ExprKind::Call(_))
            && operand.any(|part| matches!(part.kind, ExprKind::Int(0)));
        let value = if is_address { self.aside(|walker| walker.eval(operand)) } else { self.eval(operand) };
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
            UnaryOp::Deref => {
                self.need_present(value, expr);
                value
            }
            // A pointer to an element is not that element.
            UnaryOp::AddressOf if self.terms.op(value) == Op::Element && self.terms.kind(value) != Kind::Tensor => {
                self.opaque()
            }
            UnaryOp::AddressOf | UnaryOp::Spread => value,
        }
    }

    /// Evaluates `expr` only where `test` is as given, and keeps what it learns as conditional.
    fn given(&mut self, test: &'p Expr, formula: Id, holds: bool, expr: &'p Expr) -> Id {
        let side = if holds { formula } else { self.terms.not(formula) };
        let (known, live) = (self.state.facts.len(), self.state.live);
        self.assume(side);
        let premises = self.state.facts.len();
        let value = self.within(Step::Given(test, holds), |walker| walker.eval(expr));
        let learnt = self.state.facts.split_off(premises.min(self.state.facts.len()));
        self.state.facts.truncate(known);
        self.state.live = live;
        for fact in learnt {
            let conditional = self.terms.implies(&[side], fact);
            self.assume(conditional);
        }
        value
    }

    fn short_circuit(&mut self, conjunction: bool, left: &'p Expr, right: &'p Expr) -> Id {
        let first = self.eval(left);
        let formula = self.truth(first);
        let second = self.given(left, formula, conjunction, right);
        if self.is_python() && !conjunction && !self.terms.is_formula(first) && !self.terms.is_formula(second) {
            return self.terms.ite(formula, first, second);
        }
        let both = [formula, self.truth(second)];
        if conjunction { self.terms.and(&both) } else { self.terms.or(&both) }
    }

    fn binary(&mut self, expr: &'p Expr, op: BinaryOp, left: &'p Expr, right: &'p Expr) -> Id {
        let (a, b) = (self.eval(left), self.eval(right));
        self.at(expr);
        if matches!(op, BinaryOp::Div | BinaryOp::Mod) {
            let mut obligation = rules::divisor::division(self.terms, op, a, b);
            if let Some(goal) = obligation.as_mut().and_then(|obligation| obligation.goals.first_mut()) {
                // `n > 0` reads better than `n != 0` beside a check that `n >= 0`.
                let natural = self.terms.at_least(b, 0);
                if self.state.facts.contains(&natural) || self.terms.is_extent(b) {
                    goal.wanted = self.terms.at_least(b, 1);
                }
            }
            self.require(obligation);
        }
        if op == BinaryOp::Add && matches!(self.terms.op(a), Op::Data(_) | Op::Untyped) {
            let obligation = rules::index::offset(self.terms, a, b);
            self.require(obligation);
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

    /// `value` as a variable or cast of type `ty` holds it.
    pub(super) fn convert(&mut self, value: Id, ty: &'p str) -> Id {
        let kind = self.dialect.type_of(ty).kind;
        match self.terms.op(value) {
            Op::Untyped
                if ty.contains('*') && !["void", "auto", "char", "int8", "byte"].iter().any(|raw| ty.contains(raw)) =>
            {
                self.typed_pointer(self.terms.arg(value, 0), ty, false)
            }
            _ if kind == Kind::Real && self.terms.kind(value) != Kind::Real => self.terms.node(Op::Real, &[value]),
            _ if kind == Kind::Integers && ty.contains("ArrayRef") && self.terms.kind(value) == Kind::Integer => {
                self.terms.node(Op::List, &[value])
            }
            _ if kind == Kind::Truth && !self.is_python() => self.truth(value),
            _ => value,
        }
    }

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

    fn peek(&self, expr: &'p Expr) -> Option<Id> {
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
