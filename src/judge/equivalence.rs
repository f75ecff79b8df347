//! Whether two versions of a file differ only in how their checks are worded.

use std::collections::BTreeMap;

use crate::base::source::Span;
use crate::exec::{GuardKind, guards_of};
use crate::library::checks::pure_checks;
use crate::library::dialect::Kind;
use crate::logic::prover::Prover;
use crate::logic::{Id, Terms};
use crate::program::{Callable, Program};
use crate::syntax::ir::{Expr, ExprKind};
use crate::syntax::normalise;

#[derive(Default)]
struct Outline<'p> {
    /// The function's code, with one mark for each run of checks.
    rest: String,
    /// What the checks enforce, by run, nesting and kind.
    checks: BTreeMap<(usize, usize, GuardKind), Vec<Id>>,
    /// How each run reads each name, in order, since one read may be safe only after another.
    reads: BTreeMap<(usize, &'p str), Vec<&'p str>>,
    /// The numbers in checks of what may be no integer, where `> 0` is not `>= 1`.
    numbers: Vec<i64>,
}

impl<'p> Outline<'p> {
    fn note(&mut self, run: usize, expr: &'p Expr, is_integral: bool) {
        let (name, how) = match &expr.kind {
            ExprKind::Member { base, name, .. } => (base.as_name(), name.as_str()),
            ExprKind::Index(base, _) => (base.as_name(), "[]"),
            ExprKind::Int(number) if !is_integral => return self.numbers.push(*number),
            _ => (expr.as_name(), ""),
        };
        if let Some(reads) =
            name.map(|name| self.reads.entry((run, name)).or_default()).filter(|reads| !reads.contains(&how))
        {
            reads.push(how);
        }
    }
}

fn outline<'p>(
    program: &'p Program,
    callable: Callable<'p>,
    terms: &mut Terms<'p>,
    prover: &mut Prover,
) -> Option<Outline<'p>> {
    let (file, whole, language) = (&callable.unit.file, callable.function.span, program.dialect().language);
    let guards = guards_of(program, callable, terms, prover).guards;
    let (mut found, mut next, mut run) = (Outline::default(), whole.start, 0);
    for check in pure_checks(program.dialect(), callable.function) {
        let span = check.stmt.span;
        if span.start < next {
            continue;
        }
        let between = file.slice(Span::new(next, span.start));
        if run == 0 || !normalise(between, language).is_empty() {
            found.rest.extend([between, "@;"]);
            run += 1;
        }
        next = span.end;
        let own: Vec<_> =
            guards.iter().filter(|guard| guard.callable.is(callable) && span.contains(guard.stmt.span)).collect();
        // A check that the walk never reached is unknown.
        own.first()?;
        let is_integral = own
            .iter()
            .flat_map(|guard| terms.operands(guard.formula))
            .all(|operand| terms.kind(operand) == Kind::Integer);
        check.tests.iter().for_each(|test| test.walk(&mut |expr| found.note(run, expr, is_integral)));
        for guard in own {
            found.checks.entry((run, guard.nesting, guard.kind)).or_default().push(guard.formula);
        }
    }
    found.rest = normalise(&(found.rest + file.slice(Span::new(next, whole.end))), language);
    found.numbers.sort_unstable();
    callable.function.first_error.is_none().then_some(found)
}

/// True only if the functions' other code is the same, and at each place their checks imply each other.
pub fn same_checks(a: &Program, b: &Program) -> bool {
    let (mut terms, mut prover) = (Terms::default(), Prover::default());
    let mut agree = |own, theirs| {
        let (own, theirs) = (outline(a, own, &mut terms, &mut prover)?, outline(b, theirs, &mut terms, &mut prover)?);
        let mut implies = |facts: &[Id], goals: &[Id]| goals.iter().all(|goal| prover.proves(&mut terms, facts, *goal));
        let is_laid_out_alike = (&own.rest, &own.reads, &own.numbers) == (&theirs.rest, &theirs.reads, &theirs.numbers)
            && own.checks.keys().eq(theirs.checks.keys());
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
            unit.callables()
                .map(|callable| crate::base::source::Edit { span: callable.function.span, text: String::new() }),
        );
        edits.sort_by_key(|edit| edit.span.start);
        edits.dedup_by(|inner, outer| outer.span.contains(inner.span));
        normalise(&unit.file.edited(&edits).text, unit.dialect.language)
    };
    let counts = [a, b].map(|program| program.target().callables().count());
    counts[0] > 0
        && counts[0] == counts[1]
        && outside(a) == outside(b)
        && a.target().callables().zip(b.target().callables()).all(|(own, theirs)| agree(own, theirs) == Some(true))
}
