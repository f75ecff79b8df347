//! What a collection in strict mode allows in one request.

use qdrant_client::qdrant::StrictModeConfig;

use crate::index::store::interface::WORDS;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Points in the answer to a search or a scroll.
    pub results: usize,
    /// Points that are fetched by id.
    pub fetched: usize,
    /// Points in an update.
    pub batch: usize,
    /// Ids in a filter.
    pub ids: usize,
    /// Terms in a point's BM25 vector.
    pub terms: usize,
    pub hnsw_ef: usize,
    /// This is about counts as well as searches.
    pub allows_exact: bool,
}

impl Limits {
    pub fn of(config: Option<StrictModeConfig>) -> Self {
        let config = config.filter(|config| config.enabled == Some(true)).unwrap_or_default();
        let most = |limit: Option<u64>| limit.map_or(usize::MAX, |limit| (limit as usize).max(1));
        Self {
            results: most(config.max_query_limit.map(u64::from)),
            // A rate limit counts points, and a request for more than a minute's share is never accepted.
            fetched: most(config.read_rate_limit.map(u64::from)),
            batch: most(config.upsert_max_batchsize).min(most(config.write_rate_limit.map(u64::from))),
            ids: most(config.condition_max_size),
            terms: most(config.sparse_config.and_then(|sparse| sparse.sparse_config.get(WORDS)?.max_length)),
            hnsw_ef: most(config.search_max_hnsw_ef.map(u64::from)),
            allows_exact: config.search_allow_exact != Some(false),
        }
    }
}
