//! A part that is open for reading. Its shard and its sidecar file are loaded when first needed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use qdrant_edge::EdgeShard;
use uuid::Uuid;

use super::errors::explain_read;
use super::part::Part;
use super::sidecar;
use super::sketch::Sketches;
use super::view::View;
use crate::base::error::Result;
use crate::base::memo::loaded;
use crate::index::entry::{Entry, commit_key};
use crate::index::store::interface::Filter;

/// With this many bits for each id, the filter passes about one in twenty of the ids that the part lacks.
const FILTER_BITS_PER_ID: usize = 16;
/// Rebuilding the sidecar file of a part this large takes long enough that the user should be told.
const SLOW_SIDECAR_POINTS: usize = 50_000;

pub struct OpenPart {
    pub part: Part,
    folder: PathBuf,
    view: OnceLock<Result<View>>,
    /// A Bloom filter of the part's ids, with one hash. It rules out an id many times faster than the engine does.
    id_bits: OnceLock<Result<Vec<u8>>>,
    sketches: OnceLock<Result<(Sketches, Vec<Entry>)>>,
    _shared_lock: File,
}

/// The byte and bit of an id in the filter. An id is already a hash.
fn place(id: &Uuid, bytes: usize) -> (usize, u8) {
    let hash = id.as_u64_pair().1 as usize;
    (hash >> 3 & (bytes - 1), 1 << (hash & 7))
}

impl OpenPart {
    pub fn new(folder: &Path, part: &Part) -> Result<Self> {
        Ok(Self {
            part: part.clone(),
            folder: folder.to_owned(),
            view: OnceLock::new(),
            id_bits: OnceLock::new(),
            sketches: OnceLock::new(),
            _shared_lock: explain_read(folder, part.lock_shared(folder))?,
        })
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        explain_read(&self.folder, self.part.entries(&self.folder))
    }

    pub fn shard(&self) -> Result<&EdgeShard> {
        let open =
            || explain_read(&self.folder, View::of(&self.folder, self.part.kind, std::slice::from_ref(&self.part)));
        loaded(&self.view, open).map(|view| &view.shard)
    }

    /// Returns those of `ids` that the part has, and a few false positives.
    pub fn may_contain(&self, ids: &[Uuid]) -> Result<Vec<Uuid>> {
        let bits = loaded(&self.id_bits, || {
            let mut bits = vec![0; (self.part.points * FILTER_BITS_PER_ID / 8).next_power_of_two()];
            for entry in self.entries()? {
                let (byte, bit) = place(&entry.id, bits.len());
                bits[byte] |= bit;
            }
            Ok(bits)
        })?;
        let is_set = |(byte, bit): (usize, u8)| bits[byte] & bit != 0;
        Ok(ids.iter().copied().filter(|id| is_set(place(id, bits.len()))).collect())
    }

    /// Returns the `count` points that pass the filter and have the best estimated scores.
    pub fn shortlist(&self, vector: &[f32], filter: &Filter, count: usize) -> Result<Vec<(Uuid, f32)>> {
        let load = || Ok((self.read_sketches()?, self.entries()?));
        let (sketches, entries) = loaded(&self.sketches, load)?;
        // An entry stores 0 for a missing commit or time.
        let own = filter.except_commit.as_deref().map(commit_key).filter(|key| *key != 0);
        let is_late = |row: usize| filter.before.is_some_and(|time| entries[row].time >= time.max(1));
        let wanted = |row: usize| !is_late(row) && own.is_none_or(|key| entries[row].commit != key);
        let nearest = sketches.nearest(vector, count, wanted);
        Ok(nearest.into_iter().map(|(row, estimate)| (entries[row].id, estimate)).collect())
    }

    /// Reads the sidecar file. It is rebuilt if it is truncated, or if the release that wrote the part made none.
    fn read_sketches(&self) -> Result<Sketches> {
        let (path, points) = (self.part.path(&self.folder), self.part.points);
        let parse = |bytes| Sketches::from_bytes(bytes, points);
        if let Some(sketches) = std::fs::read(path.join(sidecar::FILE_NAME)).ok().and_then(parse) {
            return Ok(sketches);
        }
        if points >= SLOW_SIDECAR_POINTS {
            tracing::info!("preparing {points} changes of the index for searching; this is done once");
        }
        let bytes = explain_read(&self.folder, sidecar::sketches(self.shard()?, &self.entries()?))?.into_bytes();
        if let Err(error) = sidecar::save(&path, &bytes) {
            tracing::info!("the next search will be slow too, since {} cannot be written: {error}", path.display());
        }
        explain_read(&self.folder, parse(bytes).ok_or("a part's sidecar file is malformed"))
    }
}

impl Drop for OpenPart {
    fn drop(&mut self) {
        if let Some(Ok(view)) = self.view.take() {
            view.close_without_flush();
        }
    }
}
