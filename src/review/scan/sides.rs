//! A file before and after a change, and the functions that differ.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::error::Result;
use crate::base::source::Span;
use crate::judge::Analysis;
use crate::program::{Callable, Program, Unit};
use crate::rules::Candidate;
use crate::workspace::Snapshot;

pub const OLD: usize = 0;
pub const NEW: usize = 1;
/// How many new functions one that vanished is compared with, to find its new name.
const MAX_RENAMES: usize = 64;

/// One file, or one hunk of it, before and after.
pub struct Sides {
    pub old: Option<Arc<Unit>>,
    pub new: Option<Arc<Unit>>,
    /// The functions under review on each side, sorted.
    pub changed: [Vec<Span>; 2],
    affected: OnceLock<FxHashSet<String>>,
    earlier: OnceLock<Result<Vec<Candidate>>>,
}

impl Sides {
    pub fn new(old: Option<Arc<Unit>>, new: Option<Arc<Unit>>) -> Self {
        let changed = [(&old, &new), (&new, &old)]
            .map(|(own, other)| own.as_ref().map_or(vec![], |own| differing(own, other.as_deref())));
        Self { old, new, changed, affected: OnceLock::new(), earlier: OnceLock::new() }
    }

    /// The same files, with the functions under review that `accepts` chooses.
    pub fn focused(&self, accepts: impl Fn(usize, Callable) -> bool) -> Self {
        let changed = [OLD, NEW].map(|side| {
            let all = self.unit(side).into_iter().flat_map(Unit::callables);
            sorted(all.filter(|callable| accepts(side, *callable)).map(|callable| callable.function.span))
        });
        let (old, new) = (self.old.clone(), self.new.clone());
        Self { old, new, changed, affected: OnceLock::new(), earlier: OnceLock::new() }
    }

    pub fn unit(&self, side: usize) -> Option<&Unit> {
        [&self.old, &self.new][side].as_deref()
    }

    pub fn both(&self) -> Option<[&Unit; 2]> {
        Some([self.unit(OLD)?, self.unit(NEW)?])
    }

    pub fn is_changed(&self, side: usize, function: Span) -> bool {
        self.changed[side].binary_search(&function).is_ok()
    }

    fn changed_functions(&self, side: usize) -> impl Iterator<Item = Callable<'_>> {
        self.unit(side).into_iter().flat_map(Unit::callables).filter(move |it| self.is_changed(side, it.function.span))
    }

    /// The names of the changed functions, their callers and their callees. A check lost in one may have protected another.
    pub fn affected(&self) -> &FxHashSet<String> {
        self.affected.get_or_init(|| [OLD, NEW].into_iter().flat_map(|side| self.affected_on(side)).collect())
    }

    fn affected_on(&self, side: usize) -> Vec<String> {
        let Some(unit) = [&self.old, &self.new][side] else { return vec![] };
        let program = Program::of(unit.clone());
        let calls = |callable: &Callable| !unit.dialect.names.registrars.has(&callable.function.name);
        let changed = || self.changed_functions(side);
        let own: FxHashSet<&str> = changed().flat_map(|it| program.call_names(it.function)).collect();
        let called: FxHashSet<&str> =
            changed().filter(calls).flat_map(|it| &it.function.mentions).map(String::as_str).collect();
        let is_near = |callable: &Callable| {
            self.is_changed(side, callable.function.span)
                || callable.function.mentions.iter().any(|name| own.contains(name.as_str())) && calls(callable)
                || program.call_names(callable.function).iter().any(|name| called.contains(name))
                || program.prelude(*callable).is_some_and(|prelude| self.is_changed(side, prelude.function.span))
        };
        unit.callables().filter(is_near).map(|callable| callable.function.full_name.clone()).collect()
    }

    /// The old side's findings. They are worked out only if something needs them.
    pub fn earlier(&self, before: &Snapshot) -> Result<&[Candidate]> {
        let candidates = |old| Ok(analyse_named(before, old, self.affected())?.1.candidates);
        self.earlier.get_or_init(|| self.old.clone().map_or(Ok(vec![]), candidates)).as_deref().map_err(Clone::clone)
    }

    /// Each old function that changed, with what it became: the one of the same name, or else a new one with similar text.
    pub fn successors(&self) -> Vec<(Callable<'_>, Option<Callable<'_>>)> {
        let namesakes = by_name(self.changed_functions(NEW));
        let is_fresh =
            |new: &Callable| self.unit(OLD).is_some_and(|old| old.named(&new.function.name).next().is_none());
        let fresh: Vec<Callable> = self.changed_functions(NEW).filter(is_fresh).collect();
        let mut vanished = 0_usize;
        let with_successor = |old| {
            let likeness = |new: &Callable| {
                (1000.0 * similar::TextDiff::from_lines(Callable::text(old), new.text()).ratio()) as u32
            };
            let successor = match namesakes.get(old.function.full_name.as_str()).map(Vec::as_slice) {
                Some([only]) => Some(*only),
                Some(several) => nearest(several, several.partition_point(|it| it.function.span < old.function.span))
                    .max_by_key(likeness),
                None => {
                    vanished += 1;
                    nearest(&fresh, vanished).filter(|new| likeness(new) > 700).max_by_key(likeness)
                }
            };
            (old, successor)
        };
        self.changed_functions(OLD).map(with_successor).collect()
    }
}

fn nearest<'a, 'u>(all: &'a [Callable<'u>], position: usize) -> impl Iterator<Item = Callable<'u>> + 'a {
    let first = position.saturating_sub(MAX_RENAMES / 2).min(all.len().saturating_sub(MAX_RENAMES));
    all[first..].iter().copied().take(MAX_RENAMES)
}

pub fn analyse_named(snapshot: &Snapshot, unit: Arc<Unit>, names: &FxHashSet<String>) -> Result<(Program, Analysis)> {
    snapshot.analyse_in(unit, &|callable| names.contains(&callable.function.full_name))
}

fn sorted(spans: impl Iterator<Item = Span>) -> Vec<Span> {
    let mut spans: Vec<Span> = spans.collect();
    spans.sort_unstable();
    spans
}

pub fn by_name<'u>(functions: impl Iterator<Item = Callable<'u>>) -> FxHashMap<&'u str, Vec<Callable<'u>>> {
    let mut named: FxHashMap<&str, Vec<Callable>> = FxHashMap::default();
    functions.for_each(|callable| named.entry(&callable.function.full_name).or_default().push(callable));
    named
}

/// The functions of `unit` that are missing from `other`, or have different code there.
fn differing(unit: &Unit, other: Option<&Unit>) -> Vec<Span> {
    let others = by_name(other.into_iter().flat_map(Unit::callables));
    let texts = |all: &[Callable]| all.iter().map(|it| it.text().replace('\r', "")).collect::<Vec<_>>();
    let mut spans = vec![];
    for (name, functions) in by_name(unit.callables()) {
        let (own, theirs) = (texts(&functions), texts(others.get(name).map_or(&[], Vec::as_slice)));
        let mut counts: FxHashMap<&str, [usize; 2]> = FxHashMap::default();
        own.iter().for_each(|text| counts.entry(text).or_default()[0] += 1);
        theirs.iter().for_each(|text| counts.entry(text).or_default()[1] += 1);
        // The arms of an `#if` may hold the same function twice, and only one of them may have changed.
        let differs = |at: &usize| match counts[own[*at].as_str()] {
            [_, 0] => true,
            [here, there] => here > there && own.len() == theirs.len() && own[*at] != theirs[*at],
        };
        spans.extend((0..own.len()).filter(differs).map(|at| functions[at].function.span));
    }
    sorted(spans.into_iter())
}

/// Finds the function around a place, in logarithmic time.
pub struct Functions<'u>(Vec<(Callable<'u>, usize)>);

impl<'u> Functions<'u> {
    pub fn of(unit: &'u Unit) -> Self {
        let mut all: Vec<Callable> = unit.callables().collect();
        all.sort_by_key(|callable| callable.function.span.start);
        // Each comes with the furthest end so far, past which no earlier function reaches.
        let with_reach = |reach: &mut usize, callable: Callable<'u>| {
            *reach = callable.function.span.end.max(*reach);
            Some((callable, *reach))
        };
        Self(all.into_iter().scan(0, with_reach).collect())
    }

    /// The functions that hold `offset`, innermost first.
    pub fn around(&self, offset: usize) -> impl Iterator<Item = Callable<'u>> {
        let before = &self.0[..self.0.partition_point(|(callable, _)| callable.function.span.start <= offset)];
        let reaching = before.iter().rev().take_while(move |(_, reach)| offset < *reach);
        reaching.map(|(callable, _)| *callable).filter(move |callable| offset < callable.function.span.end)
    }

    /// The functions that start inside `span`, after its own start.
    pub fn within(&self, span: Span) -> impl Iterator<Item = Callable<'u>> {
        let later = &self.0[self.0.partition_point(|(callable, _)| callable.function.span.start <= span.start)..];
        later.iter().map(|(callable, _)| *callable).take_while(move |it| it.function.span.start < span.end)
    }

    pub fn at(&self, offset: usize) -> Option<Callable<'u>> {
        self.around(offset).next()
    }
}
