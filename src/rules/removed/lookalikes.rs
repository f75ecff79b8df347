//! Statements that end a function as a check does, and whose going lets no new input in.

use super::version::Version;
use crate::base::finding::Property;
use crate::base::source::squeeze;
use crate::library::checks::{called, fails, guard_of, may_check, property_of};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_stmts};

/// `check` is a statement of `old` whose condition `new` does not enforce.
pub fn why_no_check_is_lost(old: Version, new: Version, check: &Stmt) -> Option<&'static str> {
    Some(match () {
        () if gives_an_answer(old, check) => "the branch gave an answer, and refused no input",
        () if was_one_of_the_cases(old, new, check) => {
            "the function handles other cases now, and still refuses the rest"
        }
        () if passed_on_a_status(old, new, check) => "it passed on the status of a step that is gone or changed",
        () if is_made_by_another_call(old, new, check) => "a call that is named like a check takes its place",
        () => return None,
    })
}

/// The `false` of a function that says what is supported, or that compares fields, is its answer and no refusal. Nor
/// is a result that a branch works out for a special case, unless that case is an input with nothing in it.
fn gives_an_answer(old: Version, check: &Stmt) -> bool {
    let StmtKind::If { test, then, .. } = &check.kind else { return false };
    let dialect = old.program.dialect();
    let Some(exit @ Stmt { kind: StmtKind::Return(Some(result)), .. }) = then.last() else { return false };
    if matches!(result.kind, ExprKind::Bool(_)) {
        let name = old.callable.function.name.to_lowercase();
        return name.contains("support") || name == "operator==" && property_of(dialect, test) == Property::Other;
    }
    !fails(dialect, exit) && !result.variables().is_empty() && !test.any(asks_for_nothing)
}

/// Whether the test is true of a value that is missing, empty or not positive.
fn asks_for_nothing(test: &Expr) -> bool {
    let is_nothing = |value: &Expr| matches!(value.kind, ExprKind::Int(0) | ExprKind::Null);
    match &test.kind {
        ExprKind::Binary(BinaryOp::Eq | BinaryOp::Le | BinaryOp::In, left, right) => {
            is_nothing(left) || is_nothing(right)
        }
        ExprKind::Binary(BinaryOp::Lt, _, limit) => matches!(limit.kind, ExprKind::Int(_)),
        ExprKind::Unary(UnaryOp::Not, _) => true,
        ExprKind::Call(call) => call.name().to_lowercase().contains("empty"),
        _ => false,
    }
}

/// Whether it is the last case before an `else` that fails, and that failure is still the last `else`.
fn was_one_of_the_cases(old: Version, new: Version, check: &Stmt) -> bool {
    let dialect = old.program.dialect();
    let refusal = |version: Version, stmt: &Stmt| match &stmt.kind {
        StmtKind::If { otherwise, .. } => {
            otherwise.last().filter(|it| fails(dialect, it)).map(|it| version.code(it.span))
        }
        _ => None,
    };
    let (own, mut is_kept) = (refusal(old, check), false);
    walk_stmts(&new.callable.function.body, &mut |stmt| is_kept |= own.is_some() && refusal(new, stmt) == own);
    let is_chained = |outer: &&Stmt| matches!(&outer.kind, StmtKind::If { otherwise, .. } if otherwise.len() == 1 && otherwise[0].span == check.span);
    is_kept && old.around(check).iter().any(is_chained)
}

/// A status is lost only where its call stays and the test goes.
fn passed_on_a_status(old: Version, new: Version, check: &Stmt) -> bool {
    let step = |version: Version, stmt: &Stmt| {
        called(stmt).filter(|call| call.name().contains("_OK") || call.name().ends_with("IF_ERROR"))?;
        Some(version.tests_of(stmt).last()?.as_call()?.name().to_owned())
    };
    let names = &old.program.dialect().names;
    let Some(own) = step(old, check).filter(|name| !names.checkers.has(name)) else { return false };
    let [before, after] = [old, new].map(|version| {
        let mut steps = vec![];
        walk_stmts(&version.callable.function.body, &mut |stmt| steps.extend(step(version, stmt)));
        steps
    });
    let count = |steps: &[String]| steps.iter().filter(|name| **name == own).count();
    let is_replaced = after.iter().any(|name| !before.contains(name)) && !new.callable.mentions(&own);
    count(&after) >= count(&before) || is_replaced
}

/// Whether a new call, whose body says nothing, has the same condition, or is the same helper with renamed values.
fn is_made_by_another_call(old: Version, new: Version, check: &Stmt) -> bool {
    let (dialect, old_text) = (old.program.dialect(), squeeze(old.callable.text()));
    let Some(call) = called(check) else { return false };
    let tests: Vec<String> = old.tests_of(check).iter().map(|test| old.code(test.span)).collect();
    let is_helper = guard_of(dialect, call).is_none();
    let has_lost_value = call.args.iter().flat_map(Expr::variables).any(|name| !new.reads(name));
    let mut is_made = false;
    walk_stmts(&new.callable.function.body, &mut |stmt| {
        let Some(other) = called(stmt).filter(|_| may_check(dialect, stmt) && new.is_missing_from(&old_text, stmt))
        else {
            return;
        };
        let is_unknown = guard_of(dialect, other).is_none();
        let has_tests = tests.iter().all(|test| other.args.iter().any(|it| new.code(it.span) == *test));
        is_made |= is_unknown
            && (has_tests && !other.name().contains("DCHECK")
                || is_helper && has_lost_value && other.name() == call.name());
    });
    is_made
}
