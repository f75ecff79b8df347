//! `probe`: finds failures by running a build, and then explains them from its source.

mod error_inputs;
mod explain;
mod failure;
mod gate;
mod journal;
mod places;
mod run;
mod steering;
mod suite;

pub use explain::Source;
pub use failure::{Failure, FailureKind, Probing};
pub use gate::probe_change;
pub use run::{Request, run};
