//! reviewdog's diagnostic format.

use serde_json::{Value, json};

use super::markdown::inline;
use super::{Report, wording};
use crate::base::finding::{Confidence, Finding, Related};

fn location(path: &str, line: usize) -> Value {
    json!({"path": path, "range": {"start": {"line": line}}})
}

fn diagnostic((_, finding, blocks): (usize, &Finding, bool)) -> Value {
    let severity = match finding.confidence {
        _ if blocks => "ERROR",
        Confidence::Low => "INFO",
        _ => "WARNING",
    };
    // With no columns, a range covers whole lines.
    let suggestion = wording::replacement(finding).map(|(first, last, text)| {
        json!({"range": {"start": {"line": first}, "end": {"line": last}}, "text": text.trim_end_matches(['\r', '\n'])})
    });
    let related = |related: &Related| json!({"message": inline(&related.note), "location": location(&related.at.file.path, related.at.line())});
    // reviewdog posts a message as Markdown.
    let mut lines: Vec<String> = wording::explanation(finding).lines().map(inline).collect();
    lines.extend(
        wording::patch_state(finding, false)
            .filter(|_| suggestion.is_some())
            .map(|(name, _)| format!("{name}: checked")),
    );
    json!({
        "message": lines.join("\n\n"),
        "location": location(&finding.at.file.path, finding.at.line()),
        "severity": severity,
        "code": {"value": finding.rule},
        "suggestions": Vec::from_iter(suggestion),
        "related_locations": finding.related.iter().map(related).collect::<Value>(),
    })
}

pub fn render(report: &Report) -> Value {
    let severity = if report.allow_incomplete { "WARNING" } else { "ERROR" };
    let skipped = report.unreviewed().map(|skipped| {
        let location = location(&skipped.path, skipped.line.unwrap_or(1));
        json!({"message": inline(&skipped.reason), "location": location, "severity": severity, "code": {"value": "incomplete"}})
    });
    json!({"source": {"name": "tensorguard"}, "diagnostics": report.open().map(diagnostic).chain(skipped).collect::<Value>()})
}
