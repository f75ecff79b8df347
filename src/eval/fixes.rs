//! Mined fixes and release pairs: is the missing check reported before the fix, and not after it?

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Clones;
use super::causes::{Cause, Wanted, counts};
use super::halves::{Development, Halves, Outcome, Score, Scores, guarded, report};
use super::pairs::surplus;
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Finding, Property};
use crate::base::source::Span;
use crate::change::git::Repo;
use crate::change::tree::{Disk, Tree};
use crate::history::FixPair;
use crate::review::{Examination, Examiner, Focus, Reviewer};
use crate::workspace::Workspace;

#[derive(Serialize, Deserialize)]
pub struct ReleasePair {
    library: String,
    old: String,
    new: String,
    path: String,
    function: String,
    before: (usize, usize),
    after: (usize, usize),
    subjects: Vec<String>,
    property: Property,
}

/// One version of a case's function. `None` if no function was recognised on its lines.
fn examine(
    examiner: &Examiner,
    path: &str,
    (first, last): (usize, usize),
) -> std::result::Result<Option<Examination>, String> {
    let (unit, lines): (_, RangeInclusive<usize>) = (examiner.unit(path)?, first..=last);
    if lines.is_empty() || first > unit.file.line(unit.file.text.len()) {
        return Err(format!("{path} has no lines {first} to {last}"));
    }
    let focus = Focus::reporting_on(&unit, &lines);
    if focus.is_empty() {
        return Ok(None);
    }
    let mut examination = examiner.examine(unit, &focus)?;
    examination.findings.retain(|finding| finding.at.file.path == path && lines.contains(&finding.at.line()));
    Ok(Some(examination))
}

fn score(
    wanted: &Wanted,
    lines: (usize, usize),
    is_sealed: bool,
    before: Option<Examination>,
    after: Option<Examination>,
) -> Score {
    let (Some(before), Some(after)) = (before, after) else {
        return Score { cause: Some(Cause::NotParsed), findings: vec![], is_backwards: Some(false) };
    };
    type Test<'t> = &'t dyn Fn(&Finding) -> bool;
    let select =
        |side: &Examination, test: Test| side.findings.iter().filter(|it| test(it)).cloned().collect::<Vec<_>>();
    let only_in = |more: &Examination, fewer: &Examination, test: Test| {
        surplus(&select(more, test), &select(fewer, test)).into_iter().cloned().collect::<Vec<_>>()
    };
    let matches: Test = &|finding| counts(finding) && wanted.matches(finding);
    let explanations = [
        (None, only_in(&before, &after, matches)),
        (Some(Cause::TooLow), only_in(&before, &after, &|finding| wanted.matches(finding))),
        (Some(Cause::BothSides), select(&before, matches)),
        (Some(Cause::WrongProperty), only_in(&before, &after, &|it| counts(it) && wanted.shares_subject(&it.subjects))),
        (Some(Cause::WrongSubject), only_in(&before, &after, &counts)),
    ];
    let from_uses = || {
        if is_sealed {
            return (Some(Cause::Sealed), vec![]);
        }
        let is_on_lines =
            |function: Span| before.line(function.start) <= lines.1 && lines.0 <= before.line(function.end);
        (Some(wanted.cause_from_uses(&before.uses(), is_on_lines)), vec![])
    };
    let (cause, findings) =
        explanations.into_iter().find(|(_, findings)| !findings.is_empty()).unwrap_or_else(from_uses);
    Score { cause, findings, is_backwards: Some(!only_in(&after, &before, matches).is_empty()) }
}

/// The trees of a fix's parent and of the fix.
pub(super) fn trees(repo: &Repo, fix: &str) -> Result<[Arc<dyn Tree>; 2]> {
    let fix = repo.resolve(fix)?;
    let parent = *repo.parents(fix)?.first().ok_or_else(|| Error::new("it has no parent", "correct the manifest"))?;
    Ok([repo.tree(parent)?, repo.tree(fix)?])
}

pub fn mined(pairs: &[FixPair], clones: &Clones, halves: Halves) -> Result<Scores> {
    let development = Development::load()?;
    let is_known = |pair: &&FixPair| pair.copies.iter().chain([&pair.fix]).any(|id| development.has_commit(id));
    let known_commits: FxHashSet<&str> = pairs.iter().filter(is_known).map(|pair| pair.fix.as_str()).collect();
    let is_sealed = |pair: &FixPair| {
        development.is_sealed(&pair.path, &pair.function) && !known_commits.contains(pair.fix.as_str())
    };
    let pairs: Vec<&FixPair> = pairs.iter().filter(|pair| halves.include(is_sealed(pair))).collect();
    let libraries = clones.open_all(pairs.iter().map(|pair| pair.repo.as_str()))?;
    let workspace = Workspace::default();
    let run = |pair: &&FixPair| {
        let FixPair { repo, fix, path, function, subjects, property, .. } = pair;
        let score = guarded(|| {
            let library = &libraries[repo.as_str()];
            let [old, new] = trees(&library.repo, fix).map_err(|error| error.one_line())?;
            let mut reviewer = library.reviewer_before(Confidence::Low, fix).map_err(|error| error.one_line())?;
            reviewer.workspace = workspace.clone();
            let before = examine(&reviewer.examiner(old), path, pair.before)?;
            let after = examine(&reviewer.examiner(new), path, pair.after)?;
            Ok(score(&Wanted { subjects, property: *property }, pair.before, is_sealed(pair), before, after))
        });
        let title = format!("{repo} {fix:.10} {path} {function} ({property} of {})", subjects.join(", "));
        Outcome { is_sealed: is_sealed(pair), title, fields: json!(pair), score }
    };
    Ok(report(&pairs.par_iter().map(run).collect::<Vec<_>>(), halves))
}

pub fn releases(pairs: &[ReleasePair], sources: &Path) -> Result<Scores> {
    let names = |pair: &ReleasePair| [&pair.old, &pair.new].map(|version| format!("{}-{version}", pair.library));
    let reviewer = Reviewer::new(Confidence::Low);
    let mut examiners: FxHashMap<String, Examiner> = FxHashMap::default();
    for name in pairs.iter().flat_map(names) {
        let folder = sources.join(&name);
        if !folder.is_dir() {
            return Err(Error::new(
                format!("the source of {name} is missing"),
                format!("unpack that release into {}", folder.display()),
            ));
        }
        examiners.entry(name).or_insert_with(|| reviewer.examiner(Arc::new(Disk(folder))));
    }
    let run = |pair: &ReleasePair| {
        let ReleasePair { path, function, subjects, property, .. } = pair;
        let [old, new] = names(pair);
        let score = guarded(|| {
            let before = examine(&examiners[&old], path, pair.before)?;
            let after = examine(&examiners[&new], path, pair.after)?;
            Ok(score(&Wanted { subjects, property: *property }, pair.before, false, before, after))
        });
        let title = format!("{old} {path} {function} ({property} of {})", subjects.join(", "));
        Outcome { is_sealed: false, title, fields: json!(pair), score }
    };
    Ok(report(&pairs.par_iter().with_max_len(1).map(run).collect::<Vec<_>>(), Halves::Open))
}
