//! Turns the analysis's open claims into calls for the prober to try.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::judge::witness::{Aim, Value, Witness};
use crate::reproduce::arguments::{Arguments, Builder, Start};
use crate::reproduce::operator::{Catalogue, Operator};

const RANKS: [usize; 4] = [2, 4, 1, 5];
const DRAWS: usize = 30;
const MAX_OF_AN_OPERATOR: usize = 24;

/// For each overload, calls that pass the checks on the way to a use, and calls that then break its condition.
pub fn proposals(catalogue: &Catalogue, witnesses: &[Vec<Witness>]) -> BTreeMap<String, Vec<Json>> {
    let mut proposals: BTreeMap<String, Vec<Json>> = BTreeMap::new();
    for witness in witnesses.iter().flatten().filter(|witness| witness.has_goal()) {
        for operator in catalogue.implemented_by(&witness.entry).iter().filter(|it| it.obstacle.is_none()) {
            let known = proposals.entry(operator.callee.clone()).or_default();
            if known.len() < MAX_OF_AN_OPERATOR {
                known.extend(calls(operator, witness).iter().map(|call| by_name(operator, call)));
            }
        }
    }
    proposals
}

fn calls(operator: &Operator, witness: &Witness) -> Vec<Arguments> {
    let mut builder = Builder::new(operator, witness);
    let mut passing = |rank| builder.approach(builder.start(Start { rank, size: 2, number: 1, fill: 0 }), Aim::Pass);
    let Some((_, valid)) = RANKS.into_iter().filter_map(&mut passing).find(|(distance, _)| *distance == 0.0) else {
        return vec![];
    };
    let edge = builder.edges(&valid).into_iter().map(|(_, call)| call).find(|call| builder.is_bad(call));
    let bad = edge.or_else(|| (0..DRAWS).find_map(|_| builder.make_bad(&valid)));
    [valid].into_iter().chain(bad.and_then(|bad| builder.approach(bad, Aim::Break)).map(|(_, call)| call)).collect()
}

fn by_name(operator: &Operator, call: &[Value]) -> Json {
    fn plain(value: &Value) -> Json {
        match value {
            Value::None => Json::Null,
            Value::Bool(value) => json!(value),
            Value::Int(value) => json!(value),
            Value::Text(text) => json!(text),
            Value::Code(code) => json!({"code": code}),
            Value::List(items) => items.iter().map(plain).collect(),
            Value::Tensor(tensor) => json!({"shape": tensor.shape, "dtype": tensor.dtype, "data": tensor.data}),
        }
    }
    let given = operator.parameters.iter().zip(call).filter(|(it, value)| it.default.as_ref() != Some(value));
    given.map(|(parameter, value)| (parameter.name.clone(), plain(value))).collect()
}
