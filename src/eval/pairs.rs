//! Fix pairs: is a real bug flagged before its upstream fix, and not after?

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use git2::Oid;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Clones, Library, Scored, Share, brief};
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Finding, Property, Violation};
use crate::report::json::finding;
use crate::review::Subject;

#[derive(Deserialize)]
pub struct Pair {
    pub(super) repo: String,
    pub(super) fix: String,
    pub(super) path: String,
    pub(super) function: String,
    pub(super) before: (usize, usize),
    after: (usize, usize),
    pub(super) subjects: Vec<String>,
    pub(super) property: Property,
    violation: Violation,
    evidence: String,
    summary: String,
    family: String,
}

struct Outcome<'a> {
    pair: &'a Pair,
    /// The matching findings on each side.
    before: Vec<Finding>,
    after: Vec<Finding>,
    /// What a scan of the reversed fix reports in the function.
    revert: Vec<Finding>,
    unanswered: Vec<String>,
}

impl Pair {
    pub(super) fn is_scored(&self) -> bool {
        matches!(self.violation, Violation::Missing | Violation::Insufficient | Violation::Improper)
    }

    fn holds(&self, finding: &Finding, (first, last): (usize, usize)) -> bool {
        finding.at.file.path == self.path && (first..=last).contains(&finding.at.line())
    }

    fn matches(&self, finding: &Finding, span: (usize, usize)) -> bool {
        self.holds(finding, span)
            && finding.subjects.iter().any(|subject| self.subjects.contains(subject))
            && finding.property.is_akin(self.property)
    }
}

/// The findings of `more` whose property it has more often than `fewer` does.
pub(super) fn surplus<'f>(more: &'f [Finding], fewer: &[Finding]) -> Vec<&'f Finding> {
    let count = |findings: &[Finding], property| findings.iter().filter(|finding| finding.property == property).count();
    more.iter().filter(|finding| count(more, finding.property) > count(fewer, finding.property)).collect()
}

impl Outcome<'_> {
    fn is_caught(&self) -> bool {
        !surplus(&self.before, &self.after).is_empty()
    }

    fn is_backwards(&self) -> bool {
        !surplus(&self.after, &self.before).is_empty()
    }

    fn has_checked_fix(&self) -> bool {
        surplus(&self.before, &self.after).iter().any(|finding| finding.fix.as_ref().is_some_and(|fix| fix.checked))
    }

    fn json(&self) -> Value {
        let list = |findings: &[Finding]| findings.iter().map(|each| finding(each, false)).collect::<Value>();
        let Pair { repo, fix, path, function, .. } = self.pair;
        json!({
            "repo": repo, "fix": fix, "path": path, "function": function, "scored": self.pair.is_scored(),
            "caught": self.is_caught(), "backwards": self.is_backwards(), "checked_fix": self.has_checked_fix(),
            "before": list(&self.before), "after": list(&self.after), "revert": list(&self.revert),
        })
    }
}

fn score<'a>(pair: &'a Pair, library: &Library, level: Confidence) -> Result<Outcome<'a>> {
    let (repo, fix) = (&library.repo, library.repo.resolve(&pair.fix)?);
    let mut reviewer = library.reviewer_before(level, &pair.fix)?;
    let parent = *repo.parents(fix)?.first().ok_or_else(|| Error::new("it has no parent", "correct the manifest"))?;
    let reverted = library.review(&reviewer, Subject::change(repo.between(Some(fix), parent)?))?;
    let mut unanswered: Vec<String> = super::unanswered(&reverted).collect();
    let revert = reverted.findings.into_iter().filter(|finding| pair.holds(finding, pair.before)).collect();
    let mut audit = |commit: Oid, span: (usize, usize)| -> Result<Vec<Finding>> {
        // The rest of the file cannot match, and would cost a model's time.
        reviewer.only_lines = library.agents.is_some().then_some(span.0..=span.1);
        let review =
            library.review(&reviewer, Subject::Files { tree: repo.tree(commit)?, paths: vec![pair.path.clone()] })?;
        unanswered.extend(super::unanswered(&review));
        match review.skipped.iter().find(|skipped| skipped.incomplete && skipped.line.is_none()) {
            Some(unread) => Err(Error::new(unread.reason.clone(), "fetch the whole clone")),
            None => Ok(review.findings.into_iter().filter(|finding| pair.matches(finding, span)).collect()),
        }
    };
    let (before, after) = (audit(parent, pair.before)?, audit(fix, pair.after)?);
    Ok(Outcome { pair, before, after, revert, unanswered })
}

pub fn run(pairs: &[Pair], clones: &Clones, level: Confidence) -> Result<Scored> {
    let repos = clones.open_all(pairs.iter().map(|pair| pair.repo.as_str()))?;
    let score = |pair| {
        score(pair, &repos[pair.repo.as_str()], level)
            .map_err(|error| Error::new(format!("{} {:.10}: {error}", pair.repo, pair.fix), error.remedy))
    };
    let outcomes = pairs.par_iter().with_max_len(1).map(score).collect::<Result<Vec<Outcome>>>()?;
    let scored: Vec<&Outcome> = outcomes.iter().filter(|outcome| outcome.pair.is_scored()).collect();
    let (mut text, mut json) = (listing(&scored), json!({"cases": pairs.len(), "scored": scored.len()}));
    type Key = fn(&Pair) -> String;
    let groupings: [(&str, Key); 3] = [
        ("family", |pair| pair.family.clone()),
        ("property", |pair| pair.property.to_string()),
        ("evidence", |pair| pair.evidence.clone()),
    ];
    for (name, key) in groupings {
        let values: BTreeSet<String> = scored.iter().map(|outcome| key(outcome.pair)).collect();
        let share = |value: &String| {
            Share::of(scored.iter().filter(|outcome| key(outcome.pair) == *value), |outcome| outcome.is_caught())
        };
        let _ = writeln!(text, "\nCaught, by {name}");
        text.extend(values.iter().map(|value| format!("  {value:14} {}\n", share(value))));
        json[format!("by_{name}")] =
            json!(values.iter().map(|value| (value, share(value).json())).collect::<BTreeMap<_, _>>());
    }
    let totals = [
        ("caught", Share::of(&scored, |outcome| outcome.is_caught())),
        ("backwards", Share::of(&scored, |outcome| outcome.is_backwards())),
        ("reverts", Share::of(&scored, |outcome| !outcome.revert.is_empty())),
        (
            "checked_fix",
            Share::of(scored.iter().filter(|outcome| outcome.is_caught()), |outcome| outcome.has_checked_fix()),
        ),
    ];
    let _ = writeln!(text, "\nAt {level} confidence and above");
    for (name, share) in totals {
        let _ = writeln!(text, "  {:14} {share}", name.replace('_', " "));
        json[name] = share.json();
    }
    json["results"] = outcomes.iter().map(Outcome::json).collect();
    Ok(Scored { text, json, unanswered: outcomes.iter().flat_map(|outcome| outcome.unanswered.clone()).collect() })
}

fn listing(scored: &[&Outcome]) -> String {
    let mut text = String::new();
    for outcome in scored {
        let pair = outcome.pair;
        let flags = [(outcome.is_backwards(), ", backwards"), (outcome.revert.is_empty(), ", revert missed")];
        let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        let verdict = if outcome.is_caught() { "caught" } else { "missed" };
        let _ = writeln!(
            text,
            "{verdict}{flags}: {} {:.10} {} ({}): {}",
            pair.repo, pair.fix, pair.function, pair.property, pair.summary
        );
        text.extend(
            surplus(&outcome.before, &outcome.after).into_iter().map(|finding| format!("    {}\n", brief(finding))),
        );
    }
    text
}
