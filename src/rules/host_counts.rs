//! How large the numbers of a host function can be, and which of them it hands to a kernel.

use rustc_hash::FxHashMap;

use crate::base::source::Span;
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, StmtKind, unqualified, walk_exprs, walk_stmts};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Magnitude {
    Other,
    /// One size of a tensor. The others are rarely all 1, so it stays within 32 bits.
    Size,
    /// A 64-bit parameter. If it is divided into blocks, it is the number of elements of a launch.
    Given,
    /// A number of elements divided by that of a block.
    Blocks,
    /// As large as a tensor's number of elements.
    Count,
}

pub struct Host<'p> {
    program: &'p Program,
    callable: Callable<'p>,
    magnitudes: FxHashMap<&'p str, Magnitude>,
    /// The variables that a user's axis was wrapped into.
    axes: Vec<&'p str>,
    /// Its calls and those of the macros that it uses, each with its place in the function.
    calls: Vec<(&'p Call, Span)>,
}

pub fn launches(callable: Callable) -> bool {
    let mut found = callable.function.mentions.iter().any(|name| callable.unit.dialect.names.launchers.has(name));
    walk_exprs(&callable.function.body, &mut |expr| {
        found |= expr.as_call().is_some_and(|call| !call.launch.is_empty())
    });
    found
}

fn rounds_up(call: &Call) -> bool {
    ["ceil_div", "div_round_up", "CeilDiv"].contains(&call.name()) && call.args.len() == 2
}

fn calls_of(callable: Callable<'_>) -> Vec<(&Call, Span)> {
    let (unit, mut calls) = (callable.unit, vec![]);
    // A macro that the function defines names the function's variables.
    let macros: Vec<_> = unit.module.macros.iter().filter(|it| callable.function.span.contains(it.span)).collect();
    walk_exprs(&callable.function.body, &mut |expr| {
        let Some(call) = expr.as_call() else { return };
        calls.push((call, expr.span));
        if let Some(used) = macros.iter().rfind(|it| it.name == call.name() && it.span.end <= expr.span.start) {
            walk_exprs(used.body(&unit.file), &mut |inner| calls.extend(inner.as_call().map(|it| (it, expr.span))));
        }
    });
    calls
}

impl<'p> Host<'p> {
    pub fn of(program: &'p Program, callable: Callable<'p>) -> Self {
        let (dialect, calls) = (&callable.unit.dialect, calls_of(callable));
        let wide = callable.function.params.iter().filter(|param| dialect.is_wide(&param.ty));
        let magnitudes = wide.map(|param| (param.name.as_str(), Magnitude::Given)).collect();
        let mut host = Self { program, callable, magnitudes, axes: vec![], calls };
        let mut definitions = vec![];
        walk_stmts(&callable.function.body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare { name, ty, value: Some(value), .. } => {
                definitions.push((name.as_str(), value, dialect.is_narrow(ty), false))
            }
            StmtKind::Expr(Expr {
                kind: ExprKind::Assign { target, op: op @ (None | Some(BinaryOp::Mul)), value },
                ..
            }) => {
                definitions.extend(target.as_name().map(|name| (name, &**value, false, op.is_some())));
            }
            _ => {}
        });
        definitions.sort_by_key(|(_, value, ..)| value.span);
        let mut narrow = vec![];
        for (name, value, is_narrow, is_multiplied) in definitions {
            host.axes.extend(value.as_call().filter(|call| call.name() == "maybe_wrap_dim").map(|_| name));
            narrow.extend(is_narrow.then_some(name));
            let magnitude = match host.magnitude(value) {
                Magnitude::Size if is_multiplied => Magnitude::Count,
                own => own,
            };
            // What is narrowed is reported there, and not again.
            let is_cut = magnitude == Magnitude::Count && narrow.contains(&name);
            host.magnitudes.insert(name, if is_cut { Magnitude::Other } else { magnitude });
        }
        host
    }

    /// Whether the tensor whose elements `numel` counts is given to a function that refuses a large one.
    fn is_limited_by_callee(&self, numel: &Call) -> bool {
        let ExprKind::Member { base, .. } = &numel.callee.kind else { return false };
        let names = &self.callable.unit.dialect.names;
        let mut limiting = self.calls.iter().filter(|(call, _)| names.size_limiters.has(call.name()));
        base.as_name()
            .is_some_and(|tensor| limiting.any(|(call, _)| call.args.iter().any(|it| it.as_name() == Some(tensor))))
    }

    pub fn is_count(&self, expr: &Expr) -> bool {
        self.magnitude(expr) == Magnitude::Count
    }

    fn magnitude(&self, expr: &Expr) -> Magnitude {
        use Magnitude::*;
        match &expr.kind {
            ExprKind::Name(name) => self.magnitudes.get(name.as_str()).copied().unwrap_or(Other),
            ExprKind::Cast(ty, inner) if !self.callable.unit.dialect.is_narrow(ty) => self.magnitude(inner),
            ExprKind::Call(call) => match (call.name(), &call.args[..]) {
                ("numel", []) if self.is_limited_by_callee(call) => Size,
                ("numel", []) | ("size_to_dim_" | "size_from_dim_" | "multiply_integers", _) => Count,
                // Along an axis that the user chooses, the tensor may well have no other.
                ("size", [axis]) if axis.as_name().is_some_and(|name| self.axes.contains(&name)) => Count,
                ("size", [_]) => Size,
                (_, [count, _]) if rounds_up(call) && matches!(self.magnitude(count), Given | Count) => Blocks,
                _ => Other,
            },
            ExprKind::Binary(op, left, right) => match (op, self.magnitude(left), self.magnitude(right)) {
                (BinaryOp::Mul, Size, Size) | (BinaryOp::Mul, Blocks, _) | (BinaryOp::Mul, _, Blocks) => Count,
                (BinaryOp::Add | BinaryOp::Mul, a, b) => a.max(b),
                (BinaryOp::Sub, a, _) => a,
                (BinaryOp::Div, Given | Count, Other) => Blocks,
                // It is the product of the other sizes.
                (BinaryOp::Div, Count, Size) => Count,
                _ => Other,
            },
            _ => Other,
        }
    }

    /// The calls that launch a kernel, or that lead to one: the name of the callee, its arguments, and the place.
    pub fn starts(&self) -> impl Iterator<Item = (&'p str, &'p [Expr], Span)> {
        let (unit, is_launcher) = (self.callable.unit, launches(self.callable));
        self.calls.iter().filter_map(move |&(call, site)| {
            if let (true, [kernel, _, _, _, _, passed @ ..]) =
                (unit.dialect.names.launch_calls.has(call.name()), &call.args[..])
            {
                return Some((unqualified(kernel.as_name().unwrap_or_default()), passed, site));
            }
            let name = self.callable.function.unaliased(call.name());
            let is_kernel = |callee: &Callable| launches(*callee) || callee.is_constructor() && is_launcher;
            let starts = !call.launch.is_empty()
                || unit.dialect.names.launchers.has(name)
                || self.program.visible(unit, name).iter().any(is_kernel);
            starts.then_some((name, &call.args[..], site))
        })
    }

    pub fn is_launched(&self, name: &str) -> bool {
        self.starts().any(|(_, args, _)| args.iter().any(|arg| arg.as_name() == Some(name)))
    }
}
