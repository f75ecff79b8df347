//! Resolves arguments into the changes or files to review.

mod changes;
mod files;
mod named;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use changes::changes;
pub use files::files;
pub use named::named_files;

use crate::base::error::{Error, Explain, Result};
use crate::change::git::Repo;
use crate::change::tree::{Disk, Tree, confined};
use crate::policy::ProjectFiles;
use crate::review::Subject;

pub struct Target {
    pub subject: Subject,
    pub description: String,
    pub project: ProjectFiles,
}

/// The folder that `--repo` names, the repository around it, and the root that paths are given from.
pub struct Place {
    folder: PathBuf,
    repo: Result<Repo>,
    /// `None` for a bare clone.
    pub root: Option<PathBuf>,
}

impl Place {
    pub fn of(named: Option<&Path>) -> Result<Self> {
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
        // GIT_WORK_TREE may name a folder elsewhere, and paths are then given from its top.
        let folder = root.clone().filter(|root| !folder.starts_with(root)).unwrap_or(folder);
        Ok(Self { folder, repo, root })
    }

    /// Turns a path that is relative to the folder into one that is relative to the root.
    pub fn relative(&self, named: &Path) -> Result<String> {
        let absolute = self.absolute(named);
        let inside = absolute.strip_prefix(self.root.as_ref().unwrap_or(&self.folder)).ok().and_then(confined);
        inside.ok_or_else(|| {
            Error::new(
                format!("{} is not within the repository", named.display()),
                "check the path; it is relative to --repo",
            )
        })
    }

    /// The same for each of `named`. With none, it gives the root.
    pub fn relative_or_all(&self, named: &[PathBuf]) -> Result<Vec<String>> {
        if named.is_empty() { Ok(vec![String::new()]) } else { named.iter().map(|path| self.relative(path)).collect() }
    }

    fn absolute(&self, named: &Path) -> PathBuf {
        let path = self.folder.join(named);
        path.canonicalize().unwrap_or(path)
    }

    /// The files on disk, or those of a bare clone's HEAD.
    pub fn tree(&self) -> Result<Arc<dyn Tree>> {
        match &self.root {
            Some(root) => self.repo.as_ref().map_or(Ok(Arc::new(Disk(root.clone()))), |repo| repo.checkout(root)),
            None => self.repo.clone().and_then(|repo| repo.tree(repo.resolve("HEAD")?)),
        }
    }
}

/// The bytes of a file, or for `-` of standard input.
pub fn read_input(file: &Path, most: u64) -> std::io::Result<Vec<u8>> {
    let reader: Box<dyn Read> =
        if file == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    let mut bytes = vec![];
    reader.take(most + 1).read_to_end(&mut bytes)?;
    let too_large = || {
        std::io::Error::new(
            std::io::ErrorKind::FileTooLarge,
            format!("it is larger than the limit of {} MiB", most >> 20),
        )
    };
    if bytes.len() as u64 > most { Err(too_large()) } else { Ok(bytes) }
}
