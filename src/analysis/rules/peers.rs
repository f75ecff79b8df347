use super::{Hazard, Obligation, Rule};
use crate::analysis::term::{Id, Op, Terms};
use crate::analysis::walk::{GuardKind, Trace};
use crate::base::finding::{Confidence, Property, Symptom};
use crate::library::dialect::Kind;

pub static RULE: Rule = Rule {
    id: "unchecked-sibling",
    summary: "One tensor argument is left out of a check that its siblings get.",
    page: "\
Where a function requires at least two of its tensors to be contiguous, and reads another
through a raw pointer without ever looking at its layout, that one was most likely forgotten.

Reported:

    TORCH_CHECK(query.is_contiguous() && key.is_contiguous());
    attend(query.data_ptr<float>(), key.data_ptr<float>(), value.data_ptr<float>());

Instead:

    TORCH_CHECK(query.is_contiguous() && key.is_contiguous());
    TORCH_CHECK(value.is_contiguous(), \"value must be contiguous\");

The same goes for the device. Calling `contiguous()` or reading the strides counts as a check.
Also reported is the one tensor whose shape nothing looks at, among four or more that a function checks,
and a gradient that a backward pass reads directly without comparing its shape with anything.",
};

static LAYOUT: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "{} is read as contiguous memory; its siblings are checked for that, and it is not",
    need: "a contiguous tensor",
    consequence: "a strided tensor silently gives wrong results",
    ..Hazard::missing(&RULE, Property::Layout, Confidence::Medium)
};

static DEVICE: Hazard = Hazard {
    headline: "the memory of {} is used directly; its siblings' device is checked, and its own is not",
    need: "a tensor on the same device",
    consequence: "a tensor on another device is read through an invalid pointer",
    ..Hazard::missing(&RULE, Property::Device, Confidence::Medium)
};

pub static SHAPE: Hazard = Hazard {
    headline: "the shape of {} is never checked, although every other tensor's is",
    need: "a shape that fits the other tensors",
    consequence: "a tensor of another shape is read out of bounds, or gives wrong results",
    ..Hazard::missing(&RULE, Property::Shape, Confidence::Medium)
};

pub const RANK_QUORUM: usize = 3;
/// How many siblings must have a check before its absence means something.
const QUORUM: usize = 2;

/// A raw pointer is taken to `tensor`'s memory: what its siblings' checks ask of each aspect of it.
pub fn raw_access(terms: &mut Terms, trace: &Trace, tensor: Id) -> Vec<(Id, Obligation)> {
    let siblings: Vec<Id> = trace
        .parameters
        .iter()
        .copied()
        .filter(|value| *value != tensor && terms.kind(*value) == Kind::Tensor)
        .collect();
    if !trace.parameters.contains(&tensor) || !terms.is_understood(tensor) || siblings.len() < QUORUM {
        return vec![];
    }
    let mut obligations = vec![];
    for (hazard, aspect) in [(&LAYOUT, Op::Property("dense")), (&DEVICE, Op::Device)] {
        let own = terms.node(aspect, &[tensor]);
        let guard_of = |sibling: &Id| {
            let wanted = terms.node(aspect, &[*sibling]);
            let guard = trace
                .guards
                .iter()
                .position(|guard| guard.kind == GuardKind::Rejects && terms.contains(guard.formula, wanted))?;
            Some((guard, wanted))
        };
        let checked: Vec<(usize, Id)> = siblings.iter().filter_map(guard_of).collect();
        if checked.len() >= QUORUM {
            let goal = if aspect == Op::Device { terms.eq(own, checked[0].1) } else { terms.present(own) };
            obligations.push((
                own,
                Obligation {
                    witness: Some((checked[0].0, "its sibling is checked here")),
                    ..Obligation::new(hazard, tensor, [goal])
                },
            ));
        }
    }
    obligations
}

static GRADIENT: Hazard = Hazard {
    headline: "the gradient {} is read as raw memory, and its shape is never checked",
    need: "the shape that the forward pass gave",
    ..SHAPE
};

pub fn gradient(tensor: Id, guard: usize) -> Obligation {
    Obligation { witness: Some((guard, "its sibling is checked here")), ..Obligation::unworded(&GRADIENT, tensor) }
}
