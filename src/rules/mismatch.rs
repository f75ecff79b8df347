//! `mismatched-sizes`. Reads of one input over the size of another are in `bounds`.

use super::rule::{Hazard, Rule};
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

The patch asks only for what the read needs. Equality is often what the operator means.",
};

pub static SIZES: Hazard = Hazard {
    headline: "{} is indexed over the size of another input, and may be shorter",
    need: "that the two sizes agree",
    consequence: "it reads or writes past the end",
    ..Hazard::missing(&RULE, Property::Shape, Confidence::High)
};
