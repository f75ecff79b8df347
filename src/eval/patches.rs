//! The patches of a tree: how many are checked, how they fare on a build, and whether fixing comes to an end.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::error::Result;
use crate::base::finding::{Confidence, Finding, Verification};
use crate::change::tree::{Overlay, Tree};
use crate::repair::by_file;
use crate::reproduce::{Ending, PatchTest, PatchTester};
use crate::review::Reviewer;

fn is_checked(finding: &&Finding) -> bool {
    finding.fix.as_ref().is_some_and(|fix| fix.checked)
}

fn place(finding: &Finding, why: &str) -> Value {
    let diff = finding.fix.as_ref().map(|fix| &fix.diff);
    json!({"path": finding.at.file.path, "line": finding.at.line(), "rule": finding.rule, "why": why, "diff": diff})
}

/// The patches that a second `--fix` would apply.
fn second_fix(reviewer: &Reviewer, tree: Arc<dyn Tree>, paths: &[String], first: &[Finding]) -> Result<Vec<Value>> {
    let fixes = by_file(first.iter().enumerate());
    let files = fixes.iter().filter_map(|fix| Some((fix.file.path.clone(), fix.file.edited(&fix.edits).to_bytes()?)));
    let again = reviewer.audit(Arc::new(Overlay { files: files.collect(), base: Some(tree) }), paths)?;
    Ok(again.findings.iter().filter(is_checked).map(|finding| place(finding, &finding.message)).collect())
}

pub fn run(
    tree: Arc<dyn Tree>,
    paths: &[String],
    level: Confidence,
    tester: Option<&PatchTester>,
) -> Result<(String, Value)> {
    let mut reviewer = Reviewer::new(level);
    reviewer.wants_patch_witnesses = tester.is_some();
    let mut review = reviewer.audit(tree.clone(), paths)?;
    reviewer.wants_patch_witnesses = false;
    let again = second_fix(&reviewer, tree, paths, &review.findings)?;
    let checked = review.findings.iter().filter(is_checked).count();
    let suggestions = review.findings.iter().filter(|finding| finding.fix.is_some()).count() - checked;
    let tests = tester.map(|tester| tester.test(&mut review)).unwrap_or_default();
    let passed = |kind| tests.iter().filter(|it| it.kind == kind && matches!(it.ending, Ending::Passed)).count();
    let (mut failures, mut untried) = (vec![], vec![]);
    for PatchTest { finding, kind, ending } in &tests {
        let (list, why) = match ending {
            Ending::Passed => continue,
            Ending::Failed(why) => (&mut failures, why),
            Ending::Untried(why) => (&mut untried, why),
        };
        let mut row = place(&review.findings[*finding], why);
        row["test"] = json!(kind);
        list.push(row);
    }
    let (compiled, called) = (passed(Verification::Compiler), passed(Verification::ValidCalls));
    let counts = [
        ("findings", review.findings.len()),
        ("checked patches", checked),
        ("  compiled", compiled),
        ("  tried on valid calls", called),
        ("  failures", failures.len()),
        ("suggestions", suggestions),
        ("patches of a second --fix", again.len()),
    ];
    let mut text: String = counts.iter().map(|(name, count)| format!("{name:<26}{count:>6}\n")).collect();
    for (label, row) in failures.iter().map(|row| ("failed", row)).chain(again.iter().map(|row| ("again", row))) {
        let [path, why] = ["path", "why"].map(|field| row[field].as_str().unwrap_or_default());
        text += &format!("{label}: {path}:{}: {why}\n", row["line"]);
    }
    text.extend(review.notes.iter().map(|note| format!("note: {note}\n")));
    let json = json!({
        "findings": review.findings.len(), "checked": checked, "suggestions": suggestions, "compiled": compiled,
        "valid_calls": called, "failures": failures, "untried": untried, "second_fix": again, "notes": review.notes,
    });
    Ok((text, json))
}
