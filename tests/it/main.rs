//! Runs the built program as a user would.

mod agents;
mod bad_input;
mod beliefs;
mod benchmarks;
#[cfg(feature = "index")]
mod build;
mod claims;
mod client;
mod compiled;
mod dialects;
mod endpoint;
mod eval;
mod fix;
mod fixtures;
mod formats;
mod forms;
mod gate;
mod git;
mod grouping;
mod history;
#[cfg(feature = "index")]
mod index;
mod judge;
mod layout;
mod lost_checks;
mod paper;
mod patch_style;
mod patches;
mod patches_on_a_build;
mod policy;
mod released;
mod released_index;
mod removals;
mod reproduce;
mod scan;
mod serve;
mod support;
mod triage;
