//! `size-overflow`.

use super::claim::{Claim, Goal};
use super::divisor;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Violation};
use crate::exec::{Event, Guard, Point, Use};
use crate::logic::{Id, Op, Role, Terms};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind};

pub static RULE: Rule = Rule {
    id: "size-overflow",
    summary: "An argument can wrap: in a divisor that is narrowed or multiplied, or in a sum that a check limits.",
    page: "\
A check such as `stride > 0` on a 64-bit argument lets 2^32 through. Once the value is
copied to an `int` it is zero, and the division kills the process.

Reported:

    TORCH_CHECK(stride > 0);
    const int step = stride;
    const int64_t count = length / step;

Instead:

    TORCH_CHECK(stride > 0 && stride <= 2147483647);

The product of two arguments wraps in the same way: 2^32 squared is zero in 64 bits.

So does the sum in `start + length <= size`, unless each of the two has a limit of its own.
Write `length <= size - start`.",
};

static NARROWED: Hazard = Hazard {
    headline: "{} is narrowed to 32 bits with no upper bound, and is a divisor",
    need: "a value that fits in 32 bits",
    consequence: "no check objects. At 2^32 the narrowed value is zero, and the division kills the process",
    ..Hazard::missing(&RULE, Property::Overflow, Confidence::Medium)
};

static WRAPPED: Hazard = Hazard {
    headline: "{} has no upper bound, and a product of it is a divisor",
    need: "factors whose product does not overflow",
    consequence: "no check objects. With factors of 2^32 the product wraps to zero, and the division kills the process",
    is_fallback: true,
    caveat: Some("it refuses large values whose product would not have wrapped"),
    ..NARROWED
};

static SUM: Hazard = Hazard {
    violation: Violation::Improper,
    headline: "{} is limited only by a check of a sum, which can wrap",
    need: "a check that subtracts, as in `length <= size - start`",
    consequence: "a huge value makes the sum small and passes the check, and memory is reached out of bounds",
    has_proof: false,
    ..NARROWED
};

/// `start + length <= size` keeps `offset` in bounds only if each of the two has a limit of its own.
fn wrapped_sum<'p>(point: &mut Point, offset: Id) -> Option<Claim<'p>> {
    let terms = &mut *point.terms;
    let is_wide = |value: &Id| {
        let origin =
            point.trace.origins.get(value).filter(|_| matches!(terms.op(*value), Op::Input(Role::Parameter, _)));
        origin.is_some_and(|origin| ["int64", "size_t", "long"].iter().any(|ty| origin.text().contains(ty)))
    };
    let used: Vec<Id> = terms
        .operands(offset)
        .into_iter()
        .flat_map(|part| match point.bounds.get(&part) {
            Some((first, last)) => [terms.operands(*first), terms.operands(*last)].concat(),
            None => vec![part],
        })
        .filter(is_wide)
        .collect();
    let added = |fact: Id| -> Vec<Id> {
        let parts = (terms.op(fact) == Op::AtMostZero).then(|| terms.linear(terms.arg(fact, 0)).parts);
        parts.into_iter().flatten().filter(|part| part.1 > 0).map(|part| part.0).filter(is_wide).collect()
    };
    let is_written_as_sum = |guard: &Guard| {
        guard.stmt.exprs().iter().any(|expr| expr.any(|it| matches!(it.kind, ExprKind::Binary(BinaryOp::Add, ..))))
    };
    let (at, values) = point.trace.guards.iter().enumerate().filter(|_| !used.is_empty()).find_map(|(at, guard)| {
        let mut sums =
            terms.conjuncts(guard.formula).into_iter().filter(|it| point.state.facts.contains(it)).map(added);
        let values = sums.find(|values| values.len() > 1 && values.iter().any(|it| used.contains(it)))?;
        is_written_as_sum(guard).then_some((at, values))
    })?;
    let has_limit = |value: &&Id| point.state.facts.iter().any(|fact| added(*fact) == [**value]);
    let subject = *values.iter().find(|value| !has_limit(value))?;
    Some(Claim::omission(&SUM, subject, None).once_for(values[0]).with_peer(at, "the sum here can wrap"))
}

/// A product of the user's numbers needs a limit on them. Any limit will do.
fn wrapped_divisor<'p>(terms: &mut Terms, divisor: Id) -> Option<Claim<'p>> {
    let factors = terms.reachable(divisor, |id| terms.op(id) == Op::Mul);
    let chosen: Vec<Id> = factors.into_iter().filter(|factor| terms.is_user_value(*factor)).collect();
    let is_square = terms.op(divisor) == Op::Mul && terms.args(divisor).iter().all(|factor| chosen.contains(factor));
    let limit = terms.int(i32::MAX.isqrt().into());
    let goal = |factor: &Id| Goal { open_ended: true, ..Goal::from(terms.le(*factor, limit)) };
    (is_square || chosen.len() > 1)
        .then(|| Claim::new(&WRAPPED, chosen[0], chosen.iter().map(goal).collect::<Vec<_>>()))
}

/// `value` was narrowed, and `divisor` is computed from it.
fn narrowed_divisor<'p>(terms: &mut Terms, value: Id, divisor: Id) -> Claim<'p> {
    let is_squared = terms.op(divisor) == Op::Mul && terms.args(divisor).iter().all(|factor| *factor == value);
    let limit = terms.int(if is_squared { i32::MAX.isqrt() } else { i32::MAX }.into());
    Claim::new(&NARROWED, value, [terms.le(value, limit)])
}

/// The user's 64-bit arguments that `expr` reads through a 32-bit variable.
fn narrowed_in<'p>(point: &Point<'_, 'p>, expr: &'p Expr) -> Vec<Id> {
    let is_narrow = |name: &&str| point.frame().declared.get(name).is_some_and(|(ty, _)| point.dialect.is_narrow(ty));
    let is_wide = |input: &Id| {
        let origin = point.trace.origins.get(input);
        origin.is_some_and(|origin| origin.text().contains("int64_t") || origin.text().contains("IntArrayRef"))
    };
    let values = expr.variables().into_iter().filter(is_narrow).filter_map(|name| point.variable(name));
    values.filter(|value| point.terms.is_user_value(*value) && point.terms.inputs(*value).iter().all(is_wide)).collect()
}

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    match *event {
        Event::Use(Use::Division { op, dividend, divisor, written: Some([_, right]) })
            if divisor::is_from_user(point, op, dividend, divisor) =>
        {
            let narrowed = narrowed_in(point, right);
            let wrapped = (narrowed.is_empty() && !point.is_python()).then(|| wrapped_divisor(point.terms, divisor));
            let claims = narrowed.into_iter().map(|value| narrowed_divisor(point.terms, value, divisor));
            claims.chain(wrapped.flatten()).collect()
        }
        Event::Use(
            Use::Element { index: offset, .. } | Use::Offset { offset, .. } | Use::Span { count: offset, .. },
        ) if !point.is_python() => Vec::from_iter(wrapped_sum(point, offset)),
        _ => vec![],
    }
}
