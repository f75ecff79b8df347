//! Chooses the statements whose history shows where a fix's bug came from. They are called suspects.

use std::ops::Range;

use git2::Oid;
use similar::DiffOp;

use super::archive::{Archive, Paths, Place, changes, compare};
use super::guards::{self, is_condition, is_guard, mentions_any};
use crate::base::error::Result;
use crate::refactoring::{self, Pairing, Refactoring, Sort, Version};
use crate::syntax::statements::{Code, Pairs, Token};

/// A removed statement and an added one count as one changed statement if they are this similar.
const ALIKE: f32 = 0.4;
const MAX_PER_FILE: usize = 12;
const BEFORE_AN_OPERAND: [&str; 4] = ["/", "//", "%", "["];
const UNBLAMED: [&str; 5] = ["import", "from", "#", "using", "namespace"];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The fix changed or deleted this check.
    Check,
    /// The fix changed or deleted this statement, which is not a check.
    Changed,
    /// The fix adds a check that protects this statement.
    Use,
    /// The fix adds a check to one branch. This statement of the branch assigns the value that is used afterwards.
    Entry,
    /// The analysis reports this statement before the fix, and not after it.
    Finding,
}

#[derive(Clone)]
pub struct Suspect {
    pub place: Place,
    pub statement: usize,
    pub role: Role,
    /// The variables that the check is about.
    pub subjects: Vec<u64>,
    /// For a use, whether the bug is in this statement itself. If not, any use of the subjects has it.
    pub is_exact: bool,
    /// The tokens that the fix took out of the statement, and those that it put in.
    pub wrong: Vec<u64>,
    pub right: Vec<u64>,
    /// The conditions that the fix added, as tokens.
    pub checks: Vec<Vec<u64>>,
}

pub fn hashes(tokens: &[Token]) -> Vec<u64> {
    tokens.iter().map(|token| token.hash).collect()
}

/// The tokens that only `old` has, and those that only `new` has.
fn difference(old: &[Token], new: &[Token]) -> [Vec<u64>; 2] {
    let (mut old, mut new) = (hashes(old), hashes(new));
    old.retain(|token| new.iter().position(|other| other == token).map(|at| new.remove(at)).is_none());
    [old, new]
}

impl Suspect {
    pub fn new(place: &Place, statement: usize, role: Role, subjects: Vec<u64>) -> Self {
        Self {
            place: place.clone(),
            statement,
            role,
            subjects,
            is_exact: false,
            wrong: vec![],
            right: vec![],
            checks: vec![],
        }
    }
}

/// Whether the statement divides by, indexes or indexes with one of `subjects`.
pub fn is_risky(code: &Code, at: usize, subjects: &[u64]) -> bool {
    let is_indexed = |(position, token): (usize, &Token)| {
        subjects.contains(&token.hash) && code.word(at, position + 1) == "[" && !guards::is_member(code, at, position)
    };
    !operands(code, at, subjects).is_empty() || code.tokens(at).iter().enumerate().any(is_indexed)
}

/// The `subjects` that the statement divides by or indexes with.
pub fn operands(code: &Code, at: usize, subjects: &[u64]) -> Vec<u64> {
    let tokens = code.tokens(at).iter().enumerate().skip(1);
    let operands = tokens.filter(|(position, _)| BEFORE_AN_OPERAND.contains(&code.word(at, position - 1)));
    operands.map(|(_, token)| token.hash).filter(|token| subjects.contains(token)).collect()
}

/// The suspects of a fix that changes `files`.
pub fn of_fix(archive: &Archive, parent: Oid, fix: Oid, files: &[&Paths]) -> Result<Vec<Suspect>> {
    let sides = archive.sides(parent, fix, files)?;
    let pairing = Pairing::of(if archive.by_lines { &[] } else { &sides });
    let mut moved = refactoring::moved(&pairing);
    moved.retain(|it| it.from.element.sort == Sort::Function && it.from.path() != it.to.path());
    let place = |version: &Version| Place { commit: parent, path: version.code.file.path.clone() };
    let mut suspects = vec![];
    for Refactoring { from, to, .. } in &moved {
        let edits = compare(from.hashes(), to.hashes(), [from, to].map(|it| it.element.statements.start));
        suspects.extend(of_edits(&place(from.version), from.version, &to.version.code, &edits));
    }
    for (old, new) in sides.iter().filter_map(|sides| Some((sides.old.as_ref()?, sides.new.as_ref()))) {
        let (before, edits) = (place(old), compare(&old.code.hashes, new.map_or(&[], |new| &new.code.hashes), [0, 0]));
        let own = if archive.by_lines {
            changes(&edits)
                .flat_map(DiffOp::old_range)
                .map(|at| Suspect::new(&before, at, Role::Changed, vec![]))
                .collect()
        } else {
            of_edits(&before, old, &new.unwrap_or(old).code, &edits)
        };
        let has_moved = |at: usize| {
            moved.iter().any(|it| it.from.path() == before.path && it.from.element.statements.contains(&at))
        };
        suspects.extend(own.into_iter().filter(|suspect| !has_moved(suspect.statement)));
    }
    Ok(suspects)
}

/// If the new `check` is the last mention of the subjects in its branch, the statement `above` it that assigns one.
fn entry(old: &Code, above: Range<usize>, new: &Code, check: usize, subjects: &[u64]) -> Option<usize> {
    let depth = new.indent(check);
    let mut rest = (check..new.len()).take_while(|at| new.indent(*at) >= depth);
    let is_used_within = rest.any(|at| mentions_any(new, at, subjects) && !is_guard(new, at));
    let mut block = above.rev().take_while(|at| old.indent(*at) >= depth && !is_used_within);
    block.find(|at| old.word(*at, 1) == "=" && subjects.contains(&old.tokens(*at)[0].hash))
}

fn of_edits(before: &Place, version: &Version, new: &Code, edits: &[DiffOp]) -> Vec<Suspect> {
    let (old, edits) = (&*version.code, || changes(edits));
    let removed: Vec<usize> = edits().flat_map(|edit| edit.old_range()).collect();
    // Each added statement, with the old statement that follows it.
    let mut added: Vec<(usize, usize)> =
        edits().flat_map(|edit| edit.new_range().map(|at| (at, edit.old_range().start))).collect();
    let all_added = added.clone();
    let mut suspects = vec![];
    for at in removed.into_iter().filter(|at| !UNBLAMED.contains(&old.word(*at, 0))) {
        let (own, is_check) = (Pairs::of(old, [at]), is_guard(old, at));
        let likeness = |(other, _): &(usize, usize)| {
            if is_guard(new, *other) == is_check { own.likeness(&Pairs::of(new, [*other])) } else { 0.0 }
        };
        let counterpart = added
            .iter()
            .map(likeness)
            .enumerate()
            .filter(|(_, likeness)| *likeness >= ALIKE)
            .max_by(|a, b| a.1.total_cmp(&b.1));
        // A check that only moved is treated as a new check at its new place.
        let has_moved = |position: usize| is_check && old.hashes[at] == new.hashes[added[position].0];
        if counterpart.is_some_and(|(position, _)| has_moved(position)) {
            continue;
        }
        let counterpart = counterpart.map(|(position, _)| added.remove(position).0);
        let [wrong, right] =
            counterpart.map_or([vec![], vec![]], |counterpart| difference(old.tokens(at), new.tokens(counterpart)));
        if counterpart.is_none_or(|counterpart| old.hashes[at] != new.hashes[counterpart]) {
            let role = if is_check { Role::Check } else { Role::Changed };
            let checks = Vec::from_iter(
                counterpart
                    .filter(|counterpart| is_condition(new, *counterpart))
                    .map(|counterpart| guards::condition_tokens(new, counterpart)),
            );
            suspects.push(Suspect {
                wrong,
                right,
                checks,
                ..Suspect::new(before, at, role, guards::subjects(old, at))
            });
        }
    }
    let has_checks = added.iter().any(|(at, _)| is_condition(new, *at));
    // If the fix adds no check and changes no statement, the other statements that it adds are traced.
    added.retain(|(at, _)| {
        is_condition(new, *at) || !has_checks && suspects.is_empty() && !UNBLAMED.contains(&new.word(*at, 0))
    });
    for (at, next) in added {
        let Some(function) = version.function_at(next.saturating_sub(1)).filter(|_| new.word(at, 0) != "def") else {
            continue;
        };
        let mut subjects = if is_condition(new, at) {
            guards::subjects(new, at)
        } else {
            guards::variables(new, at, usize::MAX).collect()
        };
        // A variable that the fix declares stands for those that it is computed from.
        for (earlier, _) in all_added
            .iter()
            .rev()
            .filter(|(earlier, place)| *earlier < at && function.element.statements.contains(&place.saturating_sub(1)))
        {
            if !is_guard(new, *earlier) && mentions_any(new, *earlier, &subjects) {
                subjects.extend(guards::variables(new, *earlier, usize::MAX));
            }
        }
        let own = function.element.statements.clone();
        subjects.retain(|subject| own.clone().any(|at| old.has(at, *subject)));
        let uses = || (next..own.end).filter(|at| mentions_any(old, *at, &subjects) && !is_guard(old, *at));
        let earlier = || (own.start..next).rfind(|at| mentions_any(old, *at, &subjects) && !is_guard(old, *at));
        let used =
            uses().find(|at| is_risky(old, *at, &subjects)).or(uses().next()).or_else(earlier).unwrap_or(own.start);
        let check = guards::condition_tokens(new, at);
        if let Some(entry) = entry(old, own.start..next, new, at, &subjects).filter(|_| uses().next().is_some()) {
            suspects.push(Suspect::new(before, entry, Role::Entry, subjects.clone()));
        }
        match suspects.iter_mut().find(|known| known.statement == used && known.role == Role::Use) {
            Some(known) => known.checks.push(check),
            None => suspects.push(Suspect {
                checks: vec![check],
                is_exact: is_risky(old, used, &subjects),
                ..Suspect::new(before, used, Role::Use, subjects)
            }),
        }
    }
    suspects.sort_by_key(|suspect| suspect.role == Role::Changed);
    suspects.truncate(MAX_PER_FILE);
    suspects
}
