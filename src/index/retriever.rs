//! Answers queries from the user's index, or from the starter set where there is none.

use std::sync::OnceLock;

use super::embed::Embedder;
use super::rank::Ranker;
use super::recognise::speaks_of;
use super::record::Record;
use super::setup::model;
use super::store::{Address, FORMAT_VERSION, Filter, Layout, Reader};
use super::{Lessons, Query, starter, transfer, words};
use crate::base::error::Result;
use crate::base::finding::Precedent;
use crate::base::memo::loaded;

/// Below this cosine, a change has little but its language in common with the query.
const MIN_COSINE: f32 = 0.3;
const MIN_COSINE_ON_TOPIC: f32 = 0.15;

/// Each piece is loaded when first needed: a review with no findings needs no model.
pub struct Retriever {
    address: Option<String>,
    built: OnceLock<Result<Option<Ranker>>>,
    starter: OnceLock<Result<Ranker>>,
}

impl Retriever {
    pub fn new(address: Option<&str>) -> Self {
        Self { address: address.map(str::to_owned), built: OnceLock::new(), starter: OnceLock::new() }
    }

    /// What the user should know about where precedents came from.
    pub fn notice(&self) -> Option<String> {
        let address = self.starter.get()?.as_ref().ok().and(Address::of(self.address.as_deref()).ok())?;
        Some(format!(
            "no index is built at {address}, so built-in examples serve as precedents; see `tensorguard index build`"
        ))
    }

    fn built(&self) -> Result<Option<&Ranker>> {
        let open = || match Address::of(self.address.as_deref())?.open()? {
            Some(store) if !store.is_empty()? => Ok(Some(Ranker::new(store))),
            _ => Ok(None),
        };
        Ok(loaded(&self.built, open)?.as_ref())
    }

    pub fn search(&self, queries: &[Query]) -> Result<Vec<Vec<Precedent>>> {
        let ranker = match self.built()? {
            Some(ranker) => ranker,
            None => loaded(&self.starter, || open_starter().map(Ranker::new))?,
        };
        let search = |query: &Query| {
            let Query { text, top, fixes_only, near_only, about, except_commit, before } = query;
            let filter =
                Filter { fixes_only: *fixes_only, except_commit: except_commit.clone(), before: *before, among: None };
            // The model hardly tells one kind of check from another.
            let is_on_topic =
                |record: &Record| about.is_none_or(|property| speaks_of(property, &record.subject, &record.diff));
            let min_cosine = match (about, near_only) {
                (Some(_), _) => MIN_COSINE_ON_TOPIC,
                (None, true) => MIN_COSINE,
                (None, false) => f32::MIN,
            };
            let hits = ranker.search(text, filter, *top).hybrid(is_on_topic, min_cosine)?;
            Ok(hits.into_iter().map(|hit| hit.record.into_precedent(hit.score)).collect())
        };
        queries.iter().map(search).collect()
    }

    /// What the index's checker fixes teach. This needs no model.
    pub fn lessons(&self) -> Result<Lessons> {
        let mut lessons = Lessons::default();
        if let Some(ranker) = self.built()? {
            ranker.store.for_each(true, false, &mut |record, _| {
                lessons.learn(&record);
                Ok(())
            })?;
        }
        Ok(lessons)
    }
}

fn open_starter() -> Result<Box<dyn Reader>> {
    let (edition, precision) =
        (&crate::base::source::sha256_hex(starter::TEXT.as_bytes())[..12], model::usual_precision());
    let address = Address::Folder(
        crate::base::cache::cache_folder()?.join(format!("starter-{FORMAT_VERSION}-{precision}-{edition}")),
    );
    let records = starter::records();
    match address.open()? {
        Some(store) if store.counts()?.embedded == records.len() => return Ok(store),
        _ => {}
    }
    let vectors = Embedder::load(precision)?.embed(&records.iter().map(words::text).collect::<Vec<_>>())?;
    let store = address.create(precision, Layout::default())?;
    transfer::load(&*store, |visit| {
        records.into_iter().zip(vectors).try_for_each(|(record, vector)| visit(record, Some(vector)))
    })?;
    store.reader()
}
