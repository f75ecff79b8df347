//! The one pipeline: analyse, patch, retrieve, ask the agents. `cli` and `eval` both call it.

mod assistance;
mod audit;
mod case;
mod claims;
mod examine;
mod finding_filter;
mod foreign_patch;
mod lessons;
mod matching;
mod observed;
mod outcome;
mod paper_selection;
mod parse_failure;
mod past_fixes;
mod pipeline;
mod precedents;
mod project;
mod queries;
mod reviewer;
mod scan;
mod selection;
mod subject;
#[cfg(test)]
mod tests;

pub use assistance::UNANSWERED;
pub use claims::StatedClaim;
pub use examine::{Examination, Examiner, Focus};
pub use foreign_patch::Purpose;
pub use observed::FailedCall;
pub use outcome::{Review, Touched};
pub use reviewer::Reviewer;
pub use subject::{Changes, Subject};
