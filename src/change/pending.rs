//! What is not committed yet: git's index, and the work tree.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use git2::{DiffOptions, Index, IndexEntryExtendedFlag, ObjectType, Oid};

use super::git::{Repo, changed_files, git};
use super::tree::{BulkReader, Disk, Entry, Read, Tree, confined, join, parent};
use super::{Change, Content, FileChange};
use crate::base::error::{Error, Result};

/// An entry of git's index.
struct Staged {
    path: String,
    id: Oid,
    mode: u32,
    has_conflict: bool,
    /// Git does not look for the file on disk, as outside a sparse checkout.
    is_skipped: bool,
}

/// Whether a mode is that of neither a link nor a submodule.
fn is_plain(mode: u32) -> bool {
    ![0o120000, 0o160000].contains(&mode)
}

impl Repo {
    /// The staged change, or with `unstaged` all uncommitted work, new files included.
    pub fn pending(&self, unstaged: bool) -> Result<Change> {
        self.pending_since(self.resolve("HEAD").ok(), unstaged)
    }

    /// Like [`Self::pending`], but measured from `base`, so that the commits after it count too.
    pub fn pending_since(&self, base: Option<Oid>, unstaged: bool) -> Result<Change> {
        let remedy = "name a commit or a range, or pass --repo with a work tree";
        let top = self.work_tree().ok_or_else(|| Error::new("a bare repository has no uncommitted work", remedy))?;
        let (index, staged) = self.staged()?;
        if staged.iter().any(|entry| entry.has_conflict) {
            return Err(Error::new(
                "the index has unresolved merge conflicts",
                "resolve them, or name a commit to scan",
            ));
        }
        let is_elsewhere = !staged.is_empty()
            && self.is_proxied()
            && !top.join(".git").exists()
            && !staged.iter().any(|entry| top.join(&entry.path).exists());
        if unstaged && is_elsewhere {
            let cause = format!("git takes {} for the work tree, and none of its files are there", top.display());
            return Err(Error::new(cause, "set GIT_WORK_TREE beside GIT_DIR, or name a commit to scan"));
        }
        if let (Some(base), Ok(head)) = (base, self.resolve("HEAD")) {
            self.fetch_between(base, head)?;
        }
        // libgit2 takes the files outside a sparse checkout for deleted.
        let files = match index.filter(|_| !staged.iter().any(|entry| entry.is_skipped)) {
            Some(index) => self.differences(base, index, unstaged)?,
            None => self.differences_through_git(base, unstaged)?,
        };
        let after = match unstaged {
            true => self.on_disk(&top, "", staged),
            false => Arc::new(StagedTree::new(self, staged.into_iter())),
        };
        Ok(Change { commit: None, files, before: self.tree_or_empty(base)?, after, other_parents: vec![] })
    }

    /// The files below `root`, which is a folder on disk, with those that a sparse checkout leaves out.
    pub fn checkout(&self, root: &Path) -> Result<Arc<dyn Tree>> {
        let folder = || confined(root.canonicalize().ok()?.strip_prefix(self.work_tree()?.canonicalize().ok()?).ok()?);
        Ok(match folder().filter(|_| self.is_sparse()) {
            Some(folder) => self.on_disk(root, &folder, self.staged()?.1),
            None => Arc::new(Disk(root.to_owned())),
        })
    }

    pub fn is_sparse(&self) -> bool {
        self.setting("core.sparseCheckout").is_some_and(|value| git2::Config::parse_bool(value).unwrap_or(false))
    }

    /// `root` is where `folder` of the work tree is.
    fn on_disk(&self, root: &Path, folder: &str, staged: Vec<Staged>) -> Arc<dyn Tree> {
        let (disk, prefix) = (Disk(root.to_owned()), join(folder, ""));
        let below = |entry: Staged| Some(Staged { path: entry.path.strip_prefix(&prefix)?.to_owned(), ..entry });
        let absent = StagedTree::new(self, staged.into_iter().filter(|entry| entry.is_skipped).filter_map(below));
        if absent.blobs.is_empty() { Arc::new(disk) } else { Arc::new(SparseCheckout { disk, absent }) }
    }

    /// The entries of the index, and the index itself if libgit2 can read it. It cannot read a sparse or split one.
    fn staged(&self) -> Result<(Option<Index>, Vec<Staged>)> {
        let named = self.program().index_file.as_ref();
        // Git takes a missing file for an empty index, in which every file would look deleted.
        if let Some(file) = named.filter(|file| !file.exists()) {
            return Err(Error::new(
                format!("there is no index at {}", file.display()),
                "correct or unset GIT_INDEX_FILE",
            ));
        }
        let format = self.lock().object_format();
        let open = || named.map_or_else(|| self.lock().index(), |file| Index::open_ext(file, format)).ok();
        if let Some(index) = (!self.is_proxied()).then(open).flatten() {
            let staged = |entry: git2::IndexEntry| Staged {
                path: String::from_utf8_lossy(&entry.path).into_owned(),
                id: entry.id,
                mode: entry.mode,
                has_conflict: entry.flags & 0x3000 != 0,
                is_skipped: IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended).is_skip_worktree(),
            };
            let entries = index.iter().map(staged).collect();
            return Ok((Some(index), entries));
        }
        let parse = |record: &str| {
            let (fields, path) = record.split_once('\t')?;
            let [tag, mode, id, stage] = fields.split(' ').collect::<Vec<_>>()[..] else { return None };
            let (id, mode) = (Oid::from_str_ext(id, format).ok()?, u32::from_str_radix(mode, 8).ok()?);
            Some(Staged { path: path.to_owned(), id, mode, has_conflict: stage != "0", is_skipped: tag == "S" })
        };
        let listed = self.program().read(&["ls-files", "--stage", "-t", "-z"])?;
        Ok((None, listed.split_terminator('\0').map(parse).collect::<Option<_>>().ok_or_else(not_understood)?))
    }

    fn differences(&self, base: Option<Oid>, mut index: Index, unstaged: bool) -> Result<Vec<FileChange>> {
        let repository = self.lock();
        let base = git(base.map(|base| repository.find_commit(base)?.tree()).transpose())?;
        if !unstaged {
            return git(repository.diff_tree_to_index(base.as_ref(), Some(&index), None)).map(changed_files);
        }
        git(repository.set_index(&mut index))?;
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).ignore_submodules(true);
        git(repository.diff_tree_to_workdir_with_index(base.as_ref(), Some(&mut options))).map(changed_files)
    }

    fn differences_through_git(&self, base: Option<Oid>, unstaged: bool) -> Result<Vec<FileChange>> {
        let format = self.lock().object_format();
        let base = git(base.map_or_else(|| Oid::hash_object_ext(ObjectType::Tree, &[], format), Ok))?.to_string();
        // Without the refresh, a file that was only touched would count as changed.
        let mut diff = vec!["-c", "diff.autoRefreshIndex=true", "diff", "--raw", "-z", "-M", "--ignore-submodules"];
        diff.extend((!unstaged).then_some("--cached").into_iter().chain([base.as_str(), "--"]));
        let mut files = parse_raw_diff(&self.program().read(&diff)?).ok_or_else(not_understood)?;
        if unstaged {
            let top = self.work_tree().unwrap_or_default();
            let untracked = self.program().read(&["ls-files", "--others", "--exclude-standard", "-z"])?;
            for path in
                untracked.split_terminator('\0').filter(|path| !path.ends_with('/') && !top.join(path).is_symlink())
            {
                // A file that was removed from the index alone is listed as both deleted and untracked.
                let was_there = files.remove(path).is_some();
                let change = FileChange {
                    path: path.into(),
                    old_path: was_there.then(|| path.into()),
                    content: Content::InTrees,
                };
                files.insert(path.to_owned(), change);
            }
        }
        Ok(files.into_values().collect())
    }
}

fn not_understood() -> Error {
    Error::new("git's list of files is not understood", "report this, with the output of `git --version`")
}

/// Each record is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, the path, and for a rename the new path.
fn parse_raw_diff(text: &str) -> Option<BTreeMap<String, FileChange>> {
    let (mut fields, mut files) = (text.split_terminator('\0'), BTreeMap::new());
    while let Some(record) = fields.next() {
        let [_, mode, _, _, status] = record.split(' ').collect::<Vec<_>>()[..] else { return None };
        let old_path = fields.next()?;
        let path = if status.starts_with(['R', 'C']) { fields.next()? } else { old_path }.to_owned();
        if is_plain(u32::from_str_radix(mode, 8).ok()?) {
            let content = if status == "D" { Content::Deleted } else { Content::InTrees };
            files
                .insert(path.clone(), FileChange { path, old_path: (status != "A").then(|| old_path.into()), content });
        }
    }
    Some(files)
}

struct StagedTree {
    repo: Repo,
    blobs: BTreeMap<String, Oid>,
}

impl StagedTree {
    fn new(repo: &Repo, entries: impl Iterator<Item = Staged>) -> Self {
        let blobs = entries.filter(|entry| is_plain(entry.mode)).map(|entry| (entry.path, entry.id)).collect();
        Self { repo: repo.clone(), blobs }
    }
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

/// The files on disk, and from git's objects those that are not checked out.
struct SparseCheckout {
    disk: Disk,
    absent: StagedTree,
}

impl Tree for SparseCheckout {
    fn read(&self, path: &str) -> Read {
        self.disk.read(path).transpose().or_else(|| self.absent.read(path).transpose()).transpose()
    }

    fn list(&self, folder: &str) -> std::result::Result<Vec<Entry>, String> {
        let absent = self.absent.list(folder)?;
        let mut entries = match self.disk.list(folder) {
            Err(_) if !absent.is_empty() && !self.is_checked_out(folder) => vec![],
            listed => listed?,
        };
        // The sort is stable, so a file on disk replaces git's.
        entries.extend(absent);
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        entries.dedup_by(|a, b| a.path == b.path);
        Ok(entries)
    }

    fn bulk_reader(&self) -> BulkReader<'_> {
        let from_git = self.absent.bulk_reader();
        Box::new(move |entry| if entry.blob.is_some() { from_git(entry) } else { self.disk.read(&entry.path) })
    }

    fn is_escaped_by(&self, path: &str) -> bool {
        self.disk.is_escaped_by(path)
    }

    fn is_checked_out(&self, path: &str) -> bool {
        self.disk.0.join(path).exists()
    }
}
