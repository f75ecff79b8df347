//! Writes a new part: one sealed Qdrant segment, with its entries and, for vectors, their sketches.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use qdrant_edge::{
    EdgeConfig, EdgeOptimizersConfig, EdgeShard, HnswIndexConfig, PointInsertOperations, PointOperations,
    PointStructPersisted, UpdateOperation, WalOptions,
};
use rayon::prelude::*;
use tempfile::TempDir;

use super::errors::{Failure, catch_panic};
use super::part::{ENTRIES, Kind, PARTS, Part, SEGMENTS, STAGING, write_lengths};
use super::sidecar;
use crate::index::entry::Entry;
use crate::index::store::interface::PAGE;

/// Only a segment that the engine has sealed has this file.
const SEALED_MARK: &str = "id_tracker.mappings";
/// Adding a term to an open segment takes time in proportion to the points that already have the term. So text is
/// written to small segments of this many points, which are joined when the part is sealed.
const TEXT_PIECE: usize = 2048;
/// While a part is written, each point is stored three times: in the log, in an open segment and in the sealed one.
const STAGED_BYTES_PER_POINT: u64 = 12 << 10;
const SPARE_BYTES: u64 = 64 << 20;

/// The disk that the parts which are being written may yet need.
static RESERVED_BYTES: AtomicU64 = AtomicU64::new(0);

/// A part that is written, and lies in a folder of its own until it is listed.
pub struct Sealed {
    part: Part,
    segment: PathBuf,
    _staging: TempDir,
}

impl Sealed {
    pub fn move_into(self, folder: &Path) -> io::Result<Part> {
        std::fs::rename(self.segment, self.part.path(folder))?;
        File::open(folder.join(PARTS))?.sync_all().map(|()| self.part)
    }
}

/// Writes a part. `stage` puts segments with the points of `entries` into the shard's folder that it is given.
pub fn write_part(
    folder: &Path,
    kind: Kind,
    fixes: bool,
    config: &EdgeConfig,
    entries: &[Entry],
    stage: impl FnOnce(&Path) -> Result<(), Failure>,
) -> Result<Sealed, Failure> {
    let (own, all_staging) = (entries.len() as u64 * STAGED_BYTES_PER_POINT, folder.join(PARTS).join(STAGING));
    let needed = SPARE_BYTES + own + RESERVED_BYTES.fetch_add(own, Relaxed);
    let sealed = catch_panic(|| {
        // The engine writes through memory maps, so a full disk would kill the process with no message.
        let free = fs4::available_space(folder)?;
        if free < needed {
            return Err(
                format!("the next step needs {} MB of disk, and {} MB are free", needed >> 20, free >> 20).into()
            );
        }
        std::fs::create_dir_all(&all_staging)?;
        let staging = tempfile::tempdir_in(all_staging)?;
        std::fs::create_dir(staging.path().join(SEGMENTS))?;
        stage(staging.path())?;
        let segment = seal(staging.path(), kind, config, entries)?;
        write_lengths(&segment, sidecar::FILE_NAME)?;
        std::fs::write(segment.join(ENTRIES), entries.iter().flat_map(|entry| entry.to_bytes()).collect::<Vec<u8>>())?;
        let name = segment.file_name().unwrap_or_default().to_string_lossy().parse()?;
        sync_tree(&segment)?;
        Ok(Sealed { part: Part { name, kind, fixes, points: entries.len() }, segment, _staging: staging })
    });
    RESERVED_BYTES.fetch_sub(own, Relaxed);
    sealed
}

fn sync_tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        path.read_dir()?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    }
    File::open(path)?.sync_all()
}

/// The engine's settings while a part is written.
pub fn config(kind: Kind) -> EdgeConfig {
    EdgeConfig {
        // No HNSW graph is built, because the sketches shortlist the nearest vectors.
        hnsw_config: HnswIndexConfig {
            m: 0,
            on_disk: Some(true),
            full_scan_threshold: 10,
            ..HnswIndexConfig::default()
        },
        optimizers: EdgeOptimizersConfig {
            indexing_threshold: Some(1),
            default_segment_number: Some(1),
            max_segment_size: Some(usize::MAX),
            ..EdgeOptimizersConfig::default()
        },
        wal_options: Some(WalOptions { segment_capacity: 8 << 20, ..WalOptions::default() }),
        ..kind.config()
    }
}

fn segments(shard: &Path) -> io::Result<Vec<PathBuf>> {
    shard.join(SEGMENTS).read_dir()?.map(|entry| Ok(entry?.path())).collect()
}

/// Stages one open segment with these points.
fn stage_piece(
    staging: &Path,
    config: &EdgeConfig,
    mut pages: impl Iterator<Item = Vec<PointStructPersisted>>,
) -> Result<(), Failure> {
    let folder = tempfile::tempdir_in(staging)?;
    let piece = EdgeShard::new(folder.path(), config.clone())?;
    pages.try_for_each(|page| {
        let points = PointInsertOperations::PointsList(page);
        piece.update(UpdateOperation::PointOperation(PointOperations::UpsertPoints(points)))
    })?;
    drop(piece);
    for segment in segments(folder.path())? {
        std::fs::rename(&segment, staging.join(SEGMENTS).join(segment.file_name().unwrap_or_default()))?;
    }
    Ok(())
}

/// Stages a point for each of `items`.
pub fn stage_points<T: Sync>(
    staging: &Path,
    kind: Kind,
    config: &EdgeConfig,
    items: &[T],
    point: impl Fn(&T) -> PointStructPersisted + Sync,
) -> Result<(), Failure> {
    let page = |items: &[T]| items.par_iter().map(&point).collect();
    let mut pieces = items.chunks(if kind == Kind::Text { TEXT_PIECE } else { usize::MAX });
    pieces.try_for_each(|piece| stage_piece(staging, config, piece.chunks(PAGE).map(page)))
}

/// Stages a part as it is. The engine can join sealed segments, which saves adding each of their points anew.
pub fn stage_part(staging: &Path, folder: &Path, part: &Part) -> io::Result<()> {
    part.check_lengths(folder)?;
    link_tree(&part.path(folder), &staging.join(SEGMENTS).join(part.name.to_string()))
}

fn link_tree(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        // The files are large and mostly holes, and the engine only reads them. Some file systems have no links.
        return std::fs::hard_link(from, to).or_else(|_| std::fs::copy(from, to).map(drop));
    }
    std::fs::create_dir(to)?;
    from.read_dir()?.try_for_each(|entry| entry.and_then(|it| link_tree(&it.path(), &to.join(it.file_name()))))
}

/// Joins the segments in `staging` into one, and returns its path.
fn seal(staging: &Path, kind: Kind, config: &EdgeConfig, entries: &[Entry]) -> Result<PathBuf, Failure> {
    // The engine merges segments only if there are at least three, so an empty one is added.
    if segments(staging)?.len() == 2 {
        stage_piece(staging, config, std::iter::empty())?;
    }
    let shard = EdgeShard::load(staging, Some(config.clone()))?;
    shard.optimize()?;
    let (points, stored) = (entries.len(), shard.info().points_count);
    let sketches = (kind == Kind::Vectors).then(|| sidecar::sketches(&shard, entries)).transpose()?;
    drop(shard);
    let mut made = segments(staging)?;
    // Sealing leaves an empty segment beside the full one. Less than a kilobyte of vectors stays in one unsealed
    // segment.
    if made.len() == 2 {
        made.retain(|segment| segment.join(SEALED_MARK).exists());
    }
    match &made[..] {
        [segment] if stored == points => {
            if let Some(sketches) = sketches {
                std::fs::write(segment.join(sidecar::FILE_NAME), sketches.into_bytes())?;
            }
            Ok(segment.clone())
        }
        _ => Err(format!("{points} points came out as {stored} in {} segments", made.len()).into()),
    }
}
