//! Compares the versions of an operator: builds its contract from the eager kernel, and holds Python versions to it.

mod aspects;
mod eager;
mod export;
mod import;
mod lost;
mod version;

pub use eager::contract_of;
pub use lost::judge;
pub use version::{Standing, standings};
