//! `index-overflow`.

mod count_findings;
mod counters;
pub mod counts;
mod cut_counts;
mod cuts;
mod given_counts;
mod integers;
mod kernel_indices;
mod kernel_reading;
mod large_tensors;
mod launches;
mod number;
mod numbers;
pub mod offsets;
mod quotients;
mod size_limits;

use self::large_tensors::widened;
use self::size_limits::limits_width;
use super::claim::Claim;
use super::queries::{has_walked, is_tensor_argument};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom};
use crate::exec::{Event, Point, Use};

pub static RULE: Rule = Rule {
    id: "index-overflow",
    summary: "An offset into a tensor, or its number of elements, is computed in 32 bits.",
    page: "\
A tensor of more than 2^31 elements takes only a few gigabytes. A 32-bit product of a position
and a size then wraps, and the kernel reads or writes elsewhere.

Reported:

    const int row = blockIdx.x;
    const float* values = input + row * width;

Instead:

    const float* values = input + static_cast<int64_t>(row) * width;

Also reported are a thread's position that is computed in 32 bits and then stored in 64, and
host code that narrows a number of elements to an `int`, on the way to a launch or to a loop.
So are a 64-bit product that is stored in an `int`, an `int` that counts up to a 64-bit
count, and a number of elements that is multiplied or rounded up in 32 bits. The counter of an
outermost loop over rows can take the place of a thread's position.

`canUse32BitIndexMath`, a comparison with the greatest 32-bit number and a 32-bit accessor on the
way count as checks, and a template's `index_t` is trusted. The patch widens the arithmetic. It
never refuses a large tensor.",
};

static PRODUCT: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    has_proof: false,
    caveat: Some("64-bit arithmetic may slow the kernel or choose other overloads, and other offsets may need it too"),
    ..Hazard::missing(&RULE, Property::Overflow, Confidence::Medium)
};

static COUNT: Hazard = Hazard {
    headline: "{} may need more than 32 bits, and is narrowed to them",
    need: "fewer than 2^31 elements",
    consequence: "the count wraps, and the code skips elements or runs past them",
    caveat: Some("the loops and functions that use the number may need widening too"),
    ..PRODUCT
};

/// The host narrows the number of elements of an argument.
pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Event::Use(Use::Narrow { value }) = *event else { return vec![] };
    let terms = &mut *point.terms;
    if !point.dialect.strided || !is_tensor_argument(terms, terms.arg(value, 0)) {
        return vec![];
    }
    let (tensor, limit) = (terms.arg(value, 0), terms.int(i32::MAX.into()));
    let fits = terms.le(value, limit);
    if point.proves(fits) {
        return vec![];
    }
    let frame = point.frame();
    let rewrite = frame.statement().filter(|_| frame.in_macro == 0).and_then(|stmt| widened(frame.callable, stmt));
    let claim = Claim { rewrite: rewrite.map(|edit| vec![edit]), ..Claim::omission(&COUNT, value, None) };
    vec![
        claim
            .once_for(value)
            .unless(move |point| !point.trace.stepped.contains(&tensor) || has_walked(point, limits_width)),
    ]
}
