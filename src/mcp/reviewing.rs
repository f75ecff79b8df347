//! The tools that review code.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::project::Call;
use super::shapes::{self, Findings, Patch, Verification, page};
use crate::base::error::{Error, Explain, Result};
use crate::change::git::Repo;
use crate::change::patch;
use crate::change::tree::Confined;
use crate::report::{self, Report};
use crate::review::{Purpose, Reviewer, StatedClaim, Subject};

const MAX_REASONS: usize = 10;

/// The part of the command line's JSON that a tool gives.
pub fn part<T: DeserializeOwned>(json: Value) -> Result<T> {
    serde_json::from_value(json).explain("tensorguard failed on a fault of its own", "report this message")
}

fn findings(
    reviewer: &Reviewer,
    subject: Subject,
    words: String,
    offset: Option<usize>,
    limit: Option<usize>,
) -> Result<Findings> {
    let old_findings_block = matches!(subject, Subject::Files { .. });
    let report = Report { old_findings_block, ..Report::new(reviewer.review(subject)?, words, reviewer.fail_on) };
    let (shown, next_offset) = page(report.ranked(), offset, limit);
    Ok(Findings {
        summary: report.verdict().trim().to_owned(),
        complete: !report.review.is_incomplete(),
        not_reviewed: report.unreviewed().take(MAX_REASONS).map(|it| format!("{}: {}", it.path, it.reason)).collect(),
        total: report.review.findings.len(),
        findings: shown
            .into_iter()
            .map(|(finding, _)| part(report::json::finding(finding, false)))
            .collect::<Result<_>>()?,
        next_offset,
    })
}

pub fn scan(call: &Call, shapes::Scan { revision, diff, offset, limit }: shapes::Scan) -> Result<Findings> {
    let repo = || {
        let repo = Repo::discover(&call.project.root)?;
        let is_top =
            repo.work_tree().and_then(|top| top.canonicalize().ok()).is_some_and(|top| top == call.project.root);
        let below =
            || Error::new("the server's folder is not the top of its repository", "give `diff`, or start it there");
        is_top.then_some(repo).ok_or_else(below)
    };
    let (mut change, words) = match (revision, diff) {
        (None, None) => (repo()?.pending(true)?, "uncommitted work".to_owned()),
        (Some(revision), None) => (repo().and_then(|repo| repo.single(repo.resolve(&revision)?))?, revision),
        (None, Some(diff)) => (patch::change(diff.as_bytes(), call.tree())?, "the patch".to_owned()),
        _ => return Err(Error::new("both `revision` and `diff` are given", "give one of them")),
    };
    (change.before, change.after) = (Confined::wrap(change.before), Confined::wrap(change.after));
    findings(&call.reviewer()?, Subject::change(change), words, offset, limit)
}

pub fn audit(call: &Call, shapes::Audit { paths, rules, offset, limit }: shapes::Audit) -> Result<Findings> {
    let mut reviewer = call.reviewer()?;
    reviewer.selection.rules = rules
        .iter()
        .map(|id| crate::rules::id_of(id))
        .collect::<std::result::Result<_, _>>()
        .explain("`rules` cannot be used", "`explain` lists the rules")?;
    let words = if paths.is_empty() { "the whole tree".to_owned() } else { paths.join(", ") };
    let paths = if paths.is_empty() {
        vec![String::new()]
    } else {
        paths.iter().map(|path| call.path(path)).collect::<Result<_>>()?
    };
    findings(&reviewer, Subject::Files { tree: call.tree(), paths }, words, offset, limit)
}

pub fn judge(call: &Call, shapes::Claim { path, function, condition }: shapes::Claim) -> Result<shapes::Verdict> {
    let claim = StatedClaim { path: call.path(&path)?, function, condition };
    part(report::verdicts::json(&claim.judge(&call.reviewer()?.snapshot(call.tree()))?))
}

pub fn verify_patch(call: &Call, asked: shapes::VerifyPatch) -> Result<Verification> {
    let purpose = match (asked.fingerprint, asked.line, asked.condition) {
        (Some(fingerprint), None, None) => Purpose::Finding(fingerprint),
        (None, Some(line), Some(condition)) => Purpose::Claim { line, condition },
        _ => {
            return Err(Error::new(
                "it is not clear what the patch mends",
                "give `fingerprint`, or else `line` and `condition`",
            ));
        }
    };
    let (path, reviewer) = (call.path(&asked.path)?, call.reviewer()?);
    let (snapshot, remedy) = (reviewer.snapshot(call.tree()), "give the path of a source file");
    let file = snapshot.file(&path).explain(format_args!("cannot read `{path}`"), remedy)?;
    let file = file.ok_or_else(|| Error::new(format!("there is no file `{path}`"), remedy))?;
    let text = file.text.replace("\r\n", "\n");
    let [old, new] = [asked.old_text, asked.new_text].map(|text| text.replace("\r\n", "\n"));
    let count = text.matches(&old).count();
    if count != 1 {
        return Err(Error::new(
            format!("`old_text` occurs {count} times in `{path}`"),
            "quote enough of the file to name one place",
        ));
    }
    Ok(match reviewer.verify_patch(&snapshot, &path, &purpose, &text.replace(&old, &new))? {
        Ok(fix) => Verification {
            verified: true,
            reason: None,
            patch: Some(Patch { diff: fix.diff, checked: fix.checked, caveat: fix.caveat }),
        },
        Err(why) => Verification { verified: false, reason: Some(why), patch: None },
    })
}
