//! Changes and trees from a git repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use git2::{Delta, Diff, DiffFindOptions, DiffOptions, FileMode, ObjectType, Oid, Repository, Sort};

use super::partial::Fetcher;
use super::tree::{BulkReader, Disk, Entry, Overlay, Read, Tree, join, parent};
use super::{Change, Commit, Content, FileChange};
use crate::base::error::{Error, Explain, Result};

const DAMAGED: &str = "run `git fsck`; in a partial clone, fetch the missing objects";
const DEEPEN: &str = "fetch more history with `git fetch --deepen=1` or `git fetch --unshallow` (actions/checkout: `fetch-depth: 0`; GitLab: `GIT_DEPTH: 0`)";

#[derive(Clone)]
pub struct Repo {
    repository: Arc<Mutex<Repository>>,
    fetcher: Fetcher,
}

fn git<T>(result: std::result::Result<T, git2::Error>) -> Result<T> {
    result.map_err(|error| Error::new(format!("git: {}", error.message()), DAMAGED))
}

impl Repo {
    /// Opens the repository that holds `folder`.
    pub fn discover(folder: &Path) -> Result<Self> {
        git2::opts::strict_hash_verification(false);
        let remedy = "run inside a clone or pass --repo DIR; `audit` and `scan --diff` need no git";
        folder.metadata().explain(format_args!("cannot open {}", folder.display()), remedy)?;
        let repository = Repository::discover(folder).map_err(|error| match error.code() {
            git2::ErrorCode::NotFound => Error::new(format!("{} is not in a git repository", folder.display()), remedy),
            _ => Error::new(format!("cannot open the repository at {}: {}", folder.display(), error.message()), remedy),
        })?;
        Ok(Self { repository: Arc::new(Mutex::new(repository)), fetcher: Fetcher::default() })
    }

    /// The same repository, with a lock of its own.
    pub fn reopen(&self) -> Result<Self> {
        let repository = git(Repository::open(self.lock().path()))?;
        Ok(Self { repository: Arc::new(Mutex::new(repository)), fetcher: self.fetcher.clone() })
    }

    pub fn lock(&self) -> MutexGuard<'_, Repository> {
        self.repository.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn work_tree(&self) -> Option<PathBuf> {
        let repository = self.lock();
        // A copied git folder may still say that it has a work tree around it.
        repository
            .workdir()
            .filter(|folder| folder.join(".git").exists() || std::env::var_os("GIT_WORK_TREE").is_some())
            .map(Path::to_path_buf)
    }

    pub fn resolve(&self, revision: &str) -> Result<Oid> {
        let revision = if revision.is_empty() { "HEAD" } else { revision };
        let repository = self.lock();
        let commit = repository.revparse_single(revision).and_then(|object| object.peel_to_commit());
        commit.map(|commit| commit.id()).map_err(|_| match () {
            () if repository.is_shallow() => {
                Error::new(format!("unknown revision `{revision}` in this shallow clone"), DEEPEN)
            }
            () if repository.references().is_ok_and(|mut all| all.next().is_none()) => {
                Error::new("the repository has no commits", "commit something, or use `tensorguard audit`")
            }
            () => {
                Error::new(format!("unknown revision `{revision}`"), "check it with `git rev-parse`, or fetch it first")
            }
        })
    }

    pub fn commit(&self, id: Oid) -> Result<Commit> {
        let repository = self.lock();
        let commit = git(repository.find_commit(id))?;
        let message = String::from_utf8_lossy(commit.message_bytes()).into_owned();
        Ok(Commit { id: id.to_string(), message, time: commit.time().seconds() })
    }

    /// Fails at the edge of a shallow clone, where every file would look new.
    pub fn parents(&self, id: Oid) -> Result<Vec<Oid>> {
        let repository = self.lock();
        let commit = git(repository.find_commit(id))?;
        if commit.parent_count() == 0 && commit.header_field_bytes("parent").is_ok() {
            return Err(Error::new(
                format!("history is too shallow: the parent of {id:.10} is not in this clone"),
                DEEPEN,
            ));
        }
        Ok(commit.parent_ids().collect())
    }

    /// The parents that the commit names, whether or not the clone has them.
    pub fn named_parents(&self, id: Oid) -> Result<Vec<String>> {
        let repository = self.lock();
        let header = String::from_utf8_lossy(git(repository.find_commit(id))?.raw_header_bytes()).into_owned();
        Ok(header.lines().filter_map(|line| line.strip_prefix("parent ")).map(str::to_owned).collect())
    }

    /// `owner/name` from the origin's URL, or else the folder's name.
    #[cfg(feature = "index")]
    pub fn name(&self) -> String {
        let repository = self.lock();
        let url =
            repository.find_remote("origin").map(|remote| String::from_utf8_lossy(remote.url_bytes()).into_owned());
        let hosted = url.ok().filter(|url| url.contains(':') && !url.starts_with("file:")).and_then(|url| {
            // Only the path is kept: the rest may hold a password.
            let path = url.split_once("://").map_or_else(|| url.split_once(':'), |(_, rest)| rest.split_once('/'))?.1;
            Some(path.split('?').next()?.trim_matches('/').to_owned())
        });
        let folder = || {
            repository
                .workdir()
                .unwrap_or(repository.path())
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        hosted.unwrap_or_else(folder).trim_end_matches(".git").to_owned()
    }

    /// Up to `limit` commits of `A..B`, or of all that one revision reaches, newest first.
    pub fn range(&self, text: &str, limit: Option<usize>) -> Result<Vec<Oid>> {
        let (hidden, tip) = text.split_once("..").map_or((None, text), |(hidden, tip)| (Some(hidden), tip));
        let (hidden, tip) = (hidden.map(|hidden| self.resolve(hidden)).transpose()?, self.resolve(tip)?);
        let repository = self.lock();
        let mut walk = git(repository.revwalk())?;
        git(walk.set_sorting(Sort::TOPOLOGICAL | Sort::TIME))?;
        git(walk.push(tip))?;
        git(hidden.map_or(Ok(()), |hidden| walk.hide(hidden)))?;
        git(walk.take(limit.unwrap_or(usize::MAX)).collect())
    }

    /// Whether `later` is `earlier` or one of its descendants.
    pub fn descends(&self, later: Oid, earlier: Oid) -> bool {
        later == earlier || self.lock().graph_descendant_of(later, earlier).unwrap_or(false)
    }

    pub fn merge_base(&self, a: Oid, b: Oid) -> Result<Oid> {
        let repository = self.lock();
        let remedy = if repository.is_shallow() { DEEPEN } else { "give two revisions with a common ancestor" };
        repository.merge_base(a, b).map_err(|_| Error::new(format!("{a:.10} and {b:.10} have no merge base"), remedy))
    }

    pub fn tree(&self, commit: Oid) -> Result<Arc<dyn Tree>> {
        let root = git(self.lock().find_commit(commit))?.tree_id();
        Ok(Arc::new(CommitTree { repo: self.clone(), root }))
    }

    pub fn tree_or_empty(&self, commit: Option<Oid>) -> Result<Arc<dyn Tree>> {
        commit.map_or_else(|| Ok(Arc::new(Overlay::default()) as Arc<dyn Tree>), |commit| self.tree(commit))
    }

    /// The net change from `base`, or from nothing, to `tip`.
    pub fn between(&self, base: Option<Oid>, tip: Oid) -> Result<Change> {
        let files = {
            let (repository, ids) = (self.lock(), [base.unwrap_or(tip), tip].map(|id| id.to_string()));
            // In a partial clone, this fetches all changed files in one request, before rename detection needs them.
            self.fetcher.fetch_by(&repository, &["diff-tree", "-r", "--shortstat", &ids[0], &ids[1]]);
            changed_files(diff_commits(&repository, base, tip)?)
        };
        let (before, after) = (self.tree_or_empty(base)?, self.tree(tip)?);
        Ok(Change { commit: Some(self.commit(tip)?), files, before, after, other_parents: vec![] })
    }

    /// One commit against its first parent.
    pub fn single(&self, id: Oid) -> Result<Change> {
        self.between(self.parents(id)?.first().copied(), id)
    }

    /// A commit of a range. For a merge, only the files that differ from every parent are kept.
    pub fn in_range(&self, id: Oid) -> Result<Change> {
        let mut change = self.single(id)?;
        for other in self.parents(id)?.into_iter().skip(1) {
            let other = self.between(Some(other), id)?;
            change.files.retain(|file| other.files.iter().any(|changed| changed.path == file.path));
            change.other_parents.push(other);
        }
        for other in &mut change.other_parents {
            other.files.retain(|file| change.files.iter().any(|changed| changed.path == file.path));
        }
        Ok(change)
    }

    /// The staged change, or with `unstaged` all uncommitted work, new files included.
    pub fn pending(&self, unstaged: bool) -> Result<Change> {
        self.pending_since(self.resolve("HEAD").ok(), unstaged)
    }

    /// Like [`Self::pending`], but measured from `base`, so that the commits after it count too.
    pub fn pending_since(&self, base: Option<Oid>, unstaged: bool) -> Result<Change> {
        let remedy = "name a commit or a range, or pass --repo with a work tree";
        let work_tree =
            self.work_tree().ok_or_else(|| Error::new("a bare repository has no uncommitted work", remedy))?;

        let (files, after): (_, Arc<dyn Tree>) = {
            let repository = self.lock();
            let base_tree = git(base.map(|base| repository.find_commit(base)?.tree()).transpose())?;
            // A commit hook may be given a temporary index.
            let index = git(std::env::var_os("GIT_INDEX_FILE")
                .map_or_else(|| repository.index(), |path| git2::Index::open(path.as_ref())))?;
            if index.has_conflicts() {
                return Err(Error::new(
                    "the index has unresolved merge conflicts",
                    "resolve them, or name a commit to scan",
                ));
            }
            if unstaged {
                let mut options = DiffOptions::new();
                options.include_untracked(true).recurse_untracked_dirs(true).ignore_submodules(true);
                let diff = git(repository.diff_tree_to_workdir_with_index(base_tree.as_ref(), Some(&mut options)))?;
                (changed_files(diff), Arc::new(Disk(work_tree)))
            } else {
                let blobs =
                    index.iter().map(|entry| (String::from_utf8_lossy(&entry.path).into_owned(), entry.id)).collect();
                let diff = git(repository.diff_tree_to_index(base_tree.as_ref(), Some(&index), None))?;
                (changed_files(diff), Arc::new(StagedTree { repo: self.clone(), blobs }))
            }
        };
        Ok(Change { commit: None, files, before: self.tree_or_empty(base)?, after, other_parents: vec![] })
    }

    pub fn blob(&self, id: Oid) -> Read {
        let missing = |error: git2::Error| format!("its content is not in this clone ({}); {DAMAGED}", error.message());
        let repository = self.lock();
        let again = |error| {
            if self.fetcher.fetch_by(&repository, &["cat-file", "-s", &id.to_string()]) {
                repository.find_blob(id)
            } else {
                Err(error)
            }
        };
        repository.find_blob(id).or_else(again).map(|blob| Some(blob.content().to_vec())).map_err(missing)
    }

    fn blob_reader(&self) -> BulkReader<'static> {
        let own = self.reopen().unwrap_or_else(|_| self.clone());
        Box::new(move |entry| {
            let content = entry.blob.map(|id| own.lock().find_blob(id).map(|blob| blob.content().to_vec()));
            content.transpose().map_err(|error| error.message().to_owned())
        })
    }
}

pub fn diff_commits(repository: &Repository, base: Option<Oid>, tip: Oid) -> Result<Diff<'_>> {
    let tree = |id| repository.find_commit(id)?.tree();
    let (old, new) = (git(base.map(tree).transpose())?, git(tree(tip))?);
    git(repository.diff_tree_to_tree(old.as_ref(), Some(&new), None))
}

fn changed_files(mut diff: Diff) -> Vec<FileChange> {
    // This fails where a blob is missing. The file is then reported when it is read.
    let _ = diff.find_similar(Some(DiffFindOptions::new().renames(true).for_untracked(true)));
    let path = |file: git2::DiffFile| String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned();
    let is_file = |delta: &git2::DiffDelta| !matches!(delta.new_file().mode(), FileMode::Link | FileMode::Commit);
    let change = |delta: git2::DiffDelta| FileChange {
        path: path(delta.new_file()),
        old_path: (!matches!(delta.status(), Delta::Added | Delta::Untracked)).then(|| path(delta.old_file())),
        content: if delta.status() == Delta::Deleted { Content::Deleted } else { Content::InTrees },
    };
    diff.deltas().filter(is_file).map(change).collect()
}

struct CommitTree {
    repo: Repo,
    root: Oid,
}

impl Tree for CommitTree {
    fn read(&self, path: &str) -> Read {
        let entry = self.repo.lock().find_tree(self.root).and_then(|root| root.get_path(Path::new(path)));
        match entry {
            Ok(entry) if entry.kind() == Some(ObjectType::Blob) => self.repo.blob(entry.id()),
            _ => Ok(None),
        }
    }

    fn list(&self, folder: &str) -> std::result::Result<Vec<Entry>, String> {
        let repository = self.repo.lock();
        let subtree = |root: git2::Tree| {
            repository.find_tree(if folder.is_empty() { root.id() } else { root.get_path(Path::new(folder))?.id() })
        };
        let tree = repository.find_tree(self.root).and_then(subtree).map_err(|error| error.message().to_owned())?;
        let is_plain =
            |entry: &git2::TreeEntry| ![FileMode::Link, FileMode::Commit].map(i32::from).contains(&entry.filemode());
        let entry = |entry: git2::TreeEntry| Entry {
            path: join(folder, &String::from_utf8_lossy(entry.name_bytes())),
            is_folder: entry.kind() == Some(ObjectType::Tree),
            blob: (entry.kind() == Some(ObjectType::Blob)).then(|| entry.id()),
        };
        Ok(tree.iter().filter(is_plain).map(entry).collect())
    }

    fn bulk_reader(&self) -> BulkReader<'_> {
        self.repo.blob_reader()
    }
}

struct StagedTree {
    repo: Repo,
    blobs: BTreeMap<String, Oid>,
}

impl Tree for StagedTree {
    fn read(&self, path: &str) -> Read {
        self.blobs.get(path).map_or(Ok(None), |id| self.repo.blob(*id))
    }

    fn list(&self, folder: &str) -> std::result::Result<Vec<Entry>, String> {
        let prefix = join(folder, "");
        let below = self.blobs.range(prefix.clone()..).take_while(|(path, _)| path.starts_with(&prefix));
        let entry = |(path, id): (&String, &Oid)| Entry {
            path: join(folder, path[prefix.len()..].split('/').next().unwrap_or("")),
            is_folder: parent(path) != folder,
            blob: (parent(path) == folder).then_some(*id),
        };
        let mut entries: Vec<Entry> = below.map(entry).collect();
        entries.dedup_by(|a, b| a.path == b.path);
        Ok(entries)
    }

    fn bulk_reader(&self) -> BulkReader<'_> {
        self.repo.blob_reader()
    }
}
