//! Code in the text report: source lines with marks under them, and diffs.

use std::fmt::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};

use super::{printable, printable_line};
use crate::base::source::{SourceFile, Span};

const LINE_NUMBER_WIDTH: usize = 5;
const MAX_COLUMNS: usize = 160;
/// A longer mark is cut, because the renderer fails to shorten a line whose long mark covers wide characters.
const MAX_MARK_BYTES: usize = 120;

/// A place to underline. Of a place that has several lines, only the first is shown.
pub struct Mark {
    pub span: Span,
    pub label: String,
    pub is_primary: bool,
}

/// The lines of `file` that have `marks`, with the primary mark in `style`.
///
/// The caller writes the path. The renderer would start the line of a second file with `:::`, and GitHub's runner
/// reads a line that starts with `::` as a command.
pub fn excerpt(file: &SourceFile, mut marks: Vec<Mark>, style: Style) -> String {
    marks.sort_by_key(|mark| mark.span);
    // The renderer cuts all lines at the same columns, and keeps everything between the outermost marks.
    let has_long_line = marks.iter().map(|mark| first_line(file, mark)).any(|line| line.end - line.start > MAX_COLUMNS);
    marks.chunk_by(|_, _| !has_long_line).map(|marks| render(file, marks, style)).collect()
}

fn first_line(file: &SourceFile, mark: &Mark) -> Span {
    file.whole_lines(Span::new(mark.span.start, mark.span.start))
}

/// There is at least one mark, and they are in order.
fn render(file: &SourceFile, marks: &[Mark], style: Style) -> String {
    let (start, last) = (first_line(file, &marks[0]).start, first_line(file, &marks[marks.len() - 1]));
    // Escaping changes the length of text, so positions are measured in the escaped text.
    let escaped_until =
        |end: usize| printable(file.slice(Span::new(start, file.text.floor_char_boundary(end)))).replace('\t', "    ");
    let source = escaped_until(last.end);
    let annotation = |mark: &Mark| {
        let from = escaped_until(mark.span.start).len();
        let to = escaped_until(mark.span.end.min(first_line(file, mark).end)).trim_end().len();
        let kind = if mark.is_primary { AnnotationKind::Primary } else { AnnotationKind::Context };
        let label = Some(printable_line(&mark.label)).filter(|label| !label.is_empty());
        kind.span(source.floor_char_boundary(from)..source.floor_char_boundary(to.clamp(from, from + MAX_MARK_BYTES)))
            .label(label)
    };
    let snippet = Snippet::source(&source).line_start(file.line(start)).annotations(marks.iter().map(annotation));
    let renderer = Renderer::styled().term_width(MAX_COLUMNS).error(style).context(AnsiColor::Cyan.on_default());
    let rendered = renderer.render(&[Group::with_level(Level::ERROR).element(snippet)]);
    // The first line is an empty gutter. The margin lines the others up with the rest of the report.
    let margin = LINE_NUMBER_WIDTH.saturating_sub(file.line(last.start).to_string().len());
    rendered.lines().skip(1).map(|line| format!("{:margin$}{line}\n", "")).collect()
}

/// At most `limit` lines of a diff, behind a gutter.
pub fn diff(text: &str, limit: usize) -> String {
    let (text, mut out) = (printable(text), String::new());
    let lines = || text.lines().filter(|line| limit == usize::MAX || !line.starts_with("@@"));
    for line in lines().take(limit) {
        let style = match line.chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        let _ = writeln!(out, "      | {style}{}{style:#}", line.trim_end());
    }
    out + if lines().count() > limit { "      | …\n" } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Marks the first occurrence of each word. The first word is the primary one.
    fn marked(file: &SourceFile, words: &[&str]) -> String {
        let mark = |(at, word): (usize, &&str)| {
            let start = file.text.find(word).unwrap();
            Mark { span: Span::new(start, start + word.len()), label: format!("label {at}"), is_primary: at == 0 }
        };
        let styled = excerpt(file, words.iter().enumerate().map(mark).collect(), Style::new());
        anstream::adapter::strip_str(&styled).to_string()
    }

    fn file(text: &str) -> SourceFile {
        SourceFile::new("a.cc", text.into())
    }

    #[test]
    fn marks_stay_under_their_code() {
        let mut fragment = file("check(a);\nb;\nc;\nd;\nuse(a,\n    e);\n");
        fragment.fragment_offset = Some(97);
        let long = format!("{}first{}second{}\n", "a + ".repeat(500), " + b".repeat(500), " + c".repeat(500));
        let excerpts = [
            marked(&file("\u{feff}\tf(\"宽字符\",\tx / y);\r\n"), &["x / y", "f"]),
            marked(&file("/* \x1b[2J \u{9b} \u{202e} ##[error] \r */ x / y\n"), &["x / y"]),
            marked(&fragment, &["use(a,\n    e)", "check(a)"]),
            marked(&file(&long), &["second", "first"]),
            marked(&file(&long), &[&long]),
        ];
        insta::assert_snapshot!(excerpts.join("\n"));
    }

    #[test]
    fn any_text_gives_short_lines_that_no_runner_obeys() {
        let (long, spaces) = ("宽é".repeat(150), " ".repeat(200));
        let pieces = [
            "x", " ", "\t", "\n", "\r\n", "\r", "::", "#", "[", "宽", "\u{301}", "\u{200d}", "\u{feff}", "\u{202e}",
            "\u{85}", "\x1b", &long, &spaces,
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1500 {
            let file = file(&(0..random.usize(..16)).map(|_| random.choice(pieces).unwrap()).collect::<String>());
            let mark = |at| {
                let [a, b] = [(); 2].map(|()| random.usize(..=file.text.len()));
                Mark { span: Span::new(a.min(b), a.max(b)), label: "a\n::b".into(), is_primary: at == 0 }
            };
            let styled = excerpt(&file, (0..3).map(mark).collect(), Style::new());
            let shown = anstream::adapter::strip_str(&styled).to_string();
            let is_safe = |line: &str| !line.trim_start().starts_with("::") && printable(line) == line;
            let is_short = |line: &str| line.chars().count() < 4 * MAX_COLUMNS;
            assert!(shown.lines().all(|line| is_safe(line) && is_short(line)), "{:?}\n{shown}", file.text);
        }
    }
}
