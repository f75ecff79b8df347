//! A part: one Qdrant segment that never changes, with a list of its entries.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use qdrant_edge::{
    Distance, EdgeConfig, EdgeSparseVectorParams, EdgeVectorParams, Modifier, VectorStorageDatatype, WalOptions,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::index::embed::DIMENSIONS;
use crate::index::entry::Entry;
use crate::index::store::interface::{DENSE, WORDS};

pub const PARTS: &str = "parts";
pub const SEGMENTS: &str = "segments";
/// Readers hold a shared lock on this file, which keeps the part from being deleted.
pub const ENTRIES: &str = "entries";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Records, and their BM25 weights.
    Text,
    /// The model's vectors, and the fields that searches filter by.
    Vectors,
}

impl Kind {
    pub fn config(self) -> EdgeConfig {
        let (on_disk, datatype) = (Some(true), Some(VectorStorageDatatype::Float16));
        let config = match self {
            Self::Text => {
                let words =
                    EdgeSparseVectorParams { on_disk, datatype, modifier: Some(Modifier::Idf), ..Default::default() };
                EdgeConfig::builder().sparse_vector(WORDS, words)
            }
            // The vectors have length 1, so this is the cosine, and a merge leaves their bits alone.
            Self::Vectors => {
                let dense = EdgeVectorParams {
                    on_disk,
                    datatype,
                    ..EdgeVectorParams::builder(DIMENSIONS, Distance::Dot).build()
                };
                EdgeConfig::builder().vector(DENSE, dense)
            }
        };
        config.wal_options(WalOptions { segment_capacity: 64 << 10, ..WalOptions::default() }).build()
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub name: Uuid,
    pub kind: Kind,
    /// If true, the part holds only checker fixes. If false, it holds none.
    pub fixes: bool,
    pub points: usize,
}

impl Part {
    pub fn path(&self, folder: &Path) -> PathBuf {
        folder.join(PARTS).join(self.name.to_string())
    }

    /// Keeps the part on disk for as long as the file is open.
    pub fn lock_shared(&self, folder: &Path) -> io::Result<File> {
        let path = self.path(folder).join(ENTRIES);
        let file = File::open(&path)?;
        file.lock_shared()?;
        path.metadata().map(|_| file)
    }

    pub fn entries(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let mut bytes = vec![];
        self.lock_shared(folder)?.read_to_end(&mut bytes)?;
        if bytes.len() != self.points * Entry::BYTES {
            return Err(io::Error::other(format!("part {} is cut short", self.name)));
        }
        Ok(bytes.as_chunks().0.iter().map(Entry::from_bytes).collect())
    }
}

/// Deletes the parts that a merge replaced or a killed build left behind. One that a reader has open is deleted later.
pub fn remove_unlisted(folder: &Path, listed: &[Part]) {
    for path in folder.join(PARTS).read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        let entries = File::open(path.join(ENTRIES));
        if listed.iter().all(|part| part.path(folder) != path) && entries.iter().all(|file| file.try_lock().is_ok()) {
            let _ = std::fs::remove_dir_all(path);
        }
    }
}
