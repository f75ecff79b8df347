//! The sorts of value that the analysis tells apart.

use serde::Deserialize;

/// What a value is, as far as the rules care.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Tensor,
    Integer,
    Unsigned,
    Real,
    /// A boolean, or a status that stands for one.
    Truth,
    Integers,
    Tensors,
    List,
    /// A user's value that has no declared type.
    Untyped,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: Kind,
    pub optional: bool,
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Self {
        Self { kind, optional: false }
    }
}
