//! Runs the built program as a user would.

mod agents;
mod bad_input;
mod eval;
mod fix;
mod fixtures;
#[cfg(feature = "index")]
mod index;
mod layout;
mod scan;
mod support;
