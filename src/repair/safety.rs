//! Decides which patches are sure to refuse no call that worked. The others get a caveat.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::patched::{Patched, holding};
use super::trial::{Trial, Verifier};
use crate::base::source::{Edit, Language, Span, squeeze};
use crate::exec::Insertions;
use crate::judge::{COMES_LATER, Proven, depends_on_build, ends_in_debug_code, refuse_only_failing};
use crate::program::Callable;
use crate::rules::Candidate;
use crate::syntax::ir::{StmtKind, walk_exprs, walk_stmts};

pub const MAY_REFUSE: &str = "it is not proven that every call which it refuses would have failed without it";

/// Gives a caveat to each trial that is not proven safe.
pub fn examine(verifier: &Verifier, trials: &mut [Trial]) {
    let unit = verifier.program.target();
    let caught = called_under_try(verifier);
    let mut open = vec![];
    for trial in trials.iter_mut().filter(|trial| !trial.attempt.is_harmless) {
        if !undoes_the_change(verifier, trial) {
            let callable = unit.callable(trial.function);
            trial.attempt.caveat = trial.attempt.caveat.or_else(|| doubt(callable, trial, &caught));
            open.extend((trial.attempt.caveat.is_none() || trial.attempt.needs_proof).then_some(trial));
        }
    }
    let mut repeating = FxHashSet::default();
    prove(verifier, &mut open, &mut repeating);
    for Trial { candidate, attempt, .. } in trials {
        // A weaker form of a check that comes later is no better than the check itself.
        if repeating.contains(&std::ptr::from_ref(*candidate)) && attempt.edits.iter().all(|it| it.span.is_empty()) {
            attempt.caveat = attempt.caveat.or(Some(COMES_LATER));
        }
        if let Some(edits) = attempt.once_proven.take() {
            match attempt.caveat {
                None => attempt.edits = edits,
                Some(_) => attempt.caveat = Some(MAY_REFUSE),
            }
        }
    }
}

/// The function is again what it was before the change, and a use shows that the change did harm.
fn undoes_the_change(verifier: &Verifier, trial: &Trial) -> bool {
    let (file, finding) = (&verifier.program.target().file, &trial.candidate.finding);
    let Some(previous) = verifier.previous.filter(|_| trial.candidate.use_site.is_some()) else { return false };
    let is_restored = |old: Callable| {
        let (now, was) = (file.whole_lines(finding.function_span), old.unit.file.whole_lines(old.function.span));
        squeeze(&file.edited_lines(now, &trial.attempt.edits)) == squeeze(old.unit.file.slice(was))
    };
    previous.target().callables().filter(|old| old.function.full_name == finding.function).any(is_restored)
}

/// The lines that a patch inserts, if all else that it does is to take the same lines from where they stood.
fn insertion<'t>(callable: Callable, trial: &'t Trial) -> Option<&'t Edit> {
    let file = &callable.unit.file;
    let is_lines = |edit: &&Edit| edit.text.ends_with('\n') && file.text[..edit.span.start].ends_with('\n');
    let new = trial.attempt.edits.iter().filter(is_lines).find(|edit| edit.span.is_empty())?;
    let is_moved = |edit: &Edit| edit.text.is_empty() && squeeze(&new.text).contains(&squeeze(file.slice(edit.span)));
    trial.attempt.edits.iter().all(|edit| std::ptr::eq(edit, new) || is_moved(edit)).then_some(new)
}

/// What a walk of the function cannot see.
fn doubt(callable: Callable, trial: &Trial, caught: &BTreeSet<&str>) -> Option<&'static str> {
    let Some(new) = insertion(callable, trial) else {
        return Some("it changes what the code does for calls that work today");
    };
    let (finding, function) = (&trial.candidate.finding, callable.function);
    if callable.unit.dialect.language == Language::Python {
        let is_protocol = function.name.starts_with("__") && !["__init__", "__call__"].contains(&&*function.name);
        return (is_protocol || caught.contains(&*function.name))
            .then_some("it changes the type of an exception that a caller may catch");
    }
    if ends_in_debug_code(&callable.unit.file, Span::new(function.span.start, new.span.start)) {
        return Some("only some builds would have it, since it stands among debugging code");
    }
    let places = finding.related.iter().map(|related| &related.at).chain([&finding.at]);
    let own = places.filter(|at| at.file.path == finding.at.file.path && function.span.contains(at.span));
    let last = own.map(|at| at.span.start).max().unwrap_or(0).max(new.span.start);
    depends_on_build(&callable.unit.file, Span::new(new.span.start, last))
        .then_some("the code between it and the use differs from build to build")
}

/// The Python functions that the code in sight calls under a `try` that handles errors.
fn called_under_try<'p>(verifier: &Verifier<'p>) -> BTreeSet<&'p str> {
    let mut names = BTreeSet::new();
    let units = verifier.program.units.iter().filter(|unit| unit.dialect.language == Language::Python);
    for function in units.flat_map(|unit| &unit.module.functions) {
        walk_stmts(&function.body, &mut |stmt| match &stmt.kind {
            StmtKind::Try { body, handlers } if !handlers.is_empty() => {
                walk_exprs(body, &mut |expr| names.extend(expr.as_call().map(|call| call.name())));
            }
            _ => {}
        });
    }
    names
}

/// All are tried out in one walk of each function, which goes on as if none of them were there.
/// `repeating` gains the findings whose check the code already has, further on.
fn prove(verifier: &Verifier, trials: &mut [&mut Trial], repeating: &mut FxHashSet<*const Candidate>) {
    let unit = verifier.program.target();
    let inserted = |trial: &Trial| insertion(unit.callable(trial.function), trial).cloned();
    trials.sort_by_cached_key(|trial| inserted(trial).map(|edit| edit.span));
    let edits: Vec<Edit> = trials.iter().filter_map(|trial| inserted(trial)).collect();
    if edits.is_empty() {
        return;
    }
    let Some(patched) = Patched::new(verifier.program, &edits) else {
        return match trials {
            [only] => only.attempt.caveat = Some(MAY_REFUSE),
            _ => trials.chunks_mut(edits.len().div_ceil(2)).for_each(|half| prove(verifier, half, repeating)),
        };
    };
    let functions: BTreeSet<usize> = trials.iter().map(|trial| trial.function).collect();
    let mut insertions = Insertions::default();
    for position in &functions {
        walk_stmts(&patched.callable(*position).function.body, &mut |stmt| {
            holding(&patched.spans, stmt).into_iter().for_each(|index| insertions.add(stmt, index));
        });
    }
    let mut is_proven = vec![false; trials.len()];
    for position in functions {
        let proven = refuse_only_failing(&patched.program, patched.callable(position), &insertions);
        for Proven { insertion, is_repeated } in
            proven.into_iter().filter(|it| trials[it.insertion].function == position)
        {
            is_proven[insertion] = true;
            repeating.extend(is_repeated.then_some(std::ptr::from_ref(trials[insertion].candidate)));
        }
    }
    for (trial, _) in trials.iter_mut().zip(is_proven).filter(|(_, is_proven)| !is_proven) {
        trial.attempt.caveat = Some(MAY_REFUSE);
    }
}
