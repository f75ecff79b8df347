//! Where records and their vectors are kept: Qdrant in this process, or a Qdrant server.

mod folder;
#[cfg(test)]
mod loopback;
mod server;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;

use qdrant_edge::SparseVector;
use uuid::Uuid;

use super::Precision;
pub use super::entry::Counts;
use super::entry::Entry;
use super::record::Record;
use crate::base::error::{Error, Explain, Result};

pub const FORMAT_VERSION: u32 = 2;
const PAGE: usize = 1024;
/// The name of the BM25 vector.
const WORDS: &str = "words";
/// The name of the model's vector, in a folder and in format 1.
const DENSE: &str = "dense";

#[derive(Default, Clone)]
pub struct Filter {
    pub fixes_only: bool,
    pub except_commit: Option<String>,
    pub before: Option<i64>,
    pub among: Option<Vec<Uuid>>,
}

pub enum Probe<'a> {
    Words(SparseVector),
    Near(&'a [f32], Breadth),
}

/// How widely vectors are searched: a server's graph, or a folder's sketches.
#[derive(Clone, Copy, PartialEq)]
pub enum Breadth {
    /// Enough where other searches give candidates too.
    Narrow,
    /// A query in words is far from any change's vector, so the usual breadth misses one in ten.
    Wide,
    /// Every vector is compared, to measure the others by.
    Exact,
}

impl Probe<'_> {
    fn is_exact(&self) -> bool {
        matches!(self, Self::Near(_, Breadth::Exact))
    }

    fn hnsw_ef(&self) -> usize {
        if matches!(self, Self::Near(_, Breadth::Narrow)) { 160 } else { 512 }
    }
}

/// Takes a record, with its vector if it has one and that was asked for.
pub type Visit<'a> = dyn FnMut(Record, Option<Vec<f32>>) -> Result<()> + 'a;

/// How a server spreads a new collection over its nodes. What is not set is the server's choice.
#[derive(Default, Clone, Copy)]
pub struct Layout {
    pub shards: Option<u32>,
    pub replicas: Option<u32>,
}

/// Readers never wait for a writer or for each other. With `fixes_only`, they touch the checker fixes alone.
pub trait Reader: Send + Sync {
    fn precision(&self) -> Precision;
    fn is_empty(&self) -> Result<bool>;
    fn counts(&self) -> Result<Counts>;
    fn entries(&self) -> Result<Vec<Entry>>;
    /// The best ids with their scores, best first.
    fn search(&self, probe: &Probe, filter: &Filter, top: usize) -> Result<Vec<(Uuid, f32)>>;
    fn records(&self, ids: &[Uuid], fixes_only: bool) -> Result<Vec<Record>>;
    /// Visits the records in the order of their ids.
    fn for_each(&self, fixes_only: bool, with_vectors: bool, visit: &mut Visit) -> Result<()>;
}

/// What is added is on disk when the call returns.
pub trait Writer: Sync {
    /// Sees at least what was added before this call.
    fn reader(&self) -> Result<Box<dyn Reader>>;
    /// Makes new records searchable by their words. A commit's first record is never stored before its others.
    fn add(&self, records: &[Record]) -> Result<()>;
    /// Gives records that have none their vectors.
    fn add_vectors(&self, vectors: &[(Record, Vec<f32>)]) -> Result<()>;
    /// Makes the store quick to open, after a run of additions.
    fn tidy(&self) -> Result<()>;
}

pub enum Address {
    Folder(PathBuf),
    Server(String),
}

impl Address {
    pub fn of(text: Option<&str>) -> Result<Self> {
        Ok(match text {
            Some(url) if ["http://", "https://"].iter().any(|scheme| url.to_ascii_lowercase().starts_with(scheme)) => {
                let url = reqwest::Url::parse(url)
                    .explain("--index is no valid URL", "write it as in http://localhost:6334")?;
                // A password or a query would be shown in reports, and the server takes neither.
                let name = url.fragment().map_or(String::new(), |name| format!("#{name}"));
                Self::Server(url.origin().ascii_serialization() + &name)
            }
            Some(folder) => Self::Folder(folder.into()),
            None => Self::Folder(crate::base::cache::cache_folder()?.join("index")),
        })
    }

    /// The index, if one was built here.
    pub fn open(&self) -> Result<Option<Box<dyn Reader>>> {
        match self {
            Self::Folder(path) => folder::open(path),
            Self::Server(url) => server::open(url),
        }
    }

    pub fn open_built(&self) -> Result<Box<dyn Reader>> {
        self.open()?
            .ok_or_else(|| Error::new(format!("no index is built at {self}"), "run `tensorguard index build` first"))
    }

    /// The index, made empty first if there is none. One of another precision is refused.
    pub fn create(&self, precision: Precision, layout: Layout) -> Result<Box<dyn Writer>> {
        let agree = |own: Precision| {
            let remedy = "give another --index, or leave out --precision";
            let mismatch = || Error::new(format!("the index at {self} has vectors in {own}, not {precision}"), remedy);
            (own == precision).then_some(()).ok_or_else(mismatch)
        };
        // Asked first too, so that nothing is written before a refusal.
        self.open()?.map(|store| agree(store.precision())).transpose()?;
        let writer: Box<dyn Writer> = match self {
            Self::Folder(_) if layout.shards.or(layout.replicas).is_some() => {
                return Err(Error::new(
                    "a folder has no shards or replicas",
                    "give --index a server's URL, or leave those flags out",
                ));
            }
            Self::Folder(path) => Box::new(folder::create(path, precision)?),
            Self::Server(url) => Box::new(server::create(url, precision, layout)?),
        };
        agree(writer.reader()?.precision()).map(|()| writer)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Server(url) => url.fmt(f),
        }
    }
}
