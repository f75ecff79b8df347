//! Reads unified diffs as git, `diff -u` and mail write them.
//!
//! libgit2's reader takes only git's own form, and gives up on a stripped trailing space.

use std::iter::Peekable;

use crate::base::error::{Error, Result};

const REMEDY: &str = "give a unified diff, as `git diff`, `git format-patch` or `diff -u` writes it";

const CONTEXT_LINES: usize = 3;

#[derive(Debug, Default, PartialEq)]
pub struct FilePatch {
    /// `None` for `/dev/null`. A prefix such as `a/` is still there.
    pub old_path: Option<String>,
    pub new_path: Option<String>,
    pub hunks: Vec<Hunk>,
    pub binary: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    pub old_start: usize,
    pub new_start: usize,
    /// The text after `@@`, where git names the enclosing function.
    pub heading: String,
    pub old: Vec<String>,
    pub new: Vec<String>,
    /// The patch ended early, and blank lines were supplied: an editor may have trimmed them.
    pub is_padded: bool,
}

pub fn read(text: &str) -> Result<Vec<FilePatch>> {
    let plain = anstream::adapter::strip_str(text.trim_start_matches('\u{feff}')).to_string();
    let mut lines = plain.lines().map(|line| line.trim_end_matches('\r')).zip(1..).peekable();
    let (mut files, mut saw_header): (Vec<FilePatch>, bool) = (vec![], false);
    while let Some((line, number)) = lines.next() {
        let malformed = |what: &str| Error::new(format!("malformed patch at line {number}: {what}"), REMEDY);
        if let Some(old) = line.strip_prefix("--- ")
            && let Some((new, _)) = lines.next_if(|(next, _)| next.starts_with("+++ "))
        {
            if !lines.peek().is_some_and(|(next, _)| next.starts_with("@@")) {
                return Err(malformed("a file header with no hunk after it"));
            }
            files.push(FilePatch { old_path: path(old), new_path: path(&new[4..]), ..FilePatch::default() });
        } else if line.starts_with("@@@") {
            return Err(Error::new(
                "the patch is a combined diff of a merge",
                "scan the merge commit, or diff it against one parent",
            ));
        } else if line.starts_with("@@") {
            let file = files.last_mut().ok_or_else(|| malformed("a hunk with no `---` and `+++` lines before it"))?;
            file.hunks.push(hunk(line, &mut lines).map_err(malformed)?);
        } else if let Some(names) = line.strip_prefix("Binary files ").and_then(|rest| rest.strip_suffix(" differ")) {
            let (old, new) = names.split_once(" and ").unwrap_or((names, names));
            files.push(FilePatch { old_path: path(old), new_path: path(new), hunks: vec![], binary: true });
        } else if let Some(names) = line.strip_prefix("diff --git ") {
            saw_header = true;
            let is_header = |(next, _): &(&str, usize)| {
                !["--- ", "diff ", "Binary ", "@@"].iter().any(|start| next.starts_with(start))
            };
            let header: Vec<&str> = std::iter::from_fn(|| lines.next_if(is_header)).map(|(line, _)| line).collect();
            if header.contains(&"GIT binary patch") {
                let name = names.rsplit(' ').next().and_then(path);
                files.push(FilePatch { old_path: name.clone(), new_path: name, hunks: vec![], binary: true });
            } else if header.iter().all(|line| line.starts_with("index ")) && lines.peek().is_none() {
                return Err(malformed("it ends in the middle of a file header"));
            }
        }
    }
    if files.is_empty() && !saw_header {
        let cause =
            if plain.trim().is_empty() { "the patch is empty" } else { "malformed patch: it has no file header" };
        return Err(Error::new(cause, REMEDY));
    }
    Ok(files)
}

fn hunk<'a>(
    header: &str,
    lines: &mut Peekable<impl Iterator<Item = (&'a str, usize)>>,
) -> std::result::Result<Hunk, &'static str> {
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        Some((start.parse::<u32>().ok()? as usize, count.parse::<usize>().ok()?))
    };
    let parse = || {
        let (ranges, heading) = header.strip_prefix("@@ -")?.split_once(" @@")?;
        let (old, new) = ranges.split_once(" +")?;
        Some((range(old)?, range(new)?, heading.strip_prefix(' ').unwrap_or(heading)))
    };
    let ((old_start, old_count), (new_start, new_count), heading) =
        parse().ok_or("the hunk header is not `@@ -A,B +C,D @@`")?;
    let mut hunk = Hunk { old_start, new_start, heading: heading.to_owned(), ..Hunk::default() };
    while hunk.old.len() < old_count || hunk.new.len() < new_count {
        let missing =
            [(old_count, &hunk.old), (new_count, &hunk.new)].map(|(count, has)| count.saturating_sub(has.len()));
        hunk.is_padded |=
            lines.peek().is_none() && missing[0] == missing[1] && missing[0] <= CONTEXT_LINES && hunk.old != hunk.new;
        let (line, _) = lines.next().or(hunk.is_padded.then_some(("", 0))).ok_or("the hunk is cut short")?;
        let content = line.get(1..).unwrap_or("").to_owned();
        match line.chars().next() {
            Some('-') => hunk.old.push(content),
            Some('+') => hunk.new.push(content),
            Some(' ') | None => {
                hunk.old.push(content.clone());
                hunk.new.push(content);
            }
            Some('\\') => {}
            Some(_) => return Err("the hunk has fewer lines than its header says"),
        }
    }
    let spills = |line: &str| line.starts_with(['+', '-']) && !line.starts_with("--");
    if hunk.old.len() > old_count || hunk.new.len() > new_count || lines.peek().is_some_and(|(next, _)| spills(next)) {
        return Err("the hunk has more lines than its header says");
    }
    Ok(hunk)
}

fn path(field: &str) -> Option<String> {
    let name = field.split('\t').next().unwrap_or(field).trim_end();
    let name =
        name.strip_prefix('"').and_then(|quoted| quoted.strip_suffix('"')).map_or_else(|| name.to_owned(), unquote);
    (name != "/dev/null").then_some(name)
}

/// Undoes git's C-style quoting.
fn unquote(quoted: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), quoted.as_bytes());
    while let Some((byte, length)) = match rest {
        [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
            Some(((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4))
        }
        [b'\\', b't', ..] => Some((b'\t', 2)),
        [b'\\', b'n', ..] => Some((b'\n', 2)),
        [b'\\', other, ..] => Some((*other, 2)),
        [other, ..] => Some((*other, 1)),
        [] => None,
    } {
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
