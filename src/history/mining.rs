//! Mines fix pairs: commits that add or strengthen a check in an existing function, and change little else there.

use git2::Oid;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::archive::{Archive, Place};
use super::{guards, reverts, small_commits};
use crate::base::error::Result;
use crate::base::finding::{Property, Violation};
use crate::base::source::{Language, Span, identifiers, mentions, squeeze};
use crate::change::git::Repo;
use crate::change::tree::file_name;
use crate::program::conditions::{self, Check, Condition, Form};
use crate::program::{Callable, Unit};
use crate::syntax::ir::{ExprKind, StmtKind, unqualified, walk_stmts};
use crate::syntax::statements::Code;

/// Neighbouring commits share most of their objects, so each thread takes this many in a row.
const COMMITS_PER_RUN: usize = 1000;
/// How many statements a fix may add to its function or remove from it, apart from checks.
const MAX_OTHER_STATEMENTS: usize = 3;
/// A commit that fixes many functions gives only this many pairs, so that it does not dominate a benchmark.
const MAX_PAIRS_PER_COMMIT: usize = 3;
/// A commit whose subject has one of these words adds its checks to satisfy a tool.
const TOOL_WORDS: [&str; 9] = ["mypy", "pytype", "pyre", "pyrefly", "pyright", "typing", "lint", "linter", "pylint"];

/// One function before and after a fix, as a line of a manifest.
#[derive(Serialize, Deserialize)]
pub struct FixPair {
    pub repo: String,
    pub fix: String,
    #[serde(default)]
    pub date: String,
    pub path: String,
    pub function: String,
    /// The function's first and last line in the fix's parent, and in the fix.
    pub before: (usize, usize),
    pub after: (usize, usize),
    pub subjects: Vec<String>,
    pub property: Property,
    pub violation: Option<Violation>,
    /// Other commits that make the same change, such as cherry-picks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<String>,
}

impl FixPair {
    fn is_same_change(&self, other: &Self) -> bool {
        file_name(&self.path) == file_name(&other.path)
            && unqualified(&self.function) == unqualified(&other.function)
            && self.property == other.property
            && self.subjects.len() == other.subjects.len()
            && self.subjects.iter().all(|subject| other.subjects.contains(subject))
    }

    /// Adds the pair to `manifest`. If that holds the same change already, the commit is recorded there as a copy.
    pub fn add_to(self, manifest: &mut Vec<Self>) {
        match manifest.iter_mut().find(|known| known.is_same_change(&self)) {
            Some(known) if known.fix == self.fix || known.copies.contains(&self.fix) => {}
            Some(known) => known.copies.push(self.fix),
            None => manifest.push(self),
        }
    }
}

/// A function in one version of its file.
struct Side<'u> {
    callable: Callable<'u>,
    code: &'u Code,
    checks: Vec<Check<'u>>,
}

impl<'u> Side<'u> {
    fn new(callable: Callable<'u>, code: &'u Code) -> Self {
        Self { callable, code, checks: conditions::checks(callable) }
    }

    fn forms(&self) -> impl Iterator<Item = &Form> {
        self.checks.iter().flat_map(|check| &check.conditions).map(|condition| &condition.form)
    }

    fn lines(&self) -> (usize, usize) {
        let Span { start, end } = self.callable.function.span;
        (self.code.file.line(start), self.code.file.line(end.saturating_sub(1)))
    }

    /// The hashes of the statements that are not part of a check.
    fn other_statements(&self) -> Vec<u64> {
        let in_checks: Vec<_> = self.checks.iter().map(|check| self.code.within(check.span)).collect();
        let all = self.code.within(self.callable.function.span);
        all.filter(|at| !in_checks.iter().any(|check| check.contains(at))).map(|at| self.code.hashes[at]).collect()
    }
}

/// How many items one of the two lists has and the other lacks.
fn differences(mut old: Vec<u64>, mut new: Vec<u64>) -> usize {
    old.retain(|item| new.iter().position(|other| other == item).map(|at| new.swap_remove(at)).is_none());
    old.len() + new.len()
}

/// The conditions that the function gains, each with its check. There are none unless the change is a fix.
fn gained_conditions<'s>(old: &Side, new: &'s Side) -> Vec<(&'s Check<'s>, &'s Condition)> {
    let [old_parameters, new_parameters] =
        [old.callable, new.callable].map(|it| it.function.params.iter().map(|it| it.name.clone()).collect::<Vec<_>>());
    let keeps_conditions = old.forms().all(|form| new.forms().any(|own| own == form || own.tightens(form)));
    if old_parameters != new_parameters
        || !keeps_conditions
        || differences(old.other_statements(), new.other_statements()) > MAX_OTHER_STATEMENTS
    {
        return vec![];
    }
    // An `assert` with no message states an invariant, often for a type checker, and does not validate an input.
    let checks = new.checks.iter().filter(|check| !matches!(check.stmt.kind, StmtKind::Assert { message: None, .. }));
    let conditions = checks.flat_map(|check| check.conditions.iter().map(move |condition| (check, condition)));
    conditions.filter(|(_, condition)| !old.forms().any(|form| *form == condition.form)).collect()
}

/// `names`, with each variable that the fix declares replaced by those that it is computed from.
fn known_before(mut names: Vec<String>, old: Callable, new: Callable) -> Vec<String> {
    let mut definitions = vec![];
    walk_stmts(&new.function.body, &mut |stmt| match &stmt.kind {
        StmtKind::Declare { name, value: Some(value), .. } => definitions.push((name.as_str(), value)),
        StmtKind::ForEach { target, source, .. } => definitions.extend(target.as_name().map(|name| (name, source))),
        StmtKind::Expr(expr) => {
            if let ExprKind::Assign { target, value, .. } = &expr.kind {
                definitions.extend(target.as_name().map(|name| (name, &**value)));
            }
        }
        _ => {}
    });
    let mut next = 0;
    while let Some(name) = names.get(next).cloned() {
        let values = definitions.iter().filter(|(defined, _)| *defined == name && !mentions(old.text(), &name));
        for source in values.flat_map(|(_, value)| conditions::subjects(new, value)) {
            names.extend(Some(source).filter(|source| !names.contains(source)));
        }
        next += 1;
    }
    names.retain(|name| mentions(old.text(), name));
    names
}

/// The functions that both versions have, and that differ. Overloads are paired in order.
fn changed_functions<'u>(old: &'u Unit, new: &'u Unit) -> Vec<(Callable<'u>, Callable<'u>)> {
    let namesakes = |unit: &'u Unit, function: Callable| {
        unit.callables().filter(|other| other.function.full_name == function.function.full_name).collect::<Vec<_>>()
    };
    let pair = |function: Callable<'u>| {
        let (olds, news) = (namesakes(old, function), namesakes(new, function));
        let position = news.iter().position(|other| other.is(function)).filter(|_| olds.len() == news.len())?;
        Some((olds[position], function)).filter(|(old, new)| old.text() != new.text())
    };
    new.callables().filter_map(pair).collect()
}

fn mine_commit(archive: &Archive, repo_name: &str, id: Oid) -> Result<Vec<FixPair>> {
    let [parent] = archive.repo.parents(id)?[..] else { return Ok(vec![]) };
    let commit = archive.repo.commit(id)?;
    let is_for_tool = identifiers(&commit.subject().to_lowercase()).any(|word| TOOL_WORDS.contains(&word));
    if is_for_tool || reverts::is_announced(&commit.message) {
        return Ok(vec![]);
    }
    let Some(small) = small_commits::read(&archive.repo, parent, id)? else { return Ok(vec![]) };
    let (mut pairs, mut seen_conditions) = (Vec::<FixPair>::new(), vec![]);
    for path in small.paths {
        let (Some(language), Some(old_code), Some(new_code)) =
            (Language::of(&path), archive.code(parent, &path)?, archive.code(id, &path)?)
        else {
            continue;
        };
        if pairs.len() == MAX_PAIRS_PER_COMMIT || !guards::has_new_guard(&old_code, &new_code) {
            continue;
        }
        let [old_unit, new_unit] =
            [&old_code, &new_code].map(|code| Unit::parse((*code.file).clone(), language, &Default::default()));
        for (old, new) in changed_functions(&old_unit, &new_unit) {
            let (old, new) = (Side::new(old, &old_code), Side::new(new, &new_code));
            let mut gained = gained_conditions(&old, &new);
            let property = conditions::main_property(&new_unit.dialect, gained.iter().map(|(_, condition)| *condition));
            gained.retain(|(_, condition)| condition.property(&new_unit.dialect).is_akin(property));
            let subjects = conditions::subjects_of(new.callable, gained.iter().map(|(_, condition)| *condition));
            let subjects = known_before(subjects, old.callable, new.callable);
            let texts: Vec<String> = gained.iter().map(|(_, it)| squeeze(new_code.file.slice(it.span()))).collect();
            let old_text = squeeze(old.callable.text());
            let has_moved_here = texts.iter().any(|text| small.removed.contains(text) && !old_text.contains(text));
            // The same check in a twin function, as for another backend, is the same change.
            let is_repeated = texts.iter().any(|text| seen_conditions.contains(text));
            if subjects.is_empty() || has_moved_here || is_repeated || pairs.len() == MAX_PAIRS_PER_COMMIT {
                continue;
            }
            let statements = gained.iter().filter_map(|(check, _)| new_code.within(check.span).next());
            let before = Place { commit: parent, path: path.clone() };
            if reverts::restores(archive, &before, &new_code, statements, commit.time)? {
                continue;
            }
            let extends_old_check = |(check, _): &(&Check, &Condition)| {
                check.conditions.iter().any(|own| old.forms().any(|form| own.form == *form || own.form.tightens(form)))
            };
            let is_insufficient = gained.iter().any(extends_old_check);
            seen_conditions.extend(texts);
            pairs.push(FixPair {
                repo: repo_name.to_owned(),
                fix: commit.id.clone(),
                date: commit.date(),
                path: path.clone(),
                function: new.callable.function.full_name.clone(),
                before: old.lines(),
                after: new.lines(),
                subjects,
                property,
                violation: Some(if is_insufficient { Violation::Insufficient } else { Violation::Missing }),
                copies: vec![],
            });
        }
    }
    Ok(pairs)
}

pub struct Mined {
    /// Oldest first.
    pub pairs: Vec<FixPair>,
    /// For each commit that could not be read, why.
    pub failures: Vec<String>,
}

/// `range` is newest first.
pub fn mine_pairs(repo: &Repo, repo_name: &str, range: &[Oid]) -> Result<Mined> {
    let run = |commits: &[Oid]| {
        let archive = Archive::new(repo.reopen()?, commits[0], false);
        Ok(commits.iter().map(|id| mine_commit(&archive, repo_name, *id)).collect::<Vec<_>>())
    };
    let runs = range.par_chunks(COMMITS_PER_RUN).with_max_len(1).map(run).collect::<Result<Vec<_>>>()?;
    let mut mined = Mined { pairs: vec![], failures: vec![] };
    for outcome in runs.into_iter().flatten().rev() {
        match outcome {
            Ok(pairs) => mined.pairs.extend(pairs),
            Err(error) => mined.failures.push(error.one_line()),
        }
    }
    Ok(mined)
}
