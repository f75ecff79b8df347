//! A part that is being read. Each piece of it is loaded when first needed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use qdrant_edge::EdgeShard;
use uuid::Uuid;

use super::frequency::Frequencies;
use super::part::Part;
use super::sketch::Sketches;
use super::view::View;
use super::{checked, digest};
use crate::base::error::Result;
use crate::base::memo::loaded;
use crate::index::entry::{Entry, commit_key};
use crate::index::store::Filter;

/// With this many, about one id in twenty that a part lacks is looked for in it.
const BITS_AN_ID: usize = 16;
/// The digest of a part of this many points takes long enough to explain.
const SLOW_TO_DIGEST: usize = 50_000;

pub struct Opened {
    pub part: Part,
    folder: PathBuf,
    view: OnceLock<Result<View>>,
    /// A bit for each id that it has. The engine takes many times as long to find that it lacks one.
    id_bits: OnceLock<Result<Vec<u8>>>,
    frequencies: OnceLock<Result<Frequencies>>,
    sketches: OnceLock<Result<(Sketches, Vec<Entry>)>>,
    _held: File,
}

/// The byte and the bit of an id, which is a hash already.
fn place(id: &Uuid, bytes: usize) -> (usize, u8) {
    let hash = id.as_u64_pair().1 as usize;
    (hash >> 3 & (bytes - 1), 1 << (hash & 7))
}

impl Opened {
    pub fn new(folder: &Path, part: &Part) -> Result<Self> {
        Ok(Self {
            part: part.clone(),
            folder: folder.to_owned(),
            view: OnceLock::new(),
            id_bits: OnceLock::new(),
            frequencies: OnceLock::new(),
            sketches: OnceLock::new(),
            _held: checked(folder, part.hold(folder))?,
        })
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        checked(&self.folder, self.part.entries(&self.folder))
    }

    pub fn shard(&self) -> Result<&EdgeShard> {
        let open = || checked(&self.folder, View::of(&self.folder, self.part.kind, std::slice::from_ref(&self.part)));
        loaded(&self.view, open).map(|view| &view.shard)
    }

    /// Those of `ids` that it has, and a few that it has not.
    pub fn likely(&self, ids: &[Uuid]) -> Result<Vec<Uuid>> {
        let bits = loaded(&self.id_bits, || {
            let mut bits = vec![0; (self.part.points * BITS_AN_ID / 8).next_power_of_two()];
            for entry in self.entries()? {
                let (byte, bit) = place(&entry.id, bits.len());
                bits[byte] |= bit;
            }
            Ok(bits)
        })?;
        let is_set = |(byte, bit): (usize, u8)| bits[byte] & bit != 0;
        Ok(ids.iter().copied().filter(|id| is_set(place(id, bits.len()))).collect())
    }

    pub fn frequencies(&self) -> Result<&Frequencies> {
        loaded(&self.frequencies, || self.digest(|bytes| Frequencies::from_bytes(&bytes)))
    }

    /// The `count` points that pass the filter and seem nearest, with estimates of their scores.
    pub fn shortlist(&self, vector: &[f32], filter: &Filter, count: usize) -> Result<Vec<(Uuid, f32)>> {
        let load = || Ok((self.digest(|bytes| Sketches::from_bytes(bytes, self.part.points))?, self.entries()?));
        let (sketches, entries) = loaded(&self.sketches, load)?;
        // In an entry, 0 stands for no commit and for no time.
        let own = filter.except_commit.as_deref().map(commit_key).filter(|key| *key != 0);
        let is_late = |row: usize| filter.before.is_some_and(|time| entries[row].time >= time.max(1));
        let wanted = |row: usize| !is_late(row) && own.is_none_or(|key| entries[row].commit != key);
        let nearest = sketches.nearest(vector, count, wanted);
        Ok(nearest.into_iter().map(|(row, estimate)| (entries[row].id, estimate)).collect())
    }

    /// It is made again where it is cut short, or the release that wrote the part made none.
    fn digest<T>(&self, parse: impl Fn(Vec<u8>) -> Option<T>) -> Result<T> {
        let (path, kind, points) = (self.part.path(&self.folder), self.part.kind, self.part.points);
        if let Some(digest) = std::fs::read(path.join(digest::file_name(kind))).ok().and_then(&parse) {
            return Ok(digest);
        }
        if points >= SLOW_TO_DIGEST {
            tracing::info!("preparing {points} changes of the index for searching; this is done once");
        }
        let bytes = checked(&self.folder, digest::of(kind, self.shard()?, &self.entries()?))?;
        if let Err(error) = digest::save(&path, kind, &bytes) {
            tracing::info!("the next search will be slow too, since {} cannot be written: {error}", path.display());
        }
        checked(&self.folder, parse(bytes).ok_or("a part's digest is malformed"))
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        if let Some(Ok(view)) = self.view.take() {
            view.abandon();
        }
    }
}
