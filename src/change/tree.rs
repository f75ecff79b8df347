//! A set of files by relative path, wherever they are kept.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::base::source::{MAX_FILE_BYTES, too_large};

/// A file's bytes, `None` where there is no such file, or why it cannot be read.
pub type Read = Result<Option<Vec<u8>>, String>;

pub struct Entry {
    pub path: String,
    pub is_folder: bool,
    /// The id of the file's content, if the tree is in git.
    pub blob: Option<git2::Oid>,
}

pub type BulkReader<'t> = Box<dyn Fn(&Entry) -> Read + 't>;

pub trait Tree: Send + Sync {
    fn read(&self, path: &str) -> Read;

    /// The entries directly in `folder`, which is empty for the root.
    fn list(&self, folder: &str) -> Result<Vec<Entry>, String>;

    /// A reader for one thread that reads thousands of files. It shares no lock, and never uses the network.
    fn bulk_reader(&self) -> BulkReader<'_> {
        Box::new(|entry| self.read(&entry.path))
    }

    /// Whether a link takes `path` out of the tree.
    fn is_escaped_by(&self, _path: &str) -> bool {
        false
    }

    /// Whether a listed file or folder is within a sparse checkout. The others are read only as context.
    fn is_checked_out(&self, _path: &str) -> bool {
        true
    }
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// `path` without `.` and `..`, or `None` if it is absolute or climbs out of the root.
pub fn confined(path: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(part) => parts.push(part.to_str()?),
            Component::CurDir => {}
            Component::ParentDir => drop(parts.pop()?),
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts.join("/"))
}

/// The sorted paths of the files of `tree`, without hidden ones, in the folders that `enters` accepts.
pub fn files(tree: &dyn Tree, enters: impl Fn(&str) -> bool) -> Vec<String> {
    let (mut paths, mut folders) = (vec![], vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for entry in
            tree.list(&folder).unwrap_or_default().into_iter().filter(|entry| !file_name(&entry.path).starts_with('.'))
        {
            match entry.is_folder {
                true => folders.extend(Some(entry.path).filter(|folder| enters(folder))),
                false => paths.push(entry.path),
            }
        }
    }
    paths.sort();
    paths
}

pub struct Disk(pub PathBuf);

impl Tree for Disk {
    fn is_escaped_by(&self, path: &str) -> bool {
        self.0
            .join(path)
            .canonicalize()
            .is_ok_and(|real| !self.0.canonicalize().is_ok_and(|root| real.starts_with(root)))
    }

    fn read(&self, path: &str) -> Read {
        use std::io::ErrorKind::{NotADirectory, NotFound};
        let full = self.0.join(path);
        match std::fs::metadata(&full) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
            Err(error) => Err(error.to_string()),
            Ok(metadata) if !metadata.is_file() => Ok(None),
            Ok(metadata) if metadata.len() > MAX_FILE_BYTES as u64 => Err(too_large()),
            Ok(_) => std::fs::read(full).map(Some).map_err(|error| error.to_string()),
        }
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>, String> {
        let mut entries = Vec::new();
        for entry in std::fs::read_dir(self.0.join(folder)).map_err(|error| error.to_string())? {
            let entry = entry.map_err(|error| error.to_string())?;
            let kind = entry.file_type().map_err(|error| error.to_string())?;
            // A link may loop or leave the tree, and its target is reviewed where it lies.
            if !kind.is_symlink() {
                entries.push(Entry {
                    path: join(folder, &entry.file_name().to_string_lossy()),
                    is_folder: kind.is_dir(),
                    blob: None,
                });
            }
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }
}

/// Files held in memory, over an optional tree that supplies the rest.
#[derive(Default)]
pub struct Overlay {
    pub files: HashMap<String, Vec<u8>>,
    pub base: Option<Arc<dyn Tree>>,
}

impl Tree for Overlay {
    fn is_escaped_by(&self, path: &str) -> bool {
        self.base.as_ref().is_some_and(|base| base.is_escaped_by(path))
    }

    fn read(&self, path: &str) -> Read {
        match (self.files.get(path), &self.base) {
            (Some(bytes), _) => Ok(Some(bytes.clone())),
            (None, Some(base)) => base.read(path),
            (None, None) => Ok(None),
        }
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>, String> {
        let prefix = join(folder, "");
        let own = |path: &String| {
            let below = path.strip_prefix(&prefix)?;
            let name = below.split('/').next()?;
            Some(Entry { path: join(folder, name), is_folder: name != below, blob: None })
        };
        // The sort is stable, so a file in memory replaces the one in the base.
        let mut entries: Vec<Entry> = self.files.keys().filter_map(own).collect();
        entries.extend(self.base.as_ref().and_then(|base| base.list(folder).ok()).unwrap_or_default());
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        entries.dedup_by(|a, b| a.path == b.path);
        Ok(entries)
    }

    fn bulk_reader(&self) -> BulkReader<'_> {
        let base = self.base.as_ref().map(|base| base.bulk_reader());
        Box::new(move |entry| match &base {
            Some(read) if !self.files.contains_key(&entry.path) => read(entry),
            _ => self.read(&entry.path),
        })
    }
}

/// A tree in which nothing can be read through a link that leads out of it.
pub struct Confined(Arc<dyn Tree>);

impl Confined {
    pub fn wrap(tree: Arc<dyn Tree>) -> Arc<dyn Tree> {
        Arc::new(Self(tree))
    }

    fn admit(&self, path: &str) -> Result<(), String> {
        if self.0.is_escaped_by(path) { Err("it is a link out of the repository".into()) } else { Ok(()) }
    }
}

impl Tree for Confined {
    fn is_escaped_by(&self, path: &str) -> bool {
        self.0.is_escaped_by(path)
    }

    fn read(&self, path: &str) -> Read {
        self.admit(path).and_then(|()| self.0.read(path))
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>, String> {
        self.admit(folder).and_then(|()| self.0.list(folder))
    }
}
