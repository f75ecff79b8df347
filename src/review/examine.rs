//! Runs the analysis alone on a few functions, for benchmarks with thousands of cases.
//!
//! It writes no patches, cites no precedents and applies no policy.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::case::Case;
use super::past_fixes;
use super::reviewer::Reviewer;
use crate::base::finding::Finding;
use crate::base::outcome::UseOutcome;
use crate::change::tree::Tree;
use crate::index::KnownFixes;
use crate::judge::use_outcomes;
use crate::program::{Callable, Program, Unit, calls};
use crate::workspace::Snapshot;

/// Examines the files of one tree, and reads each of them only once.
pub struct Examiner {
    snapshot: Snapshot,
    known_fixes: Arc<KnownFixes>,
    until: Option<i64>,
}

pub struct Examination {
    /// The findings of the functions in focus, at every confidence.
    pub findings: Vec<Finding>,
    program: Program,
    focus: Focus,
}

/// The functions of a file to analyse, by the offsets at which they start.
#[derive(Clone)]
pub struct Focus(FxHashSet<usize>);

impl Reviewer {
    pub fn examiner(&self, tree: Arc<dyn Tree>) -> Examiner {
        Examiner { snapshot: self.snapshot(tree), known_fixes: self.known_fixes.clone(), until: self.until }
    }
}

impl Examiner {
    /// The parsed file, or why it cannot be read.
    pub fn unit(&self, path: &str) -> Result<Arc<Unit>, String> {
        let unit = self.snapshot.unit(path).map_err(|why| format!("cannot read {path}: {why}"))?;
        unit.ok_or_else(|| format!("there is no source file {path}"))
    }

    /// The same tree with `text` in the file at `path`. No other file is read or parsed again.
    pub fn edited(&self, path: &str, text: String) -> Self {
        Self { snapshot: self.snapshot.edited(path, text.into_bytes()), known_fixes: self.known_fixes.clone(), ..*self }
    }

    pub fn examine(&self, unit: Arc<Unit>, focus: &Focus) -> Result<Examination, String> {
        let path = unit.file.path.clone();
        let analysed = self.snapshot.analyse_in(unit, &|callable| focus.has(&path, callable));
        let (program, analysis) = analysed.map_err(|error| error.cause)?;
        let in_focus = program.target().callables().filter(|callable| focus.has(&path, *callable));
        let functions = in_focus.map(|callable| callable.function.span).collect();
        let mut case = Case::of_file(program, functions, analysis.candidates, vec![]);
        past_fixes::consult(&self.known_fixes, self.until, &mut case);
        let findings = case.candidates.into_iter().map(|candidate| candidate.finding).collect();
        Ok(Examination { findings, program: case.program, focus: focus.clone() })
    }
}

impl Examination {
    /// What became of each use in the file's functions. This walks them again.
    pub fn uses(&self) -> Vec<UseOutcome> {
        let target = self.program.target();
        let mut uses = use_outcomes(&self.program, &|callable| self.focus.has(&target.file.path, callable));
        uses.retain(|outcome| target.callables().any(|callable| callable.function.span == outcome.function));
        uses
    }

    /// The line of the examined file that holds `offset`.
    pub fn line(&self, offset: usize) -> usize {
        self.program.target().file.line(offset)
    }
}

impl Focus {
    fn of<'u>(functions: impl IntoIterator<Item = Callable<'u>>) -> Self {
        Self(functions.into_iter().map(|callable| callable.function.span.start).collect())
    }

    pub(super) fn has(&self, path: &str, callable: Callable) -> bool {
        callable.unit.file.path == path && self.0.contains(&callable.function.span.start)
    }

    pub fn whole_file(unit: &Unit) -> Self {
        Self::of(unit.callables())
    }

    /// The functions on `lines` and their callers, which decide what is reported there.
    pub fn reporting_on(unit: &Arc<Unit>, lines: &RangeInclusive<usize>) -> Self {
        let program = Program::of(unit.clone());
        let overlaps = |callable: &Callable| {
            let span = callable.function.span;
            unit.file.line(span.start) <= *lines.end() && *lines.start() <= unit.file.line(span.end)
        };
        let own = unit.callables().filter(overlaps).collect();
        Self::of(closure(unit, own, |known, other| calls(&program, other, known)))
    }

    /// The functions that a check in `function` may protect: itself, those that run it first, and all that these call.
    pub fn protected_by(unit: &Arc<Unit>, function: Callable) -> Self {
        let program = Program::of(unit.clone());
        let preludes: Vec<_> = unit.callables().filter_map(|other| Some((program.prelude(other)?, other))).collect();
        let constructs = |known: Callable, other: Callable| {
            let class = other.function.class.as_deref().filter(|_| known.is_constructor());
            class.is_some_and(|class| program.lineage(class).contains(&known.function.name.as_str()))
        };
        let callers = closure(unit, vec![function], |known, other| {
            calls(&program, other, known)
                || constructs(known, other)
                || preludes.iter().any(|(first, then)| first.is(known) && then.is(other))
        });
        Self::of(closure(unit, callers, |known, other| calls(&program, known, other)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// `found`, and every function of `unit` that `leads_to` reaches from it in any number of steps.
fn closure<'u>(
    unit: &'u Unit,
    mut found: Vec<Callable<'u>>,
    leads_to: impl Fn(Callable<'u>, Callable<'u>) -> bool,
) -> Vec<Callable<'u>> {
    let mut rest: Vec<Callable> =
        unit.callables().filter(|other| !found.iter().any(|known| known.is(*other))).collect();
    let mut next = 0;
    while let Some(known) = found.get(next).copied() {
        found.extend(rest.extract_if(.., |other| leads_to(known, *other)));
        next += 1;
    }
    found
}
