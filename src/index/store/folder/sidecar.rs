//! The sidecar file of a part of vectors, which holds its sketches. It can be rebuilt from the part's points.

use std::io::Write;
use std::path::Path;

use qdrant_edge::{EdgeShard, PointId};
use rustc_hash::FxHashMap;

use super::errors::Failure;
use super::sketch::Sketches;
use super::view::{Content, pages, vector_of};
use crate::index::entry::Entry;

/// The number is the version of the file's format.
pub const FILE_NAME: &str = "sketches.1";

/// Computes the sketches of a shard that holds the points of `entries`.
pub fn sketches(shard: &EdgeShard, entries: &[Entry]) -> Result<Sketches, Failure> {
    let rows: FxHashMap<_, _> = entries.iter().enumerate().map(|(row, entry)| (PointId::Uuid(entry.id), row)).collect();
    let mut sketches = None;
    for page in pages(shard, Content::Vectors) {
        let placed = page?.into_iter().map(|point| Some((*rows.get(&point.id)?, vector_of(point)?)));
        let placed: Vec<_> = placed.collect::<Option<_>>().ok_or("a part's points are not those of its entries")?;
        // Ids are hashes, so the first page is a fair sample.
        let sample = placed.iter().map(|(_, vector)| &vector[..]);
        let sketches = sketches.get_or_insert_with(|| Sketches::new(entries.len(), sample));
        placed.iter().for_each(|(row, vector)| sketches.set(*row, vector));
    }
    sketches.ok_or_else(|| "a part is empty".into())
}

/// Saves the file atomically, since other processes may be reading the part or saving the same file.
pub fn save(part: &Path, bytes: &[u8]) -> std::io::Result<()> {
    // `make_in` gives the file the usual permissions. A plain temporary file could be read only by its owner.
    let mut file = tempfile::Builder::new().make_in(part, |name| std::fs::File::create_new(name))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(part.join(FILE_NAME)).map(drop).map_err(Into::into)
}
