//! Whether two versions of a file differ only in how their checks are worded.

use std::collections::BTreeMap;

use super::program::{Callable, Program};
use super::prover::Prover;
use super::rules::check_spans;
use super::term::{Id, Terms};
use super::walk::{GuardKind, guards_of};
use crate::source::Span;

/// A function's code without its checks, and what they enforce, by place in that code, nesting and kind.
struct Outline {
    rest: String,
    checks: BTreeMap<(usize, usize, GuardKind), Vec<Id>>,
}

fn outline<'p>(
    program: &'p Program,
    callable: Callable<'p>,
    terms: &mut Terms<'p>,
    prover: &mut Prover,
) -> Option<Outline> {
    let (file, whole) = (&callable.unit.file, callable.function.span);
    let guards = guards_of(program, callable, terms, prover).guards;
    let mut found = Outline { rest: String::new(), checks: BTreeMap::new() };
    let normal = |start, end| {
        crate::syntax::normalise(file.slice(Span::new(start, end)), program.dialect().language)
            .replace(char::is_whitespace, "")
    };
    let mut next = whole.start;
    for check in check_spans(callable) {
        if check.start < next {
            continue;
        }
        found.rest += &normal(next, check.start);
        next = check.end;
        let mut own =
            guards.iter().filter(|guard| guard.callable.is(callable) && check.contains(guard.stmt.span)).peekable();
        // A check that the walk never reached is unknown.
        own.peek()?;
        for guard in own {
            found.checks.entry((found.rest.len(), guard.nesting, guard.kind)).or_default().push(guard.formula);
        }
    }
    found.rest += &normal(next, whole.end);
    callable.function.first_error.is_none().then_some(found)
}

/// True only if the functions' other code is the same, and at each place their checks imply each other.
pub fn same_checks(a: &Program, b: &Program) -> bool {
    let (mut terms, mut prover) = (Terms::default(), Prover::default());
    let mut agree = |own, theirs| {
        let (own, theirs) = (outline(a, own, &mut terms, &mut prover)?, outline(b, theirs, &mut terms, &mut prover)?);
        let mut implies = |facts: &[Id], goals: &[Id]| goals.iter().all(|goal| prover.proves(&mut terms, facts, *goal));
        let is_laid_out_alike = own.rest == theirs.rest && own.checks.keys().eq(theirs.checks.keys());
        Some(
            is_laid_out_alike
                && own
                    .checks
                    .values()
                    .zip(theirs.checks.values())
                    .all(|(one, other)| implies(one, other) && implies(other, one)),
        )
    };
    let outside = |program: &Program| {
        let (unit, mut edits) = (program.target(), vec![]);
        edits.extend(
            unit.callables().map(|callable| crate::source::Edit { span: callable.function.span, text: String::new() }),
        );
        edits.sort_by_key(|edit| edit.span.start);
        edits.dedup_by(|inner, outer| outer.span.contains(inner.span));
        crate::syntax::normalise(&unit.file.edited(&edits).text, unit.dialect.language)
    };
    let counts = [a, b].map(|program| program.target().callables().count());
    counts[0] > 0
        && counts[0] == counts[1]
        && outside(a) == outside(b)
        && a.target().callables().zip(b.target().callables()).all(|(own, theirs)| agree(own, theirs) == Some(true))
}
