//! Where checker bugs came from: SZZ for one fix, and a study of the fixes and refactorings of a range.

mod ancestry;
mod archive;
mod fixes;
mod guards;
mod lives;
mod origin;
mod proof;
mod study;
mod suspects;
mod trail;

pub use archive::Archive;
pub use lives::Quartiles;
pub use origin::{Origin, Tracer};
pub use study::{Study, study};

/// Whole days from one commit to a later one.
pub fn days_between(earlier: &crate::change::Commit, later: &crate::change::Commit) -> i64 {
    (later.time - earlier.time).max(0) / (24 * 60 * 60)
}
