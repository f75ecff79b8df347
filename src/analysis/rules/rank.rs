use super::{Hazard, Obligation, Rule};
use crate::analysis::term::{Id, Terms};
use crate::base::finding::{Confidence, Property};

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

pub static AXIS: Hazard = Hazard {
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

pub fn exactly(terms: &mut Terms, tensor: Id, rank: Id) -> Option<Obligation> {
    let actual = terms.rank(tensor);
    terms.is_understood(actual).then(|| Obligation::new(&EXACT, terms.owner(tensor), [terms.eq(actual, rank)]))
}

pub fn single(terms: &mut Terms, tensor: Id) -> Option<Obligation> {
    let count = terms.numel(tensor);
    terms.is_understood(count).then(|| Obligation::new(&SINGLE, terms.owner(tensor), [terms.equals_int(count, 1)]))
}
