//! Findings as a compiler would print them.

use std::fmt::Write;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};

pub use super::excerpt::diff;
use super::excerpt::{Mark, excerpt};
pub use super::wording::citation;
use super::{Report, plural, printable_line, wording};
use crate::base::finding::{Confidence, Finding, Location, Related, Status};

const BOLD: Style = Style::new().bold();
const PRECEDENT_LINES: usize = 10;
const PARTIAL_FUNCTIONS_LISTED: usize = 5;

pub fn render(report: &Report) -> String {
    let mut out = String::new();
    for (index, finding) in report.review.findings.iter().enumerate() {
        out += &diagnostic(finding, report.applied.contains(&index));
        out.push('\n');
    }
    out.extend(report.reproduction.iter().map(super::reproduction::tests));
    out + &skipped_and_notes(report) + &report.tally() + &summary(report)
}

fn place(at: &Location) -> String {
    printable_line(&format!("{}:{}", at.file.path, at.line()))
}

fn field(name: &str, text: &str) -> String {
    format!("      = {BOLD}{name}{BOLD:#}: {}\n", printable_line(text))
}

/// The code of a finding with the related places in the same file, and then each related place in another file.
fn excerpts(finding: &Finding, style: Style) -> String {
    let (beside, elsewhere): (Vec<&Related>, Vec<&Related>) =
        finding.related.iter().partition(|related| Arc::ptr_eq(&related.at.file, &finding.at.file));
    let secondary = |related: &Related| Mark { span: related.at.span, label: related.note.clone(), is_primary: false };
    let label = finding.condition.as_ref().map_or(String::new(), |condition| format!("needs {condition}"));
    let primary = Mark { span: finding.at.span, label, is_primary: true };
    let mut out = excerpt(&finding.at.file, beside.into_iter().map(secondary).chain([primary]).collect(), style);
    for related in elsewhere {
        out += &format!("     --> {}\n", place(&related.at));
        out += &excerpt(&related.at.file, vec![secondary(related)], style);
    }
    out
}

fn diagnostic(finding: &Finding, applied: bool) -> String {
    let style = match finding.confidence {
        Confidence::High => AnsiColor::Red,
        Confidence::Medium => AnsiColor::Yellow,
        Confidence::Low => AnsiColor::White,
    };
    let style = style.on_default().bold();
    let message = wording::headline(finding);
    let mut out = format!("{style}{}[{}]{style:#}: {BOLD}{message}{BOLD:#}\n", finding.confidence, finding.rule);
    let commit = finding.commit.as_ref().map_or(String::new(), |commit| match finding.status {
        Status::Preexisting => format!(", there before {commit:.10}"),
        status => format!(", {status} by {commit:.10}"),
    });
    let status =
        if finding.commit.is_none() && finding.status == Status::Fixed { ", fixed by this change" } else { "" };
    let _ = writeln!(out, "     --> {} in {}{commit}{status}", place(&finding.at), printable_line(&finding.function));
    out += &excerpts(finding, style);
    out.extend(wording::fields(finding).iter().map(|(name, text)| field(name, text)));
    if let Some((name, test)) = wording::test(finding) {
        out += &(field(&name, "") + &diff(test, usize::MAX));
    }
    if let Some(precedent) = finding.precedents.first() {
        out += &field("precedent", &citation(precedent));
        out += &diff(&precedent.diff, PRECEDENT_LINES);
    }
    if let Some((fix, (name, state))) = finding.fix.as_ref().zip(wording::patch_state(finding, applied)) {
        out += &field(&name, state);
        let tests: Vec<String> = fix.verified.iter().map(|test| test.to_string().replace('_', " ")).collect();
        out.extend((tests.len() > 1).then(|| field("verified", &tests.join(", "))));
        out.extend(fix.caveat.as_deref().map(|caveat| field("caveat", caveat)));
        out += &diff(fix.diff.splitn(3, '\n').last().unwrap_or(""), usize::MAX);
    }
    out
}

/// What was not reviewed. All that makes the review incomplete is listed, but only a few partly read functions.
fn skipped_and_notes(report: &Report) -> String {
    let (incomplete, partial): (Vec<_>, Vec<_>) = report.review.skipped.iter().partition(|skipped| skipped.incomplete);
    let mut out = String::new();
    for skipped in incomplete.iter().chain(partial.iter().take(PARTIAL_FUNCTIONS_LISTED)) {
        let line = skipped.line.map_or(String::new(), |line| format!(":{line}"));
        let label = if skipped.incomplete { "incomplete" } else { "partial" };
        let _ = writeln!(
            out,
            "{BOLD}{label}{BOLD:#}: {}",
            printable_line(&format!("{}{line}: {}", skipped.path, skipped.reason))
        );
    }
    if partial.len() > PARTIAL_FUNCTIONS_LISTED {
        let _ = writeln!(
            out,
            "{BOLD}partial{BOLD:#}: {} more; --format json lists them",
            partial.len() - PARTIAL_FUNCTIONS_LISTED
        );
    }
    report.review.notes.iter().fold(out, |out, note| format!("{out}{BOLD}note{BOLD:#}: {}\n", printable_line(note)))
}

impl Report {
    /// What was reviewed and with what result, without colours.
    pub fn verdict(&self) -> String {
        anstream::adapter::strip_str(&summary(self)).to_string()
    }
}

fn summary(report: &Report) -> String {
    if let Some(reproduction) = &report.reproduction {
        let usage = report.usage.map_or(String::new(), |usage| format!("{usage}\n"));
        return usage + &super::reproduction::summary(report, reproduction);
    }
    let (review, coverage) = (&report.review, report.review.coverage);
    let unseen = [
        (coverage.left_out, "left out as tests, vendored, generated or excluded"),
        (coverage.not_source, "not C++, CUDA or Python"),
    ];
    let unseen: String = unseen
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, why)| format!("; {} {why}", plural(*count, "file")))
        .collect();
    let subject = printable_line(&report.subject);
    let functions = plural(coverage.functions, if coverage.changes > 0 { "changed function" } else { "function" });
    let scope = match coverage.files {
        0 => format!("Nothing was reviewed in {subject}{unseen}."),
        files => format!("Reviewed {subject}: {functions} in {}{unseen}.", plural(files, "file")),
    };
    let levels =
        [Confidence::High, Confidence::Medium, Confidence::Low].into_iter().filter(|level| report.count(*level) > 0);
    let levels: Vec<String> = levels.map(|level| format!("{} {level}", report.count(level))).collect();
    let mut parts = vec![];
    match review.findings.len() {
        0 if review.is_incomplete() || coverage.files == 0 => {}
        0 => parts.push("No findings".to_owned()),
        count => {
            parts.push(format!("{} ({}), {} blocking", plural(count, "finding"), levels.join(", "), report.blocking()))
        }
    }
    let undecided: usize = review.undecided.values().sum();
    if let Some(result) = parts.last_mut().filter(|_| undecided > 0) {
        *result += &format!("; {} could not be decided (see --verbose)", plural(undecided, "use"));
    }
    parts.extend((!report.applied.is_empty()).then(|| format!("{} fixed", report.applied.len())));
    parts
        .extend((!review.suppressed.is_empty()).then(|| format!("{} suppressed by comments", review.suppressed.len())));
    parts.extend((review.baselined > 0).then(|| format!("{} in the baseline", review.baselined)));
    parts.extend((review.hidden > 0).then(|| format!("{} below --min-confidence", review.hidden)));
    let dropped = review.dropped_claims.len();
    parts.extend((dropped > 0).then(|| format!("The judge dropped {} of the model", plural(dropped, "claim"))));
    parts.extend(review.is_incomplete().then(|| "The review is INCOMPLETE".to_owned()));
    let is_doubted = |finding: &Finding| {
        report.fail_on.is_some_and(|level| finding.confidence < level && finding.undoubted_confidence() >= level)
    };
    if !report.trusts_model && review.findings.iter().any(is_doubted) {
        parts.push("A model's doubt does not stop a finding from blocking without --trust-model".to_owned());
    }
    let scope = report.usage.map_or(scope.clone(), |usage| format!("{usage}\n{scope}"));
    let verdict: Vec<String> = parts.iter().map(|part| format!("{part}.")).collect();
    if verdict.is_empty() { format!("{scope}\n") } else { format!("{scope}\n{BOLD}{}{BOLD:#}\n", verdict.join(" ")) }
}
