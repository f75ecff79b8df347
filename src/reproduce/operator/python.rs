//! A Python function, called by its module's path.

use super::library::Library;
use super::signature::{Operator, Parameter, ParameterKind, is_name};
use crate::judge::witness::{Entry, Value};
use crate::library::dialect::{Kind, Type};

/// A parameter with no annotation is taken for an integer, and not an array, if its name has one of these words.
const COUNTS: &str = "n k axis dim num size count groups steps stride parts rank length depth window";

pub fn parameter((name, ty, has_default): &(String, Type, bool)) -> Parameter {
    let is_count = name.split('_').any(|word| COUNTS.split(' ').any(|count| count == word));
    let kind = match ty.kind {
        Kind::Integer | Kind::Unsigned => ParameterKind::Int,
        Kind::Integers | Kind::List => ParameterKind::Ints(None),
        Kind::Tensors => ParameterKind::Tensors,
        Kind::Real => ParameterKind::real(),
        Kind::Truth => ParameterKind::flag(),
        Kind::Untyped | Kind::Other if is_count => ParameterKind::Int,
        _ => ParameterKind::Tensor,
    };
    let default = has_default.then(|| Value::Code(String::new()));
    Parameter { optional: ty.optional, default, ..Parameter::new(name, kind) }
}

pub fn operator(entry: &Entry) -> Option<Operator> {
    let module = entry.path.ends_with(".py").then(|| crate::reproduce::sources::module_of(&entry.path))?;
    let is_own = |library: &Library| entry.dialect.contains(library.module()) || module.starts_with(library.module());
    let library = Library::ALL.into_iter().find(is_own);
    let obstacle = match () {
        () if !entry.classes.is_empty() => Some("it is a method, and no object can be built for it"),
        () if library.is_none() => Some("it does not use PyTorch, TensorFlow or JAX"),
        () if !module.split('.').all(is_name) => Some("its file cannot be imported by name"),
        () => None,
    };
    Some(Operator {
        library: library.unwrap_or(Library::Torch),
        name: entry.name.clone(),
        callee: entry.name.clone(),
        import: Some(format!("from {module} import {}", entry.name)),
        parameters: (0..)
            .zip(&entry.parameters)
            .map(|(at, it)| Parameter { by_name: at + entry.keyword_only >= entry.parameters.len(), ..parameter(it) })
            .collect(),
        kernels: vec![],
        takes_dense: true,
        obstacle: obstacle.map(str::to_owned),
    })
}
