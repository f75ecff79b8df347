//! Turns a patch into a change: whole files where it fits the repository, fragments where not.

use std::path::Path;
use std::sync::Arc;

use super::patch_reader::{self, FilePatch, Hunk};
use super::tree::{Overlay, Tree, confined};
use super::{Change, Content, FileChange, fragment};
use crate::base::error::{Error, Result};
use crate::base::source::{Language, SourceFile};
use crate::base::text::decode;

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
            // Both versions of settings files are kept, since a patch is reviewed with the settings from before it.
            None if [".toml", ".json"].iter().any(|ending| path.ends_with(ending)) => {
                let (old, new) = sides(&patch.hunks, old_path.as_deref(), &path, &after).unwrap_or_default();
                before.files.entry(path.clone()).or_insert(old);
                after.files.insert(path.clone(), new);
                Content::InTrees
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
        // Without the file, nothing confirms that the missing lines were blank.
        if patch.hunks.iter().any(|hunk| hunk.is_padded) && !after.files.contains_key(&path) {
            return Err(Error::new(
                "malformed patch: its last hunk is cut short",
                "save the whole patch, with the blank lines at its end",
            ));
        }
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
        confined(Path::new(inner.map_or(path.as_str(), |(_, rest)| rest)))
            .filter(|path| !tree.is_escaped_by(path) && path.split('/').all(|part| part != ".git"))
            .map(Some)
            .ok_or_else(outside)
    };
    Ok((strip(&patch.old_path)?, strip(&patch.new_path)?))
}

/// The whole file before and after, if the tree has either.
fn sides(hunks: &[Hunk], old_path: Option<&str>, new_path: &str, tree: &dyn Tree) -> Option<(Vec<u8>, Vec<u8>)> {
    let load = |path: &str| SourceFile::from_bytes(path, &tree.read(path).ok()??).ok();
    // `diff -N` gives a new file an old name.
    let empty_file =
        || matches!(hunks, [only] if only.old_start == 0).then(|| SourceFile::new(new_path, String::new()));
    let forward = || {
        let old = old_path.map_or_else(
            || Some(SourceFile::new(new_path, String::new())),
            |path| load(path).or_else(|| load(new_path)).or_else(empty_file),
        )?;
        let new = apply(&old, hunks.iter().map(|hunk| (hunk.old_start, &hunk.old[..], &hunk.new[..])))?;
        Some((old, new))
    };
    let backward = || {
        let new = load(new_path).filter(|_| old_path.is_some())?;
        Some((apply(&new, hunks.iter().map(|hunk| (hunk.new_start, &hunk.new[..], &hunk.old[..])))?, new))
    };
    // If the patch applies in both directions, trust the side that matches more lines.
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
    // A shell or a mailer may have changed the patch's non-ASCII characters, so they are ignored.
    let bare = |line: &str| line.replace(|c: char| !c.is_ascii(), "").trim_end().to_owned();
    let offset = |line: usize| lines[..line].iter().map(|line| line.len()).sum();
    let (mut edits, mut next) = (vec![], 0);
    for (start, from, to) in hunks {
        let stated = start.saturating_sub(usize::from(!from.is_empty()));
        let fits = |at: &usize| from.iter().zip(&lines[*at..]).all(|(wanted, line)| bare(wanted) == bare(line));
        let at = (next..=lines.len().checked_sub(from.len())?).filter(fits).min_by_key(|at| at.abs_diff(stated))?;
        next = at + from.len();
        let span = crate::base::source::Span::new(offset(at), offset(next));
        edits.push(crate::base::source::Edit { span, text: to.iter().map(|line| format!("{line}\n")).collect() });
    }
    Some(file.edited(&edits))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lines that look like a patch's own syntax.
    const LINES: [&str; 10] =
        ["", "a", "b", "-- a/x.py", "++ b/x.py", "@@ -1 +1 @@", "diff --git a b", "\\ No newline", "-", "é"];

    fn random_patch(random: &mut fastrand::Rng) -> [String; 3] {
        let line = |random: &mut fastrand::Rng| format!("{}\n", LINES[random.usize(..LINES.len())]);
        let old: Vec<String> = (0..random.usize(..30))
            .map(|at| if random.bool() { line(random) } else { format!("line {at}\n") })
            .collect();
        let mut new: String = old
            .iter()
            .map(|own| match random.u8(..10) {
                0 => String::new(),
                1 => line(random) + own,
                _ => own.clone(),
            })
            .collect();
        new += "last\n";
        let old = old.concat();
        let patch = format!("--- a/x.py\n+++ b/x.py\n{}", crate::base::source::hunks(&old, &new, random.u32(1..4)));
        [old, new, patch]
    }

    fn tree(text: &str) -> Arc<dyn Tree> {
        Arc::new(Overlay { files: [("x.py".to_owned(), text.into())].into(), base: None })
    }

    #[test]
    fn a_patch_and_either_side_give_both_sides() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..500 {
            let [old, new, patch] = random_patch(&mut random);
            for known in [&old, &new] {
                let change = change(patch.as_bytes(), tree(known)).unwrap_or_else(|error| panic!("{error}\n{patch}"));
                let sides = [change.before, change.after]
                    .map(|side| String::from_utf8(side.read("x.py").unwrap().unwrap()).unwrap());
                assert_eq!(sides, [old.clone(), new.clone()], "{patch}");
            }
        }
    }

    #[test]
    fn a_damaged_patch_is_read_or_refused_and_one_cut_within_a_hunk_is_refused() {
        let mut random = fastrand::Rng::with_seed(12);
        for _ in 0..1000 {
            let [old, _, patch] = random_patch(&mut random);
            let cut = &patch[..patch.trim_end().rfind('\n').unwrap()];
            assert!(change(format!("{cut}\n").as_bytes(), tree(&old)).is_err(), "{cut}");
            let mut bytes = patch.into_bytes();
            for _ in 0..3 {
                let at = random.usize(..bytes.len());
                bytes[at] = random.choice(*b"0919,@+- \n\"\\\xff").unwrap();
            }
            let _ = change(&bytes, tree(&old));
        }
    }
}
