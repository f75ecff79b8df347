//! What became of a use that the analysis looked at.

use std::fmt;

use serde::Serialize;

use super::finding::{Location, Property};
use super::source::Span;

/// Why a condition could be neither proven nor shown to fail. The names are part of the JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    UnknownValue,
    UnresolvedCall,
    UnknownTest,
    UnknownLoop,
    UnknownRange,
    PossibleAlias,
    PartialCheck,
    ProverLimit,
    UnnamedValue,
    UnfollowedCaller,
    PartialFunction,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::UnknownValue => "it depends on a value of unknown origin",
            Self::UnresolvedCall => "a call whose definition was not followed may check it",
            Self::UnknownTest => "a test that is not understood may establish it",
            Self::UnknownLoop => "the loop around it may not run for a bad input",
            Self::UnknownRange => "the range of the index cannot be compared with the length",
            Self::PossibleAlias => "the input may be checked under another name",
            Self::PartialCheck => "the code looks at the value, but no check is known to enforce it",
            Self::ProverLimit => "the condition is too large for the prover",
            Self::UnfollowedCaller => "not every call of the function could be followed",
            Self::PartialFunction => "part of the function could not be parsed or walked",
            Self::UnnamedValue => "the function has no name for the value",
        })
    }
}

/// Over all the ways in which a use is reached, the greatest decision stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    Proven,
    Undecided(Reason),
    Reported,
}

/// A use that could be neither proven safe nor reported.
#[derive(Debug, Clone)]
pub struct Undecided {
    pub rule: &'static str,
    pub at: Location,
    pub reason: Reason,
}

/// A use as one function sees it: the use lies in that function, or in one that it calls.
#[derive(Debug, Clone)]
pub struct UseOutcome {
    pub property: Property,
    pub function: Span,
    /// The function's names for the values that the use depends on.
    pub subjects: Vec<String>,
    pub decision: Decision,
}
