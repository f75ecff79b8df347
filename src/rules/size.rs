//! `invalid-size`.

use super::claim::Claim;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::base::outcome::Reason;
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Kind, Op, Terms};

pub static RULE: Rule = Rule {
    id: "invalid-size",
    summary: "A size comes from the user, and may be negative or too large for a launch.",
    page: "\
A negative count given to `resize`, `reserve` or a vector's constructor becomes a huge
unsigned one. A negative dimension given to `TensorShape` or `AddDim` aborts the process.
The size may also be computed, as `n - 1` is from an empty input.

Reported:

    output_shape.AddDim(num_bins);

Instead:

    OP_REQUIRES(ctx, num_bins >= 0, errors::InvalidArgument(\"num_bins is negative: \", num_bins));
    output_shape.AddDim(num_bins);

`at::empty` and the `...WithStatus` forms check by themselves, and are not reported.

A block has at most 1,024 threads, and a grid at most 65,535 blocks along its second and third
axes. A size of an input that is used there with no limit is reported, for a grid only as low.",
};

static DIMENSION: Hazard = Hazard {
    headline: "{} may be negative, and is used as a dimension",
    need: "a size that is not negative",
    consequence: "building the shape aborts the process",
    ..Hazard::missing(&RULE, Property::Range, Confidence::High)
};

static FROM_EMPTY: Hazard = Hazard {
    property: Property::Empty,
    headline: "{} is negative for an empty input, and is used as a size",
    ..DIMENSION
};

static COUNT: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "{} may be negative, and is used as a count",
    consequence: "the allocation is asked for an impossible size",
    ..DIMENSION
};

pub(super) static BLOCK: Hazard = Hazard {
    headline: "{} has no limit, and is the number of threads in a block",
    need: "at most 1,024 threads",
    consequence: "the launch fails for a larger input, and the kernel never writes its output",
    ..Hazard::missing(&RULE, Property::Size, Confidence::Medium)
};

/// Such a size is nearly always that of a batch, or a number of channels.
pub(super) static GRID: Hazard = Hazard {
    confidence: Confidence::Low,
    headline: "{} has no limit, and is the second or third size of a grid",
    need: "at most 65,535 blocks",
    ..BLOCK
};

fn not_negative<'p>(terms: &mut Terms, hazard: &'static Hazard, size: Id) -> Option<Claim<'p>> {
    // What the user passes is judged on the paths that choose it, whatever the others choose.
    if terms.op(size) == Op::Ite && !terms.is_understood(size) && terms.is_understood(terms.arg(size, 0)) {
        let (test, chosen) =
            (terms.arg(size, 0), [1, 2].into_iter().find(|arm| terms.is_user_value(terms.arg(size, *arm))));
        if let Some(arm) = chosen {
            let (premise, value) = (if arm == 1 { test } else { terms.not(test) }, terms.arg(size, arm));
            let natural = terms.at_least(value, 0);
            return Some(Claim::new(hazard, value, [terms.implies(&[premise], natural)]));
        }
    }
    let parts = terms.operands(size);
    if !matches!(terms.kind(size), Kind::Integer | Kind::Untyped) || terms.is_extent(size) || parts.is_empty() {
        return None;
    }
    let is_chosen = parts.iter().any(|part| terms.is_user_value(*part));
    let hazard = if is_chosen || hazard.confidence < Confidence::High { hazard } else { &FROM_EMPTY };
    let claim = Claim::new(hazard, size, [terms.at_least(size, 0)]).given_understood(terms, size);
    Some(if parts.iter().any(|part| terms.is_counter(*part)) {
        claim.inconclusive(Reason::UnknownValue)
    } else {
        claim
    })
}

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    Vec::from_iter(match *event {
        Event::Use(Use::Dimension { size }) => not_negative(point.terms, &DIMENSION, size),
        Event::Use(Use::Allocation { count }) => not_negative(point.terms, &COUNT, count),
        _ => None,
    })
}
