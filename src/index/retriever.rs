//! Answers queries from the user's index, or from the starter set where there is none.

use std::sync::OnceLock;

use super::embed::Embedder;
use super::rank::Ranker;
use super::recognise::mentions_property;
use super::record::Record;
use super::setup::model;
use super::store::{Address, FORMAT_VERSION, Filter, Layout, Reader, add_missing};
use super::{KnownFixes, Query, starter, words};
use crate::base::error::Result;
use crate::base::finding::Precedent;
use crate::base::memo::loaded;

/// Below this cosine, a change shares little with the query except its programming language.
const MIN_COSINE: f32 = 0.3;
const MIN_COSINE_ON_TOPIC: f32 = 0.15;

/// The index and the model are loaded when first needed, so a review with no findings loads no model.
pub struct Retriever {
    address: Option<String>,
    is_optional: bool,
    built: OnceLock<Result<Option<Ranker>>>,
    starter: OnceLock<Result<Ranker>>,
}

impl Retriever {
    pub fn new(address: Option<&str>) -> Self {
        let address = address.map(str::to_owned);
        Self { address, is_optional: false, built: OnceLock::new(), starter: OnceLock::new() }
    }

    /// For a caller that can go on without precedents, and so gives up on a slow server.
    pub fn optional(address: Option<&str>) -> Self {
        Self { is_optional: true, ..Self::new(address) }
    }

    /// A note for the user, if the precedents came from the built-in examples.
    pub fn notice(&self) -> Option<String> {
        let address = self.starter.get()?.as_ref().ok().and(Address::of(self.address.as_deref()).ok())?;
        Some(format!(
            "no index is built at {address}, so built-in examples serve as precedents; see `tensorguard index build`"
        ))
    }

    fn built(&self) -> Result<Option<&Ranker>> {
        let open_store = if self.is_optional { Address::open_optional } else { Address::open };
        let open = || match open_store(&Address::of(self.address.as_deref())?)? {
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
            // The embedding model hardly distinguishes one kind of check from another, so keywords do that.
            let is_on_topic = |record: &Record| {
                about.is_none_or(|property| mentions_property(property, &record.subject, &record.diff))
            };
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

    /// The checks that the index's checker fixes added. This does not load the model.
    pub fn known_fixes(&self) -> Result<KnownFixes> {
        let mut known_fixes = KnownFixes::default();
        if let Some(ranker) = self.built()? {
            ranker.store.for_each(true, false, &mut |record, _| {
                known_fixes.add(&record);
                Ok(())
            })?;
        }
        Ok(known_fixes)
    }
}

fn open_starter() -> Result<Box<dyn Reader>> {
    let (edition, precision) =
        (&crate::base::source::sha256_hex(starter::TEXT.as_bytes())[..12], model::default_precision());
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
    add_missing(&*store, |visit| {
        records.into_iter().zip(vectors).try_for_each(|(record, vector)| visit(record, Some(vector)))
    })?;
    store.reader()
}
