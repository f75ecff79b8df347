//! Where synchronous and asynchronous code meet.

use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};

use crate::base::error::{Explain, Result};

/// The stack that a thread needs to run the analysis, which recurses through every call that it follows.
pub const STACK_BYTES: usize = 256 << 20;

/// Waits for `future` on this thread. It is for commands that have no runtime: a server awaits the future itself.
pub fn block_on<T>(future: impl Future<Output = T>) -> Result<T> {
    // There is only one, because a pooled connection dies with the runtime that opened it.
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let runtime = RUNTIME.get_or_init(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());
    Ok(runtime.as_ref().explain("cannot start the model client", "check the limit on open files")?.block_on(future))
}

/// Runs long synchronous work from a future. On a multi-threaded runtime, other tasks move to another thread meanwhile.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
