//! `unchecked-dtype`.

use super::claim::{Basis, Claim, Goal, Withdrawal};
use super::queries::{Compared, compared, is_alike, is_checked, rejecting_check};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom};
use crate::base::source::{Span, identifiers, mentions};
use crate::exec::{Escape, Event, Point, Use};
use crate::logic::{Id, Kind, Op, Terms};
use crate::syntax::ir::Expr;

pub static RULE: Rule = Rule {
    id: "unchecked-dtype",
    summary: "A tensor's memory is read as a type that its dtype was never compared with.",
    page: "\
An untyped `data_ptr()` that is cast, ExecuTorch's `const_data_ptr<T>()` and TFLite's
`GetTensorData<T>()` trust the dtype. Dispatching on one tensor says nothing about a second.

Reported:

    const float* scales = static_cast<const float*>(scale.data_ptr());

Instead:

    TORCH_CHECK(scale.scalar_type() == at::kFloat, \"scale must be float\");
    const float* scales = static_cast<const float*>(scale.data_ptr());

ATen's `data_ptr<T>()` and `accessor<T, N>()` check the dtype, and are not reported.

Three tensors have a dtype that nothing else fixes: that of a TensorFlow variable, an optional output
whose default is allocated with a fixed dtype, and a member of a list that is read as the first is.",
};

static REINTERPRETED: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "{} is read as a fixed type, and its dtype is never checked",
    need: "that the dtype matches the type it is read as",
    consequence: "its bytes are misread, or read past their end",
    ..Hazard::missing(&RULE, Property::Dtype, Confidence::Medium)
};

static BESIDE: Hazard =
    Hazard { headline: "{} is passed as raw memory beside a tensor whose dtype it may not share", ..REINTERPRETED };

static VARIABLE: Hazard = Hazard {
    symptom: Symptom::Crash,
    headline: "{} is a variable's tensor, and is read as a type that it may not have",
    consequence: "the process aborts",
    belongs_at_entry: true,
    ..REINTERPRETED
};

static SUPPLIED: Hazard = Hazard {
    headline: "{} may come from the caller, with another dtype than its default has",
    belongs_at_entry: true,
    ..REINTERPRETED
};

static MEMBER: Hazard = Hazard {
    headline: "{} is compared with the first of its list, but not in dtype",
    is_self_evident: true,
    ..REINTERPRETED
};

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    match *event {
        Event::Use(Use::Reinterpret { tensor, ty, dispatched }) => {
            Vec::from_iter(reinterpreted(point, tensor, ty, dispatched))
        }
        Event::Use(Use::View { tensor, ty }) => Vec::from_iter(variable(point, tensor, ty)),
        Event::Use(Use::Pointer { tensor, is_type_checked: false, .. }) => Vec::from_iter(supplied(point, tensor)),
        Event::Escape(Escape::Call { arguments, may_be_check }) => {
            let trusted = arguments.iter().filter(|_| !may_be_check);
            let mut claims: Vec<Claim> = trusted.filter_map(|(_, value)| supplied(point, *value)).collect();
            claims.extend(untyped_arguments(point, arguments));
            claims
        }
        _ => {
            let Some((guard, parts)) = rejecting_check(event, point) else { return vec![] };
            parts.into_iter().filter_map(|part| member(point.terms, part, guard)).collect()
        }
    }
}

fn is_dtype_of(terms: &Terms, id: Id, tensor: Id) -> bool {
    terms.op(id) == Op::Dtype && terms.arms(terms.arg(id, 0)).iter().any(|arm| is_alike(terms, *arm, tensor))
}

fn is_examined(point: &Point, tensor: Id) -> bool {
    point.trace.examined.iter().any(|aspect| is_dtype_of(point.terms, *aspect, tensor))
}

fn enforcement(point: &Point, tensor: Id) -> Option<Withdrawal> {
    is_checked(point, |part| is_dtype_of(point.terms, part, tensor)).then_some(Withdrawal::Enforced)
}

/// That the dtype of an input is `expected`. Any check of the dtype will do.
fn has_dtype<'p>(terms: &mut Terms, hazard: &'static Hazard, dtype: Id, expected: Id) -> Option<Claim<'p>> {
    let (tensor, goal) =
        (terms.arg(dtype, 0), Goal { open_ended: true, about: Some(dtype), ..Goal::from(terms.eq(dtype, expected)) });
    (terms.is_understood(dtype) && matches!(terms.op(tensor), Op::Input(..) | Op::Element))
        .then(|| Claim::new(hazard, tensor, [goal]))
}

fn reinterpreted<'p>(point: &mut Point<'_, 'p>, tensor: Id, ty: &str, dispatched: Option<Id>) -> Option<Claim<'p>> {
    let dtype = point.terms.attribute_of(Op::Dtype, tensor);
    let named = identifiers(ty).filter(|word| *word != "const").last().and_then(|name| point.dialect.dtypes.get(name));
    let expected = match (named, dispatched) {
        (Some(constant), _) => point.terms.leaf(Op::Const(constant)),
        (None, Some(dispatched)) => dispatched,
        (None, None) => point.terms.leaf(Op::Fresh("(dtype)", dtype.number(), Kind::Other)),
    };
    let claim = has_dtype(point.terms, &REINTERPRETED, dtype, expected)?;
    let basis = if point.trace.examined.contains(&dtype) { Basis::Examined(dtype) } else { Basis::Use };
    // A pointer is often taken first, and used after the checks.
    Some(Claim { basis, ..claim }.withdrawn_by(move |point| enforcement(point, tensor)))
}

/// Untyped pointers to several tensors go to one call, which can be told of only the dtypes that the code has read.
fn untyped_arguments<'p>(point: &mut Point<'_, 'p>, arguments: &[(&Expr, Id)]) -> Vec<Claim<'p>> {
    let mut dtypes = vec![];
    for (written, pointer) in arguments {
        if point.terms.op(*pointer) == Op::Untyped {
            dtypes.push((written.span, point.terms.attribute_of(Op::Dtype, *pointer)));
        }
    }
    let known: Vec<Id> =
        dtypes.iter().map(|(_, dtype)| *dtype).filter(|dtype| point.trace.examined.contains(dtype)).collect();
    let claim = |(written, dtype): (Span, Id)| {
        let (basis, expected) = match known[..] {
            [only] if only == dtype => return None,
            [only] => (Basis::Guess, only),
            _ => (Basis::Examined(dtype), dtype),
        };
        let claim = Claim {
            basis,
            position: Some(point.position_of(written)),
            ..has_dtype(point.terms, &BESIDE, dtype, expected)?
        };
        Some(claim.unless(move |point| point.trace.examined.contains(&dtype)))
    };
    dtypes.into_iter().filter_map(claim).collect()
}

/// Registration fixes the dtypes of a kernel's inputs, but not that of the tensor behind a handle.
fn variable<'p>(point: &mut Point, tensor: Id, ty: Id) -> Option<Claim<'p>> {
    let terms = &mut *point.terms;
    let stored = terms.arms(tensor).into_iter().find(|arm| terms.op(*arm) == Op::Property("stored"))?;
    let is_in_scope = matches!(terms.op(ty), Op::Const(name) if mentions(point.frames[0].callable.text(), name));
    let dtype = terms.attribute_of(Op::Dtype, tensor);
    let expected = is_in_scope.then(|| terms.node(Op::Property("dtype_of"), &[ty]));
    let claim = Claim::omission(&VARIABLE, tensor, expected.map(|expected| terms.eq(dtype, expected)));
    Some(claim.once_for(stored, stored).withdrawn_by(move |point| enforcement(point, stored)))
}

/// `tensor` goes where its dtype is trusted. It may be an optional argument, or else a new tensor of a fixed dtype.
fn supplied<'p>(point: &mut Point, tensor: Id) -> Option<Claim<'p>> {
    let (terms, allocated_as) = (&mut *point.terms, &point.trace.allocated_as);
    if terms.op(tensor) != Op::Ite || allocated_as.is_empty() {
        return None;
    }
    let is_supplied = |arm: &Id| matches!(terms.op(*arm), Op::Input(_, ty) if ty.optional && ty.kind == Kind::Tensor);
    let (supplied, defaults): (Vec<Id>, Vec<Id>) = terms.arms(tensor).into_iter().partition(is_supplied);
    let mut dtypes: Vec<Option<Id>> = defaults.iter().map(|arm| allocated_as.get(arm).copied()).collect();
    dtypes.dedup();
    let (&[supplied], &[Some(default)]) = (&supplied[..], &dtypes[..]) else { return None };
    let dtype = terms.attribute_of(Op::Dtype, tensor);
    let claim = Claim::omission(&SUPPLIED, tensor, Some(terms.eq(dtype, default))).once_for(supplied, supplied);
    Some(claim.withdrawn_by(move |point| {
        is_examined(point, supplied).then(|| enforcement(point, supplied).unwrap_or(Withdrawal::Examined))
    }))
}

/// `condition`, a part of what `guard` enforces, may compare the members of a list with the first in shape.
fn member<'p>(terms: &mut Terms, condition: Id, guard: usize) -> Option<Claim<'p>> {
    let Compared { first, other, .. } = compared(terms, condition).filter(|pair| pair.is_member)?;
    let dtypes = [other, first].map(|tensor| terms.attribute_of(Op::Dtype, tensor));
    let claim = Claim::omission(&MEMBER, other, Some(terms.eq(dtypes[0], dtypes[1]))).once_for(other, first);
    Some(claim.with_peer(guard, "only their shapes are compared here").withdrawn_by(move |point| {
        let is_moot = is_examined(point, other) || !is_examined(point, first) || !point.trace.hands_on_untyped;
        is_moot.then(|| enforcement(point, other).unwrap_or(Withdrawal::Examined))
    }))
}
