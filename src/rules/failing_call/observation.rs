//! A call that failed on a build, and the function that should have refused it.

use super::condition::Condition;
use crate::base::finding::{Location, Trial};
use crate::base::source::Span;

#[derive(Clone)]
pub struct Observation {
    pub path: String,
    pub function: Span,
    /// The line of the assertion that failed, if it is in that function. Otherwise the function is the operator's entry.
    pub assertion: Option<usize>,
    /// The innermost function of the stack that the repository has.
    pub fails_in: Option<Location>,
    pub parameters: Vec<Parameter>,
    /// The parameter in which it differs from a call that passes.
    pub argument: String,
    pub condition: Option<Condition>,
    /// It gives a wrong result, and no error.
    pub is_silent: bool,
    pub cause: String,
    pub trial: Trial,
}

/// A parameter of the operator, and what the valid call gives it.
#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    /// For a tensor that is no list, variable or reference.
    pub dtype: Option<String>,
    pub is_list: bool,
}
