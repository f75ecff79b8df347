//! `assumed-layout`.

use super::claim::Claim;
use super::queries::{is_out_of_sight, is_single, is_tensor_argument, outputs, withdrawal};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom};
use crate::base::source::{Edit, Span};
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Op};
use crate::syntax::ir::Call;

pub static RULE: Rule = Rule {
    id: "assumed-layout",
    summary: "A tensor that may be strided is treated as contiguous.",
    page: "\
A slice, a transposed matrix and an expanded scalar are ordinary tensors. A raw pointer steps
through their memory as if it were contiguous, and so reads the wrong elements, with no error.

Reported:

    const float* values = input.data_ptr<float>();

Instead:

    const Tensor dense = input.contiguous();
    const float* values = dense.data_ptr<float>();

Any look at the tensor's strides or layout counts as a check, and so does handing it to code
that is out of sight. The suggested patch refuses a strided tensor, although a copy may suit better.

Also reported are a raw pointer into the result of `t()`, `permute` or `expand`, and a `view` that
flattens a transposed tensor, which fails for all but trivial shapes.",
};

static STRIDED: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "{} is read as contiguous memory, and its layout is never looked at",
    need: "a contiguous tensor",
    consequence: "a strided tensor silently gives wrong results",
    is_fallback: true,
    caveat: Some("it refuses strided tensors, where a contiguous copy may be wanted"),
    ..Hazard::missing(&RULE, Property::Layout, Confidence::Medium)
};

static VIEW: Hazard = Hazard {
    headline: "a transposed or expanded view of {} is read as contiguous memory",
    need: "a contiguous copy of the view",
    consequence: "it reads the elements in the wrong order, or past their end",
    is_fallback: false,
    ..STRIDED
};

static FLATTENED: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "{} is transposed and then flattened without a copy",
    need: "a contiguous tensor",
    consequence: "a valid input ends in an error about strides",
    is_self_evident: true,
    has_proof: false,
    caveat: Some("`reshape` copies, so a write to its result would be lost"),
    ..Hazard::missing(&RULE, Property::Layout, Confidence::Medium)
};

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    Vec::from_iter(match *event {
        Event::Use(Use::Memory { tensor }) => strided(point, tensor).or_else(|| strided_view(point, tensor)),
        Event::Escape { call, receiver: Some(viewed), arguments } => {
            let sizes: Vec<Id> = arguments.iter().map(|(_, value)| *value).collect();
            flattened(point, call, viewed, &sizes)
        }
        _ => None,
    })
}

fn strided<'p>(point: &mut Point, tensor: Id) -> Option<Claim<'p>> {
    if !point.dialect.strided || !is_tensor_argument(point.terms, tensor) || outputs(point).contains(&tensor) {
        return None;
    }
    let dense = point.terms.node(Op::Property("dense"), &[tensor]);
    let (is_single, goal) = (is_single(point.terms, tensor), point.terms.present(dense));
    let claim = Claim::omission(&STRIDED, tensor, Some(goal)).once_for(tensor);
    Some(claim.withdrawn_by(move |point| {
        let trace = point.trace;
        // Where the pointer goes out of sight, only a look at its sizes shows that the tensor is more than one number.
        let has_many = (trace.stepped.contains(&tensor)
            || trace.measured.contains(&tensor) && !trace.peeked.contains(&tensor))
            && !is_single(point);
        let is_open = has_many && !trace.examined.contains(&dense) && !is_out_of_sight(point, tensor);
        withdrawal(point, |part| part == dense, is_open)
    }))
}

fn strided_view<'p>(point: &mut Point, view: Id) -> Option<Claim<'p>> {
    let names = &point.dialect.names;
    let is_view =
        matches!(point.terms.op(view), Op::Call(name) if names.transposers.has(name) || names.slicers.has(name));
    let source = *point.terms.args(view).first().filter(|it| is_view && is_tensor_argument(point.terms, **it))?;
    let dense = point.terms.node(Op::Property("dense"), &[view]);
    Some(Claim::omission(&VIEW, source, None).once_for(view).unless(move |point| {
        !point.trace.stepped.contains(&view) || point.trace.examined.contains(&dense) || point.trace.exhausted
    }))
}

fn flattened<'p>(point: &Point<'_, 'p>, call: &Call, viewed: Id, sizes: &[Id]) -> Option<Claim<'p>> {
    let (terms, names) = (&*point.terms, &point.dialect.names);
    let is_transposed = matches!(terms.op(viewed), Op::Call(method) if names.transposers.has(method));
    let [size] = *sizes else { return None };
    let is_flat = terms.as_int(size) == Some(-1) || terms.op(size) == Op::List && terms.args(size).len() == 1;
    if !names.views.has(call.name()) || !is_transposed || !is_flat {
        return None;
    }
    // `contiguous()` leaves the term as it is.
    let is_copied = |id: &Id| terms.op(*id) == Op::Property("dense") && terms.arg(*id, 0) == viewed;
    let source = *terms.args(viewed).first().filter(|_| !point.trace.examined.iter().any(is_copied))?;
    let name = Span::new(call.callee.span.end - call.name().len(), call.callee.span.end);
    let rewrite =
        (point.frame().in_macro == 0).then(|| vec![Edit { span: name, text: call.name().replace("view", "reshape") }]);
    is_tensor_argument(terms, source).then(|| Claim { rewrite, ..Claim::omission(&FLATTENED, source, None) })
}
