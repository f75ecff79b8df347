use super::{Hazard, Obligation, Rule};
use crate::analysis::term::{Id, Terms};
use crate::base::finding::{Confidence, Property};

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

static IN_STEP: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "{} is indexed in step with another input, and their sizes are never compared",
    ..SIZES
};

/// One index, whose range is not known, reads both tensors.
pub fn in_step(terms: &mut Terms, tensor: Id, other: Id) -> Obligation {
    let counts = [terms.numel(tensor), terms.numel(other)];
    Obligation::new(&IN_STEP, tensor, [terms.eq(counts[0], counts[1])])
}

static RANKS_ONLY: Hazard = Hazard {
    headline: "{} must match another tensor in rank, and their sizes are never compared",
    is_self_evident: true,
    ..IN_STEP
};

/// Which of the sizes must agree is not known, so there is no patch.
pub fn ranks_only(tensor: Id, guard: usize) -> Obligation {
    Obligation {
        witness: Some((guard, "only the ranks are compared here")),
        ..Obligation::unworded(&RANKS_ONLY, tensor)
    }
}
