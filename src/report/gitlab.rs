//! GitLab's Code Quality report.

use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::{Report, printable_line, wording};
use crate::base::finding::Confidence;
use crate::base::source::sha256_hex;

pub fn render(report: &Report) -> Value {
    let mut seen = FxHashSet::default();
    let mut issue = |name: &str,
                     mut fingerprint: String,
                     severity: &str,
                     description: String,
                     path: &str,
                     line: usize| {
        // GitLab shows equal fingerprints once, and a range of commits can introduce the same finding twice.
        while !seen.insert(fingerprint.clone()) {
            fingerprint = sha256_hex(fingerprint.as_bytes());
        }
        let location = json!({"path": path, "lines": {"begin": line}});
        json!({"check_name": name, "description": description, "fingerprint": fingerprint, "severity": severity, "location": location})
    };
    let mut issues = vec![];
    for (_, finding, blocks) in report.open() {
        let severity = match finding.confidence {
            _ if blocks => "critical",
            Confidence::High => "major",
            Confidence::Medium => "minor",
            Confidence::Low => "info",
        };
        issues.push(issue(
            finding.rule,
            finding.fingerprint(),
            severity,
            wording::headline(finding),
            &finding.at.file.path,
            finding.at.line(),
        ));
    }
    for skipped in report.unreviewed() {
        let fingerprint = sha256_hex(skipped.path.as_bytes());
        issues.push(issue(
            "incomplete",
            fingerprint,
            "major",
            printable_line(&skipped.reason),
            &skipped.path,
            skipped.line.unwrap_or(1),
        ));
    }
    issues.into()
}
