//! How large the numbers of a function can be, going by the tensors that they are taken from, and how many bits each has.

use rustc_hash::FxHashMap;

use super::integers::{WIDE_ACCESSOR, Width};
use super::launches::{Site, kept_parameters, neighbours_calling, sites_of};
use super::number::{Magnitude, Number};
use crate::base::source::{identifiers, squeeze};
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_exprs, walk_stmts};

/// How many functions may pass a number on between the one that computes it and a kernel.
pub const MAX_RELAYS: usize = 2;

/// A value that a variable is given.
pub struct Assignment<'p> {
    pub name: &'p str,
    pub value: &'p Expr,
    pub stmt: &'p Stmt,
    /// The variable's type, if it is one of 32 bits.
    pub narrow_type: Option<&'p str>,
    /// What the variable should hold afterwards.
    pub number: Number,
}

pub struct Numbers<'p> {
    callable: Callable<'p>,
    pub sites: Vec<Site<'p>>,
    /// Parameters and fields, with their types.
    given: Vec<(&'p str, &'p str, Number)>,
    /// In the order of the source.
    pub assignments: Vec<Assignment<'p>>,
    /// The positions among them of each variable's own.
    by_name: FxHashMap<&'p str, Vec<usize>>,
    /// The tensors that are said to have one axis.
    vectors: Vec<&'p str>,
    /// The variables that are the only size of a new tensor.
    lengths: Vec<&'p str>,
    /// Each tensor or list of sizes whose size is read, with the least rank for which that works.
    ranks: FxHashMap<&'p str, usize>,
}

pub fn receiver(call: &Call) -> Option<&str> {
    if let ExprKind::Member { base, .. } = &call.callee.kind { base.as_name() } else { None }
}

/// The `x` and `axis` of `x.size(axis)` and `x.sizes()[axis]`, and of `x[axis]` where `x` may hold sizes.
fn axis_of(expr: &Expr) -> Option<(&str, &Expr)> {
    match &expr.kind {
        ExprKind::Call(call) if let ("size", [axis]) = (call.name(), &call.args[..]) => Some((receiver(call)?, axis)),
        ExprKind::Index(list, axis) => Some((list.as_name().or_else(|| receiver(list.as_call()?))?, axis)),
        _ => None,
    }
}

/// An axis that is counted from the end, or computed, most likely has a batch before it.
fn least_rank(axis: &Expr) -> usize {
    match &axis.kind {
        ExprKind::Int(axis) => axis.unsigned_abs() as usize + 1,
        ExprKind::Unary(UnaryOp::Neg, inner) => least_rank(inner),
        _ => 3,
    }
}

/// What the callers in its file pass for each parameter of `callee`, at most.
fn passed_to(program: &Program, callee: Callable, relays: usize) -> Vec<Option<Number>> {
    let mut passed = vec![None::<Number>; callee.function.params.len()];
    let dialect = &callee.unit.dialect;
    if relays > 0
        && callee.function.params.iter().any(|param| dialect.is_narrow(&param.ty) || dialect.is_wide(&param.ty))
    {
        for caller in neighbours_calling(callee) {
            let numbers = Numbers::through(program, caller, relays - 1);
            for site in numbers.sites.iter().filter(|site| site.leads_to(callee)) {
                for (known, number) in passed.iter_mut().zip(site.args.iter().map(|arg| numbers.number(arg))) {
                    *known = Some(known.map_or(number, |known| known.larger(number)));
                }
            }
        }
    }
    passed
}

impl<'p> Numbers<'p> {
    pub fn of(program: &'p Program, callable: Callable<'p>) -> Self {
        Self::through(program, callable, MAX_RELAYS)
    }

    fn through(program: &'p Program, callable: Callable<'p>, relays: usize) -> Self {
        let sites = sites_of(callable);
        let mut numbers = Self {
            callable,
            sites,
            given: vec![],
            assignments: vec![],
            by_name: FxHashMap::default(),
            vectors: vec![],
            lengths: vec![],
            ranks: FxHashMap::default(),
        };
        numbers.read_given(program, relays);
        numbers.read_ranks();
        numbers.read_assignments();
        numbers
    }

    fn read_given(&mut self, program: &'p Program, relays: usize) {
        let (unit, function) = (self.callable.unit, self.callable.function);
        let mut add = |name: &'p str, ty: &'p str, passed: Option<Number>| {
            let width = Width::of(&unit.dialect, ty);
            let number = match passed.filter(|it| it.magnitude != Magnitude::Other) {
                None if unit.dialect.is_wide(ty) => Number::GIVEN,
                passed => passed.unwrap_or(Number::UNKNOWN),
            };
            self.given.push((name, ty, number.held_in(width)));
        };
        for (param, passed) in function.params.iter().zip(passed_to(program, self.callable, relays)) {
            add(&param.name, &param.ty, passed);
        }
        let Some(class) = function.class.as_deref().and_then(|class| program.class(class)) else { return };
        for constructor in unit.named(&class.name).filter(|it| !it.is(self.callable)) {
            let passed = passed_to(program, constructor, relays);
            for (field, at) in kept_parameters(constructor) {
                let ty = class.fields.iter().find(|(own, _)| own == field).map_or("", |(_, ty)| ty);
                // What the constructor narrows is reported there.
                let width = Width::of(&unit.dialect, &constructor.function.params[at].ty);
                add(field, ty, passed[at].map(|it| it.held_in(width)));
            }
        }
    }

    fn read_ranks(&mut self) {
        let is_vector = |ty: &str| {
            let rank = ty.split_once(WIDE_ACCESSOR).and_then(|(_, arguments)| arguments.split([',', '>']).nth(1));
            rank.is_some_and(|rank| rank.trim() == "1")
        };
        self.vectors.extend(self.given.iter().filter(|(_, ty, _)| is_vector(ty)).map(|(name, ..)| *name));
        walk_exprs(&self.callable.function.body, &mut |expr| match &expr.kind {
            ExprKind::Binary(BinaryOp::Eq, rank, one) if matches!(one.kind, ExprKind::Int(1)) => {
                self.vectors.extend(rank.as_call().filter(|call| call.name() == "dim").and_then(receiver));
            }
            _ if let Some((tensor, axis)) = axis_of(expr) => {
                let rank = self.ranks.entry(tensor).or_default();
                *rank = least_rank(axis).max(*rank);
            }
            ExprKind::Call(call) if self.callable.unit.dialect.names.factories.has(call.name()) => {
                let length = match call.args.first().map(|shape| (shape, &shape.kind)) {
                    Some((_, ExprKind::List(sizes))) => sizes.first().filter(|_| sizes.len() == 1),
                    shape => shape.map(|(shape, _)| shape),
                };
                self.lengths.extend(length.and_then(Expr::as_name));
            }
            _ => {}
        });
    }

    fn read_assignments(&mut self) {
        let (dialect, mut written) = (&self.callable.unit.dialect, vec![]);
        walk_stmts(&self.callable.function.body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare { name, value, .. } => written.push((stmt, name.as_str(), None, value.as_ref())),
            StmtKind::Expr(Expr { kind: ExprKind::Assign { target, op, value }, .. }) => {
                written.extend(target.as_name().map(|name| (stmt, name, *op, Some(&**value))));
            }
            _ => {}
        });
        written.sort_by_key(|(stmt, .., value)| value.map_or(stmt.span, |value| value.span));
        let mut types: FxHashMap<&str, &str> = self.given.iter().map(|(name, ty, _)| (*name, *ty)).collect();
        for (stmt, name, op, value) in written {
            if let StmtKind::Declare { ty, .. } = &stmt.kind {
                types.insert(name, ty);
            }
            let Some(value) = value else { continue };
            let ty = types.get(name).copied().unwrap_or_default();
            let (own, old) = (self.number(value), self.variable(name, value));
            let mut number = match op {
                // It is most likely multiplied in a loop, by one size after another.
                Some(BinaryOp::Mul) if own.magnitude == Magnitude::Size => Number::ROWS,
                Some(op) => old.combined(op, own),
                None => own,
            };
            number.width = match (identifiers(ty).any(|word| word == "auto"), &stmt.kind) {
                (true, StmtKind::Declare { .. }) => own.width,
                (true, _) => old.width,
                (false, _) => Width::of(dialect, ty),
            };
            let narrow_type = Some(ty).filter(|ty| dialect.is_narrow(ty));
            self.by_name.entry(name).or_default().push(self.assignments.len());
            self.assignments.push(Assignment { name, value, stmt, narrow_type, number });
        }
    }

    /// The last assignment to `name` before `place`.
    pub fn assignment(&self, name: &str, place: &Expr) -> Option<&Assignment<'p>> {
        let own = self.by_name.get(name)?.iter().map(|at| &self.assignments[*at]);
        own.rev().find(|it| it.value.span.end <= place.span.start)
    }

    /// The declared type of a parameter, a field or a 32-bit variable.
    pub fn type_of(&self, name: &str, place: &Expr) -> Option<&'p str> {
        let given = || self.given.iter().find(|(own, ..)| *own == name).map(|(_, ty, _)| *ty);
        self.assignment(name, place).map_or_else(given, |it| it.narrow_type)
    }

    fn variable(&self, name: &str, place: &Expr) -> Number {
        let held =
            |it: &Assignment| if it.narrow_type.is_some() { it.number.held_in(Width::Narrow) } else { it.number };
        let given = self.given.iter().find(|(own, ..)| *own == name).map(|(.., number)| *number);
        // A macro may be defined before the variables that it names.
        let later = || Some(held(&self.assignments[*self.by_name.get(name)?.last()?]));
        let number = self.assignment(name, place).map(held).or(given).or_else(later).unwrap_or(Number::UNKNOWN);
        let is_length =
            number.magnitude == Magnitude::Given && number.width == Width::Wide && self.lengths.contains(&name);
        if is_length { Number::ROWS } else { number }
    }

    /// The call that `expr` is, or that its variable was last given.
    fn as_call<'e>(&'e self, expr: &'e Expr) -> Option<&'e Call> {
        expr.as_name().and_then(|name| self.assignment(name, expr)).map_or(expr, |it| it.value).as_call()
    }

    pub fn number(&self, expr: &Expr) -> Number {
        match &expr.kind {
            ExprKind::Name(name) => self.variable(name, expr),
            ExprKind::Int(value) => Number::CONSTANT.with(Width::of_literal(*value, expr)),
            ExprKind::Cast(ty, inner) => self.number(inner).held_in(Width::of(&self.callable.unit.dialect, ty)),
            ExprKind::Choice { then, otherwise, .. } => self.number(then).either(self.number(otherwise)),
            ExprKind::Index(list, _) if self.as_call(list).is_some_and(|call| call.name() == "sizes") => {
                self.size(expr)
            }
            ExprKind::Binary(op, left, right) if !op.is_comparison() => {
                self.number(left).combined(*op, self.number(right))
            }
            ExprKind::Call(call) => self.result(expr, call),
            _ => Number::UNKNOWN,
        }
    }

    fn size(&self, expr: &Expr) -> Number {
        Number::size(axis_of(expr).and_then(|(tensor, _)| self.ranks.get(tensor).copied()).unwrap_or(1))
    }

    fn result(&self, expr: &Expr, call: &Call) -> Number {
        let dialect = &self.callable.unit.dialect;
        let is_users =
            |axis: &Expr| axis.as_name().and(self.as_call(axis)).is_some_and(|it| it.name() == "maybe_wrap_dim");
        let is_vector = || receiver(call).is_some_and(|tensor| self.vectors.contains(&tensor));
        let width = call.type_args.first().map(|ty| Width::of(dialect, ty));
        match (call.name(), &call.args[..]) {
            ("numel", []) if self.is_small(call) => Number::size(1),
            ("numel", []) | ("multiply_integers", _) => Number::TOTAL,
            ("size_to_dim_" | "size_from_dim_", _) => Number::ROWS,
            // Along an axis that the user chooses, the tensor may well have no other.
            ("size", [axis]) if is_users(axis) => Number::ROWS,
            ("size", [_]) if is_vector() && !self.is_small(call) => Number::TOTAL,
            ("size", [_]) if self.is_narrow_accessor(call) => self.size(expr).with(Width::Narrow),
            ("size", [_]) => self.size(expr),
            ("sizeof", _) => Number::CONSTANT,
            ("item", []) if width == Some(Width::Wide) => Number::GIVEN,
            (name, [count, block]) if dialect.names.rounding_divisions.has(name) => {
                let (count, block) = (self.number(count), self.number(block));
                let width = width.unwrap_or(count.width.max(block.width));
                count.held_in(width).combined(BinaryOp::Div, Number::UNKNOWN).with(width)
            }
            _ => Number::UNKNOWN,
        }
    }

    fn is_narrow_accessor(&self, size: &Call) -> bool {
        self.given.iter().any(|(name, ty, _)| receiver(size) == Some(name) && ty.contains("Accessor32<"))
    }

    /// Whether the tensor that `count` measures has one element for each row of another, or is given to a function that refuses a large one.
    fn is_small(&self, count: &Call) -> bool {
        let names = &self.callable.unit.dialect.names;
        let mut limiting = self.sites.iter().filter(|site| names.size_limiters.has(site.callee));
        receiver(count).is_some_and(|tensor| {
            names.offset_tables.has(tensor)
                || limiting.any(|site| site.args.iter().any(|it| it.as_name() == Some(tensor)))
        })
    }

    /// The text of `expr` without layout, and that of each number which it only copies or casts.
    pub fn spellings<'e>(&'e self, expr: &'e Expr) -> impl Iterator<Item = String> {
        const MAX_COPIES: usize = 8;
        let source = |expr: &&'e Expr| match &expr.kind {
            ExprKind::Cast(_, inner) => Some(&**inner),
            ExprKind::Name(name) => self.assignment(name, expr).map(|it| it.value),
            _ => None,
        };
        std::iter::successors(Some(expr), source)
            .take(MAX_COPIES)
            .map(|it| squeeze(self.callable.unit.file.slice(it.span)))
    }
}
