//! The commits that brought in a bug, likeliest first.

use git2::Oid;
use serde::Serialize;

use super::archive::{Archive, Paths, Place, compare};
use super::guards;
use super::suspects::{self, Role, Suspect};
use super::trail::{Step, Trail, follow, unchanged};
use crate::change::Commit;
use crate::error::{Error, Result};
use crate::finding::{Confidence, Finding, Status, Violation};
use crate::index::is_library_code;
use crate::refactoring::{Sides, Version};
use crate::review::Reviewer;
use crate::source::{one_line, shorten};
use crate::syntax::statements::hash;

const MAX_FILES: usize = 20;
/// At how many points of its past a finding is looked at, to see whether it was ever proven.
const SOUNDINGS: usize = 4;
/// A commit that adds this many files brings in code that was written elsewhere.
const BULK_FILES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    StoppedBeingProven,
    RemovedCheck,
    WroteCheck,
    WroteUse,
    WroteLine,
}

#[derive(Clone)]
pub struct Origin {
    pub commit: Commit,
    /// The statement, as that commit left it.
    pub path: String,
    pub line: usize,
    pub last_line: usize,
    pub function: Option<String>,
    pub code: String,
    pub reason: Reason,
    /// The line that was followed, in the version before the fix.
    pub from: (String, usize),
    pub is_bulk_import: bool,
    weight: f32,
}

impl Reason {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::StoppedBeingProven => "the use was proven safe before this commit, and not after",
            Self::RemovedCheck => "it removed a check like the one that the fix adds",
            Self::WroteCheck => "it wrote the check that the fix corrects",
            Self::WroteUse => "it wrote the use that needs the check",
            Self::WroteLine => "it wrote a line that the fix changes",
        }
    }
}

/// What a fix does, as far as origins go.
#[derive(Default)]
pub struct Traced {
    pub origins: Vec<Origin>,
    /// The analysis reports these before the fix, and not after.
    pub mended: Vec<Finding>,
}

pub struct Tracer {
    pub archive: Archive,
    reviewer: Reviewer,
}

impl Tracer {
    pub fn new(archive: Archive) -> Self {
        let mut reviewer = Reviewer::new(Confidence::Medium);
        reviewer.all_statuses = true;
        Self { archive, reviewer }
    }

    /// Traces the part of `fix` that `concerns` accepts, by the path and the line before it.
    pub fn of_fix(&self, fix: Oid, concerns: impl Fn(&str, usize) -> bool) -> Result<Traced> {
        let archive = &self.archive;
        let parent = archive.repo.parents(fix)?.first().copied();
        let parent = parent.ok_or_else(|| {
            Error::new(format!("{fix:.10} is a first commit, and fixes nothing"), "name the commit that fixed the bug")
        })?;
        let files = archive.files(parent, fix)?;
        let mut files: Vec<&Paths> = files.iter().collect();
        // Tests and notes come with a fix, and are not where its bug was.
        if !archive.by_lines && files.iter().any(|(old, _)| old.as_deref().is_some_and(is_library_code)) {
            files.retain(|(old, new)| old.iter().chain(new).any(|path| is_library_code(path)));
        }
        let (mut suspects, mut traced) =
            (suspects::of_fix(archive, parent, fix, &files[..files.len().min(MAX_FILES)])?, Traced::default());
        if suspects.is_empty()
            && !archive.by_lines
            && only_reindents(&archive.sides(parent, fix, &files[..files.len().min(MAX_FILES)])?)
        {
            return Self::new(Archive::new(archive.repo.clone(), fix, true)).of_fix(fix, concerns);
        }
        suspects.retain(|it| {
            archive
                .code(parent, &it.place.path)
                .ok()
                .flatten()
                .is_some_and(|code| concerns(&it.place.path, code.line(it.statement)))
        });
        if !archive.by_lines && files.len() <= MAX_FILES {
            traced.mended = self.reviewer.findings_of(&archive.repo.single(fix)?);
            traced.mended.retain(|it| it.status == Status::Fixed && concerns(&it.at.file.path, it.at.line()));
        }
        let checks: Vec<Vec<u64>> = suspects.iter().flat_map(|suspect| suspect.checks.clone()).collect();
        let mut all = vec![];
        for finding in &traced.mended {
            all.extend(self.blame_finding(
                finding,
                Place { commit: parent, path: finding.at.file.path.clone() },
                &checks,
            )?);
        }
        for suspect in &suspects {
            all.push(self.blame(suspect, &follow(archive, suspect)?, None)?);
        }
        traced.origins = ranked(all, archive.by_lines);
        Ok(traced)
    }

    /// Where a finding of the tree at `commit` came from.
    pub fn of_finding(&self, finding: &Finding, commit: Oid, path: &str) -> Result<Option<Origin>> {
        self.blame_finding(finding, Place { commit, path: path.to_owned() }, &[])
    }

    fn blame_finding(&self, finding: &Finding, place: Place, checks: &[Vec<u64>]) -> Result<Option<Origin>> {
        let Some(code) = self.archive.code(place.commit, &place.path)? else { return Ok(None) };
        // The file that was audited may have edits that the commit lacks.
        let audited = crate::syntax::statements::Code::of(finding.at.file.clone());
        let Some(at) = audited.within(finding.at.span).next() else { return Ok(None) };
        let Some(statement) = unchanged(&compare(&code.hashes, &audited.hashes, [0, 0]), at) else {
            return Ok(None);
        };
        let mut subjects: Vec<u64> = finding.subjects.iter().map(|name| hash(name)).collect();
        if !guards::mentions_any(&code, statement, &subjects) {
            subjects.extend(guards::subjects(&code, statement));
        }
        let suspect = Suspect {
            checks: checks.to_vec(),
            is_exact: finding.example.is_some() || finding.violation == Violation::Improper,
            ..Suspect::new(&place, statement, Role::Finding, subjects)
        };
        let (mut trail, mut unproven) = self.trace(finding, &suspect)?;
        // A merge is not at fault for what one of its parents lacked already.
        while let Some(Step { place, statement }) =
            unproven.as_ref().map(|step| self.open_parent(finding, step)).transpose()?.flatten()
        {
            let (earlier, found) = self.trace(finding, &Suspect { place, statement, ..suspect.clone() })?;
            let Some(found) = found else { break };
            (trail, unproven) = (earlier, Some(found));
        }
        self.blame(&suspect, &trail, unproven).map(Some)
    }

    /// The statement in a parent of a merge where it was not proven either.
    fn open_parent(&self, finding: &Finding, step: &Step) -> Result<Option<Step>> {
        let parents = self.archive.repo.parents(step.place.commit)?;
        for commit in parents.iter().copied().filter(|_| parents.len() > 1) {
            let place = Place { commit, ..step.place.clone() };
            let earlier = unchanged(&self.archive.edits(&place, &step.place)?, step.statement)
                .map(|statement| Step { place, statement });
            if let Some(earlier) = earlier
                && !self.is_proven(finding, &earlier)?
            {
                return Ok(Some(earlier));
            }
        }
        Ok(None)
    }

    /// A finding's trail, and the commit at which it stopped being proven.
    fn trace(&self, finding: &Finding, suspect: &Suspect) -> Result<(Trail, Option<Step>)> {
        let mut trail = follow(&self.archive, suspect)?;
        while let Some((place, statement)) = self.same_gap_before(finding, &trail)? {
            trail.append(follow(&self.archive, &Suspect { place, statement, ..suspect.clone() })?);
        }
        self.last_proven(finding, &trail).map(|unproven| (trail, unproven))
    }

    /// Where the function had this gap before the commit at which the trail ends, in words that the trail did not know.
    fn same_gap_before(&self, finding: &Finding, trail: &Trail) -> Result<Option<(Place, usize)>> {
        let Some(Step { place: Place { commit, path }, statement }) =
            trail.steps.last().filter(|_| trail.lost_check.is_none())
        else {
            return Ok(None);
        };
        let (parent, version) =
            (self.archive.repo.parents(*commit)?.first().copied(), self.archive.version(*commit, path)?);
        let before = parent.map(|parent| self.archive.version(parent, path)).transpose()?.flatten();
        let (Some(parent), Some(version), Some(before)) = (parent, version, before) else { return Ok(None) };
        let Some(old) = version.function_at(*statement).and_then(|function| before.namesake(function)) else {
            return Ok(None);
        };
        let (gaps, _) = self.reviewer.analyse_at(
            self.archive.repo.tree(parent)?,
            path,
            before.code.span(old.element.statements.end - 1),
        );
        let is_same = |gap: &Finding| {
            gap.rule == finding.rule
                && (gap.predicate == finding.predicate || gap.subjects.first() == finding.subjects.first())
        };
        let statement = gaps.into_iter().find(is_same).and_then(|gap| before.code.within(gap.at.span).next());
        Ok(statement.map(|statement| (Place { commit: parent, path: path.clone() }, statement)))
    }

    fn is_proven(&self, finding: &Finding, step: &Step) -> Result<bool> {
        let Some(code) = self.archive.code(step.place.commit, &step.place.path)? else { return Ok(false) };
        let (gaps, proven) = self.reviewer.analyse_at(
            self.archive.repo.tree(step.place.commit)?,
            &step.place.path,
            code.span(step.statement),
        );
        Ok(proven.contains(&finding.rule) && gaps.iter().all(|gap| gap.rule != finding.rule))
    }

    /// The commit after which the use was no longer proven, if it once was. The check may have been in another file.
    fn last_proven(&self, finding: &Finding, trail: &Trail) -> Result<Option<Step>> {
        let (steps, mut open, mut proven) = (&trail.steps, None, None);
        let mut soundings: Vec<usize> = (0..=SOUNDINGS)
            .map(|part| part * (steps.len() - 1) / SOUNDINGS)
            .chain(trail.lost_check.map(|at| at + 1))
            .collect();
        soundings.sort_unstable();
        soundings.dedup();
        for at in soundings {
            if self.is_proven(finding, &steps[at])? {
                proven = Some(at);
                break;
            }
            open = Some(at);
        }
        let Some(proven) = proven else { return Ok(None) };
        let (mut commits, repo) = (vec![], &self.archive.repo);
        // Every commit from the last where it is open back to the proven one, with the statement's place in each.
        for at in open.map_or(0, |open| open + 1)..=proven {
            let mut commit = if at == 0 { trail.start } else { steps[at - 1].place.commit };
            commits.extend((at > 0).then(|| steps[at - 1].clone()));
            let (own, blob) = (&steps[at], self.archive.blob(steps[at].place.commit, &steps[at].place.path));
            let step = |commit| Step { place: Place { commit, path: own.place.path.clone() }, ..own.clone() };
            commits.extend((at == 0 && commit != own.place.commit).then(|| step(commit)));
            while let Some(parent) = repo
                .parents(commit)?
                .into_iter()
                .find(|it| self.archive.blob(*it, &own.place.path) == blob && *it != own.place.commit)
                .filter(|_| commit != own.place.commit)
            {
                commits.push(step(parent));
                commit = parent;
            }
        }
        let last_open = commits.partition_point(|step| !self.is_proven(finding, step).unwrap_or(false)).checked_sub(1);
        Ok(last_open
            .map(|at| commits.swap_remove(at))
            .filter(|step| !self.archive.ignored.contains(&step.place.commit)))
    }

    fn blame(&self, suspect: &Suspect, trail: &Trail, unproven: Option<Step>) -> Result<Origin> {
        let (reason, weight) = match suspect.role {
            _ if unproven.is_some() => (Reason::StoppedBeingProven, 16.0),
            _ if trail.lost_check.is_some() => (Reason::RemovedCheck, 8.0),
            Role::Finding => (Reason::WroteUse, 4.0),
            Role::Check => (Reason::WroteCheck, 3.0),
            Role::Use => (Reason::WroteUse, 2.0),
            Role::Changed => (Reason::WroteLine, 1.0),
        };
        let Step { place: Place { commit, path }, statement } =
            unproven.unwrap_or_else(|| trail.steps[trail.lost_check.unwrap_or(trail.steps.len() - 1)].clone());
        let unreadable = || Error::new(format!("cannot read {path} at {commit:.10}"), "run `git fsck`");
        let version = self.archive.version(commit, &path)?.ok_or_else(unreadable)?;
        let before_fix = self.archive.code(suspect.place.commit, &suspect.place.path)?.ok_or_else(unreadable)?;
        let files =
            self.archive.repo.parents(commit)?.first().map(|parent| self.archive.files(*parent, commit)).transpose()?;
        Ok(Origin {
            commit: self.archive.repo.commit(commit)?,
            line: version.code.line(statement),
            last_line: version.code.file.line(version.code.span(statement).end),
            function: version.function_at(statement).map(|function| function.full_name()),
            code: shorten(&one_line(version.code.text(statement)), 200),
            from: (suspect.place.path.clone(), before_fix.line(suspect.statement)),
            is_bulk_import: files
                .is_none_or(|files| files.iter().filter(|(old, _)| old.is_none()).count() >= BULK_FILES),
            path,
            reason,
            weight,
        })
    }
}

/// Whether Python's statements stay as they are, and go into other blocks. Only their lines show that.
fn only_reindents(files: &[Sides]) -> bool {
    let blocks = |version: &Version| {
        let indents: Vec<usize> =
            (0..version.code.len()).map(|at| version.code.file.indent_at(version.code.span(at).start).len()).collect();
        indents.windows(2).map(|pair| pair[0].cmp(&pair[1])).collect::<Vec<_>>()
    };
    let mut pairs = files.iter().filter_map(|sides| sides.old.as_ref().zip(sides.new.as_ref()));
    pairs.any(|(old, new)| {
        old.code.file.path.ends_with(".py") && old.code.hashes == new.code.hashes && blocks(old) != blocks(new)
    })
}

/// One for each commit, by its weightiest reason; further reasons add a little. Plain SZZ takes the newest.
fn ranked(mut all: Vec<Origin>, is_plain: bool) -> Vec<Origin> {
    all.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let mut origins: Vec<Origin> = vec![];
    for origin in all {
        match origins.iter_mut().find(|known| known.commit.id == origin.commit.id) {
            Some(known) => known.weight += if is_plain { 0.0 } else { 0.2 * origin.weight },
            None => origins.push(origin),
        }
    }
    origins.sort_by(|a, b| b.weight.total_cmp(&a.weight).then(b.commit.time.cmp(&a.commit.time)));
    origins
}
