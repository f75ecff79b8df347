use super::{Hazard, Obligation, Rule};
use crate::analysis::term::{Id, Terms};
use crate::base::finding::{Confidence, Property, Symptom};

pub static RULE: Rule = Rule {
    id: "unchecked-count",
    summary: "A count, size or window from the user is kept for later, and its sign is never tested.",
    page: "\
An operator that hands a user's count to a new object, such as a dataset or a resource, is the
last place that can refuse it with a proper error. The rule goes by the value's name (`size`,
`*_size`, `num_*`, `stride`, ...), and is quiet if the operator or the constructor tests it.

Reported:

    *output = new Dataset(input, batch_size);

Instead:

    OP_REQUIRES(ctx, batch_size >= 0, errors::InvalidArgument(\"batch_size is negative\"));
    *output = new Dataset(input, batch_size);

The patch refuses only negative values. Often zero makes no sense either.

Also reported are a window attribute such as `ksize` whose length alone is checked, and a size that is
checked only against zero.",
};

static KEPT: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "{} may be negative, and is handed on unchecked",
    need: "a count that is not negative",
    consequence: "the object is built with a count that makes no sense, and fails far from the cause",
    ..Hazard::missing(&RULE, Property::Range, Confidence::Medium)
};

pub fn kept(terms: &mut Terms, value: Id) -> Option<Obligation> {
    terms.is_user_value(value).then(|| Obligation::new(&KEPT, value, [terms.at_least(value, 0)]))
}

static NONZERO: Hazard = Hazard {
    headline: "{} is a size that is checked against zero, and may still be negative",
    consequence: "what is computed from it makes no sense",
    has_proof: false,
    ..KEPT
};

pub fn only_nonzero(terms: &mut Terms, value: Id, guard: usize) -> Obligation {
    Obligation {
        witness: Some((guard, "this check refuses only zero")),
        ..Obligation::new(&NONZERO, value, [terms.at_least(value, 1)])
    }
}
