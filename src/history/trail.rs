//! Follows a statement back through history, to the commit that made it what it is.

use git2::Oid;
use similar::{DiffOp, DiffTag};

use super::ancestry::{Search, renames};
use super::archive::{Archive, Place, changes};
use super::guards::{self, is_condition, mentions_any};
use super::suspects::{Suspect, hashes};
use crate::error::Result;

/// A lost check is looked for this far above its use.
const ABOVE: usize = 60;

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
    /// The newest of them that took out a check like the fix's.
    pub lost_check: Option<usize>,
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
    /// The file in `parent`, under whatever name.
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

    /// Whether the code above the statement had a check like the fix's before the commit, and not after.
    fn has_lost_check(&self, old: &Step, new: &Step) -> Result<bool> {
        let has_check = |step: &Step| -> Result<bool> {
            let Some(code) = self.archive.code(step.place.commit, &step.place.path)? else { return Ok(false) };
            let is_like = |at: usize, check: &Vec<u64>| {
                let own = hashes(guards::condition(&code, at));
                let shared = check.iter().filter(|token| own.contains(token)).count()
                    + own.iter().filter(|token| check.contains(token)).count();
                10 * shared >= 8 * (own.len() + check.len()) && mentions_any(&code, at, &self.suspect.subjects)
            };
            let mut above = (step.statement.saturating_sub(ABOVE)..step.statement)
                .rev()
                .take_while(|at| code.word(*at, 0) != "def");
            let Some(at) = above
                .find(|at| is_condition(&code, *at) && self.suspect.checks.iter().any(|check| is_like(*at, check)))
            else {
                return Ok(false);
            };
            let version = self.archive.version(step.place.commit, &step.place.path)?;
            Ok(version.is_some_and(|version| {
                version.function_at(step.statement).is_some_and(|it| it.element.statements.contains(&at))
            }))
        };
        let edits = self.archive.edits(&old.place, &new.place)?;
        let is_above = |edit: &DiffOp| {
            !edit.old_range().is_empty()
                && edit.old_range().start <= old.statement
                && old.statement < edit.old_range().end + ABOVE
        };
        Ok(!self.suspect.checks.is_empty() && changes(&edits).any(is_above) && has_check(old)? && !has_check(new)?)
    }

    /// Where the statement stood before the commit that it is now at.
    fn step_back(&mut self) -> Result<Option<Step>> {
        let (place, at) = (self.suspect.place.clone(), self.suspect.statement);
        let mut parents = vec![];
        for parent in self.archive.repo.parents(place.commit)? {
            let earlier = self.earlier_place(parent)?;
            if let Some(old) = &earlier
                && let Some(statement) = unchanged(&self.archive.edits(old, &place)?, at)
            {
                return Ok(Some(Step { place: old.clone(), statement }));
            }
            parents.push((parent, earlier));
        }
        let Some(version) = self.archive.version(place.commit, &place.path)?.filter(|_| !self.archive.by_lines) else {
            return Ok(None);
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
            return Ok(Some(Step { place: source.place, statement: source.statement }));
        }
        Ok(None)
    }
}

pub fn follow(archive: &Archive, suspect: &Suspect) -> Result<Trail> {
    let (mut follower, mut trail) = (
        Follower { archive, suspect: suspect.clone() },
        Trail { start: suspect.place.commit, steps: vec![], lost_check: None },
    );
    loop {
        follower.suspect.place.commit = archive.last_change(&follower.suspect.place)?;
        let step = Step { place: follower.suspect.place.clone(), statement: follower.suspect.statement };
        trail.steps.push(step.clone());
        let Some(earlier) = follower.step_back()? else { return Ok(trail) };
        if trail.lost_check.is_none()
            && !archive.ignored.contains(&step.place.commit)
            && follower.has_lost_check(&earlier, &step)?
        {
            trail.lost_check = Some(trail.steps.len() - 1);
        }
        (follower.suspect.place, follower.suspect.statement) = (earlier.place, earlier.statement);
    }
}
