//! Makes a failing test from a finding or a bug report, and runs it on the user's build. The method is LIBRO's.

mod arguments;
mod attempt;
mod blocks;
mod bug_report;
mod candidate;
mod comparison;
mod findings;
mod for_agents;
pub mod for_intake;
mod guided;
mod inject;
mod message;
mod operator;
mod patches;
mod probing;
mod reproducer;
mod run;
mod script;
mod select;
mod sources;

pub use attempt::{Attempt, Reproduction};
pub use candidate::{Candidate, Origin, tidied};
pub use findings::Wanted;
pub use message::abbreviate;
pub use operator::Library;
pub use patches::{Ending, PatchTest, PatchTester};
pub use probing::{Failure, FailureKind, Probing, Request, Source, probe_change, run as probe};
pub use reproducer::{Reproducer, Settings};
pub use run::{Limits, Outcome, RunResult, Runner};
pub use sources::Sources;
