//! Splits a benchmark into an open half and a sealed half, and reports each.
//!
//! The sealed half gives the published figure. It shows totals only, so that no rule can be fitted to its cases.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::{Value, json};

use super::causes::Cause;
use super::{Share, brief, manifest};
use crate::base::error::Result;
use crate::base::finding::Finding;
use crate::base::source::sha256_hex;
use crate::change::tree::file_name;
use crate::report::plural;
use crate::syntax::ir::unqualified;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Halves {
    Open,
    Sealed,
    Both,
}

impl Halves {
    pub(super) fn include(self, is_sealed: bool) -> bool {
        self == Self::Both || is_sealed == (self == Self::Sealed)
    }
}

/// The fixes that the rules were developed on, which must stay out of the sealed half.
pub(super) struct Development {
    commits: FxHashSet<String>,
    /// By file name and unqualified name, which a cherry-pick, a move or a later release leaves as they are.
    functions: FxHashSet<(String, String)>,
}

fn function_key(path: &str, function: &str) -> (String, String) {
    (file_name(path).to_owned(), unqualified(function).to_owned())
}

impl Development {
    pub fn load() -> Result<Self> {
        #[derive(Deserialize)]
        struct Case {
            fix: Option<String>,
            path: String,
            function: String,
        }
        let mut cases: Vec<Case> = manifest::read(None, manifest::FIX_PAIRS)?;
        cases.extend(manifest::read(None, manifest::RELEASE_PAIRS)?);
        cases.extend(manifest::read(None, manifest::AGENT_FIXES)?);
        let functions = cases.iter().map(|case| function_key(&case.path, &case.function)).collect();
        Ok(Self { commits: cases.into_iter().filter_map(|case| case.fix).collect(), functions })
    }

    pub fn has_commit(&self, id: &str) -> bool {
        self.commits.iter().any(|known| known.starts_with(id))
    }

    /// Whether a case in this function is sealed. The hash leaves out the folder, so a file that moves keeps its half.
    pub fn is_sealed(&self, path: &str, function: &str) -> bool {
        sha256_hex(file_name(path).as_bytes()).as_str() >= "8"
            && !self.functions.contains(&function_key(path, function))
    }
}

pub(super) struct Score {
    /// Why it was missed, or `None` if it was caught.
    pub cause: Option<Cause>,
    /// The findings that caught it, or those that explain the cause.
    pub findings: Vec<Finding>,
    /// Whether the check brings a matching finding in. `None` where the benchmark has no such control.
    pub is_backwards: Option<bool>,
}

pub(super) struct Outcome {
    pub is_sealed: bool,
    /// The case, as a line of text and as a JSON object.
    pub title: String,
    pub fields: Value,
    /// The score, or why there is none.
    pub score: std::result::Result<Score, String>,
}

/// Turns a fault of the analysis into the error of one case, so that it does not end a run of thousands.
pub(super) fn guarded<T>(work: impl FnOnce() -> std::result::Result<T, String>) -> std::result::Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("the analysis failed on a fault of its own".into()))
}

pub struct Scores {
    pub text: String,
    pub json: Value,
    /// How many cases could not be scored.
    pub errors: usize,
}

impl Outcome {
    fn is_caught(&self) -> bool {
        self.score.as_ref().is_ok_and(|score| score.cause.is_none())
    }

    fn cause(&self) -> Option<String> {
        self.score.as_ref().map_or(Some("error".into()), |score| score.cause.as_ref().map(Cause::to_string))
    }

    fn findings(&self) -> &[Finding] {
        self.score.as_ref().map_or(&[], |score| &score.findings)
    }

    fn is_backwards(&self) -> Option<bool> {
        self.score.as_ref().ok()?.is_backwards
    }

    fn text(&self) -> String {
        let verdict = match (&self.score, self.cause()) {
            (Err(why), _) => format!("error ({why})"),
            (_, Some(cause)) => format!("missed ({cause})"),
            (_, None) => "caught".to_owned(),
        };
        let backwards = if self.is_backwards() == Some(true) { ", backwards" } else { "" };
        let findings: String = self.findings().iter().map(|finding| format!("    {}\n", brief(finding))).collect();
        format!("{verdict}{backwards}: {}\n{findings}", self.title)
    }

    fn json(&self) -> Value {
        let describe = |finding: &Finding| {
            json!({
                "rule": finding.rule, "confidence": finding.confidence, "path": finding.at.file.path,
                "line": finding.at.line(), "function": finding.function, "subjects": finding.subjects,
                "property": finding.property, "message": finding.message,
            })
        };
        let mut json = self.fields.clone();
        (json["caught"], json["cause"]) = (json!(self.is_caught()), json!(self.cause()));
        if let Some(is_backwards) = self.is_backwards() {
            json["backwards"] = json!(is_backwards);
        }
        json["error"] = json!(self.score.as_ref().err());
        json["findings"] = self.findings().iter().map(describe).collect();
        json
    }
}

/// A case that could not be scored counts as missed.
fn totals(name: &str, outcomes: &[&Outcome], text: &mut String) -> Value {
    let caught = Share::of(outcomes, |outcome| outcome.is_caught());
    let errors = outcomes.iter().filter(|outcome| outcome.score.is_err()).count();
    let mut json = json!({"caught": caught.json(), "errors": errors});
    let _ = writeln!(text, "\n{name}\n  caught     {caught}");
    if outcomes.iter().any(|outcome| outcome.is_backwards().is_some()) {
        let backwards = Share::of(outcomes, |outcome| outcome.is_backwards() == Some(true));
        let _ = writeln!(text, "  backwards  {backwards}");
        json["backwards"] = backwards.json();
    }
    if errors > 0 {
        let _ = writeln!(text, "  INCOMPLETE: {} could not be scored, and counted as missed", plural(errors, "case"));
    }
    json
}

/// The commonest cause first.
fn causes(outcomes: &[&Outcome]) -> Vec<(String, usize)> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    outcomes.iter().filter_map(|outcome| outcome.cause()).for_each(|cause| *counts.entry(cause).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

pub(super) fn report(outcomes: &[Outcome], halves: Halves) -> Scores {
    let (sealed, open): (Vec<&Outcome>, Vec<&Outcome>) = outcomes.iter().partition(|outcome| outcome.is_sealed);
    let (mut text, mut json) = (String::new(), json!({}));
    if halves.include(false) {
        text.extend(open.iter().map(|outcome| outcome.text()));
        let causes = causes(&open);
        let misses = causes.iter().map(|(_, count)| count).sum();
        text += if causes.is_empty() { "" } else { "\nCauses of the open misses\n" };
        text.extend(causes.iter().map(|(cause, count)| format!("  {}  {cause}\n", Share(*count, misses))));
        json["open"] = totals("Open cases", &open, &mut text);
        json["open"]["causes"] = causes.into_iter().collect();
        json["open"]["results"] = open.iter().map(|outcome| outcome.json()).collect();
    }
    if halves.include(true) {
        json["sealed"] = totals("Sealed cases", &sealed, &mut text);
    }
    Scores { text, json, errors: outcomes.iter().filter(|outcome| outcome.score.is_err()).count() }
}
