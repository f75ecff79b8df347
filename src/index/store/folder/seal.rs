//! Writes a new part: one sealed Qdrant segment, with its entries and, for vectors, their sketches.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use qdrant_edge::{
    EdgeConfig, EdgeOptimizersConfig, EdgeShard, HnswIndexConfig, PointInsertOperations, PointOperations,
    PointStructPersisted, UpdateOperation, WalOptions,
};
use tempfile::TempDir;

use super::errors::{Failure, catch_panic};
use super::part::{ENTRIES, Kind, PARTS, Part, SEGMENTS, STAGING, write_lengths};
use super::sidecar;
use crate::index::entry::Entry;

/// Only a segment that the engine has sealed has this file.
const SEALED_MARK: &str = "id_tracker.mappings";
/// Adding a term to an open segment takes time in proportion to the points that already have the term. So text is
/// written to small segments of this many points, which are joined when the part is sealed.
const TEXT_PIECE: usize = 4096;
/// While a part is written, each point is stored three times: in the log, in an open segment and in the sealed one.
const STAGED_BYTES_PER_POINT: u64 = 12 << 10;
const SPARE_BYTES: u64 = 64 << 20;

/// Takes the points of a new part, a page at a time.
pub type Take<'a> = dyn FnMut(Vec<PointStructPersisted>) -> Result<(), Failure> + 'a;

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

/// Writes a part with the points that `fill` supplies. They must be the points of `entries`.
pub fn write_part(
    folder: &Path,
    kind: Kind,
    fixes: bool,
    config: &EdgeConfig,
    entries: &[Entry],
    fill: impl FnOnce(&mut Take) -> Result<(), Failure>,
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
        let segment = seal(staging.path(), kind, config, entries, fill)?;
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

/// Builds the segment inside the empty folder `staging`, and returns its path.
fn seal(
    staging: &Path,
    kind: Kind,
    config: &EdgeConfig,
    entries: &[Entry],
    fill: impl FnOnce(&mut Take) -> Result<(), Failure>,
) -> Result<PathBuf, Failure> {
    let (joined, piece_folder) = (staging.join(SEGMENTS), staging.join("piece"));
    std::fs::create_dir(&joined)?;
    let begin = || -> Result<EdgeShard, Failure> {
        std::fs::create_dir(&piece_folder)?;
        Ok(EdgeShard::new(&piece_folder, config.clone())?)
    };
    let finish = |piece: EdgeShard| {
        drop(piece);
        for segment in segments(&piece_folder)? {
            std::fs::rename(&segment, joined.join(segment.file_name().unwrap_or_default()))?;
        }
        std::fs::remove_dir_all(&piece_folder)
    };
    let mut open: Option<(EdgeShard, usize)> = None;
    fill(&mut |page| {
        let (piece, filled) = open.take().map_or_else(|| begin().map(|piece| (piece, 0)), Ok)?;
        let filled = filled + page.len();
        piece.update(UpdateOperation::PointOperation(PointOperations::UpsertPoints(
            PointInsertOperations::PointsList(page),
        )))?;
        if kind == Kind::Text && filled >= TEXT_PIECE {
            return Ok(finish(piece)?);
        }
        open = Some((piece, filled));
        Ok(())
    })?;
    open.map(|(piece, _)| finish(piece)).transpose()?;
    // The engine merges segments only if there are at least three, so an empty one is added.
    if segments(staging)?.len() == 2 {
        finish(begin()?)?;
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
