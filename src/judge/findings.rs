//! Turns the open claims of all walks into findings: one for each use, in the function that should hold the check.

use rustc_hash::{FxHashMap, FxHashSet};

use super::confidence::assess;
use super::verdict::{FrameView, Ruling, Unproven, Verdict};
use crate::base::finding::{Confidence, Location, Property, Related, Violation};
use crate::base::source::{Edit, one_line, shorten};
use crate::rules::{Basis, Candidate, Hazard, Remedy};

pub const COMES_LATER: &str = "it repeats a check that comes later";
pub(super) const LAST_USE: &str = "this use needs the most";

pub fn candidates(rulings: &[Ruling]) -> Vec<Candidate> {
    // One place may have several omissions, and that one is absent says nothing about another.
    let key = |ruling: &Ruling| {
        let omission = (ruling.basis == Basis::Omission).then_some(ruling.hazard.headline);
        (ruling.callable.key(), ruling.at.span, ruling.hazard.rule.id, omission)
    };
    let is_checked = |ruling: &&Ruling| {
        matches!(ruling.basis, Basis::Use | Basis::Omission) && !matches!(ruling.verdict, Verdict::Open(_))
    };
    let checked_somewhere: FxHashSet<_> = rulings.iter().filter(is_checked).map(key).collect();
    let late = rulings.iter().filter(|it| it.hazard.is_checked_late && matches!(it.verdict, Verdict::Open(_)));
    let checked_late: FxHashSet<_> = late.map(|ruling| (ruling.callable.key(), ruling.at.span)).collect();
    // `runs` has, for each size in each block, the first finding that needs it to be large enough, and how large.
    let (mut found, mut runs) = (Vec::<(&Hazard, Candidate)>::new(), FxHashMap::<_, (usize, i64)>::default());
    for ruling in rulings {
        let Verdict::Open(unproven) = &ruling.verdict else { continue };
        if ruling.hazard.is_fallback && is_superseded(ruling, unproven, rulings) {
            continue;
        }
        let Some(view) = holder(ruling.hazard, unproven, checked_somewhere.contains(&key(ruling))) else { continue };
        let is_late = ruling.hazard.is_checked_late
            || ruling.at.span != view.span && checked_late.contains(&(ruling.callable.key(), ruling.at.span));
        let candidate = describe(ruling, unproven, view, is_late);
        if let Some((size, least)) = &unproven.floor {
            let run = (ruling.hazard.rule.id, view.callable.key(), view.block, size);
            match runs.get(&run) {
                Some(&(first, known)) => {
                    if *least > known && raise_floor(&mut found[first].1, &candidate, *least) {
                        runs.insert(run, (first, *least));
                    }
                    continue;
                }
                None if found.iter().all(|(_, known)| known.finding.at.span != candidate.finding.at.span) => {
                    runs.insert(run, (found.len(), *least));
                }
                None => {}
            }
        }
        match found.iter_mut().find(|(_, known)| repeats(known, &candidate)) {
            Some((_, known)) if known.finding.confidence < candidate.finding.confidence => *known = candidate,
            Some(_) => {}
            None => found.push((ruling.hazard, candidate)),
        }
        runs.retain(|_, (first, _)| *first < found.len());
    }
    let late: Vec<_> = found.extract_if(.., |(hazard, _)| hazard.is_checked_late).collect();
    let mut candidates = found.into_iter().map(|(_, candidate)| candidate).collect();
    late.into_iter().for_each(|(_, late)| add_late_check(&mut candidates, late));
    candidates
}

/// Whether a more specific claim about the same input is open, or one that names this place as its weak check.
fn is_superseded(fallback: &Ruling, unproven: &Unproven, rulings: &[Ruling]) -> bool {
    let input = |unproven: &Unproven| unproven.origins.first().map(|at| (at.file.path.clone(), at.span));
    let is_here = |(guard, _): &(Location, &str)| {
        guard.file.path == fallback.at.file.path && guard.span.contains(fallback.at.span)
    };
    rulings.iter().filter(|other| !other.hazard.is_fallback).any(|other| {
        let Verdict::Open(theirs) = &other.verdict else { return false };
        let property = other.hazard.property;
        property.is_akin(fallback.hazard.property) && property != Property::Rank && input(theirs) == input(unproven)
            || theirs.weak_guard.as_ref().is_some_and(is_here)
    })
}

fn repeats(known: &Candidate, new: &Candidate) -> bool {
    let (a, b) = (&known.finding, &new.finding);
    a.rule == b.rule
        && a.function_span == b.function_span
        && (a.at.span == b.at.span && a.subjects.first() == b.subjects.first()
            || a.condition.is_some() && a.condition == b.condition && a.predicate == b.predicate)
}

/// A use that is reported in its own right needs no second finding, and gains the late check's patch.
fn add_late_check(candidates: &mut Vec<Candidate>, late: Candidate) {
    let is_its_use =
        |own: &&mut Candidate| own.finding.at.span == late.finding.at.span && own.finding.confidence > Confidence::Low;
    match candidates.iter_mut().find(is_its_use) {
        Some(own) if late.finding.confidence == Confidence::Low && own.finding.confidence < Confidence::High => {
            own.cap(Confidence::Low, "a later check refuses the input before the number is used");
        }
        Some(own) => {
            own.finding
                .related
                .extend(late.finding.related.into_iter().filter(|related| related.at.span > late.finding.at.span));
            own.remedies.splice(0..0, late.remedies);
        }
        None => candidates.push(late),
    }
}

/// The function in which to report it. With neither a name nor a condition, there is nothing to act on.
pub fn holder<'a, 'p>(hazard: &Hazard, unproven: &'a Unproven<'p>, callers_check: bool) -> Option<&'a FrameView<'p>> {
    responsible(hazard, unproven, callers_check).filter(|view| {
        view.subject.is_some() || view.plan.is_some() || !view.subjects.is_empty() && !hazard.is_about_a_tensor
    })
}

/// Uses in a row that each need more of one size are one finding, mended by one check before the first.
fn raise_floor(first: &mut Candidate, later: &Candidate, least: i64) -> bool {
    let ([Remedy::Guard(plan)], [Remedy::Guard(greater)]) = (&mut first.remedies[..], &later.remedies[..]) else {
        return false;
    };
    for placement in &mut plan.placements {
        let theirs = greater.placements.first().map(|placement| placement.check.clone());
        placement.check = placement.check.with_least(least).or(theirs).unwrap_or(placement.check.clone());
    }
    // An assertion's own condition cannot be raised.
    plan.placements.retain(|placement| placement.span.is_empty());
    plan.condition = greater.condition.clone();
    let finding = &mut first.finding;
    finding.related.retain(|related| related.note != LAST_USE);
    finding.related.push(Related { at: later.finding.at.clone(), note: LAST_USE.into() });
    (finding.message, finding.root_cause) = (later.finding.message.clone(), later.finding.root_cause.clone());
    (finding.property, finding.example) = (later.finding.property, later.finding.example.clone());
    finding.condition = Some(greater.condition.clone());
    if later.finding.confidence > finding.confidence {
        (finding.confidence, finding.notes) = (later.finding.confidence, later.finding.notes.clone());
    }
    true
}

/// The function that should hold the check. A helper leaves it to its callers if other callers
/// do check, if it only does arithmetic, or if it cannot raise an error.
fn responsible<'a, 'p>(hazard: &Hazard, unproven: &'a Unproven<'p>, callers_check: bool) -> Option<&'a FrameView<'p>> {
    if hazard.is_self_evident {
        return unproven.views.last();
    }
    let able: Vec<&FrameView> =
        unproven.views.iter().filter(|view| view.plan.is_some() && !view.callable.function.on_device).collect();
    let is_use = |view: &FrameView| unproven.views.last().is_some_and(|last| std::ptr::eq(last, view));
    let keeps_it =
        |view: &&FrameView| !(hazard.belongs_at_entry || view.is_arithmetic || callers_check && is_use(view));
    // A helper may hold only a view of the input, and so have no name for it.
    let mut naming = unproven.views.iter().filter(|view| view.subject.is_some() && hazard.is_about_a_tensor);
    let names_it = || if hazard.belongs_at_entry { naming.next() } else { naming.next_back() };
    able.iter().copied().rev().find(keeps_it).or(able.first().copied()).or_else(names_it).or(unproven.views.last())
}

/// With `is_late`, the function of the use has the check, but after it.
fn describe(ruling: &Ruling, unproven: &Unproven, view: &FrameView, is_late: bool) -> Candidate {
    let hazard = ruling.hazard;
    let subject = view.subject.clone().or(view.subjects.first().cloned()).unwrap_or_else(|| "an input".into());
    let condition = view.plan.as_ref().map(|plan| plan.condition.clone());
    let used = shorten(&one_line(ruling.at.text()), 70);
    let needs = condition.as_ref().map_or(hazard.need.to_owned(), |condition| format!("`{condition}`"));
    let evidence = match &unproven.weak_guard {
        Some((guard, _)) if hazard.is_checked_late => {
            format!("the check on line {} comes after it", guard.line())
        }
        Some((guard, _)) => format!("the check on line {} does not establish it", guard.line()),
        None => "nothing on the way from the input checks it".to_owned(),
    };
    let trigger = view.example.as_ref().map_or("Otherwise".to_owned(), |example| format!("With {example},"));
    let root_cause = format!(
        "`{used}` needs {needs}, and {evidence}. {trigger} {}.",
        hazard.consequence(view.callable.unit.dialect.language, ruling.callable.function.on_device)
    );
    let counterpart = view.counterpart.as_ref().map_or("a size of another argument".into(), |text| format!("`{text}`"));
    let pieces = hazard.headline.split("{counterpart}").map(|piece| piece.replace("{}", &format!("`{subject}`")));
    let headline = pieces.collect::<Vec<_>>().join(&counterpart);
    let mut candidate = Candidate::new(hazard, view.callable, view.span, headline, root_cause);
    let finding = &mut candidate.finding;
    finding.subjects = view.subjects.clone();
    (finding.condition, finding.example, finding.predicate) =
        (condition, view.example.clone(), unproven.predicate.clone());
    let note = |at: &Location, note: &str| Related { at: at.clone(), note: note.to_owned() };
    finding.related.extend(unproven.origins.iter().take(2).map(|origin| note(origin, Related::ENTRY)));
    finding.related.extend(unproven.weak_guard.iter().map(|(guard, why)| note(guard, why)));
    if ruling.at.span != view.span {
        finding.related.push(note(&ruling.at, Related::USE));
    }
    if unproven.weak_guard.is_some() && hazard.violation == Violation::Missing {
        finding.violation = Violation::Insufficient;
    }
    assess(&mut candidate, hazard, unproven, view);
    candidate.remedies.extend(unproven.rewrite.clone().filter(|_| ruling.at.span == view.span).map(Remedy::Rewrite));
    if hazard.is_checked_late {
        candidate.caveat = misplaced(unproven, false);
    }
    match &view.plan {
        Some(plan) if hazard.is_skippable => {
            candidate
                .remedies
                .extend((ruling.at.span == view.span).then(|| only_if(&ruling.at, &plan.condition)).flatten());
            let has_several_axes = ruling
                .at
                .text()
                .split("<<<dim3(")
                .nth(1)
                .and_then(|it| it.split(')').next())
                .is_some_and(|it| it.contains(','));
            let is_buried = plan.placements.last().is_some_and(|it| it.in_lambda);
            candidate.caveat = (is_buried || has_several_axes || view.callable.text().matches("<<<").count() > 1)
                .then_some("it skips one launch, where an early return would suit the function better");
        }
        plan => candidate.remedies.extend(plan.clone().map(|mut plan| {
            let caveat = misplaced(unproven, is_late);
            plan.placements.iter_mut().for_each(|placement| placement.caveat = placement.caveat.or(caveat));
            Remedy::Guard(plan)
        })),
    }

    (candidate.use_site, candidate.open_goals) = (hazard.has_proof.then(|| ruling.at.clone()), unproven.open_goals);
    candidate
}

/// Why a new check in the function of the finding would not be the one that a maintainer wants.
fn misplaced(unproven: &Unproven, is_late: bool) -> Option<&'static str> {
    match unproven.is_from_entry {
        _ if is_late => Some(COMES_LATER),
        false => Some("the check belongs at the operator's entry, and no way from one to this function was found"),
        true => None,
    }
}

/// Puts the statement at `call` under `condition`, if it has its lines to itself.
fn only_if(call: &Location, condition: &str) -> Option<Remedy> {
    let mut span = call.file.whole_lines(call.span);
    let stands_alone = call.file.slice(span).trim().strip_suffix(';') == Some(call.text());
    // PyTorch's linter wants the test of a launch to follow it at once.
    let next = call.file.text[span.end..].split_inclusive('\n').next();
    span.end += next.filter(|line| line.trim_end().ends_with("KERNEL_LAUNCH_CHECK();")).map_or(0, str::len);
    let (lines, indent) = (call.file.slice(span), call.file.indent_at(span.start));
    let inner: String = lines.lines().map(|line| format!("  {line}\n")).collect();
    let text = format!("{indent}if ({condition}) {{\n{inner}{indent}}}\n");
    stands_alone.then(|| Remedy::Harmless(vec![Edit { span, text }]))
}
