//! Finds where checker bugs came from. It traces one fix with SZZ, studies a range of commits, and mines fix pairs.

mod ancestry;
mod archive;
mod distances;
mod fixes;
mod guards;
mod mining;
mod origin;
mod proof;
mod records;
mod reverts;
mod small_commits;
mod study;
mod suspects;
mod trail;

pub use archive::Archive;
pub use distances::Quartiles;
pub use mining::{FixPair, mine_pairs};
pub use origin::{Origin, Tracer};
pub use small_commits::is_shipped_code;
pub use study::{Study, study};

/// Whole days from one commit to a later one.
pub fn days_between(earlier: &crate::change::Commit, later: &crate::change::Commit) -> i64 {
    (later.time - earlier.time).max(0) / (24 * 60 * 60)
}
