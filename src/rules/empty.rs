//! `empty-input`.

use super::bounds::{Access, Cause};
use super::claim::Claim;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Op, Terms};

pub static RULE: Rule = Rule {
    id: "empty-input",
    summary: "An element is read from an input that may be empty or too short.",
    page: "\
Reading element 0, the last element or a fixed position of a tensor or list assumes that it
is there. An empty tensor has a null buffer, and `[]` on an array reference checks nothing.
A kernel launch sized by an empty input is reported too.

Reported:

    const int32 axis = axis_tensor.flat<int32>()(0);

Instead:

    OP_REQUIRES(ctx, axis_tensor.NumElements() > 0,
                errors::InvalidArgument(\"axis must not be empty\"));
    const int32 axis = axis_tensor.flat<int32>()(0);

Checking that the input is a vector is not enough: a vector may have no elements.",
};

static FIRST: Hazard = Hazard {
    headline: "{} may be empty, and an element of it is read",
    need: "an input that is not empty",
    consequence: "it reads memory that is not there",
    ..Hazard::missing(&RULE, Property::Empty, Confidence::High)
};

static SHORT: Hazard = Hazard {
    property: Property::Size,
    headline: "{} may have fewer elements than this reads",
    need: "an input that is long enough",
    consequence: "it reads past the end",
    ..FIRST
};

/// A small vector of the function's own often has room to spare.
static OWN: Hazard = Hazard { confidence: Confidence::Medium, ..SHORT };

static LAUNCH: Hazard = Hazard {
    is_skippable: true,
    confidence: Confidence::Medium,
    headline: "{} is zero for an empty input, and sizes a kernel launch",
    need: "at least one block",
    consequence: "the launch fails with an invalid configuration",
    ..FIRST
};

fn launch<'p>(terms: &mut Terms, grid: Id) -> Option<Claim<'p>> {
    let blocks = if matches!(terms.op(grid), Op::Property(_)) { *terms.args(grid).first()? } else { grid };
    let is_sized_by_input =
        terms.is_understood(blocks) && terms.operands(blocks).iter().any(|part| terms.is_extent(*part));
    is_sized_by_input.then(|| Claim::new(&LAUNCH, blocks, [terms.at_least(blocks, 1)]))
}

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Event::Use(Use::Launch { grid, .. }) = *event else { return vec![] };
    Vec::from_iter(launch(point.terms, grid))
}

pub fn element<'p>(access: &Access, point: &mut Point) -> Option<Claim<'p>> {
    let hazard = match access.cause {
        Cause::FirstOrLast => &FIRST,
        Cause::Position => &SHORT,
        Cause::OwnVector => &OWN,
        _ => return None,
    };
    Some(access.claim(point, hazard))
}
