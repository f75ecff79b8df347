//! An operator, and the kind of value that each of its parameters takes.

use super::library::Library;
use crate::base::source::identifiers;
use crate::judge::witness::{Entry, Slot, Value, Witness};
use crate::library::dialect::{Kind, Type};
use crate::library::operators::Literal;

#[derive(Clone)]
pub enum ParameterKind {
    Tensor,
    Tensors,
    Int,
    /// A list of integers, with its usual length if the declaration gives one.
    Ints(Option<usize>),
    /// One of these values. There is at least one.
    Choice(Vec<Value>),
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub kind: ParameterKind,
    pub optional: bool,
    pub default: Option<Value>,
    pub by_name: bool,
    /// The dtypes to try for a tensor, likeliest first. There is at least one.
    pub dtypes: Vec<&'static str>,
    /// Parameters of one group have the same dtype.
    pub group: Option<String>,
}

#[derive(Clone)]
pub struct Operator {
    pub library: Library,
    /// The name that a bug report would use.
    pub name: String,
    /// The Python expression that is called, and the import that it needs besides that of the library.
    pub callee: String,
    pub import: Option<String>,
    pub parameters: Vec<Parameter>,
    /// The functions or classes that implement it.
    pub kernels: Vec<String>,
    /// These kernels get ordinary tensors, and not only sparse, quantized or nested ones.
    pub takes_dense: bool,
    /// Why it cannot be called here.
    pub obstacle: Option<String>,
}

impl ParameterKind {
    pub(super) fn flag() -> Self {
        Self::Choice(vec![Value::Bool(false), Value::Bool(true)])
    }

    pub(super) fn codes(codes: &[&str]) -> Self {
        Self::Choice(codes.iter().map(|code| Value::Code((*code).to_owned())).collect())
    }

    pub(super) fn real() -> Self {
        Self::codes(&["1.0", "0.5", "0.0"])
    }
}

impl Parameter {
    pub(super) fn new(name: &str, kind: ParameterKind) -> Self {
        let dtypes = vec!["float32", "int64", "int32", "uint8", "bool", "float64", "float16", "complex64", "int8"];
        Self { name: name.to_owned(), kind, optional: false, default: None, by_name: false, dtypes, group: None }
    }
}

impl Operator {
    pub fn is_for_accelerator(&self) -> bool {
        self.obstacle.as_ref().is_some_and(|why| why.starts_with("its kernel is"))
    }

    pub fn position(&self, slot: &Slot) -> Option<usize> {
        match slot {
            Slot::Position(position) => Some(*position).filter(|position| *position < self.parameters.len()),
            Slot::Name(name) => self.parameters.iter().position(|parameter| parameter.name == *name),
        }
    }

    /// The argument of `call` for each slot of `witness`.
    pub fn inputs<'c>(&self, witness: &Witness, call: &'c [Value]) -> Vec<Option<&'c Value>> {
        witness.slots.iter().map(|slot| call.get(self.position(slot)?)).collect()
    }

    /// A kernel may take outputs beside the operator's arguments. One that takes more numbers only shares its name.
    pub fn supplies(&self, entry: &Entry) -> bool {
        let mut further = entry.parameters.iter().skip(self.parameters.len());
        !further.any(|(_, ty, _)| matches!(ty.kind, Kind::Integer | Kind::Unsigned | Kind::Integers | Kind::Truth))
    }

    pub(super) fn fits(&self, entry: &Entry) -> bool {
        let agrees = |(own, (_, ty, _)): (&Parameter, &(String, Type, bool))| match own.kind {
            ParameterKind::Int => matches!(ty.kind, Kind::Integer | Kind::Unsigned),
            ParameterKind::Ints(_) => ty.kind == Kind::Integers,
            _ => !matches!(ty.kind, Kind::Integer | Kind::Integers),
        };
        self.parameters.len() == entry.parameters.len() && self.parameters.iter().zip(&entry.parameters).all(agrees)
    }

    /// Names from the repository are written into a program, so they must be plain identifiers.
    pub(super) fn has_plain_names(&self) -> bool {
        let names = self.parameters.iter().map(|parameter| parameter.name.as_str()).chain(self.callee.split('.'));
        names.into_iter().all(is_name)
    }
}

pub(super) fn is_name(text: &str) -> bool {
    identifiers(text).eq([text])
}

/// A default that is not understood becomes empty code. That is never written, since a call omits its defaults.
pub(super) fn value_of(literal: &Literal) -> Value {
    match literal {
        Literal::None => Value::None,
        Literal::Bool(value) => Value::Bool(*value),
        Literal::Int(value) => Value::Int(*value),
        Literal::Text(text) => Value::Text(text.clone()),
        Literal::List(items) => Value::List(items.iter().map(value_of).collect()),
        Literal::Other => Value::Code(String::new()),
    }
}

/// An operator's `callee` without its module and its overload.
pub fn short_name(callee: &str) -> &str {
    callee.split('.').take(4).last().unwrap_or(callee)
}
