//! The patches of a tree: how many are checked, how they fare on a build, and whether fixing comes to an end.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::{Value, json};

use crate::base::error::Result;
use crate::base::finding::{Confidence, Finding, Verification};
use crate::change::tree::{Overlay, Tree};
use crate::repair::by_file;
use crate::reproduce::{Ending, PatchTest, PatchTester};
use crate::review::{Review, Reviewer};

#[derive(Default, Serialize)]
struct Tally {
    findings: usize,
    suggestions: usize,
    checked: usize,
    compiled: usize,
    valid_calls: usize,
    failures: Vec<Value>,
    untried: Vec<Value>,
    second_fix: Vec<Value>,
    notes: Vec<String>,
}

fn is_checked(finding: &Finding) -> bool {
    finding.fix.as_ref().is_some_and(|fix| fix.checked)
}

/// Findings that share a patch count once.
fn distinct<'f>(findings: impl Iterator<Item = &'f Finding>) -> usize {
    findings.filter_map(|finding| Some(&finding.fix.as_ref()?.diff)).collect::<FxHashSet<_>>().len()
}

fn place(finding: &Finding, why: &str) -> Value {
    let diff = finding.fix.as_ref().map(|fix| &fix.diff);
    json!({"path": finding.at.file.path, "line": finding.at.line(), "rule": finding.rule, "why": why, "diff": diff})
}

impl Tally {
    /// Counts one pass. A patch that overlaps one of `applied` waits for the next pass, and is counted there.
    fn add(&mut self, review: &Review, tests: &[PatchTest], applied: &FxHashSet<usize>) {
        let passed = |kind: Verification| {
            let own = tests.iter().filter(|it| it.kind == kind && matches!(it.ending, Ending::Passed));
            distinct(own.filter(|it| applied.contains(&it.finding)).map(|it| &review.findings[it.finding]))
        };
        self.checked += distinct(applied.iter().map(|at| &review.findings[*at]));
        self.compiled += passed(Verification::Compiler);
        self.valid_calls += passed(Verification::ValidCalls);
        for PatchTest { finding, kind, ending } in tests {
            let (list, why) = match ending {
                Ending::Failed(why) => (&mut self.failures, why),
                Ending::Untried(why) if applied.contains(finding) => (&mut self.untried, why),
                _ => continue,
            };
            let mut row = place(&review.findings[*finding], why);
            row["test"] = json!(kind);
            list.push(row);
        }
        for note in &review.notes {
            if !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
    }

    fn text(&self) -> String {
        let counts = [
            ("findings", self.findings),
            ("suggestions", self.suggestions),
            ("checked patches", self.checked),
            ("  compiled", self.compiled),
            ("  tried on valid calls", self.valid_calls),
            ("failed tests", self.failures.len()),
            ("patches of a second --fix", self.second_fix.len()),
        ];
        let mut text: String = counts.iter().map(|(name, count)| format!("{name:<26}{count:>6}\n")).collect();
        for (label, rows) in [("failed", &self.failures), ("again", &self.second_fix)] {
            for row in rows {
                let [path, why] = ["path", "why"].map(|field| row[field].as_str().unwrap_or_default());
                text += &format!("{label}: {path}:{}: {why}\n", row["line"]);
            }
        }
        text.extend(self.notes.iter().map(|note| format!("note: {note}\n")));
        text
    }
}

/// Does in memory what a `--fix` of at most `passes` passes does.
pub fn run(
    mut tree: Arc<dyn Tree>,
    paths: &[String],
    level: Confidence,
    passes: usize,
    tester: Option<&PatchTester>,
) -> Result<(String, Value)> {
    let mut reviewer = Reviewer::new(level);
    reviewer.wants_patch_witnesses = tester.is_some();
    let mut review = reviewer.audit(tree.clone(), paths)?;
    let suggestions = distinct(review.findings.iter().filter(|finding| !is_checked(finding)));
    let mut tally = Tally { findings: review.findings.len(), suggestions, ..Tally::default() };
    let mut failed: FxHashSet<String> = FxHashSet::default();
    for _ in 0..passes {
        let tests = tester.map(|tester| tester.test(&mut review)).unwrap_or_default();
        let failures = tests.iter().filter(|test| matches!(test.ending, Ending::Failed(_)));
        failed.extend(failures.map(|test| review.findings[test.finding].fingerprint()));
        let fixes = by_file(review.findings.iter().enumerate());
        tally.add(&review, &tests, &fixes.iter().flat_map(|fix| fix.findings.iter().copied()).collect());
        if fixes.is_empty() {
            break;
        }
        let files =
            fixes.iter().filter_map(|fix| Some((fix.file.path.clone(), fix.file.edited(&fix.edits).to_bytes()?)));
        tree = Arc::new(Overlay { files: files.collect(), base: Some(tree) });
        review = reviewer.audit(tree.clone(), paths)?;
        for finding in review.findings.iter_mut().filter(|finding| failed.contains(&finding.fingerprint())) {
            finding.fix = None;
        }
    }
    let left = review.findings.iter().filter(|finding| is_checked(finding));
    tally.second_fix = left.map(|finding| place(finding, &finding.message)).collect();
    Ok((tally.text(), json!(tally)))
}
