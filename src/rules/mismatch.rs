//! `mismatched-sizes`. Reads of one input over the size of another are in `bounds`.

use super::claim::Claim;
use super::queries::{Compared, compared, is_alike, is_checked, rejecting_check};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::exec::{Event, Point};
use crate::logic::{Id, Op, Terms};

pub static RULE: Rule = Rule {
    id: "mismatched-sizes",
    summary: "One input is indexed over the size of another, and the two are never compared.",
    page: "\
A loop that runs over one input and reads a second needs the second to be as long. Checking
both ranks does not give that.

Reported:

    for (int64_t i = 0; i < values.numel(); ++i) sum += value_data[i] * weight_data[i];

Instead:

    TORCH_CHECK(weights.numel() >= values.numel(), \"too few weights: \", weights.numel());
    for (int64_t i = 0; i < values.numel(); ++i) sum += value_data[i] * weight_data[i];

The patch asks only for what the read needs. Equality is often what the operator means.

Two tensors that are read directly, and compared in rank but in no size, are reported without a patch.",
};

pub static SIZES: Hazard = Hazard {
    headline: "{} is indexed over the size of another input, and may be shorter",
    need: "that the two sizes agree",
    consequence: "it reads or writes past the end",
    ..Hazard::missing(&RULE, Property::Shape, Confidence::High)
};

pub static IN_STEP: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "{} is indexed in step with another input, and their sizes are never compared",
    ..SIZES
};

static RANKS_ONLY: Hazard = Hazard {
    headline: "{} must match another tensor in rank, and their sizes are never compared",
    is_self_evident: true,
    ..IN_STEP
};

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Some((guard, parts)) = rejecting_check(event, point) else { return vec![] };
    parts.into_iter().filter_map(|part| ranks_only(point.terms, part, guard)).collect()
}

/// `condition`, a part of what `guard` enforces, may compare two ranks. Which sizes must agree is not known, so there is no patch.
fn ranks_only<'p>(terms: &mut Terms, condition: Id, guard: usize) -> Option<Claim<'p>> {
    let Compared { first, other, in_rank, is_member } = compared(terms, condition)?;
    let claim = Claim::omission(&RANKS_ONLY, other, None).with_peer(guard, "only the ranks are compared here");
    (in_rank && (is_member || terms.is_understood(first) && terms.is_understood(other)))
        .then(|| claim.once_for(other, first).unless(move |point| is_harmless(point, other, first)))
}

/// Whether the sizes of the two tensors are checked, or one of them is not read directly.
fn is_harmless(point: &Point, a: Id, b: Id) -> bool {
    let terms = &*point.terms;
    let is_read = |tensor: Id| point.trace.read_raw.iter().any(|read| is_alike(terms, *read, tensor));
    let is_size_of = |part: Id, tensor: Id| {
        matches!(terms.op(part), Op::Dim | Op::Numel | Op::Shape) && is_alike(terms, terms.arg(part, 0), tensor)
    };
    let compares_unknown_shapes = |part: Id| terms.op(part) == Op::Same && !terms.is_understood(part);
    let is_member = !terms.is_understood(a);
    !is_read(a)
        || !is_member && (!is_read(b) || point.is_maybe_checked(a) || point.is_maybe_checked(b))
        || is_checked(point, |part| is_size_of(part, a) || is_size_of(part, b) || compares_unknown_shapes(part))
}
