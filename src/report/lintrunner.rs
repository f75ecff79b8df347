//! lintrunner's protocol. Any message fails its run, so only blocking findings are written.

use serde_json::{Value, json};

use super::{Report, printable_line, wording};
use crate::base::error::Error;
use crate::base::finding::Finding;
use crate::base::text::Encoding;

fn message(place: Option<(&str, usize)>, name: &str, description: &str) -> Value {
    let (path, line) = place.unzip();
    json!({"path": path, "line": line, "char": null, "code": "TENSORGUARD", "severity": "error", "name": name,
        "original": null, "replacement": null, "description": description})
}

fn about(findings: &[&Finding]) -> Value {
    let describe = |finding: &&Finding| {
        let by_model = if finding.fix.as_ref().is_some_and(|fix| fix.by_model) {
            "\nits patch was written by a model"
        } else {
            ""
        };
        format!("line {}: {}{by_model}", finding.at.line(), wording::explanation(finding))
    };
    let (first, descriptions) = (findings[0], findings.iter().map(describe).collect::<Vec<_>>());
    message(Some((&first.at.file.path, first.at.line())), first.rule, &descriptions.join("\n\n"))
}

pub fn render(report: &Report) -> String {
    let blocking = || report.open().filter(|(.., blocks)| *blocks).map(|(index, finding, _)| (index, finding));
    // lintrunner accepts one replacement for each file, so it must hold all the file's fixes.
    let fixes = crate::repair::by_file(blocking().filter(|(_, finding)| finding.at.file.encoding == Encoding::Utf8));
    let fixed = fixes.iter().map(|fix| {
        let mut message = about(&fix.findings.iter().map(|index| &report.review.findings[*index]).collect::<Vec<_>>());
        (message["original"], message["replacement"]) = (json!(fix.file.text), json!(fix.file.edited(&fix.edits).text));
        message
    });
    let others = blocking()
        .filter(|(index, _)| fixes.iter().all(|fix| !fix.findings.contains(index)))
        .map(|(_, finding)| about(&[finding]));
    let unreviewed = report.unreviewed().filter(|_| !report.allow_incomplete);
    let unreviewed = unreviewed.map(|skipped| {
        message(Some((&skipped.path, skipped.line.unwrap_or(1))), "incomplete", &printable_line(&skipped.reason))
    });
    fixed.chain(others).chain(unreviewed).map(|message| format!("{message}\n")).collect()
}

pub fn failure(error: &Error) -> String {
    format!("{}\n", message(None, "command-failed", &printable_line(&error.one_line())))
}
