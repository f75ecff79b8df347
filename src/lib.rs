//! TensorGuard finds and fixes checker bugs in deep-learning libraries.
//!
//! The command line is the interface. `docs/architecture.md` has the map.

mod agents;
mod base;
mod change;
mod cli;
mod eval;
mod exec;
mod history;
mod index;
mod intake;
mod judge;
mod library;
mod llm;
mod logic;
mod lsp;
mod mcp;
mod policy;
mod program;
mod refactoring;
mod repair;
mod report;
mod reproduce;
mod review;
mod rules;
mod syntax;
mod web;
mod workspace;

pub use cli::run;
