//! `mismatched-sizes`.

use super::bounds::{Access, Cause};
use super::claim::Claim;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::exec::Point;
use crate::logic::Op;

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

The patch asks only for what the read needs. Equality is often what the operator means.",
};

static SIZES: Hazard = Hazard {
    headline: "{} is indexed over the size of another input, and may be shorter",
    need: "that the two sizes agree",
    consequence: "it reads or writes past the end",
    ..Hazard::missing(&RULE, Property::Shape, Confidence::High)
};

pub fn element<'p>(access: &Access, point: &mut Point) -> Option<Claim<'p>> {
    let Cause::ForeignSize = access.cause else { return None };
    let (terms, mut upper) = (&mut *point.terms, access.upper);
    let (len, zero) = (terms.len(access.list), terms.int(0));
    if terms.op(len) == Op::Numel {
        // It is enough that the first dimensions are compared, although a later one may be zero.
        let rows = terms.dim(access.subject, zero);
        let either = [upper.needed, terms.lt(access.index, rows)];
        upper.needed = terms.or(&either);
    }
    Some(Access { upper, ..*access }.claim(point, &SIZES))
}
