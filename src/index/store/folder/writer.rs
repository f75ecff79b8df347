//! Adds parts to a folder, and merges small parts so that their number stays low. Threads may do both at once.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use qdrant_edge::{PointId, PointStruct, PointStructPersisted, Vector, Vectors};
use serde_json::{Value, json};

use super::errors::Failure;
use super::manifest::Manifest;
use super::part::{self, Kind, PARTS, Part, STAGING};
use super::reader::Snapshot;
use super::seal::{self, Sealed, stage_part, stage_points, write_part};
use crate::base::error::{Explain, Result};
use crate::index::entry::Entry;
use crate::index::record::Record;
use crate::index::store::interface::{DENSE, PAGE, Reader, WORDS, Writer};
use crate::index::words;

/// This bounds the memory and the time of one merge.
const MAX_MERGED_POINTS: usize = 1 << 18;
const REMEDY: &str = "free some disk space and run it again; what was stored before is kept";

/// Decides when the smallest parts are merged.
struct Policy {
    /// The least number of parts that are merged at once.
    parts: usize,
    /// A part joins a merge only if it is at most this many times the total size of the smaller ones.
    ratio: usize,
}

const WHILE_ADDING: Policy = Policy { parts: 12, ratio: 1 };
const AT_THE_END: Policy = Policy { parts: 2, ratio: 4 };

impl Policy {
    /// Given the parts' sizes in ascending order, returns how many of the first to merge.
    fn choose(&self, sizes: impl Iterator<Item = usize>) -> Option<usize> {
        let mut total = 0;
        let joins = |size: &usize| {
            // The total counts as at least a page, so that one tiny part does not keep the others from merging.
            let is_alike = *size <= self.ratio * total.max(PAGE) || total == 0;
            total += size;
            is_alike && total <= MAX_MERGED_POINTS
        };
        Some(sizes.take_while(joins).count()).filter(|count| *count >= self.parts)
    }
}

pub struct FolderWriter {
    folder: PathBuf,
    /// The file that the list of parts is written to.
    manifest_file: &'static str,
    manifest: Mutex<Manifest>,
    /// The parts that no thread has taken for a merge.
    unmerged: Mutex<Vec<Part>>,
    _lock: Option<File>,
}

impl Drop for FolderWriter {
    fn drop(&mut self) {
        self.clear_staging();
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn point(record: &Record, name: &str, vector: impl Into<Vector>, payload: Value) -> PointStructPersisted {
    PointStruct::new(PointId::Uuid(record.id()), Vectors::new_named([(name, vector)]), payload).into()
}

impl FolderWriter {
    pub fn new(folder: &Path, manifest_file: &'static str, manifest: Manifest, lock: Option<File>) -> Result<Self> {
        let (unmerged, manifest) = (Mutex::new(manifest.parts.clone()), Mutex::new(manifest));
        let writer = Self { folder: folder.to_owned(), manifest_file, manifest, unmerged, _lock: lock };
        writer.clear_staging();
        writer.replace(&[], Ok(vec![]))?;
        Ok(writer)
    }

    fn clear_staging(&self) {
        let _ = std::fs::remove_dir_all(self.folder.join(PARTS).join(STAGING));
    }

    /// Replaces the `old` parts with new ones. Every change to the index goes through here, and is atomic for readers.
    fn replace(&self, old: &[Part], sealed: std::result::Result<Vec<Sealed>, Failure>) -> Result<()> {
        let outcome = sealed.and_then(|sealed| {
            let mut manifest = locked(&self.manifest);
            let new = sealed.into_iter().map(|it| it.move_into(&self.folder)).collect::<std::io::Result<Vec<_>>>()?;
            let mut next = manifest.clone();
            next.parts.retain(|part| !old.contains(part));
            next.parts.extend(new.clone());
            next.write(&self.folder, self.manifest_file)?;
            part::remove_unlisted(&self.folder, &next.parts);
            *manifest = next;
            locked(&self.unmerged).extend(new);
            Ok(())
        });
        outcome.explain(format_args!("cannot write the index at {}", self.folder.display()), REMEDY)
    }

    fn add_parts<T: Sync>(
        &self,
        kind: Kind,
        items: &[T],
        record: fn(&T) -> &Record,
        point: fn(&T) -> PointStructPersisted,
    ) -> Result<()> {
        let (fixes, others): (Vec<&T>, Vec<&T>) = items.iter().partition(|item| record(item).checker_fix);
        let write = |(fixes, items): (bool, Vec<&T>)| {
            let entries: Vec<Entry> = items.iter().map(|item| Entry::of(record(item))).collect();
            let config = seal::config(kind);
            let stage = |staging: &Path| stage_points(staging, kind, &config, &items, |item| point(item));
            write_part(&self.folder, kind, fixes, &config, &entries, stage)
        };
        let groups = [(true, fixes), (false, others)].into_iter().filter(|group| !group.1.is_empty());
        self.replace(&[], groups.map(write).collect())?;
        self.merge(&WHILE_ADDING)
    }

    /// Takes the parts of one group that are to be merged now, if any are.
    fn take_for_merge(&self, policy: &Policy, group: (Kind, bool)) -> Option<Vec<Part>> {
        let mut unmerged = locked(&self.unmerged);
        let mut parts: Vec<Part> = unmerged.iter().filter(|part| (part.kind, part.fixes) == group).cloned().collect();
        parts.sort_by_key(|part| part.points);
        parts.truncate(policy.choose(parts.iter().map(|part| part.points))?);
        unmerged.retain(|part| !parts.contains(part));
        Some(parts)
    }

    fn merge(&self, policy: &Policy) -> Result<()> {
        let groups = [(Kind::Text, true), (Kind::Text, false), (Kind::Vectors, true), (Kind::Vectors, false)];
        let mut chosen = groups.into_iter().filter_map(|group| self.take_for_merge(policy, group));
        chosen.try_for_each(|parts| self.replace(&parts, self.merged(&parts).map(|sealed| vec![sealed])))
    }

    fn merged(&self, parts: &[Part]) -> std::result::Result<Sealed, Failure> {
        let entries =
            parts.iter().map(|part| part.entries(&self.folder)).collect::<std::io::Result<Vec<_>>>()?.concat();
        let Part { kind, fixes, .. } = parts[0];
        let stage = |staging: &Path| Ok(parts.iter().try_for_each(|part| stage_part(staging, &self.folder, part))?);
        write_part(&self.folder, kind, fixes, &seal::config(kind), &entries, stage)
    }
}

impl Writer for FolderWriter {
    fn reader(&self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Snapshot::of(&self.folder, &locked(&self.manifest))?))
    }

    fn add(&self, records: &[Record]) -> Result<()> {
        self.add_parts(
            Kind::Text,
            records,
            |record| record,
            |record| point(record, WORDS, words::terms(record), json!(record)),
        )
    }

    fn add_vectors(&self, vectors: &[(Record, Vec<f32>)]) -> Result<()> {
        self.add_parts(
            Kind::Vectors,
            vectors,
            |(record, _)| record,
            |(record, vector)| {
                point(record, DENSE, vector.clone(), json!({"commit": record.commit, "time": record.time}))
            },
        )
    }

    fn compact(&self) -> Result<()> {
        self.merge(&AT_THE_END)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_stay_few_and_each_point_is_rewritten_seldom() {
        let (mut sizes, mut written, checkpoints) = (vec![], 0, 400);
        for _ in 0..checkpoints {
            sizes.insert(0, 3_000);
            if let Some(count) = WHILE_ADDING.choose(sizes.iter().copied()) {
                let merged = sizes.drain(..count).sum();
                sizes.push(merged);
                sizes.sort();
                written += merged;
            }
            assert!(sizes.len() <= 24, "{sizes:?}");
        }
        assert!(written <= 3 * 3_000 * checkpoints, "{written}");
    }
}
