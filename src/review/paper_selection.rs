//! The paper's selection of checker-related changes.

use super::case::Analysed;
use crate::base::error::{Error, Result};
use crate::change::Change;

/// Each of the paper's keywords contains one of these.
const STEMS: [&str; 9] = [
    "check",
    "valida",
    "valid range",
    "invalid input",
    "boundary",
    "within range",
    "edge case",
    "handle the case",
    "adding a condition",
];
const MAX_FILES: usize = 10;
const MAX_CHANGED_LINES: usize = 15;
/// As in git's diffs, which the paper's hunks come from.
const CONTEXT_LINES: usize = 3;

/// Drops the commits that the paper would not look at, and counts them.
pub fn keep_commits(changes: &mut Vec<Change>) -> Result<usize> {
    if changes.iter().any(|change| change.commit.is_none()) {
        return Err(Error::new(
            "--checker-related goes by commit messages, and this change has none",
            "name a commit or a range A..B, or pass -n",
        ));
    }
    let is_selected = |change: &Change| {
        let message = change
            .commit
            .as_ref()
            .map(|commit| crate::base::source::one_line(&commit.message).to_lowercase())
            .unwrap_or_default();
        change.files.len() <= MAX_FILES && STEMS.iter().any(|stem| message.contains(stem))
    };
    Ok(changes.extract_if(.., |change| !is_selected(change)).count())
}

/// Keeps the functions that a small hunk touches.
pub fn keep_small_hunks(analysed: &mut Analysed) {
    for case in &mut analysed.cases {
        let old = case.previous.as_ref().map_or("", |previous| &previous.target().file.text);
        let diff = similar::TextDiff::from_lines(old, &case.program.target().file.text);
        let small = |hunk: Vec<similar::DiffOp>| {
            let changed: Vec<_> = hunk.iter().filter(|op| op.tag() != similar::DiffTag::Equal).collect();
            let count: usize = changed.iter().map(|op| op.old_range().len() + op.new_range().len()).sum();
            let (first, last) = (changed.first()?.new_range(), changed.last()?.new_range().end);
            // A deletion lies between two lines, and may belong to the function of either.
            let (first, last) = if first.is_empty() { (first.start, last + 1) } else { (first.start + 1, last) };
            (count <= MAX_CHANGED_LINES).then_some(first..=last)
        };
        let ranges: Vec<_> = diff.grouped_ops(CONTEXT_LINES).into_iter().filter_map(small).collect();
        case.keep_functions(&ranges);
    }
    analysed.coverage.functions = analysed.cases.iter().map(|case| case.functions.len()).sum();
}
