//! Finds the earlier version of a statement that a commit changed or moved.

use std::sync::Arc;

use git2::Oid;
use similar::DiffOp;

use super::archive::{Archive, Place, changes, is_of_source};
use super::guards::{self, is_guard, mentions_any};
use super::suspects::{Role, Suspect, hashes, is_risky, operands};
use crate::base::error::Result;
use crate::base::source::mentions;
use crate::refactoring::{Member, Version};
use crate::syntax::statements::{Class, Code, Pairs, Token};

/// A statement's context is this many statements on each side of it.
const AROUND: usize = 8;
/// A statement may be a rewrite of one that was removed within this many statements of it.
const NEAR: usize = 4;
/// A statement with fewer tokens than this is too common to be recognised without its context.
const DISTINCTIVE: usize = 12;
const MAX_FILES_SEARCHED: usize = 500;

/// A statement from before the commit.
pub struct Source {
    pub place: Place,
    pub code: Arc<Code>,
    pub statement: usize,
    /// The same file after the commit.
    later: Option<Place>,
    is_near: bool,
    /// The commit made this file mention the suspect's function, which may thus have been extracted from it.
    may_be_extracted: bool,
}

fn around(code: &Code, at: usize, reach: usize) -> impl Iterator<Item = usize> {
    (at.saturating_sub(reach)..(at + reach + 1).min(code.len())).filter(move |other| *other != at)
}

fn count(code: &Code, at: usize, token: u64) -> usize {
    code.tokens(at).iter().filter(|own| own.hash == token).count()
}

/// The renames, as (new, old), if two statements differ only in messages and in names that were replaced throughout.
pub fn renames(old: &Code, from: usize, new: &Code, to: usize) -> Option<Vec<(u64, u64)>> {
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

/// A search for the earlier version of a suspect. `version` is the suspect's file after the commit.
pub struct Search<'a> {
    archive: &'a Archive,
    suspect: &'a Suspect,
    version: Arc<Version>,
    own: Pairs,
    context: Pairs,
}

impl<'a> Search<'a> {
    pub fn new(archive: &'a Archive, suspect: &'a Suspect, version: Arc<Version>) -> Self {
        let (code, at) = (&version.code, suspect.statement);
        Self {
            archive,
            suspect,
            own: Pairs::of(code, [at]),
            context: Pairs::of(code, around(code, at, AROUND)),
            version,
        }
    }

    fn version(&self, place: Option<&Place>) -> Result<Option<Arc<Version>>> {
        place.map_or(Ok(None), |place| self.archive.version(place.commit, &place.path))
    }

    /// The statements that the commit removed from a file.
    fn lost(&self, old: &Place, new: Option<&Place>) -> Result<Vec<Source>> {
        let Some(code) = self.archive.code(old.commit, &old.path)? else { return Ok(vec![]) };
        let later = new.map(|new| self.archive.code(new.commit, &new.path)).transpose()?.flatten();
        let name = self.version.function_at(self.suspect.statement).map(|function| function.element.name.as_str());
        let may_be_extracted = later
            .zip(name)
            .is_some_and(|(later, name)| mentions(&later.file.text, name) && !mentions(&code.file.text, name));
        let source = |statement, is_near| Source {
            place: old.clone(),
            code: code.clone(),
            statement,
            later: new.cloned(),
            is_near,
            may_be_extracted,
        };
        let Some(new) = new else { return Ok((0..code.len()).map(|at| source(at, false)).collect()) };
        let is_near = |edit: &DiffOp| {
            *new == self.suspect.place
                && (edit.new_range().start.saturating_sub(NEAR)..edit.new_range().end + NEAR)
                    .contains(&self.suspect.statement)
        };
        let edits = self.archive.edits(old, new)?;
        Ok(changes(&edits).flat_map(|edit| edit.old_range().map(|at| source(at, is_near(edit)))).collect())
    }

    /// The subjects that the statement's function takes as parameters.
    fn parameters(&self) -> Vec<u64> {
        let head = self.version.function_at(self.suspect.statement).map(|function| function.element.statements.start);
        self.suspect
            .subjects
            .iter()
            .copied()
            .filter(|subject| head.is_some_and(|head| self.version.code.has(head, *subject)))
            .collect()
    }

    /// Whether `source` already had the fault, given how similar it is to the suspect.
    fn had_fault(&self, source: &Source, likeness: f32) -> bool {
        let (Suspect { statement: at, role, subjects, is_exact, wrong, right, .. }, code) =
            (self.suspect, &*self.version.code);
        let (old, from) = (&*source.code, source.statement);
        let share = |tokens: &[u64], test: &dyn Fn(usize, usize) -> bool| {
            tokens.iter().filter(|token| test(count(old, from, **token), count(code, *at, **token))).count() as f32
                / tokens.len().max(1) as f32
        };
        match role {
            // The fault is older if the commit neither added what the fix removes, nor removed what the fix adds.
            Role::Check | Role::Changed | Role::Entry => {
                let brought_in = share(wrong, &|before, after| before < after);
                let is_restyled = !wrong.is_empty() && brought_in == 0.0 && likeness >= 0.25;
                (is_restyled || likeness >= 0.5 && brought_in <= 0.5)
                    && share(right, &|before, after| before > after) <= 0.5
            }
            _ if *is_exact && is_guard(code, *at) && !is_risky(code, *at, subjects) => {
                hashes(guards::condition(old, from)) == hashes(guards::condition(code, *at))
            }
            _ if *is_exact && is_risky(code, *at, subjects) => {
                // A statement with a different index or divisor has a different bug.
                let own = operands(code, *at, subjects);
                is_risky(old, from, subjects) && (own.is_empty() || own.iter().any(|operand| old.has(from, *operand)))
            }
            _ if *is_exact => likeness >= 0.5,
            _ => {
                let has_parameters = || self.parameters().iter().all(|it| !code.has(*at, *it) || old.has(from, *it));
                likeness >= 0.6 || mentions_any(old, from, subjects) && !is_guard(old, from) && has_parameters()
            }
        }
    }

    /// Whether the signature of the suspect's function also stands just above `from`.
    fn has_same_signature(&self, old: &Code, from: usize) -> bool {
        let head = self.version.function_at(self.suspect.statement).map(|function| function.hashes()[0]);
        old.hashes[from.saturating_sub(AROUND)..from].iter().any(|hash| Some(*hash) == head)
    }

    fn score(&self, source: &Source) -> Option<f32> {
        let (code, at, old, from) = (&*self.version.code, self.suspect.statement, &*source.code, source.statement);
        let (likeness, has_subject) =
            (self.own.likeness(&Pairs::of(old, [from])), mentions_any(old, from, &self.suspect.subjects));
        let is_ignored = self.archive.ignored.contains(&self.suspect.place.commit);
        let is_renamed = renames(old, from, code, at).is_some();
        if !(is_renamed || is_ignored || self.had_fault(source, likeness)) {
            return None;
        }
        let context_share = self.context.share_in(&Pairs::of(old, around(old, from, AROUND + NEAR)));
        let is_placed = source.is_near
            || source.may_be_extracted
            || context_share >= 0.5
            || old.hashes[from] == code.hashes[at]
                && (self.own.total >= DISTINCTIVE || self.has_same_signature(old, from));
        is_placed.then_some(
            likeness
                + context_share
                + 0.3 * (f32::from(source.is_near) + f32::from(has_subject))
                + 0.5 * f32::from(is_renamed),
        )
    }

    /// Whether the suspect's function can have taken its code from the function of `source`. That is so if they are the
    /// same function, or if the other was removed or now calls it. None of the checked parameters may be new.
    fn is_related(&self, source: &Source) -> Result<bool> {
        let (before, later) = (self.version(Some(&source.place))?, self.version(source.later.as_ref())?);
        let is_ignored = self.archive.ignored.contains(&self.suspect.place.commit);
        let Some(new) = self.version.function_at(self.suspect.statement).filter(|_| !is_ignored) else {
            return Ok(true);
        };
        // Outside functions, C++ holds little but declarations, which are not followed to another file.
        let Some(old) = before.as_ref().and_then(|it| it.function_at(source.statement)) else {
            return Ok(source.later.as_ref() == Some(&self.suspect.place) || source.place.path.ends_with(".py"));
        };
        let remaining = later.as_ref().and_then(|later| later.namesake(old));
        let is_same = old.element.name == new.element.name && source.later.as_ref() == Some(&self.suspect.place);
        let is_extracted = remaining.is_some_and(|rest| rest.mentions(&new.element.name) > 0);
        let has_new_subject = (is_same || remaining.is_none()) && self.gains_subject(old, new);
        Ok(!has_new_subject && (is_same || remaining.is_none() || is_extracted))
    }

    /// Whether a checked parameter is one that the function did not have before, under any name.
    fn gains_subject(&self, old: Member, new: Member) -> bool {
        let (before, after) = (&old.version.code, &new.version.code);
        let is_renamed = |parameter: &u64| {
            let mut uses = new.body().filter(|at| after.has(*at, *parameter));
            let renamed = |at| old.body().filter_map(move |from| renames(before, from, after, at));
            uses.any(|at| renamed(at).flatten().any(|(name, _)| name == *parameter))
        };
        let is_new = |parameter: &u64| !old.element.statements.clone().any(|at| before.has(at, *parameter));
        self.parameters().iter().any(|parameter| is_new(parameter) && !is_renamed(parameter))
    }

    /// Like `gains_subject`, for a suspect that stood unchanged at `statement` of `earlier`.
    pub fn gains_subject_since(&self, earlier: &Place, statement: usize) -> Result<bool> {
        let before = self.version(Some(earlier))?;
        let old = before.as_ref().and_then(|it| it.function_at(statement));
        let functions = old.zip(self.version.function_at(self.suspect.statement));
        Ok(functions.is_some_and(|(old, new)| old.element.name == new.element.name && self.gains_subject(old, new)))
    }

    fn best(&self, sources: Vec<Source>) -> Result<Option<(f32, Source)>> {
        let mut fitting: Vec<(f32, Source)> =
            sources.into_iter().filter_map(|source| Some((self.score(&source)?, source))).collect();
        fitting.sort_by(|a, b| b.0.total_cmp(&a.0));
        for found in fitting {
            let has_moved_whole = found.1.code.hashes[found.1.statement]
                == self.version.code.hashes[self.suspect.statement]
                && self.own.total >= DISTINCTIVE;
            if has_moved_whole || self.is_related(&found.1)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// If any use of the subjects has the bug, this finds another use that the function had before the commit.
    fn other_use(&self, earlier: &Place) -> Result<Option<Source>> {
        let Suspect { role, is_exact, subjects, statement, place, .. } = self.suspect;
        let before = self.version(Some(earlier).filter(|_| matches!(role, Role::Use | Role::Finding) && !is_exact))?;
        let Some(old) =
            before.as_ref().zip(self.version.function_at(*statement)).and_then(|(before, new)| before.namesake(new))
        else {
            return Ok(None);
        };
        let (code, parameters) = (&old.version.code, self.parameters());
        let uses = |words: &[u64]| old.body().find(|at| mentions_any(code, *at, words) && !is_guard(code, *at));
        let statement = uses(subjects).filter(|_| parameters.iter().all(|parameter| uses(&[*parameter]).is_some()));
        Ok(statement.map(|statement| Source {
            place: earlier.clone(),
            code: code.clone(),
            statement,
            later: Some(place.clone()),
            is_near: true,
            may_be_extracted: false,
        }))
    }

    /// Searches the suspect's own file first, and then the other files that the commit changed.
    pub fn run(&self, parent: Oid, earlier: Option<&Place>) -> Result<Option<Source>> {
        let place = &self.suspect.place;
        if let Some(earlier) = earlier {
            if let Some((_, source)) = self.best(self.lost(earlier, Some(place))?)? {
                return Ok(Some(source));
            }
            if let found @ Some(_) = self.other_use(earlier)? {
                return Ok(found);
            }
        }
        let (files, mut best) = (self.archive.files(parent, place.commit)?, None::<(f32, Source)>);
        let others = files
            .iter()
            .filter(|paths| is_of_source(paths) && paths.0.is_some() && paths.1.as_ref() != Some(&place.path));
        for (old, new) in others.take(MAX_FILES_SEARCHED) {
            let [old, new] = [(old, parent), (new, place.commit)]
                .map(|(path, commit)| path.clone().map(|path| Place { commit, path }));
            let found = self.best(old.map_or(Ok(vec![]), |old| self.lost(&old, new.as_ref()))?)?;
            best = best.into_iter().chain(found).max_by(|a, b| a.0.total_cmp(&b.0));
        }
        Ok(best.map(|(_, source)| source))
    }
}
