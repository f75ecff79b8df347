//! A proper check with the test and the message of an assertion, to stand in its place.

use super::remedy::{NewCheck, Placement};
use crate::base::source::{Span, mentions, one_line};
use crate::library::checks::{as_check, called, guard_of};
use crate::library::dialect::Failure;
use crate::program::{Callable, Unit};
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_blocks};

/// How many statements on each side of an assertion may belong to its run, so that the cost stays linear.
const MAX_RUN: usize = 16;

/// The end of a comparing macro's name, its operator, and the opposite one.
const COMPARISONS: [(&str, &str, &str); 6] = [
    ("_EQ", "==", "!="),
    ("_NE", "!=", "=="),
    ("_LT", "<", ">="),
    ("_LE", "<=", ">"),
    ("_GT", ">", "<="),
    ("_GE", ">=", "<"),
];

/// `None` unless `stmt` is an assertion that has its lines to itself, and streams no message.
pub fn in_place_of(unit: &Unit, stmt: &Stmt) -> Option<Placement> {
    let (file, call, assertion) = (&unit.file, called(stmt)?, as_check(&unit.dialect, stmt)?);
    // The statement itself may end on the next line, if it lacks its semicolon.
    let whole = stmt.exprs().into_iter().find(|expr| expr.as_call().is_some())?.span;
    let (lines, text) = (file.whole_lines(whole), |expr: &Expr| one_line(file.slice(expr.span)));
    let stands_alone = file.slice(lines).trim().trim_end_matches(';') == file.slice(whole);
    if !stands_alone || guard_of(&unit.dialect, call)?.failure != Some(Failure::Aborts) {
        return None;
    }
    let (condition, negated, mut values) = match assertion.tests[..] {
        [test] if unit.dialect.names.plain_assertions.has(call.name()) => {
            let negated = match &test.kind {
                ExprKind::Unary(UnaryOp::Not, inner) => text(inner),
                _ => format!("!({})", text(test)),
            };
            (text(test), negated, printable(test).into_iter().map(text).collect::<Vec<_>>())
        }
        [left, right]
            if ![left, right].iter().any(|it| matches!(it.kind, ExprKind::Binary(..) | ExprKind::Choice { .. })) =>
        {
            let (_, holds, fails) = COMPARISONS.iter().find(|(end, ..)| call.name().ends_with(end))?;
            let values = [left, right].into_iter().filter(|it| !matches!(it.kind, ExprKind::Int(_) | ExprKind::Null));
            let [condition, negated] =
                [holds, fails].map(|operator| format!("{} {operator} {}", text(left), text(right)));
            (condition, negated, values.map(text).collect())
        }
        _ => return None,
    };
    values.dedup();
    let message: Vec<&str> = assertion.message.iter().map(|part| file.slice(part.span)).collect();
    // It is no longer the library's fault.
    let is_kept = !message.is_empty() && !message.iter().any(|part| mentions(part, "bug"));
    Some(Placement {
        own_message: is_kept.then(|| message.join(", ")),
        ..Placement::new(lines, file.indent_at(stmt.span.start), NewCheck { condition, negated, values, simple: None })
    })
}

/// The checks for the other assertions in the run of checks and declarations that has the one on `lines`. Past a
/// declaration, only those that explain themselves and test a parameter belong to it.
pub fn run_around(callable: Callable, lines: Span) -> Vec<Placement> {
    let mut run = vec![];
    walk_blocks(if lines.is_empty() { &[] } else { &callable.function.body }, &mut |block| {
        if let Some(own) = block.iter().position(|stmt| (lines.start..lines.end).contains(&stmt.span.start)) {
            // Two variables may differ in sign, which only a comparing macro hides.
            let check = |stmt: &Stmt| {
                let is_signed = called(stmt)?.args.iter().any(|it| matches!(it.kind, ExprKind::Int(_)));
                let is_plain = callable.unit.dialect.names.plain_assertions.has(called(stmt)?.name());
                in_place_of(callable.unit, stmt).filter(|_| is_plain || is_signed)
            };
            for side in [
                Vec::from_iter(block[..own].iter().rev().take(MAX_RUN)),
                Vec::from_iter(block[own + 1..].iter().take(MAX_RUN)),
            ] {
                let adjoining: Vec<Placement> = side.iter().copied().map_while(check).collect();
                let is_in_run = |stmt: &&&Stmt| {
                    matches!(stmt.kind, StmtKind::Declare { .. }) || as_check(&callable.unit.dialect, stmt).is_some()
                };
                let is_of_parameter = |it: &Placement| {
                    it.own_message.is_some()
                        && callable.function.params.iter().any(|param| mentions(&it.check.condition, &param.name))
                };
                let farther = side[adjoining.len()..].iter().take_while(is_in_run).filter_map(|stmt| check(stmt));
                run.extend(adjoining.into_iter().chain(farther.filter(is_of_parameter)));
            }
        }
    });
    run
}

/// The sizes and dtypes that `test` compares, and the variables that it compares with a number.
fn printable(test: &Expr) -> Vec<&Expr> {
    let is_accessor = |call: &Call| {
        ["dim", "dims", "size", "sizes", "dim_size", "numel", "NumElements", "scalar_type", "dtype"]
            .contains(&call.name())
    };
    match &test.kind {
        ExprKind::Binary(op, left, right)
            if op.is_comparison() && left.as_name().is_some() && matches!(right.kind, ExprKind::Int(_)) =>
        {
            vec![left]
        }
        ExprKind::Binary(op, left, right) if op.is_comparison() || matches!(op, BinaryOp::And | BinaryOp::Or) => {
            [printable(left), printable(right)].concat()
        }
        ExprKind::Call(call) if is_accessor(call) => vec![test],
        _ => vec![],
    }
}
