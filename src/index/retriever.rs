//! Answers queries from the user's index, or from the starter set where there is none.

use std::sync::{Mutex, OnceLock, PoisonError};

use super::embed::Embedder;
use super::recognise::speaks_of;
use super::record::Record;
use super::store::{Address, Filter, Store};
use super::{Lessons, Query, starter};
use crate::error::Result;
use crate::finding::Precedent;

/// Below this cosine, a change has little but its language in common with the query.
const MIN_SCORE: f32 = 0.3;
const MIN_SCORE_ON_TOPIC: f32 = 0.15;
/// The model hardly tells one kind of check from another, so this many are searched for the right kind.
const CANDIDATES: usize = 60;

pub struct Retriever {
    address: Option<String>,
    /// Loaded by the first search: a review with no findings needs no model.
    embedder: OnceLock<Result<Mutex<Embedder>>>,
    notice: OnceLock<String>,
}

impl Retriever {
    pub fn new(address: Option<&str>) -> Self {
        Self { address: address.map(str::to_owned), embedder: OnceLock::new(), notice: OnceLock::new() }
    }

    /// What the user should know about where precedents came from.
    pub fn notice(&self) -> Option<String> {
        self.notice.get().cloned()
    }

    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let embedder = self.embedder.get_or_init(|| Embedder::load().map(Mutex::new)).as_ref().map_err(Clone::clone)?;
        embedder.lock().unwrap_or_else(PoisonError::into_inner).embed(texts)
    }

    /// The store is open only during the call, so that scans side by side take turns.
    pub fn search(&self, queries: &[Query]) -> Result<Vec<Vec<Precedent>>> {
        let vectors = self.embed(&queries.iter().map(|query| query.text.clone()).collect::<Vec<_>>())?;
        let address = Address::of(self.address.as_deref())?;
        let store = match address.open()? {
            Some(store) if store.count(&Filter::default())? > 0 => store,
            unusable => {
                drop(unusable);
                self.notice.get_or_init(|| format!("no index is built at {address}, so built-in examples serve as precedents; see `tensorguard index build`"));
                self.starter()?
            }
        };
        let search = |(query, vector): (&Query, Vec<f32>)| {
            let filter = Filter {
                fixes_only: query.fixes_only,
                except_commit: query.except_commit.clone(),
                before: query.before,
                ..Filter::default()
            };
            let mut near = store.search(vector, &filter, if query.about.is_some() { CANDIDATES } else { query.top })?;
            near.retain(|(record, score)| match query.about {
                Some(property) => *score >= MIN_SCORE_ON_TOPIC && speaks_of(property, &record.subject, &record.diff),
                None => !query.fixes_only || *score >= MIN_SCORE,
            });
            Ok(near.into_iter().take(query.top).map(|(record, score)| record.into_precedent(score)).collect())
        };
        queries.iter().zip(vectors).map(search).collect()
    }

    /// What the index's checker fixes teach. This needs no model.
    pub fn lessons(&self) -> Result<Lessons> {
        let mut lessons = Lessons::default();
        if let Some(store) = Address::of(self.address.as_deref())?.open()? {
            store.for_each(&Filter { fixes_only: true, ..Filter::default() }, &mut |record| lessons.learn(&record))?;
        }
        Ok(lessons)
    }

    fn starter(&self) -> Result<Box<dyn Store>> {
        let edition = &crate::source::sha256_hex(starter::TEXT.as_bytes())[..12];
        let store = Address::Folder(crate::cache::cache_folder()?.join(format!("starter-{edition}"))).create()?;
        let records = starter::records();
        if store.count(&Filter::default())? < records.len() {
            let vectors = self.embed(&records.iter().map(Record::text).collect::<Vec<_>>())?;
            store.add(records.into_iter().zip(vectors).collect())?;
        }
        Ok(store)
    }
}
