//! Finds the functions that a change moved from one file to another.

use std::sync::Arc;

use crate::base::source::{Language, Span};
use crate::program::{Callable, Unit};
use crate::refactoring::{self, Member, Pairing, Sides, Sort, Version};
use crate::syntax::statements::Code;

/// A function, by the position of its file among those of the change.
pub type Position = (usize, Span);

/// The old and the new position of each moved function. `files` holds the old and the new version of each file.
pub fn between_files(files: &[[Option<&Unit>; 2]]) -> Vec<[Position; 2]> {
    let count = |unit: &Unit, like: Callable| {
        unit.named(&like.function.name).filter(|it| it.function.class == like.function.class).count()
    };
    let has_lost = |[own, other]: [Option<&Unit>; 2]| {
        own.is_some_and(|own| own.callables().any(|it| other.map_or(0, |other| count(other, it)) < count(own, it)))
    };
    let (sources, targets) =
        (files.iter().map(|sides| has_lost(*sides)), files.iter().map(|[old, new]| has_lost([*new, *old])));
    let roles: Vec<(bool, bool)> = sources.zip(targets).collect();
    if files.len() < 2 || !roles.iter().any(|role| role.0) || !roles.iter().any(|role| role.1) {
        return vec![];
    }
    let version = |unit: &Unit| {
        let code = Arc::new(Code::of(unit.file.clone()));
        Arc::new(if unit.dialect.language == Language::Cpp {
            Version::parsed(&unit.module, code)
        } else {
            Version::of(code)
        })
    };
    let involved: Vec<usize> = (0..files.len()).filter(|at| roles[*at] != (false, false)).collect();
    let sides: Vec<Sides> =
        involved.iter().map(|at| Sides { old: files[*at][0].map(version), new: files[*at][1].map(version) }).collect();
    let position = |member: Member, side: usize| {
        let at = *involved
            .iter()
            .find(|at| files[**at][side].is_some_and(|unit| Arc::ptr_eq(&unit.file, &member.version.code.file)))?;
        let head = member.version.code.span(member.element.statements.start).end;
        let function =
            files[at][side]?.callables().find(|it| it.function.span.start < head && head <= it.function.span.end)?;
        Some((at, function.function.span))
    };
    let pairing = Pairing::of(&sides);
    // The methods of a class that moved go with it.
    let all = refactoring::moved(&pairing).into_iter().map(|it| (it.from, it.to)).chain(pairing.kept.iter().copied());
    let moved = all.filter(|(old, new)| old.element.sort == Sort::Function && old.path() != new.path());
    moved
        .filter_map(|(old, new)| Some([position(old, 0)?, position(new, 1)?]))
        .filter(|[old, new]| old.0 != new.0)
        .collect()
}
