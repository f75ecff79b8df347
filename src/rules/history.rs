//! `repeats-fixed-bug`.

use super::candidate::{Candidate, about_check};
use super::{Hazard, Rule};
use crate::base::finding::{Confidence, Evidence, Property, Symptom};
use crate::base::source::{Edit, Span, one_line, shorten, squeeze};
use crate::exec::guards_of;
use crate::library::checks::find;
use crate::logic::Terms;
use crate::logic::prover::Prover;
use crate::program::{Callable, Program, Unit};

pub static RULE: Rule = Rule {
    id: "repeats-fixed-bug",
    summary: "An earlier fix added a check before this very code, and here it is missing.",
    page: "\
Needs an index of the library's history. A checker fix in the index added a check, and the
two statements that followed it stand in this function too, word for word. The function has
every variable that the check uses, and tests none of the values that it tests.

An earlier fix:

    +  TORCH_CHECK(weights.dim() == 1);
       const auto count = weights.size(0);
       const auto* weight = weights.data_ptr<float>();

Reported, in a function that was copied from the unfixed one:

    const auto count = weights.size(0);
    const auto* weight = weights.data_ptr<float>();

It also reports a call that lacks a check which earlier fixes put on the same argument,
receiver or result of that call.

The precedent is that fix, and the patch is its check.",
};

const REPEATED: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    evidence: &[Evidence::History],
    ..Hazard::missing(&RULE, Property::Other, Confidence::Medium)
};

/// The edit that puts the lines of `check` above the line at `before`, indented like it.
fn insertion(callable: Callable, before: usize, check: &str) -> Edit {
    let (file, margin) = (&callable.unit.file, &check[..check.len() - check.trim_start().len()]);
    let indent = |line: &str| format!("{}{}\n", file.indent_at(before), line.strip_prefix(margin).unwrap_or(line));
    Edit::insert(file.whole_lines(Span::new(before, before)).start, check.lines().map(indent).collect())
}

/// The candidate for a `condition` that an earlier fix added at a call of `callee`, with `check` in this function's names.
pub fn from_lesson(callable: Callable, before: usize, callee: &str, condition: &str, check: &str) -> Candidate {
    let shown = shorten(condition, 80);
    let message = format!("an earlier fix checks `{shown}` at a call of `{callee}`, and this call has no such check");
    let root_cause = format!(
        "An earlier fix refused the same kind of value at a call of `{callee}`. Nothing here enforces `{shown}`, so that value gets through."
    );
    let mut found = Candidate::new(&REPEATED, callable, callable.unit.file.code_line(before), message, root_cause);
    found.finding.predicate = squeeze(condition);
    found.remedies.push(super::remedy::Remedy::Rewrite(vec![insertion(callable, before, check)]));
    found
}

/// A candidate if `check`, put on the line at `before`, would test something that `callable` never does.
pub fn inspect(program: &Program, callable: Callable, before: usize, check: &str) -> Option<Candidate> {
    let file = &callable.unit.file;
    let edit = insertion(callable, before, check);
    let added = Span::new(edit.span.start, edit.span.start + edit.text.len());
    let patched = program.with_target(file.edited(std::slice::from_ref(&edit)));
    let fixed = same_function(patched.target(), callable)?;
    let checks = find(program.dialect(), fixed.function);
    let test = *checks.iter().find(|check| added.contains(check.stmt.span))?.tests.first()?;
    let is_in_scope =
        |name: &&str| callable.mentions(name) || callable.function.params.iter().any(|param| param.name == *name);
    if !test.variables().iter().all(is_in_scope)
        || squeeze(callable.text()).contains(&squeeze(fixed.unit.file.slice(test.span)))
    {
        return None;
    }
    let (mut terms, mut prover) = (Terms::default(), Prover::default());
    let (own, with_check) =
        (guards_of(program, callable, &mut terms, &mut prover), guards_of(&patched, fixed, &mut terms, &mut prover));
    let guard = with_check.guards.iter().find(|guard| guard.root_stmt.is_some_and(|stmt| added.contains(stmt.span)))?;
    let tested: Vec<_> = own
        .guards
        .iter()
        .map(|guard| &guard.formula)
        .chain(&own.tested)
        .flat_map(|test| terms.operands(*test))
        .collect();
    let is_new =
        terms.operands(guard.formula).iter().any(|operand| terms.is_understood(*operand) && !tested.contains(operand));
    if !is_new || terms.inputs(guard.formula).iter().any(|input| own.maybe_checked.contains(input)) {
        return None;
    }
    let (about, shown) = (
        about_check(&REPEATED, fixed, test.span, Some(test)).finding,
        shorten(&one_line(fixed.unit.file.slice(test.span)), 80),
    );
    let line = Span::new(before, file.whole_lines(Span::new(before, before)).end);
    let root_cause = format!(
        "An earlier fix put a check on `{shown}` before these same statements. Nothing here tests those values, so the input that it refuses gets through."
    );
    let hazard = Hazard { property: about.property, ..REPEATED };
    let mut found = Candidate::new(
        &hazard,
        callable,
        line,
        format!("an earlier fix of this code checks `{shown}`, and this does not"),
        root_cause,
    );
    (found.finding.subjects, found.finding.predicate) = (about.subjects, about.predicate);
    found.remedies.push(super::remedy::Remedy::Rewrite(vec![edit]));
    Some(found)
}

fn same_function<'p>(unit: &'p Unit, callable: Callable) -> Option<Callable<'p>> {
    unit.callables()
        .find(|other| other.function.span.start == callable.function.span.start && other.function.first_error.is_none())
}
