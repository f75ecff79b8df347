//! `misleading-message`.

use super::candidate::{Candidate, about_check};
use super::remedy::Remedy;
use super::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom, Violation};
use crate::base::source::{Edit, Language, identifiers};
use crate::library::checks::Check;
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind, walk_exprs, walk_stmts};

pub static RULE: Rule = Rule {
    id: "misleading-message",
    summary: "A check's error message does not say what went wrong.",
    page: "\
Reported are a Python message with a `{placeholder}` and no `f` prefix, a message whose
stated bound (`<=`, \"positive\", \"non-negative\") differs from the one that is tested, and
a C++ check that tests one tensor and prints another, or tests one rank and asks for another.

Reported:

    raise ValueError(\"expected a square matrix, got {shape}\")

Instead:

    raise ValueError(f\"expected a square matrix, got {shape}\")

So is Python code that fails while it builds its error: `raise NotImplemented`, a raised string,
`\"%s\" % x.shape`, `\"rank \" + x.ndim`, and a string where `torch._check` wants a function.

For a bound, either the message or the condition may be the mistake, so no patch is offered.",
};

pub(super) const UNFORMATTED: Hazard = Hazard {
    violation: Violation::Misleading,
    symptom: Symptom::ConfusingMessage,
    headline: "this message has a placeholder but no `f` prefix",
    consequence: "The string is not an f-string, so the user sees the braces and the name, not the offending value.",
    ..Hazard::missing(&RULE, Property::Other, Confidence::Medium)
};

const CONTRADICTS: Hazard = Hazard {
    headline: "this message states another bound than the check tests",
    consequence: "The condition and its message disagree on whether the limit itself is allowed, so one of them is wrong.",
    ..UNFORMATTED
};

pub fn inspect(program: &Program, callable: Callable, checks: &[Check]) -> Vec<Candidate> {
    let dialect = program.dialect();
    let mut candidates = vec![];
    for check in checks {
        let (mut texts, mut is_formatted) = (vec![], false);
        for part in &check.message {
            part.walk(&mut |expr| match &expr.kind {
                ExprKind::Text(text, _) => texts.push((expr, text)),
                ExprKind::Member { name, .. } => is_formatted |= name == "format",
                _ => {}
            });
        }
        let test = check.tests.first().copied();
        if dialect.language == Language::Python && !is_formatted {
            for (expr, _) in &texts {
                let prefixes = missing_prefixes(callable, expr);
                if !prefixes.is_empty() {
                    candidates.push(Candidate {
                        remedies: vec![Remedy::Harmless(prefixes)],
                        ..about_check(&UNFORMATTED, callable, expr.span, test)
                    });
                }
            }
        }
        let message: String = texts.iter().map(|(_, text)| text.to_lowercase()).collect();

        if let [only] = check.tests[..]
            && contradicts(only, check.inverted, &message)
            && !is_shifted(callable, only)
        {
            candidates.push(about_check(&CONTRADICTS, callable, only.span, test));
        }
    }
    candidates
}

/// An `f` for each plain piece of a string that has a placeholder naming one of the function's variables.
fn missing_prefixes(callable: Callable, string: &Expr) -> Vec<Edit> {
    let source = callable.unit.file.slice(string.span);
    let code = crate::syntax::blank_literals(source, Language::Python);
    let quotes: Vec<usize> = (0..code.len()).filter(|at| matches!(code[*at], b'"' | b'\'')).collect();
    let is_variable =
        |name: &str| callable.mentions(name) || callable.function.params.iter().any(|param| param.name == name);
    let has_placeholder = |piece: &str| {
        let fields = piece.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        let is_expression = |field: &str| {
            !field.contains([',', ' '])
                && identifiers(field).next().is_some_and(|name| field.starts_with(name) && is_variable(name))
        };
        !piece.contains("{{") && fields.clone().count() > 0 && fields.clone().all(is_expression)
    };
    let is_plain = |open: usize| !code[..open].last().is_some_and(u8::is_ascii_alphabetic);
    let pieces = quotes.chunks_exact(2).filter(|pair| is_plain(pair[0]) && has_placeholder(&source[pair[0]..pair[1]]));
    pieces
        .filter(|_| !source.contains("\"\"\""))
        .map(|pair| Edit::insert(string.span.start + pair[0], "f".into()))
        .collect()
}

/// Whether the function adds to the tested variable, so that the message may speak of its earlier value.
fn is_shifted(callable: Callable, test: &Expr) -> bool {
    let mut is_shifted = false;
    walk_stmts(&callable.function.body, &mut |stmt| {
        let adds_one = |value: &Expr| {
            value.any(|part| matches!(&part.kind, ExprKind::Binary(BinaryOp::Add, _, one) if matches!(one.kind, ExprKind::Int(1))))
        };
        is_shifted |= matches!(&stmt.kind, StmtKind::Declare { name, value: Some(value), .. } if test.variables().contains(&name.as_str()) && adds_one(value));
    });
    walk_exprs(&callable.function.body, &mut |expr| {
        is_shifted |= expr.span < test.span
            && matches!(&expr.kind, ExprKind::Assign { target, op: Some(_), .. } if target.as_name().is_some_and(|name| test.variables().contains(&name)));
    });
    is_shifted
}

fn contradicts(test: &Expr, inverted: bool, message: &str) -> bool {
    let ExprKind::Binary(op, left, right) = &test.kind else { return false };
    let required = match (op, inverted) {
        (BinaryOp::Lt, false) | (BinaryOp::Ge, true) => "<",
        (BinaryOp::Le, false) | (BinaryOp::Gt, true) => "<=",
        (BinaryOp::Gt, false) | (BinaryOp::Le, true) => ">",
        (BinaryOp::Ge, false) | (BinaryOp::Lt, true) => ">=",
        _ => return false,
    };
    let is_zero = matches!(right.kind, ExprKind::Int(0));
    let Some((_, claim)) = message.split_once("must be ").or(message.split_once("should be ")) else { return false };
    let stated = match claim.split_whitespace().next().unwrap_or("").trim_end_matches(['.', ',', ':', ';']) {
        "positive" if is_zero && !claim.contains(" or ") => ">",
        "non-negative" | "nonnegative" if is_zero => ">=",
        symbol @ ("<" | "<=" | ">" | ">=") => {
            // With a constant, or arithmetic, `> 0` and `>= 1` can say the same.
            let stated_limit = claim.split_whitespace().nth(1).unwrap_or("").trim_end_matches(['.', ',', ':', ';']);
            let same_limit = match &right.kind {
                ExprKind::Int(limit) => stated_limit == limit.to_string(),
                _ => right.as_name().is_some() && left.as_name().is_some() && !claim.contains(['+', '-']),
            };
            if !same_limit {
                return false;
            }
            symbol
        }
        _ => return false,
    };
    stated != required && stated[..1] == required[..1]
}
