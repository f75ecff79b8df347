//! Reviews one change: analyses both sides, and keeps what the change brought in.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::matching::{forget_moved, is_moved, merge_removed, spare_deliberate_removals, take_earlier};
use super::moves::{self, Position};
use super::related::{self, analyse_in};
use super::workspace::{Workspace, damage};
use super::{Analysed, Case, Reviewer};
use crate::base::finding::{Confidence, Skipped, Status};
use crate::base::source::{Language, SourceFile, Span, squeeze};
use crate::change::paths::is_source;
use crate::change::{Change, Content, FileChange};
use crate::judge::{Analysis, analyse};
use crate::program::{Callable, Program, Unit, calls};
use crate::rules::Candidate;
use crate::rules::removed::{self, Version};

/// One file, or one hunk of it, before and after.
struct Sides {
    old: Option<Arc<Unit>>,
    new: Option<Arc<Unit>>,
    affected: OnceLock<FxHashSet<String>>,
    /// The old side's findings, worked out only if something needs them.
    earlier: OnceLock<Vec<Candidate>>,
    /// The lines that the change adds, each with its offset and without white space.
    added: OnceLock<Vec<(usize, String)>>,
    /// The functions that came from other files: where each was, and where it is.
    arrivals: Vec<(Position, Span)>,
}

struct Scan<'a> {
    reviewer: &'a Reviewer,
    change: &'a Change,
    before: Workspace<'a>,
    after: Workspace<'a>,
}

pub fn analyse_change(reviewer: &Reviewer, change: &Change) -> Analysed {
    let workspace = |tree| Workspace::new(Arc::clone(tree), &reviewer.cache);
    let scan = Scan { reviewer, change, before: workspace(&change.before), after: workspace(&change.after) };
    let mut analysed = Analysed { tree: Some(change.after.clone()), ..Analysed::default() };
    analysed.coverage.changes = 1;
    let (sources, others): (Vec<&FileChange>, Vec<_>) = change.files.iter().partition(|file| is_source(&file.path));
    analysed.coverage.not_source = others.len();
    let mut all = vec![];
    for (file, loaded) in sources.iter().zip(sources.par_iter().map(|file| scan.load(file)).collect::<Vec<_>>()) {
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
    moves.into_iter().for_each(|[from, (at, to)]| all[at].arrivals.push((from, to)));
    let outcomes: Vec<_> = all.par_iter().with_max_len(1).filter_map(|sides| scan.compare(sides, &all)).collect();
    for (case, skipped) in outcomes {
        analysed.coverage.functions += case.functions.len();
        analysed.cases.push(case);
        analysed.skipped.extend(skipped);
    }
    forget_moved(&mut analysed.cases);
    spare_deliberate_removals(&mut analysed.cases);
    for other in &change.other_parents {
        let theirs: Vec<Candidate> =
            analyse_change(reviewer, other).cases.into_iter().flat_map(|case| case.candidates).collect();
        let is_new_to_them = |candidate: &Candidate| {
            theirs.iter().any(|their| {
                their.finding.is_same_gap(&candidate.finding) && their.finding.status == candidate.finding.status
            })
        };
        analysed.cases.iter_mut().for_each(|case| case.candidates.retain(is_new_to_them));
    }
    analysed
}

/// The functions of `unit` whose code `other` does not have under the same name.
fn changed(unit: &Unit, other: Option<&Unit>) -> Vec<Span> {
    let key = |callable: Callable| (callable.function.full_name.clone(), callable.text().replace('\r', ""));
    let known: FxHashSet<_> = other.into_iter().flat_map(Unit::callables).map(key).collect();
    unit.callables()
        .filter(|callable| !known.contains(&key(*callable)))
        .map(|callable| callable.function.span)
        .collect()
}

/// The function of `new` that `old` became: its namesake, or else a new function with much the same text.
fn successor<'p>(old: Callable, new: &'p Unit, candidates: &[Span]) -> Option<Callable<'p>> {
    let likeness = |new: &Callable| (1000.0 * similar::TextDiff::from_lines(old.text(), new.text()).ratio()) as u32;
    let candidates = || new.callables().filter(|new| candidates.contains(&new.function.span));
    let is_renamed = |new: &Callable| old.unit.named(&new.function.name).next().is_none() && likeness(new) > 700;
    let namesake = candidates().filter(|new| new.function.full_name == old.function.full_name).max_by_key(likeness);
    namesake.or_else(|| candidates().filter(is_renamed).max_by_key(likeness))
}

impl Sides {
    /// The names of the changed functions and of their neighbours: a check lost in one leaves another open.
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
    /// Nothing, for a file that is left out.
    fn load(&self, file: &FileChange) -> Result<Vec<Sides>, String> {
        let sides = |old, new| Sides {
            old,
            new,
            affected: OnceLock::new(),
            earlier: OnceLock::new(),
            added: OnceLock::new(),
            arrivals: vec![],
        };
        let Some(language) = Language::of(&file.path).filter(|_| !self.reviewer.filter.leaves_out(&file.path, ""))
        else {
            return Ok(vec![]);
        };
        let parse =
            |file: &SourceFile| Some(Arc::new(Unit::parse(file.clone(), language, &self.reviewer.cache.dialects)));
        let is_generated = |file: &SourceFile| self.reviewer.filter.is_generated_text(&file.text);
        // An old side that is no text is as good as none: everything in the new one is reviewed.
        let old = || file.old_path.as_ref().and_then(|path| self.before.unit(path).ok().flatten());
        match &file.content {
            Content::Unreadable(why) => Err(why.clone()),
            Content::Deleted => Ok(vec![sides(old(), None)]),
            Content::Fragments(hunks) => Ok(hunks.iter().map(|(old, new)| sides(parse(old), parse(new))).collect()),
            Content::InTrees => match self.after.file(&file.path)? {
                // A change cannot put a file out of sight by calling it generated.
                Some(new) if is_generated(&new) && old().is_none_or(|old| is_generated(&old.file)) => Ok(vec![]),
                Some(_) => Ok(vec![sides(old(), self.after.unit(&file.path)?)]),
                None => Err("it is not a regular file".to_owned()),
            },
        }
    }

    fn earlier<'s>(&self, sides: &'s Sides) -> &'s [Candidate] {
        let candidates = |old: Arc<Unit>| analyse_named(&self.before, old, sides.affected()).1.candidates;
        sides.earlier.get_or_init(|| sides.old.clone().map(candidates).unwrap_or_default())
    }

    /// New code that follows a gap which its file already had is worth a comment, not a blocked merge.
    fn spare_copies(&self, sides: &Sides, candidates: &mut [Candidate]) {
        let Some(old) = sides.old.as_ref().filter(|old| old.file.fragment_offset.is_none()) else { return };
        for candidate in candidates.iter_mut().filter(|candidate| {
            candidate.finding.status == Status::Introduced
                && candidate.finding.confidence == Confidence::High
                && candidate.use_site.is_some()
        }) {
            let Some(subject) = candidate.finding.subjects.first() else { continue };
            let is_model = |callable: &Callable| {
                callable.mentions(subject) && callable.function.full_name != candidate.finding.function
            };
            let names = old.callables().filter(is_model).map(|callable| callable.function.full_name.clone()).collect();
            let is_same = |other: &Candidate| {
                other.finding.rule == candidate.finding.rule && other.finding.predicate == candidate.finding.predicate
            };
            if let Some(original) =
                analyse_named(&self.before, old.clone(), &names).1.candidates.into_iter().find(is_same)
            {
                candidate.cap(
                    Confidence::Medium,
                    &format!("`{}` in this file had the same gap before", original.finding.function),
                );
            }
        }
    }

    /// A function that came from another file keeps its old gaps, and answers for the checks that it lost on the way.
    fn compare_moved(
        &self,
        (source, from): Position,
        to: Span,
        program: &Program,
        all: &[Sides],
        candidates: &mut Vec<Candidate>,
    ) {
        let (Some(unit), Some(new)) =
            (&all[source].old, program.target().callables().find(|it| it.function.span == to))
        else {
            return;
        };
        let mut own: Vec<Candidate> =
            candidates.extract_if(.., |candidate| to.contains(candidate.finding.function_span)).collect();
        if own.iter().any(|candidate| candidate.finding.status == Status::Introduced) {
            let mut earlier = self.earlier(&all[source]).to_vec();
            earlier.retain(|candidate| from.contains(candidate.finding.function_span));
            earlier.iter_mut().for_each(|candidate| candidate.finding.function.clone_from(&new.function.full_name));
            take_earlier(&mut own, &mut earlier);
        }
        if unit.file.slice(from) != new.text() {
            let previous = related::program(&self.before, unit.clone(), &|callable| callable.function.span == from);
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
    }

    fn compare(&self, sides: &Sides, all: &[Sides]) -> Option<(Case, Vec<Skipped>)> {
        let new = sides.new.clone()?;
        let (functions, names) = (changed(&new, sides.old.as_deref()), sides.affected());
        let (program, analysis) = analyse_named(&self.after, new.clone(), names);
        let is_changed = |skipped: &Skipped| {
            functions.iter().any(|span| {
                skipped.line.is_some_and(|line| (new.file.line(span.start)..=new.file.line(span.end)).contains(&line))
            })
        };
        let mut skipped: Vec<Skipped> = analysis.skipped.into_iter().filter(is_changed).collect();
        skipped.extend(damage(&new).or_else(|| unparsed_change(&new, sides.old.as_deref())));
        let mut candidates = analysis.candidates.clone();
        let mut earlier =
            if candidates.is_empty() && !self.reviewer.all_statuses { vec![] } else { self.earlier(sides).to_vec() };
        take_earlier(&mut candidates, &mut earlier);
        for candidate in candidates.iter_mut().filter(|candidate| candidate.finding.status == Status::Introduced) {
            let had_it = |other: &&Sides| {
                !std::ptr::eq(*other, sides)
                    && other.old.as_ref().is_some_and(|old| old.file.text.contains(candidate.finding.at.text()))
            };
            if all
                .iter()
                .filter(had_it)
                .any(|other| self.earlier(other).iter().any(|old| is_moved(old, candidate, other.new.as_deref())))
            {
                candidate.finding.status = Status::Preexisting;
            }
        }
        for (from, to) in &sides.arrivals {
            self.compare_moved(*from, *to, &program, all, &mut candidates);
        }
        self.spare_copies(sides, &mut candidates);
        let previous = sides.old.clone().map(|old| match old.file.fragment_offset {
            Some(_) => Program::of(old),
            None => related::program(&self.before, old, &|callable| names.contains(&callable.function.full_name)),
        });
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
        Some((
            Case { program, previous, commit, functions, known: analysis.candidates, candidates, is_change: true },
            skipped,
        ))
    }
}

fn analyse_named(workspace: &Workspace, unit: Arc<Unit>, names: &FxHashSet<String>) -> (Program, Analysis) {
    let focus = |callable: Callable| names.contains(&callable.function.full_name);
    if unit.file.fragment_offset.is_none() {
        return analyse_in(workspace, unit, &focus);
    }
    let program = Program::of(unit);
    let analysis = analyse(&program, &focus);
    (program, analysis)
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

/// A piece of code outside any known function that the change touched and the parser gave up on.
fn unparsed_change(new: &Unit, old: Option<&Unit>) -> Option<Skipped> {
    let is_changed_code = |span: &&Span| {
        let text = new.file.slice(**span);
        text.contains(';') && text.lines().count() > 3 && old.is_none_or(|old| !old.file.text.contains(text))
    };
    let line = Some(new.file.line(new.module.errors.iter().find(is_changed_code)?.start));
    Some(Skipped {
        path: new.file.path.clone(),
        line,
        reason: "changed code here could not be parsed".into(),
        incomplete: false,
    })
}
