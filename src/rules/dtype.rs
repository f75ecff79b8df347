//! `unchecked-dtype`.

use super::claim::{Basis, Claim, Goal, Withdrawal};
use super::queries::{is_alike, is_checked};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom, Violation};
use crate::base::source::{identifiers, mentions};
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Kind, Op, Terms};
use crate::syntax::ir::{Expr, unqualified};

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

The tensor of a TensorFlow variable is reported too, since no registration fixes its dtype.",
};

static REINTERPRETED: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "{} is read as a fixed type, and its dtype is never checked",
    need: "that the dtype matches the type it is read as",
    consequence: "its bytes are misread, or read past their end",
    ..Hazard::missing(&RULE, Property::Dtype, Confidence::Medium)
};

static MISREAD: Hazard = Hazard {
    violation: Violation::Improper,
    headline: "{} is checked to have one dtype, and is read as another",
    has_proof: false,
    ..REINTERPRETED
};

static ANY_FLOAT: Hazard = Hazard {
    violation: Violation::Insufficient,
    headline: "{} may have any floating-point dtype, and is read as one of them",
    ..MISREAD
};

static VARIABLE: Hazard = Hazard {
    symptom: Symptom::Crash,
    headline: "{} is a variable's tensor, and is read as a type that it may not have",
    consequence: "the process aborts",
    belongs_at_entry: true,
    ..REINTERPRETED
};

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    match *event {
        Event::Use(Use::Reinterpret { tensor, ty, dispatched }) => {
            Vec::from_iter(reinterpreted(point, tensor, ty, dispatched))
        }
        Event::Use(Use::View { tensor, ty }) => Vec::from_iter(variable(point, tensor, ty)),
        Event::Escape { arguments, .. } => {
            arguments.iter().filter_map(|(written, value)| untyped_argument(point, written, *value)).collect()
        }
        _ => vec![],
    }
}

fn is_dtype_of(terms: &Terms, id: Id, tensor: Id) -> bool {
    terms.op(id) == Op::Dtype && terms.arms(terms.arg(id, 0)).iter().any(|arm| is_alike(terms, *arm, tensor))
}

fn enforcement(point: &Point, tensor: Id) -> Option<Withdrawal> {
    is_checked(point, |part| is_dtype_of(point.terms, part, tensor)).then_some(Withdrawal::Enforced)
}

/// That the dtype of an input is `expected`. Any check of the dtype will do.
fn has_dtype<'p>(terms: &mut Terms, dtype: Id, expected: Id) -> Option<Claim<'p>> {
    let (tensor, goal) =
        (terms.arg(dtype, 0), Goal { open_ended: true, about: Some(dtype), ..Goal::from(terms.eq(dtype, expected)) });
    (terms.is_understood(dtype) && matches!(terms.op(tensor), Op::Input(..) | Op::Element))
        .then(|| Claim::new(&REINTERPRETED, tensor, [goal]))
}

/// Whether the code has established that `dtype` is one of the library's constants, and not `named`.
fn is_known_as_another(point: &mut Point, dtype: Id, named: &str) -> bool {
    let stem = |constant: &str| unqualified(constant).trim_start_matches('k').to_owned();
    let is_other =
        |name: &str| stem(name) != stem(named) && point.dialect.dtypes.values().any(|it| stem(it) == stem(name));
    let terms = &mut *point.terms;
    point.state.facts.iter().any(|fact| {
        let mut parts = terms.subterms(*fact).into_iter();
        let other = parts.find(|part| matches!(terms.op(*part), Op::Const(name) if is_other(name)));
        other.is_some_and(|other| terms.eq(dtype, other) == *fact)
    })
}

fn reinterpreted<'p>(point: &mut Point<'_, 'p>, tensor: Id, ty: &str, dispatched: Option<Id>) -> Option<Claim<'p>> {
    let dtype = point.terms.attribute_of(Op::Dtype, tensor);
    let named = identifiers(ty).filter(|word| *word != "const").last().and_then(|name| point.dialect.dtypes.get(name));
    if named.is_some_and(|named| is_known_as_another(point, dtype, named)) {
        return Some(Claim::omission(&MISREAD, tensor, None).once_for(tensor));
    }
    let is_floating = point.terms.node(Op::Property("is_floating_point"), &[dtype]);
    let is_floating = point.terms.truth(is_floating);
    let mut facts = point.state.facts.iter().filter(|fact| point.terms.contains(**fact, dtype));
    if named.is_some() && facts.next() == Some(&is_floating) && facts.next().is_none() {
        return Some(Claim::omission(&ANY_FLOAT, tensor, None).once_for(tensor));
    }
    let expected = match (named, dispatched) {
        (Some(constant), _) => point.terms.leaf(Op::Const(constant)),
        (None, Some(dispatched)) => dispatched,
        (None, None) => point.terms.leaf(Op::Fresh("(dtype)", dtype.number(), Kind::Other)),
    };
    let claim = has_dtype(point.terms, dtype, expected)?;
    let basis = if point.trace.examined.contains(&dtype) { Basis::Examined(dtype) } else { Basis::Use };
    // A pointer is often taken first, and used after the checks.
    Some(Claim { basis, ..claim }.withdrawn_by(move |point| enforcement(point, tensor)))
}

/// Code that is out of sight reads an untyped pointer as some type. Unless the dtype is checked, that use is undecided.
fn untyped_argument<'p>(point: &mut Point<'_, 'p>, written: &Expr, pointer: Id) -> Option<Claim<'p>> {
    let dtype = (point.terms.op(pointer) == Op::Untyped).then(|| point.terms.attribute_of(Op::Dtype, pointer))?;
    let claim = has_dtype(point.terms, dtype, dtype)?;
    Some(Claim { basis: Basis::Examined(dtype), position: Some(point.position_of(written.span)), ..claim })
}

/// Registration fixes the dtypes of a kernel's inputs, but not that of the tensor behind a handle.
fn variable<'p>(point: &mut Point, tensor: Id, ty: Id) -> Option<Claim<'p>> {
    let terms = &mut *point.terms;
    let stored = terms.arms(tensor).into_iter().find(|arm| terms.op(*arm) == Op::Property("stored"))?;
    let is_in_scope = matches!(terms.op(ty), Op::Const(name) if mentions(point.frames[0].callable.text(), name));
    let dtype = terms.attribute_of(Op::Dtype, tensor);
    let expected = is_in_scope.then(|| terms.node(Op::Property("dtype_of"), &[ty]));
    let claim = Claim::omission(&VARIABLE, tensor, expected.map(|expected| terms.eq(dtype, expected)));
    Some(claim.once_for(stored).withdrawn_by(move |point| enforcement(point, stored)))
}
