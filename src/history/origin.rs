//! The commits that brought in a bug, likeliest first.

use git2::Oid;
use serde::Serialize;

use super::archive::{Archive, Paths, Place, compare};
use super::guards;
use super::proof::FindingHistory;
use super::suspects::{self, Role, Suspect};
use super::trail::{Step, Trail, follow, unchanged};
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Finding, Status, Violation};
use crate::base::source::{one_line, shorten};
use crate::change::Commit;
use crate::index::is_library_code;
use crate::refactoring::{Sides, Version};
use crate::review::Reviewer;
use crate::syntax::statements::hash;

const MAX_FILES: usize = 20;
/// A commit that adds this many files brings in code that was written elsewhere.
const BULK_FILES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    StoppedBeingProven,
    RemovedCheck,
    WroteCheck,
    WroteUse,
    WroteBranch,
    WroteLine,
}

#[derive(Clone)]
pub struct Origin {
    pub id: Oid,
    pub commit: Commit,
    /// The path of the statement in that commit. The next four fields describe the statement there too.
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
            Self::WroteBranch => "it wrote the branch whose value needs the check, for a use that was there",
            Self::WroteLine => "it wrote a line that the fix changes",
        }
    }
}

/// The result of tracing a fix.
#[derive(Default)]
pub struct Traced {
    pub origins: Vec<Origin>,
    /// The findings that the analysis reports before the fix, and not after it.
    pub fixed_findings: Vec<Finding>,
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

    /// Traces the statements of `fix` that `concerns` accepts. It is given each one's path and line before the fix.
    pub fn of_fix(&self, fix: Oid, concerns: impl Fn(&str, usize) -> bool) -> Result<Traced> {
        let archive = &self.archive;
        let parent = archive.repo.parents(fix)?.first().copied();
        let parent = parent.ok_or_else(|| {
            Error::new(format!("{fix:.10} is a first commit, and fixes nothing"), "name the commit that fixed the bug")
        })?;
        let files = archive.files(parent, fix)?;
        let mut files: Vec<&Paths> = files.iter().collect();
        // Tests and documentation often change with a fix, but its bug was not in them.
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
            traced.fixed_findings = self.reviewer.findings_of(&archive.repo.single(fix)?)?;
            traced.fixed_findings.retain(|it| it.status == Status::Fixed && concerns(&it.at.file.path, it.at.line()));
        }
        let checks: Vec<Vec<u64>> = suspects.iter().flat_map(|suspect| suspect.checks.clone()).collect();
        let mut all = vec![];
        for finding in &traced.fixed_findings {
            all.extend(self.blame_finding(
                finding,
                Place { commit: parent, path: finding.at.file.path.clone() },
                &checks,
            )?);
        }
        for suspect in &suspects {
            all.push(self.blame(suspect, &follow(archive, suspect)?, None)?);
        }
        // Such a bug needs both the branch and the use, so its origin is whichever came later.
        let uses: Vec<Oid> = all.iter().filter(|it| it.reason == Reason::WroteUse).map(|it| it.id).collect();
        let is_last = |id: Oid| uses.iter().all(|used| *used != id && archive.repo.descends(id, *used));
        all.retain(|it| it.reason != Reason::WroteBranch || is_last(it.id));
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
        let (trail, unproven) =
            FindingHistory { archive: &self.archive, reviewer: &self.reviewer, finding }.of(&suspect)?;
        self.blame(&suspect, &trail, unproven).map(Some)
    }

    fn blame(&self, suspect: &Suspect, trail: &Trail, unproven: Option<Step>) -> Result<Origin> {
        let (reason, weight) = match suspect.role {
            _ if unproven.is_some() => (Reason::StoppedBeingProven, 16.0),
            _ if trail.lost_check.is_some() => (Reason::RemovedCheck, 8.0),
            Role::Finding => (Reason::WroteUse, 4.0),
            Role::Check => (Reason::WroteCheck, 3.0),
            Role::Use => (Reason::WroteUse, 2.0),
            Role::Entry => (Reason::WroteBranch, 5.0),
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
            id: commit,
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

/// Whether a Python change only moves statements to other blocks. Only a comparison of lines can see that.
fn only_reindents(files: &[Sides]) -> bool {
    let blocks = |version: &Version| {
        let indents: Vec<usize> = (0..version.code.len()).map(|at| version.code.indent(at)).collect();
        indents.windows(2).map(|pair| pair[0].cmp(&pair[1])).collect::<Vec<_>>()
    };
    let mut pairs = files.iter().filter_map(|sides| sides.old.as_ref().zip(sides.new.as_ref()));
    pairs.any(|(old, new)| {
        old.code.file.path.ends_with(".py") && old.code.hashes == new.code.hashes && blocks(old) != blocks(new)
    })
}

/// Keeps one origin for each commit, ranked by its strongest reason. Further reasons add a little weight. Plain SZZ
/// ranks the newest commit first.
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
