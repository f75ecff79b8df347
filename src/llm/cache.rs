//! Stores replies on disk, one file for each request. Neither the prompt nor the API key is stored.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reply::Reply;
use crate::base::error::{Explain, Result};
use crate::base::source::sha256_hex;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Entry<R> {
    version: u32,
    reply: R,
}

pub struct ReplyCache(PathBuf);

impl ReplyCache {
    pub fn open(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).explain(
            format_args!("cannot create {}", folder.display()),
            "give --reply-cache a folder that can be written",
        )?;
        Ok(Self(folder.to_owned()))
    }

    /// The file of a reply. `request` must be in its default shape, so that the name does not depend on which
    /// parameters a server has rejected. Any change to a request's bytes makes users' cached replies unreachable.
    pub fn path(&self, endpoint: &str, request: &Value, run: u32) -> PathBuf {
        self.0.join(sha256_hex(format!("{endpoint}\n{run}\n{request}").as_bytes()) + ".json")
    }

    /// A damaged entry counts as absent.
    pub fn read(path: &Path) -> Option<Reply> {
        let text = crate::base::text::read_text(path).ok()?;
        let entry: Entry<Reply> = serde_json::from_str(&text).ok()?;
        (entry.version == FORMAT_VERSION).then_some(entry.reply)
    }

    pub fn write(path: &Path, reply: &Reply) -> std::io::Result<()> {
        crate::base::cache::write_whole(path, &serde_json::to_vec(&Entry { version: FORMAT_VERSION, reply })?)
    }
}
