//! Opens parts by linking them into a temporary shard that belongs to this process, and reads their points.

use std::path::Path;

use qdrant_edge::{
    EdgeShard, PointId, Record as Point, ScrollRequest, VectorInternal, VectorStructInternal, WithPayloadInterface,
    WithVector,
};
use tempfile::TempDir;
use uuid::Uuid;

use super::errors::{Failure, catch_panic};
use super::part::{Kind, Part, SEGMENTS};
use crate::index::record::Record;
use crate::index::store::interface::{DENSE, PAGE};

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
            part.check_lengths(&folder)?;
            link(part.path(&folder), segments.join(part.name.to_string()))?;
        }
        let view = Self { shard: catch_panic(|| Ok(EdgeShard::load(scratch.path(), Some(kind.config()))?))?, scratch };
        let (found, listed) = (view.shard.info().points_count, parts.iter().map(|part| part.points).sum::<usize>());
        if found != listed {
            view.close_without_flush();
            return Err(format!("its parts hold {found} points, not {listed}").into());
        }
        Ok(view)
    }

    /// Skips the flush that closing a shard makes, since a reader has nothing to write and should not wait for the
    /// disk. The shard's memory is kept until the process ends.
    pub fn close_without_flush(self) {
        std::mem::forget(self.shard);
        drop(self.scratch);
    }
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as link;

/// What is read of each point.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Payload,
    Vectors,
    Both,
}

/// All of a shard's points, in the order of their ids.
pub fn pages(shard: &EdgeShard, content: Content) -> impl Iterator<Item = Result<Vec<Point>, Failure>> {
    let mut next = Some(ScrollRequest {
        limit: Some(PAGE),
        with_payload: Some(WithPayloadInterface::Bool(content != Content::Vectors)),
        with_vector: WithVector::Bool(content != Content::Payload),
        ..ScrollRequest::default()
    });
    std::iter::from_fn(move || {
        let request = next.take()?;
        Some(catch_panic(|| Ok(shard.scroll(request.clone())?)).map(|(points, offset)| {
            next = offset.map(|_| ScrollRequest { offset, ..request });
            points
        }))
    })
}

pub fn uuid_of(id: PointId) -> Option<Uuid> {
    if let PointId::Uuid(id) = id { Some(id) } else { None }
}

pub fn record_of(point: &mut Point) -> Result<Record, Failure> {
    Ok(serde_json::from_value(point.payload.take().unwrap_or_default().0.into())?)
}

pub fn vector_of(point: Point) -> Option<Vec<f32>> {
    let VectorStructInternal::Named(mut named) = point.vector? else { return None };
    if let VectorInternal::Dense(dense) = named.remove(DENSE)? { Some(dense) } else { None }
}
