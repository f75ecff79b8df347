//! Source lines with carets under the part that matters.

use anstyle::{AnsiColor, Style};

use super::printable_line;
use crate::base::finding::Location;
use crate::base::source::{Span, shorten};

const GUTTER: Style = AnsiColor::Blue.on_default().bold();
const MAX_COLUMNS: usize = 160;

fn shown(text: &str) -> String {
    printable_line(text).replace('\t', "    ")
}

/// The first line of `at`, with `mark` under it and `label` after that.
pub fn excerpt(at: &Location, mark: char, style: Style, label: &str) -> String {
    let line = at.file.whole_lines(Span::new(at.span.start, at.span.start));
    let before = shown(at.file.slice(Span::new(line.start, at.span.start)));
    let own = shown(at.file.slice(Span::new(at.span.start, at.span.end.min(line.end))).trim_end());
    // On a very long line, the part that matters must stay in view.
    let cut = if before.chars().count() > MAX_COLUMNS - 40 { before.chars().count() - 40 } else { 0 };
    let code = shorten(&shown(at.file.slice(line).trim_end()).chars().skip(cut).collect::<String>(), MAX_COLUMNS);
    let indent = before.chars().count() - cut;
    let marks = mark.to_string().repeat(own.chars().count().clamp(1, MAX_COLUMNS - indent));
    let label = format!("{marks} {}", printable_line(label));
    format!(
        "{GUTTER}{:>5} |{GUTTER:#} {code}\n{GUTTER}      |{GUTTER:#} {:indent$}{style}{}{style:#}\n",
        at.line(),
        "",
        label.trim_end()
    )
}
