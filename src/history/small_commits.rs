//! Picks out the small commits that add lines to checks. It parses nothing, so it is quick enough for a whole history.

use git2::{ObjectType, Oid, Repository, Tree};
use rustc_hash::FxHashMap;

use crate::base::error::{Explain, Result};
use crate::base::source::squeeze;
use crate::change::git::Repo;
use crate::change::tree::{file_name, join, parent};
use crate::index::{is_library_code, opens_guard};

/// A commit that changes more files than this is a feature or a refactoring.
const MAX_FILES: usize = 10;
/// So is one that changes more lines of library code than this, apart from those near a check.
const MAX_OTHER_LINES: usize = 30;
/// A line counts as near a check if one starts at most this many lines above it, or below it.
const LINES_ABOVE: usize = 5;
const LINES_BELOW: usize = 2;
const SUPPORT_FOLDERS: [&str; 12] = [
    "bench",
    "benchmark",
    "benchmarks",
    "build",
    "build_tools",
    "ci",
    "doc",
    "docs",
    "examples",
    "samples",
    "scripts",
    "tools",
];

/// Whether `path` is library code that ships, as examples, benchmarks and build scripts do not.
pub fn is_shipped_code(path: &str) -> bool {
    let is_support = |folder: &str| folder.starts_with('.') || SUPPORT_FOLDERS.contains(&folder);
    is_library_code(path) && file_name(path) != "setup.py" && !parent(path).split('/').any(is_support)
}

#[derive(Default)]
pub struct SmallCommit {
    /// The files that gain a line near a check.
    pub paths: Vec<String>,
    /// The lines that it takes out of library code, without white space.
    pub removed: String,
}

/// A path, with its blob before and after.
type Changed = (String, [Option<Oid>; 2]);

/// Collects the files that differ between two trees, and stops once there are too many.
///
/// libgit2's own diff also reads the folders that are equal, which takes most of its time in a large repository.
fn diff_trees(
    repository: &Repository,
    trees: [Option<Oid>; 2],
    folder: &str,
    changed: &mut Vec<Changed>,
) -> std::result::Result<(), git2::Error> {
    let [old, new] = trees.map(|id| id.map(|id| repository.find_tree(id)).transpose());
    let (old, new) = (old?, new?);
    let find =
        |tree: &Option<Tree>, name: &[u8]| tree.as_ref()?.get_name_bytes(name).map(|entry| (entry.id(), entry.kind()));
    let deleted = old.iter().flat_map(Tree::iter).filter(|entry| find(&new, entry.name_bytes()).is_none());
    for entry in new.iter().flat_map(Tree::iter).chain(deleted) {
        let sides = [&old, &new].map(|tree| find(tree, entry.name_bytes()));
        if sides[0] == sides[1] || changed.len() > MAX_FILES {
            continue;
        }
        let path = join(folder, &String::from_utf8_lossy(entry.name_bytes()));
        let of_kind = |wanted| sides.map(|side| side.filter(|(_, kind)| *kind == Some(wanted)).map(|(id, _)| id));
        match entry.kind() {
            Some(ObjectType::Tree) => diff_trees(repository, of_kind(ObjectType::Tree), &path, changed)?,
            _ => changed.push((path, of_kind(ObjectType::Blob))),
        }
    }
    Ok(())
}

/// The positions of the lines of code in `lines` that `other` has fewer times.
fn surplus(lines: &[&str], other: &[&str]) -> Vec<usize> {
    let start = lines.iter().zip(other).take_while(|(a, b)| a == b).count();
    let end = lines[start..].iter().rev().zip(other[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let mut counts: FxHashMap<&str, usize> = FxHashMap::default();
    other[start..other.len() - end].iter().for_each(|line| *counts.entry(line).or_default() += 1);
    let is_surplus = |at: &usize| counts.get_mut(lines[*at]).filter(|left| **left > 0).map(|left| *left -= 1).is_none();
    let is_code = |at: &usize| lines[*at].contains(char::is_alphanumeric) && !lines[*at].starts_with(['#', '/', '*']);
    (start..lines.len() - end).filter(is_surplus).filter(is_code).collect()
}

/// `None` if the commit is too large, or adds nothing near a check.
pub fn read(repo: &Repo, parent: Oid, commit: Oid) -> Result<Option<SmallCommit>> {
    let (failed, remedy) = (format!("cannot read the files of {commit:.10}"), "fetch the whole clone");
    let mut changed = vec![];
    {
        let repository = repo.lock();
        let [old, new] = [parent, commit].map(|id| repository.find_commit(id).map(|commit| commit.tree_id()));
        old.and_then(|old| diff_trees(&repository, [Some(old), Some(new?)], "", &mut changed))
            .explain(&failed, remedy)?;
    }
    if changed.len() > MAX_FILES {
        return Ok(None);
    }
    changed.retain(|(path, _)| is_shipped_code(path));
    let edited = changed.into_iter().map(|(path, [old, new])| Some((path, [old?, new?])));
    let Some(edited) = edited.collect::<Option<Vec<_>>>() else { return Ok(None) };
    let (mut small, mut other_lines) = (SmallCommit::default(), 0);
    for (path, blobs) in edited {
        let [old, new] = blobs.map(|blob| repo.blob(blob).explain(&failed, remedy));
        let bytes = [old?.unwrap_or_default(), new?.unwrap_or_default()];
        let texts = bytes.each_ref().map(|bytes| String::from_utf8_lossy(bytes));
        let [old, new] = texts.each_ref().map(|text| text.lines().map(str::trim_ascii).collect::<Vec<_>>());
        let (removed, added) = (surplus(&old, &new), surplus(&new, &old));
        let is_near_check = |at: &&usize| {
            new[at.saturating_sub(LINES_ABOVE)..new.len().min(**at + LINES_BELOW + 1)].iter().any(|it| opens_guard(it))
        };
        let near_checks = added.iter().filter(is_near_check).count();
        other_lines += removed.len() + added.len() - near_checks;
        if other_lines > MAX_OTHER_LINES {
            return Ok(None);
        }
        small.removed.extend(removed.into_iter().map(|at| squeeze(old[at])));
        small.paths.extend((near_checks > 0).then_some(path));
    }
    Ok(Some(small).filter(|small| !small.paths.is_empty()))
}
