//! For `misleading-message`: Python code that goes wrong while it builds an error, so that the user never sees the cause.

use super::Hazard;
use super::candidate::{Candidate, about_check};
use super::misleading::UNFORMATTED;
use super::remedy::Remedy;
use crate::base::source::{Edit, Language, Span};
use crate::library::checks::{Check, called};
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind, walk_stmts};

const NO_EXCEPTION: Hazard = Hazard {
    headline: "what is raised here is no exception",
    consequence: "Python refuses it with a `TypeError` of its own, and the message is lost.",
    ..UNFORMATTED
};

const MISFORMATTED: Hazard = Hazard {
    headline: "this message does not fit the values that `%` gives it",
    consequence: "Formatting fails with a `TypeError`, which hides the real error. A shape is a tuple, and counts as one value for each axis.",
    ..UNFORMATTED
};

const CONCATENATED: Hazard = Hazard {
    headline: "this message is joined with a value that is no string",
    consequence: "The `+` fails with a `TypeError`, which hides the real error.",
    ..UNFORMATTED
};

const UNFILLED: Hazard = Hazard {
    headline: "this message has a placeholder that nothing fills",
    consequence: "An exception does not format its arguments as a logger does, so the user sees a tuple with the placeholder in it.",
    ..UNFORMATTED
};

const EAGER_MESSAGE: Hazard = Hazard {
    headline: "this check takes a function for its message, and is given a string",
    consequence: "When the check fails, it raises a `TypeError` about its message, which hides the real error.",
    ..UNFORMATTED
};

pub fn inspect(_: &Program, callable: Callable, checks: &[Check]) -> Vec<Candidate> {
    let (dialect, mut candidates) = (&callable.unit.dialect, vec![]);
    if dialect.language != Language::Python {
        return candidates;
    }
    let mut report = |hazard: &Hazard, span: Span, edits: Vec<Edit>| {
        let test = checks.iter().rfind(|check| check.stmt.span.contains(span)).and_then(|check| check.tests.first());
        let mut candidate = about_check(hazard, callable, span, test.copied());
        candidate.remedies.extend((!edits.is_empty()).then_some(Remedy::Harmless(edits)));
        candidates.push(candidate);
    };
    walk_stmts(&callable.function.body, &mut |stmt| {
        let message = match (&stmt.kind, called(stmt)) {
            (StmtKind::Throw(Some(error)), _) => {
                raised(error).into_iter().for_each(|(hazard, edits)| report(hazard, error.span, edits));
                error
            }
            (StmtKind::Assert { message: Some(message), .. }, _) => message,
            (_, Some(call)) if call.callee.dotted().is_some_and(|name| dialect.names.lazy_checks.has(&name)) => {
                let Some(message) = call.args.get(1) else { return };
                if matches!(message.kind, ExprKind::Text(..)) {
                    let edit = (!message.parenthesised).then(|| Edit::insert(message.span.start, "lambda: ".into()));
                    report(&EAGER_MESSAGE, message.span, Vec::from_iter(edit));
                }
                message
            }
            _ => return,
        };
        message.walk(&mut |part| {
            built(callable, part).into_iter().for_each(|(hazard, edits)| report(hazard, part.span, edits))
        });
    });
    candidates
}

fn raised(error: &Expr) -> Option<(&'static Hazard, Vec<Edit>)> {
    let class = error.as_call().map_or(error, |call| &call.callee);
    match (&class.kind, error.as_call().map(|call| &call.args[..])) {
        (ExprKind::Name(name), _) if name == "NotImplemented" => {
            Some((&NO_EXCEPTION, vec![Edit::insert(class.span.end, "Error".into())]))
        }
        (ExprKind::Text(..), None) => Some((&NO_EXCEPTION, vec![])),
        (ExprKind::Name(name), Some([Expr { kind: ExprKind::Text(text, _), .. }, values @ ..]))
            if BUILT_IN.contains(&name.as_str()) && !values.is_empty() && placeholders(text) == Some(values.len()) =>
        {
            Some((&UNFILLED, vec![]))
        }
        _ => None,
    }
}

/// Other classes may format their arguments.
const BUILT_IN: [&str; 6] =
    ["ValueError", "TypeError", "RuntimeError", "IndexError", "AssertionError", "NotImplementedError"];

fn built<'e>(callable: Callable, part: &'e Expr) -> Option<(&'static Hazard, Vec<Edit>)> {
    let ExprKind::Binary(op, text, value) = &part.kind else { return None };
    let piece = |part: &'e Expr| if let ExprKind::Text(text, _) = &part.kind { Some(text.as_str()) } else { None };
    let pieces: Vec<Option<&str>> = text.joined_by(BinaryOp::Add).into_iter().map(piece).collect();
    let needed = pieces.iter().map(|piece| placeholders((*piece)?)).sum::<Option<usize>>();
    let member = if let ExprKind::Member { name, .. } = &value.kind { name.as_str() } else { "" };
    let around = |before: &str, after: &str| {
        vec![Edit::insert(value.span.start, before.into()), Edit::insert(value.span.end, after.into())]
    };
    let is_length = value.as_call().is_some_and(|call| call.callee.as_name() == Some("len"));
    match (op, &value.kind) {
        (BinaryOp::Add, _) if pieces.last()?.is_some() && (is_length || ["shape", "ndim"].contains(&member)) => {
            Some((&CONCATENATED, around("str(", ")")))
        }
        (BinaryOp::Mod, _) if callable.unit.dialect.names.tuples.has(member) && needed == Some(1) => {
            Some((&MISFORMATTED, around("(", ",)")))
        }
        (BinaryOp::Mod, ExprKind::List(items)) => {
            let is_tuple = callable.unit.file.slice(value.span).starts_with('(');
            let is_counted = is_tuple && !items.iter().any(|it| callable.unit.file.slice(it.span).starts_with('*'));
            (is_counted && needed? != items.len()).then(|| (&MISFORMATTED, vec![]))
        }
        _ => None,
    }
}

/// How many values `%` needs for `text`. `None` if some are named, or give a width.
fn placeholders(text: &str) -> Option<usize> {
    let text = text.replace("%%", "");
    let is_plain = |rest: &str| {
        rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.').starts_with(['s', 'd', 'r', 'f', 'g'])
    };
    text.split('%').skip(1).map(|rest| is_plain(rest).then_some(1)).sum()
}
