//! Lets the index's blocking calls be made from inside a tokio runtime.

/// Runs `work` where it may block on a runtime of its own, and waits for its result.
///
/// tokio panics if a thread that is driving one runtime blocks on another, as the Qdrant client and
/// `reqwest::blocking` would make it do. Such a caller gets a temporary thread.
pub fn outside_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if tokio::runtime::Handle::try_current().is_err() {
        return work();
    }
    std::thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
