//! A part: one Qdrant segment that never changes, with a list of its entries.

use std::collections::BTreeMap;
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
/// The folder among the parts in which new ones are written.
pub const STAGING: &str = "staging";
pub const SEGMENTS: &str = "segments";
/// Readers hold a shared lock on this file, which keeps the part from being deleted.
pub const ENTRIES: &str = "entries";
/// The length of each of the engine's data files, as JSON. The number is the version of this file's format.
const LENGTHS: &str = "lengths.1";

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

    /// Fails if a file is cut short. The engine would panic on some, and fill others with zeros.
    pub fn check_lengths(&self, folder: &Path) -> io::Result<()> {
        let path = self.path(folder);
        let cut_short =
            |file: &Path| io::Error::other(format!("{} of part {} is cut short", file.display(), self.name));
        let lengths: BTreeMap<PathBuf, u64> = match std::fs::read(path.join(LENGTHS)) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|_| cut_short(Path::new(LENGTHS)))?,
            // An earlier release wrote the part. These are the files whose damage the engine does not notice.
            Err(_) => BTreeMap::from([
                ("vector_storage-dense/matrix.dat".into(), (self.points * DIMENSIONS * 2) as u64),
                ("vector_storage-words/store/page_0.dat".into(), 32 << 20),
                ("vector_storage-words/store/tracker.dat".into(), 1 << 20),
            ]),
        };
        let is_short = |file: &Path, length: u64| path.join(file).metadata().is_ok_and(|found| found.len() < length);
        match lengths.iter().find(|(file, length)| is_short(file, **length)) {
            Some((file, _)) => Err(cut_short(file)),
            None => Ok(()),
        }
    }
}

/// Records the lengths of a new part's data files, for [`Part::check_lengths`].
pub fn write_lengths(part: &Path, except: &str) -> io::Result<()> {
    let (mut lengths, mut folders) = (BTreeMap::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in part.join(&folder).read_dir()? {
            let entry = entry?;
            let (file, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
            if metadata.is_dir() {
                folders.push(file);
            // The engine may rewrite its settings, and notices if they are cut short.
            } else if file.extension().is_some_and(|kind| kind != "json") && entry.file_name() != except {
                lengths.insert(file, metadata.len());
            }
        }
    }
    std::fs::write(part.join(LENGTHS), serde_json::to_vec(&lengths)?)
}

/// Deletes the parts that a merge replaced or a killed build left behind. One that a reader has open is deleted later.
pub fn remove_unlisted(folder: &Path, listed: &[Part]) {
    for path in folder.join(PARTS).read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        let entries = File::open(path.join(ENTRIES));
        let is_unlisted = !path.ends_with(STAGING) && listed.iter().all(|part| part.path(folder) != path);
        if is_unlisted && entries.iter().all(|file| file.try_lock().is_ok()) {
            let _ = std::fs::remove_dir_all(path);
        }
    }
}
