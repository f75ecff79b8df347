//! `unchecked-count`.

use super::candidate::{Candidate, about_check};
use super::remedy::{Demand, GuardPlan, NewCheck, Placement, Quantity, Remedy, Simple};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom, Violation};
use crate::base::source::Span;
use crate::library::checks::Check;
use crate::program::{Callable, Program, Reach};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind, walk_exprs, walk_stmts};

pub static RULE: Rule = Rule {
    id: "unchecked-count",
    summary: "The length of a window attribute is checked, and the sign of its sizes never is.",
    page: "\
A kernel that slides a window needs each of the window's sizes to be positive. The rule is quiet
if the constructor, another method or a helper compares the sizes with zero.

Reported:

    OP_REQUIRES(ctx, ksize_.size() == 4, errors::InvalidArgument(\"ksize needs four sizes\"));

Instead:

    OP_REQUIRES(ctx, ksize_.size() == 4, errors::InvalidArgument(\"ksize needs four sizes\"));
    for (int size : ksize_) {
      OP_REQUIRES(ctx, size > 0, errors::InvalidArgument(\"ksize must be positive\"));
    }",
};

const UNSIGNED: Hazard = Hazard {
    violation: Violation::Insufficient,
    symptom: Symptom::UnexpectedBehavior,
    headline: "the length of this window is checked, and its sizes may be zero or negative",
    consequence: "Neither the constructor nor another method of the kernel compares the window's sizes with anything. A window that is empty or negative gives an output shape that the loops do not fit.",
    ..Hazard::missing(&RULE, Property::Range, Confidence::Medium)
};

pub fn inspect(program: &Program, callable: Callable, checks: &[Check]) -> Vec<Candidate> {
    let names = &program.dialect().names;
    let window_of = |check: &Check<'_>| {
        let ExprKind::Binary(BinaryOp::Eq, length, _) = &check.tests.first()?.kind else { return None };
        let ExprKind::Member { base, name, .. } = &length.as_call()?.callee.kind else { return None };
        base.as_name().filter(|window| name == "size" && names.windows.has(window)).map(str::to_owned)
    };
    if !callable.is_constructor() || checks.iter().all(|check| window_of(check).is_none()) {
        return vec![];
    }
    let mut methods = callable.unit.callables().filter(|other| other.function.class == callable.function.class);
    if program.reach(callable) != Reach::Entry || methods.any(|method| bounds_window(program, method, 0)) {
        return vec![];
    }
    let report = |check: &Check| {
        let mut found = about_check(&UNSIGNED, callable, check.stmt.span, check.tests.first().copied());
        let window = window_of(check)?;
        let condition = program.dialect().templates.get("all_positive")?.replace("{0}", &window);
        let subject = format!("each size in {}", window.trim_end_matches('_'));
        let simple = Some(Simple { subject, quantity: Quantity::Value, demand: Demand::AtLeast(1) });
        let new = NewCheck { negated: format!("!{condition}"), condition: condition.clone(), values: vec![], simple };
        let (file, stmt) = (&callable.unit.file, check.stmt.span);
        let next_line = file.whole_lines(stmt).end;
        let placement = Placement::new(Span::new(next_line, next_line), file.indent_at(stmt.start), new);
        found.remedies.push(Remedy::Guard(GuardPlan { condition, placements: vec![placement] }));
        Some(found)
    };
    checks.iter().filter_map(report).collect()
}

/// Whether `callable`, or a helper that it hands a window to, orders the sizes of one against something.
fn bounds_window(program: &Program, callable: Callable, depth: usize) -> bool {
    const MAX_DEPTH: usize = 2;
    let is_window =
        |expr: &Expr| expr.any(|part| part.as_name().is_some_and(|name| program.dialect().names.windows.has(name)));
    let is_order = |expr: &Expr| {
        matches!(expr.kind, ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge | BinaryOp::Lt | BinaryOp::Le, ..))
    };
    let is_sign_test =
        |expr: &Expr| is_order(expr) && expr.children().iter().any(|side| matches!(side.kind, ExprKind::Int(0 | 1)));
    let mut found = false;
    walk_stmts(&callable.function.body, &mut |stmt| {
        if let StmtKind::ForEach { source, body, .. } = &stmt.kind
            && is_window(source)
        {
            walk_exprs(body, &mut |expr| found |= is_sign_test(expr));
        }
    });
    walk_exprs(&callable.function.body, &mut |expr| {
        found |= is_sign_test(expr) && is_window(expr);
        if let Some(call) = expr.as_call().filter(|call| !found && call.args.iter().any(is_window)) {
            let is_predicate = |arg: &Expr| matches!(arg.kind, ExprKind::Lambda(_)) && arg.any(is_sign_test);
            let helpers = if depth < MAX_DEPTH { program.visible(callable.unit, call.name()) } else { vec![] };
            found |= call.args.iter().any(is_predicate)
                || helpers.into_iter().any(|helper| bounds_window(program, helper, depth + 1));
        }
    });
    found
}
