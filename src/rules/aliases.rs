//! A check that compares two variables which hold one value. `ineffective-check` reports it.

use rustc_hash::FxHashMap;

use super::candidate::{Candidate, about_check};
use super::ineffective::SELF_COMPARISON;
use super::rule::Hazard;
use crate::base::finding::Confidence;
use crate::base::source::squeeze;
use crate::library::checks::Check;
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind, UnaryOp, walk_exprs, walk_stmts};

static ALIASED: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "this check compares a value with its own copy",
    consequence: "Both sides are computed in the same way from the same value, so they are always equal. One of the variables was meant to come from another value.",
    ..SELF_COMPARISON
};

/// The local variables that are given a value once, and are computed with no effect from variables that never change.
fn constants<'p>(callable: Callable<'p>) -> FxHashMap<&'p str, &'p Expr> {
    let (body, dialect) = (&callable.function.body, &callable.unit.dialect);
    let (mut values, mut changed) = (FxHashMap::default(), vec![]);
    walk_stmts(body, &mut |stmt| {
        if let StmtKind::Declare { name, value: Some(value), .. } = &stmt.kind {
            changed.extend(values.insert(name.as_str(), value).map(|_| name.as_str()));
        }
    });
    walk_exprs(body, &mut |expr| match &expr.kind {
        ExprKind::Assign { target, .. } | ExprKind::Unary(UnaryOp::AddressOf, target) => {
            changed.extend(target.variables())
        }
        // Code with no contract may change what it is given.
        ExprKind::Call(call) if !dialect.has_contract(call.name()) || call.name().ends_with('_') => {
            changed.extend(expr.variables())
        }
        _ => {}
    });
    values.retain(|name, value| {
        let sources = value.variables();
        !sources.is_empty() && sources.iter().chain([name]).all(|it| !changed.contains(it))
    });
    values
}

/// The text of `expr`, with each constant replaced by its value.
fn resolved(callable: Callable, constants: &FxHashMap<&str, &Expr>, expr: &Expr) -> String {
    let text = &callable.unit.file.text;
    let mut uses = vec![];
    expr.walk(&mut |part| {
        uses.extend(part.as_name().and_then(|name| constants.get(name)).map(|value| (part.span, *value)))
    });
    uses.sort_by_key(|(span, _)| *span);
    let (mut written, mut from) = (String::new(), expr.span.start);
    for (span, value) in uses {
        if from <= span.start && span.end <= expr.span.end && value.span.end <= expr.span.start {
            written += &(text[from..span.start].to_owned() + &resolved(callable, constants, value));
            from = span.end;
        }
    }
    squeeze(&(written + &text[from..expr.span.end]))
}

pub fn inspect(_: &Program, callable: Callable, checks: &[Check]) -> Vec<Candidate> {
    let mut known = None;
    let mut is_aliased = |test: &&Expr| {
        let ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, left, right) = &test.kind else { return false };
        let constants = known.get_or_insert_with(|| constants(callable));
        let [own, other] = [left, right].map(|side| side.variables());
        // `x.size(0) == rows` after `rows = x.size(0)` is a common way to state a shape, and no mistake.
        let is_pair =
            own.len() == 1 && other.len() == 1 && own != other && left.as_name().is_some() == right.as_name().is_some();
        is_pair && resolved(callable, constants, left) == resolved(callable, constants, right)
    };
    let tests = checks.iter().flat_map(|check| check.tests.iter().copied());
    tests.filter(&mut is_aliased).map(|test| about_check(&ALIASED, callable, test.span, Some(test))).collect()
}
