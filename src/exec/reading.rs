//! The parts of a walk that reads one version of an operator: dtypes as numbers, real numbers, and the library's own checks.
//!
//! The usual walk asks only whether memory is safe, and needs none of these.

use super::evaluator::Evaluator;
use super::event::Event;
use super::resolve::Argument;
use super::state::Place;
use crate::base::source::{Span, identifiers};
use crate::library::dtypes::{self, Dtypes};
use crate::library::operators::contract::{AT_MOST, BELOW, EQUALS, EXPANDS_TO};
use crate::logic::{Id, Kind, Op};
use crate::syntax::ir::{BinaryOp, Expr, unqualified};

/// The dtype that the innermost dispatch has chosen.
pub(super) const SCALAR_TYPE: &str = "scalar_t";
/// The value of a `TensorIterator`, and the key of its dtype.
pub(super) const ITERATOR: &str = "iterator";

impl<'p> Evaluator<'_, 'p> {
    /// Keeps what belongs to no variable. It is joined across paths as a variable is.
    pub(super) fn remember(&mut self, key: &'p str, value: Id) {
        let place = self.place_of_key(key);
        self.state.store(self.terms, place, value);
    }

    pub(super) fn recall(&mut self, key: &'p str) -> Option<Id> {
        let place = self.place_of_key(key);
        self.state.values.get(&place).copied()
    }

    pub(super) fn place_of_key(&mut self, key: &'p str) -> Place<'p> {
        Place::Field(self.terms.leaf(Op::Null), key)
    }

    pub(super) fn require(&mut self, formula: Id, is_dispatch: bool) {
        self.emit(Event::Requires { formula, is_dispatch });
        self.assume(formula);
    }

    pub(super) fn enumerator(&mut self, expr: &Expr) -> Option<Id> {
        let path = self.is_reading().then(|| expr.dotted())??;
        let listed = self.dialect.constants.iter().find(|(name, _)| path.ends_with(*name)).map(|(_, value)| *value);
        listed.or_else(|| dtypes::number(&path)).map(|value| self.terms.int(value))
    }

    pub(super) fn real_literal(&mut self, digits: &'p str) -> Id {
        let whole = digits.trim_end_matches('0').strip_suffix('.').and_then(|whole| whole.parse().ok());
        let number = self.terms.leaf(whole.map_or(Op::Text(digits), Op::Int));
        self.terms.node(Op::Real, &[number])
    }

    /// The prover knows only integers, for which `x > 0` is `x >= 1`.
    pub(super) fn compared_as_reals(&mut self, op: BinaryOp, a: Id, b: Id) -> Option<Id> {
        let terms = &mut *self.terms;
        let is_real =
            [a, b].iter().any(|it| terms.kind(*it) == Kind::Real) && ![a, b].iter().any(|it| terms.op(*it) == Op::Null);
        let [a, b] = [a, b].map(|it| {
            if terms.op(it) == Op::Real && terms.as_int(terms.arg(it, 0)).is_some() { terms.arg(it, 0) } else { it }
        });
        let (name, sides) = match op {
            _ if !is_real => return None,
            BinaryOp::Lt => (BELOW, [a, b]),
            BinaryOp::Gt => (BELOW, [b, a]),
            BinaryOp::Le => (AT_MOST, [a, b]),
            BinaryOp::Ge => (AT_MOST, [b, a]),
            BinaryOp::Eq => (EQUALS, [a, b]),
            _ => return None,
        };
        let comparison = terms.node(Op::Property(name), &sides);
        Some(terms.present(comparison))
    }

    /// Python code joins symbolic conditions with `|` and `&`.
    pub(super) fn connected_bitwise(&mut self, op: BinaryOp, [left, right]: [&Expr; 2], values: [Id; 2]) -> Option<Id> {
        if op != BinaryOp::Bits || !self.is_python() || !values.iter().all(|value| self.terms.is_formula(*value)) {
            return None;
        }
        match self.frame().callable.unit.file.slice(Span::new(left.span.end, right.span.start)).trim() {
            "|" => Some(self.terms.or(&values)),
            "&" => Some(self.terms.and(&values)),
            _ => None,
        }
    }

    /// The tensor whose dtype and elements a view has.
    pub(super) fn viewed(&self, tensor: Id) -> Id {
        let tensor = self.terms.owner(tensor);
        match (self.terms.op(tensor), self.terms.args(tensor).first()) {
            (Op::Call(name), Some(base)) if self.dialect.names.reshapers.has(name) => self.viewed(*base),
            _ => tensor,
        }
    }

    pub(super) fn is_iterator(&self, value: Id) -> bool {
        matches!(self.terms.op(value), Op::Const("this" | ITERATOR))
    }

    /// The dtype of a tensor or an iterator. Options and a dtype stand for themselves.
    pub(super) fn dtype_of(&mut self, value: Id) -> Id {
        let value = self.viewed(value);
        let is_output = |it: &&Id| matches!(self.terms.op(**it), Op::Fresh(_, _, Kind::Tensor));
        let is_first_output = self.trace.parameters.iter().find(is_output) == Some(&value);
        match self.terms.op(value) {
            Op::Dtype | Op::Int(_) => value,
            Op::Ite => {
                let [then, otherwise] = [1, 2].map(|arm| self.dtype_of(self.terms.arg(value, arm)));
                self.terms.ite(self.terms.arg(value, 0), then, otherwise)
            }
            _ if self.is_iterator(value) => self.recall(ITERATOR).unwrap_or_else(|| self.opaque()),
            _ if let Some(dtype) = self.symbols.dtypes.get(&value) => *dtype,
            _ if let Some(&earlier) = self.trace.resized.get(&value).filter(|it| **it < value) => {
                self.dtype_of(earlier)
            }
            _ if is_first_output && let Some(dtype) = self.recall("output") => dtype,
            _ => self.terms.node(Op::Dtype, &[value]),
        }
    }

    /// An `AT_DISPATCH_*` macro raises on a dtype that it does not list. Returns what `scalar_t` was before.
    pub(super) fn require_dispatched(&mut self, name: &str, args: &[Argument]) -> Option<Id> {
        let ([further @ .., selector, _, _], true) = (args, self.is_reading()) else { return None };
        let (outer, dtype) = (self.recall(SCALAR_TYPE).unwrap_or_else(|| self.opaque()), selector.value);
        let listed = Dtypes::dispatched_by(name);
        if let Some(listed) = listed {
            let further = Dtypes::with(|number| further.iter().any(|it| self.terms.as_int(it.value) == Some(number)));
            let formula = (listed | further).holding(self.terms, dtype);
            self.require(formula, true);
        }
        if !name.contains("INDEX") {
            let chosen = if listed.is_some() { dtype } else { self.opaque() };
            self.remember(SCALAR_TYPE, chosen);
        }
        Some(outer)
    }

    /// `data_ptr<T>()` and `accessor<T, N>()` raise on another dtype.
    pub(super) fn require_element_type(&mut self, tensor: Id, ty: &str) {
        let expected = match identifiers(ty).last().filter(|_| self.is_reading()) {
            Some(SCALAR_TYPE) => self.recall(SCALAR_TYPE),
            Some(name) => self.dialect.dtypes.get(name).and_then(|it| dtypes::number(it)).map(|it| self.terms.int(it)),
            None => None,
        };
        if let Some(expected) = expected {
            let dtype = self.dtype_of(tensor);
            let formula = self.terms.eq(dtype, expected);
            self.require(formula, false);
        }
    }

    /// What `isinstance` says of an argument whose type the schema gives.
    fn is_instance(&mut self, value: Id, classes: Id) -> Id {
        let terms = &mut *self.terms;
        let is_list = |kind| matches!(kind, Kind::Integers | Kind::Tensors | Kind::List);
        let (own, listed) = (
            terms.kind(value),
            if terms.op(classes) == Op::List { terms.args(classes).to_vec() } else { vec![classes] },
        );
        let answer = |class: Id| {
            let name = if let Op::Const(name) | Op::Field(name) = terms.op(class) { unqualified(name) } else { "" };
            match (own, self.dialect.type_of(name).kind) {
                (Kind::Other | Kind::Untyped, _) | (_, Kind::Other | Kind::Untyped) => None,
                (Kind::Integer | Kind::Real | Kind::Truth, _) if name == "Number" => Some(true),
                (Kind::Real, Kind::Integer | Kind::Real | Kind::Truth) => None,
                (own, wanted) => Some(own == wanted || is_list(own) && is_list(wanted)),
            }
        };
        match listed.into_iter().map(answer).collect::<Vec<_>>() {
            answers if answers.contains(&Some(true)) => terms.boolean(true),
            answers if !answers.contains(&None) => terms.boolean(false),
            _ => {
                let instance = terms.node(Op::Property("isinstance"), &[value, classes]);
                terms.present(instance)
            }
        }
    }

    fn is_given(&mut self, tensor: Id) -> Id {
        match self.terms.op(tensor) {
            Op::Input(_, ty) if !ty.optional => self.terms.boolean(true),
            Op::Call("Tensor") if self.terms.args(tensor).is_empty() => self.terms.boolean(false),
            Op::Ite => {
                let [then, otherwise] = [1, 2].map(|arm| self.is_given(self.terms.arg(tensor, arm)));
                self.terms.ite(self.terms.arg(tensor, 0), then, otherwise)
            }
            _ => self.terms.present(tensor),
        }
    }

    pub(super) fn reading_primitive(&mut self, primitive: &str, args: &[Id]) -> Option<Id> {
        let backend = self.program.reading.as_ref()?.backend;
        let text = |at: usize| {
            args.get(at).and_then(|arg| if let Op::Text(text) = self.terms.op(*arg) { Some(text) } else { None })
        };
        Some(match (primitive, args, [text(0), text(1)]) {
            ("dtype", &[value], _) => self.dtype_of(value),
            ("in_class", &[dtype, _], [_, Some(class)]) => Dtypes::class(class)?.holding(self.terms, dtype),
            ("typed", &[tensor, dtype], _) => {
                self.symbols.dtypes.insert(tensor, dtype);
                tensor
            }
            ("require", &[formula], _) => {
                self.require(formula, false);
                formula
            }
            ("wrapped", &[axis, rank], _)
                if self.terms.op(axis) != Op::Ite && self.terms.kind(axis) != Kind::Integers =>
            {
                self.terms.wrapped(axis, rank)
            }
            ("wrapped", &[axis, _], _) => axis,
            ("expands_to", _, _) => {
                let fits = self.terms.node(Op::Property(EXPANDS_TO), args);
                self.terms.present(fits)
            }
            ("remember", &[_, value], [Some(key), _]) => {
                self.remember(key, value);
                value
            }
            ("recall", _, [Some("backend"), _]) => self.terms.leaf(Op::Text(backend)),
            ("recall", &[_, otherwise], [Some(key), _]) => self.recall(key).unwrap_or(otherwise),
            ("is_given", &[tensor], _) => self.is_given(tensor),
            ("is_instance", &[value, classes], _) => self.is_instance(value, classes),
            ("is_iterator", &[value], _) => self.terms.boolean(self.is_iterator(value)),
            ("is_tensor", &[value], _) => self.terms.boolean(self.is_tensor(value)),
            ("is_format", &[value], _) => {
                let is_format = |name: &str| name.to_lowercase().replace('_', "").contains("memoryformat");
                self.terms.boolean(matches!(self.terms.op(value), Op::Const(name) if is_format(name)))
            }
            _ => return None,
        })
    }
}
