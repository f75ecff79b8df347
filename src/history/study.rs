//! Goes through a range of commits for its checker fixes and its refactorings.

use git2::Oid;
use rayon::prelude::*;

use super::archive::{Archive, Place};
use super::distances::{self, Distance};
use super::fixes;
use super::origin::Tracer;
use super::records::{Fix, Name, Position, Refactoring, Studied};
use super::reverts;
use crate::base::error::Result;
use crate::change::Commit;
use crate::index::{Wanted, is_library_code, mine};
use crate::refactoring::{self, Member, Pairing, Sort, Tactic};

/// Neighbouring commits share their files, so each thread takes this many in a row.
const RUN: usize = 250;
const MAX_FILES: usize = 1000;

pub struct Study {
    /// Without merges, oldest first.
    pub commits: Vec<Studied>,
    pub fixes: Vec<Fix>,
    pub distances: Vec<Distance>,
    pub notes: Vec<String>,
    pub is_complete: bool,
}

fn name(member: Member) -> Name {
    Name { path: member.path().to_owned(), name: member.full_name() }
}

/// The files in which the commit fixes a check. A revert or a re-landing fixes none.
fn fixed_paths(archive: &Archive, commit: &Commit, id: Oid, parent: Oid) -> Result<Vec<String>> {
    if reverts::is_announced(&commit.message) {
        return Ok(vec![]);
    }
    let mut paths = vec![];
    for record in mine(&archive.repo, "", id, Wanted::CheckerFixes)?.records {
        let before = Place { commit: parent, path: record.path };
        let is_restored = match archive.code(id, &before.path)? {
            Some(after) => reverts::restores(archive, &before, &after, 0..after.len(), commit.time)?,
            None => false,
        };
        paths.extend((!is_restored).then_some(before.path));
    }
    Ok(paths)
}

fn study_commit(archive: &Archive, id: Oid, parent: Oid) -> Result<Studied> {
    let files = archive.files(parent, id)?;
    let own: Vec<_> =
        files.iter().filter(|(old, new)| old.iter().chain(new).all(|path| is_library_code(path))).collect();
    let sides = archive.sides(parent, id, if own.len() <= MAX_FILES { &own } else { &[] })?;
    let pairing = Pairing::of(&sides);
    let found = refactoring::detect(&pairing);
    let moved = found.iter().filter(|it| it.kind.keeps_identity()).map(|it| (it.from, it.to));
    let pairs: Vec<(Member, Member)> = pairing.kept.iter().copied().chain(moved).collect();
    let functions = || pairs.iter().filter(|(old, _)| old.element.sort == Sort::Function);
    let describe = |it: &refactoring::Refactoring| {
        let [from, to] = [it.from, it.to].map(|member| Position { name: name(member), line: member.line() });
        let source = pairs.iter().find(|(old, new)| old.is(it.from) && !new.is(it.to)).map(|(_, new)| name(*new));
        Refactoring { kind: it.kind, touched: source.into_iter().chain([to.name.clone()]).collect(), from, to }
    };
    let is_renamed = |(old, new): &&(Member, Member)| {
        (old.path(), &old.element.class, &old.element.name) != (new.path(), &new.element.class, &new.element.name)
    };
    let commit = archive.repo.commit(id)?;
    let fixed_paths = if own.is_empty() { vec![] } else { fixed_paths(archive, &commit, id, parent)? };
    Ok(Studied {
        id,
        commit,
        tactic: if found.is_empty() { Tactic::Floss } else { refactoring::tactic(&sides, &found) },
        refactorings: found.iter().map(describe).collect(),
        renamed: functions().filter(is_renamed).map(|(old, new)| (name(*old), name(*new))).collect(),
        changed: functions().filter(|(old, new)| old.hashes() != new.hashes()).map(|(_, new)| name(*new)).collect(),
        fixed_paths,
        is_skipped: own.len() > MAX_FILES,
    })
}

/// The fix, and why it has no origin if tracing failed.
fn study_fix(tracer: &Tracer, studied: &Studied, parent: Oid) -> Result<Option<(Fix, Option<String>)>> {
    let files = tracer.archive.files(parent, studied.id)?;
    let old_path = |path: &String| {
        files.iter().find(|(_, new)| new.as_ref() == Some(path)).and_then(|(old, _)| old.clone()).unwrap_or_default()
    };
    let mut classes = studied.fixed_paths.iter().filter_map(|path| {
        fixes::classify(
            &tracer.archive,
            &Place { commit: parent, path: old_path(path) },
            &Place { commit: studied.id, path: path.clone() },
        )
        .transpose()
    });
    let Some(mut class) = classes.next().transpose()? else { return Ok(None) };
    let traced = tracer.of_fix(studied.id, |path, _| studied.fixed_paths.iter().any(|own| old_path(own) == path));
    let (failure, traced) = (traced.as_ref().err().map(|error| error.one_line()), traced.unwrap_or_default());
    // If there is no earlier commit to blame, the checks belong to new code and fix nothing.
    if traced.origins.is_empty() && failure.is_none() {
        return Ok(None);
    }
    // A finding gives the element more reliably than the words of the condition do.
    traced.fixed_findings.first().into_iter().for_each(|finding| class.element = finding.element);
    let (commit, paths) = (studied.commit.clone(), studied.fixed_paths.clone());
    Ok(Some((
        Fix {
            references: fixes::references(&commit.message),
            commit,
            paths,
            class,
            origin: traced.origins.into_iter().next(),
        },
        failure,
    )))
}

/// `range` is newest first.
pub fn study(tracer: &Tracer, range: &[Oid]) -> Result<Study> {
    let (repo, mut notes, mut plain) = (&tracer.archive.repo, vec![], vec![]);
    for id in range.iter().rev() {
        match repo.parents(*id).as_deref() {
            Ok([parent]) => plain.push((*id, *parent)),
            Ok(_) => {}
            Err(error) => notes.push(error.one_line()),
        }
    }
    let run = |run: &[(Oid, Oid)]| {
        let archive = Archive::new(repo.reopen()?, run[0].0, false);
        run.iter().map(|(id, parent)| study_commit(&archive, *id, *parent)).collect::<Result<Vec<_>>>()
    };
    let commits: Vec<Studied> =
        plain.par_chunks(RUN).with_max_len(1).map(run).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let candidates: Vec<_> = commits.iter().zip(&plain).filter(|(commit, _)| !commit.fixed_paths.is_empty()).collect();
    tracing::info!("{} commits read; tracing {} checker fixes", commits.len(), candidates.len());
    let traced = candidates.par_iter().with_max_len(1).map(|(commit, (_, parent))| study_fix(tracer, commit, *parent));
    let (fixes, failures): (Vec<Fix>, Vec<Option<String>>) =
        traced.collect::<Result<Vec<_>>>()?.into_iter().flatten().unzip();
    let failures: Vec<String> = failures.into_iter().flatten().collect();
    notes.extend(failures.first().map(|first| format!("{} of the fixes could not be traced: {first}", failures.len())));
    let is_complete = notes.is_empty();
    notes.extend(commits.iter().filter(|it| it.is_skipped).map(|it| {
        format!("{:.10} changes more than {MAX_FILES} source files, so its refactorings are left out", it.id)
    }));
    Ok(Study { distances: distances::measure(repo, &commits, &fixes), commits, fixes, notes, is_complete })
}
