//! Makes text from a repository safe to print on a terminal or in the log of a CI job.

/// `text` without the characters that move a terminal's cursor or reorder what it shows.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| {
        c.is_control() && !"\n\t".contains(c) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n")
        .replace('\u{feff}', "")
        // GitHub's runner obeys this anywhere in a line.
        .replace("##[", "## [")
        .chars()
        .map(|c| if is_unsafe(c) { '\u{fffd}' } else { c })
        .collect()
}

/// Like `printable`, but on one line, because a CI runner obeys commands at the start of a line.
pub fn printable_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}
