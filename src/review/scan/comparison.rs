//! Analyses both sides of a file, and keeps what the change brought in.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::edits::{Added, Edits, Lost};
use super::minor::{lower_habits, lower_minor_faults};
use super::moves::Position;
use super::sides::{NEW, OLD, Sides, analyse_named};
use crate::base::error::Result;
use crate::base::finding::{Confidence, Skipped, Status};
use crate::base::source::Span;
use crate::change::Change;
use crate::judge::{Analysis, Scope};
use crate::program::{Callable, Program, Unit};
use crate::review::case::Case;
use crate::review::matching::{assign_statuses, introduced, is_moved, merge_removed};
use crate::review::reviewer::Reviewer;
use crate::rules::Candidate;
use crate::rules::removed::{self, Version};
use crate::workspace::Snapshot;

pub struct Scan<'a> {
    pub reviewer: &'a Reviewer,
    pub change: &'a Change,
    pub before: Snapshot,
    pub after: Snapshot,
    pub files: Vec<ChangedFile>,
    pub added: Added,
    /// The keys of the checks that are new in their place, in any file.
    pub gained: FxHashSet<u64>,
}

pub struct ChangedFile {
    /// Its position among the files of the change.
    pub position: usize,
    pub sides: Sides,
    pub edits: Edits,
    /// The functions that came from other files: where each was, and where it is.
    pub moved_in: Vec<(Position, Span)>,
}

pub struct Compared {
    pub case: Case,
    pub skipped: Vec<Skipped>,
    /// The checks of the old side that were held against the new side.
    pub judged: Vec<Span>,
    /// The functions of the old side that have no successor in the file.
    pub gone: Vec<Span>,
    /// The others, each with its successor.
    pub pairs: Vec<[Span; 2]>,
}

impl Scan<'_> {
    /// The checks that went from `file`, and did not turn up elsewhere in the change.
    pub fn lost_in<'f>(&self, file: &'f ChangedFile) -> impl Iterator<Item = &'f Lost> {
        file.edits.lost.iter().filter(|lost| !self.gained.contains(&lost.check.key))
    }

    /// Whether the change adds so much outside `span` that it may have added support for what a check refused.
    pub fn adds_feature(&self, file: &ChangedFile, span: Span) -> bool {
        removed::is_feature(self.added.outside(file.position, span))
    }

    /// `sides` are those of `file`, or another parse of them.
    pub fn compare(&self, file: &ChangedFile, sides: &Sides, new: Arc<Unit>) -> Result<Compared> {
        let names = sides.affected();
        let harmless = self.analyse_if_harmless(sides, &new)?;
        let is_harmless = harmless.is_some();
        let (program, mut analysis) = harmless.map_or_else(|| analyse_named(&self.after, new.clone(), names), Ok)?;
        let is_changed = |skipped: &Skipped| {
            sides.changed[NEW].iter().any(|span| {
                skipped.line.is_some_and(|line| (new.file.line(span.start)..=new.file.line(span.end)).contains(&line))
            })
        };
        let skipped = std::mem::take(&mut analysis.skipped).into_iter().filter(is_changed).collect();
        let mut candidates = if is_harmless { vec![] } else { analysis.candidates.clone() };
        let is_needless = candidates.is_empty() && !self.reviewer.all_statuses;
        let mut earlier = if is_needless { vec![] } else { sides.earlier(&self.before)?.to_vec() };
        assign_statuses(&mut candidates, &mut earlier);
        self.recognise_moved_uses(file, &mut candidates)?;
        for (from, to) in &file.moved_in {
            self.compare_moved(file, *from, *to, &program, &mut candidates)?;
        }
        self.lower_copies(sides, &mut candidates)?;
        let is_affected = |callable: Callable| names.contains(&callable.function.full_name);
        let previous = sides.old.clone().map(|old| self.before.program(old, &is_affected)).transpose()?;
        let (mut lost, mut judged, mut gone, mut pairs) = (vec![], vec![], vec![], vec![]);
        for (old, new) in sides.successors() {
            let Some((previous, new)) = previous.as_ref().zip(new) else {
                gone.push(old.function.span);
                continue;
            };
            pairs.push([old.function.span, new.function.span]);
            let (old, new) =
                (Version { program: previous, callable: old }, Version { program: &program, callable: new });
            let outcome = removed::compare(old, new, self.added.outside(file.position, new.callable.function.span));
            lost.extend(outcome.candidates);
            judged.extend(outcome.judged);
        }
        lower_minor_faults(&program, &pairs, &mut candidates);
        lower_habits(&mut candidates);
        merge_removed(&mut candidates, lost);
        earlier.iter_mut().for_each(|candidate| candidate.finding.status = Status::Fixed);
        candidates.extend(earlier);
        candidates.retain(|candidate| self.reviewer.all_statuses || candidate.finding.status == Status::Introduced);
        let case = self.case(program, previous, sides.changed[NEW].clone(), analysis, candidates);
        Ok(Compared { case, skipped, judged, gone, pairs })
    }

    /// The analysis of the new side along the walks through its changed functions, if those bring in no finding.
    /// Other walks are the same on both sides. They only tell whose a finding is, and most changes have none.
    fn analyse_if_harmless(&self, sides: &Sides, new: &Arc<Unit>) -> Result<Option<(Program, Analysis)>> {
        let Some(old) = sides.old.as_ref().filter(|_| !self.reviewer.all_statuses) else { return Ok(None) };
        if sides.affected().len() <= sides.changed[NEW].len() {
            return Ok(None);
        }
        let analyse = |side: usize, snapshot: &Snapshot, unit: &Arc<Unit>| {
            let is_affected = |callable: Callable| sides.affected().contains(&callable.function.full_name);
            let is_changed = |callable: Callable| sides.is_changed(side, callable.function.span);
            snapshot.analyse_scope(unit.clone(), Scope { reported: &is_affected, ..Scope::of(&is_changed) })
        };
        let (program, analysis) = analyse(NEW, &self.after, new)?;
        let earlier = || Ok(analyse(OLD, &self.before, old)?.1.candidates);
        Ok(introduced(&analysis.candidates, earlier)?.is_empty().then_some((program, analysis)))
    }

    pub fn case(
        &self,
        program: Program,
        previous: Option<Program>,
        functions: Vec<Span>,
        analysis: Analysis,
        candidates: Vec<Candidate>,
    ) -> Case {
        let (commit, known, undecided) = (self.change.commit.clone(), analysis.candidates, analysis.undecided);
        Case { program, previous, commit, functions, known, candidates, undecided, is_change: true }
    }

    /// A use that another file of the change had, with the same bug, is not new.
    fn recognise_moved_uses(&self, file: &ChangedFile, candidates: &mut [Candidate]) -> Result<()> {
        for candidate in candidates.iter_mut().filter(|candidate| candidate.finding.status == Status::Introduced) {
            let lines = [&candidate.finding.at, candidate.place_of_use()]
                .map(|at| at.text().lines().next().unwrap_or("").trim().to_owned());
            let had_it = |other: &&ChangedFile| {
                let is_removed = |old: &Unit| {
                    other.edits.hunks.iter().any(|hunk| lines.iter().any(|it| old.file.slice(hunk[OLD]).contains(it)))
                };
                other.position != file.position && other.sides.unit(OLD).is_some_and(is_removed)
            };
            for ChangedFile { sides, .. } in self.files.iter().filter(had_it) {
                if sides.earlier(&self.before)?.iter().any(|old| is_moved(old, candidate, sides.unit(NEW))) {
                    candidate.finding.status = Status::Preexisting;
                    break;
                }
            }
        }
        Ok(())
    }

    /// New code that copies a bug which its file already had is worth a comment, but should not block a merge.
    fn lower_copies(&self, sides: &Sides, candidates: &mut [Candidate]) -> Result<()> {
        let Some(old) = sides.old.as_ref().filter(|old| old.file.fragment_offset.is_none()) else { return Ok(()) };
        let blocks = |candidate: &&mut Candidate| {
            let finding = &candidate.finding;
            finding.status == Status::Introduced
                && finding.confidence == Confidence::High
                && candidate.use_site.is_some()
        };
        let blocking: Vec<&mut Candidate> = candidates.iter_mut().filter(blocks).collect();
        let subjects: FxHashSet<&String> = blocking.iter().filter_map(|it| it.finding.subjects.first()).collect();
        let may_be_original =
            |callable: &Callable| callable.function.mentions.iter().any(|name| subjects.contains(name));
        let functions: FxHashMap<Span, Callable> =
            old.callables().filter(may_be_original).map(|callable| (callable.function.span, callable)).collect();
        if functions.is_empty() {
            return Ok(());
        }
        let names = functions.values().map(|callable| callable.function.full_name.clone()).collect();
        let originals = analyse_named(&self.before, old.clone(), &names)?.1.candidates;
        for candidate in blocking {
            let own = &candidate.finding;
            let is_original = |Candidate { finding, .. }: &&Candidate| {
                (finding.rule, &finding.predicate) == (own.rule, &own.predicate)
                    && finding.function != own.function
                    && functions
                        .get(&finding.function_span)
                        .zip(own.subjects.first())
                        .is_some_and(|(it, name)| it.mentions(name))
            };
            if let Some(original) = originals.iter().find(is_original) {
                let why = format!("`{}` in this file had the same gap before", original.finding.function);
                candidate.mark_minor(&why);
            }
        }
        Ok(())
    }

    /// For a function that came from another file, its old findings are not new, but a check that it lost is reported.
    fn compare_moved(
        &self,
        file: &ChangedFile,
        (source, from): Position,
        to: Span,
        program: &Program,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        let (source, new) = (&self.files[source].sides, program.target().callables().find(|it| it.function.span == to));
        let (Some(unit), Some(new)) = (&source.old, new) else { return Ok(()) };
        let mut own: Vec<Candidate> =
            candidates.extract_if(.., |candidate| to.contains(candidate.finding.function_span)).collect();
        if own.iter().any(|candidate| candidate.finding.status == Status::Introduced) {
            let all = source.earlier(&self.before)?.iter();
            let mut earlier: Vec<Candidate> =
                all.filter(|it| from.contains(it.finding.function_span)).cloned().collect();
            earlier.iter_mut().for_each(|candidate| candidate.finding.function.clone_from(&new.function.full_name));
            assign_statuses(&mut own, &mut earlier);
        }
        if unit.file.slice(from) != new.text() {
            let previous = self.before.program(unit.clone(), &|callable| callable.function.span == from)?;
            if let Some(old) = previous.target().callables().find(|it| it.function.span == from) {
                let (old, new) = (Version { program: &previous, callable: old }, Version { program, callable: new });
                merge_removed(&mut own, removed::compare(old, new, self.added.outside(file.position, to)).candidates);
            }
        }
        candidates.extend(own);
        candidates.sort_by_key(|candidate| candidate.finding.at.span);
        Ok(())
    }
}
