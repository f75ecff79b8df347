//! The concrete value of an argument.

use std::hash::BuildHasher;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    Text(String),
    /// Python source for a value that conditions say nothing of.
    Code(String),
    List(Vec<Value>),
    Tensor(Tensor),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    pub shape: Vec<i64>,
    /// Repeated to fill the shape, and empty only where the elements are not known.
    pub data: Vec<i64>,
    pub dtype: &'static str,
}

impl Value {
    pub fn holds_tensors(&self) -> bool {
        matches!(self, Self::Tensor(_)) || matches!(self, Self::List(items) if items.iter().any(Self::holds_tensors))
    }
}

impl Tensor {
    pub fn count(&self) -> i64 {
        self.shape.iter().product()
    }

    pub fn at(&self, index: usize) -> i64 {
        self.data[index % self.data.len()]
    }
}

/// Each dtype, after the other words for it.
const DTYPES: [&[&str]; 11] = [
    &["float", "float32"],
    &["double", "float64"],
    &["half", "float16"],
    &["int", "int32"],
    &["long", "int64"],
    &["byte", "uint8"],
    &["char", "int8"],
    &["complex", "complexfloat", "complex64"],
    &["bool"],
    &["quint8"],
    &["qint8"],
];

/// The dtype that a constant, a type or a word of a message stands for.
pub fn dtype_named(name: &str) -> Option<&'static str> {
    let name = crate::syntax::ir::unqualified(name).to_lowercase();
    let name = name.trim_start_matches("dt_").trim_start_matches('k').trim_end_matches("_t");
    DTYPES.iter().find(|words| words.contains(&name))?.last().copied()
}

/// Conditions compare words as numbers. This one is far from any size.
pub(super) fn number_of(word: &str) -> i64 {
    (rustc_hash::FxBuildHasher.hash_one(word) >> 24) as i64 | 1 << 40
}
