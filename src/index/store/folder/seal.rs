//! Makes one sealed Qdrant segment of some points, with its digest.

use std::path::{Path, PathBuf};

use qdrant_edge::{
    EdgeConfig, EdgeOptimizersConfig, EdgeShard, HnswIndexConfig, PointInsertOperations, PointOperations,
    UpdateOperation, WalOptions,
};

use super::digest;
use super::part::{Failure, Kind, SEGMENTS, Take};
use crate::index::entry::Entry;

/// Only a segment that the engine has sealed has this file.
const SEALED_MARK: &str = "id_tracker.mappings";
/// Adding a term to an open segment takes time in proportion to the points that have it already. So text goes
/// into pieces of this many points, which sealing joins.
const TEXT_PIECE: usize = 4096;

fn config(kind: Kind) -> EdgeConfig {
    EdgeConfig {
        // No graph: sketches do its work.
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

fn segments(shard: &Path) -> std::io::Result<Vec<PathBuf>> {
    shard.join(SEGMENTS).read_dir()?.map(|entry| Ok(entry?.path())).collect()
}

/// Works in the empty folder `staging`, and gives the segment's folder within it.
pub fn seal(
    staging: &Path,
    kind: Kind,
    entries: &[Entry],
    fill: impl FnOnce(&mut Take) -> Result<(), Failure>,
) -> Result<PathBuf, Failure> {
    let (joined, workshop) = (staging.join(SEGMENTS), staging.join("piece"));
    std::fs::create_dir(&joined)?;
    let begin = || -> Result<EdgeShard, Failure> {
        std::fs::create_dir(&workshop)?;
        Ok(EdgeShard::new(&workshop, config(kind))?)
    };
    let finish = |piece: EdgeShard| {
        drop(piece);
        for segment in segments(&workshop)? {
            std::fs::rename(&segment, joined.join(segment.file_name().unwrap_or_default()))?;
        }
        std::fs::remove_dir_all(&workshop)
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
    // The engine joins no fewer than three.
    if segments(staging)?.len() == 2 {
        finish(begin()?)?;
    }

    let shard = EdgeShard::load(staging, Some(config(kind)))?;
    shard.optimize()?;
    let (points, stored) = (entries.len(), shard.info().points_count);
    let digest = digest::of(kind, &shard, entries)?;
    drop(shard);
    let mut made = segments(staging)?;
    // Sealing leaves an empty segment beside the full one. Under a kilobyte of vectors is not sealed.
    if made.len() == 2 {
        made.retain(|segment| segment.join(SEALED_MARK).exists());
    }
    match &made[..] {
        [segment] if stored == points => {
            std::fs::write(segment.join(digest::file_name(kind)), digest)?;
            Ok(segment.clone())
        }
        _ => Err(format!("{points} points came out as {stored} in {} segments", made.len()).into()),
    }
}
