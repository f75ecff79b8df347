//! Part of `aborting-check`: Python's `assert` on a value that the function validates properly too.

use super::candidate::{Candidate, Remedy, about_check};
use super::{Hazard, aborting};
use crate::base::finding::{Confidence, Location, Property, Related, Symptom, Violation};
use crate::base::source::{Edit, one_line, squeeze};
use crate::library::checks::Check;
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind};

const ASSERTED: Hazard = Hazard {
    violation: Violation::Improper,
    symptom: Symptom::ConfusingMessage,
    headline: "this value is validated with proper errors, and here only by a bare `assert`",
    consequence: "The function's other checks show that the value comes from the user. This one gives an AssertionError with no message, and `python -O` removes it.",
    ..Hazard::missing(&aborting::RULE, Property::Other, Confidence::Medium)
};

pub fn inspect(program: &Program, callable: Callable, checks: &[Check]) -> Vec<Candidate> {
    let dialect = program.dialect();
    let (file, body) = (&callable.unit.file, &callable.function.body);
    let is_unconditional = |check: &&Check| body.iter().any(|stmt| stmt.span == check.stmt.span);
    let report = |check: &Check| {
        let StmtKind::Assert { test, message: None } = &check.stmt.kind else { return None };
        let (object, attribute) = compared_attribute(test)?;
        let reads_object =
            |part: &Expr| matches!(&part.kind, ExprKind::Member { base, .. } if base.as_name() == Some(object));
        let validates =
            |other: &&Check| other.inverted && other.tests[0].any(reads_object) && blames_caller(callable, other);
        let sibling = checks.iter().filter(is_unconditional).find(validates)?;
        // What was looked at before may well make the assertion true.
        let before = squeeze(&file.text[body[0].span.start..check.stmt.span.start]);
        if dialect.names.trusted.has(object) || before.contains(&squeeze(file.slice(attribute.span))) {
            return None;
        }
        let mut found = about_check(&ASSERTED, callable, check.stmt.span, Some(test));
        found
            .finding
            .related
            .push(Related { at: Location::new(file, sibling.stmt.span), note: "it gets a proper error here".into() });
        found.remedies.extend(raised(callable, check, attribute).map(|edit| Remedy::Rewrite(vec![edit])));
        Some(found)
    };
    checks.iter().filter(is_unconditional).filter_map(report).collect()
}

/// `x` and `x.attribute`, of a test that compares the latter with a literal. `is not None` only narrows a type.
fn compared_attribute(test: &Expr) -> Option<(&str, &Expr)> {
    let ExprKind::Binary(op, left, right) = &test.kind else { return None };
    let ExprKind::Member { base, .. } = &left.kind else { return None };
    let is_literal = match right.kind {
        ExprKind::Null => *op == BinaryOp::Eq,
        _ => op.is_comparison() && matches!(right.kind, ExprKind::Int(_) | ExprKind::Text(..) | ExprKind::Bool(_)),
    };
    Some((base.as_name().filter(|_| is_literal)?, left))
}

fn blames_caller(callable: Callable, check: &Check) -> bool {
    ["ValueError", "TypeError"].iter().any(|error| callable.unit.file.slice(check.stmt.span).contains(error))
}

fn raised(callable: Callable, check: &Check, attribute: &Expr) -> Option<Edit> {
    let file = &callable.unit.file;
    let (test, value) = (one_line(file.slice(check.tests[0].span)), file.slice(attribute.span));
    let indent = file.indent_at(check.stmt.span.start);
    let step = indent.strip_prefix(file.indent_at(callable.function.span.start))?;
    let negated = match test.strip_suffix(" is None") {
        Some(subject) => format!("{subject} is not None"),
        None if test.contains(" == ") => test.replacen(" == ", " != ", 1),
        None => format!("not {test}"),
    };
    let text = format!("if {negated}:\n{indent}{step}raise ValueError(f\"expected {test}, but got {{{value}}}\")");
    (!test.contains(['"', '{', '\\'])).then_some(Edit { span: check.stmt.span, text })
}
