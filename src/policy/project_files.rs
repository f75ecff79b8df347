//! Chooses which version of the configuration or the baseline applies to a review.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::error::{Explain, Result};
use crate::change::tree::{Tree, confined};

/// Where a project's files are read from.
pub struct ProjectFiles {
    pub root: Option<PathBuf>,
    pub tree: Arc<dyn Tree>,
    /// The files before and after a change, if the change may not alter the settings of its own review.
    pub sides: Option<[Arc<dyn Tree>; 2]>,
}

pub struct Loaded<T> {
    pub content: Option<T>,
    /// The content is the version from before the change.
    pub predates_change: bool,
    pub note: Option<String>,
}

impl ProjectFiles {
    fn relative(&self, path: &Path) -> Option<String> {
        // The file's own name is not resolved, since a change could make it a link to anywhere.
        let absolute = std::path::absolute(path).ok()?;
        let located = absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?);
        confined(located.strip_prefix(self.root.as_ref()?.canonicalize().ok()?).ok()?)
    }

    /// Loads the file that a flag has `named`, or else the one with the `usual` name if it exists.
    pub fn load<T>(
        &self,
        named: Option<&Path>,
        usual: &str,
        remedy: &str,
        parse: impl Fn(&[u8]) -> std::result::Result<T, String>,
    ) -> Result<Loaded<T>> {
        let failed = format!("cannot use {}", named.unwrap_or(Path::new(usual)).display());
        let path = named.map_or(Some(usual.to_owned()), |named| self.relative(named));
        let read =
            |tree: &Arc<dyn Tree>| path.as_ref().map_or(Ok(None), |path| tree.read(path)).explain(&failed, remedy);
        let parsed = |bytes: Option<Vec<u8>>| bytes.map(|bytes| parse(&bytes)).transpose().explain(&failed, remedy);
        let current = || match named {
            Some(named) => std::fs::read(named).map(Some).explain(&failed, remedy),
            None => read(&self.tree),
        };
        let Some([base, tip]) = &self.sides else {
            return Ok(Loaded { content: parsed(current()?)?, predates_change: false, note: None });
        };
        let (old, new) = (read(base)?, read(tip)?);
        let is_same = |a: &Option<Vec<u8>>, b: &Option<Vec<u8>>| {
            let without_cr = |bytes: &Vec<u8>| bytes.iter().copied().filter(|byte| *byte != b'\r').collect::<Vec<u8>>();
            a.as_ref().map(without_cr) == b.as_ref().map(without_cr)
        };
        // Git does not compare what a link points to, and that could be a file which the change wrote.
        let is_link = self.root.iter().zip(&path).any(|(root, path)| root.join(path).is_symlink());
        if is_same(&old, &new) && !is_link {
            let current = current()?;
            return Ok(Loaded { predates_change: is_same(&old, &current), content: parsed(current)?, note: None });
        }
        // Fail if the change makes the file invalid, since every later review would fail on it.
        parsed(new.filter(|_| !is_link))?;
        let content = parsed(old).unwrap_or(None);
        let used = if content.is_some() { "the base's version" } else { "the defaults, as the base has no valid one" };
        let why = if is_link { "is a link" } else { "is edited by this change" };
        let note = format!("{} {why}, so the change is judged by {used}", path.unwrap_or_default());
        Ok(Loaded { content, predates_change: true, note: Some(note) })
    }
}
