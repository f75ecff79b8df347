//! TensorGuard finds and fixes checker bugs in deep-learning libraries.
//!
//! The command line is the interface. `docs/architecture.md` has the map.

mod agents;
mod analysis;
mod cache;
mod change;
mod cli;
mod dialect;
mod error;
mod eval;
mod finding;
mod history;
mod index;
mod llm;
mod memo;
mod policy;
mod refactoring;
mod repair;
mod report;
mod reproduce;
mod review;
mod settings;
mod source;
mod syntax;

pub use cli::run;
