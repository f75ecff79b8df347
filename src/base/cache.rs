//! The user's cache folder, and downloads into it that are checked against their hash.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::error::{Error, Explain, Result};
use crate::base::source::sha256_hex;

/// An environment variable, unless it is unset or empty.
pub fn setting(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub fn cache_folder() -> Result<PathBuf> {
    let folder =
        setting("TENSORGUARD_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("tensorguard")));
    let folder = folder.ok_or_else(|| Error::new("there is no cache folder", "set TENSORGUARD_CACHE"))?;
    std::path::absolute(folder).explain("cannot find the cache folder", "set TENSORGUARD_CACHE")
}

pub fn create(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).explain(
        format_args!("cannot create {}", folder.display()),
        "set TENSORGUARD_CACHE to a folder that can be written",
    )
}

/// Writes the whole file or nothing, so that a killed process leaves no partial file.
pub fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

pub fn download(url: &str, hash: &str, path: &Path, remedy: &str) -> Result<Vec<u8>> {
    tracing::info!("downloading {url}");
    let client = reqwest::blocking::Client::builder()
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_secs(600))
        .build();
    let bytes = client.and_then(|client| client.get(url).send()?.error_for_status()?.bytes());
    let bytes = bytes.map_err(reqwest::Error::without_url).explain(format_args!("cannot download {url}"), remedy)?;
    if sha256_hex(&bytes) != hash {
        return Err(Error::new(format!("{url} does not have the expected hash"), remedy));
    }
    create(path.parent().unwrap_or(path))?;
    write_whole(path, &bytes)
        .explain(format_args!("cannot write {}", path.display()), "free some disk space, or set TENSORGUARD_CACHE")?;
    Ok(bytes.into())
}
