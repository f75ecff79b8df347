//! `unchecked-twin`.

use super::candidate::Candidate;
use super::remedy::Remedy;
use super::{Hazard, Rule};
use crate::base::finding::{Confidence, Evidence, Property, Related, Symptom};
use crate::base::source::{Edit, Span, one_line, shorten};
use crate::exec::{Guard, GuardKind, Trace, guards_of};
use crate::library::checks::{as_check, property_of, subjects};
use crate::library::dialect::Kind;
use crate::logic::prover::Prover;
use crate::logic::{Id, Op, Role, Terms};
use crate::program::{Callable, Program, Reach};

pub static RULE: Rule = Rule {
    id: "unchecked-twin",
    summary: "Another backend, the forward pass or a similar function has a check that this one lacks.",
    page: "\
Functions whose names differ only in a backend (`_cpu`, `_cuda`, `_mps`) or a pass (`_forward`,
`_backward`) are twins. Reported is a check on a rank, a size or a number that one twin always
makes, on arguments that the other has too and never tests, although it uses raw memory.

Reported:

    Tensor shift_cpu(const Tensor& self, int64_t steps) {
      TORCH_CHECK(steps >= 0, \"steps must not be negative\");
    ...
    Tensor shift_cuda(const Tensor& self, int64_t steps) {
      launch_shift(self.data_ptr<float>(), steps);

The patch copies the twin's check. Where the analysis also finds the use that needs it, that
finding cites the twin instead.

Any function nearby that uses the same variables in the same way counts too, whatever its name.
Most of those differences are intended, so their findings are low, unless the two are C++
operators that share three other checks and the missing one is about a rank or a size.",
};

pub(super) const LACKING: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    evidence: &[Evidence::Peer],
    ..Hazard::missing(&RULE, Property::Other, Confidence::Medium)
};

/// Adds to `candidates`, which holds the findings of `callable` so far.
pub fn inspect(program: &Program, callable: Callable, candidates: &mut Vec<Candidate>) {
    let twins = program.twins(callable);
    if twins.is_empty() || program.reach(callable) != Reach::Entry {
        return;
    }
    let (mut terms, mut prover) = (Terms::default(), Prover::default());
    let own = guards_of(program, callable, &mut terms, &mut prover);
    let mut reported: Vec<Id> = vec![];
    for twin in twins {
        let theirs = guards_of(program, twin, &mut terms, &mut prover);
        for guard in theirs.guards.iter().filter(|guard| guard.kind == GuardKind::Rejects && guard.nesting == 0) {
            // It must hold on every path through the twin, and not only in a helper that one path calls.
            let is_constant = theirs
                .exit_facts
                .as_ref()
                .is_some_and(|facts| terms.conjuncts(guard.formula).iter().all(|part| facts.contains(part)));
            let operands = terms.operands(guard.formula);
            if is_constant
                && !operands.iter().any(|operand| reported.contains(operand))
                && is_untested(&terms, &own, &operands)
            {
                reported.extend(operands);
                report(callable, twin, guard, &own, &terms, candidates);
            }
        }
    }
}

/// Whether `operands` are numbers and sizes of this function's arguments that it never looks at.
fn is_untested(terms: &Terms, own: &Trace, operands: &[Id]) -> bool {
    let tests = own.conditions();
    let tested: Vec<Id> = tests.flat_map(|test| terms.subterms(*test)).collect();
    let is_quantity = |operand: &Id| {
        let inputs = terms.inputs(*operand);
        let is_shared =
            |input: &Id| matches!(terms.op(*input), Op::Input(Role::Parameter, _)) && own.parameters.contains(input);
        let is_passed_on = |input: &Id| own.maybe_checked.contains(input) || own.may_refuse_shape(*input);
        (terms.is_extent(*operand) || terms.is_user_value(*operand) || terms.op(*operand) == Op::Shape)
            && terms.is_understood(*operand)
            && inputs.iter().all(|input| is_shared(input) && !is_passed_on(input))
    };
    let is_looked_at = |operand: &Id| {
        let is_size_of_same = |other: &Id| {
            terms.op(*operand) != Op::Rank
                && terms.kind(terms.arg(*operand, 0)) == Kind::Tensor
                && terms.is_size_of(*other, terms.arg(*operand, 0))
        };
        tested.iter().any(|other| {
            other == operand
                || is_size_of_same(other)
                || terms.op(*other) == Op::Shape && terms.arg(*other, 0) == terms.arg(*operand, 0)
        })
    };
    own.uses_raw_memory
        && !own.exhausted
        && !operands.is_empty()
        && operands.iter().all(is_quantity)
        && !operands.iter().all(is_looked_at)
}

fn report(
    callable: Callable,
    twin: Callable,
    guard: &Guard,
    own: &Trace,
    terms: &Terms,
    candidates: &mut Vec<Candidate>,
) {
    let Some(check) = as_check(&callable.unit.dialect, guard.stmt).filter(|check| !check.tests.is_empty()) else {
        return;
    };
    let inputs = terms.inputs(guard.formula);
    let params: Vec<_> = callable
        .function
        .params
        .iter()
        .zip(&own.parameters)
        .filter(|(_, value)| inputs.contains(value))
        .map(|(param, _)| param)
        .collect();
    let (Some(first), file) = (params.first(), &guard.callable.unit.file) else { return };
    let property = property_of(&callable.unit.dialect, check.tests[0]);
    let peer = Related { at: guard.location(), note: format!("`{}` has this check", twin.function.name) };
    let is_its_use = |candidate: &&mut Candidate| {
        let finding = &candidate.finding;
        finding.function_span == callable.function.span
            && finding.property.is_akin(property)
            && params.iter().all(|param| finding.subjects.contains(&param.name))
    };
    if let Some(candidate) = candidates.iter_mut().find(is_its_use) {
        candidate.finding.confidence = candidate.finding.confidence.higher();
        candidate.finding.add_evidence(Evidence::Peer);
        return candidate.finding.related.push(peer);
    }
    let test = shorten(
        &one_line(file.slice(Span::new(check.tests[0].span.start, check.tests[check.tests.len() - 1].span.end))),
        80,
    );
    let root_cause = format!(
        "`{}` takes the same arguments, and checks `{test}`. This function uses raw memory with no such check, so an input that its twin refuses gets through.",
        twin.function.name
    );
    let mut candidate = Candidate::new(
        &Hazard { property, ..LACKING },
        callable,
        first.span,
        format!("`{}` checks `{test}`, and this twin does not", twin.function.name),
        root_cause,
    );
    candidate.finding.subjects = params.iter().map(|param| param.name.clone()).take(4).collect();
    candidate.finding.predicate = terms.canonical(guard.formula);
    candidate.finding.related.push(peer);
    let is_portable = subjects(check.tests).iter().all(|name| params.iter().any(|param| param.name == *name));
    if let Some(start) = callable.function.body.first().filter(|_| is_portable).map(|stmt| stmt.span.start) {
        let (own_file, old_indent) = (&callable.unit.file, file.indent_at(guard.stmt.span.start));
        let indent =
            |line: &str| format!("{}{}\n", own_file.indent_at(start), line.strip_prefix(old_indent).unwrap_or(line));
        let text = file.slice(file.whole_lines(guard.stmt.span)).lines().map(indent).collect();
        candidate
            .remedies
            .push(Remedy::Rewrite(vec![Edit::insert(own_file.whole_lines(Span::new(start, start)).start, text)]));
    }
    candidates.push(candidate);
}
