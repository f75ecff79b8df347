//! Inputs, pointers, shapes and allocations, and the conversions between values.

use super::evaluator::{Descend, Evaluator};
use super::event::Use;
use super::state::Place;
use crate::base::finding::Location;
use crate::base::source::identifiers;
use crate::logic::{Id, Kind, Op, Role, Type};
use crate::syntax::ir::{Expr, outer_type};

impl<'p> Evaluator<'_, 'p> {
    pub(super) fn element_kind(&self, ty: &str) -> Kind {
        match self.dialect.type_of(ty.trim_end_matches(['*', ' '])).kind {
            Kind::Integer | Kind::Unsigned => Kind::Integer,
            _ => Kind::Real,
        }
    }

    pub(super) fn input(&mut self, role: Role, ty: Type, key: Id) -> Id {
        let input = self.terms.node(Op::Input(role, ty), &[key]);
        // An input at a position that is computed may be any other, checked or not. A member names one, as a constant
        // does, and the length of a list of inputs leads past that list.
        let is_named = |part: &Id| {
            matches!(self.terms.op(*part), Op::Text(_) | Op::Const(_) | Op::Field(_) | Op::Counter(..) | Op::Len)
        };
        let is_member = || self.state.values.iter().any(|(place, it)| matches!(place, Place::Field(..)) && *it == key);
        if role != Role::Inferred && !self.terms.operands(key).iter().all(is_named) && !is_member() {
            self.trace.maybe_checked.insert(input);
        }
        let frame = &self.frames[self.frames.len() - 1];
        if let Some(site) = frame.site {
            self.trace.origins.entry(input).or_insert_with(|| Location::new(&frame.callable.unit.file, site));
        }
        input
    }

    pub(super) fn attribute(&mut self, name: Id, target: Option<&'p Expr>) -> Id {
        let ty = target
            .and_then(|target| self.declared_type(target))
            .map_or(Kind::Other.into(), |ty| self.dialect.type_of(ty));
        let (Op::Text(text), false) = (self.terms.op(name), ty.kind == Kind::Other) else { return self.opaque() };
        let input = self.input(Role::Attribute, ty, name);
        let minimums = self
            .program
            .registry
            .as_ref()
            .map(|registry| registry.minimums(text, &self.program.target().file.text))
            .unwrap_or_default();
        // Where operators differ, a bound above the lowest could contradict a check, and so prove everything.
        if let Some(&lowest) = minimums.iter().min() {
            let quantity = if matches!(ty.kind, Kind::Integers | Kind::List) { self.terms.len(input) } else { input };
            let declared = self.terms.at_least(quantity, lowest);
            self.assume(declared);
            self.trace.maybe_checked.extend(minimums.iter().any(|minimum| *minimum > lowest).then_some(quantity));
        }
        self.assume_list_lengths(text, input);
        input
    }

    /// The framework refuses a list of inputs whose length is not the one that its attribute gives.
    fn assume_list_lengths(&mut self, attribute: &'p str, length: Id) {
        let (Some(registry), [operator]) = (&self.program.registry, &self.frames[0].callable.operators()[..]) else {
            return;
        };
        for name in registry.lists_sized_by(operator, attribute) {
            let key = self.terms.leaf(Op::Text(name));
            let list = self.terms.node(Op::Input(Role::Operand, Kind::Tensors.into()), &[key]);
            let len = self.terms.len(list);
            let declared = self.terms.eq(len, length);
            self.assume(declared);
        }
    }

    /// An argument that an interpreter passes in a slot of its stack, or that comes in a box such as `Scalar`.
    pub(super) fn unboxed(&mut self, slot: Id, kind: Kind) -> Id {
        match self.terms.op(slot) {
            // An element of a tensor, which `item()` has put in a `Scalar`.
            Op::Element if matches!(self.terms.op(self.terms.arg(slot, 0)), Op::Data(_)) => slot,
            Op::Element if self.terms.is_understood(slot) => {
                self.input(Role::Operand, kind.into(), self.terms.arg(slot, 1))
            }
            Op::Input(role, ty) if ty.kind == Kind::Other && !ty.optional => {
                self.input(role, kind.into(), self.terms.arg(slot, 0))
            }
            _ => self.fresh("", kind),
        }
    }

    /// The tensor inside `holder`. That of a variable has the dtype that it was last given.
    pub(super) fn stored_tensor(&mut self, holder: Id, written: Option<&'p Expr>) -> Id {
        let ty = written.and_then(|holder| self.declared_type(holder)).unwrap_or("");
        if identifiers(ty).any(|word| self.dialect.names.variables.has(word)) {
            self.terms.node(Op::Property("stored"), &[holder])
        } else {
            self.opaque()
        }
    }

    pub(super) fn layout_property(&mut self, name: &'p str, tensors: Id) -> Id {
        if self.terms.op(tensors) == Op::List {
            let each: Vec<Id> =
                self.terms.args(tensors).iter().map(|tensor| self.layout_property(name, *tensor)).collect();
            return self.terms.and(&each);
        }
        if self.terms.op(tensors) == Op::Ite {
            self.terms.arms(tensors).into_iter().for_each(|arm| _ = self.layout_property(name, arm));
        }
        let source = self.reshaped_from(self.terms.owner(tensors));
        if source != self.terms.owner(tensors) {
            self.layout_property(name, source);
        }
        let subject =
            if name == "placed" { self.terms.attribute_of(Op::Device, tensors) } else { self.terms.owner(tensors) };
        let property = self.terms.node(Op::Property(name), &[subject]);
        self.trace.examined.insert(if name == "placed" { subject } else { property });
        self.terms.present(property)
    }

    /// The elements of `tensor`, by `rank` axes.
    pub(super) fn grid(&mut self, tensor: Id, kind: Kind, rank: Id) -> Id {
        match self.terms.as_int(rank).and_then(|rank| u8::try_from(rank).ok()) {
            Some(1) => self.terms.node(Op::Data(kind), &[self.terms.owner(tensor)]),
            Some(rank) => self.terms.node(Op::Grid(kind, rank), &[self.terms.owner(tensor)]),
            None => self.opaque(),
        }
    }

    /// A pointer to the elements of `tensor`. With `checked`, the library compares the dtype with `ty`.
    pub(super) fn pointer(&mut self, tensor: Id, ty: Option<&'p String>, checked: bool) -> Id {
        let tensor = self.terms.owner(tensor);
        self.trace.uses_raw_memory = true;
        self.emit_use(Use::Pointer { tensor, reads_one_element: self.around.reads_one_element });
        match ty {
            Some(ty) => self.typed_pointer(tensor, ty, checked),
            None => self.terms.node(Op::Untyped, &[tensor]),
        }
    }

    fn typed_pointer(&mut self, tensor: Id, ty: &'p str, checked: bool) -> Id {
        let source = self.reshaped_from(tensor);
        // The pointer does not come from the expression through which such a source was last used.
        for other in self.terms.arms(source).into_iter().filter(|arm| *arm != tensor) {
            self.frame_mut().receivers.remove(&other);
        }
        let dtype = self.terms.attribute_of(Op::Dtype, source);
        let typed = self.terms.node(Op::Property("typed"), &[dtype]);
        let typed = self.terms.present(typed);
        if !checked && !self.state.facts.contains(&typed) && !self.around.dispatched.contains(&dtype) {
            self.emit_use(Use::Reinterpret { tensor: source, ty, dispatched: self.around.dispatched.last().copied() });
        }
        self.terms.arms(source).into_iter().for_each(|tensor| self.emit_use(Use::Memory { tensor }));
        // This is a fact of the path, since another branch may read the tensor as another type.
        self.assume(typed);
        self.note_element_type(tensor, ty);
        let kind = self.element_kind(ty);
        self.trace.of_integers.extend((kind == Kind::Integer).then_some(tensor));
        self.terms.node(Op::Data(kind), &[tensor])
    }

    /// The tensor in an optional, or an undefined tensor if there is none. The user chooses it either way.
    pub(super) fn unwrapped(&mut self, optional: Id) -> Id {
        match self.terms.op(optional) {
            Op::Input(role, ty) if ty.kind == Kind::Tensor => {
                let tensor = self.terms.node(Op::Input(role, Kind::Tensor.into()), &[self.terms.arg(optional, 0)]);
                if let Some(origin) = self.trace.origins.get(&optional).cloned() {
                    self.trace.origins.entry(tensor).or_insert(origin);
                }
                tensor
            }
            _ => self.opaque(),
        }
    }

    /// A shape is built from `sizes`, by a constructor that aborts on a bad one.
    pub(super) fn build_shape(&mut self, sizes: Id) {
        if self.terms.op(sizes) == Op::Data(Kind::Integer) && self.terms.is_input_list(sizes) {
            // From here on, the constructor has looked at each of them.
            self.trace.maybe_checked.insert(sizes);
        }
        if self.terms.op(sizes) == Op::List {
            self.terms.args(sizes).iter().for_each(|&size| self.emit_use(Use::Dimension { size }));
        }
    }

    pub(super) fn new_tensor(&mut self, shape: Id) -> Id {
        if !matches!(self.terms.op(shape), Op::List | Op::Shape) {
            let identity = self.opaque();
            let tensor = self.terms.node(Op::Call("tensor"), &[identity, shape]);
            if matches!(self.terms.op(shape), Op::Sized(_)) && self.exact.is_none() {
                self.terms.results.entry(tensor).or_default().rank = Some(self.terms.len(shape));
            }
            return tensor;
        }
        let number = self.next_number("tensor");
        self.terms.node(Op::Tensor(number), &[shape])
    }

    /// A new tensor with the shape of `model`, and with its strides unless `option` names a format.
    pub(super) fn strided_like(&mut self, model: Id, written: Option<&Expr>, option: Option<&Expr>) -> Id {
        let shape = self.terms.shape(model);
        let (tensor, callable) = (self.new_tensor(shape), self.frame().callable);
        let has_format = option.is_some_and(|it| callable.unit.file.slice(it.span).to_lowercase().contains("format"));
        if let Some(written) = written.filter(|it| !has_format && self.trace.is_original(&self.frames, it, model)) {
            let last = Location::new(&callable.unit.file, option.unwrap_or(written).span);
            self.trace.strided_like.insert(tensor, (model, last));
        }
        tensor
    }

    /// An allocation that raises on a negative size.
    pub(super) fn allocate(&mut self, shape: Id) -> Id {
        let shape = if self.terms.kind(shape) == Kind::Integer { self.terms.node(Op::List, &[shape]) } else { shape };
        self.refuse_negative(shape);
        self.new_tensor(shape)
    }

    pub(super) fn refuse_negative(&mut self, sizes: Id) {
        for &size in self.terms.args(sizes).iter() {
            if self.terms.op(sizes) == Op::List && self.terms.is_understood(size) {
                let natural = self.terms.at_least(size, 0);
                self.assume(natural);
            }
        }
    }

    /// A vector of `count` elements, or a copy where `count` is a list or its first iterator.
    pub(super) fn vector(&mut self, count: Id) -> Id {
        let source =
            if matches!(self.terms.op(count), Op::Call("begin" | "cbegin")) { self.terms.arg(count, 0) } else { count };
        if matches!(self.terms.kind(source), Kind::Integers | Kind::Tensors | Kind::List) {
            return source;
        }
        if !matches!(self.terms.kind(count), Kind::Integer | Kind::Unsigned) {
            return self.fresh("vector", Kind::List);
        }
        self.emit_use(Use::Allocation { count });
        self.sized(count)
    }

    /// `T name[length]` or `std::array<T, N>`, unless it starts with the user's values.
    pub(super) fn fixed_array(&mut self, ty: &'p str, length: Option<&'p Expr>, initial: Id) -> Option<Id> {
        let may_be_array = length.is_some() || ty.ends_with('>');
        if !may_be_array || !self.terms.inputs(initial).is_empty() {
            return None;
        }
        let length = match length {
            Some(length) => self.eval(length),
            None => self.array_length(ty)?,
        };
        Some(self.sized(length))
    }

    fn array_length(&mut self, ty: &'p str) -> Option<Id> {
        if let Some((_, bits)) = ty.split_once("bitset<") {
            let bits = bits.trim_matches([' ', '>']);
            return Some(if let Ok(count) = bits.parse() { self.terms.int(count) } else { self.name(bits) });
        }
        let written = ty.split_once("array<")?.1.rsplit_once(',')?.1.trim_matches([' ', '>']);
        match written.parse() {
            Ok(length) => Some(self.terms.int(length)),
            Err(_) => (outer_type(ty)? == "array" && !written.contains([' ', '('])).then(|| self.name(written)),
        }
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

    /// `value` as a variable or cast of type `ty` holds it.
    pub(super) fn convert(&mut self, value: Id, ty: &'p str) -> Id {
        let Type { kind, optional } = self.dialect.type_of(ty);
        if optional && !self.is_python() && matches!(self.terms.op(value), Op::Input(_, own) if !own.optional) {
            let given = self.terms.present(value);
            self.assume(given);
        }
        if self.terms.op(value) == Op::Numel && self.dialect.is_narrow(ty) {
            self.emit_use(Use::Narrow { value });
        }
        if matches!(kind, Kind::Integer | Kind::Unsigned) && !self.is_python() && !self.terms.is_understood(value) {
            self.trace.integers.extend(self.terms.operands(value));
        }
        match self.terms.op(value) {
            // Whatever type a template gives the elements, the user chooses this integer. A test of it must not be lost.
            Op::Element
                if kind == Kind::Integer
                    && !ty.contains(['*', '&'])
                    && self.exact.is_none()
                    && let [data, index] = self.terms.args(value)[..]
                    && self.terms.op(data) == Op::Data(Kind::Real)
                    && !self.state.facts.iter().any(|fact| self.terms.contains(*fact, value)) =>
            {
                let integers = self.terms.node(Op::Data(Kind::Integer), &self.terms.args(data));
                self.terms.node(Op::Element, &[integers, index])
            }
            Op::Untyped
                if ty.contains('*') && !["void", "auto", "char", "int8", "byte"].iter().any(|raw| ty.contains(raw)) =>
            {
                self.typed_pointer(self.terms.arg(value, 0), ty, false)
            }
            // An optional tensor's untyped pointer is null where it is absent.
            Op::Ite
                if ty.contains('*')
                    && self.exact.is_none()
                    && let [test, then, otherwise] = self.terms.args(value)[..]
                    && [then, otherwise].iter().any(|arm| self.terms.op(*arm) == Op::Untyped) =>
            {
                let arms = [then, otherwise].map(|arm| self.convert(arm, ty));
                self.terms.ite(test, arms[0], arms[1])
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
            // Braces call a constructor, as in `TensorArg weight{tensor, "weight", 1}`. Their items are no sizes.
            Op::List if matches!(kind, Kind::Tensor | Kind::Other) && !self.is_python() && !ty.contains(['[', '*']) => {
                let (name, items) = (identifiers(ty).last().unwrap_or("auto"), self.terms.args(value));
                match self.dialect.functions.find(name, items.len()) {
                    Some(wrapper) if wrapper.gives_its_first_argument() => items[0],
                    _ if name != "auto" && self.exact.is_some() => self.fresh("", kind),
                    _ => value,
                }
            }
            _ if kind == Kind::Real && self.terms.kind(value) != Kind::Real => self.terms.node(Op::Real, &[value]),
            _ if kind == Kind::Integers && ty.contains("ArrayRef") && self.terms.kind(value) == Kind::Integer => {
                self.terms.node(Op::List, &[value])
            }
            _ if kind == Kind::Tensors && ty.contains("TensorList") && self.terms.kind(value) == Kind::Tensor => {
                self.terms.node(Op::List, &[value])
            }
            _ if kind == Kind::Truth && !self.is_python() => self.truth(value),
            _ => value,
        }
    }
}
