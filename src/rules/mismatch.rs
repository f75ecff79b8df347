//! `mismatched-sizes`.

use super::bounds::{Access, Cause};
use super::claim::Claim;
use super::queries::{is_out_of_sight, is_single, is_tensor_argument};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Kind, Op, Role};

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

Where an index is a product, as in `row * width + column`, each size that makes it grow must be
tied to the indexed input by some check. Such a finding names the size, and has no patch.

A row's width counts too: `boxes[i * 4 + 3]` needs a check that a box has four numbers, and
`a[i * n + j]`, where `n` is the number of rows, a check that the matrix is square.

Also reported is an input that is read through a raw pointer although no size of it is ever
looked at, so that nothing can keep the reads within it. The same goes for a list that a loop indexes.",
};

static SIZES: Hazard = Hazard {
    headline: "{} is indexed over the size of another input, and may be shorter",
    need: "that the two sizes agree",
    consequence: "it reads or writes past the end",
    ..Hazard::missing(&RULE, Property::Shape, Confidence::High)
};

pub(super) static UNTIED: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "{} is indexed over {counterpart}, and no check compares the two",
    need: "that its shape fits the other arguments",
    belongs_at_entry: true,
    is_about_a_tensor: true,
    ..SIZES
};

pub(super) static ROWS: Hazard = Hazard {
    headline: "{} is read in rows of {counterpart} elements, and no check looks at their width",
    need: "rows of that width",
    ..UNTIED
};

static OTHER_AXIS: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "an axis of {} is indexed over another size of the same input, and may be shorter",
    ..SIZES
};

static UNMEASURED: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "{} is read through a raw pointer, and none of its sizes is ever looked at",
    need: "a tensor that is large enough",
    is_fallback: true,
    is_about_a_tensor: true,
    ..SIZES
};

static UNCOUNTED: Hazard = Hazard {
    property: Property::Size,
    headline: "{} is indexed in a loop, and its length is never looked at",
    need: "a list that is long enough",
    is_about_a_tensor: false,
    ..UNMEASURED
};

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    Vec::from_iter(match *event {
        Event::Use(Use::Memory { tensor }) => unmeasured(point, tensor),
        Event::Use(Use::Element { list, index }) => uncounted(point, list, index),
        _ => None,
    })
}

/// A loop whose end is not understood, such as a template's number of axes, reads a list that the user passes.
fn uncounted<'p>(point: &mut Point, list: Id, index: Id) -> Option<Claim<'p>> {
    let terms = &*point.terms;
    let is_argument = matches!(terms.op(list), Op::Input(Role::Parameter | Role::Attribute, ty) if matches!(ty.kind, Kind::Integers | Kind::Tensors));
    let is_counted = is_argument && terms.operands(index).iter().any(|part| terms.is_counter(*part));
    let applies = is_counted && !point.is_python() && Access::of(point, list, index).is_none();
    let claim = applies.then(|| Claim::omission(&UNCOUNTED, list, None).once_for(list))?;
    Some(claim.unless(move |point| point.trace.measured.contains(&list) || is_out_of_sight(point, list)))
}

fn unmeasured<'p>(point: &mut Point, tensor: Id) -> Option<Claim<'p>> {
    if !is_tensor_argument(point.terms, tensor) {
        return None;
    }
    let is_single = is_single(point.terms, tensor);
    Some(Claim::omission(&UNMEASURED, tensor, None).once_for(tensor).unless(move |point| {
        let is_blind = point.trace.stepped.contains(&tensor) && !point.trace.measured.contains(&tensor);
        !is_blind || is_single(point) || is_out_of_sight(point, tensor)
    }))
}

pub fn element<'p>(access: &Access, point: &mut Point) -> Option<Claim<'p>> {
    match access.cause {
        Cause::ForeignSize => {}
        Cause::OtherAxis => return Some(access.claim(point, &OTHER_AXIS)),
        _ => return None,
    }
    let (terms, mut upper) = (&mut *point.terms, access.upper);
    let (len, zero) = (terms.len(access.list), terms.int(0));
    if terms.op(len) == Op::Numel {
        // It is enough that the first dimensions are compared, although a later one may be zero.
        upper.about = Some(len);
        let rows = terms.dim(access.subject, zero);
        let either = [upper.needed, terms.lt(access.index, rows)];
        upper.needed = terms.or(&either);
    }
    let mut claim = Access { upper, ..*access }.claim(point, &SIZES);
    // Only code that is given the indexed input can compare it, but the other may be limited to what always fits.
    if upper.about.is_some() && point.is_maybe_checked(upper.wanted) {
        claim.mitigates = Some(Box::new(|_| Some("code that was not followed may limit the other input")));
    }
    Some(claim)
}
