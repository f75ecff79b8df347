//! `removed-check`.

mod comparison;
mod heads;
mod intent;
mod lookalikes;
mod restoring;
mod rule;
mod version;

pub use comparison::compare;
pub use intent::is_feature;
pub use rule::{RULE, lost_checks, was_here, weakened};
pub use version::Version;
