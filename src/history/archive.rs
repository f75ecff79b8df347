//! The versions of a repository's files, each read and compared once.

use std::path::Path;
use std::sync::Arc;

use git2::Oid;
use rustc_hash::FxHashSet;
use similar::{Algorithm, DiffOp, DiffTag};

use crate::base::error::{Explain, Result};
use crate::base::memo::Memo;
use crate::base::source::{Language, SourceFile};
use crate::change::git::Repo;
use crate::change::paths::is_source;
use crate::refactoring::{Sides, Version};
use crate::syntax::statements::Code;

/// How many versions are kept in memory.
const KEPT_VERSIONS: usize = 300;
pub const MAX_FORKS: usize = 12;
const IGNORE_FILE: &str = ".git-blame-ignore-revs";

/// A file at a commit.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub commit: Oid,
    pub path: String,
}

/// A file's path before and after a commit.
pub type Paths = (Option<String>, Option<String>);

/// A file's blob and language, which together determine its statements.
type Content = (Option<Oid>, Option<Language>);

pub struct Archive {
    pub repo: Repo,
    /// Whether files are compared line by line, as in plain SZZ, and not statement by statement.
    pub by_lines: bool,
    pub ignored: Vec<Oid>,
    codes: Memo<(Oid, String), Result<Option<Arc<Code>>>>,
    versions: Memo<(Oid, String), Arc<Version>>,
    edits: Memo<[Content; 2], Result<Arc<Vec<DiffOp>>>>,
    written: Memo<[Content; 2], Result<Arc<[u64]>>>,
    last_changes: Memo<Place, Result<(Oid, Vec<Oid>)>>,
    files: Memo<[Oid; 2], Result<Arc<Vec<Paths>>>>,
}

/// The edits between two runs of statements, which begin at these positions of their files.
pub fn compare(old: &[u64], new: &[u64], [mut old_index, mut new_index]: [usize; 2]) -> Vec<DiffOp> {
    // `similar` can report wrong positions, so they are computed again from the lengths.
    let placed = |op: DiffOp| {
        let (tag, old_len, new_len) = (op.tag(), op.old_range().len(), op.new_range().len());
        let op = match tag {
            DiffTag::Equal => DiffOp::Equal { old_index, new_index, len: old_len },
            _ => DiffOp::Replace { old_index, old_len, new_index, new_len },
        };
        (old_index, new_index) = (old_index + old_len, new_index + new_len);
        op
    };
    similar::capture_diff_slices(Algorithm::Patience, old, new).into_iter().map(placed).collect()
}

impl Archive {
    /// The commits to ignore are read from the ignore files of the work tree, of `HEAD` and of `tip`.
    pub fn new(repo: Repo, tip: Oid, by_lines: bool) -> Self {
        let configured = repo.setting("blame.ignoreRevsFile");
        let trees = [repo.resolve("HEAD").unwrap_or(tip), tip].into_iter().filter_map(|commit| repo.tree(commit).ok());
        let on_disk = repo
            .work_tree()
            .into_iter()
            .flat_map(|root| [root.join(IGNORE_FILE), root.join(configured.as_deref().unwrap_or(IGNORE_FILE))]);
        let lists = trees
            .filter_map(|tree| tree.read(IGNORE_FILE).ok()?)
            .chain(on_disk.filter_map(|file| std::fs::read(file).ok()));
        let text: String =
            lists.filter_map(|bytes| crate::base::text::plain_text(&bytes).ok()).map(|text| text + "\n").collect();
        let names = text.lines().filter_map(|line| line.split('#').next()?.split_whitespace().next());
        let ignored = names.filter(|_| !by_lines).filter_map(|name| repo.resolve(name).ok()).collect();
        let (edits, written, last_changes, files) = Default::default();
        Self {
            repo,
            by_lines,
            ignored,
            codes: Memo::bounded(KEPT_VERSIONS),
            versions: Memo::bounded(KEPT_VERSIONS),
            edits,
            written,
            last_changes,
            files,
        }
    }

    pub fn blob(&self, commit: Oid, path: &str) -> Option<Oid> {
        let repository = self.repo.lock();
        repository
            .find_commit(commit)
            .and_then(|commit| commit.tree()?.get_path(Path::new(path)))
            .ok()
            .filter(|entry| entry.kind() == Some(git2::ObjectType::Blob))
            .map(|entry| entry.id())
    }

    /// `None` if the file does not exist, or is not text.
    pub fn code(&self, commit: Oid, path: &str) -> Result<Option<Arc<Code>>> {
        let Some(blob) = self.blob(commit, path) else { return Ok(None) };
        self.codes.get((blob, path.to_owned()), || {
            let bytes = self
                .repo
                .blob(blob)
                .explain(format_args!("cannot read {path} at {commit:.10}"), "fetch the whole clone")?;
            let file = bytes.and_then(|bytes| SourceFile::from_bytes(path, &bytes).ok()).map(Arc::new);
            Ok(file.map(if self.by_lines { Code::of_lines } else { Code::of }).map(Arc::new))
        })
    }

    pub fn version(&self, commit: Oid, path: &str) -> Result<Option<Arc<Version>>> {
        let Some((blob, code)) = self.blob(commit, path).zip(self.code(commit, path)?) else { return Ok(None) };
        Ok(Some(self.versions.get((blob, path.to_owned()), || Arc::new(Version::of(code)))))
    }

    /// Both versions of each of `files`.
    pub fn sides(&self, parent: Oid, commit: Oid, files: &[&Paths]) -> Result<Vec<Sides>> {
        let version = |commit, path: &Option<String>| path.as_ref().map_or(Ok(None), |path| self.version(commit, path));
        files.iter().map(|(old, new)| Ok(Sides { old: version(parent, old)?, new: version(commit, new)? })).collect()
    }

    fn content(&self, place: &Place) -> Content {
        (self.blob(place.commit, &place.path), Language::of(&place.path))
    }

    /// The edits from one version of a file to another, if both are text.
    pub fn edits(&self, old: &Place, new: &Place) -> Result<Arc<Vec<DiffOp>>> {
        self.edits.get([old, new].map(|place| self.content(place)), || {
            let (old, new) = (self.code(old.commit, &old.path)?, self.code(new.commit, &new.path)?);
            Ok(Arc::new(old.zip(new).map_or(vec![], |(old, new)| compare(&old.hashes, &new.hashes, [0, 0]))))
        })
    }

    /// The tokens of the statements that were added between two versions. They are cached, so that the next trail need
    /// not read the file.
    pub fn written(&self, old: &Place, new: &Place) -> Result<Arc<[u64]>> {
        self.written.get([old, new].map(|place| self.content(place)), || {
            let (edits, code) = (self.edits(old, new)?, self.code(new.commit, &new.path)?);
            let Some(code) = code else { return Ok(Arc::default()) };
            let tokens = changes(&edits).flat_map(DiffOp::new_range).flat_map(|at| code.tokens(at));
            Ok(tokens.map(|token| token.hash).collect::<FxHashSet<_>>().into_iter().collect())
        })
    }

    /// The newest commit up to `place` that changed the file. Also returns the last few merge parents that had the same
    /// content and were not followed.
    pub fn last_change(&self, place: &Place) -> Result<(Oid, Vec<Oid>)> {
        self.last_changes.get(place.clone(), || {
            let (mut commit, blob, mut forks) = (place.commit, self.blob(place.commit, &place.path), vec![]);
            loop {
                let parents = self.repo.parents(commit)?;
                let mut alike = parents.into_iter().filter(|parent| self.blob(*parent, &place.path) == blob);
                let Some(parent) = alike.next() else {
                    return Ok((commit, forks.split_off(forks.len().saturating_sub(MAX_FORKS))));
                };
                forks.extend(alike);
                commit = parent;
            }
        })
    }

    /// The files that differ between two commits, with renames followed.
    pub fn files(&self, parent: Oid, commit: Oid) -> Result<Arc<Vec<Paths>>> {
        self.files.get([parent, commit], || {
            let paths = |file: crate::change::FileChange| {
                (file.old_path, Some(file.path).filter(|_| !matches!(file.content, crate::change::Content::Deleted)))
            };
            Ok(Arc::new(self.repo.between(Some(parent), commit)?.files.into_iter().map(paths).collect()))
        })
    }
}

pub fn is_of_source((old, new): &Paths) -> bool {
    old.iter().chain(new).any(|path| is_source(path))
}

pub fn changes(edits: &[DiffOp]) -> impl Iterator<Item = &DiffOp> {
    edits.iter().filter(|edit| edit.tag() != DiffTag::Equal)
}
