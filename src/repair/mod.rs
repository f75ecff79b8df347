//! Writes patches, verifies them and applies them.

mod apply;
mod construction;
mod intent;
mod layout;
mod message;
mod missing_return;
mod objections;
mod patched;
mod reorder;
mod safety;
mod search;
mod synthesise;
mod trial;
mod verify;

pub use apply::{Applied, apply, by_file};
pub use search::repair;
pub use trial::Verifier;
