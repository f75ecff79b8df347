//! TensorGuard finds and fixes checker bugs in deep-learning libraries.
//!
//! The command line is the interface. `docs/architecture.md` has the map.

mod agents;
mod analysis;
mod base;
mod change;
mod cli;
mod eval;
mod history;
mod index;
mod library;
mod llm;
mod policy;
mod refactoring;
mod repair;
mod report;
mod reproduce;
mod review;
mod syntax;

pub use cli::run;
