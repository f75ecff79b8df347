//! Reviews one change: analyses both sides, and keeps what the change brought in.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::case::{Analysed, Case};
use super::matching::{assign_statuses, drop_moved, is_moved, lower_deliberate_removals, merge_removed};
use super::moves::{self, Position};
use super::parse_failure;
use super::reviewer::Reviewer;
use crate::base::error::Result;
use crate::base::finding::{Confidence, Skipped, Status};
use crate::base::source::{Language, SourceFile, Span, squeeze};
use crate::change::paths::is_source;
use crate::change::{Change, Content, FileChange};
use crate::judge::Analysis;
use crate::program::{Callable, Program, Unit, calls};
use crate::rules::Candidate;
use crate::rules::removed::{self, Version};
use crate::workspace::{Snapshot, stop_if_cancelled};

/// One file, or one hunk of it, before and after.
struct Sides {
    old: Option<Arc<Unit>>,
    new: Option<Arc<Unit>>,
    affected: OnceLock<FxHashSet<String>>,
    /// The old side's findings, worked out only if something needs them.
    earlier: OnceLock<Result<Vec<Candidate>>>,
    /// The lines that the change adds, each with its offset and without white space.
    added: OnceLock<Vec<(usize, String)>>,
    /// The functions that came from other files: where each was, and where it is.
    moved_in: Vec<(Position, Span)>,
}

struct Scan<'a> {
    reviewer: &'a Reviewer,
    change: &'a Change,
    before: Snapshot,
    after: Snapshot,
}

pub fn analyse_change(reviewer: &Reviewer, change: &Change) -> Result<Analysed> {
    let [before, after] = [&change.before, &change.after].map(|tree| reviewer.snapshot(tree.clone()));
    let scan = Scan { reviewer, change, before, after };
    let mut analysed = Analysed { tree: Some(change.after.clone()), ..Analysed::default() };
    analysed.coverage.changes = 1;
    let (sources, others): (Vec<&FileChange>, Vec<_>) = change.files.iter().partition(|file| is_source(&file.path));
    analysed.coverage.not_source = others.len();
    let mut all = vec![];
    let load = |file: &&FileChange| stop_if_cancelled(&reviewer.cancel).map(|()| scan.load(file));
    for (file, loaded) in sources.iter().zip(sources.par_iter().map(load).collect::<Result<Vec<_>>>()?) {
        match loaded {
            Ok(sides) if sides.is_empty() => analysed.coverage.left_out += 1,
            Ok(sides) => {
                analysed.coverage.files += 1;
                let lacks_old = sides.iter().all(|sides| sides.old.is_none());
                if let Some(Err(why)) =
                    file.old_path.as_ref().filter(|_| lacks_old).map(|path| change.before.read(path))
                {
                    let reason = format!("a lost check would not be seen, as the version before cannot be read: {why}");
                    analysed.skipped.push(Skipped { path: file.path.clone(), line: None, reason, incomplete: true });
                }
                all.extend(sides);
            }
            Err(why) => analysed.skipped.push(Skipped::unreadable(&file.path, &why)),
        }
    }
    let moves =
        moves::between_files(&all.iter().map(|sides| [sides.old.as_deref(), sides.new.as_deref()]).collect::<Vec<_>>());
    moves.into_iter().for_each(|[from, (at, to)]| all[at].moved_in.push((from, to)));
    let compare = |sides: &Sides| Some(scan.compare(sides.new.clone()?, sides, &all));
    for (case, skipped) in all.par_iter().with_max_len(1).filter_map(compare).collect::<Result<Vec<_>>>()? {
        analysed.coverage.functions += case.functions.len();
        analysed.cases.push(case);
        analysed.skipped.extend(skipped);
    }
    drop_moved(&mut analysed.cases);
    lower_deliberate_removals(&mut analysed.cases);
    for other in &change.other_parents {
        let theirs: Vec<Candidate> =
            analyse_change(reviewer, other)?.cases.into_iter().flat_map(|case| case.candidates).collect();
        let is_new_to_them = |candidate: &Candidate| {
            theirs.iter().any(|their| {
                their.finding.is_same_bug(&candidate.finding) && their.finding.status == candidate.finding.status
            })
        };
        analysed.cases.iter_mut().for_each(|case| case.candidates.retain(is_new_to_them));
    }
    stop_if_cancelled(&reviewer.cancel).map(|()| analysed)
}

/// The functions of `unit` that are missing from `other`, or have different code there.
fn changed(unit: &Unit, other: Option<&Unit>) -> Vec<Span> {
    let key = |callable: Callable| (callable.function.full_name.clone(), callable.text().replace('\r', ""));
    let known: FxHashSet<_> = other.into_iter().flat_map(Unit::callables).map(key).collect();
    unit.callables()
        .filter(|callable| !known.contains(&key(*callable)))
        .map(|callable| callable.function.span)
        .collect()
}

/// The function of `new` that `old` became: the one of the same name, or else a new one with similar text.
fn successor<'p>(old: Callable, new: &'p Unit, candidates: &[Span]) -> Option<Callable<'p>> {
    let likeness = |new: &Callable| (1000.0 * similar::TextDiff::from_lines(old.text(), new.text()).ratio()) as u32;
    let candidates = || new.callables().filter(|new| candidates.contains(&new.function.span));
    let is_renamed = |new: &Callable| old.unit.named(&new.function.name).next().is_none() && likeness(new) > 700;
    let namesake = candidates().filter(|new| new.function.full_name == old.function.full_name).max_by_key(likeness);
    namesake.or_else(|| candidates().filter(is_renamed).max_by_key(likeness))
}

impl Sides {
    /// The names of the changed functions, their callers and their callees. A check lost in one may have protected another.
    fn affected(&self) -> &FxHashSet<String> {
        self.affected.get_or_init(|| self.find_affected())
    }

    fn find_affected(&self) -> FxHashSet<String> {
        let mut names = FxHashSet::default();
        for (unit, other) in [(&self.old, &self.new), (&self.new, &self.old)] {
            let Some(unit) = unit else { continue };
            let program = Program::of(unit.clone());
            let spans = changed(unit, other.as_deref());
            let changed: Vec<Callable> =
                unit.callables().filter(|callable| spans.contains(&callable.function.span)).collect();
            let is_near = |callable: &Callable| {
                let prelude = program.prelude(*callable);
                let touches =
                    |changed: &Callable| calls(&program, *changed, *callable) || calls(&program, *callable, *changed);
                changed.iter().any(|changed| {
                    changed.is(*callable) || prelude.is_some_and(|prelude| prelude.is(*changed)) || touches(changed)
                })
            };
            names.extend(unit.callables().filter(is_near).map(|callable| callable.function.full_name.clone()));
        }
        names
    }

    fn added_outside(&self, function: Callable) -> String {
        let Some(new) = &self.new else { return String::new() };
        let added = self.added.get_or_init(|| {
            let diff =
                similar::TextDiff::from_lines(self.old.as_ref().map_or("", |old| &old.file.text), &new.file.text);
            let kept = diff.iter_all_changes().filter(|line| line.tag() != similar::ChangeTag::Delete);
            let placed =
                kept.scan(0, |offset, line| Some((std::mem::replace(offset, *offset + line.value().len()), line)));
            placed
                .filter(|(_, line)| line.tag() == similar::ChangeTag::Insert)
                .map(|(offset, line)| (offset, squeeze(line.value())))
                .collect()
        });
        let span = function.function.span;
        let is_inside = |offset: &usize| std::ptr::eq(&**new, function.unit) && (span.start..span.end).contains(offset);
        added.iter().filter(|(offset, _)| !is_inside(offset)).map(|(_, line)| line.as_str()).collect()
    }
}

impl Scan<'_> {
    /// The list is empty for a file that is left out.
    fn load(&self, file: &FileChange) -> std::result::Result<Vec<Sides>, String> {
        let sides = |old, new| Sides {
            old,
            new,
            affected: OnceLock::new(),
            earlier: OnceLock::new(),
            added: OnceLock::new(),
            moved_in: vec![],
        };
        let Some(language) = Language::of(&file.path).filter(|_| !self.reviewer.filter.leaves_out(&file.path, ""))
        else {
            return Ok(vec![]);
        };
        let parse = |file: &SourceFile| Some(self.reviewer.workspace.parse_unit(file.clone(), language));
        let is_generated = |file: &SourceFile| self.reviewer.filter.is_generated_text(&file.text);
        // If the old version cannot be read as text, everything in the new one is reviewed.
        let old = || file.old_path.as_ref().and_then(|path| self.before.unit(path).ok().flatten());
        match &file.content {
            Content::Unreadable(why) => Err(why.clone()),
            Content::Deleted => Ok(vec![sides(old(), None)]),
            Content::Fragments(hunks) => Ok(hunks.iter().map(|(old, new)| sides(parse(old), parse(new))).collect()),
            Content::InTrees => match self.after.file(&file.path)? {
                // A change must not be able to hide a file by marking it as generated.
                Some(new) if is_generated(&new) && old().is_none_or(|old| is_generated(&old.file)) => Ok(vec![]),
                Some(_) => Ok(vec![sides(old(), self.after.unit(&file.path)?)]),
                None => Err("it is not a regular file".to_owned()),
            },
        }
    }

    fn earlier<'s>(&self, sides: &'s Sides) -> Result<&'s [Candidate]> {
        let candidates = |old| Ok(analyse_named(&self.before, old, sides.affected())?.1.candidates);
        sides.earlier.get_or_init(|| sides.old.clone().map_or(Ok(vec![]), candidates)).as_deref().map_err(Clone::clone)
    }

    /// New code that copies a bug which its file already had is worth a comment, but should not block a merge.
    fn lower_copies(&self, sides: &Sides, candidates: &mut [Candidate]) -> Result<()> {
        let Some(old) = sides.old.as_ref().filter(|old| old.file.fragment_offset.is_none()) else { return Ok(()) };
        for candidate in candidates.iter_mut().filter(|candidate| {
            candidate.finding.status == Status::Introduced
                && candidate.finding.confidence == Confidence::High
                && candidate.use_site.is_some()
        }) {
            let Some(subject) = candidate.finding.subjects.first() else { continue };
            let may_be_original = |callable: &Callable| {
                callable.mentions(subject) && callable.function.full_name != candidate.finding.function
            };
            let names =
                old.callables().filter(may_be_original).map(|callable| callable.function.full_name.clone()).collect();
            let is_same = |other: &Candidate| {
                other.finding.rule == candidate.finding.rule && other.finding.predicate == candidate.finding.predicate
            };
            if let Some(original) =
                analyse_named(&self.before, old.clone(), &names)?.1.candidates.into_iter().find(is_same)
            {
                candidate.cap(
                    Confidence::Medium,
                    &format!("`{}` in this file had the same gap before", original.finding.function),
                );
            }
        }
        Ok(())
    }

    /// For a function that came from another file, its old findings are not new, but a check that it lost is reported.
    fn compare_moved(
        &self,
        (source, from): Position,
        to: Span,
        program: &Program,
        all: &[Sides],
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        let (Some(unit), Some(new)) =
            (&all[source].old, program.target().callables().find(|it| it.function.span == to))
        else {
            return Ok(());
        };
        let mut own: Vec<Candidate> =
            candidates.extract_if(.., |candidate| to.contains(candidate.finding.function_span)).collect();
        if own.iter().any(|candidate| candidate.finding.status == Status::Introduced) {
            let mut earlier = self.earlier(&all[source])?.to_vec();
            earlier.retain(|candidate| from.contains(candidate.finding.function_span));
            earlier.iter_mut().for_each(|candidate| candidate.finding.function.clone_from(&new.function.full_name));
            assign_statuses(&mut own, &mut earlier);
        }
        if unit.file.slice(from) != new.text() {
            let previous = self.before.program(unit.clone(), &|callable| callable.function.span == from)?;
            let elsewhere = || all.iter().map(|sides| sides.added_outside(new)).collect();
            let lost = |old| {
                removed::compare(
                    Version { program: &previous, callable: old },
                    Version { program, callable: new },
                    &elsewhere,
                )
            };
            merge_removed(
                &mut own,
                previous.target().callables().find(|it| it.function.span == from).map_or(vec![], lost),
            );
        }
        candidates.extend(own);
        candidates.sort_by_key(|candidate| candidate.finding.at.span);
        Ok(())
    }

    fn compare(&self, new: Arc<Unit>, sides: &Sides, all: &[Sides]) -> Result<(Case, Vec<Skipped>)> {
        let (functions, names) = (changed(&new, sides.old.as_deref()), sides.affected());
        let (program, analysis) = analyse_named(&self.after, new.clone(), names)?;
        let is_changed = |skipped: &Skipped| {
            functions.iter().any(|span| {
                skipped.line.is_some_and(|line| (new.file.line(span.start)..=new.file.line(span.end)).contains(&line))
            })
        };
        let mut skipped: Vec<Skipped> = analysis.skipped.into_iter().filter(is_changed).collect();
        skipped.extend(parse_failure::of_file(&new).or_else(|| parse_failure::in_change(&new, sides.old.as_deref())));
        let mut candidates = analysis.candidates.clone();
        let mut earlier =
            if candidates.is_empty() && !self.reviewer.all_statuses { vec![] } else { self.earlier(sides)?.to_vec() };
        assign_statuses(&mut candidates, &mut earlier);
        for candidate in candidates.iter_mut().filter(|candidate| candidate.finding.status == Status::Introduced) {
            let had_it = |other: &&Sides| {
                !std::ptr::eq(*other, sides)
                    && other.old.as_ref().is_some_and(|old| old.file.text.contains(candidate.finding.at.text()))
            };
            for other in all.iter().filter(had_it).collect::<Vec<_>>() {
                if self.earlier(other)?.iter().any(|old| is_moved(old, candidate, other.new.as_deref())) {
                    candidate.finding.status = Status::Preexisting;
                    break;
                }
            }
        }
        for (from, to) in &sides.moved_in {
            self.compare_moved(*from, *to, &program, all, &mut candidates)?;
        }
        self.lower_copies(sides, &mut candidates)?;
        let is_affected = |callable: Callable| names.contains(&callable.function.full_name);
        let previous = sides.old.clone().map(|old| self.before.program(old, &is_affected)).transpose()?;
        if let Some(previous) = &previous {
            merge_removed(&mut candidates, removed_checks(previous, &program, &functions, all));
        }
        earlier.iter_mut().for_each(|candidate| candidate.finding.status = Status::Fixed);
        candidates.extend(earlier);
        candidates.retain(|candidate| self.reviewer.all_statuses || candidate.finding.status == Status::Introduced);
        for candidate in candidates.iter_mut().filter(|_| new.file.fragment_offset.is_some()) {
            candidate.cap(Confidence::Medium, "only the hunk is known, and a check may stand above it");
        }
        let commit = self.change.commit.clone();
        Ok((
            Case {
                program,
                previous,
                commit,
                functions,
                known: analysis.candidates,
                candidates,
                undecided: analysis.undecided,
                is_change: true,
            },
            skipped,
        ))
    }
}

fn analyse_named(snapshot: &Snapshot, unit: Arc<Unit>, names: &FxHashSet<String>) -> Result<(Program, Analysis)> {
    snapshot.analyse_in(unit, &|callable| names.contains(&callable.function.full_name))
}

fn removed_checks(previous: &Program, program: &Program, functions: &[Span], all: &[Sides]) -> Vec<Candidate> {
    let gone = changed(previous.target(), Some(program.target()));
    let mut candidates = vec![];
    for old in previous.target().callables().filter(|old| gone.contains(&old.function.span)) {
        let Some(new) = successor(old, program.target(), functions) else { continue };
        let elsewhere = || all.iter().map(|sides| sides.added_outside(new)).collect();
        candidates.extend(removed::compare(
            Version { program: previous, callable: old },
            Version { program, callable: new },
            &elsewhere,
        ));
    }
    candidates
}
