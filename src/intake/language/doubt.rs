//! Checks a reading against the words that it came from. A question costs the reporter less than a wrong step does.

use super::clause::{without_context, without_remark};
use super::phrase::{Token, after, before, has, tokens};
use super::scope::Scope;
use crate::intake::script::{Tensor, Value};

fn numbers(tokens: &[Token]) -> Vec<Value> {
    let values: Vec<Value> = tokens.iter().filter_map(Token::value).collect();
    values.iter().flat_map(Value::leaves).filter(|it| it.as_number().is_some()).cloned().collect()
}

/// The numbers that a reporter may give in telling of `code`.
fn numbers_of(scope: &Scope, code: &str) -> Vec<Value> {
    let mut state = scope.state.clone();
    let effect = state.run(code).unwrap_or_default();
    let written = numbers(&tokens(&code.replace(['(', ')', '[', ']', ':'], " ")));
    // A range is told by its last number, and written with the one after it.
    let is_range = code.contains("rand") || code.contains(':');
    let mut more: Vec<i64> =
        written.iter().filter_map(Value::as_int).filter(|_| is_range).map(|it| it.saturating_sub(1)).collect();
    // Axes, and the bounds of random numbers, are told in many ways.
    more.extend(if effect.inputs.is_empty() && !code.contains("rand") { &[1][..] } else { &[0, 1] });
    let inputs = effect.inputs.iter().filter_map(|name| scope.state.get(name));
    let values: Vec<&Value> = inputs.chain(effect.targets.iter().filter_map(|name| state.get(name))).collect();
    for shape in values.iter().map(|value| value.nesting()) {
        more.extend([shape.len() as i64, Tensor::new(shape.clone(), "").numel()].into_iter().chain(shape));
    }
    let elements = values.into_iter().flat_map(Value::leaves).cloned();
    written.into_iter().chain(elements).chain(more.into_iter().map(|it| Value::Int(it.into()))).collect()
}

/// Why `code`, which makes or changes a value, may not be what `said` means.
pub fn doubt_about_value(scope: &Scope, said: &[Token], code: &str) -> Option<String> {
    if has(said, "identity eye diagonal") && code.contains("rand") {
        return Some("I can only write a single identity matrix, and no other diagonal one.".to_owned());
    }
    if code.contains("per_tensor") && (1..said.len()).any(|at| said[at - 1].is("per") && said[at].is("channel")) {
        return Some("I can only write quantisation with one scale.".to_owned());
    }
    // In "for my two documents", the number counts something else.
    let said = without_remark(without_context(said));
    let is_count = |at: usize| {
        said[at].int().is_some()
            && (before(said, at, "").is("all the my our for those")
                || code.contains("stack(")
                || has(&said[..at], "there") && after(said, at, "").value().is_none())
    };
    let said = numbers(&Vec::from_iter((0..said.len()).filter(|at| !is_count(*at)).map(|at| said[at].clone())));
    let known = numbers_of(scope, code);
    let left = said.into_iter().find(|number| {
        number.as_number().is_some_and(|it| !it.is_infinite()) && !known.iter().any(|own| own.is_same(number))
    })?;
    Some(format!("I found no place for the number {left} in this step."))
}
