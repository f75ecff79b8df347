//! What a program needs to know of other files, to compare the versions of an operator.

use std::sync::Arc;

use crate::base::finding::Location;
use crate::library::dialect::Dialect;
use crate::library::operators::contract::OperatorContract;
use crate::library::operators::versions::VersionKind;

#[derive(Clone)]
pub struct Reading {
    /// It stands in for the dialects of all files.
    pub dialect: Arc<Dialect>,
    /// The dispatch key of the tensors, such as `CPU`.
    pub backend: &'static str,
    /// What the C++ meta function of a structured kernel may be called, the likeliest first.
    pub meta_functions: Vec<String>,
}

pub struct Duties {
    pub reading: Reading,
    pub all: Vec<Duty>,
}

/// What one Python function has to enforce for one overload.
pub struct Duty {
    /// The position of the function in its file, which a patch does not change.
    pub function: usize,
    pub kind: VersionKind,
    pub contract: Arc<OperatorContract>,
    pub lapses: Vec<Lapse>,
    /// How many overloads the function serves.
    pub overloads: usize,
    /// The Python version of some other operator calls this one.
    pub is_building_block: bool,
}

/// A clause that no other version enforces for the compiler.
#[derive(Clone)]
pub struct Lapse {
    pub clause: usize,
    /// The compiled code computes a result. Otherwise only tracing accepts the call, and the eager kernel runs later.
    pub computes: bool,
    /// The CUDA kernel enforces it too, or there is none.
    pub is_shared: bool,
    /// A call in this version, or in the one that runs first, that may refuse what breaks it.
    pub unless: Option<Location>,
}
