//! Keeps the finished rounds of a probe, so that the same command goes on from them after it was killed.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use crate::base::cache::{cache_folder, create};
use crate::base::source::sha256_hex;

const HEADER: &[u8] = b"{\"version\":1}\n";

/// A journal that cannot be written costs only the time of a second start.
pub struct Journal(Option<(PathBuf, File)>);

impl Journal {
    /// The journal of the run that `identity` stands for, and the lines that it already has.
    pub fn open(identity: &[u8]) -> (Self, Vec<u8>) {
        let open = || {
            let folder = cache_folder().ok()?.join("probes");
            create(&folder).ok()?;
            let path = folder.join(format!("{}.jsonl", &sha256_hex(identity)[..16]));
            let known = std::fs::read(&path).ok().and_then(|bytes| Some(bytes.strip_prefix(HEADER)?.to_vec()));
            let mut file =
                if known.is_some() { File::options().append(true).open(&path) } else { File::create(&path) }.ok()?;
            // A kill may have cut the last line short.
            file.write_all(if known.is_some() { b"\n" } else { HEADER }).ok()?;
            Some((Self(Some((path, file))), known.unwrap_or_default()))
        };
        open().unwrap_or((Self(None), vec![]))
    }

    pub fn add(&mut self, line: &[u8]) {
        let _ = self.0.as_mut().map(|(_, file)| file.write_all(&[line, b"\n"].concat()));
    }

    pub fn remove(self) {
        let _ = self.0.map(|(path, _)| std::fs::remove_file(path));
    }
}
