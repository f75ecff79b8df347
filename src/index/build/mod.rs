//! Indexes history in three stages. It first makes every change searchable by its words, then embeds the
//! checker-related changes, and then embeds the rest.

mod stage;

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use git2::Oid;
use jiff::civil::Date;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use stage::Stage;
use uuid::Uuid;

use super::embed::Embedder;
use super::entry::{Entry, Tier, commit_key};
use super::mine::{Wanted, mine};
use super::store::{Address, Layout, Writer};
use super::{Device, Precision, words};
use crate::base::error::{Error, Result};
use crate::change::git::Repo;

/// Neighbouring commits share most of their trees, so one worker reads them together and reuses its cache.
const COMMITS_AT_A_TIME: usize = 16;
/// libgit2 keeps every tree that it has read, so a worker reopens its repository after this many commits.
const COMMITS_CACHED: usize = 512;
const MIN_TEXTS_AT_A_TIME: usize = 64;
/// A worker takes several batches at once, so that it can group texts of similar length.
const BATCHES_AT_A_TIME: usize = 8;

/// Some commits of a repository, newest first.
pub struct History {
    pub repo: Repo,
    pub name: String,
    pub commits: Vec<Oid>,
}

impl History {
    pub fn of(
        repo: Repo,
        name: String,
        revision: &str,
        days: RangeInclusive<Date>,
        most: Option<usize>,
    ) -> Result<Self> {
        let mut commits = vec![];
        for id in repo.range(revision, None)? {
            if most.is_none_or(|most| commits.len() < most) && days.contains(&day_of(repo.commit(id)?.time)) {
                commits.push(id);
            }
        }
        if commits.is_empty() {
            return Err(Error::new(
                format!("there are no commits of {name} to index"),
                "check the revision and the dates",
            ));
        }
        Ok(Self { repo: repo.reopen()?, name, commits })
    }

    /// Keeps this worker's share of the commits. They are divided by id and not by position, so that workers agree even
    /// if their clones differ in the newest commits.
    pub fn keep_shard(&mut self, (part, parts): (u32, u32)) {
        self.commits.retain(|id| key(id) % u64::from(parts) == u64::from(part));
    }
}

pub fn day_of(time: i64) -> Date {
    jiff::Timestamp::from_second(time).map_or(Date::MAX, |time| time.to_zoned(jiff::tz::TimeZone::UTC).date())
}

fn key(id: &Oid) -> u64 {
    commit_key(&id.to_string())
}

pub struct Plan {
    pub checker_only: bool,
    pub device: Device,
    pub precision: Option<Precision>,
    pub layout: Layout,
    pub checkpoint: Duration,
}

#[derive(Default, Serialize)]
pub struct Built {
    pub commits_read: usize,
    pub added: usize,
    pub already_indexed: usize,
    pub unreadable: usize,
    pub embedded: usize,
    pub device: &'static str,
    pub mining_seconds: f64,
    pub embedding_seconds: f64,
}

pub fn build(histories: &[History], address: &Address, plan: &Plan) -> Result<Built> {
    let precision = plan.precision.or(address.open()?.map(|store| store.precision()));
    let mut embedders = Embedder::pool(plan.device, precision)?;
    let store = address.create(embedders[0].precision, plan.layout)?;
    let mut built = Built { device: if embedders[0].on_cuda { "cuda" } else { "cpu" }, ..Built::default() };

    let started = Instant::now();
    histories.iter().try_for_each(|history| add_words(history, &*store, plan, &mut built))?;
    store.compact()?;
    built.mining_seconds = started.elapsed().as_secs_f64();

    let selected: FxHashSet<u64> = histories.iter().flat_map(|history| &history.commits).map(key).collect();
    let mut pending = store.reader()?.entries()?;
    pending.retain(|entry| !entry.is_embedded && selected.contains(&entry.commit));
    pending.sort_unstable_by_key(|entry| (entry.tier, Reverse(entry.time), entry.commit, entry.id));
    let (related, others) = pending.split_at(pending.partition_point(|entry| entry.tier != Tier::Other));
    let stages = [("checker-related changes embedded", related), ("other changes embedded", others)];
    for (name, entries) in stages.into_iter().take(if plan.checker_only { 1 } else { 2 }) {
        add_vectors(name, entries, &mut embedders, &*store, plan)?;
        built.embedded += entries.len();
    }
    store.compact()?;
    built.embedding_seconds = started.elapsed().as_secs_f64() - built.mining_seconds;
    Ok(built)
}

fn add_words(history: &History, store: &dyn Writer, plan: &Plan, built: &mut Built) -> Result<()> {
    // For each commit: how many of its changes are stored, and whether that is all of them.
    let (mut stored, mut known) = (FxHashMap::<u64, (usize, bool)>::default(), FxHashSet::<Uuid>::default());
    let entries = store.reader()?.entries()?;
    for entry in &entries {
        let (count, is_whole) = stored.entry(entry.commit).or_default();
        (*count, *is_whole) = (*count + 1, *is_whole || entry.first_of_commit && !entry.partial);
    }
    known.extend(entries.into_iter().filter(|entry| !stored[&entry.commit].1).map(|entry| entry.id));
    let state = |id: &Oid| stored.get(&key(id)).copied().unwrap_or_default();
    let commits: Vec<Oid> = history.commits.iter().copied().filter(|id| !state(id).1).collect();

    let (added, unreadable) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let read = |(repo, cached): &mut (Repo, usize), commits: &[Oid]| {
        if *cached >= COMMITS_CACHED {
            (*repo, *cached) = (repo.reopen()?, 0);
        }
        *cached += commits.len();
        let mut records = vec![];
        for id in commits {
            let mined = mine(repo, &history.name, *id, Wanted::All)?;
            unreadable.fetch_add(mined.unreadable, Relaxed);
            records.extend(mined.records.into_iter().filter(|record| !known.contains(&record.id())));
        }
        added.fetch_add(records.len(), Relaxed);
        Ok(records)
    };
    let mut repos =
        (0..rayon::current_num_threads()).map(|_| Ok((history.repo.reopen()?, 0))).collect::<Result<Vec<_>>>()?;
    let name = &format!("commits of {} read", history.name.escape_debug());
    Stage { name, items: &commits, chunk: COMMITS_AT_A_TIME, checkpoint: plan.checkpoint }.run(
        &mut repos,
        read,
        |records| store.add(records),
    )?;

    built.commits_read += history.commits.len();
    built.already_indexed += history.commits.iter().map(|id| state(id).0).sum::<usize>();
    built.added += added.into_inner();
    built.unreadable += unreadable.into_inner();
    Ok(())
}

fn add_vectors(
    name: &str,
    entries: &[Entry],
    embedders: &mut [Embedder],
    store: &dyn Writer,
    plan: &Plan,
) -> Result<()> {
    let reader = store.reader()?;
    let chunk = MIN_TEXTS_AT_A_TIME.max(BATCHES_AT_A_TIME * embedders[0].batch);
    // A GPU is so fast that most of the work is to read and store. So each core has a worker, and they share its sessions.
    let count = if embedders[0].on_cuda { rayon::current_num_threads().max(embedders.len()) } else { embedders.len() };
    let shared: Vec<Mutex<&mut Embedder>> = embedders.iter_mut().map(Mutex::new).collect();
    let mut workers: Vec<_> = shared.iter().cycle().take(count).collect();
    let embed = |embedder: &mut &Mutex<&mut Embedder>, entries: &[Entry]| {
        let records = reader.records(&entries.iter().map(|entry| entry.id).collect::<Vec<_>>(), false)?;
        let texts: Vec<String> = records.iter().map(words::text).collect();
        let vectors = embedder.lock().unwrap_or_else(PoisonError::into_inner).embed(&texts)?;
        Ok(records.into_iter().zip(vectors).collect())
    };
    Stage { name, items: entries, chunk, checkpoint: plan.checkpoint }
        .run(&mut workers, embed, |vectors| store.add_vectors(vectors))
}
