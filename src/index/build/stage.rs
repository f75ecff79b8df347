//! Runs one stage of a build on every core, and saves checkpoints while the workers continue.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::base::error::Result;

/// Together with `MAX_UNSAVED`, this bounds the memory that a stage uses, however many items it has.
const MAX_QUEUED_ITEMS: usize = 1 << 12;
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
        save: impl Fn(&[T]) -> Result<()>,
    ) -> Result<()> {
        let (next, work) = (&AtomicUsize::new(0), &work);
        std::thread::scope(|scope| {
            let (sender, receiver) = sync_channel(MAX_QUEUED_ITEMS.div_ceil(self.chunk));
            for (worker, sender) in workers.iter_mut().zip(std::iter::repeat(sender)) {
                scope.spawn(move || {
                    while let Some(chunk) = self.items.chunks(self.chunk).nth(next.fetch_add(1, Ordering::Relaxed))
                        && sender.send((chunk.len(), work(worker, chunk))).is_ok()
                    {}
                });
            }
            let (mut progress, mut unsaved, mut saved_at) =
                (Progress::new(self.name, self.items.len()), vec![], Instant::now());
            for (count, results) in receiver {
                // Work that was finished before a failure is saved.
                unsaved.extend(results.or_else(|error| save(&unsaved).and(Err(error)))?);
                progress.advance(count);
                if unsaved.len() >= MAX_UNSAVED || saved_at.elapsed() >= self.checkpoint {
                    save(&std::mem::take(&mut unsaved))?;
                    saved_at = Instant::now();
                }
            }
            progress.bar.finish_and_clear();
            save(&unsaved)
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
