//! Stores the index in a folder, with Qdrant's engine running in this process.
//!
//! The engine lets only one process open a shard, and loses whatever it has not flushed. So the index is a list of
//! parts, each of which is a sealed (immutable) Qdrant segment. A writer adds a whole part and then replaces the list.
//! A reader opens the listed parts in temporary shards of its own.

#[cfg(all(test, target_os = "linux"))]
mod benchmark;
mod errors;
mod format1;
mod manifest;
mod open_part;
mod part;
mod reader;
mod seal;
mod sidecar;
mod sketch;
#[cfg(test)]
mod tests;
mod view;
mod writer;

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use errors::REBUILD;
#[cfg(test)]
pub use format1::write_for_test as write_format1;
use manifest::{MANIFEST_FILE, Manifest, StoredFormat};
use writer::FolderWriter;

use super::interface::Reader;
use crate::base::error::{Error, Explain, Result};
use crate::index::Precision;

const LOCK: &str = "lock";
const POLL: Duration = Duration::from_millis(50);
const UPGRADE_WAIT: Duration = Duration::from_secs(60);
const POLLS_BEFORE_NOTICE: usize = 40;

/// Waits for the writer's lock. Returns `None` if `is_needed` turns false in the meantime.
fn lock(folder: &Path, is_needed: impl Fn() -> Result<bool>) -> Result<Option<File>> {
    let (failed, remedy) = (format!("cannot lock the index at {}", folder.display()), "check that it can be written");
    let file = File::create(folder.join(LOCK)).explain(&failed, remedy)?;
    for polls in 0.. {
        match file.try_lock() {
            Ok(()) => break,
            Err(TryLockError::Error(error)) => return Err(error).explain(&failed, remedy),
            Err(TryLockError::WouldBlock) if !is_needed()? => return Ok(None),
            Err(TryLockError::WouldBlock) if polls == POLLS_BEFORE_NOTICE => {
                tracing::info!("waiting for another build of the index at {}", folder.display());
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(POLL),
        }
    }
    Ok(Some(file))
}

/// Reads the manifest, after upgrading the folder if it is in format 1.
fn current(folder: &Path) -> Result<Option<Manifest>> {
    let is_old = || Manifest::read(folder).map(|stored| matches!(stored, StoredFormat::Format1));
    loop {
        match Manifest::read(folder)? {
            StoredFormat::Absent => return Ok(None),
            StoredFormat::Current(manifest) => return Ok(Some(manifest)),
            StoredFormat::Format1 => {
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
    // The tests are in this order because another build may be creating the index now, and its first file is the lock.
    if folder.read_dir().explain(&failed, remedy)?.next().is_some()
        && !folder.join(LOCK).exists()
        && current(folder)?.is_none()
    {
        return Err(Error::new(format!("{failed}: the folder holds other files"), remedy));
    }
    current(folder)?;
    let lock = lock(folder, || Ok(true))?;
    let manifest = match Manifest::read(folder)? {
        StoredFormat::Current(manifest) => manifest,
        StoredFormat::Absent if !folder.join(part::PARTS).exists() => Manifest::new(precision),
        _ => return Err(Error::new(format!("{failed}: its {MANIFEST_FILE} is lost or was replaced"), REBUILD)),
    };
    let writer = FolderWriter::new(folder, MANIFEST_FILE, manifest, lock)?;
    format1::remove_if_upgraded(folder);
    Ok(writer)
}
