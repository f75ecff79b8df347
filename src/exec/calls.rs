//! Calls: by contract, by walking the callee, or as unknown code that may check its arguments.

use rustc_hash::FxHashMap;

use super::closures::MAX_EXPANSIONS;
use super::evaluator::{Descend, Evaluator};
use super::event::{Event, Use};
use super::reading::SCALAR_TYPE;
use super::resolve::Argument;
use super::state::Place;
use super::trace::GuardKind;
use crate::base::source::{identifiers, mentions};
use crate::library::checks::fails;
use crate::library::dialect::Dialect;
use crate::logic::{Id, Kind, Op};
use crate::program::{Callable, Unit};
use crate::syntax::ir::{
    Call, Expr, ExprKind, Function, Macro, Param, Stmt, StmtKind, UnaryOp, outer_type, unqualified, walk_stmts,
};

fn can_succeed(dialect: &Dialect, function: &Function) -> bool {
    let mut returns = !function.body.last().is_some_and(|last| fails(dialect, last));
    walk_stmts(&function.body, &mut |stmt| {
        returns |= matches!(stmt.kind, StmtKind::Return(_)) && !fails(dialect, stmt)
    });
    returns
}

impl<'p> Evaluator<'_, 'p> {
    /// With `discarded`, the call is a statement of its own.
    pub(super) fn call(&mut self, expr: &'p Expr, call: &'p Call, discarded: bool) -> Id {
        let path = self.function_path(&call.callee);
        match (&call.callee.kind, path) {
            (_, Some(path)) => self.call_function(expr, call, &path, discarded),
            (ExprKind::Member { base, name, arrow }, None) => {
                let object = self.receiver(base, *arrow, expr);
                self.call_method(expr, call, (base, object), name, discarded)
            }
            _ => self.call_value(expr, call, discarded),
        }
    }

    /// The name of a free function, or `None` where the callee is a method or a variable.
    fn function_path(&self, callee: &'p Expr) -> Option<String> {
        let path = callee.dotted().filter(|_| self.is_python() || callee.as_name().is_some())?;
        let first = path.split('.').next().unwrap_or("");
        let values: &FxHashMap<Place, Id> = &self.state.values;
        let is_local = values.contains_key(&Place::Variable(self.frame().number, first));
        let alias = self.program.constant(self.frame().callable.unit, &path).and_then(Expr::dotted);
        (!is_local).then_some(alias.unwrap_or(path))
    }

    fn arguments(&mut self, call: &'p Call) -> Vec<Argument<'p>> {
        call.args.iter().map(|expr| Argument { expr, value: self.eval(expr) }).collect()
    }

    fn call_function(&mut self, expr: &'p Expr, call: &'p Call, path: &str, discarded: bool) -> Id {
        let names = &self.dialect.names;
        let unit = self.frame().callable.unit;
        if self.exact.is_some() && path == "std::to_string" {
            // A bad value does no harm in a message or in the key of a cache.
            self.aside(|evaluator| evaluator.arguments(call));
            return self.opaque();
        }
        if let Some(contract) = self.dialect.functions.find(path, call.args.len()) {
            return self.apply(contract, expr, call, None);
        }
        if names.failures.has(path) || names.successes.has(path) {
            return self.terms.boolean(names.successes.has(path));
        }
        let args = self.arguments(call);
        self.launch(expr, call);
        self.at(expr);
        if names.argument_parsers.has(path) {
            return self.parse_arguments(&args);
        }
        if names.launch_calls.has(path)
            && let [kernel, _grid, _block, _memory, _stream, passed @ ..] = &args[..]
            && let Op::Const(kernel) = self.terms.op(kernel.value)
            && let Some(kernel) = self.choose(self.candidates(kernel), passed)
        {
            self.trace.launches = true;
            self.follow(kernel, None, passed);
            return self.opaque();
        }
        if names.dispatchers.has(path) && args.iter().any(|arg| matches!(self.terms.op(arg.value), Op::Closure(_))) {
            let outer = self.require_dispatched(path, &args);
            let result = self.dispatch(&args);
            outer.into_iter().for_each(|outer| self.remember(SCALAR_TYPE, outer));
            return result;
        }
        if let Some((unit, found)) = self
            .program
            .find_macro(unit, path, self.frame().site.map_or(0, |site| site.start))
            .filter(|_| self.around.expansions < MAX_EXPANSIONS)
        {
            return self.expand(unit, found, &args, discarded);
        }
        if let Some((_, kernel)) = self.program.stubs().find(|(stub, _)| *stub == unqualified(path))
            && self.exact.is_none()
            && let Some(callee) = self.choose(
                self.program.units.iter().flat_map(|unit| unit.named(kernel)).collect(),
                args.get(1..).unwrap_or(&[]),
            )
        {
            return self.follow(callee, None, &args[1..]);
        }
        match self.choose(self.candidates(path), &args).filter(|_| !names.inert.has(path)) {
            Some(callee) if callee.is_constructor() => {
                let frame = self.frame();
                let is_base = discarded && frame.callable.is_constructor();
                let object = frame.this.filter(|_| is_base).unwrap_or_else(|| self.fresh(call.name(), Kind::Other));
                self.follow(callee, Some(object), &args);
                object
            }
            Some(callee) => self.follow(callee, self.frame().this.filter(|_| callee.function.class.is_some()), &args),
            None => self.unknown(call, path, None, &args, discarded),
        }
    }

    /// `new Object(...)`.
    pub(super) fn construct(&mut self, expr: &'p Expr, call: &'p Call) -> Id {
        // A constructor that is given no context has no way to report an error.
        let maybe_checked = self.trace.maybe_checked.clone();
        self.call(expr, call, false);
        if self.dialect.fixes.iter().any(|fix| !fix.context.is_empty()) && !self.passes_context(call) {
            self.trace.maybe_checked = maybe_checked;
        }
        self.opaque()
    }

    /// `Object name{...}`, where the class has a constructor for those values.
    pub(super) fn construct_from_braces(&mut self, ty: &'p str, braces: &'p Expr) -> Option<Id> {
        let ExprKind::List(items) = &braces.kind else { return None };
        let class = outer_type(ty).filter(|name| !self.dialect.has_contract(name))?;
        let mut constructors = self.candidates(class);
        constructors.retain(|callee| callee.is_constructor() && callee.function.params.len() == items.len());
        if constructors.is_empty() || self.dialect.names.modelled_classes.has(class) {
            return None;
        }
        let args: Vec<Argument> = items.iter().map(|expr| Argument { expr, value: self.eval(expr) }).collect();
        let object = self.fresh(class, Kind::Other);
        self.at(braces);
        match self.choose(constructors, &args) {
            Some(constructor) => _ = self.follow(constructor, Some(object), &args),
            None => args.iter().for_each(|arg| self.mark_maybe_checked(arg.value)),
        }
        Some(object)
    }

    fn holds_context(&self, expr: &Expr) -> bool {
        self.declared_type(expr).is_some_and(|ty| self.dialect.is_context(ty))
    }

    fn passes_context(&self, call: &Call) -> bool {
        call.args.iter().any(|arg| self.holds_context(arg))
    }

    fn passes_any_context(&self, call: &Call) -> bool {
        call.args.iter().any(|arg| self.declared_type(arg).is_some_and(|ty| self.dialect.is_any_context(ty)))
    }

    fn launch(&mut self, expr: &'p Expr, call: &'p Call) {
        if let Some(grid) = call.launch.first().map(|grid| self.eval(grid)) {
            self.trace.launches = true;
            let block = call.launch.get(1).map_or(grid, |block| self.eval(block));
            self.at(expr);
            self.emit_use(Use::Launch { grid, block });
            let sizes = if self.terms.op(grid) == Op::Property("dim3") { self.terms.args(grid) } else { [grid].into() };
            let (block, one) = (self.terms.leaf(Op::Const("blockIdx")), self.terms.int(1));
            for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
                let position = self.terms.node(Op::Field(name), &[block]);
                self.bound(position, sizes.get(axis).copied().unwrap_or(one));
            }
        }
    }

    fn call_method(
        &mut self,
        expr: &'p Expr,
        call: &'p Call,
        (base, object): (&'p Expr, Id),
        name: &'p str,
        discarded: bool,
    ) -> Id {
        let here = self.frame().callable;
        let class =
            if Some(object) == self.frame().this { here.function.class.as_deref() } else { self.class_of(base) };
        let own_methods = class.map(|class| self.methods(class, name)).unwrap_or_default();
        let is_library_type = self.terms.kind(object) != Kind::Other;
        if let Some(contract) =
            self.dialect.methods.find(name, call.args.len()).filter(|_| own_methods.is_empty() || is_library_type)
        {
            return self.apply(contract, expr, call, Some((base, object)));
        }
        let args = self.arguments(call);
        self.at(expr);
        if let Some(callee) = self.choose(own_methods, &args) {
            return self.follow(callee, Some(object), &args);
        }
        if self.is_reading() && self.is_tensor(object) && !self.dialect.names.reshapers.has(name) {
            let all: Vec<Argument> =
                [Argument { expr: base, value: object }].into_iter().chain(args.iter().copied()).collect();
            if let Some(kernel) = self.choose(self.kernels_of(name), &all) {
                return self.follow(kernel, None, &all);
            }
        }
        args.iter().for_each(|arg| self.note_appended(name, arg.expr, arg.value));
        if self.dialect.names.elementwise.has(name) {
            args.iter().for_each(|arg| self.pair_elements(object, arg.value));
        }
        let result = self.unknown(call, name, Some(object), &args, discarded);
        // An exact walk must keep every call that works, so it trusts no more than it has to.
        if let Some(contract) = self.dialect.results.find(name, args.len())
            && self.exact.is_none()
            && self.is_tensor(object)
        {
            let values: Vec<Id> = [result, object].into_iter().chain(args.iter().map(|arg| arg.value)).collect();
            self.apply_to_result(contract, name, &values);
        }
        let has_known_parts = !matches!(self.terms.op(object), Op::Input(..) | Op::Fresh(..))
            || self.symbols.per_axis.contains_key(&object);
        if discarded && !self.dialect.names.inert.has(name) && has_known_parts {
            self.forget(base);
        }
        result
    }

    /// The class in the program that a variable's declared type names.
    fn class_of(&self, expr: &Expr) -> Option<&'p str> {
        let function = self.frame().callable.function;
        identifiers(self.declared_type(expr)?)
            .map(|word| function.unaliased(word))
            .find(|word| self.program.class(word).is_some() && !self.dialect.names.modelled_classes.has(word))
    }

    fn methods(&self, class: &'p str, name: &str) -> Vec<Callable<'p>> {
        let (lineage, mut found) =
            (self.program.lineage(class), self.program.visible(self.frame().callable.unit, name));
        found.retain(|callee| callee.function.class.as_deref().is_some_and(|class| lineage.contains(&class)));
        found
    }

    /// A call of a lambda, a functor or a view of a tensor.
    fn call_value(&mut self, expr: &'p Expr, call: &'p Call, discarded: bool) -> Id {
        let callee = self.eval(&call.callee);
        // A variable that holds one of several functions. They take the same arguments, so the first stands for all.
        if let Op::Const(path) = self.terms.op(self.terms.arms(callee)[0])
            && self.exact.is_none()
            && !self.is_python()
            && call.callee.as_name().is_some()
            && call.args.iter().all(|arg| arg.as_name() != Some("__VA_ARGS__"))
        {
            return self.call_function(expr, call, path, discarded);
        }
        let args = self.arguments(call);
        let mut values: Vec<Id> = args.iter().map(|arg| arg.value).collect();
        self.at(expr);
        match self.terms.op(callee) {
            Op::Closure(_) => self.run_closure(callee, &values),
            Op::Data(_) | Op::Grid(..) => {
                if values.is_empty() {
                    values.push(self.terms.int(0));
                }
                self.index(callee, &values)
            }
            _ => {
                let function = self.frame().callable.function;
                let made = call.callee.as_call().map(|made| function.unaliased(made.name()));
                let class = made.or_else(|| self.class_of(&call.callee));
                match class.and_then(|class| self.choose(self.methods(class, "operator()"), &args)) {
                    Some(functor) => self.follow(functor, Some(callee), &args),
                    None => self.unknown(call, call.name(), Some(callee), &args, discarded),
                }
            }
        }
    }

    /// Walks the callee with the caller's facts, which credits the checks of both.
    fn follow(&mut self, callee: Callable<'p>, this: Option<Id>, args: &[Argument<'p>]) -> Id {
        let params = self.explicit_params(callee);
        let passed = |index: usize| {
            let keyword =
                |arg: &&Argument| matches!(&arg.expr.kind, ExprKind::Keyword(name, _) if *name == params[index].name);
            let is_plain =
                |arg: &Argument| !matches!(arg.expr.kind, ExprKind::Keyword(..) | ExprKind::Unary(UnaryOp::Spread, _));
            let positional = args
                .get(..=index)
                .filter(|earlier| earlier.iter().all(is_plain) && params[..=index].iter().all(|param| !param.variadic));
            args.iter().find(keyword).or(positional.and_then(<[Argument]>::last))
        };
        let spreads = args.iter().any(|arg| matches!(arg.expr.kind, ExprKind::Unary(UnaryOp::Spread, _)));
        let entry = self.state.clone();
        self.open_frame(callee, this);
        if let (Some(this), Some(receiver)) =
            (this, callee.function.params[..callee.function.params.len() - params.len()].first())
        {
            self.declare(&receiver.name, "", receiver.span, this);
        }
        let mut initial = vec![];
        for (index, param) in params.iter().enumerate() {
            let value = match (passed(index), &param.default) {
                (Some(arg), _) if self.is_python() => arg.value,
                (Some(arg), _) => self.convert(arg.value, &param.ty),
                (None, Some(default)) if !spreads => self.eval(default),
                _ if param.variadic => {
                    let rest: Vec<Id> = args.iter().skip(index).map(|arg| arg.value).collect();
                    self.terms.node(
                        if self.is_python() && !spreads && param.span.end - param.span.start <= param.name.len() + 1 {
                            Op::List
                        } else {
                            Op::Call("rest")
                        },
                        &rest,
                    )
                }
                _ => self.opaque(),
            };
            self.declare(&param.name, &param.ty, param.span, value);
            initial.push(value);
        }
        let outer_result = self.state.values.remove(&Place::Result);
        self.body(&callee.function.body, self.returns_truth(callee));
        self.emit(Event::Return);
        let result = self.take_result(outer_result);
        let is_output = |param: &Param| {
            param.ty.ends_with(['*', '&']) && (!param.ty.starts_with("const ") || param.ty.ends_with("**"))
        };
        let written = |(index, param): (usize, &'p Param)| {
            let value = *self.state.values.get(&self.variable(&param.name))?;
            let arg = passed(index).filter(|_| is_output(param) && value != initial[index])?;
            (param.ty.ends_with('&') || !matches!(self.terms.op(arg.value), Op::Data(_))).then_some((arg.expr, value))
        };
        let outputs: Vec<(&Expr, Id)> = params.iter().enumerate().filter_map(written).collect();
        self.close_frame();
        let never_succeeds =
            !self.state.live || self.terms.as_bool(result) == Some(false) && callee.function.returns.contains("Status");
        if never_succeeds && entry.live && can_succeed(self.dialect, callee.function) {
            // More likely the walk misread the callee than the rest of the caller is dead code.
            self.state = entry;
            args.iter().for_each(|arg| self.mark_maybe_checked(arg.value));
            outputs.into_iter().for_each(|(target, _)| self.forget(target));
            return self.opaque();
        }
        outputs.into_iter().for_each(|(target, value)| self.assign_quietly(target, value));
        result
    }

    fn dispatch(&mut self, args: &[Argument]) -> Id {
        let selectors = args.iter().map(|arg| arg.value).filter(|value| self.terms.op(*value) == Op::Dtype);
        let depth = self.around.dispatched.len();
        self.around.dispatched.extend(selectors);
        let closures: Vec<Id> =
            args.iter().map(|arg| arg.value).filter(|value| matches!(self.terms.op(*value), Op::Closure(_))).collect();
        let result = closures.into_iter().map(|closure| self.run_closure(closure, &[])).last();
        self.around.dispatched.truncate(depth);
        result.unwrap_or_else(|| self.opaque())
    }

    /// Walks the body of a macro that the repository defines.
    fn expand(&mut self, unit: &'p Unit, found: &'p Macro, args: &[Argument<'p>], discarded: bool) -> Id {
        let values: Vec<Id> = args.iter().map(|arg| arg.value).collect();
        let body = found.body(&unit.file);
        // Pasted tokens and forwarded arguments hide what the macro does.
        let text = unit.file.slice(found.body_span);
        if text.contains("##") || mentions(text, "__VA_ARGS__") && !text.contains("{__VA_ARGS__}") {
            let is_checker = self.dialect.names.checkers.has(&found.name);
            values.iter().filter(|_| is_checker).for_each(|value| self.mark_maybe_checked(*value));
        }
        // The switch that a `case` in a macro belongs to is out of sight.
        if mentions(text, "case") && !mentions(text, "switch") {
            if mentions(text, "return") {
                self.note_exit(None);
            }
            return self.opaque();
        }
        self.frame_mut().in_macro += 1;
        let result = self.with_params(&found.params, &values, |evaluator| match body {
            [Stmt { kind: StmtKind::Expr(value), .. }] if !discarded => evaluator.eval(value),
            _ => {
                body.iter().for_each(|stmt| evaluator.block(std::slice::from_ref(stmt)));
                evaluator.opaque()
            }
        });
        self.frame_mut().in_macro -= 1;
        result
    }

    fn unknown(
        &mut self,
        call: &'p Call,
        path: &str,
        receiver: Option<Id>,
        args: &[Argument<'p>],
        discarded: bool,
    ) -> Id {
        let names = &self.dialect.names;
        let values: Vec<Id> = receiver.into_iter().chain(args.iter().map(|arg| arg.value)).collect();
        values.iter().for_each(|value| self.run_if_closure(*value));
        if names.inert.has(path) {
            return self.terms.node(Op::Property(call.name()), &values);
        }
        self.trace.has_context_escaped |= discarded && self.passes_context(call);
        let is_of_context = matches!(&call.callee.kind, ExprKind::Member { base, .. } if self.holds_context(base));
        self.trace.are_operands_maybe_checked |=
            names.checkers.has(path) && (is_of_context || self.passes_context(call));
        let arguments: Vec<_> = args.iter().map(|arg| (arg.expr, arg.value)).collect();
        self.emit(Event::Escape { call, receiver, arguments: &arguments });
        // What a view checks protects only the reads through the view.
        let is_view = |value: Id| matches!(self.terms.op(value), Op::Call(name) if names.views.has(name));
        let source = |value: &Id| if is_view(*value) { *value } else { self.reshaped_from(*value) };
        let is_handed_on = |value: &Id| self.terms.kind(*value) == Kind::Tensor && !names.views.has(path);
        let tensors: Vec<Id> = values.iter().map(source).filter(is_handed_on).collect();
        let has_only_receiver = receiver.is_some() && tensors.len() == 1;
        let takes_any = self.only_reshapes(path) || has_only_receiver && self.is_indifferent(path);
        if takes_any { &mut self.trace.shape_handed_on } else { &mut self.trace.handed_on }.extend(tensors);
        // A constructor or a call made for its effect may throw on bad arguments, whatever its name.
        let constructs =
            receiver.is_none() && call.name().starts_with(|c: char| c.is_ascii_uppercase()) && !self.is_python();
        let can_refuse = call.launch.is_empty()
            && !names.computers.has(path)
            && (self.dialect.throws || self.passes_any_context(call));
        if names.checkers.has(path) || (discarded || constructs) && can_refuse {
            values.iter().for_each(|value| self.mark_maybe_checked(*value));
        }
        // `isa<A>(x)` says nothing of `isa<B>(x)`.
        let types: Vec<Id> = call.type_args.iter().map(|name| self.terms.leaf(Op::Text(name))).collect();
        let result = self.terms.node(Op::Call(call.name()), &[values, types].concat());
        if discarded && names.checkers.has(path) {
            let passed = self.terms.truth(result);
            self.enforce(GuardKind::Rejects, passed, None);
        }
        self.forget_passed(receiver, args, discarded);
        for arg in args.iter().filter(|arg| matches!(arg.expr.kind, ExprKind::Unary(UnaryOp::AddressOf, _))) {
            let identity = self.opaque();
            let written = self.terms.node(Op::Call("output"), &[result, identity]);
            self.assign_quietly(arg.expr, written);
        }
        result
    }

    fn run_if_closure(&mut self, value: Id) {
        if matches!(self.terms.op(value), Op::Closure(_)) {
            self.run_callback(value);
        }
    }
}
