//! Follows a statement back through history, to the commit that introduced it.

use git2::Oid;
use similar::{DiffOp, DiffTag};

use super::ancestry::{Search, renames};
use super::archive::{Archive, MAX_FORKS, Place, changes};
use super::guards::{self, is_condition, mentions_any};
use super::suspects::{Role, Suspect};
use crate::base::error::Result;

/// A removed check is looked for this many statements above its use.
const ABOVE: usize = 60;
/// The share of their tokens that two conditions must have in common.
const LIKE_THE_FIX: f32 = 0.6;

#[derive(Clone)]
pub struct Step {
    pub place: Place,
    pub statement: usize,
}

pub struct Trail {
    /// The commit that it was followed from.
    pub start: Oid,
    /// Each commit that changed the statement's file, newest first. The last is where the statement began.
    pub steps: Vec<Step>,
    /// The newest of those steps that removed a check like the one that the fix adds.
    pub lost_check: Option<usize>,
}

impl Trail {
    pub fn append(&mut self, earlier: Self) {
        self.lost_check = earlier.lost_check.map(|at| at + self.steps.len());
        self.steps.extend(earlier.steps);
    }
}

pub fn unchanged(edits: &[DiffOp], statement: usize) -> Option<usize> {
    let edit = edits.iter().find(|edit| edit.tag() == DiffTag::Equal && edit.new_range().contains(&statement))?;
    Some(edit.old_range().start + statement - edit.new_range().start)
}

struct Follower<'a> {
    archive: &'a Archive,
    suspect: Suspect,
}

impl Follower<'_> {
    /// The file in `parent`, where it may have had another name.
    fn earlier_place(&self, parent: Oid) -> Result<Option<Place>> {
        let Place { commit, path } = &self.suspect.place;
        let renamed = || {
            Ok(self
                .archive
                .files(parent, *commit)?
                .iter()
                .find(|(_, new)| new.as_ref() == Some(path))
                .and_then(|(old, _)| old.clone()))
        };
        let path = if self.archive.blob(parent, path).is_some() { Some(path.clone()) } else { renamed()? };
        Ok(path.map(|path| Place { commit: parent, path }))
    }

    /// For each check on the subjects above the statement in its function, whether it is like the fix's.
    fn checks_above(&self, step: &Step, suspect: &Suspect) -> Result<Vec<bool>> {
        let Some(version) = self.archive.version(step.place.commit, &step.place.path)? else { return Ok(vec![]) };
        let (code, top) = (
            &version.code,
            version.function_at(step.statement).map_or(step.statement, |it| it.element.statements.start),
        );
        let is_like = |at: usize, check: &Vec<u64>| {
            let own = guards::condition_tokens(code, at);
            let shared = check.iter().filter(|token| own.contains(token)).count()
                + own.iter().filter(|token| check.contains(token)).count();
            shared as f32 >= LIKE_THE_FIX * (own.len() + check.len()) as f32
        };
        let above =
            (top..step.statement).filter(|at| is_condition(code, *at) && mentions_any(code, *at, &suspect.subjects));
        Ok(above.map(|at| suspect.checks.iter().any(|check| is_like(at, check))).collect())
    }

    /// Whether the commit removed a check like the fix's, and did not just reword it. `later` has the variables' names
    /// after the commit.
    fn has_lost_check(&self, old: &Step, new: &Step, later: &Suspect) -> Result<bool> {
        let is_above = |edit: &DiffOp| {
            !edit.old_range().is_empty()
                && (edit.old_range().start..edit.old_range().end + ABOVE).contains(&old.statement)
        };
        if self.suspect.checks.is_empty() || !changes(&self.archive.edits(&old.place, &new.place)?).any(is_above) {
            return Ok(false);
        }
        let (before, after) = (self.checks_above(old, &self.suspect)?, self.checks_above(new, later)?);
        Ok(before.contains(&true) && !after.contains(&true) && before.len() > after.len())
    }

    /// Whether the commit left the use as it was, but gave its function the input that the fix checks.
    fn brings_subject(&self, earlier: &Place, statement: usize) -> Result<bool> {
        let Suspect { place, role, is_exact, subjects, .. } = &self.suspect;
        let may = *role == Role::Use && !is_exact && !self.archive.ignored.contains(&place.commit);
        // Few commits add a mention of a subject, and that can be seen without parsing the file.
        if !may || !self.archive.written(earlier, place)?.iter().any(|token| subjects.contains(token)) {
            return Ok(false);
        }
        let Some(version) = self.archive.version(place.commit, &place.path)? else { return Ok(false) };
        Search::new(self.archive, &self.suspect, version).gains_subject_since(earlier, statement)
    }

    /// Where the statement stood before the commit that it is now at, in each parent that had it.
    fn step_back(&mut self) -> Result<Vec<Step>> {
        let (place, at) = (self.suspect.place.clone(), self.suspect.statement);
        let (mut parents, mut found) = (vec![], vec![]);
        for parent in self.archive.repo.parents(place.commit)? {
            let earlier = self.earlier_place(parent)?;
            if let Some(old) = &earlier
                && let Some(statement) = unchanged(&self.archive.edits(old, &place)?, at)
            {
                if self.brings_subject(old, statement)? {
                    continue;
                }
                found.push(Step { place: old.clone(), statement });
            }
            parents.push((parent, earlier));
        }
        if !found.is_empty() || self.archive.by_lines {
            return Ok(found);
        }
        let Some(version) = self.archive.version(place.commit, &place.path)? else {
            return Ok(vec![]);
        };
        for (parent, earlier) in parents {
            let Some(source) =
                Search::new(self.archive, &self.suspect, version.clone()).run(parent, earlier.as_ref())?
            else {
                continue;
            };
            let Suspect { subjects, wrong, checks, .. } = &mut self.suspect;
            for (new, old) in renames(&source.code, source.statement, &version.code, at).unwrap_or_default() {
                subjects
                    .iter_mut()
                    .chain(wrong.iter_mut())
                    .chain(checks.iter_mut().flatten())
                    .filter(|word| **word == new)
                    .for_each(|word| *word = old);
            }
            return Ok(vec![Step { place: source.place, statement: source.statement }]);
        }
        Ok(vec![])
    }
}

pub fn follow(archive: &Archive, suspect: &Suspect) -> Result<Trail> {
    let mut follower = Follower { archive, suspect: suspect.clone() };
    let (mut trail, mut forks) = (Trail { start: suspect.place.commit, steps: vec![], lost_check: None }, vec![]);
    loop {
        let (commit, others) = archive.last_change(&follower.suspect.place)?;
        let at = |commit| Step {
            place: Place { commit, ..follower.suspect.place.clone() },
            statement: follower.suspect.statement,
        };
        let step = at(commit);
        forks.extend(others.into_iter().map(|other| (trail.steps.len(), at(other))));
        follower.suspect.place.commit = commit;
        trail.steps.push(step.clone());
        let (mut earlier, later) = (vec![], follower.suspect.clone());
        for parent in follower.step_back()? {
            earlier.push((trail.lost_check.is_none() && follower.has_lost_check(&parent, &step, &later)?, parent));
        }
        // A merge is not to blame if one of its parents already lacked the check.
        earlier.sort_by_key(|(has_lost, _)| *has_lost);
        let mut earlier = earlier.into_iter();
        let Some((has_lost, first)) = earlier.next() else { break };
        forks.extend(earlier.map(|(_, other)| (trail.steps.len(), other)));
        if has_lost && !archive.ignored.contains(&commit) {
            trail.lost_check = Some(trail.steps.len() - 1);
        }
        (follower.suspect.place, follower.suspect.statement) = (first.place, first.statement);
    }
    // One change may have been made on two branches, as by a cherry-pick or a sync. The older is the origin.
    let (origin, may_be_older) = (follower.suspect.place.commit, trail.lost_check.is_none() && !archive.by_lines);
    for (kept, Step { place, statement }) in forks.into_iter().rev().take(MAX_FORKS).filter(|_| may_be_older) {
        if !archive.repo.descends(place.commit, origin) {
            let other = follow(archive, &Suspect { place, statement, ..follower.suspect.clone() })?;
            let time = |id| archive.repo.commit(id).map(|commit| commit.time);
            if time(other.steps[other.steps.len() - 1].place.commit)? < time(origin)? {
                trail.steps.truncate(kept);
                trail.append(other);
            }
            break;
        }
    }
    Ok(trail)
}
