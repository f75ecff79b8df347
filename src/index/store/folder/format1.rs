//! Upgrades a folder of format 1: one shard, `changes/`, with fp32 vectors.

use std::fs::File;
use std::path::Path;

use qdrant_edge::EdgeShard;

use super::errors::{catch_panic, explain_read};
use super::manifest::{MANIFEST_FILE, Manifest, StoredFormat};
use super::part::SEGMENTS;
use super::view::{Content, pages, record_of, vector_of};
use super::writer::FolderWriter;
use crate::base::error::{Explain, Result};
use crate::index::Precision;
use crate::index::store::copy::{add_missing, from_format1};

const SHARD: &str = "changes";
const NEXT_MANIFEST_FILE: &str = "format.next";

/// Until the last step the folder remains a complete index of format 1, so an interrupted upgrade loses nothing.
pub fn upgrade(folder: &Path, _lock: File) -> Result<()> {
    tracing::info!("upgrading the index at {} to this release's format", folder.display());
    let old = explain_read(folder, catch_panic(|| Ok(EdgeShard::load(&folder.join(SHARD), None)?)))?;
    let writer = FolderWriter::new(folder, NEXT_MANIFEST_FILE, Manifest::new(Precision::Fp32), None)?;
    add_missing(&writer, |visit| {
        pages(&old, Content::Both).try_for_each(|page| {
            explain_read(folder, page)?.into_iter().try_for_each(|mut point| {
                visit(from_format1(explain_read(folder, record_of(&mut point))?), vector_of(point))
            })
        })
    })?;
    drop(old);
    std::fs::rename(folder.join(NEXT_MANIFEST_FILE), folder.join(MANIFEST_FILE))
        .and_then(|()| File::open(folder)?.sync_all())
        .explain(format_args!("cannot upgrade the index at {}", folder.display()), "check that it can be written")?;
    remove_if_upgraded(folder);
    Ok(())
}

pub fn remove_if_upgraded(folder: &Path) {
    if folder.join(SHARD).join(SEGMENTS).is_dir()
        && let Ok(StoredFormat::Current(_)) = Manifest::read(folder)
    {
        let _ = std::fs::remove_dir_all(folder.join(SHARD));
    }
}

/// Writes a folder as the release of format 1 did.
#[cfg(test)]
pub fn write_for_test(folder: &Path, points: Vec<(uuid::Uuid, serde_json::Value, Vec<f32>)>) {
    use qdrant_edge::*;
    std::fs::create_dir_all(folder.join(SHARD)).unwrap();
    let vectors = EdgeVectorParamsBuilder::new(384, Distance::Cosine).build();
    let shard = EdgeShard::new(&folder.join(SHARD), EdgeConfigBuilder::new().vector("dense", vectors).build()).unwrap();
    let point = |(id, payload, vector): (_, _, Vec<f32>)| {
        PointStruct::new(PointId::Uuid(id), Vectors::new_named([("dense", vector)]), payload).into()
    };
    let points = PointInsertOperations::PointsList(points.into_iter().map(point).collect());
    shard.update(UpdateOperation::PointOperation(PointOperations::UpsertPoints(points))).unwrap();
    std::fs::write(folder.join(MANIFEST_FILE), r#"{"version":1,"model":"all-MiniLM-L6-v2"}"#).unwrap();
}
