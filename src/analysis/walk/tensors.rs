//! What contracts do to tensors: inputs, pointers, layouts and allocations.

use super::pending::Doubt;
use super::{Guard, Walker};
use crate::analysis::rules;
use crate::analysis::term::{Id, Op, Role};
use crate::base::finding::Location;
use crate::base::source::identifiers;
use crate::library::dialect::{Kind, Type};
use crate::syntax::ir::Expr;

impl<'p> Walker<'_, 'p> {
    pub(super) fn element_kind(&self, ty: &str) -> Kind {
        match self.dialect.type_of(ty.trim_end_matches(['*', ' '])).kind {
            Kind::Integer | Kind::Unsigned => Kind::Integer,
            _ => Kind::Real,
        }
    }

    pub(super) fn input(&mut self, role: Role, ty: Type, key: Id) -> Id {
        let input = self.terms.node(Op::Input(role, ty), &[key]);
        // An input picked by a position that is not known may be any other, checked or not.
        if role != Role::Inferred && !matches!(self.terms.op(key), Op::Int(_) | Op::Text(_) | Op::Const(_)) {
            self.trace.vouched.insert(input);
        }
        let frame = &self.frames[self.frames.len() - 1];
        if let Some(site) = frame.site {
            self.trace.origins.entry(input).or_insert_with(|| Location::new(&frame.callable.unit.file, site.span));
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
            self.trace.vouched.extend(minimums.iter().any(|minimum| *minimum > lowest).then_some(quantity));
        }
        input
    }

    /// An argument that an interpreter passes in a slot of its stack.
    pub(super) fn unboxed(&mut self, slot: Id, kind: Kind) -> Id {
        match self.terms.op(slot) {
            Op::Element if self.terms.is_understood(slot) => {
                self.input(Role::Operand, kind.into(), self.terms.arg(slot, 1))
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

    pub(super) fn layout_property(&mut self, name: &'static str, tensors: Id) -> Id {
        if self.terms.op(tensors) == Op::List {
            let each: Vec<Id> =
                self.terms.args(tensors).iter().map(|tensor| self.layout_property(name, *tensor)).collect();
            return self.terms.and(&each);
        }
        let subject =
            if name == "placed" { self.terms.attribute_of(Op::Device, tensors) } else { self.terms.owner(tensors) };
        let property = self.terms.node(Op::Property(name), &[subject]);
        self.trace.examined.insert(if name == "placed" { subject } else { property });
        self.terms.present(property)
    }

    pub(super) fn pointer(&mut self, tensor: Id, ty: Option<&'p String>, checked: bool) -> Id {
        let tensor = self.terms.owner(tensor);
        self.trace.uses_raw_memory = true;
        self.trace.read_raw.insert(tensor);
        self.suspect_gradient(tensor);
        if ty.is_none() || !checked {
            self.suspect_supplied(tensor);
        }
        for (aspect, obligation) in rules::peers::raw_access(self.terms, &self.trace, tensor) {
            // Generated code compares the devices of a listed operator, and one element has no layout.
            let is_moot = self.reads_one_element
                || self.terms.op(aspect) == Op::Device
                    && self.program.registry.as_ref().is_some_and(|registry| registry.lists_entries());
            if !is_moot && self.is_unexamined(aspect) && !self.has_one_element(tensor, aspect) {
                let site = self.trace.sites.len();
                self.require(Some(obligation));
                self.withdraw_if(site, Doubt::Aspect(aspect));
            }
        }
        match ty {
            Some(ty) => self.typed_pointer(tensor, ty, checked),
            None => {
                self.trace.hands_on_untyped = true;
                self.terms.node(Op::Untyped, &[tensor])
            }
        }
    }

    fn has_one_element(&mut self, tensor: Id, aspect: Id) -> bool {
        let count = self.terms.numel(tensor);
        let is_single = self.terms.equals_int(count, 1);
        let checks_it = |guard: &Guard| self.terms.contains(guard.formula, is_single);
        self.terms.op(aspect) != Op::Device && self.trace.guards.iter().any(checks_it)
    }

    /// Any look at a dtype, device or layout is given credit. Only a patch must do more, and enforce it.
    fn is_unexamined(&mut self, aspect: Id) -> bool {
        let is_examined = self.trace.examined.contains(&aspect);
        if self.program.is_patched && is_examined {
            self.credit_if_enforced(aspect);
        }
        !is_examined
    }

    fn typed(&mut self, dtype: Id) -> Id {
        let typed = self.terms.node(Op::Property("typed"), &[dtype]);
        self.terms.present(typed)
    }

    /// A tensor's memory read as `ty`. With `checked`, the library compares the dtype itself.
    pub(super) fn typed_pointer(&mut self, tensor: Id, ty: &'p str, checked: bool) -> Id {
        let dtype = self.terms.attribute_of(Op::Dtype, tensor);
        let typed = self.typed(dtype);
        if !checked && self.is_unexamined(dtype) && !self.state.facts.contains(&typed) {
            let named =
                identifiers(ty).filter(|word| *word != "const").last().and_then(|name| self.dialect.dtypes.get(name));
            let expected = match (named, self.dispatched.last()) {
                (Some(constant), _) => self.terms.leaf(Op::Const(constant)),
                (None, Some(dispatched)) => *dispatched,
                (None, None) => self.opaque(),
            };
            let (obligation, site) = (rules::dtype::reinterpret(self.terms, dtype, expected), self.trace.sites.len());
            self.require(obligation);
            // A pointer is often taken first, and used after the checks.
            self.withdraw_if(site, Doubt::DtypeCheck(tensor));
        }
        // What one branch reads the tensor as says nothing about another branch.
        self.assume(typed);
        self.terms.node(Op::Data(self.element_kind(ty)), &[tensor])
    }

    pub(super) fn need_extents(&mut self, sizes: &[Id], are_multiplied: bool, shape: Option<Id>) {
        for size in sizes {
            let obligation = rules::size::extent(self.terms, *size);
            self.require(obligation);
            let obligation = rules::overflow::factor(self.terms, *size, shape).filter(|_| are_multiplied);
            self.require(obligation);
        }
    }

    pub(super) fn new_tensor(&mut self, shape: Id) -> Id {
        if !matches!(self.terms.op(shape), Op::List | Op::Shape) {
            let identity = self.opaque();
            return self.terms.node(Op::Call("tensor"), &[identity, shape]);
        }
        let number = self.next_number("tensor");
        self.terms.node(Op::Tensor(number), &[shape])
    }

    /// An allocation that raises on a negative size.
    pub(super) fn allocate(&mut self, shape: Id, options: Id) -> Id {
        let shape = if self.terms.kind(shape) == Kind::Integer { self.terms.node(Op::List, &[shape]) } else { shape };
        for size in
            self.terms.args(shape).iter().filter(|_| self.terms.op(shape) == Op::List).copied().collect::<Vec<_>>()
        {
            if self.terms.is_understood(size) {
                let natural = self.terms.at_least(size, 0);
                self.assume(natural);
            }
        }
        let (tensor, terms) = (self.new_tensor(shape), &*self.terms);
        let named = terms.subterms(options).into_iter().filter(|part| terms.op(*part) == Op::Property("option"));
        let dtype = named.map(|option| terms.arg(option, 0)).find(|dtype| matches!(terms.op(*dtype), Op::Const(_)));
        self.allocated_as.extend(dtype.map(|dtype| (tensor, dtype)));
        tensor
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
        let obligation = rules::size::count(self.terms, count);
        self.require(obligation);
        let number = self.next_number("list");
        self.terms.node(Op::Sized(number), &[count])
    }

    /// Whether `test` holds for every element, or with `some` for at least one.
    pub(super) fn holds_for(&mut self, list: Id, test: Option<Id>, some: bool) -> Id {
        let list = match self.terms.op(list) {
            Op::Call("begin" | "cbegin") => self.terms.arg(list, 0),
            _ => list,
        };
        let all = self.quantify(list, some, |walker, element| {
            (walker.terms.boolean(true), test.map_or(element, |test| walker.run_closure(test, &[element])))
        });
        if some { self.terms.not(all) } else { all }
    }
}
