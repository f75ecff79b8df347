//! Says how like the reporter's own step another one is.

use crate::intake::model::Model;
use crate::intake::script::{Called, Effect, State, Tensor, Value};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Likeness {
    None,
    /// It makes a tensor of the same rank, dtype and layout, or calls the same operator on the same variables.
    Kind,
    Exact,
}

/// What a step does.
pub struct Done {
    pub effect: Effect,
    pub value: Value,
}

impl Done {
    pub fn by(code: &str, state: &mut State) -> Self {
        let effect = state.run(code).unwrap_or_default();
        let value = effect.targets.last().and_then(|name| state.get(name)).cloned().unwrap_or(Value::Unknown);
        Self { effect, value }
    }
}

fn is_same_tensor(meant: &Tensor, read: &Tensor) -> bool {
    let elements = |tensor: &Tensor| Value::List(tensor.elements.clone());
    meant.kind() == read.kind()
        && meant.shape == read.shape
        && (meant.elements.is_empty() || elements(meant).is_same(&elements(read)))
}

/// A number also stands for a list or a tensor that holds only that number.
fn is_same_argument(meant: &Value, read: &Value) -> bool {
    match (meant, read) {
        (Value::Tensor(meant), Value::Tensor(read)) => is_same_tensor(meant, read),
        (Value::List(meant), Value::List(read)) => {
            meant.len() == read.len() && meant.iter().zip(read).all(|(a, b)| is_same_argument(a, b))
        }
        (Value::List(_) | Value::Tensor(_), plain) | (plain, Value::List(_) | Value::Tensor(_)) => {
            let other = if std::ptr::eq(plain, meant) { read } else { meant };
            !other.leaves().is_empty() && other.leaves().iter().all(|leaf| leaf.is_same(plain))
        }
        _ => meant.is_same(read),
    }
}

fn is_same_call(model: &Model, operator: usize, meant: &Called, read: &Called) -> bool {
    let operator = &model.data.operators[operator];
    let Some((meant, read)) = operator.bind(meant).zip(operator.bind(read)) else {
        // A public function has parameters of its own, so only the values can be compared.
        return meant.arguments.all().all(|own| read.arguments.all().any(|other| is_same_argument(own, other)));
    };
    let value = |given: &[(&str, Value)], name: &str| {
        let default =
            || operator.calls().filter_map(|call| call.argument(name)).find(|it| it.is_default).map(|it| it.value());
        given.iter().find(|(own, _)| *own == name).map(|(_, value)| value.clone()).or_else(default)
    };
    meant
        .iter()
        .chain(&read)
        .all(|(name, _)| value(&meant, name).zip(value(&read, name)).is_some_and(|(a, b)| is_same_argument(&a, &b)))
}

pub fn likeness(model: &Model, meant: &Done, read: &Done, is_last: bool) -> Likeness {
    let graded = |is_kind: bool, is_exact: bool| {
        if is_exact {
            Likeness::Exact
        } else if is_kind {
            Likeness::Kind
        } else {
            Likeness::None
        }
    };
    match (&meant.value, &read.value) {
        (Value::Tensor(meant), Value::Tensor(read)) if !is_last => {
            graded(meant.kind() == read.kind(), is_same_tensor(meant, read))
        }
        (own, other) if !is_last && *own != Value::Unknown => graded(
            false,
            own.nesting() == other.nesting() && own.has_tensor() == other.has_tensor() && is_same_argument(own, other),
        ),
        _ => {
            let Some((own, other)) = meant.effect.calls.last().zip(read.effect.calls.last()) else {
                return Likeness::None;
            };
            let shared = model.reached_by(&own.callee).iter().find(|at| model.reached_by(&other.callee).contains(at));
            let (inputs, others) = (&meant.effect.inputs, &read.effect.inputs);
            let has_same_inputs = read.effect.missing.is_empty()
                && inputs.len() == others.len()
                && inputs.iter().all(|it| others.contains(it));
            graded(shared.is_some() && has_same_inputs, shared.is_some_and(|at| is_same_call(model, *at, own, other)))
        }
    }
}
