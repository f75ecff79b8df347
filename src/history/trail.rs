//! Follows a statement back through history, to the commit that made it what it is.

use std::sync::Arc;

use git2::Oid;
use similar::{DiffOp, DiffTag};

use super::archive::{Archive, Place, is_of_source};
use super::guards::{self, is_condition, mentions_any};
use super::suspects::{Role, Suspect, hashes};
use crate::error::Result;
use crate::syntax::statements::{Class, Code, Pairs, Token};

/// How many statements on each side are a statement's surroundings.
const AROUND: usize = 8;
/// An edit this near may be what a statement was rewritten from.
const NEAR: usize = 4;
/// A lost check is looked for this far above its use.
const ABOVE: usize = 60;
/// With fewer tokens, a statement is too common to be known by itself.
const DISTINCTIVE: usize = 12;
const MAX_FILES_SEARCHED: usize = 500;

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

/// A statement that a commit took out, and that the one being followed may have come from.
struct Source {
    place: Place,
    code: Arc<Code>,
    statement: usize,
    is_near: bool,
}

pub fn unchanged(edits: &[DiffOp], statement: usize) -> Option<usize> {
    let edit = edits.iter().find(|edit| edit.tag() == DiffTag::Equal && edit.new_range().contains(&statement))?;
    Some(edit.old_range().start + statement - edit.new_range().start)
}

fn changes(edits: &[DiffOp]) -> impl Iterator<Item = &DiffOp> {
    edits.iter().filter(|edit| edit.tag() != DiffTag::Equal)
}

fn around(code: &Code, at: usize, reach: usize) -> impl Iterator<Item = usize> {
    (at.saturating_sub(reach)..(at + reach + 1).min(code.len())).filter(move |other| *other != at)
}

/// If two statements differ only in names that were replaced throughout, those names as (new, old).
fn renames(old: &Code, from: usize, new: &Code, to: usize) -> Option<Vec<(u64, u64)>> {
    let (before, after) = (old.tokens(from), new.tokens(to));
    let differing: Vec<_> = after.iter().zip(before).filter(|(a, b)| a.hash != b.hash).collect();
    let is_gone = |code: &Code, at, word| around(code, at, AROUND).chain([at]).all(|other| !code.has(other, word));
    let is_rename = |(a, b): &(&Token, &Token)| {
        a.class == b.class
            && (a.class == Class::Text
                || a.class == Class::Word && is_gone(old, from, a.hash) && is_gone(new, to, b.hash))
    };
    (before.len() == after.len() && 2 * differing.len() <= after.len() && differing.iter().all(is_rename))
        .then(|| differing.iter().map(|(a, b)| (a.hash, b.hash)).collect())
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

    /// What a file lost in the commit.
    fn sources(&self, old: &Place, new: Option<&Place>) -> Result<Vec<Source>> {
        let Some(code) = self.archive.code(old.commit, &old.path)? else { return Ok(vec![]) };
        let source = |statement, is_near| Source { place: old.clone(), code: code.clone(), statement, is_near };
        let Some(new) = new else { return Ok((0..code.len()).map(|at| source(at, false)).collect()) };
        let at = self.suspect.statement;
        let is_near = |edit: &DiffOp| {
            *new == self.suspect.place
                && (edit.new_range().start.saturating_sub(NEAR)..edit.new_range().end + NEAR).contains(&at)
        };
        let edits = self.archive.edits(old, new)?;
        Ok(changes(&edits).flat_map(|edit| edit.old_range().map(|at| source(at, is_near(edit)))).collect())
    }

    /// How well `source` does as the statement's earlier self, if the fault was in it already.
    fn merit(&self, source: &Source, code: &Code, own: &Pairs, context: &Pairs) -> Option<f32> {
        let (Suspect { statement: at, role, subjects, wrong, right, .. }, Source { code: old, statement: from, .. }) =
            (&self.suspect, source);
        let (likeness, has_subject) = (own.likeness(&Pairs::of(old, [*from])), mentions_any(old, *from, subjects));
        let is_ignored = self.archive.ignored.contains(&self.suspect.place.commit);
        let is_same = old.hashes[*from] == code.hashes[*at];
        let is_renamed = renames(old, *from, code, *at).is_some();
        if likeness < 0.4 && !has_subject && !is_renamed && !is_ignored {
            return None;
        }
        let familiar = context.share_in(&Pairs::of(old, around(old, *from, AROUND + NEAR)));
        let is_placed = source.is_near || familiar >= 0.5;
        let had_fault = match role {
            Role::Use | Role::Finding => likeness >= 0.6 || has_subject && !guards::is_guard(old, *from),
            // The commit neither brought in what the fix takes out, nor took out what the fix puts in.
            _ => {
                let share = |tokens: &[u64], test: &dyn Fn(usize, usize) -> bool| {
                    tokens.iter().filter(|token| test(count(old, *from, **token), count(code, *at, **token))).count()
                        as f32
                        / tokens.len().max(1) as f32
                };
                likeness >= 0.5
                    && share(wrong, &|before, after| before < after) <= 0.5
                    && share(right, &|before, after| before > after) <= 0.5
            }
        };
        let is_it =
            is_same && own.total >= DISTINCTIVE || is_placed && (is_same || is_renamed || had_fault || is_ignored);
        is_it.then_some(
            likeness
                + familiar
                + 0.3 * f32::from(source.is_near)
                + 0.3 * f32::from(has_subject)
                + 0.5 * f32::from(is_renamed),
        )
    }

    fn best(&self, sources: Vec<Source>, code: &Code) -> Option<(f32, Source)> {
        let at = self.suspect.statement;
        let (own, context) = (Pairs::of(code, [at]), Pairs::of(code, around(code, at, AROUND)));
        sources
            .into_iter()
            .filter_map(|source| Some((self.merit(&source, code, &own, &context)?, source)))
            .max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The statement's earlier self where the commit changed or moved it: in its own file, or else in any other.
    fn search(&self, parent: Oid, earlier: Option<&Place>, code: &Code) -> Result<Option<Source>> {
        let place = &self.suspect.place;
        let own =
            earlier.map(|old| self.sources(old, Some(place))).transpose()?.and_then(|sources| self.best(sources, code));
        if own.is_some() {
            return Ok(own.map(|(_, source)| source));
        }
        let (files, mut best) = (self.archive.files(parent, place.commit)?, None::<(f32, Source)>);
        for (old, new) in files
            .iter()
            .filter(|paths| is_of_source(paths) && paths.0.is_some() && paths.1.as_ref() != Some(&place.path))
            .take(MAX_FILES_SEARCHED)
        {
            let [old, new] = [(old, parent), (new, place.commit)]
                .map(|(path, commit)| path.clone().map(|path| Place { commit, path }));
            let found = old
                .map(|old| self.sources(&old, new.as_ref()))
                .transpose()?
                .and_then(|sources| self.best(sources, code));
            best = best.into_iter().chain(found).max_by(|a, b| a.0.total_cmp(&b.0));
        }
        Ok(best.map(|(_, source)| source))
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
        let Some(code) = self.archive.code(place.commit, &place.path)?.filter(|_| !self.archive.by_lines) else {
            return Ok(None);
        };
        for (parent, earlier) in parents {
            let Some(source) = self.search(parent, earlier.as_ref(), &code)? else { continue };
            let Suspect { subjects, wrong, checks, .. } = &mut self.suspect;
            for (new, old) in renames(&source.code, source.statement, &code, at).unwrap_or_default() {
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

fn count(code: &Code, at: usize, token: u64) -> usize {
    code.tokens(at).iter().filter(|own| own.hash == token).count()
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
