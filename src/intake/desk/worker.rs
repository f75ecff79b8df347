//! A thread that does background work in the order in which it was asked for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};

use crate::base::error::{Explain, Result};
use crate::base::runtime::STACK_BYTES;

type Job = Box<dyn FnOnce() + Send>;

pub struct Worker(Sender<Job>);

impl Worker {
    pub fn start() -> Result<Self> {
        let (sender, jobs) = channel::<Job>();
        let work = move || jobs.into_iter().for_each(|job| drop(catch_unwind(AssertUnwindSafe(job))));
        std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(work)
            .explain("cannot start a thread", "raise the memory limit")?;
        Ok(Self(sender))
    }

    pub fn run(&self, job: impl FnOnce() + Send + 'static) {
        let _ = self.0.send(Box::new(job));
    }

    pub fn wait(&self) {
        let (done, is_done) = channel::<()>();
        self.run(move || drop(done));
        let _ = is_done.recv();
    }
}
