//! A condition that was learnt from runs, over an operator's arguments.

use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
pub struct Condition {
    pub left: Measure,
    /// One of the six comparisons.
    pub test: String,
    pub right: Operand,
    /// What `left` is in the failing call, if that is a word.
    pub broken_by: Option<String>,
    /// The condition need not hold if this argument is empty.
    pub unless_empty: Option<String>,
    /// The whole, as a user of the operator would write it.
    pub text: String,
}

/// One number, or one word, that a call gives.
#[derive(Debug, Clone, Deserialize)]
pub struct Measure {
    pub kind: Quantity,
    pub argument: String,
    /// For a size. The rank of a tensor stands for its last axis.
    pub axis: Option<Box<Operand>>,
    /// The position in a list.
    pub item: Option<usize>,
    pub is_negated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    Rank,
    Shape,
    Size,
    Numel,
    Length,
    Value,
    Least,
    Greatest,
    Dtype,
    Form,
    Present,
    Finite,
    Contiguous,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
pub enum Operand {
    Measure(Measure),
    Int(i64),
    Bool(bool),
    Word(String),
    Other(serde::de::IgnoredAny),
}

impl Condition {
    pub fn arguments(&self) -> Vec<&str> {
        let right = if let Operand::Measure(right) = &self.right { Some(right) } else { None };
        let mut names: Vec<&str> = [&self.left].into_iter().chain(right).map(|it| it.argument.as_str()).collect();
        names.dedup();
        names
    }
}
