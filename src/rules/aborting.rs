//! `aborting-check`.

use super::claim::Claim;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Violation};
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Op, Terms};

pub static RULE: Rule = Rule {
    id: "aborting-check",
    summary: "An assertion meant for internal errors can be tripped by a user's input.",
    page: "\
`CHECK` kills the process, and `TORCH_INTERNAL_ASSERT` asks the user to report a bug. Both are
for what cannot happen. Where an input decides the condition, it needs a proper error first.

Reported:

    CHECK_EQ(indices.dims(), 2);

Instead:

    OP_REQUIRES(ctx, indices.dims() == 2,
                errors::InvalidArgument(\"indices must be a matrix, got rank \", indices.dims()));

An assertion that earlier checks imply is not reported.",
};

static RANGE: Hazard = Hazard {
    violation: Violation::Improper,
    headline: "{} comes from the user, and only an assertion checks it",
    need: "a proper check before it",
    consequence: "the assertion fails where the user should get an error",
    is_assertion: true,
    ..Hazard::missing(&RULE, Property::Range, Confidence::Medium)
};
static RANK: Hazard = Hazard { property: Property::Rank, ..RANGE };
static SHAPE: Hazard = Hazard { property: Property::Shape, ..RANGE };

fn assertion<'p>(terms: &mut Terms, formula: Id) -> Option<Claim<'p>> {
    let parts = terms.operands(formula);
    let is_number = |part: &Id| terms.is_user_value(*part) || terms.is_extent(*part) && terms.is_understood(*part);
    let subject = *parts.first().filter(|_| parts.iter().all(is_number))?;
    let hazard = match terms.op(subject) {
        Op::Rank => &RANK,
        _ if terms.is_extent(subject) => &SHAPE,
        _ => &RANGE,
    };
    Some(Claim::new(hazard, subject, terms.conjuncts(formula)))
}

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Event::Use(Use::Assertion { formula }) = *event else { return vec![] };
    Vec::from_iter(assertion(point.terms, formula))
}
