//! `unchecked-sibling`.

use super::claim::{Basis, Claim};
use super::queries::is_checked;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Evidence, Property, Symptom};
use crate::exec::{Event, Guard, GuardKind, Point, Use};
use crate::logic::{Id, Kind, Op, Terms};
use crate::syntax::ir::Param;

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
Also reported is a gradient that a backward pass reads directly without comparing its shape with anything.",
};

static LAYOUT: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "{} is read as contiguous memory; its siblings are checked for that, and it is not",
    need: "a contiguous tensor",
    consequence: "a strided tensor silently gives wrong results",
    evidence: &[Evidence::Use, Evidence::Peer],
    ..Hazard::missing(&RULE, Property::Layout, Confidence::Medium)
};

static DEVICE: Hazard = Hazard {
    headline: "the memory of {} is used directly; its siblings' device is checked, and its own is not",
    need: "a tensor on the same device",
    consequence: "a tensor on another device is read through an invalid pointer",
    evidence: &[Evidence::Use, Evidence::Peer],
    ..Hazard::missing(&RULE, Property::Device, Confidence::Medium)
};

/// How many siblings must have a check before its absence means something.
const QUORUM: usize = 2;

static GRADIENT: Hazard = Hazard {
    headline: "the gradient {} is read as raw memory, and its shape is never checked",
    need: "the shape that the forward pass gave",
    consequence: "a tensor of another shape is read out of bounds, or gives wrong results",
    evidence: &[Evidence::Use, Evidence::Peer],
    ..Hazard::missing(&RULE, Property::Shape, Confidence::Medium)
};

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    match *event {
        Event::Use(Use::Pointer { tensor, reads_one_element, .. }) => {
            let aspects =
                [(&LAYOUT, Op::Property("dense")), (&DEVICE, Op::Device)].into_iter().filter(|_| !reads_one_element);
            let gradient = gradient(point, tensor);
            gradient
                .into_iter()
                .chain(aspects.filter_map(|(hazard, aspect)| raw_access(point, tensor, hazard, aspect)))
                .collect()
        }
        Event::Use(Use::View { tensor, .. }) => Vec::from_iter(gradient(point, tensor)),
        _ => vec![],
    }
}

/// A raw pointer is taken to `tensor`: what the checks of its siblings ask of its layout, or of its device.
fn raw_access<'p>(point: &mut Point, tensor: Id, hazard: &'static Hazard, aspect: Op<'static>) -> Option<Claim<'p>> {
    let (terms, trace) = (&mut *point.terms, point.trace);
    let is_sibling = |value: &Id| *value != tensor && terms.kind(*value) == Kind::Tensor;
    let siblings: Vec<Id> = trace.parameters.iter().copied().filter(is_sibling).collect();
    if !trace.parameters.contains(&tensor) || !terms.is_understood(tensor) || siblings.len() < QUORUM {
        return None;
    }
    let own = terms.node(aspect, &[tensor]);
    let guard_of = |sibling: &Id| {
        let theirs = terms.node(aspect, &[*sibling]);
        let checks_it = |guard: &Guard| guard.kind == GuardKind::Rejects && terms.contains(guard.formula, theirs);
        Some((trace.guards.iter().position(checks_it)?, theirs))
    };
    let checked: Vec<(usize, Id)> = siblings.iter().filter_map(guard_of).collect();
    let (guard, theirs) = *checked.first().filter(|_| checked.len() >= QUORUM)?;
    let (goal, is_moot) = if aspect == Op::Device {
        (terms.eq(own, theirs), point.program.compares_devices(point.frames[0].callable))
    } else {
        // One element has no layout.
        let count = terms.numel(tensor);
        let is_single = terms.equals_int(count, 1);
        (terms.present(own), trace.guards.iter().any(|guard| terms.contains(guard.formula, is_single)))
    };
    let basis = if trace.examined.contains(&own) { Basis::Examined(own) } else { Basis::Use };
    let claim = Claim { basis, ..Claim::new(hazard, tensor, [goal]) }.with_peer(guard, SIBLING);
    (!is_moot).then(|| claim.unless(move |point| point.trace.examined.contains(&own)))
}

const SIBLING: &str = "its sibling is checked here";

fn is_about_shape(terms: &Terms, formula: Id, tensor: Id) -> bool {
    terms.subterms(formula).iter().any(|part| terms.is_rank_of(*part, tensor) || terms.is_size_of(*part, tensor))
}

/// A backward pass reads `tensor` directly.
fn gradient<'p>(point: &Point, tensor: Id) -> Option<Claim<'p>> {
    let (terms, trace) = (&*point.terms, point.trace);
    let arms = terms.arms(tensor);
    let is_gradient = |(param, value): &(&Param, &Id)| {
        arms.contains(value)
            && terms.is_understood(**value)
            && point.dialect.names.gradients.has(&param.name)
            && param.ty.starts_with("const")
    };
    let (_, &tensor) = point.frames[0].callable.function.params.iter().zip(&trace.parameters).find(is_gradient)?;
    let is_of_sibling =
        |operand: &Id| terms.op(*operand) == Op::Rank && trace.parameters.contains(&terms.arg(*operand, 0));
    let checks_rank =
        |guard: &Guard| guard.kind == GuardKind::Rejects && terms.operands(guard.formula).iter().any(is_of_sibling);
    let claim = Claim::omission(&GRADIENT, tensor, None).with_peer(trace.guards.iter().position(checks_rank)?, SIBLING);
    Some(claim.once_for(tensor).unless(move |point| {
        let equates = |part: Id| {
            matches!(point.terms.op(part), Op::IsZero | Op::Same | Op::Call(_))
                && is_about_shape(point.terms, part, tensor)
        };
        point.is_maybe_checked(tensor) || is_checked(point, equates)
    }))
}
