//! Indexes a repository's history.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use git2::Oid;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use serde::Serialize;

use super::embed::Embedder;
use super::mine::{Wanted, mine};
use super::record::Record;
use super::store::{Address, Store};
use crate::change::git::Repo;
use crate::error::Result;

/// Records embedded and stored together. A build that is killed loses at most this many.
const BATCH: usize = 256;
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default, Serialize)]
pub struct Built {
    pub commits_read: usize,
    pub added: usize,
    pub already_indexed: usize,
    pub unreadable: usize,
}

pub fn build(repo: &Repo, source: &str, commits: &[Oid], address: &Address) -> Result<Built> {
    let store = address.create()?;
    let mut embedder = Embedder::load()?;
    let (mut built, mut batch, mut progress) = (Built::default(), vec![], Progress::new(commits.len()));
    for id in commits {
        let mined = mine(repo, source, *id, Wanted::All)?;
        batch.extend(mined.records);
        built.unreadable += mined.unreadable;
        built.commits_read += 1;
        if batch.len() >= BATCH || built.commits_read == commits.len() {
            for records in std::mem::take(&mut batch).chunks(2 * BATCH) {
                add(&*store, &mut embedder, records, &mut built)?;
                progress.show(&built);
            }
        }
    }
    progress.bar.finish_and_clear();
    Ok(built)
}

fn add(store: &dyn Store, embedder: &mut Embedder, records: &[Record], built: &mut Built) -> Result<()> {
    let known = store.known(&records.iter().map(Record::id).collect::<Vec<_>>())?;
    let new: Vec<Record> = records.iter().filter(|record| !known.contains(&record.id())).cloned().collect();
    built.already_indexed += records.len() - new.len();
    built.added += new.len();
    let vectors = embedder.embed(&new.iter().map(Record::text).collect::<Vec<_>>())?;
    if new.is_empty() { Ok(()) } else { store.add(new.into_iter().zip(vectors).collect()) }
}

/// A bar on a terminal, and a line now and then in a log.
struct Progress {
    bar: ProgressBar,
    last_line: Option<Instant>,
}

impl Progress {
    fn new(commits: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} commits, {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        Self { bar: ProgressBar::new(commits as u64).with_style(style), last_line: None }
    }

    fn show(&mut self, built: &Built) {
        let total = self.bar.length().unwrap_or(0) as usize;
        let left = self.bar.elapsed().mul_f64((total - built.commits_read) as f64 / built.commits_read as f64);
        let message = format!("{} changes added, {} left", built.added, HumanDuration(left));
        if !std::io::stderr().is_terminal() && self.last_line.is_none_or(|last| last.elapsed() > LOG_INTERVAL) {
            tracing::info!("{}/{total} commits, {message}", built.commits_read);
            self.last_line = Some(Instant::now());
        }
        self.bar.set_position(built.commits_read as u64);
        self.bar.set_message(message);
    }
}
