//! The checked fixes as one patch.

use std::collections::BTreeMap;

use super::Report;
use crate::base::text::Encoding;

pub fn render(report: &Report) -> String {
    let mut fixes = crate::repair::by_file(report.open().map(|(index, finding, _)| (index, finding)));
    // git treats UTF-16 as binary. If a range has several versions of a file, only a fix to the last can apply.
    fixes.retain(|fix| !matches!(fix.file.encoding, Encoding::Utf16 { .. }));
    fixes.sort_by_key(|fix| fix.findings[0]);
    let last: BTreeMap<&str, _> = fixes.iter().map(|fix| (fix.file.path.as_str(), fix)).collect();
    let is_by_model = |index: &usize| report.review.findings[*index].fix.as_ref().is_some_and(|fix| fix.by_model);
    let has_model = last.values().any(|fix| fix.findings.iter().any(is_by_model));
    let label =
        if has_model { "Some of these fixes were written by a model, and checked by the analysis.\n\n" } else { "" };
    label.to_owned() + &last.values().map(|fix| fix.file.diff(&fix.edits)).collect::<String>()
}
