//! Resolves arguments into the changes or files to review.

mod changes;
mod files;
mod named;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use changes::changes;
pub use files::files;
pub use named::named_files;

use crate::change::git::Repo;
use crate::change::tree::{Disk, Tree};
use crate::error::{Explain, Result};
use crate::policy::Home;

pub struct Target<T> {
    pub content: T,
    pub description: String,
    pub home: Home,
}

/// The folder that `--repo` names, the repository around it, and the root that paths are given from.
struct Place {
    folder: PathBuf,
    repo: Result<Repo>,
    /// `None` for a bare clone.
    root: Option<PathBuf>,
}

impl Place {
    fn of(named: Option<&Path>) -> Result<Self> {
        let given = named.unwrap_or(Path::new("."));
        let remedy = "pass --repo with the library's folder";
        let folder = given
            .read_dir()
            .and_then(|_| given.canonicalize())
            .explain(format_args!("cannot open {}", given.display()), remedy)?;
        let repo = Repo::discover(&folder);
        let root = match repo.as_ref().map(Repo::work_tree) {
            Ok(None) => None,
            Ok(Some(top)) if named.is_none() => Some(top.canonicalize().unwrap_or(top)),
            _ => Some(folder.clone()),
        };
        Ok(Self { folder, repo, root })
    }

    /// The files on disk, or those of a bare clone's HEAD.
    fn tree(&self) -> Result<Arc<dyn Tree>> {
        match &self.root {
            Some(root) => Ok(Arc::new(Disk(root.clone()))),
            None => self.repo.clone().and_then(|repo| repo.tree(repo.resolve("HEAD")?)),
        }
    }
}
