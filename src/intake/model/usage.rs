//! Counts the calls in people's scripts, tests and docstring examples. It runs none of them.

use super::data::{Argument, Call, ExecutionData, Operator};
use crate::base::source::{Language, SourceFile};
use crate::intake::script::{Called, State, Value};
use crate::syntax::ir::{StmtKind, unqualified, walk_stmts};
use crate::syntax::{parse, parse_statements};

/// A callee with its usual short name spelt out.
pub fn full_name(callee: &str) -> String {
    let (root, rest) = callee.split_once('.').unwrap_or((callee, ""));
    let root = match root {
        "F" => "torch.nn.functional",
        "nn" => "torch.nn",
        "tensorflow" => "tf",
        "jnp" => "jax.numpy",
        "lax" => "jax.lax",
        _ => return callee.to_owned(),
    };
    format!("{root}.{rest}")
}

/// The state that a call leaves from, and the call, as the graph names them.
pub fn edge(called: &Called) -> (String, &str) {
    let first = called.arguments.all().find_map(Value::as_tensor);
    (first.map_or(String::new(), |tensor| tensor.kind()), unqualified(&called.callee))
}

/// The calls of a script, in its top level and its functions, or `None` if it is not Python.
pub fn calls_in(text: &str) -> Option<Vec<Called>> {
    let top = parse_statements(text)?;
    let functions = if text.contains("def ") {
        parse(&SourceFile::new("", text.to_owned()), Language::Python).functions
    } else {
        vec![]
    };
    let mut calls = vec![];
    for body in functions.iter().map(|function| &function.body).chain([&top]) {
        let mut state = State::default();
        // One pass through each loop and branch is a fair sample of what people write.
        walk_stmts(body, &mut |statement| {
            if matches!(statement.kind, StmtKind::Expr(_) | StmtKind::Return(_)) {
                calls.extend(state.run_statements(std::slice::from_ref(statement), text).calls);
            }
        });
    }
    Some(calls)
}

fn is_of_library(data: &ExecutionData, called: &Called) -> bool {
    full_name(&called.callee).split('.').next() == Some(data.build.module.alias())
}

/// Returns how many of `calls` are the library's.
pub fn count(data: &mut ExecutionData, calls: &[Called]) -> usize {
    let is_method = |called: &Called| called.callee.starts_with('.') && !edge(called).0.is_empty();
    let own: Vec<_> =
        calls.iter().filter(|called| is_of_library(data, called) || is_method(called)).map(edge).collect();
    for (from, call) in &own {
        *data.usage.entry(from.clone()).or_default().entry((*call).to_owned()).or_default() += 1;
    }
    own.len()
}

/// Makes an operator of each function that `calls` give a tensor to, or what may be one. It is for a library that has only scripts.
pub fn learn_operators(data: &mut ExecutionData, calls: &[Called]) {
    for called in calls {
        let name = full_name(&called.callee);
        if is_of_library(data, called)
            && called.arguments.positional.first().is_some_and(|it| !it.is_plain())
            && data.operators.iter().all(|own| own.name != name)
        {
            let positional = called.arguments.positional.iter().enumerate();
            let names = positional.map(|(at, value)| {
                (if at == 0 { "input".into() } else { format!("argument{}", at + 1) }, value, false)
            });
            let named = called.arguments.named.iter().map(|(name, value)| (name.clone(), value, true));
            let signature = Call {
                callee: name.clone(),
                arguments: names.chain(named).map(parameter).collect(),
                ..Call::default()
            };
            data.operators.push(Operator {
                name,
                public_names: vec![],
                summary: String::new(),
                signature,
                accepted: vec![],
                failures: vec![],
            });
        }
    }
}

fn parameter((name, value, by_name): (String, &Value, bool)) -> Argument {
    let is_list = matches!(value, Value::List(_));
    let kind = match value.leaves().first() {
        _ if value.has_tensor() => "tensor",
        Some(Value::Unknown) => "tensor",
        Some(Value::Int(_)) => "int",
        Some(Value::Real(_)) => "float",
        Some(Value::Bool(_)) => "bool",
        Some(Value::Text(_)) => "str",
        _ => "choice",
    };
    let code = if ["tensor", "choice"].contains(&kind) { String::new() } else { value.to_string() };
    Argument { name, kind: kind.to_owned(), is_list, by_name, is_default: by_name, code, ..Argument::default() }
}
