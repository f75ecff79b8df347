//! Where a walk begins: at the top of a function, with the user's inputs as its parameters.

use super::evaluator::{Descend, Evaluator, Exact, WALK_BUDGET};
use super::event::{Event, Observer};
use super::insertions::Insertions;
use super::state::Place;
use super::trace::Trace;
use crate::base::finding::Location;
use crate::logic::prover::Prover;
use crate::logic::{Id, Kind, Op, Role, Terms, Type};
use crate::program::{Callable, Program, Reach};
use crate::syntax::ir::{Expr, ExprKind, Param, Stmt};

/// Collects only what `root` enforces. Two walks that share `terms` can be compared.
pub fn guards_of<'p>(
    program: &'p Program,
    root: Callable<'p>,
    terms: &mut Terms<'p>,
    prover: &mut Prover,
) -> Trace<'p> {
    Evaluator::new(program, terms, prover, None).run_root(root)
}

/// Walks `root` and the functions that it calls, and tells `observer` what happens.
pub fn walk<'p>(
    program: &'p Program,
    root: Callable<'p>,
    terms: &mut Terms<'p>,
    observer: &mut dyn Observer<'p>,
) -> Trace<'p> {
    Evaluator::new(program, terms, &mut Prover::default(), Some(observer)).run_root(root)
}

/// The same, where a schema tells the type of each parameter. One that has none keeps its default value.
pub fn walk_with_types<'p>(
    program: &'p Program,
    root: Callable<'p>,
    types: &[Option<Type>],
    terms: &mut Terms<'p>,
    observer: &mut dyn Observer<'p>,
) -> Trace<'p> {
    let mut prover = Prover::default();
    let mut evaluator = Evaluator::new(program, terms, &mut prover, Some(observer));
    evaluator.around.parameter_types = types.to_vec();
    evaluator.run_root(root)
}

/// Walks `root` with only the facts that hold in every call that works, and tries out the statements of `insertions`.
pub fn walk_exactly<'p>(
    program: &'p Program,
    root: Callable<'p>,
    insertions: &'p Insertions,
    terms: &mut Terms<'p>,
    observer: &mut dyn Observer<'p>,
) -> Trace<'p> {
    let mut prover = Prover::default();
    let mut evaluator = Evaluator::new(program, terms, &mut prover, Some(observer));
    let (is_trying, tried, lazy_uses, required_at_once, postponed) = Default::default();
    evaluator.exact = Some(Exact { insertions, is_trying, tried, lazy_uses, required_at_once, postponed });
    evaluator.run_root(root)
}

impl<'p> Descend<'p> for Evaluator<'_, 'p> {
    fn eval(&mut self, expr: &'p Expr) -> Id {
        self.evaluate_expression(expr)
    }

    fn statement(&mut self, stmt: &'p Stmt) {
        self.execute_statement(stmt);
    }
}

impl<'p> Evaluator<'_, 'p> {
    fn run_root(mut self, root: Callable<'p>) -> Trace<'p> {
        let this = root.function.class.as_ref().map(|_| self.fresh("this", Kind::Other));
        if let Some(prelude) = self.program.prelude(root) {
            // The prelude's own uses are judged in a walk of its own.
            (self.around.is_muted, self.around.in_prelude) = (true, true);
            // A constructor's arguments come from other code, not from the user.
            self.walk_from_top(prelude, this, !prelude.is_constructor());
            (self.around.is_muted, self.around.in_prelude, self.state.live) = (false, false, true);
        }
        self.walk_from_top(root, this, !(root.is_constructor() && self.program.reach(root) == Reach::Entry));
        self.trace.exhausted = self.work() > WALK_BUDGET;
        self.emit(Event::End);
        self.trace
    }

    fn walk_from_top(&mut self, callable: Callable<'p>, this: Option<Id>, from_user: bool) {
        self.open_frame(callable, this);
        let mut parameters = vec![];
        for (position, param) in callable.function.params.iter().enumerate() {
            let is_output = param.ty.contains("Tensor*") && !param.ty.starts_with("const");
            let is_input = from_user && !is_output && !param.variadic && !self.dialect.names.trusted.has(&param.name);
            let value = match this {
                _ if let Some(ty) = self.around.parameter_types.get(position) => self.typed_parameter(param, *ty),
                Some(this) if self.is_python() && param.name == "self" => this,
                _ if let Some(value) = self.checked_by_prelude(callable, position) => value,
                _ if is_input => self.parameter(param, callable),
                _ => self.fresh(&param.name, self.dialect.type_of(&param.ty).kind),
            };
            self.declare(&param.name, &param.ty, param.span, value);
            parameters.push(value);
        }
        self.trace.parameters = parameters;
        self.body(&callable.function.body, self.returns_truth(callable));
        self.emit(Event::Return);
        let result = self
            .state
            .values
            .remove(&Place::Result)
            .filter(|result| self.returns_truth(callable) && self.terms.is_formula(*result));
        result.into_iter().for_each(|result| self.state.assume(self.terms, result));
        self.trace.variables = self.frame().declared.keys().copied().collect();
        self.trace.exit_facts = self.state.live.then(|| self.state.facts.clone());
        self.close_frame();
    }

    /// A structured kernel receives what its meta function saw, perhaps under other names, and then
    /// values that the meta function made.
    fn checked_by_prelude(&mut self, callable: Callable<'p>, position: usize) -> Option<Id> {
        let prelude =
            self.program.prelude(callable).filter(|_| callable.function.defined_by_macro && !self.around.in_prelude)?;
        let (own, theirs) = (&callable.function.params, &prelude.function.params);
        let (param, kind) = (&own[position], self.dialect.type_of(&own[position].ty).kind);
        let is_renamed = |other: &Param| kind == Kind::Tensor && own.iter().all(|param| param.name != other.name);
        let twin = theirs
            .iter()
            .position(|other| other.name.trim_end_matches('_') == param.name.trim_end_matches('_'))
            .or(theirs.get(position).filter(|other| is_renamed(other)).map(|_| position));
        let is_recomputed = prelude.function.decorators[0].contains("PRECOMPUTE") && kind != Kind::Tensor;
        let value = twin.filter(|_| !is_recomputed).and_then(|twin| self.trace.parameters.get(twin).copied());
        Some(value.unwrap_or_else(|| self.fresh(&param.name, kind)))
    }

    fn typed_parameter(&mut self, param: &'p Param, ty: Option<Type>) -> Id {
        let Some(ty) = ty else {
            return param.default.as_ref().map(|default| self.eval(default)).unwrap_or_else(|| self.opaque());
        };
        let name = self.terms.leaf(Op::Text(&param.name));
        let input = self.terms.node(Op::Input(Role::Parameter, ty), &[name]);
        if !ty.optional {
            let given = self.terms.present(input);
            self.assume(given);
        }
        input
    }

    fn parameter(&mut self, param: &'p Param, callable: Callable<'p>) -> Id {
        let mut ty = self.dialect.type_of(&param.ty);
        if self.is_python() && param.ty.is_empty() && self.dialect.names.extents.has(&param.name) {
            ty.kind = Kind::Integers;
        }
        ty.optional |= matches!(param.default, Some(Expr { kind: ExprKind::Null, .. }));
        let name = self.terms.leaf(Op::Text(&param.name));
        let input = self.terms.node(Op::Input(Role::Parameter, ty), &[name]);
        self.trace.origins.entry(input).or_insert_with(|| Location::new(&callable.unit.file, param.span));
        let len = self.terms.len(input);
        if let Some(count) = param.ty.split_once("array<").and_then(|(_, rest)| rest.rsplit_once(',')) {
            let count = count.1.trim_matches(|c: char| !c.is_alphanumeric()).parse();
            let fixed = match count {
                Ok(count) => self.terms.equals_int(len, count),
                Err(_) => self.terms.boolean(true),
            };
            self.assume(fixed);
            self.trace.maybe_checked.insert(input);
        }
        // Autograd passes one gradient for each result.
        if ty.kind == Kind::Tensors && callable.function.name == "backward" && !self.is_python() {
            self.trace.maybe_checked.insert(len);
        }
        // The dispatcher picks a kernel by its tensors, so it never calls one with none, unless there is no choice.
        let holds_tensors =
            |other: &&Param| matches!(self.dialect.type_of(&other.ty).kind, Kind::Tensor | Kind::Tensors);
        if ty.kind == Kind::Tensors
            && !self.is_python()
            && self.exact.is_none()
            && callable.function.params.iter().filter(holds_tensors).count() == 1
            && !self.program.is_composite(callable)
        {
            let filled = self.terms.at_least(len, 1);
            self.assume(filled);
        }
        input
    }
}
