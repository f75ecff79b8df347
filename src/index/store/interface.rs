//! What every store can do, and the types that its callers use.

use qdrant_edge::SparseVector;
use uuid::Uuid;

use crate::base::error::Result;
use crate::index::Precision;
use crate::index::entry::{Counts, Entry};
use crate::index::record::Record;

pub const FORMAT_VERSION: u32 = 2;
pub const PAGE: usize = 1024;
/// The name of the BM25 vector.
pub const WORDS: &str = "words";
/// The name of the model's vector, in a folder and in format 1.
pub const DENSE: &str = "dense";

#[derive(Default, Clone)]
pub struct Filter {
    pub fixes_only: bool,
    pub except_commit: Option<String>,
    pub before: Option<i64>,
    pub among: Option<Vec<Uuid>>,
}

pub enum StoreQuery<'a> {
    Sparse(SparseVector),
    Dense(&'a [f32], Breadth),
}

/// How thoroughly a dense search looks, in a server's HNSW graph or in a folder's sketches.
#[derive(Clone, Copy, PartialEq)]
pub enum Breadth {
    /// Enough when other searches also supply candidates.
    Narrow,
    /// A query in words is far from every change's vector, so a search of the usual breadth misses one result in ten.
    Wide,
    /// Every vector is compared in full. The recall of the other two is measured against this.
    Exact,
}

impl StoreQuery<'_> {
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Dense(_, Breadth::Exact))
    }

    pub fn hnsw_ef(&self) -> usize {
        if matches!(self, Self::Dense(_, Breadth::Narrow)) { 160 } else { 512 }
    }
}

/// Is called with each record, and with its vector if it has one and vectors were requested.
pub type Visit<'a> = dyn FnMut(Record, Option<Vec<f32>>) -> Result<()> + 'a;

/// How a server spreads a new collection over its nodes. The server chooses any value that is not set.
#[derive(Default, Clone, Copy)]
pub struct Layout {
    pub shards: Option<u32>,
    pub replicas: Option<u32>,
}

/// Readers never wait for a writer or for each other. With `fixes_only`, they read only the checker fixes.
pub trait Reader: Send + Sync {
    fn precision(&self) -> Precision;
    fn is_empty(&self) -> Result<bool>;
    fn counts(&self) -> Result<Counts>;
    fn entries(&self) -> Result<Vec<Entry>>;
    /// The best ids with their scores, best first.
    fn search(&self, query: &StoreQuery, filter: &Filter, top: usize) -> Result<Vec<(Uuid, f32)>>;
    fn records(&self, ids: &[Uuid], fixes_only: bool) -> Result<Vec<Record>>;
    /// Visits the records in the order of their ids.
    fn for_each(&self, fixes_only: bool, with_vectors: bool, visit: &mut Visit) -> Result<()>;
}

/// When a method returns, what it added is on disk.
pub trait Writer: Sync {
    /// The reader sees everything that was added before this call.
    fn reader(&self) -> Result<Box<dyn Reader>>;
    /// Makes new records searchable by their words. A commit's first record is never stored before its others.
    fn add(&self, records: &[Record]) -> Result<()>;
    /// Stores the vectors of records that were added without one.
    fn add_vectors(&self, vectors: &[(Record, Vec<f32>)]) -> Result<()>;
    /// Makes the store quick to open again, after a series of additions.
    fn compact(&self) -> Result<()>;
}
