//! The value of `--index`: a folder or a server.

use std::fmt;
use std::path::PathBuf;

use super::interface::{Layout, Reader, Writer};
use super::server::Need;
use super::{folder, server};
use crate::base::error::{Error, Explain, Result};
use crate::index::Precision;

pub enum Address {
    Folder(PathBuf),
    Server(String),
}

impl Address {
    pub fn of(text: Option<&str>) -> Result<Self> {
        Ok(match text {
            Some(url) if ["http://", "https://"].iter().any(|scheme| url.to_ascii_lowercase().starts_with(scheme)) => {
                let url = reqwest::Url::parse(url)
                    .explain("--index is no valid URL", "write it as in http://localhost:6334")?;
                // Any password or query string is dropped. The server uses neither, and reports would show them.
                let name = url.fragment().map_or(String::new(), |name| format!("#{name}"));
                Self::Server(url.origin().ascii_serialization() + &name)
            }
            Some(folder) => Self::Folder(folder.into()),
            None => Self::Folder(crate::base::cache::cache_folder()?.join("index")),
        })
    }

    /// Opens the index for reading, or returns `None` if none was built here.
    pub fn open(&self) -> Result<Option<Box<dyn Reader>>> {
        self.open_as(Need::Required)
    }

    /// The same for a caller that can go on without the index, and so must not wait long for a server.
    pub fn open_optional(&self) -> Result<Option<Box<dyn Reader>>> {
        self.open_as(Need::Optional)
    }

    fn open_as(&self, need: Need) -> Result<Option<Box<dyn Reader>>> {
        match self {
            Self::Folder(path) => folder::open(path),
            Self::Server(url) => server::open(url, need),
        }
    }

    pub fn open_built(&self) -> Result<Box<dyn Reader>> {
        self.open()?
            .ok_or_else(|| Error::new(format!("no index is built at {self}"), "run `tensorguard index build` first"))
    }

    /// Opens the index for writing, and creates it if there is none. An index of another precision is an error.
    pub fn create(&self, precision: Precision, layout: Layout) -> Result<Box<dyn Writer>> {
        let agree = |own: Precision| {
            let remedy = "give another --index, or leave out --precision";
            let mismatch = || Error::new(format!("the index at {self} has vectors in {own}, not {precision}"), remedy);
            (own == precision).then_some(()).ok_or_else(mismatch)
        };
        // The precision is also checked before the index is opened for writing, so that a refused build writes nothing.
        self.open()?.map(|store| agree(store.precision())).transpose()?;
        let writer: Box<dyn Writer> = match self {
            Self::Folder(_) if layout.shards.or(layout.replicas).is_some() => {
                return Err(Error::new(
                    "a folder has no shards or replicas",
                    "give --index a server's URL, or leave those flags out",
                ));
            }
            Self::Folder(path) => Box::new(folder::create(path, precision)?),
            Self::Server(url) => Box::new(server::create(url, precision, layout)?),
        };
        agree(writer.reader()?.precision()).map(|()| writer)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Server(url) => url.fmt(f),
        }
    }
}
