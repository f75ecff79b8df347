//! Finds or installs what embedding needs, in the user's cache.

pub mod model;
pub mod runtime;

use std::path::PathBuf;

use crate::error::{Error, Explain, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Fetch {
    IfMissing,
    Never,
}

fn setting(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

impl Fetch {
    fn permit(self, what: &str) -> Result<()> {
        match self {
            Self::Never => Err(Error::new(
                format!("{what} is not installed yet"),
                "it is fetched on first need, or by `tensorguard doctor --setup`",
            )),
            Self::IfMissing if setting("TENSORGUARD_OFFLINE").is_some() => Err(Error::new(
                format!("{what} is not installed, and TENSORGUARD_OFFLINE is set"),
                "run `tensorguard doctor --setup` once without it",
            )),
            Self::IfMissing => Ok(()),
        }
    }
}

pub fn cache_folder() -> Result<PathBuf> {
    let folder =
        setting("TENSORGUARD_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("tensorguard")));
    let folder = folder.ok_or_else(|| Error::new("there is no cache folder", "set TENSORGUARD_CACHE"))?;
    std::path::absolute(folder).explain("cannot find the cache folder", "set TENSORGUARD_CACHE")
}

fn create(folder: &std::path::Path) -> Result<()> {
    std::fs::create_dir_all(folder).explain(
        format_args!("cannot create {}", folder.display()),
        "set TENSORGUARD_CACHE to a folder that can be written",
    )
}
