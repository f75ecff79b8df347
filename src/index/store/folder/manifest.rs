//! `format.json`: the format, the model, and the parts that make up the index.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::errors::REBUILD;
use super::part::Part;
use crate::base::error::{Error, Explain, Result};
use crate::index::Precision;
use crate::index::setup::model;
use crate::index::store::interface::FORMAT_VERSION;

pub const MANIFEST_FILE: &str = "format.json";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    model: String,
    pub precision: Precision,
    pub parts: Vec<Part>,
}

pub enum StoredFormat {
    Absent,
    Format1,
    Current(Manifest),
}

impl Manifest {
    pub fn new(precision: Precision) -> Self {
        Self { version: FORMAT_VERSION, model: model::NAME.into(), precision, parts: vec![] }
    }

    pub fn read(folder: &Path) -> Result<StoredFormat> {
        let failed = format!("cannot open the index at {}", folder.display());
        let bytes = match std::fs::read(folder.join(MANIFEST_FILE)) {
            Err(error) if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) => {
                return Ok(StoredFormat::Absent);
            }
            other => other.explain(&failed, REBUILD)?,
        };
        let stored: serde_json::Value = serde_json::from_slice(&bytes).explain(&failed, REBUILD)?;
        let (version, name) = (&stored["version"], stored["model"].as_str().unwrap_or(""));
        match version.as_u64().filter(|_| name == model::NAME) {
            Some(1) => Ok(StoredFormat::Format1),
            Some(version) if version == u64::from(FORMAT_VERSION) => {
                serde_json::from_value(stored).map(StoredFormat::Current).explain(&failed, REBUILD)
            }
            _ => Err(Error::new(
                format!(
                    "{failed}: it has format {version} and model `{name}`, and this release reads formats up to {FORMAT_VERSION} with {}",
                    model::NAME
                ),
                "upgrade tensorguard, or give another --index",
            )),
        }
    }

    /// Replaces the file atomically, and flushes it to disk. The caller must hold the writer's lock.
    pub fn write(&self, folder: &Path, name: &str) -> std::io::Result<()> {
        let staged = folder.join("format.new");
        let mut file = File::create(&staged)?;
        file.write_all(&serde_json::to_vec_pretty(self)?)?;
        file.sync_all()?;
        std::fs::rename(staged, folder.join(name))?;
        File::open(folder)?.sync_all()
    }
}
