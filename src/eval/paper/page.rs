//! The page in which to read each patch beside the developer's.

use serde_json::{Value, json};

use super::repair::{Attempt, Verdict};
use super::results::Results;
use crate::base::error::{Explain, Result};
use crate::report::printable;

const TEMPLATE: &str = include_str!("page.html.hbs");

fn diff(before: &str, after: &str) -> Value {
    let after = format!("{}\n", after.trim_end());
    let line = |change: similar::Change<&str>| {
        let kind = match change.tag() {
            similar::ChangeTag::Insert => "added",
            similar::ChangeTag::Delete => "removed",
            similar::ChangeTag::Equal => "kept",
        };
        json!({"kind": kind, "text": format!("{}{}", change.tag(), printable(change.value().trim_end()))})
    };
    similar::TextDiff::from_lines(format!("{}\n", before.trim_end()).as_str(), after.as_str())
        .iter_all_changes()
        .map(line)
        .collect()
}

fn entry(repairer: &str, attempt: &Attempt) -> Option<Value> {
    let (change, patched) = (attempt.change, attempt.patched.as_ref().ok()?.as_ref()?);
    Some(json!({
        "author": repairer,
        "label": if change.is_buggy { "buggy" } else { "clean" },
        "place": printable(&format!("{} {:.10} {}", change.library, change.commit, change.path)),
        "subject": printable(change.message.lines().next().unwrap_or("")),
        "root_cause": attempt.root_cause.as_deref().map(printable),
        "developer": diff(&change.before(), &change.after()),
        "ours": diff(&change.before(), patched),
    }))
}

pub fn render(results: &Results) -> Result<String> {
    let by_model = format!("the model {}", results.model.as_deref().unwrap_or(""));
    let group = |verdict: Verdict| {
        let mut entries = vec![];
        for (name, attempts) in &results.repairs {
            let own = attempts.iter().filter(|attempt| attempt.verdict == verdict);
            entries.extend(
                own.filter_map(|attempt| entry(if *name == "analysis" { "the analysis" } else { &by_model }, attempt)),
            );
        }
        json!({"title": verdict.label(), "id": verdict, "count": entries.len(), "entries": entries})
    };
    let data = json!({"groups": ([Verdict::NeedsReading, Verdict::SameCondition, Verdict::Equal].map(group)), "notes": results.notes});
    handlebars::Handlebars::new().render_template(TEMPLATE, &data).explain("cannot write the page", "report this fault")
}
