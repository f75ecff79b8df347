//! A part: one Qdrant segment that never changes, with a list of its entries.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use qdrant_edge::{
    Distance, EdgeConfig, EdgeSparseVectorParams, EdgeVectorParams, Modifier, PointStructPersisted,
    VectorStorageDatatype, WalOptions,
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::seal::seal;
use crate::index::embed::DIMENSIONS;
use crate::index::entry::Entry;
use crate::index::store::{DENSE, WORDS};

pub const PARTS: &str = "parts";
pub const SEGMENTS: &str = "segments";
const STAGING: &str = "staging";
/// Readers hold a shared lock on this file, which keeps the part from being deleted.
const ENTRIES: &str = "entries";

/// While a point is written it is in the log, in a plain segment and in the sealed one.
const STAGED_BYTES_A_POINT: u64 = 12 << 10;
const SPARE_BYTES: u64 = 64 << 20;

pub type Failure = Box<dyn std::error::Error + Send + Sync>;
pub type Take<'a> = dyn FnMut(Vec<PointStructPersisted>) -> Result<(), Failure> + 'a;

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
    /// It holds checker fixes alone; any other holds none.
    pub fixes: bool,
    pub points: usize,
}

fn sync_tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        path.read_dir()?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    }
    File::open(path)?.sync_all()
}

/// The engine panics where a flush fails.
pub fn contained<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("Qdrant's engine failed".into()))
}

impl Part {
    pub fn path(&self, folder: &Path) -> PathBuf {
        folder.join(PARTS).join(self.name.to_string())
    }

    /// Writes a part of the points that `fill` gives, which are those of `entries`.
    pub fn write(
        folder: &Path,
        kind: Kind,
        fixes: bool,
        entries: &[Entry],
        fill: impl FnOnce(&mut Take) -> Result<(), Failure>,
    ) -> Result<Self, Failure> {
        // The engine writes through memory maps, where a full disk ends the process with no message.
        let (needed, free) = (SPARE_BYTES + entries.len() as u64 * STAGED_BYTES_A_POINT, fs4::available_space(folder)?);
        if free < needed {
            return Err(
                format!("the next step needs {} MB of disk, and {} MB are free", needed >> 20, free >> 20).into()
            );
        }
        let staging = folder.join(PARTS).join(STAGING);
        std::fs::create_dir_all(&staging)?;
        let sealed = contained(|| seal(&staging, kind, entries, fill)).and_then(|segment| {
            std::fs::write(
                segment.join(ENTRIES),
                entries.iter().flat_map(|entry| entry.to_bytes()).collect::<Vec<u8>>(),
            )?;
            let name = segment.file_name().unwrap_or_default().to_string_lossy().parse()?;
            let part = Self { name, kind, fixes, points: entries.len() };
            sync_tree(&segment)?;
            std::fs::rename(segment, part.path(folder))?;
            File::open(folder.join(PARTS))?.sync_all()?;
            Ok(part)
        });
        std::fs::remove_dir_all(staging)?;
        sealed
    }

    /// Keeps the part on disk for as long as the file is open.
    pub fn hold(&self, folder: &Path) -> io::Result<File> {
        let path = self.path(folder).join(ENTRIES);
        let file = File::open(&path)?;
        file.lock_shared()?;
        path.metadata().map(|_| file)
    }

    pub fn entries(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let mut bytes = vec![];
        self.hold(folder)?.read_to_end(&mut bytes)?;
        if bytes.len() != self.points * Entry::BYTES {
            return Err(io::Error::other(format!("part {} is cut short", self.name)));
        }
        Ok(bytes.as_chunks().0.iter().map(Entry::from_bytes).collect())
    }
}

/// Deletes what a merge replaced or a killed build left. What a reader holds is left for the next time.
pub fn sweep(folder: &Path, listed: &[Part]) {
    for path in folder.join(PARTS).read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        let entries = File::open(path.join(ENTRIES));
        if listed.iter().all(|part| part.path(folder) != path) && entries.iter().all(|file| file.try_lock().is_ok()) {
            let _ = std::fs::remove_dir_all(path);
        }
    }
}
