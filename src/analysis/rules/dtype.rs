use super::{Goal, Hazard, Obligation, Rule};
use crate::analysis::term::{Id, Op, Terms};
use crate::base::finding::{Confidence, Property, Symptom};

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

pub fn reinterpret(terms: &mut Terms, dtype: Id, expected: Id) -> Option<Obligation> {
    let goal = Goal { open_ended: true, about: Some(dtype), ..Goal::from(terms.eq(dtype, expected)) };
    (terms.is_understood(dtype) && matches!(terms.op(terms.arg(dtype, 0)), Op::Input(..) | Op::Element))
        .then(|| Obligation::new(&REINTERPRETED, terms.arg(dtype, 0), [goal]))
}

static BESIDE: Hazard =
    Hazard { headline: "{} is passed as raw memory beside a tensor whose dtype it may not share", ..REINTERPRETED };

pub fn beside(terms: &mut Terms, dtype: Id, known: Id) -> Option<Obligation> {
    reinterpret(terms, dtype, known).map(|obligation| Obligation { hazard: &BESIDE, ..obligation })
}

static VARIABLE: Hazard = Hazard {
    symptom: Symptom::Crash,
    headline: "{} is a variable's tensor, and is read as a type that it may not have",
    consequence: "the process aborts",
    belongs_at_entry: true,
    ..REINTERPRETED
};

/// Registration fixes the dtypes of a kernel's inputs, but not that of the tensor behind a handle.
pub fn variable(terms: &mut Terms, tensor: Id, ty: Option<Id>) -> Obligation {
    let dtype = terms.attribute_of(Op::Dtype, tensor);
    let expected = ty.map(|ty| terms.node(Op::Property("dtype_of"), &[ty]));
    Obligation::new(&VARIABLE, tensor, expected.map(|expected| terms.eq(dtype, expected)))
}

static SUPPLIED: Hazard = Hazard {
    headline: "{} may come from the caller, with another dtype than its default has",
    belongs_at_entry: true,
    ..REINTERPRETED
};

pub fn supplied(terms: &mut Terms, tensor: Id, default: Id) -> Obligation {
    let dtype = terms.attribute_of(Op::Dtype, tensor);
    Obligation::new(&SUPPLIED, tensor, [terms.eq(dtype, default)])
}

static MEMBER: Hazard = Hazard {
    headline: "{} is compared with the first of its list, but not in dtype",
    is_self_evident: true,
    ..REINTERPRETED
};

pub fn member(terms: &mut Terms, member: Id, first: Id, guard: usize) -> Obligation {
    let dtypes = [member, first].map(|tensor| terms.attribute_of(Op::Dtype, tensor));
    let witness = Some((guard, "only their shapes are compared here"));
    Obligation { witness, ..Obligation::new(&MEMBER, member, [terms.eq(dtypes[0], dtypes[1])]) }
}
