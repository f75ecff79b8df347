//! `redundant-check`.

use super::candidate::{Candidate, about_check};
use super::remedy::Remedy;
use super::{Hazard, Rule};
use crate::base::finding::{Confidence, Location, Property, Related, Symptom, Violation};
use crate::base::source::squeeze;
use crate::library::checks::{Check, as_check};
use crate::program::{Callable, Program};
use crate::syntax::ir::{Expr, ExprKind, StmtKind, walk_blocks};

pub static RULE: Rule = Rule {
    id: "redundant-check",
    summary: "A check repeats the one before it.",
    page: "\
A check that repeats an earlier one in the same run of checks does nothing. If its message
differs, it was most likely copied and meant to test another value, which now goes unchecked.

Reported:

    TORCH_CHECK(weight.dim() == 2, \"weight must be a matrix\");
    TORCH_CHECK(weight.dim() == 2, \"bias must be a matrix\");

Instead:

    TORCH_CHECK(weight.dim() == 2, \"weight must be a matrix\");
    TORCH_CHECK(bias.dim() == 2, \"bias must be a matrix\");",
};

const REPEATED: Hazard = Hazard {
    violation: Violation::Unnecessary,
    symptom: Symptom::Other,
    headline: "this check repeats an earlier one",
    consequence: "The same condition was just enforced, so this check can never fail.",
    ..Hazard::missing(&RULE, Property::Other, Confidence::Low)
};

const COPIED: Hazard = Hazard {
    confidence: Confidence::Medium,
    symptom: Symptom::UnexpectedBehavior,
    headline: "this check repeats an earlier one under another message",
    consequence: "The same condition was just enforced, so this check can never fail. Its message suggests that it was meant to test another value.",
    ..REPEATED
};

/// Whether `check` tests a parameter such as `boxes1`, and no check tests `boxes2`.
fn has_untested_twin(callable: Callable, checks: &[Check], check: &Check) -> bool {
    let tests = |check: &Check, name: &str| check.tests.iter().any(|test| test.variables().contains(&name));
    let stem = |name: &'_ str| name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
    let names = || callable.function.params.iter().map(|param| param.name.as_str());
    let mut untested = names().filter(|name| !checks.iter().any(|it| tests(it, name)));
    untested.any(|twin| names().any(|own| stem(own) == stem(twin) && tests(check, own)))
}

pub fn inspect(program: &Program, callable: Callable, checks: &[Check]) -> Vec<Candidate> {
    let dialect = program.dialect();
    let file = &callable.unit.file;
    let written = |exprs: &[&Expr]| exprs.iter().map(|expr| squeeze(file.slice(expr.span))).collect::<Vec<_>>();
    let form = |check: &Check| crate::library::checks::called(check.stmt).map(|call| call.name().to_owned());
    // A call that returns a status may well be made twice.
    let is_pure = |check: &Check| {
        check.tests.iter().all(|test| matches!(test.kind, ExprKind::Binary(..)) || check.tests.len() > 1)
    };
    let mut candidates = vec![];
    walk_blocks(if checks.len() > 1 { &callable.function.body } else { &[] }, &mut |block| {
        let mut run: Vec<Check> = vec![];
        for stmt in block {
            let has_else = matches!(&stmt.kind, StmtKind::If { otherwise, .. } if !otherwise.is_empty());
            let Some(check) =
                as_check(dialect, stmt).filter(|check| !has_else && !check.tests.is_empty() && is_pure(check))
            else {
                run.clear();
                continue;
            };
            let repeats = |earlier: &&Check| {
                earlier.inverted == check.inverted
                    && form(earlier) == form(&check)
                    && written(&earlier.tests) == written(&check.tests)
            };
            if let Some(earlier) = run.iter().find(repeats) {
                let is_copy = written(&earlier.message) == written(&check.message);
                let mut candidate = about_check(
                    if is_copy { &REPEATED } else { &COPIED },
                    callable,
                    stmt.span,
                    check.tests.first().copied(),
                );
                candidate
                    .finding
                    .related
                    .push(Related { at: Location::new(file, earlier.stmt.span), note: "it is enforced here".into() });
                let stands_alone = file.slice(file.whole_lines(stmt.span)).trim() == file.slice(stmt.span);
                candidate.caveat = has_untested_twin(callable, checks, &check)
                    .then_some("the check was probably meant for a parameter of a like name, which nothing tests");
                candidate
                    .remedies
                    .extend((is_copy && stands_alone).then(|| Remedy::Harmless(vec![file.deletion(stmt.span)])));
                candidates.push(candidate);
            }
            run.push(check);
        }
    });
    candidates
}
