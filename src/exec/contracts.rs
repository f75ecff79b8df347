//! Evaluates the contracts of dialect files. `docs/dialects.md` lists the primitives.

use super::evaluator::{Descend, Evaluator};
use super::event::Use;
use super::trace::GuardKind;
use crate::library::dialect::{Contract, Failure};
use crate::logic::{Id, Kind, Op, Role};
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, UnaryOp, outer_type};

/// The call that a contract is applied to.
struct Application<'p> {
    name: &'p str,
    type_args: &'p [String],
    /// Each parameter's name, its argument where it has one, and its value.
    bindings: Vec<(&'p str, Option<&'p Expr>, Id)>,
}

impl<'p> Application<'p> {
    fn argument(&self, param: &Expr) -> Option<&'p Expr> {
        self.bindings.iter().find(|(name, ..)| Some(*name) == param.as_name())?.1
    }
}

impl<'p> Evaluator<'_, 'p> {
    pub(super) fn apply(
        &mut self,
        contract: &'p Contract,
        expr: &'p Expr,
        call: &'p Call,
        receiver: Option<(&'p Expr, Id)>,
    ) -> Id {
        let uses = |name: &str| contract.steps.iter().any(|step| step.any(|part| part.as_name() == Some(name)));
        let mut bindings: Vec<_> = receiver.map(|(base, object)| ("self", Some(base), object)).into_iter().collect();
        let mut rest = vec![];
        for (index, arg) in call.args.iter().enumerate() {
            let name = contract.params.get(index).map_or("rest", String::as_str);
            // A guard's other arguments are its message, which is built only on failure.
            if contract.failure.is_some() && !uses(name) {
                continue;
            }
            let value = match &arg.kind {
                ExprKind::Comprehension(each) if ["all", "any"].contains(&call.name()) => {
                    let all = self.comprehension(each, call.name() == "any");
                    return if call.name() == "any" { self.terms.not(all) } else { all };
                }
                _ => self.eval(arg),
            };
            if name == "rest" { rest.push(value) } else { bindings.push((name, Some(arg), value)) }
        }
        bindings.push(("rest", None, self.terms.node(Op::List, &rest)));
        self.at(expr);
        let application = Application { name: call.name(), type_args: &call.type_args, bindings };
        let value = self.run(contract, &application);
        let Some(failure) = contract.failure else { return value };
        let formula = self.truth(value);
        let kind = match failure {
            Failure::Raises | Failure::Returns => GuardKind::Rejects,
            Failure::Aborts => GuardKind::Aborts,
            Failure::DebugOnly => GuardKind::DebugOnly,
        };
        if let Some(exits) = self.flow.exits.last_mut().filter(|_| failure == Failure::Returns) {
            exits.failed = true;
        }
        self.enforce(
            kind,
            formula,
            contract.steps.last().and_then(|step| application.argument(step)).filter(|_| kind == GuardKind::Rejects),
        );
        value
    }

    pub(super) fn apply_field(&mut self, contract: &'p Contract, name: &'p str, object: Id) -> Id {
        self.run(contract, &Application { name, type_args: &[], bindings: vec![("self", None, object)] })
    }

    /// What a variable of the type `ty` holds before it is given a value.
    pub(super) fn default_value(&mut self, ty: &'p str) -> Option<Id> {
        let name = outer_type(ty).filter(|_| !ty.ends_with(['*', '&', ']']) && self.exact.is_none())?;
        let contract = self.dialect.functions.find(name, 0)?;
        Some(self.run(contract, &Application { name, type_args: &[], bindings: vec![] }))
    }

    /// `values` are the call's result, its receiver and its arguments.
    pub(super) fn apply_to_result(&mut self, contract: &'p Contract, name: &'p str, values: &[Id]) {
        let names = ["result", "self"].into_iter().chain(contract.params.iter().map(String::as_str));
        let bindings = names.zip(values).map(|(name, value)| (name, None, *value)).collect();
        self.run(contract, &Application { name, type_args: &[], bindings });
    }

    fn run(&mut self, contract: &'p Contract, application: &Application<'p>) -> Id {
        let last = contract.steps.iter().map(|step| self.model(step, application)).last();
        last.unwrap_or_else(|| self.opaque())
    }

    fn model(&mut self, step: &'p Expr, application: &Application<'p>) -> Id {
        let parts: Vec<Id> = match &step.kind {
            ExprKind::Call(call) => call.args.iter().map(|arg| self.model(arg, application)).collect(),
            _ => step.children().into_iter().map(|part| self.model(part, application)).collect(),
        };
        match &step.kind {
            ExprKind::Int(value) => self.terms.int(*value),
            ExprKind::Bool(value) => self.terms.boolean(*value),
            ExprKind::Null => self.terms.leaf(Op::Null),
            ExprKind::Text(text, _) => self.terms.leaf(Op::Text(text)),
            ExprKind::Name(name) if name == "T0" || name == "T1" => {
                match application.type_args.get(usize::from(name == "T1")).map(|text| (text, text.parse())) {
                    Some((_, Ok(value))) => self.terms.int(value),
                    Some((text, _)) => self.terms.leaf(Op::Const(text)),
                    None => self.opaque(),
                }
            }
            ExprKind::Name(name) => application
                .bindings
                .iter()
                .find(|binding| binding.0 == name)
                .map_or_else(|| self.opaque(), |binding| binding.2),
            ExprKind::Keyword(..) => parts[0],
            ExprKind::List(_) => self.terms.node(Op::List, &parts),
            ExprKind::Binary(op, ..) => self.operate(*op, parts[0], parts[1]),
            ExprKind::Unary(UnaryOp::Not, _) => {
                let truth = self.terms.truth(parts[0]);
                self.terms.not(truth)
            }
            ExprKind::Unary(..) => {
                let zero = self.terms.int(0);
                self.terms.sub(zero, parts[0])
            }
            ExprKind::Choice { .. } => self.terms.ite(parts[0], parts[1], parts[2]),
            ExprKind::Call(call) => self
                .reading_primitive(call.name(), &parts)
                .or_else(|| self.iterator_primitive(call.name(), &parts))
                .or_else(|| self.value_primitive(call.name(), &parts, application))
                .or_else(|| self.result_primitive(call.name(), &parts))
                .or_else(|| self.effect_primitive(call, &parts, application))
                .unwrap_or_else(|| panic!("a built-in contract uses the unknown primitive `{}`", call.name())),
            _ => self.opaque(),
        }
    }

    fn value_primitive(&mut self, primitive: &'p str, args: &[Id], application: &Application<'p>) -> Option<Id> {
        let element_kind = application.type_args.first().map_or(Kind::Integer, |ty| self.element_kind(ty));
        let source = args.first().map(|first| self.reshaped_from(self.terms.owner(*first)));
        let terms = &mut *self.terms;
        if let ("dim" | "extent" | "numel" | "shape" | "len", &[sized, ..]) = (primitive, args) {
            self.trace.measured.extend(source);
            self.trace.measured.extend(terms.arms(terms.owner(sized)).into_iter().map(|arm| terms.owner(arm)));
        }
        Some(match (primitive, args) {
            ("unwrapped", &[optional]) => self.unwrapped(optional),
            ("is_undefined", &[value]) => {
                terms.boolean(terms.op(value) == Op::Call("Tensor") && terms.args(value).is_empty())
            }
            ("rank", &[tensor]) => terms.rank(tensor),
            ("dim", &[tensor, axis]) => {
                let (rank, natural) = (terms.rank(tensor), terms.at_least(axis, 0));
                let wrapped = terms.add(rank, axis);
                let may_wrap = terms.is_user_value(axis) && !self.prover.proves(terms, &self.state.facts, natural);
                let axis = if may_wrap { terms.ite(natural, axis, wrapped) } else { axis };
                terms.dim(tensor, axis)
            }
            ("extent", &[view, _]) if matches!(terms.op(view), Op::Data(_)) => terms.numel(view),
            ("extent", &[view, axis]) => terms.dim(view, axis),
            ("numel", &[tensor]) => terms.numel(tensor),
            ("shape", &[tensor]) => terms.shape(tensor),
            ("len", &[list]) if terms.kind(list) == Kind::Tensor => {
                let zero = terms.int(0);
                terms.dim(list, zero)
            }
            ("len", &[list]) => terms.len(list),
            ("element", &[list, index]) => terms.element(list, index),
            ("is_filled", &[tensor]) => {
                let count = terms.numel(tensor);
                terms.at_least(count, 1)
            }
            ("has_axis", &[tensor, axis]) => terms.has_axis(tensor, axis),
            ("named", &[value, word]) => terms.boolean(
                matches!((terms.op(value), terms.op(word)), (Op::Const(name), Op::Text(word)) if name.contains(word)),
            ),
            ("constant", &[name]) if let Op::Text(name) = terms.op(name) => terms.leaf(Op::Const(name)),
            ("present", &[value]) => terms.present(value),
            ("truth", &[value]) => terms.truth(value),
            ("data", &[view]) if let (Op::Grid(kind, _), [_]) = (terms.op(view), &terms.args(view)[..]) => {
                terms.node(Op::Data(kind), &[terms.owner(view)])
            }
            ("data", &[list]) if matches!(terms.kind(list), Kind::Integers | Kind::Tensors | Kind::List) => list,
            ("data", &[tensor]) => terms.node(Op::Data(element_kind), &[terms.owner(tensor)]),
            ("grid", &[tensor, rank]) => self.grid(tensor, element_kind, rank),
            ("accessor", &[tensor, ty, rank]) => {
                let kind = if let Op::Const(ty) = terms.op(ty) { self.element_kind(ty) } else { Kind::Real };
                self.grid(tensor, kind, rank)
            }
            ("dtype" | "device", [_]) if let Some(tensor) = source => {
                let op = if primitive == "dtype" { Op::Dtype } else { Op::Device };
                let attribute = terms.attribute_of(op, tensor);
                let mut sources: Vec<Id> = terms.arms(tensor).into_iter().map(|arm| self.reshaped_from(arm)).collect();
                sources.dedup();
                // Each side of a choice may be the same tensor, in another shape.
                if let [only] = sources[..] {
                    self.trace.examined.insert(self.terms.attribute_of(op, only));
                }
                self.trace.examined.insert(attribute);
                attribute
            }
            ("dense", &[tensors]) => {
                let listed =
                    if terms.op(tensors) == Op::List { terms.args(tensors).to_vec() } else { terms.arms(tensors) };
                self.trace.layouts_read.extend(listed.into_iter().map(|it| terms.owner(it)).chain(source));
                self.layout_property(primitive, tensors)
            }
            ("placed", &[tensors]) => self.layout_property(primitive, tensors),
            ("property", &[value]) => terms.node(Op::Property(application.name), &[value]),
            ("instance", &[value, classes]) => {
                let instance = terms.node(Op::Property("isinstance"), &[value, classes]);
                terms.present(instance)
            }
            ("iterator", &[list]) => terms.node(Op::Call(application.name), &[list]),
            ("prefix", []) => terms.leaf(Op::Text(application.name.split('_').next().unwrap_or(""))),
            ("decoded", []) => {
                let key = terms.leaf(Op::Const(application.name));
                self.input(Role::Operand, Kind::List.into(), key)
            }
            ("nullable", &[value]) => terms.node(Op::Nullable, &[value]),
            ("range", &[begin, end]) => terms.node(Op::Range, &[begin, end]),
            ("numbered", &[list]) => terms.node(Op::Numbered, &[list]),
            ("zipped", &[a, b]) => {
                let rest = application.bindings.last().map(|rest| terms.args(rest.2)).unwrap_or_default();
                let lists = rest.iter().copied().filter(|list| terms.as_bool(*list).is_none());
                terms.node(Op::Zipped, &[a, b].into_iter().chain(lists).collect::<Vec<_>>())
            }
            ("tensor", &[shape]) => self.new_tensor(shape),
            ("per_axis", &[tensor]) => {
                let (shape, list) = (terms.shape(tensor), self.fresh("per axis", Kind::Other));
                self.symbols.per_axis.insert(list, shape);
                list
            }
            ("opaque", []) => self.opaque(),
            ("templated", []) => terms.boolean(!application.type_args.is_empty()),
            ("option", &[value]) => terms.node(Op::Property("option"), &[value]),
            ("boxed_tensor" | "boxed_integer", &[slot]) => {
                self.unboxed(slot, if primitive == "boxed_tensor" { Kind::Tensor } else { Kind::Integer })
            }
            ("positive", []) => {
                let value = self.fresh("size", Kind::Integer);
                let positive = self.terms.at_least(value, 1);
                self.assume(positive);
                value
            }
            ("operand", &[key]) => self.input(Role::Operand, Kind::Tensor.into(), key),
            ("result", &[key]) => self.input(Role::Output, Kind::Tensor.into(), key),
            ("inferred", &[key]) => self.input(Role::Inferred, Kind::Integer.into(), key),
            ("options", []) => {
                let key = terms.leaf(Op::Text("options"));
                self.input(Role::Attribute, Kind::Other.into(), key)
            }
            ("operands", &[key]) => {
                let list = self.input(Role::Operand, Kind::Tensors.into(), key);
                // A declared list has at least one item unless its declaration says otherwise.
                let len = self.terms.len(list);
                let filled = self.terms.at_least(len, 1);
                self.assume(filled);
                list
            }
            _ => return None,
        })
    }

    fn effect_primitive(&mut self, call: &'p Call, args: &[Id], application: &Application<'p>) -> Option<Id> {
        let argument = |index: usize| application.argument(&call.args[index]);
        match (call.name(), args) {
            ("need_rank", &[tensor, rank]) => self.emit_use(Use::Rank { tensor, rank }),
            ("need_single", &[tensor]) => self.emit_use(Use::Scalar { tensor }),
            ("need_present", &[value]) => self.emit_use(Use::Dereference { value, written: None }),
            ("need_instance", &[object, is_instance]) => self.emit_use(Use::Instance { object, is_instance }),
            ("need_size", &[count]) => self.emit_use(Use::Allocation { count }),
            ("need_position", &[view, axis, index]) => self.need_position(view, axis, index),
            ("resize", &[_, count]) => argument(0).into_iter().for_each(|list| self.resize(list, count)),
            ("need_divisor", &[divisor]) => {
                self.emit_use(Use::Division { op: BinaryOp::Mod, dividend: divisor, divisor, written: None });
            }
            ("need_axis", &[tensor, axis]) => {
                let shape = self.terms.shape(tensor);
                self.need_element(shape, axis);
            }
            ("abort_unless", &[formula, about]) => {
                if self.terms.as_int(about).is_some()
                    || self.terms.arms(about).iter().any(|it| self.terms.is_user_value(*it))
                {
                    self.emit_use(Use::Assertion { formula });
                }
                self.assume(formula);
            }
            ("need_extent", &[size]) => self.emit_use(Use::Dimension { size }),
            ("need_shape", &[sizes]) => self.build_shape(sizes),
            ("ensure", &[formula]) => {
                // A fact about a derived tensor alone proves nothing, and would make claims on the input behind it unknown.
                if self.terms.operands(formula).iter().any(|part| {
                    !matches!(self.terms.op(*part), Op::Numel | Op::Rank) || self.terms.is_understood(*part)
                }) {
                    self.assume(formula);
                }
            }
            ("raise_unless", &[fits, list]) => {
                self.emit_use(Use::Length { list, fits });
                self.assume(fits);
            }
            ("read", &[tensor, ty]) => {
                let tensor = self.terms.owner(tensor);
                self.emit_use(Use::View { tensor, ty });
                if let Op::Const(ty) = self.terms.op(ty) {
                    self.require_element_type(tensor, ty);
                    self.note_element_type(tensor, ty);
                }
            }
            ("scan", &[elements]) => {
                let parts = self.terms.subterms(elements);
                self.trace
                    .maybe_checked
                    .extend(parts.into_iter().filter(|part| matches!(self.terms.op(*part), Op::Data(_))));
            }
            ("declared_as", &[_, word]) => {
                let ty = argument(0).and_then(|value| self.declared_type(value)).unwrap_or("").to_lowercase();
                return Some(self.terms.boolean(matches!(self.terms.op(word), Op::Text(word) if ty.contains(word))));
            }
            ("stored", &[holder]) => return Some(self.stored_tensor(holder, argument(0))),
            ("read_status", []) => {
                self.trace.are_operands_maybe_checked |= self.trace.has_context_escaped;
            }
            ("may_check", &[value]) => {
                self.mark_maybe_checked(value);
            }
            ("moved", &[tensor]) => {
                self.trace.moved.extend(self.terms.arms(tensor).into_iter().chain([self.reshaped_from(tensor)]));
            }
            ("peeked", &[tensor]) => {
                self.trace.peeked.insert(tensor);
            }
            ("on_gpu", &[tensor]) => {
                let shape = self.terms.shape(tensor);
                let copy = self.new_tensor(shape);
                self.trace.on_gpu.insert(copy);
                return Some(copy);
            }
            ("need_elements", &[pointer, count]) => {
                let last = self.terms.offset(count, -1);
                if matches!(self.terms.op(pointer), Op::Data(_)) && self.exact.is_none() {
                    self.note_stepped(pointer, count);
                    self.need_range(pointer, last);
                }
            }
            ("need_span", &[pointer, count]) => self.need_span(pointer, count),
            ("position", &[count]) => return Some(self.thread_position(count)),
            ("compacted", &[tensor]) => {
                self.layout_property("dense", tensor);
                let frame = self.frame().number;
                for arm in self.terms.arms(tensor) {
                    self.trace.compacted.entry(arm).or_insert(frame);
                }
            }
            ("strided_like", &[model, ..]) => {
                let option = call.args.get(1).and_then(|it| application.argument(it));
                return Some(self.strided_like(model, argument(0), option));
            }
            ("need_as_many", &[first, last, other]) => self.need_as_many(first, last, other),
            ("resized", &[old, new]) => {
                self.trace.resized.insert(new, old);
                return Some(new);
            }
            ("expose", &[view]) => {
                if matches!(self.terms.op(view), Op::Data(_) | Op::Grid(..)) {
                    self.emit_use(Use::Memory { tensor: self.terms.owner(view) });
                }
            }
            ("examine", &[value]) => {
                self.trace.examined.insert(value);
            }
            ("set", &[_, value]) => {
                argument(0).into_iter().for_each(|target| self.assign_quietly(target, value));
            }
            ("overwrite", [_]) => {
                let list = argument(0).and_then(Expr::as_call).map(|call| &call.callee.kind);
                if let Some(ExprKind::Member { base, .. }) = list {
                    self.forget_elements(base);
                }
            }
            ("forget", [_]) => {
                argument(0).into_iter().for_each(|target| self.forget(target));
            }
            ("over", &[begin, end, work]) => {
                self.over(begin, end, work);
            }
            ("at", &[list, index]) => return Some(self.index(list, &[index])),
            ("attribute", &[name, _]) => return Some(self.attribute(name, argument(1))),
            ("pointer", &[tensor, checked]) => {
                application.type_args.iter().take(1).for_each(|ty| self.require_element_type(tensor, ty));
                return Some(self.pointer(
                    tensor,
                    application.type_args.first(),
                    self.terms.as_bool(checked) == Some(true),
                ));
            }
            ("extended", &[list, element]) => return Some(self.extended(list, element)),
            ("lengthened", &[list, more]) => return Some(self.lengthened(list, self.terms.as_int(more)?)),
            ("shape_from", &[sizes]) => return Some(self.shape_from(sizes)),
            ("allocate", &[shape]) => return Some(self.allocate(shape)),
            ("vector", &[count]) => return Some(self.vector(count)),
            ("every" | "some", &[list, ref test @ ..]) => {
                return Some(self.holds_for(list, test.first().copied(), call.name() == "some"));
            }
            _ => return None,
        }
        Some(self.terms.boolean(true))
    }
}
