//! Shortens and compares the messages with which tests fail.

use crate::base::source::{identifiers, one_line, shorten};

const ABBREVIATED_CHARS: usize = 240;
/// The other words that bug reports use for each kind of crash.
const SYNONYMS: [(&str, &[&str]); 5] = [
    ("sigsegv", &["segfault", "segmentation"]),
    ("sigfpe", &["floating point exception", "floating-point exception", "division by zero"]),
    ("sigabrt", &["abort", "check fail", "check-fail"]),
    ("sigbus", &["bus error"]),
    ("internal assert", &["internal_assert"]),
];
/// A message counts as quoted if the report has this many of its words in a row.
const QUOTED_WORDS: usize = 4;

/// The start of a message, on one line.
pub fn abbreviate(message: &str) -> String {
    shorten(&one_line(message), ABBREVIATED_CHARS)
}

/// A failure's first line, without the numbers and paths that differ between runs and between inputs.
pub fn normalised(message: &str) -> String {
    let words =
        message.lines().next().unwrap_or("").split_whitespace().map(|word| if word.contains('/') { "" } else { word });
    words.flat_map(identifiers).collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Whether `report` names the signal in `message`, or quotes part of `message`.
pub fn is_mentioned_in(message: &str, report: &str) -> bool {
    let (message, report_words) = (normalised(message), normalised(&report.replace('\n', " ")));
    let report = report.to_lowercase();
    let is_named = |(name, others): &(&str, &[&str])| {
        message.contains(name) && others.iter().chain([name]).any(|word| report.contains(word))
    };
    // The first word is the type of the exception, which nearly every error shares.
    let words: Vec<&str> = message.split(' ').skip(1).collect();
    let is_quoted = words.len() > 1
        && words.windows(QUOTED_WORDS.min(words.len())).any(|run| report_words.contains(&run.join(" ")));
    is_quoted || SYNONYMS.iter().any(is_named)
}
