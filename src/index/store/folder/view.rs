//! Some parts, linked into a temporary shard that only this process opens.

use std::path::Path;

use qdrant_edge::{EdgeShard, ScrollRequest, WithVector};
use tempfile::TempDir;

use super::part::{Failure, Kind, Part, SEGMENTS, contained};
use crate::index::store::PAGE;

pub struct View {
    pub shard: EdgeShard,
    scratch: TempDir,
}

impl View {
    pub fn of(folder: &Path, kind: Kind, parts: &[Part]) -> Result<Self, Failure> {
        let scratch = tempfile::Builder::new()
            .prefix("tensorguard-")
            .tempdir()
            .map_err(|error| format!("no temporary folder can be made; set TMPDIR ({error})"))?;
        let (segments, folder) = (scratch.path().join(SEGMENTS), std::path::absolute(folder)?);
        std::fs::create_dir(&segments)?;
        for part in parts {
            link(part.path(&folder), segments.join(part.name.to_string()))?;
        }
        let view = Self { shard: contained(|| Ok(EdgeShard::load(scratch.path(), Some(kind.config()))?))?, scratch };
        let (found, listed) = (view.shard.info().points_count, parts.iter().map(|part| part.points).sum::<usize>());
        if found != listed {
            view.abandon();
            return Err(format!("its parts hold {found} points, not {listed}").into());
        }
        Ok(view)
    }

    /// Ends the view without the flush that closing a shard makes: a reader has nothing to write, and no
    /// time to wait for the disk. The memory is kept until the process ends.
    pub fn abandon(self) {
        std::mem::forget(self.shard);
        drop(self.scratch);
    }
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as link;

/// All of a shard's points, in the order of their ids.
pub fn pages(shard: &EdgeShard, with_vectors: bool) -> impl Iterator<Item = Result<Vec<qdrant_edge::Record>, Failure>> {
    let mut next = Some(ScrollRequest {
        limit: Some(PAGE),
        with_vector: WithVector::Bool(with_vectors),
        ..ScrollRequest::default()
    });
    std::iter::from_fn(move || {
        let request = next.take()?;
        Some(shard.scroll(request.clone()).map_err(Failure::from).map(|(points, offset)| {
            next = offset.map(|_| ScrollRequest { offset, ..request });
            points
        }))
    })
}
