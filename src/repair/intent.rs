//! Brings a check nearer to what its operator means, which may be more than the code needs.

use super::message::Operator;
use crate::library::checks::{self, Check};
use crate::logic::Kind;
use crate::program::{Callable, Program};
use crate::rules::{Demand, NewCheck, Placement, Quantity, Simple};
use crate::syntax::ir::Param;

/// The placements. The best one, and any before it that need a proof, come after their forms that ask for more.
pub fn strictest_first(placements: &[Placement]) -> impl Iterator<Item = Placement> {
    let best = placements.iter().position(|it| !it.needs_proof).unwrap_or(0);
    placements.iter().enumerate().flat_map(move |(index, it)| {
        let is_plain = index <= best && it.span.is_empty() && it.exemptions.is_empty() && it.caveat.is_none();
        let forms = if is_plain { it.check.stricter_forms() } else { vec![] };
        forms.into_iter().map(|check| Placement { check, needs_proof: true, ..it.clone() }).chain([it.clone()])
    })
}

pub fn as_meant(program: &Program, callable: Callable, placement: Placement) -> Placement {
    let check = Some(&placement.check).filter(|_| placement.span.is_empty());
    let meant = check.and_then(|it| as_declared(program, callable, it).or_else(|| as_a_count(callable, it)));
    match meant {
        Some(check) => Placement { check, ..placement },
        None => with_exemption_as_bound(placement),
    }
}

/// "At least 2 elements" would misstate an operator that declares exactly 2, although it is all that the code needs.
fn as_declared(program: &Program, callable: Callable, check: &NewCheck) -> Option<NewCheck> {
    let Simple { subject, quantity: Quantity::Length, demand: Demand::AtLeast(least @ 2..) } = check.simple.as_ref()?
    else {
        return None;
    };
    // A list of tensors that is read at fixed places is a tuple, such as the two states of an LSTM.
    let is_tensors =
        |param: &Param| param.name == *subject && program.dialect().type_of(&param.ty).kind == Kind::Tensors;
    let tuple = (program.lists_operators() && callable.function.params.iter().any(is_tensors)).then_some(*least);
    let declared =
        program.registry.as_ref()?.declared_length(Operator::of(program, callable).name, subject).or(tuple)?;
    check.with_exactly(declared).filter(|_| declared >= *least)
}

/// A divisor is a count, and so must be positive, if the file's checks say so.
fn as_a_count(callable: Callable, check: &NewCheck) -> Option<NewCheck> {
    let (unit, positive) = (callable.unit, check.positive()?);
    let tests_it =
        |it: Check| !it.inverted && it.tests.iter().any(|test| unit.file.slice(test.span) == positive.condition);
    let is_habit = unit.file.text.contains(&positive.condition)
        && unit.module.functions.iter().flat_map(|it| checks::find(&unit.dialect, it)).any(tests_it);
    is_habit.then_some(positive)
}

/// `axis >= -1` for `axis == -1 || axis >= 0`.
fn with_exemption_as_bound(placement: Placement) -> Placement {
    let lowered = || {
        let (check, [exemption]) = (&placement.check, &placement.exemptions[..]) else { return None };
        let Demand::AtLeast(least) = check.simple.as_ref()?.demand else { return None };
        let is_next =
            exemption.applies.trim_matches(['(', ')']) == format!("{} == {}", check.values.first()?, least - 1);
        check.with_least(least - 1).filter(|_| is_next)
    };
    match lowered() {
        Some(check) => Placement { check, exemptions: vec![], ..placement },
        None => placement,
    }
}
