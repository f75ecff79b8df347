//! Turns failures of the disk and of Qdrant's engine into errors that a user can act on.

use std::path::Path;

use crate::base::error::{Explain, Result};

pub const REBUILD: &str =
    "check the disk and the temporary folder; only if the index is damaged, delete its folder and build it again";

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

pub fn explain_read<T>(folder: &Path, result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
    result.explain(format_args!("cannot read the index at {}", folder.display()), REBUILD)
}

/// Turns a panic into an error, because the engine panics when a flush fails.
pub fn catch_panic<T>(work: impl FnOnce() -> std::result::Result<T, Failure>) -> std::result::Result<T, Failure> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("Qdrant's engine failed".into()))
}
