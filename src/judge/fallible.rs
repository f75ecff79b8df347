//! Looks from a cited statement on for an operation that can fail on the kind of value that a condition is about.
//!
//! The rules know what a use needs only where the library's data says so. This knows less, so it never proposes a
//! condition. It only shows that a proposed one would protect a real use of the value.

use super::condition::statement_at;
use crate::base::finding::{Location, Property};
use crate::base::source::{Language, Span};
use crate::library::checks::as_check;
use crate::program::Callable;
use crate::program::conditions::{Condition, subjects};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind, UnaryOp, walk_stmts};

/// Functions that pair up sequences, or take an element of one.
const TAKES_SEQUENCES: &str = "zip map min max front back pop pop_back next reduce copy copy_n memcpy transform equal";
/// Functions that take a count, a size or a position.
const TAKES_COUNTS: &str = "range irange resize reserve memcpy memset malloc at dim dim_size size Dims reshape";
/// Functions that read raw memory as some type.
const TAKES_MEMORY: &str = "data_ptr const_data_ptr mutable_data_ptr data GetTensorData flat astype view";

/// A place, the variables that are set there, and what they are set from.
type Definition<'p> = (Span, Vec<&'p str>, &'p Expr);

/// In order.
fn definitions(callable: Callable<'_>) -> Vec<Definition<'_>> {
    let mut definitions = vec![];
    walk_stmts(&callable.function.body, &mut |stmt| {
        definitions.extend(match &stmt.kind {
            StmtKind::Declare { name, value: Some(value), .. } => Some((stmt.span, vec![name.as_str()], value)),
            StmtKind::ForEach { target, source, .. } => Some((stmt.span, target.variables(), source)),
            StmtKind::Loop { test: Some(test), step: Some(step), .. } => Some((test.span, step.variables(), test)),
            StmtKind::Expr(Expr { kind: ExprKind::Assign { target, value, .. }, .. }) => {
                Some((stmt.span, target.variables(), &**value))
            }
            _ => None,
        });
    });
    definitions.sort_by_key(|(span, ..)| *span);
    definitions
}

/// `own`, and the variables that are computed from them before `offset`.
fn dependents(own: &[String], definitions: &[Definition], offset: usize) -> Vec<String> {
    let mut names = own.to_vec();
    for (_, targets, value) in definitions.iter().take_while(|(span, ..)| span.start < offset) {
        if depends(value, &names) {
            names.extend(targets.iter().filter(|name| !["self", "this"].contains(name)).map(|name| (*name).to_owned()));
        }
    }
    names
}

fn depends(expr: &Expr, names: &[String]) -> bool {
    expr.any(|part| matches!(&part.kind, ExprKind::Name(name) | ExprKind::Member { name, .. } if names.contains(name)))
}

/// Whether `expr` itself, and not a part of it, can fail for a bad `property` of a value that `is_affected`.
fn can_fail(expr: &Expr, property: Property, is_affected: &dyn Fn(&Expr) -> bool) -> bool {
    use Property::*;
    let is_about_sizes = matches!(property, Rank | Shape | Size | Empty);
    let is_about_numbers = is_about_sizes || matches!(property, Range | Zero | Index | Overflow | Other);
    let is_about_memory = matches!(property, Dtype | Device | Layout);
    match &expr.kind {
        ExprKind::Member { base, .. } | ExprKind::Unary(UnaryOp::Deref, base) => property == Null && is_affected(base),
        ExprKind::Index(base, index) => {
            (is_about_sizes || property == Null) && is_affected(base) || is_about_numbers && is_affected(index)
        }
        ExprKind::Binary(BinaryOp::Div | BinaryOp::RealDiv | BinaryOp::Mod | BinaryOp::Shl, _, right)
        | ExprKind::Assign { op: Some(BinaryOp::Div | BinaryOp::RealDiv | BinaryOp::Mod), value: right, .. } => {
            is_about_numbers && is_affected(right)
        }
        ExprKind::Assign { target, value, .. } => {
            matches!(target.kind, ExprKind::List(_)) && (is_about_sizes || property == Null) && is_affected(value)
        }
        ExprKind::Cast(_, value) => (is_about_memory || matches!(property, Range | Overflow)) && is_affected(value),
        ExprKind::Call(call) => {
            let is_among = |names: &str| names.split(' ').any(|name| name == call.name());
            let takes_it = is_about_sizes && (is_among(TAKES_SEQUENCES) || is_among(TAKES_MEMORY))
                || is_about_numbers && is_among(TAKES_COUNTS)
                || is_about_memory && is_among(TAKES_MEMORY);
            takes_it && is_affected(expr)
        }
        _ => false,
    }
}

/// The first operation, in the statement at `offset` or the rest of its block, that one of `parts` would protect.
pub fn fallible_use(callable: Callable, parts: &[Condition], offset: usize) -> Option<Location> {
    let (dialect, (block, at), mut found) = (&callable.unit.dialect, statement_at(callable, offset), vec![]);
    let definitions = definitions(callable);
    for part in parts {
        let (property, own) = (part.property(dialect), subjects(callable, &part.expr));
        // An object of the wrong type fails where None would.
        let is_type_test = part.expr.any(|it| it.as_call().is_some_and(|call| call.name() == "isinstance"));
        let property = if is_type_test && property == Property::Other { Property::Null } else { property };
        walk_stmts(&block[at..], &mut |stmt| {
            // What is computed from a value is not null along with it.
            let names =
                if property == Property::Null { own.clone() } else { dependents(&own, &definitions, stmt.span.start) };
            let is_affected = |expr: &Expr| match (&expr.kind, property) {
                (ExprKind::Name(name) | ExprKind::Member { name, .. }, Property::Null) => names.contains(name),
                (_, Property::Null) => dialect.language == Language::Cpp && depends(expr, &names),
                _ => depends(expr, &names),
            };
            for expr in stmt.exprs().into_iter().filter(|_| as_check(dialect, stmt).is_none()) {
                expr.walk(&mut |inner| found.extend(can_fail(inner, property, &is_affected).then_some(inner.span)));
            }
        });
    }
    found.into_iter().min().map(|span| Location::new(&callable.unit.file, span))
}
