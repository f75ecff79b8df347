//! The backstop: a check that went from a file was compared, moved, went with its code, or is listed as skipped.
//!
//! The checks are found by their words, so this also holds for kinds of code that no other part knows of.

use rustc_hash::FxHashSet;

use super::comparison::{ChangedFile, Compared, Scan};
use super::edits::Lost;
use super::sides::{Functions, NEW, OLD};
use crate::base::finding::{Confidence, Location, Skipped, Status};
use crate::base::source::{Language, Span, identifiers, is_included_text};
use crate::program::{Callable, Unit};
use crate::rules::removed;

pub fn settle(scan: &Scan, file: &ChangedFile, compared: &mut Compared) {
    list_unparsed(file, compared);
    let Some([old, new]) = file.sides.both() else { return };
    let (judged, gone) = (Spans::of(&compared.judged), Spans::of(&compared.gone));
    let is_fragment = new.file.fragment_offset.is_some();
    // Without its file, a hunk is reviewed as far as it can be. With a file that it does not fit, something is wrong.
    let is_misfit = is_fragment && matches!(scan.after.file(&new.file.path), Ok(Some(_)));
    let functions = [old, new].map(Functions::of);
    list_dropped_includes(file, &functions, compared);
    for lost in scan.lost_in(file) {
        let span = lost.check.span;
        // At the top level of a Python file, a check tests the environment and no input.
        let is_at_import = old.dialect.language == Language::Python
            && functions[0].at(span.start).is_none()
            && !old.file.slice(span).contains("lambda");
        let is_unread = is_misfit || functions[OLD].at(span.start).is_some_and(|home| misses_parameter(home, lost));
        if judged.overlaps(span) && !is_unread || gone.overlaps(span) || is_at_import {
            continue;
        }
        let home = functions[NEW].at(lost.place).map(|callable| callable.function.span);
        if !is_misfit && home.is_some_and(|home| exposes_use(lost, old, home, compared)) || !may_matter(lost, is_unread)
        {
            continue;
        }
        let cause = match is_misfit {
            true => "the patch does not fit the file; make it against this version".to_owned(),
            false => format!("it was in code that the analysis could not compare; {}", Skipped::BY_HAND),
        };
        let verb = if lost.is_replaced { "changed" } else { "removed" };
        let reason = format!("the check `{}` is {verb}, and {cause}", lost.check.shown(old));
        compared.skipped.push(Skipped::at(&new.file, lost.place, reason, !is_fragment || is_misfit));
    }
}

/// Whether the check tests a parameter that the parser did not get, as where macros surround the signature.
fn misses_parameter(home: Callable, lost: &Lost) -> bool {
    let list = home.text().split(')').next().and_then(|head| head.split_once('(')).map_or("", |(_, list)| list);
    let mut declared = list.split(',').filter_map(|item| identifiers(item).skip(1).last());
    let is_tested = |name: &str| lost.subjects.iter().any(|subject| subject == name);
    home.unit.dialect.language == Language::Cpp
        && home.function.params.iter().all(|param| !is_tested(&param.name))
        && declared.any(is_tested)
}

/// Where the evaluator walked both versions, it has seen each use that a rewrite could expose.
fn may_matter(lost: &Lost, is_unread: bool) -> bool {
    match lost.is_parsed && !is_unread {
        // An `else` has no test of its own to compare with the one that replaces it.
        _ if lost.is_replaced && lost.subjects.is_empty() => false,
        true => lost.went_alone && !lost.check.is_guess,
        false => lost.went_alone || lost.leaves_uses,
    }
}

/// Raises the new findings in `function` that are about the values of the check, and tells whether there are any.
fn exposes_use(lost: &Lost, old: &Unit, function: Span, compared: &mut Compared) -> bool {
    let mut found = false;
    for candidate in compared.case.candidates.iter_mut().filter(|candidate| candidate.use_site.is_some()) {
        let finding = &mut candidate.finding;
        if finding.status == Status::Introduced
            && finding.function_span == function
            && finding.subjects.iter().any(|name| lost.subjects.contains(name))
        {
            let was = Location::new(&old.file, lost.check.span);
            finding.confidence =
                finding.confidence.max(if lost.went_alone { Confidence::High } else { Confidence::Medium });
            finding.notes = vec![format!("in this change, the check `{}` is removed", lost.check.shown(old))];
            finding.related.push(removed::was_here(was));
            found = true;
        }
    }
    found
}

/// An `#include` in a body brings in statements, which the analysis does not read in their place.
fn list_dropped_includes(file: &ChangedFile, functions: &[Functions; 2], compared: &mut Compared) {
    let Some([old, new]) = file.sides.both() else { return };
    let kept: FxHashSet<&String> = new.module.imports.iter().map(|import| &import.module).collect();
    for name in old.module.imports.iter().map(|it| &it.module).filter(|it| is_included_text(it) && !kept.contains(it)) {
        let is_dropped = |hunk: &&[Span; 2]| {
            let is_in_body = |side: usize| functions[side].at(hunk[side].start).is_some();
            is_in_body(OLD) && is_in_body(NEW) && old.file.slice(hunk[OLD]).contains(name.as_str())
        };
        let reason = || format!("`{name}` is no longer included here, and may hold checks; {}", Skipped::BY_HAND);
        let place = file.edits.hunks.iter().find(is_dropped).map(|hunk| hunk[NEW].start);
        compared.skipped.extend(place.map(|at| Skipped::at(&new.file, at, reason(), true)));
    }
}

/// Lists the first changed code that lies outside every function, in a piece that the parser gave up on.
fn list_unparsed(file: &ChangedFile, compared: &mut Compared) {
    let Some(new) = file.sides.unit(NEW) else { return };
    let (errors, reviewed) = (Spans::of(&new.module.errors), Spans::of(&compared.case.functions));
    let is_unparsed = |span: &Span| errors.overlaps(*span) && !reviewed.overlaps(*span);
    let first = file.edits.unread.iter().filter(|it| it.side == NEW).map(|it| it.span).find(is_unparsed);
    if compared.skipped.iter().all(|skipped| !skipped.incomplete) {
        let reason = || "changed code here could not be parsed".to_owned();
        compared.skipped.extend(first.map(|span| Skipped::at(&new.file, span.start, reason(), false)));
    }
}

/// Sorted and disjoint.
struct Spans(Vec<Span>);

impl Spans {
    fn of(spans: &[Span]) -> Self {
        let mut spans = spans.to_vec();
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let joins = next.start < kept.end;
            kept.end = if joins { kept.end.max(next.end) } else { kept.end };
            joins
        });
        Self(spans)
    }

    fn overlaps(&self, span: Span) -> bool {
        self.0.get(self.0.partition_point(|own| own.end <= span.start)).is_some_and(|own| own.overlaps(span))
    }
}
