//! A call that failed on a build, and the function that should have refused it.

use super::condition::Condition;
use crate::base::finding::{Finding, Location, Property, Trial};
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
    pub refusal: Option<Refusal>,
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

/// Eager mode refuses the call, and compiled code accepts it.
#[derive(Clone)]
pub struct Refusal {
    /// The overload, as in `aten.add.Tensor`.
    pub operator: String,
    pub error: String,
}

impl Observation {
    /// Whether `finding` is about the check by which eager mode refused the call.
    pub fn was_refused_by(&self, finding: &Finding) -> bool {
        let Some((refusal, check)) = self.refusal.as_ref().zip(finding.eager_check.as_ref()) else { return false };
        let gave_error = match &check.opening {
            Some(opening) => refusal.error.contains(opening),
            // The macros that dispatch on a dtype have no message in the kernel.
            None => finding.property == Property::Dtype && refusal.error.contains("not implemented for"),
        };
        check.operator == refusal.operator && check.arguments.contains(&self.argument) && gave_error
    }
}
