//! Writes patches, verifies them and applies them.

mod apply;
mod layout;
mod message;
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
