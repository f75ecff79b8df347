//! `aborting-check`.

use super::claim::{Basis, Claim};
use super::queries::{is_out_of_sight, is_tensor_argument};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Violation};
use crate::base::source::identifiers;
use crate::exec::{Event, Guard, GuardKind, Point, Use};
use crate::library::checks::as_check;
use crate::logic::{Id, Kind, Op, Role, Terms};
use crate::program::Reach;

pub static RULE: Rule = Rule {
    id: "aborting-check",
    summary: "An assertion meant for internal errors can be tripped by a user's input.",
    page: "\
`CHECK` kills the process, and `TORCH_INTERNAL_ASSERT` asks the user to report a bug. Both are
for what cannot happen. Where an input decides the condition, it needs a proper error first.

Reported:

    CHECK_EQ(indices.dims(), 2);

Instead:

    OP_REQUIRES(ctx, indices.dims() == 2,
                errors::InvalidArgument(\"indices must be a matrix, got rank \", indices.dims()));

An assertion that earlier checks imply is not reported. One of a flag, a mode, a dtype or a
layout is reported only in the operator's own function, if nothing there has tested it before.
Any other assertion of the operator's arguments is a low finding if its message tells the caller
what is expected, since its author then had a user's mistake in mind.

`DCHECK` and `assert` are compiled out of release builds. One that a user's size or number can
break is reported too, unless proper checks test the same values, or a use that needs it has
a finding of its own.",
};

static RANGE: Hazard = Hazard {
    violation: Violation::Improper,
    headline: "{} comes from the user, and only an assertion checks it",
    need: "a proper check before it",
    consequence: "the assertion fails where the user should get an error",
    is_assertion: true,
    ..Hazard::missing(&RULE, Property::Range, Confidence::Medium)
};
static RANK: Hazard = Hazard { property: Property::Rank, ..RANGE };
static SHAPE: Hazard = Hazard { property: Property::Shape, ..RANGE };
static SETTING: Hazard = Hazard { has_proof: false, ..RANGE };
static DTYPE: Hazard = Hazard { property: Property::Dtype, ..SETTING };
static LAYOUT: Hazard = Hazard { property: Property::Layout, ..SETTING };
static DEBUG_ONLY: [Hazard; 3] = [debug_only(RANGE), debug_only(RANK), debug_only(SHAPE)];
static ADDRESSED: Hazard = Hazard { confidence: Confidence::Low, ..SETTING };

const fn debug_only(hazard: Hazard) -> Hazard {
    Hazard {
        headline: "{} comes from the user, and only a debug build checks it",
        consequence: "a debug build aborts, and a release build goes on with a value that it was not written for",
        is_assertion: false,
        is_fallback: true,
        ..hazard
    }
}

/// The hazards are those for a number, a rank and another size.
fn assertion<'p>(terms: &mut Terms, formula: Id, [range, rank, shape]: [&'static Hazard; 3]) -> Option<Claim<'p>> {
    let parts = terms.operands(formula);
    let is_number = |part: &Id| terms.is_user_value(*part) || terms.is_extent(*part) && terms.is_understood(*part);
    // Assertions are how the library refuses a message that its own code should have written.
    let is_message = |input: &Id| matches!(terms.op(*input), Op::Input(Role::Operand, ty) if ty.kind == Kind::List);
    let is_users = parts.iter().all(is_number) && !terms.inputs(formula).iter().any(is_message);
    let first = *parts.first().filter(|_| is_users)?;
    let subject = match parts[..] {
        // A number that is compared with a rank is an axis, and that is what the user gets wrong.
        [rank, axis] if terms.op(rank) == Op::Rank && !terms.is_extent(axis) => axis,
        _ => first,
    };
    let hazard = match terms.op(subject) {
        Op::Rank => rank,
        _ if terms.is_extent(subject) => shape,
        _ => range,
    };
    Some(Claim::new(hazard, subject, terms.conjuncts(formula)))
}

/// A release build does not stop here, so later uses are still judged by themselves.
fn only_in_debug_builds<'p>(terms: &mut Terms, formula: Id) -> Option<Claim<'p>> {
    // Most of these state what earlier code has seen to, and of products the prover often cannot show that.
    let is_linear = !terms.subterms(formula).iter().any(|part| matches!(terms.op(*part), Op::Mul | Op::Div | Op::Mod));
    let claim = assertion(terms, formula, DEBUG_ONLY.each_ref()).filter(|_| is_linear)?;
    Some(Claim { basis: Basis::Necessary, ..claim }.unless(move |point| {
        let (terms, checks) = (&*point.terms, point.trace.guards.iter().filter(|it| it.kind == GuardKind::Rejects));
        terms.operands(formula).iter().all(|part| checks.clone().any(|it| terms.operands(it.formula).contains(part)))
    }))
}

/// The properties of a tensor that a user chooses freely, each with the words for a tensor that has it.
pub const TENSOR_KINDS: [(&str, &str); 5] = [
    ("dense", "contiguous"),
    ("is_sparse", "a sparse COO tensor"),
    ("is_sparse_csr", "a sparse CSR tensor"),
    ("is_nested", "a nested tensor"),
    ("is_quantized", "a quantized tensor"),
];

/// An operator's own assertion of a flag, a mode, a dtype or a layout that it was given, and has not looked at before.
fn choice<'p>(point: &Point<'_, 'p>, formula: Id) -> Option<Claim<'p>> {
    let (terms, trace, [entry]) = (&*point.terms, point.trace, &*point.frames) else { return None };
    let parts = terms.operands(formula).into_iter().filter(|part| !matches!(terms.op(*part), Op::Const(_)));
    let choices: Vec<Id> =
        parts.map(|part| if terms.op(part) == Op::Present { terms.arg(part, 0) } else { part }).collect();
    // The dispatcher has chosen this kernel by the layout of one of its tensors.
    let has_other_tensor = trace.parameters.iter().filter(|it| is_tensor_argument(terms, **it)).count() > 1;
    let is_as_given = |tensor: Id| {
        is_tensor_argument(terms, tensor)
            && !(is_out_of_sight(point, tensor)
                || trace.moved.contains(&tensor)
                || trace.compacted.contains_key(&tensor))
    };
    let is_free = |choice: &Id| {
        let is_chosen = match terms.op(*choice) {
            Op::Input(Role::Parameter, ty) => {
                matches!(ty.kind, Kind::Truth | Kind::Integer) && !point.is_maybe_checked(*choice)
            }
            Op::Dtype | Op::Property("dense") => is_as_given(terms.arg(*choice, 0)),
            Op::Property(name) if TENSOR_KINDS.iter().any(|(kind, _)| *kind == name) => {
                has_other_tensor && is_as_given(terms.arg(*choice, 0))
            }
            _ => false,
        };
        let mut earlier = trace.conditions();
        is_chosen && !earlier.any(|test| terms.contains(*test, *choice))
    };
    let first = *choices.first().filter(|_| choices.iter().all(is_free))?;
    let (hazard, subject) = match terms.op(first) {
        Op::Dtype => (&DTYPE, terms.arg(first, 0)),
        Op::Property(_) => (&LAYOUT, terms.arg(first, 0)),
        _ => (&SETTING, first),
    };
    // A private operator is given its tensors by the library's own code, and so may well assert what they are like.
    let is_invariant =
        entry.callable.function.name.starts_with('_') && matches!(terms.op(first), Op::Dtype | Op::Property("dense"));
    (point.program.reach(entry.callable) == Reach::Entry && !is_invariant)
        .then(|| Claim::omission(hazard, subject, Some(formula)))
}

/// An operator's own assertion of its arguments, whose message is written for the caller.
fn addressed<'p>(point: &mut Point<'_, 'p>, formula: Id, subject: Option<Id>) -> Option<Claim<'p>> {
    let (terms, [entry]) = (&*point.terms, &*point.frames) else { return None };
    let wording = as_check(point.dialect, entry.statement().filter(|_| entry.in_macro == 0)?)?.wording();
    let says = |words: &[&str]| identifiers(&wording).any(|word| words.contains(&word));
    // One that asks for a report is meant for the library's own mistakes.
    let is_demand = says(&["must", "should", "expects", "expected", "supported"]) && !says(&["bug", "issue"]);
    let argument = point.trace.parameters.iter().copied().find(|it| terms.contains(formula, *it))?;
    // The dispatcher has seen to these, unless `choice` says otherwise.
    let is_dispatched = |part: &Id| match terms.op(*part) {
        Op::Property(name) => TENSOR_KINDS.iter().any(|(kind, _)| *kind == name),
        op => matches!(op, Op::Device | Op::Dtype),
    };
    let is_open = is_demand
        && point.program.reach(entry.callable) == Reach::Entry
        && !terms.subterms(formula).iter().any(is_dispatched)
        && !point.prover.proves(point.terms, &point.state.facts, formula);
    is_open.then(|| Claim::omission(&ADDRESSED, subject.unwrap_or(argument), Some(formula)))
}

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    if let Event::Check(guard) = *event
        && let Guard { kind: GuardKind::DebugOnly, formula, .. } = point.trace.guards[guard]
    {
        return Vec::from_iter(only_in_debug_builds(point.terms, formula));
    }
    let Event::Use(Use::Assertion { formula }) = *event else { return vec![] };
    let specific = assertion(point.terms, formula, [&RANGE, &RANK, &SHAPE]).or_else(|| choice(point, formula));
    // With one subject, the two claims make one finding.
    let by_message = addressed(point, formula, specific.as_ref().map(|claim| claim.subject));
    specific.into_iter().chain(by_message).collect()
}
