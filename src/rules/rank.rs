//! `assumed-rank`.

use super::bounds::{Access, Cause};
use super::claim::Claim;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::exec::{Event, Point, Use};

pub static RULE: Rule = Rule {
    id: "assumed-rank",
    summary: "An input is used as if its number of dimensions were known.",
    page: "\
`sizes()[k]`, `dim_size(k)`, `scalar<T>()`, `matrix<T>()` and `x.shape[k]` take the rank on
trust. With another rank they read past the shape, or abort the process.

Reported:

    const int64_t width = image.sizes()[2];

Instead:

    TORCH_CHECK(image.dim() > 2, \"expected at least 3 dimensions, got \", image.dim());
    const int64_t width = image.sizes()[2];

ATen's `size(k)` and unpacking a shape in Python raise by themselves, and are not reported.",
};

static AXIS: Hazard = Hazard {
    headline: "{} may have fewer dimensions than this reads",
    need: "that the input has this dimension",
    consequence: "it reads past the end of the shape",
    ..Hazard::missing(&RULE, Property::Rank, Confidence::High)
};

static EXACT: Hazard = Hazard {
    headline: "the rank of {} is assumed, not checked",
    need: "an input of this rank",
    consequence: "the process aborts",
    ..AXIS
};

static SINGLE: Hazard =
    Hazard { headline: "{} is read as a scalar, but may not be one", need: "exactly one element", ..EXACT };

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    match *event {
        Event::Use(Use::Rank { tensor, rank }) => {
            let actual = point.terms.rank(tensor);
            let claim = Claim::new(&EXACT, point.terms.owner(tensor), [point.terms.eq(actual, rank)]);
            vec![claim.given_understood(point.terms, actual)]
        }
        Event::Use(Use::Scalar { tensor }) => {
            let count = point.terms.numel(tensor);
            let claim = Claim::new(&SINGLE, point.terms.owner(tensor), [point.terms.equals_int(count, 1)]);
            vec![claim.given_understood(point.terms, count)]
        }
        _ => vec![],
    }
}

pub fn element<'p>(access: &Access, point: &mut Point) -> Option<Claim<'p>> {
    matches!(access.cause, Cause::Axis).then(|| access.claim(point, &AXIS))
}
