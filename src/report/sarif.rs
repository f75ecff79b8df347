//! SARIF 2.1.0, within the limits of GitHub's code scanning.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::line_hash::line_hashes;
use super::{Report, printable, wording};
use crate::base::finding::{Confidence, Finding, Related};
use crate::base::source::SourceFile;
use crate::rules::{self, Rule};

const MAX_RESULTS: usize = 25_000;
const ESCAPED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Escapes what SARIF would read as a link or as a placeholder.
fn message(text: &str) -> Value {
    let linkless = printable(text).replace("](", "] (");
    let is_placeholder = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    let text = if linkless.split('{').skip(1).any(is_placeholder) {
        linkless.replace('{', "{{").replace('}', "}}")
    } else {
        linkless
    };
    json!({"text": text})
}

fn artifact(path: &str) -> Value {
    json!({"uri": utf8_percent_encode(path, ESCAPED_IN_A_PATH).to_string(), "uriBaseId": "%SRCROOT%"})
}

fn location(path: &str, line: usize) -> Value {
    json!({"physicalLocation": {"artifactLocation": artifact(path), "region": {"startLine": line}}})
}

fn rule(rule: &Rule) -> Value {
    let summary = json!({"text": rule.summary});
    json!({"id": rule.id, "shortDescription": summary, "fullDescription": summary, "help": {"text": rule.page}})
}

/// The line hashes of each version of a file that has been met.
type LineHashes = FxHashMap<*const SourceFile, Vec<String>>;

fn fingerprints(finding: &Finding, known: &mut LineHashes) -> Value {
    let (file, mut all) = (&*finding.at.file, json!({"tensorguard/v1": finding.fingerprint()}));
    // A hunk does not show enough of its file. `upload-sarif` then computes the hash from the checkout.
    if file.fragment_offset.is_none() {
        // It reads every file as UTF-8.
        let hash = || line_hashes(&String::from_utf8_lossy(&file.to_bytes().unwrap_or_default()));
        if let Some(hash) = known.entry(file).or_insert_with(hash).get(finding.at.line() - 1) {
            all["primaryLocationLineHash"] = json!(hash);
        }
    }
    all
}

fn result(&(finding, blocks): &(&Finding, bool), line_hashes: &mut LineHashes) -> Value {
    let level = match finding.confidence {
        _ if blocks => "error",
        Confidence::Low => "note",
        _ => "warning",
    };
    let related = |(id, related): (usize, &Related)| {
        let mut place = location(&related.at.file.path, related.at.line());
        (place["id"], place["message"]) = (json!(id + 1), message(&related.note));
        place
    };
    let fix = wording::replacement(finding).zip(wording::patch_state(finding, false)).map(
        |((first, last, text), (name, _))| {
            // With no columns, a region excludes the line ending of its last line.
            let inserted = json!({"text": text.trim_end_matches(['\r', '\n'])});
            let replacement =
                json!({"deletedRegion": {"startLine": first, "endLine": last}, "insertedContent": inserted});
            let change = json!({"artifactLocation": artifact(&finding.at.file.path), "replacements": [replacement]});
            json!({"description": {"text": format!("checked {name}")}, "artifactChanges": [change]})
        },
    );
    json!({
        "ruleId": finding.rule,
        "ruleIndex": rules::all().position(|rule| rule.id == finding.rule),
        "level": level,
        "message": message(&wording::explanation(finding)),
        "locations": [location(&finding.at.file.path, finding.at.line())],
        "relatedLocations": finding.related.iter().enumerate().map(related).collect::<Value>(),
        "partialFingerprints": fingerprints(finding, line_hashes),
        "fixes": Vec::from_iter(fix),
        "properties": {"confidence": finding.confidence, "status": finding.status, "origin": finding.origin, "commit": finding.commit},
    })
}

pub fn render(report: &Report) -> Value {
    let (open, mut line_hashes) = (report.ranked(), LineHashes::default());
    let skipped = report.review.skipped.iter().map(|skipped| {
        let level = if skipped.incomplete { "error" } else { "note" };
        json!({"level": level, "message": message(&skipped.reason), "locations": [location(&skipped.path, skipped.line.unwrap_or(1))]})
    });
    let cut = (open.len() > MAX_RESULTS)
        .then(|| format!("only the gravest {MAX_RESULTS} of {} findings are listed", open.len()));
    let notes = [report.verdict()].into_iter().chain(cut).chain(report.review.notes.clone());
    let notes = notes.map(|note| json!({"level": "note", "message": message(note.trim_end())}));
    json!({
        "version": "2.1.0",
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "runs": [{
            "tool": {"driver": {"name": "TensorGuard", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules::all().map(rule).collect::<Vec<_>>()}},
            "invocations": [{
                "executionSuccessful": !report.review.is_incomplete(),
                "exitCode": report.exit_status(),
                "toolExecutionNotifications": notes.chain(skipped).collect::<Value>(),
            }],
            "results": open.iter().take(MAX_RESULTS).map(|open| result(open, &mut line_hashes)).collect::<Value>(),
        }],
    })
}
