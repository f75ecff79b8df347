//! Turns trees of files into programs for the analysis.
//!
//! A [`Workspace`] holds a project's configuration and the caches that outlive one version of its files. It hands
//! out [`Snapshot`]s. A snapshot never changes: an edit gives a new one, which shares the work done on the old.

mod analysis;
mod callers;
mod comparison;
mod definitions;
mod files;
mod host;
mod imports;
mod kernels;
mod peers;
mod related;
mod snapshot;
mod symbol_index;
mod symbols;
#[cfg(test)]
mod tests;
mod users;
mod xla_kernels;

pub use comparison::{Comparer, Comparison, Version};
pub use host::Workspace;
pub use related::ProgramWithCallers;
pub use snapshot::{Snapshot, stop_if_cancelled};
