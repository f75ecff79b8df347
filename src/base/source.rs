//! Source files, positions and edits within them, and small helpers for source text.

use std::fmt::Write;

use line_index::{LineIndex, TextSize};
use sha2::{Digest, Sha256};

use super::text::{Encoding, decode};

/// Larger source files are refused: they are generated tables, not code that people review.
pub const MAX_FILE_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn contains(self, other: Span) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.start < other.end && other.start < self.end
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Language {
    /// C, C++, CUDA and Objective-C++.
    Cpp,
    Python,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "c" | "cc" | "cpp" | "cxx" | "h" | "hh" | "hpp" | "hxx" | "cu" | "cuh" | "hip" | "mm" => Some(Self::Cpp),
            "c++" | "h++" | "cppm" | "ixx" => Some(Self::Cpp),
            "py" => Some(Self::Python),
            _ => is_included_text(path).then_some(Self::Cpp),
        }
    }
}

/// Whether the file is made to be included in the middle of another. It need not be a whole C++ file, or C++ at all.
pub fn is_included_text(path: &str) -> bool {
    let suffixes = ["inl", "inc", "ipp", "tpp", "tcc", "txx", "icc"];
    path.rsplit_once('.').is_some_and(|(_, suffix)| suffixes.iter().any(|known| suffix.eq_ignore_ascii_case(known)))
}

#[derive(Debug, Clone)]
pub struct SourceFile {
    pub path: String,
    /// As stored: line endings are not normalised, so an edit leaves other lines untouched.
    pub text: String,
    pub encoding: Encoding,
    /// For a piece of a file rebuilt from a hunk: what to add to a line number to get the real one.
    pub fragment_offset: Option<isize>,
    lines: LineIndex,
}

impl SourceFile {
    pub fn new(path: &str, text: String) -> Self {
        let lines = LineIndex::new(&text);
        Self { path: path.to_owned(), text, encoding: Encoding::Utf8, fragment_offset: None, lines }
    }

    pub fn from_bytes(path: &str, bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(too_large());
        }
        let (text, encoding) = decode(bytes)?;
        Ok(Self { encoding, ..Self::new(path, text) })
    }

    /// The bytes to store, or `None` if the encoding cannot hold the text.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        self.encoding.encode(&self.text)
    }

    pub fn slice(&self, span: Span) -> &str {
        self.text.get(span.start..span.end).unwrap_or("")
    }

    /// Counted from 0. The offset may be within a character, or past the end.
    fn line_index(&self, offset: usize) -> u32 {
        self.lines.line_col(TextSize::new(self.text.floor_char_boundary(offset) as u32)).line
    }

    /// The line that holds `offset`, counted from 1.
    pub fn line(&self, offset: usize) -> usize {
        (self.line_index(offset) as usize + 1).saturating_add_signed(self.fragment_offset.unwrap_or(0)).max(1)
    }

    /// The text from the start of the line that holds `offset` up to it.
    pub fn line_until(&self, offset: usize) -> &str {
        let end = self.text.floor_char_boundary(offset);
        self.slice(Span::new(self.whole_lines(Span::new(end, end)).start, end))
    }

    /// In characters, counted from 1.
    pub fn column(&self, offset: usize) -> usize {
        self.line_until(offset).trim_start_matches('\u{feff}').chars().count() + 1
    }

    /// The offset that is `units` of UTF-16 into `line`, which counts from 0. It stops at the end of either.
    pub fn offset_at(&self, line: usize, mut units: usize) -> usize {
        let Some(range) = u32::try_from(line).ok().and_then(|line| self.lines.line(line)) else {
            return self.text.len();
        };
        let code = self.text[range].trim_end_matches(['\r', '\n']);
        let is_reached = |c: char| units.checked_sub(c.len_utf16()).map(|left| units = left).is_none();
        usize::from(range.start()) + code.find(is_reached).unwrap_or(code.len())
    }

    /// The whole lines that `span` touches, with the last one's ending.
    pub fn whole_lines(&self, span: Span) -> Span {
        let line_at = |offset| self.lines.line(self.line_index(offset)).unwrap_or_default();
        Span::new(line_at(span.start).start().into(), line_at(span.end.saturating_sub(1).max(span.start)).end().into())
    }

    /// The edit that deletes the lines of `span`, and leaves no two blank lines in a row.
    pub fn deletion(&self, span: Span) -> Edit {
        let mut span = self.whole_lines(span);
        let is_blank = |line: Option<&str>| line.is_some_and(|line| line.trim().is_empty());
        let next = self.text[span.end..].split_inclusive('\n').next();
        if is_blank(self.text[..span.start].lines().next_back()) && is_blank(next) {
            span.end += next.map_or(0, str::len);
        }
        Edit { span, text: String::new() }
    }

    /// The lines of `span`, each with its ending and the offset where it starts.
    pub fn lines(&self, span: Span) -> impl Iterator<Item = (usize, &str)> {
        self.slice(span)
            .split_inclusive('\n')
            .scan(span.start, |start, line| Some((std::mem::replace(start, *start + line.len()), line)))
    }

    /// The line that holds `offset`, without the white space around it.
    pub fn code_line(&self, offset: usize) -> Span {
        let line = self.whole_lines(Span::new(offset, offset));
        let start = line.start + self.indent_at(offset).len();
        Span::new(start, start + self.slice(line).trim().len())
    }

    /// The indentation of the line that holds `offset`.
    pub fn indent_at(&self, offset: usize) -> &str {
        let line = self.slice(self.whole_lines(Span::new(offset, offset)));
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// Whether the file's encoding has all the characters of `text`.
    pub fn can_hold(&self, text: &str) -> bool {
        Self { encoding: self.encoding, ..Self::new("", text.to_owned()) }.to_bytes().is_some()
    }

    /// The text of `edit` with the line ending of the place where it lands.
    pub fn inserted_text(&self, edit: &Edit) -> String {
        let nearby = Span::new(edit.span.start.saturating_sub(1), edit.span.start + 1);
        let ending = if self.slice(self.whole_lines(nearby)).contains("\r\n") { "\r\n" } else { "\n" };
        edit.text.replace("\r\n", "\n").replace('\n', ending)
    }

    /// What `edits`, which lie within `lines`, make of those lines.
    pub fn edited_lines(&self, lines: Span, edits: &[Edit]) -> String {
        let within = |edit: &Edit| Edit {
            span: Span::new(edit.span.start - lines.start, edit.span.end - lines.start),
            text: self.inserted_text(edit),
        };
        spliced(self.slice(lines), edits.iter().map(within).collect())
    }

    /// Applies edits that do not overlap.
    pub fn edited(&self, edits: &[Edit]) -> Self {
        let text = self.edited_lines(Span::new(0, self.text.len()), edits);
        Self { encoding: self.encoding, fragment_offset: self.fragment_offset, ..Self::new(&self.path, text) }
    }

    /// The same, with the span that each edit's text has in the new file.
    pub fn edited_with_spans(&self, edits: &[Edit]) -> (Self, Vec<Span>) {
        let mut spans = vec![Span::default(); edits.len()];
        let mut in_order: Vec<(&Edit, &mut Span)> = edits.iter().zip(&mut spans).collect();
        in_order.sort_by_key(|(edit, _)| edit.span);
        let (mut added, mut removed) = (0, 0);
        for (edit, written) in in_order {
            let (start, length) = (edit.span.start + added - removed, self.inserted_text(edit).len());
            *written = Span::new(start, start + length);
            (added, removed) = (added + length, removed + edit.span.end - edit.span.start);
        }
        (self.edited(edits), spans)
    }

    /// A unified diff of `edits`, which `git apply` takes. Only the lines around them are compared.
    pub fn diff(&self, edits: &[Edit]) -> String {
        // Beside the context, this leaves room for a hunk to slide along repeated lines.
        const MARGIN: u32 = 24;
        let offsets = edits.iter().flat_map(|edit| [edit.span.start, edit.span.end]);
        let first = self.line_index(offsets.clone().min().unwrap_or(0)).saturating_sub(MARGIN);
        let start = |line: u32| self.lines.line(line).map_or(self.text.len(), |range| range.start().into());
        let lines = Span::new(start(first), start(self.line_index(offsets.max().unwrap_or(0)) + MARGIN));
        let after = self.edited_lines(lines, edits);
        let [old, new] = ["a", "b"].map(|side| quoted(format!("{side}/{}", self.path)));
        let with_context = |context| {
            format!("--- {old}\n+++ {new}\n{}", renumbered(&hunks(self.slice(lines), &after, context), first))
        };
        // The diff is UTF-8, so context that holds other bytes would not match the file.
        let usable = |diff: &String| self.encoding != Encoding::Latin1 || diff.is_ascii();
        (1..=3).rev().map(with_context).find(usable).unwrap_or_else(|| with_context(3))
    }
}

/// Edits at one place keep their order.
fn spliced(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| edit.span);
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for edit in edits {
        result.extend([text.get(copied..edit.span.start).unwrap_or(""), &edit.text]);
        copied = edit.span.end;
    }
    result + text.get(copied..).unwrap_or("")
}

/// The hunks of a piece of a file, with the line numbers of the whole file. `skipped` lines precede the piece.
fn renumbered(hunks: &str, skipped: u32) -> String {
    let shift = |range: &str| {
        let (start, count) = range.split_at(range.find(',').unwrap_or(range.len()));
        Some(format!("{}{count}", start.parse::<u32>().ok()? + skipped))
    };
    let header = |line: &str| {
        let (old, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
        let (new, rest) = rest.split_once(" @@")?;
        Some(format!("@@ -{} +{} @@{rest}", shift(old)?, shift(new)?))
    };
    hunks.split_inclusive('\n').map(|line| header(line).unwrap_or_else(|| line.to_owned())).collect()
}

/// The hunks of a unified diff. They come from libgit2, because `similar` can get a hunk's header wrong.
pub fn hunks(old: &str, new: &str, context: u32) -> String {
    let mut options = git2::DiffOptions::new();
    let patch = git2::Patch::from_buffers(
        old.as_bytes(),
        None,
        new.as_bytes(),
        None,
        Some(options.context_lines(context).force_text(true)),
    );
    let text = patch
        .and_then(|mut patch| patch.to_buf())
        .map(|text| String::from_utf8_lossy(&text).into_owned())
        .unwrap_or_default();
    text.find("\n@@ ").map_or(String::new(), |at| text[at + 1..].to_owned())
}

/// A path as git writes it in a diff.
fn quoted(path: String) -> String {
    let is_special = |c: char| c.is_ascii_control() || "\"\\".contains(c);
    let escaped = |c: char| if is_special(c) { format!("\\{:03o}", u32::from(c)) } else { c.to_string() };
    if path.contains(is_special) { format!("\"{}\"", path.chars().map(escaped).collect::<String>()) } else { path }
}

pub fn too_large() -> String {
    format!("it is larger than the limit of {} MiB; split it or leave it out with --exclude", MAX_FILE_BYTES >> 20)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl Edit {
    pub fn insert(at: usize, text: String) -> Self {
        Self { span: Span::new(at, at), text }
    }

    pub fn overlaps(&self, other: &Edit) -> bool {
        self.span.overlaps(other.span)
    }
}

/// The edits of whole lines that turn `old` into `new`. Lines that differ only in their endings count as equal.
pub fn line_edits(old: &str, new: &str) -> Vec<Edit> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let [old_code, new_code] =
        [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(|it| it.trim_end_matches(['\r', '\n']))));
    let offset = |line: usize| old[..line].iter().map(|it| it.len()).sum();
    let steps = similar::capture_diff_slices(similar::Algorithm::Myers, &old_code, &new_code);
    let changes = steps.iter().map(|step| step.as_tag_tuple()).filter(|(tag, ..)| *tag != similar::DiffTag::Equal);
    changes
        .map(|(_, was, is)| Edit { span: Span::new(offset(was.start), offset(was.end)), text: new[is].concat() })
        .collect()
}

/// Text without white space, to compare code across reformatting.
pub fn squeeze(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace()).collect()
}

/// Text on one line, with single spaces.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace("( ", "(").replace(" )", ")")
}

/// At most `limit` characters of `text`, with an ellipsis where it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((at, _)) => format!("{}…", &text[..at]),
        None => text.to_owned(),
    }
}

/// `text` in a Markdown fence that nothing within it can close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

pub fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word_char(c)).filter(|word| word.chars().next().is_some_and(|c| !c.is_ascii_digit()))
}

/// `text` with each word for which `new` gives another one replaced by that.
pub fn replace_words(text: &str, new: impl Fn(&str) -> Option<String>) -> String {
    let replaced = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_word_char(c));
        new(word).map_or_else(|| piece.to_owned(), |new| new + &piece[word.len()..])
    };
    text.split_inclusive(|c| !is_word_char(c)).map(replaced).collect()
}

/// Whether `word` occurs in `text` as a whole identifier.
pub fn mentions(text: &str, word: &str) -> bool {
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_word_char) && !text[at + word.len()..].starts_with(is_word_char))
}

/// Matches `name` against a pattern in which `*` stands for any run of characters.
pub fn glob_matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let Some(mut rest) = name.strip_prefix(head) else { return false };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_offset_is_on_a_line() {
        let file = SourceFile::new("a.cc", "é\r\né\n".into());
        assert_eq!([0, 1, 3, 4, 5, 7, 99].map(|offset| file.line(offset)), [1, 1, 1, 2, 2, 3, 3]);
        assert_eq!(file.whole_lines(Span::new(1, 6)), Span::new(0, 7));
        assert_eq!(file.whole_lines(Span::new(99, 99)), Span::new(7, 7));
    }

    #[test]
    fn inserted_lines_take_the_local_ending() {
        let file = SourceFile::new("a.cc", "a\r\nb\r\nc\nd\n".into());
        let edits = [Edit::insert(3, "x\n".into()), Edit::insert(8, "y\n".into())];
        assert_eq!(file.edited(&edits).text, "a\r\nx\r\nb\r\nc\ny\nd\n");
    }

    #[test]
    fn source_cannot_close_its_fence() {
        assert_eq!(fenced("", "a\n````\nb\n"), "`````\na\n````\nb\n`````");
    }

    #[test]
    fn globs() {
        assert!(glob_matches("AT_*", "AT_X") && glob_matches("*check*", "a_check") && glob_matches("a*b*c", "abc"));
        assert!(!glob_matches("a*a", "a") && !glob_matches("*_test", "attest") && !glob_matches("a", "ab"));
    }
}
