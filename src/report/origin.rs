//! The commits that a bug may have come from.

use serde_json::{Value, json};

use super::{plural, printable_line};
use crate::change::Commit;
use crate::history::{Origin, days_between};

pub fn describe(origin: &Origin, fix: &Commit) -> Value {
    json!({
        "commit": origin.commit.id, "path": origin.path, "line": origin.line, "function": origin.function, "code": origin.code,
        "date": origin.commit.date(), "subject": origin.commit.subject(), "days": days_between(&origin.commit, fix),
        "reason": origin.reason, "explanation": origin.reason.in_words(), "bulk_import": origin.is_bulk_import,
        "from": {"path": origin.from.0, "line": origin.from.1},
    })
}

pub fn render(origins: &[Origin], fix: &Commit) -> (String, Value) {
    let paragraph = |(rank, origin): (usize, &Origin)| {
        let Origin { commit, path, line, code, .. } = origin;
        let bulk = if origin.is_bulk_import { "; it is a bulk import, so the bug may be older" } else { "" };
        let lines = [
            format!(
                "{rank}. {:.10} ({}, {} before the fix) {}",
                commit.id,
                commit.date(),
                plural(days_between(commit, fix) as usize, "day"),
                commit.subject()
            ),
            format!("   {}{bulk}", origin.reason.in_words()),
            format!("   {path}:{line}: {code}"),
        ];
        lines.map(|line| printable_line(&line) + "\n").concat()
    };
    let text = match origins {
        [] => format!(
            "No origin: {:.10} changes no earlier code, and adds nothing to a function that was there.\n",
            fix.id
        ),
        _ => (1..).zip(origins).map(paragraph).collect(),
    };
    (
        text,
        json!({"version": 1, "fix": fix.id, "origins": origins.iter().map(|origin| describe(origin, fix)).collect::<Value>()}),
    )
}
