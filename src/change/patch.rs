//! Turns a patch into a change: whole files where it fits the repository, fragments where not.

use std::path::Path;
use std::sync::Arc;

use super::patch_reader::{self, FilePatch, Hunk};
use super::tree::{Overlay, Tree, confined};
use super::{Change, Content, FileChange, fragment};
use crate::error::{Error, Result};
use crate::source::{Language, SourceFile, decode};

pub const MAX_PATCH_BYTES: u64 = 64 << 20;

/// `base` may hold the files as they were before the patch, or as they are after it.
pub fn change(bytes: &[u8], base: Arc<dyn Tree>) -> Result<Change> {
    let (text, _) = decode(bytes)
        .map_err(|why| Error::new(format!("cannot read the patch: {why}"), "give a unified diff as text"))?;
    let overlay = || Overlay { base: Some(base.clone()), ..Overlay::default() };
    let (mut before, mut after, mut files) = (overlay(), overlay(), Vec::<FileChange>::new());
    for patch in patch_reader::read(&text)? {
        let (old_path, new_path) = paths(&patch, &after)?;
        let Some(path) = new_path.clone().or(old_path.clone()) else { continue };
        let content = match Language::of(&path) {
            _ if new_path.is_none() => Content::Deleted,
            _ if patch.binary => {
                Content::Unreadable("the patch has it as binary; make the patch with `git diff --text`".into())
            }
            None => Content::InTrees,
            Some(language) => match sides(&patch.hunks, old_path.as_deref(), &path, &after) {
                Some((old, new)) => {
                    // In a series, the first patch to a file has its original text.
                    before.files.entry(old_path.clone().unwrap_or(path.clone())).or_insert(old);
                    after.files.insert(path.clone(), new);
                    Content::InTrees
                }
                None => Content::Fragments(
                    patch.hunks.iter().map(|hunk| fragment::rebuild(&path, hunk, language)).collect(),
                ),
            },
        };
        let repeats = |file: &FileChange| {
            file.path == path && matches!((&file.content, &content), (Content::InTrees, Content::InTrees))
        };
        if !files.iter().any(repeats) {
            files.push(FileChange { path, old_path, content });
        }
    }
    Ok(Change { commit: None, files, before: Arc::new(before), after: Arc::new(after), other_parents: vec![] })
}

/// The old and new path, without the prefixes that the diff tool put on them.
fn paths(patch: &FilePatch, tree: &dyn Tree) -> Result<(Option<String>, Option<String>)> {
    let exists = |path: &str| confined(Path::new(path)).is_some_and(|path| matches!(tree.read(&path), Ok(Some(_))));
    let strip = |path: &Option<String>| {
        let Some(path) = path else { return Ok(None) };
        let inner = path.split_once('/').filter(|(first, rest)| {
            let twin_differs = [&patch.old_path, &patch.new_path]
                .into_iter()
                .flatten()
                .any(|twin| twin != path && twin.ends_with(&format!("/{rest}")));
            !first.is_empty()
                && (exists(rest) || !exists(path))
                && (["a", "b", "i", "w", "c"].contains(first) || twin_differs)
        });
        let outside = || {
            Error::new(
                format!("the patch names `{path}`, outside the repository"),
                "make the patch with paths relative to the repository",
            )
        };
        confined(Path::new(inner.map_or(path.as_str(), |(_, rest)| rest))).map(Some).ok_or_else(outside)
    };
    Ok((strip(&patch.old_path)?, strip(&patch.new_path)?))
}

/// The whole file before and after, if the tree has either.
fn sides(hunks: &[Hunk], old_path: Option<&str>, new_path: &str, tree: &dyn Tree) -> Option<(Vec<u8>, Vec<u8>)> {
    let load = |path: &str| SourceFile::from_bytes(path, &tree.read(path).ok()??).ok();
    let forward = || {
        let old = old_path.map_or_else(
            || Some(SourceFile::new(new_path, String::new())),
            |path| load(path).or_else(|| load(new_path)),
        )?;
        let new = apply(&old, hunks.iter().map(|hunk| (hunk.old_start, &hunk.old[..], &hunk.new[..])))?;
        Some((old, new))
    };
    let backward = || {
        let new = load(new_path).filter(|_| old_path.is_some())?;
        Some((apply(&new, hunks.iter().map(|hunk| (hunk.new_start, &hunk.new[..], &hunk.old[..])))?, new))
    };
    // Where both ways fit, the side with more lines is the surer match.
    let grows = hunks.iter().map(|hunk| hunk.new.len()).sum::<usize>() > hunks.iter().map(|hunk| hunk.old.len()).sum();
    let (old, new) = if grows { backward().or_else(forward) } else { forward().or_else(backward) }?;
    Some((old.to_bytes()?, new.to_bytes()?))
}

/// Replaces each run of lines at the place nearest to its stated line where it matches.
fn apply<'a>(
    file: &SourceFile,
    hunks: impl Iterator<Item = (usize, &'a [String], &'a [String])>,
) -> Option<SourceFile> {
    let lines: Vec<&str> = file.text.split_inclusive('\n').collect();
    let bare = |line: &str| line.trim_start_matches('\u{feff}').trim_end().to_owned();
    let offset = |line: usize| lines[..line].iter().map(|line| line.len()).sum();
    let (mut edits, mut next) = (vec![], 0);
    for (start, from, to) in hunks {
        let stated = start.saturating_sub(usize::from(!from.is_empty()));
        let fits = |at: &usize| from.iter().zip(&lines[*at..]).all(|(wanted, line)| bare(wanted) == bare(line));
        let at = (next..=lines.len().checked_sub(from.len())?).filter(fits).min_by_key(|at| at.abs_diff(stated))?;
        next = at + from.len();
        let span = crate::source::Span::new(offset(at), offset(next));
        edits.push(crate::source::Edit { span, text: to.iter().map(|line| format!("{line}\n")).collect() });
    }
    Some(file.edited(&edits))
}
