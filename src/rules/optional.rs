//! `unguarded-optional`.

use super::claim::Claim;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Op};

pub static RULE: Rule = Rule {
    id: "unguarded-optional",
    summary: "An optional, a pointer or a None is used without a test.",
    page: "\
`*x` and `x->` on an empty optional are undefined behaviour, as they are on the null that a
`dynamic_cast`, or a lookup such as TFLite's `GetInput`, may give. In Python, the same goes for an argument that
may be None. Testing only its twin is reported as insufficient.

Reported:

    if (weight.has_value()) out = out * *weight + *bias;

Instead:

    if (weight.has_value()) {
      TORCH_CHECK(bias.has_value(), \"bias is required with weight\");
      out = out * *weight + *bias;
    }

`value()` throws by itself, and is not reported.",
};

static OPTIONAL: Hazard = Hazard {
    headline: "{} may be absent, and is used without a test",
    need: "that the value is present",
    consequence: "it dereferences a value that is not there",
    ..Hazard::missing(&RULE, Property::Null, Confidence::High)
};

static POINTER: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "{} may be null, and is used without a test",
    consequence: "it dereferences a null pointer",
    ..OPTIONAL
};

/// TFLite's `quantization.params` is null unless the model gives some, which `quantization.type` tells too.
fn quantization<'p>(point: &mut Point, params: Id) -> Claim<'p> {
    let kind = point.terms.attribute_of(Op::Dtype, point.terms.arg(params, 0));
    Claim::new(&POINTER, params, [point.terms.present(params)])
        .unless(move |point| point.trace.examined.contains(&kind))
}

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Event::Use(Use::Dereference { value, .. }) = *event else { return vec![] };
    let hazard = match point.terms.op(value) {
        Op::Input(_, ty) if ty.optional => &OPTIONAL,
        Op::Nullable => &POINTER,
        Op::Property("params") if point.terms.op(point.terms.arg(value, 0)) == Op::Property("quantization") => {
            return vec![quantization(point, value)];
        }
        _ => return vec![],
    };
    vec![Claim::new(hazard, value, [point.terms.present(value)])]
}
