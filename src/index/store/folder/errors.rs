//! Turns failures of the disk and of Qdrant's engine into errors that a user can act on.

use std::panic;
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::error::{Explain, Result};

pub const REBUILD: &str =
    "check the disk and the temporary folder; only if the index is damaged, delete its folder and build it again";

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

pub fn explain_read<T>(folder: &Path, result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
    result.explain(format_args!("cannot read the index at {}", folder.display()), REBUILD)
}

/// How many calls of [`catch_panic`] are running, on any thread.
static CATCHING: AtomicUsize = AtomicUsize::new(0);

/// Turns a panic into an error and keeps it off the terminal. The engine panics on a damaged file, or a failed flush.
pub fn catch_panic<T>(work: impl FnOnce() -> std::result::Result<T, Failure>) -> std::result::Result<T, Failure> {
    static QUIETED: Once = Once::new();
    QUIETED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // The engine panics on threads of its own too, so only the place tells its panics from ours.
            let is_ours = info.location().is_none_or(|place| Path::new(place.file()).starts_with("src"));
            if is_ours || CATCHING.load(Ordering::SeqCst) == 0 { usual(info) } else { tracing::debug!("{info}") }
        }));
    });
    CATCHING.fetch_add(1, Ordering::SeqCst);
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(work));
    CATCHING.fetch_sub(1, Ordering::SeqCst);
    outcome.unwrap_or_else(|_| Err("Qdrant's engine failed".into()))
}
