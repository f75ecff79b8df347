//! Changes and trees from a git repository.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use git2::{Delta, Diff, DiffFindOptions, FileMode, ObjectType, Oid, Repository, Sort};

use super::git_program::Git;
use super::location::Location;
use super::tree::{BulkReader, Entry, Overlay, Read, Tree, file_name, join, parent};
use super::{Change, Commit, Content, FileChange};
use crate::base::error::{Error, Result};

const DAMAGED: &str = "run `git fsck`; in a partial clone, fetch the missing objects";
const UNREACHABLE: &str = "this partial clone could not fetch them: check its remote, and unset TENSORGUARD_OFFLINE";
const DEEPEN: &str = "fetch more history with `git fetch --deepen=1` or `git fetch --unshallow` (actions/checkout: `fetch-depth: 0`; GitLab: `GIT_DEPTH: 0`)";

#[derive(Clone)]
pub struct Repo {
    repository: Arc<Mutex<Repository>>,
    location: Arc<Location>,
}

pub(super) fn git<T>(result: std::result::Result<T, git2::Error>) -> Result<T> {
    result.map_err(|error| Error::new(format!("git: {}", error.message()), DAMAGED))
}

impl Repo {
    /// Opens the repository that holds `folder`, or the one that git's variables name for it.
    pub fn discover(folder: &Path) -> Result<Self> {
        git2::opts::strict_hash_verification(false);
        Self::open(Arc::new(Location::of(folder)?))
    }

    /// The same repository, with a lock of its own.
    pub fn reopen(&self) -> Result<Self> {
        Self::open(self.location.clone())
    }

    fn open(location: Arc<Location>) -> Result<Self> {
        Ok(Self { repository: Arc::new(Mutex::new(location.open()?)), location })
    }

    /// Only its objects may be read, since it may be a proxy with no references, settings or index.
    pub fn lock(&self) -> MutexGuard<'_, Repository> {
        self.repository.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn program(&self) -> &Git {
        &self.location.git
    }

    pub(super) fn is_proxied(&self) -> bool {
        self.location.proxy.is_some()
    }

    pub fn work_tree(&self) -> Option<PathBuf> {
        self.program().work_tree.clone()
    }

    /// A value of git's configuration.
    pub fn setting(&self, name: &str) -> Option<String> {
        match self.is_proxied() {
            true => self.program().read(&["config", "--get", name]).ok().map(|value| value.trim_end().to_owned()),
            false => self.lock().config().and_then(|config| config.get_string(name)).ok(),
        }
    }

    pub fn resolve(&self, revision: &str) -> Result<Oid> {
        let revision = if revision.is_empty() { "HEAD" } else { revision };
        let is_id = revision.len() >= 40 && revision.bytes().all(|digit| digit.is_ascii_hexdigit());
        let ask = || self.program().read(&["rev-parse", "--verify", "--end-of-options", revision]).unwrap_or_default();
        let name = if self.is_proxied() && !is_id { ask() } else { revision.to_owned() };
        let repository = self.lock();
        let has_no_references = || match self.is_proxied() {
            true => self.program().read(&["for-each-ref", "--count=1"]).is_ok_and(|first| first.is_empty()),
            false => repository.references().is_ok_and(|mut all| all.next().is_none()),
        };
        let commit = repository.revparse_single(name.trim_end()).and_then(|object| object.peel_to_commit());
        commit.map(|commit| commit.id()).map_err(|_| match () {
            () if repository.is_shallow() => {
                Error::new(format!("unknown revision `{revision}` in this shallow clone"), DEEPEN)
            }
            () if has_no_references() => {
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
    pub fn name(&self) -> String {
        let url = self
            .lock()
            .find_remote("origin")
            .map(|remote| String::from_utf8_lossy(remote.url_bytes()).into_owned())
            .ok();
        let url = url.or_else(|| self.setting("remote.origin.url"));
        let hosted = url.filter(|url| url.contains(':') && !url.starts_with("file:")).and_then(|url| {
            // Only the path is kept: the rest may hold a password.
            let path = url.split_once("://").map_or_else(|| url.split_once(':'), |(_, rest)| rest.split_once('/'))?.1;
            Some(path.split('?').next()?.trim_matches('/').to_owned())
        });
        let folder = || {
            let named = self.lock().workdir().map(Path::to_owned).or_else(|| self.work_tree());
            named
                .as_ref()
                .unwrap_or(&self.program().folder)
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
        self.fetch_between(base.unwrap_or(tip), tip)?;
        let files = changed_files(diff_commits(&self.lock(), base, tip)?);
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

    /// In a partial clone, fetches the folders of two commits, and in one request the files in which they differ.
    pub(super) fn fetch_between(&self, base: Oid, tip: Oid) -> Result<()> {
        if base != tip {
            self.program().fetch_by(&["diff-tree", "-r", "--shortstat", &base.to_string(), &tip.to_string()]);
        }
        let repository = self.lock();
        for commit in [base, tip] {
            let root = git(repository.find_commit(commit))?.tree_id();
            self.fetched(root, || repository.find_tree(root).map(drop)).map_err(|_| {
                let remedy = if self.program().is_partial { UNREACHABLE } else { DAMAGED };
                Error::new(format!("the files of {commit:.10} are not in this clone"), remedy)
            })?;
        }
        Ok(())
    }

    /// What `find` gives, if need be after a partial clone has fetched the object `id`.
    fn fetched<T>(
        &self,
        id: Oid,
        find: impl Fn() -> std::result::Result<T, git2::Error>,
    ) -> std::result::Result<T, String> {
        let again =
            |error| if self.program().fetch_by(&["cat-file", "-s", &id.to_string()]) { find() } else { Err(error) };
        find()
            .or_else(again)
            .map_err(|error| format!("its content is not in this clone ({}); {DAMAGED}", error.message()))
    }

    pub fn blob(&self, id: Oid) -> Read {
        let repository = self.lock();
        self.fetched(id, || repository.find_blob(id).map(|blob| Some(blob.content().to_vec())))
    }

    pub(super) fn blob_reader(&self) -> BulkReader<'static> {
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

pub(super) fn changed_files(mut diff: Diff) -> Vec<FileChange> {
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

impl CommitTree {
    /// `None` if there is no such folder. One that the clone lacks is an error, so that it is not taken for absent.
    fn folder<'r>(
        &self,
        repository: &'r Repository,
        path: &str,
    ) -> std::result::Result<Option<git2::Tree<'r>>, String> {
        let find = |id| self.repo.fetched(id, || repository.find_tree(id));
        let mut tree = find(self.root)?;
        for name in path.split('/').filter(|name| !name.is_empty()) {
            let Some(id) = child(&tree, name, ObjectType::Tree) else { return Ok(None) };
            tree = find(id)?;
        }
        Ok(Some(tree))
    }
}

fn child(tree: &git2::Tree, name: &str, kind: ObjectType) -> Option<Oid> {
    // git2 panics on a name with a zero byte, which an import in a file may have.
    let entry = Some(name).filter(|name| !name.contains('\0')).and_then(|name| tree.get_name(name));
    entry.filter(|entry| entry.kind() == Some(kind)).map(|entry| entry.id())
}

impl Tree for CommitTree {
    fn read(&self, path: &str) -> Read {
        let blob = self
            .folder(&self.repo.lock(), parent(path))?
            .and_then(|tree| child(&tree, file_name(path), ObjectType::Blob));
        blob.map_or(Ok(None), |id| self.repo.blob(id))
    }

    fn list(&self, folder: &str) -> std::result::Result<Vec<Entry>, String> {
        let repository = self.repo.lock();
        let tree = self.folder(&repository, folder)?.ok_or("there is no such folder")?;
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
