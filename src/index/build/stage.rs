//! Runs one stage of a build on every core. A worker that finds a checkpoint due saves it, and the others go on.

use std::io::IsTerminal;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::base::error::Result;

/// This bounds the memory of each worker, however many items a stage has.
const MAX_UNSAVED: usize = 1 << 13;
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub struct Stage<'a, I> {
    /// Describes the items in progress messages, as in "commits of jax read".
    pub name: &'a str,
    pub items: &'a [I],
    /// How many items a worker takes at a time.
    pub chunk: usize,
    pub checkpoint: Duration,
}

impl<I: Sync> Stage<'_, I> {
    /// The results of one call of `work` are always saved in the same checkpoint.
    pub fn run<W: Send, T: Send>(
        &self,
        workers: &mut [W],
        work: impl Fn(&mut W, &[I]) -> Result<Vec<T>> + Sync,
        save: impl Fn(&[T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (next, progress) = (AtomicUsize::new(0), Progress::new(self.name, self.items.len()));
        let shared = Mutex::new(Shared { progress, unsaved: vec![], saved_at: Instant::now() });
        let do_chunk = |worker: &mut W, chunk: &[I]| {
            let results = work(worker, chunk)?;
            let due = shared.lock().unwrap_or_else(PoisonError::into_inner).add(results, chunk.len(), self.checkpoint);
            due.map_or(Ok(()), |results| save(&results))
        };
        let chunks = self.items.len().div_ceil(self.chunk);
        let do_chunks = |worker: &mut W| {
            std::iter::from_fn(|| self.items.chunks(self.chunk).nth(next.fetch_add(1, Ordering::Relaxed)))
                .try_for_each(|chunk| do_chunk(worker, chunk))
                .inspect_err(|_| next.store(chunks, Ordering::Relaxed))
        };
        let outcomes: Vec<Result<()>> = std::thread::scope(|scope| {
            let threads: Vec<_> = workers.iter_mut().map(|worker| scope.spawn(|| do_chunks(worker))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
        });
        let Shared { progress, unsaved, .. } = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        progress.bar.finish_and_clear();
        // Work that was finished before a failure is saved.
        outcomes.into_iter().chain([save(&unsaved)]).collect()
    }
}

struct Shared<'a, T> {
    progress: Progress<'a>,
    unsaved: Vec<T>,
    saved_at: Instant,
}

impl<T> Shared<'_, T> {
    /// Takes the results of `count` items. If a checkpoint is due, it gives all that are unsaved.
    fn add(&mut self, results: Vec<T>, count: usize, checkpoint: Duration) -> Option<Vec<T>> {
        self.unsaved.extend(results);
        self.progress.advance(count);
        (self.unsaved.len() >= MAX_UNSAVED || self.saved_at.elapsed() >= checkpoint).then(|| {
            self.saved_at = Instant::now();
            std::mem::take(&mut self.unsaved)
        })
    }
}

/// Shows a progress bar on a terminal, and otherwise logs a line now and then.
struct Progress<'a> {
    name: &'a str,
    bar: ProgressBar,
    last_line: Option<Instant>,
}

impl<'a> Progress<'a> {
    fn new(name: &'a str, total: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {msg}").unwrap_or_else(|_| ProgressStyle::default_bar());
        Self { name, bar: ProgressBar::new(total as u64).with_style(style), last_line: None }
    }

    fn advance(&mut self, count: usize) {
        self.bar.inc(count as u64);
        let (done, total) = (self.bar.position(), self.bar.length().unwrap_or(0));
        let left = self.bar.elapsed().mul_f64((total - done) as f64 / done as f64);
        let message = format!("{done}/{total} {}, {} left", self.name, HumanDuration(left));
        if !std::io::stderr().is_terminal() && self.last_line.is_none_or(|last| last.elapsed() > LOG_INTERVAL) {
            tracing::info!("{message}");
            self.last_line = Some(Instant::now());
        }
        self.bar.set_message(message);
    }
}
