//! Expressions: from syntax to terms, testing each use on the way.

use super::state::Place;
use super::{Outcome, Step, Walker};
use crate::analysis::rules;
use crate::analysis::term::{Id, Op, Role};
use crate::base::source::identifiers;
use crate::library::dialect::Kind;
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

    pub(super) fn discard_part(&mut self, part: &'p Expr) {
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
    pub(super) fn place_of_name(&self, name: &'p str) -> Option<Place<'p>> {
        let local = self.variable(name);
        if self.state.values.contains_key(&local) {
            return Some(local);
        }
        let field = Place::Field(self.frame().this.filter(|_| !self.is_python())?, name);
        (name.ends_with('_') || self.state.values.contains_key(&field) || self.field_type(name).is_some())
            .then_some(field)
    }

    pub(super) fn field_type(&self, name: &str) -> Option<&'p str> {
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
        // A field may change unseen before it is tested, and `*p` and `p` are one value here.
        if matches!(self.terms.op(value), Op::Input(Role::Parameter, _) | Op::Nullable | Op::Call(_))
            && !matches!(use_site.kind, ExprKind::Unary(..))
            && self.is_held_by_variable(value)
        {
            let present = self.terms.present(value);
            self.rely_on(&rules::late::POINTER, value, present);
        }
        self.require(obligation);
    }

    fn is_held_by_variable(&self, value: Id) -> bool {
        let name = self.frame().spelled.get(&value).and_then(|expr| expr.as_name());
        name.is_some_and(|name| self.frame().declared.contains_key(name))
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
        let is_checked = |ty: &str| {
            self.dialect.names.checked_lists.has(identifiers(ty.split('<').next().unwrap_or("")).last().unwrap_or(""))
        };
        if self.declared_type(base).is_some_and(is_checked) {
            return self.terms.element(list, position);
        }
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
        if !self.is_python()
            && !self.frame().callable.function.on_device
            && matches!(self.terms.kind(list), Kind::Integers | Kind::Tensors | Kind::List)
        {
            let len = self.terms.len(list);
            let (hazard, subject) = match self.terms.op(list) {
                _ if self.terms.op(self.terms.arms(list)[0]) == Op::Shape => {
                    let is_inline = self
                        .terms
                        .as_int(index)
                        .map_or(self.dialect.inline_axes > 1, |axis| axis < self.dialect.inline_axes);
                    (if is_inline { &rules::late::INLINE_AXIS } else { &rules::late::AXIS }, self.terms.owner(list))
                }
                _ if self.terms.as_int(index).is_some() => (&rules::late::LENGTH, self.terms.owner(list)),
                _ => (&rules::late::INDEX, index),
            };
            let within = self.terms.lt(index, len);
            self.rely_on(hazard, subject, within);
        }
        let obligation = rules::index::element(self.terms, &self.bounds, list, index, self.dialect.language);
        if obligation.as_ref().is_none_or(|found| matches!(self.terms.op(found.subject), Op::Total(_))) {
            self.shared_index(list, index);
        }
        let (site, known) = (self.trace.sites.len(), self.state.facts.len());
        self.require(obligation);
        if self.terms.op(list) == Op::Shape
            && self.trace.sites.get(site).is_some_and(|site| matches!(site.outcome, Outcome::Open(_)))
        {
            self.note_stale_read(site, known, self.terms.owner(list), index);
        }
    }

    fn unary(&mut self, expr: &'p Expr, op: UnaryOp, operand: &'p Expr) -> Id {
        // `&list[0]` reads nothing.
        let is_address = op == UnaryOp::AddressOf
            && matches!(operand.kind, ExprKind::Index(..) | ExprKind::Call(_))
            && operand.any(|part| matches!(part.kind, ExprKind::Int(0)));
        let outer = std::mem::replace(&mut self.reads_one_element, op == UnaryOp::Deref && operand.as_call().is_some());
        let value = if is_address { self.aside(|walker| walker.eval(operand)) } else { self.eval(operand) };
        self.reads_one_element = outer;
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
    pub(super) fn given(&mut self, test: &'p Expr, formula: Id, holds: bool, expr: &'p Expr) -> Id {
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

    /// `value` as a variable or cast of type `ty` holds it.
    pub(super) fn convert(&mut self, value: Id, ty: &'p str) -> Id {
        let kind = self.dialect.type_of(ty).kind;
        match self.terms.op(value) {
            Op::Untyped
                if ty.contains('*') && !["void", "auto", "char", "int8", "byte"].iter().any(|raw| ty.contains(raw)) =>
            {
                self.typed_pointer(self.terms.arg(value, 0), ty, false)
            }
            // Braces around one list of numbers copy it.
            Op::List
                if !matches!(kind, Kind::List | Kind::Tensors)
                    && !ty.contains("[]")
                    && let [only] = self.terms.args(value)[..]
                    && self.terms.kind(only) == Kind::Integers =>
            {
                only
            }
            _ if kind == Kind::Real && self.terms.kind(value) != Kind::Real => self.terms.node(Op::Real, &[value]),
            _ if kind == Kind::Integers && ty.contains("ArrayRef") && self.terms.kind(value) == Kind::Integer => {
                self.terms.node(Op::List, &[value])
            }
            _ if kind == Kind::Truth && !self.is_python() => self.truth(value),
            _ => value,
        }
    }
}
