//! Reads unified diffs as git, `diff -u` and mail write them.
//!
//! libgit2's reader takes only git's own form, and gives up on a stripped trailing space.

use crate::base::error::{Error, Result};

const REMEDY: &str = "give a unified diff, as `git diff`, `git format-patch` or `diff -u` writes it";

const WHOLE: &str = "save the whole patch again";

const CONTEXT_LINES: usize = 3;

#[derive(Debug, Default, PartialEq)]
pub struct FilePatch {
    /// `None` for `/dev/null`. A prefix such as `a/` is still there.
    pub old_path: Option<String>,
    pub new_path: Option<String>,
    pub hunks: Vec<Hunk>,
    pub binary: bool,
    /// The starts of the ids that git gives the file before and after.
    pub blobs: Option<[String; 2]>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    pub old_start: usize,
    pub new_start: usize,
    /// The text after `@@`, where git names the enclosing function.
    pub heading: String,
    pub old: Vec<String>,
    pub new: Vec<String>,
    pub changed_lines: usize,
    /// The patch ended early, and blank lines were supplied: an editor may have trimmed them.
    pub is_padded: bool,
    /// The patch ends in this hunk's last line, with no line break: a shell may have trimmed it, or the line is cut.
    pub is_unterminated: bool,
}

struct Lines<'a> {
    all: Vec<&'a str>,
    /// How many have been read.
    read: usize,
}

impl<'a> Lines<'a> {
    fn peek(&self) -> Option<&'a str> {
        self.all.get(self.read).copied()
    }

    fn next_if(&mut self, accepts: impl Fn(&str) -> bool) -> Option<&'a str> {
        self.peek().filter(|line| accepts(line)).inspect(|_| self.read += 1)
    }

    /// The next line outside a hunk. If a diff that is indented or quoted starts there, its margin is taken off.
    fn next_unquoted(&mut self, accepts: impl Fn(&str) -> bool) -> Option<&'a str> {
        let line = self.peek()?;
        let (margin, rest) = line.split_at(line.len() - line.trim_start_matches([' ', '\t', '>', '|']).len());
        let follows = |ahead: usize, start: &str| {
            self.all
                .get(self.read + ahead)
                .and_then(|line| line.strip_prefix(margin))
                .is_some_and(|it| it.starts_with(start))
        };
        let is_diff = rest.starts_with("diff --git ") || rest.starts_with("--- ") && follows(1, "+++ ");
        if !margin.is_empty() && is_diff {
            for line in &mut self.all[self.read..] {
                match line.strip_prefix(margin) {
                    Some(rest) => *line = rest,
                    None if margin.starts_with(line.trim_end()) => *line = "",
                    None => break,
                }
            }
        }
        self.next_if(accepts)
    }
}

pub fn read(text: &str) -> Result<Vec<FilePatch>> {
    let plain = anstream::adapter::strip_str(text.trim_start_matches('\u{feff}')).to_string();
    let mut lines = Lines { all: plain.lines().map(|line| line.trim_end_matches('\r')).collect(), read: 0 };
    let (mut files, mut blobs, mut saw_header): (Vec<FilePatch>, _, bool) = (vec![], None, false);
    // What the last diffstat announces: where it is, and how many files precede it, and how many changed lines follow.
    let (mut announced, mut is_in_diffstat) = (None, false);
    while let Some(line) = lines.next_unquoted(|_| true) {
        let number = lines.read;
        let malformed = |what: &str| Error::new(format!("malformed patch at line {number}: {what}"), REMEDY);
        let is_cut_header = |start: &&str| line.starts_with(start) || !plain.ends_with('\n') && start.starts_with(line);
        if let Some(old) = line.strip_prefix("--- ")
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ "))
        {
            if !lines.peek().is_some_and(|next| next.starts_with("@@")) {
                return Err(malformed("a file header with no hunk after it"));
            }
            let (old_path, new_path) = (path(old), path(&new[4..]));
            files.push(FilePatch { old_path, new_path, blobs: blobs.take(), ..FilePatch::default() });
        } else if line.starts_with("@@@") {
            return Err(Error::new(
                "the patch is a combined diff of a merge",
                "scan the merge commit, or diff it against one parent",
            ));
        } else if line.starts_with("@@") {
            let file = files.last_mut().ok_or_else(|| malformed("a hunk with no `---` and `+++` lines before it"))?;
            let hunk = hunk(line, &mut lines).map_err(malformed)?;
            file.hunks.push(Hunk { is_unterminated: lines.peek().is_none() && !plain.ends_with('\n'), ..hunk });
        } else if let Some(names) = line.strip_prefix("Binary files ").and_then(|rest| rest.strip_suffix(" differ")) {
            let (old, new) = names.split_once(" and ").unwrap_or((names, names));
            files.push(FilePatch { old_path: path(old), new_path: path(new), binary: true, ..FilePatch::default() });
        } else if let Some(names) = line.strip_prefix("diff --git ") {
            saw_header = true;
            let is_header = |next: &str| !["--", "diff ", "Binary ", "@@"].iter().any(|start| next.starts_with(start));
            let header: Vec<&str> = std::iter::from_fn(|| lines.next_unquoted(is_header)).collect();
            let index = header.iter().find_map(|line| line.strip_prefix("index ")?.split(' ').next()?.split_once(".."));
            blobs = index.map(|(old, new)| [old, new].map(str::to_owned));
            if header.contains(&"GIT binary patch") {
                let name = names.rsplit(' ').next().and_then(path);
                files.push(FilePatch { old_path: name.clone(), new_path: name, binary: true, ..FilePatch::default() });
            } else if !lines.peek().is_some_and(|next| next.starts_with("Binary ")) && lacks_hunks(&header, &lines) {
                return Err(Error::new(format!("the patch is cut short in the file header at line {number}"), WHOLE));
            }
        } else if lines.peek().is_none()
            && !["", "-", "--"].contains(&line)
            && ["diff --git ", "--- a/", "@@"].iter().any(is_cut_header)
        {
            return Err(Error::new(format!("the patch is cut short at line {number}"), WHOLE));
        } else if let Some(counts) = diffstat(line).filter(|_| is_in_diffstat) {
            announced = Some((number, files.len(), counts));
        }
        is_in_diffstat = line == "---" || is_in_diffstat && line.starts_with(' ');
    }
    if files.is_empty() && !saw_header {
        let cause =
            if plain.trim().is_empty() { "the patch is empty" } else { "malformed patch: it has no file header" };
        return Err(Error::new(cause, REMEDY));
    }
    if let Some((number, first, stated)) = announced {
        let found: usize = files[first..].iter().flat_map(|file| &file.hunks).map(|hunk| hunk.changed_lines).sum();
        // A whole mail ends with a signature, so this one has been edited on purpose.
        if found < stated && !lines.all[number..].iter().rev().take(8).any(|line| line.trim_end() == "--") {
            let cause =
                format!("the patch is cut short: line {number} announces {stated} changed lines, and {found} follow");
            return Err(Error::new(cause, WHOLE));
        }
    }
    Ok(files)
}

/// Whether the patch ends with the `header` of a file that must have hunks. Those of renames, of changes of mode and
/// of empty files need none.
fn lacks_hunks(header: &[&str], lines: &Lines) -> bool {
    const EMPTY_BLOBS: [&str; 2] = ["e69de", "473a0"];
    let is_whole = match header.iter().find(|line| line.starts_with("index ")) {
        Some(index) => index.contains("0000000") && EMPTY_BLOBS.iter().any(|id| index.contains(id)),
        None => {
            header.iter().any(|line| ["new mode ", "rename to ", "copy to "].iter().any(|it| line.starts_with(it)))
                && !header.iter().any(|line| line.starts_with("similarity") && !line.ends_with("100%"))
        }
    };
    !is_whole && lines.all[lines.read..].iter().take(3).filter(|line| !line.is_empty()).count() < 3
}

/// The number of changed lines in ` 2 files changed, 3 insertions(+), 1 deletion(-)`.
fn diffstat(line: &str) -> Option<usize> {
    let (_, counts) = line.split_once(" changed, ")?;
    counts.split(", ").map(|part| part.split(' ').next()?.parse::<u32>().ok().map(|count| count as usize)).sum()
}

fn hunk(header: &str, lines: &mut Lines) -> std::result::Result<Hunk, &'static str> {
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
        let line = lines.next_if(|_| true).or(hunk.is_padded.then_some("")).ok_or("the hunk is cut short")?;
        let content = line.get(1..).unwrap_or("").to_owned();
        hunk.changed_lines += usize::from(line.starts_with(['-', '+']));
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
    if hunk.old.len() > old_count || hunk.new.len() > new_count || lines.peek().is_some_and(spills) {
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
