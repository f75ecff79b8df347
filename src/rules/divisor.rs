//! `zero-divisor`.

use super::claim::Claim;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::base::outcome::Reason;
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Kind, Op};
use crate::syntax::ir::BinaryOp;

pub static RULE: Rule = Rule {
    id: "zero-divisor",
    summary: "An integer divisor comes from the user and may be zero.",
    page: "\
Integer division or remainder by zero kills the process with SIGFPE. The divisor may be an
argument, an attribute, or a dimension of a tensor that may be empty.

Reported:

    const int64_t per_group = channels / groups;

Instead:

    TORCH_CHECK(groups != 0, \"groups must not be zero\");
    const int64_t per_group = channels / groups;

A check such as `groups >= 0` is reported as insufficient. Where the divisor is the size of
an empty input, an early return may suit better than an error.",
};

static ARGUMENT: Hazard = Hazard {
    headline: "{} may be zero, and is a divisor",
    need: "a divisor other than zero",
    consequence: "the integer division kills the process",
    ..Hazard::missing(&RULE, Property::Zero, Confidence::High)
};

static EXTENT: Hazard =
    Hazard { headline: "{} is zero for an empty input, and is a divisor", confidence: Confidence::Medium, ..ARGUMENT };

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Event::Use(Use::Division { op, dividend, divisor, .. }) = *event else { return vec![] };
    let is_from_user = is_from_user(point, op, dividend, divisor);
    let terms = &mut *point.terms;
    let is_integral =
        [dividend, divisor].iter().all(|value| matches!(terms.kind(*value), Kind::Integer | Kind::Unsigned));
    if !is_from_user && (!is_integral || terms.as_int(divisor).is_some()) {
        return vec![];
    }
    let hazard =
        if terms.operands(divisor).iter().any(|part| terms.is_user_value(*part)) { &ARGUMENT } else { &EXTENT };
    let claim = Claim::new(hazard, divisor, [terms.nonzero(divisor)]);
    vec![if is_from_user { claim } else { claim.inconclusive(Reason::UnknownValue) }]
}

/// Whether this is a division of integers, by a number that follows from the inputs alone.
pub fn is_from_user(point: &Point, op: BinaryOp, dividend: Id, divisor: Id) -> bool {
    let terms = &*point.terms;
    let is_integer = |id| matches!(terms.kind(id), Kind::Integer | Kind::Unsigned | Kind::Untyped);
    let operands = terms.operands(divisor);
    let is_computed = |id| {
        matches!(terms.op(id), Op::Property(_)) && terms.args(id).iter().all(|arg| terms.kind(*arg) != Kind::Tensor)
    };
    // Of a dividend with no known type, only `%` shows that it is an integer.
    let is_integral = terms.operands(dividend).into_iter().all(|part| {
        let is_whole = op == BinaryOp::Mod || point.trace.integers.contains(&part);
        is_integer(part) || terms.kind(part) == Kind::Truth || is_whole && terms.kind(part) != Kind::Real
    });
    // In Python, `%` after a string formats it.
    is_integral
        && !matches!(terms.op(dividend), Op::Text(_))
        && is_integer(divisor)
        && !operands.is_empty()
        && terms.is_understood(divisor)
        && !operands.iter().any(|part| terms.is_counter(*part) || terms.kind(*part) == Kind::Real || is_computed(*part))
}
