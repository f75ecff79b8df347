//! `assumed-layout`.

use super::claim::Claim;
use super::queries::{is_out_of_sight, is_single, is_tensor_argument, outputs, withdrawal};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom};
use crate::base::source::{Edit, Span};
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Op};
use crate::syntax::ir::{Call, Expr, ExprKind, StmtKind};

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

Also reported are a raw pointer into the result of `t()`, `expand` or `select(1, k)`, and a `view` that
flattens a transposed tensor, which fails for all but trivial shapes.

Where the code takes `input.contiguous()`, these are reported too: a raw pointer into `input` itself,
one that outlives the copy, and one into `empty_like(input)`, which keeps the input's strides.",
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
    headline: "a transposed, sliced or expanded view of {} is read as contiguous memory",
    need: "a contiguous copy of the view",
    consequence: "it reads the elements in the wrong order, or past their end",
    is_fallback: false,
    ..STRIDED
};

static INHERITED: Hazard = Hazard {
    headline: "a new tensor takes its strides from {}, and is written as contiguous memory",
    need: "a new tensor that is contiguous",
    consequence: "a transposed or channels-last input silently gives a result in the wrong order",
    has_proof: false,
    caveat: Some("the result no longer keeps the input's memory format"),
    ..VIEW
};

static UNCOPIED: Hazard = Hazard {
    headline: "{} is made contiguous, but the original is read",
    need: "the contiguous copy",
    is_fallback: false,
    ..STRIDED
};

static DANGLING: Hazard = Hazard {
    headline: "the contiguous copy of {} is freed while this pointer into it is kept",
    need: "a variable that holds the copy",
    consequence: "a strided tensor is read from freed memory",
    ..UNCOPIED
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
    match *event {
        Event::Use(Use::Memory { tensor }) if point.dialect.strided => {
            let own =
                strided(point, tensor).or_else(|| strided_view(point, tensor)).or_else(|| inherited(point, tensor));
            own.into_iter().chain(missed_copy(point, tensor)).collect()
        }
        Event::Escape { call, receiver: Some(viewed), arguments } => {
            let sizes: Vec<Id> = arguments.iter().map(|(_, value)| *value).collect();
            Vec::from_iter(flattened(point, call, viewed, &sizes))
        }
        _ => vec![],
    }
}

fn strided<'p>(point: &mut Point, tensor: Id) -> Option<Claim<'p>> {
    if !is_tensor_argument(point.terms, tensor) || outputs(point).contains(&tensor) {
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
    let Op::Call(name) = point.terms.op(view) else { return None };
    let axis = point.terms.args(view).get(1).and_then(|axis| point.terms.as_int(*axis));
    let is_view = names.transposers.has(name)
        || names.slicers.has(name)
        || names.axis_slicers.has(name) && axis.is_some_and(|axis| axis > 0);
    let source = *point.terms.args(view).first().filter(|it| is_view && is_tensor_argument(point.terms, **it))?;
    let dense = point.terms.node(Op::Property("dense"), &[view]);
    Some(Claim::omission(&VIEW, source, None).once_for(view).unless(move |point| {
        !point.trace.stepped.contains(&view) || point.trace.examined.contains(&dense) || point.trace.exhausted
    }))
}

/// Code that makes a contiguous copy of an input, and never tests its layout, expects strided ones.
fn expects_strided(point: &Point, tensor: Id) -> bool {
    let trace = point.trace;
    trace.compacted.contains_key(&tensor) && !trace.layouts_read.contains(&tensor) && !trace.exhausted
}

/// The pointer leads to the input itself and not to its contiguous copy, or to a copy that is gone by the next statement.
fn missed_copy<'p>(point: &mut Point<'_, 'p>, tensor: Id) -> Option<Claim<'p>> {
    let frame = point.frame();
    let (written, _) = *frame.receivers.get(&tensor).filter(|_| is_tensor_argument(point.terms, tensor))?;
    let hazard = match written.as_call().map(|call| (call.name(), &call.callee.kind)) {
        Some(("contiguous", ExprKind::Member { base, .. })) => {
            let StmtKind::Declare { value: Some(value), .. } = &frame.statement()?.kind else { return None };
            (is_pointer_into(value, written) && point.trace.is_original(point.frames, base, tensor))
                .then_some(&DANGLING)?
        }
        _ => (point.trace.is_original(point.frames, written, tensor) && !outputs(point).contains(&tensor))
            .then_some(&UNCOPIED)?,
    };
    let is_single = is_single(point.terms, tensor);
    Some(
        Claim::omission(hazard, tensor, None)
            .once_for(tensor)
            .unless(move |point| !expects_strided(point, tensor) || is_single(point) || is_out_of_sight(point, tensor)),
    )
}

fn is_pointer_into(value: &Expr, tensor: &Expr) -> bool {
    match &value.kind {
        ExprKind::Cast(_, inner) => is_pointer_into(inner, tensor),
        ExprKind::Call(call) => matches!(&call.callee.kind, ExprKind::Member { base, .. } if base.span == tensor.span),
        _ => false,
    }
}

/// The result is modelled on the input itself, and not on its contiguous copy.
fn inherited<'p>(point: &mut Point, result: Id) -> Option<Claim<'p>> {
    let (model, last) =
        point.trace.strided_like.get(&result).filter(|it| is_tensor_argument(point.terms, it.0))?.clone();
    let (rank, one) = (point.terms.rank(model), point.terms.int(1));
    let has_one_order = point.terms.le(rank, one);
    if point.proves(has_one_order) {
        return None;
    }
    let format = Edit { span: Span::new(last.span.end, last.span.end), text: ", at::MemoryFormat::Contiguous".into() };
    let rewrite = (last.file.path == point.frame().callable.unit.file.path).then(|| vec![format]);
    let dense = point.terms.node(Op::Property("dense"), &[result]);
    let claim = Claim { rewrite, ..Claim::omission(&INHERITED, model, None) };
    Some(claim.once_for(result).unless(move |point| {
        // Indices, lengths and offsets are vectors, whether or not the code says so.
        let is_vector = point.trace.of_integers.contains(&model);
        !expects_strided(point, model) || is_vector || point.trace.examined.contains(&dense)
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
