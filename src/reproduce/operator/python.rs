//! A Python function, called by its module's path.

use super::{Library, Operator, Parameter, Sort, is_name};
use crate::judge::witness::{Entry, Value};
use crate::library::dialect::{Kind, Type};

/// Words that tell a whole number from an array, where a parameter has no annotation.
const COUNTS: &str = "n k axis dim num size count groups steps stride parts rank length depth window";

pub fn parameter((name, ty, has_default): &(String, Type, bool)) -> Parameter {
    let is_count = name.split('_').any(|word| COUNTS.split(' ').any(|count| count == word));
    let sort = match ty.kind {
        Kind::Integer | Kind::Unsigned => Sort::Int,
        Kind::Integers | Kind::List => Sort::Ints(None),
        Kind::Tensors => Sort::Tensors,
        Kind::Real => Sort::real(),
        Kind::Truth => Sort::flag(),
        Kind::Untyped | Kind::Other if is_count => Sort::Int,
        _ => Sort::Tensor,
    };
    let default = has_default.then(|| Value::Code(String::new()));
    Parameter { optional: ty.optional, default, ..Parameter::new(name, sort) }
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
        obstacle: obstacle.map(str::to_owned),
    })
}
