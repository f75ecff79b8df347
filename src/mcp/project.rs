//! The repository that the server was started in, and one call's view of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::cancel::Cancellation;
use crate::base::error::{Error, Result};
use crate::change::tree::{Confined, Disk, Tree, confined};
use crate::index::Retriever;
use crate::policy::ProjectFiles;
use crate::review::Reviewer;

pub struct Project {
    /// With its links resolved.
    pub root: PathBuf,
    pub retriever: Retriever,
    pub python: Option<PathBuf>,
    pub imports: Vec<String>,
}

/// Each call reads the files anew, since the client edits them in between.
pub struct Call<'p> {
    pub project: &'p Project,
    pub cancel: Cancellation,
}

impl Call<'_> {
    pub fn tree(&self) -> Arc<dyn Tree> {
        Confined::wrap(Arc::new(Disk(self.project.root.clone())))
    }

    pub fn reviewer(&self) -> Result<Reviewer> {
        let files = ProjectFiles { root: Some(self.project.root.clone()), tree: self.tree(), sides: None };
        Ok(Reviewer { cancel: self.cancel.clone(), ..Reviewer::of_project(&files, None)? })
    }

    /// A client's path, relative to the root.
    pub fn path(&self, named: &str) -> Result<String> {
        let inside = confined(Path::new(named).strip_prefix(&self.project.root).unwrap_or(Path::new(named)));
        let outside = || Error::new(format!("`{named}` is outside the repository"), "give a path relative to its root");
        inside.filter(|path| !self.tree().is_escaped_by(path)).ok_or_else(outside)
    }
}
