//! Turns a patch into a change: whole files where it fits the repository, fragments where not.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::patch_reader::{self, FilePatch, Hunk};
use super::tree::{Overlay, Tree, confined};
use super::{Change, Content, FileChange, fragment};
use crate::base::error::{Error, Result};
use crate::base::source::{Edit, Language, SourceFile, Span};
use crate::base::text::decode;

pub const MAX_PATCH_BYTES: u64 = 64 << 20;

/// `base` may hold the files as they were before the patch, or as they are after it.
pub fn change(bytes: &[u8], base: Arc<dyn Tree>) -> Result<Change> {
    let (text, _) = decode(bytes)
        .map_err(|why| Error::new(format!("cannot read the patch: {why}"), "give a unified diff as text"))?;
    let overlay = || Overlay { base: Some(base.clone()), ..Overlay::default() };
    let (mut before, mut after, mut files) = (overlay(), overlay(), Vec::<FileChange>::new());
    let (patches, mut whole_files) = (patch_reader::read(&text)?, FxHashSet::default());
    for (position, patch) in patches.iter().enumerate() {
        let (old_path, new_path) = paths(patch, &after)?;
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
                    if position + 1 == patches.len() && misses_hunks(patch, &old, &new) {
                        let why = "the patch lacks part of the change that its `index` line names, as if it were cut short; \
                                   save all of it, and make it without -w or -b";
                        files.push(FileChange {
                            path: path.clone(),
                            old_path: None,
                            content: Content::Unreadable(why.into()),
                        });
                    }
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
        let is_misfit = || matches!(content, Content::Fragments(_)) && matches!(after.read(&path), Ok(Some(_)));
        if patch.hunks.last().is_some_and(|hunk| hunk.is_unterminated && (is_misfit() || ends_in_open_bracket(hunk))) {
            return Err(Error::new("the patch is cut short in its last line", "save the whole patch again"));
        }
        if !matches!(content, Content::InTrees) || whole_files.insert(path.clone()) {
            files.push(FileChange { path, old_path, content });
        }
    }
    Ok(Change { commit: None, files, before: Arc::new(before), after: Arc::new(after), other_parents: vec![] })
}

/// Whether the last line is a new one that opens a bracket and does not close it.
fn ends_in_open_bracket(hunk: &Hunk) -> bool {
    let is_open = |line: &String| line.matches(['(', '[']).count() > line.matches([')', ']']).count();
    hunk.new.last() != hunk.old.last() && hunk.new.last().is_some_and(is_open)
}

/// Whether one side is the very file that the patch names, and the other, which the hunks give, is not.
fn misses_hunks(patch: &FilePatch, old: &[u8], new: &[u8]) -> bool {
    let is = |bytes: &[u8], id: &str| {
        // Applying a hunk ends its last line.
        [bytes, bytes.strip_suffix(b"\n").unwrap_or(bytes)].iter().any(|bytes| {
            git2::Oid::hash_object(git2::ObjectType::Blob, bytes).is_ok_and(|own| own.to_string().starts_with(id))
        })
    };
    // A mailer may change other characters than these, and line endings, and then the ids prove nothing.
    let is_plain = old.iter().chain(new).all(|byte| *byte != b'\r')
        && patch.hunks.iter().flat_map(|hunk| hunk.old.iter().chain(&hunk.new)).all(|line| line.is_ascii());
    let sides = patch.blobs.as_ref().filter(|_| is_plain && patch.old_path.is_some());
    sides.is_some_and(|[before, after]| is(old, before) != is(new, after))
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
    let bare_lines: Vec<String> = lines.iter().map(|line| bare(line)).collect();
    let ends = lines.iter().scan(0, |end, line| Some(std::mem::replace(end, *end + line.len())));
    let offsets: Vec<usize> = ends.chain([file.text.len()]).collect();
    let (mut edits, mut next, mut drift) = (vec![], 0, 0);
    for (start, from, to) in hunks {
        let last = lines.len().checked_sub(from.len()).filter(|last| next <= *last)?;
        let stated = start.saturating_sub(usize::from(!from.is_empty()));
        let wanted: Vec<String> = from.iter().map(|line| bare(line)).collect();
        // As with `patch`, a hunk is first looked for as far from its stated line as the one before it was.
        let likely = stated.saturating_add_signed(drift).clamp(next, last);
        let around =
            (0..=(likely - next).max(last - likely)).flat_map(|step| [likely.wrapping_sub(step), likely + step]);
        let at = around.filter(|at| (next..=last).contains(at)).find(|at| bare_lines[*at..].starts_with(&wanted))?;
        (next, drift) = (at + from.len(), at as isize - stated as isize);
        // Lines that stay keep the white space that the patch may have lost.
        let kept: FxHashMap<&String, &str> =
            from.iter().zip(lines[at..].iter().map(|line| line.trim_end_matches(['\r', '\n']))).collect();
        let text = to.iter().flat_map(|line| [kept.get(line).copied().unwrap_or(line), "\n"]).collect();
        edits.push(Edit { span: Span::new(offsets[at], offsets[next]), text });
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
