//! Describes the part of a claim that could not be proven, while the walk still stands at its place.

use super::planner::ranges;
use super::verdict::Unproven;
use super::views::view;
use crate::base::finding::Location;
use crate::exec::{Guard, GuardKind, Point, Step};
use crate::logic::solver::Model;
use crate::logic::{Id, Op, Terms};
use crate::program::Reach;
use crate::rules::Claim;
use crate::syntax::ir::Expr;

/// `open` are the goals that failed, and `model` has values that break them.
pub fn describe<'p>(
    point: &mut Point<'_, 'p>,
    claim: &Claim<'p>,
    reach: Reach,
    open: &[Id],
    model: Option<&Model>,
) -> Unproven<'p> {
    let residual = point.terms.and(open);
    let keys: Vec<Id> = claim.goals.iter().flat_map(|goal| point.terms.operands(goal.wanted)).collect();
    let shares_key = |formula: Id| point.terms.operands(formula).iter().any(|operand| keys.contains(operand));
    // A debug-only check may be the use itself.
    let is_use = |guard: &Guard| {
        guard.kind == GuardKind::DebugOnly && point.frame().statement().is_some_and(|it| std::ptr::eq(it, guard.stmt))
    };
    let is_weak = |guard: &Guard| guard.kind != GuardKind::Leaves && shares_key(guard.formula) && !is_use(guard);
    let weak = point.trace.guards.iter().rposition(is_weak);
    let weak_guard = weak.map(|index| &point.trace.guards[index]).map(|guard| {
        let note = if guard.kind == GuardKind::DebugOnly {
            "this check is compiled out of release builds"
        } else {
            "this check covers only part of it"
        };
        (guard.location(), note)
    });
    let weak_guard = claim
        .peer
        .map(|(index, note)| (point.trace.guards[index].location(), note))
        .or(weak_guard)
        .or_else(|| tested_twin(point, residual));
    let mut inputs = point.terms.inputs(claim.subject);
    inputs.extend(point.terms.inputs(residual));
    let mut origins: Vec<Location> = vec![];
    for origin in inputs.iter().filter_map(|input| point.trace.origins.get(input)) {
        if origins.iter().all(|known| known.line() != origin.line()) {
            origins.push(origin.clone());
        }
    }
    let (plain, ranges) = (plainest(point, residual), ranges(point));
    let views = (0..point.frames.len()).filter_map(|depth| view(point, depth, claim, plain, model, &ranges)).collect();
    Unproven {
        reach,
        is_from_entry: reach == Reach::Entry
            || reach == Reach::Public && point.program.registry.as_ref().is_none_or(|registry| registry.is_empty()),
        predicate: point.terms.canonical(if open.is_empty() { claim.subject } else { residual }),
        open_goals: open.len(),
        refuted: model.map(|_| (point.state.facts.clone(), residual)),
        floor: floor(point, residual),
        weak_guard,
        origins,
        rewrite: claim.rewrite.clone(),
        mitigation: None,
        views,
    }
}

/// `n > 0` reads better than `n != 0`, where `n` cannot be negative. Python's symbolic sizes may refuse to be ordered.
fn plainest(point: &mut Point, residual: Id) -> Id {
    if let Some(plain) = without_rounding(point.terms, residual).or_else(|| without_default(point.terms, residual)) {
        return plain;
    }
    if point.is_python()
        || point.terms.op(residual) != Op::Not
        || point.terms.op(point.terms.arg(residual, 0)) != Op::IsZero
    {
        return residual;
    }
    let value = point.terms.arg(point.terms.arg(residual, 0), 0);
    let natural = point.terms.at_least(value, 0);
    if point.state.facts.contains(&natural) || point.terms.is_extent(value) {
        point.terms.at_least(value, 1)
    } else {
        residual
    }
}

/// `n > 0` for `(n + BLOCK - 1) / BLOCK > 0`.
fn without_rounding(terms: &mut Terms, residual: Id) -> Option<Id> {
    let linear = (terms.op(residual) == Op::AtMostZero).then(|| terms.linear(terms.arg(residual, 0)))?;
    let ([(quotient, -1)], 1) = (&linear.parts[..], linear.constant) else { return None };
    let (dividend, divisor) =
        (terms.op(*quotient) == Op::Div).then(|| (terms.arg(*quotient, 0), terms.arg(*quotient, 1)))?;
    (terms.as_int(divisor)? > 0).then(|| terms.le(divisor, dividend))
}

/// `n >= -1` for `n == -1 || n >= 0`.
fn without_default(terms: &mut Terms, residual: Id) -> Option<Id> {
    let [value] = terms.operands(residual)[..] else { return None };
    let cases = [terms.equals_int(value, -1), terms.at_least(value, 0)];
    (terms.or(&cases) == residual).then(|| terms.at_least(value, -1))
}

/// The size that `residual` wants to be at least some number, and that number.
fn floor(point: &Point, residual: Id) -> Option<(String, i64)> {
    let linear =
        (point.terms.op(residual) == Op::AtMostZero).then(|| point.terms.linear(point.terms.arg(residual, 0)))?;
    let parts =
        linear.parts.iter().map(|(atom, coefficient)| format!("{coefficient} {}", point.terms.canonical(*atom)));
    linear
        .parts
        .iter()
        .any(|part| part.1 < 0 && point.terms.is_extent(part.0))
        .then(|| (parts.collect(), linear.constant))
}

/// For an optional: an enclosing test of another optional, as if one implied the other.
fn tested_twin(point: &Point, residual: Id) -> Option<(Location, &'static str)> {
    let frame = point.frame();
    let tests_optional = |test: &Expr| {
        let is_tested = |(value, expr): (&Id, &&Expr)| {
            point.terms.op(*value) == Op::Present
                && test.span.contains(expr.span)
                && point.terms.is_optional(point.terms.arg(*value, 0))
        };
        frame.written.iter().any(is_tested)
    };
    let twin = frame.trail.iter().rev().find_map(|step| match step {
        Step::Given(test, true) if point.terms.op(residual) == Op::Present && tests_optional(test) => Some(test.span),
        _ => None,
    });
    twin.map(|span| (Location::new(&frame.callable.unit.file, span), "only its twin is tested here"))
}
