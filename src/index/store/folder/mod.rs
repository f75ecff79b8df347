//! Qdrant's engine in this process, on a folder.
//!
//! The engine lets one process open a shard, and loses what it has not flushed. So the index is a list of
//! parts, each a sealed Qdrant segment. A writer adds a whole part and then replaces the list, and a reader
//! opens each part of one list in a shard of its own.

mod digest;
mod format1;
mod frequency;
mod manifest;
mod opened;
mod part;
mod reader;
mod seal;
mod sketch;
#[cfg(test)]
mod tests;
mod view;
mod writer;

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

#[cfg(test)]
pub use format1::write_for_test as write_format1;
use manifest::{Manifest, STAMP, Stamped};
use writer::FolderWriter;

use super::Reader;
use crate::base::error::{Error, Explain, Result};
use crate::index::Precision;

const LOCK: &str = "lock";
const REBUILD: &str =
    "check the disk and the temporary folder; only if the index is damaged, delete its folder and build it again";
const POLL: Duration = Duration::from_millis(50);
const UPGRADE_WAIT: Duration = Duration::from_secs(60);
const POLLS_IN_SILENCE: usize = 40;

fn checked<T>(folder: &Path, result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
    result.explain(format_args!("cannot read the index at {}", folder.display()), REBUILD)
}

/// Waits for the writer's lock, for as long as it `is_needed`.
fn lock(folder: &Path, is_needed: impl Fn() -> Result<bool>) -> Result<Option<File>> {
    let (failed, remedy) = (format!("cannot lock the index at {}", folder.display()), "check that it can be written");
    let file = File::create(folder.join(LOCK)).explain(&failed, remedy)?;
    for polls in 0.. {
        match file.try_lock() {
            Ok(()) => break,
            Err(TryLockError::Error(error)) => return Err(error).explain(&failed, remedy),
            Err(TryLockError::WouldBlock) if !is_needed()? => return Ok(None),
            Err(TryLockError::WouldBlock) if polls == POLLS_IN_SILENCE => {
                tracing::info!("waiting for another build of the index at {}", folder.display());
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(POLL),
        }
    }
    Ok(Some(file))
}

/// The list of parts, after any upgrade.
fn current(folder: &Path) -> Result<Option<Manifest>> {
    let is_old = || Manifest::read(folder).map(|stamp| matches!(stamp, Stamped::Format1));
    loop {
        match Manifest::read(folder)? {
            Stamped::Absent => return Ok(None),
            Stamped::Current(manifest) => return Ok(Some(manifest)),
            Stamped::Format1 => {
                let started = Instant::now();
                let is_old = || match is_old()? {
                    true if started.elapsed() > UPGRADE_WAIT => Err(Error::new(
                        format!("another process is using the index at {}", folder.display()),
                        "wait for it to end, so that the index can be upgraded",
                    )),
                    is_old => Ok(is_old),
                };
                if let Some(lock) = lock(folder, is_old)?
                    && is_old()?
                {
                    format1::upgrade(folder, lock)?;
                }
            }
        }
    }
}

pub fn open(folder: &Path) -> Result<Option<Box<dyn Reader>>> {
    let mut listed = current(folder)?;
    while let Some(manifest) = listed {
        let error = match reader::Snapshot::of(folder, &manifest) {
            Ok(snapshot) => return Ok(Some(Box::new(snapshot))),
            Err(error) => error,
        };
        // A build may have merged the parts since they were listed.
        listed = current(folder)?;
        if listed.as_ref() == Some(&manifest) {
            return Err(error);
        }
    }
    Ok(None)
}

pub fn create(folder: &Path, precision: Precision) -> Result<FolderWriter> {
    let (failed, remedy) =
        (format!("cannot create an index at {}", folder.display()), "give --index an empty folder that can be written");
    std::fs::create_dir_all(folder).explain(&failed, remedy)?;
    // In this order, since the lock is the first file that another build makes.
    if folder.read_dir().explain(&failed, remedy)?.next().is_some()
        && !folder.join(LOCK).exists()
        && current(folder)?.is_none()
    {
        return Err(Error::new(format!("{failed}: the folder holds other files"), remedy));
    }
    current(folder)?;
    let lock = lock(folder, || Ok(true))?;
    let manifest = match Manifest::read(folder)? {
        Stamped::Current(manifest) => manifest,
        Stamped::Absent if !folder.join(part::PARTS).exists() => Manifest::new(precision),
        _ => return Err(Error::new(format!("{failed}: its {STAMP} is lost or was replaced"), REBUILD)),
    };
    FolderWriter::new(folder, STAMP, manifest, lock)
}
