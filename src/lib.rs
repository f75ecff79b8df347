//! TensorGuard finds and fixes checker bugs in deep-learning libraries.
//!
//! The command line is the interface. `docs/architecture.md` has the map.

mod analysis;
mod change;
mod dialect;
mod error;
mod finding;
mod repair;
mod source;
mod syntax;
