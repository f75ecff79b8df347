//! Turns the open obligations of all walks into findings: one for each use, in the right function.

use rustc_hash::FxHashMap;

use super::candidate::{Candidate, Remedy};
use super::program::Reach;
use super::registry;
use super::rules::{Hazard, empty, late};
use super::walk::{Gap, Outcome, Site, View};

use crate::base::finding::{Confidence, Location, Related, Violation};
use crate::base::source::{Edit, one_line, shorten};

pub(super) const LAST_USE: &str = "this use needs the most";

pub fn candidates(sites: &[Site]) -> Vec<Candidate> {
    let key = |site: &Site| (site.at.file.path.clone(), site.at.span, site.hazard.rule.id);
    let mut proven_somewhere: FxHashMap<_, bool> = FxHashMap::default();
    for site in sites {
        *proven_somewhere.entry(key(site)).or_default() |= !matches!(site.outcome, Outcome::Open(_));
    }
    let (mut candidates, mut runs) = (Vec::<Candidate>::new(), FxHashMap::<_, (usize, i64)>::default());
    for site in sites {
        let Outcome::Open(gap) = &site.outcome else { continue };
        let Some(view) = responsible(site.hazard, gap, proven_somewhere[&key(site)]) else { continue };
        // With neither a name nor a condition, there is nothing to act on.
        if view.subject.is_none() && view.subjects.is_empty() && view.plan.is_none() {
            continue;
        }
        let candidate = describe(site, gap, view);
        if let Some((size, least)) = &gap.floor {
            let run = (site.hazard.rule.id, view.callable.key(), view.block, size);
            match runs.get(&run) {
                Some(&(first, known)) => {
                    if *least > known && raise_floor(&mut candidates[first], &candidate, *least) {
                        runs.insert(run, (first, *least));
                    }
                    continue;
                }
                None if candidates.iter().all(|known| known.finding.at.span != candidate.finding.at.span) => {
                    runs.insert(run, (candidates.len(), *least));
                }
                None => {}
            }
        }
        let repeats = |known: &&mut Candidate| {
            let (a, b) = (&known.finding, &candidate.finding);
            a.rule == b.rule
                && a.function_span == b.function_span
                && (a.at.span == b.at.span && a.subjects.first() == b.subjects.first()
                    || a.condition.is_some() && a.condition == b.condition && a.predicate == b.predicate)
        };
        match candidates.iter_mut().find(repeats) {
            Some(known) if known.finding.confidence < candidate.finding.confidence => *known = candidate,
            Some(_) => {}
            None => candidates.push(candidate),
        }
        runs.retain(|_, (first, _)| *first < candidates.len());
    }
    late::leave_to_uses(&mut candidates);
    candidates
}

/// Uses in a row that each need more of one size are one gap, closed by one check before the first.
fn raise_floor(first: &mut Candidate, later: &Candidate, least: i64) -> bool {
    let [Remedy::Guard(plan)] = &mut first.remedies[..] else { return false };
    let (condition, negated) = match (&plan.values[..], &later.remedies[..]) {
        ([size], _) if plan.condition.starts_with(size) => (format!("{size} >= {least}"), format!("{size} < {least}")),
        (_, [Remedy::Guard(later)]) => (later.condition.clone(), later.negated.clone()),
        _ => return false,
    };
    for placement in &mut plan.placements {
        placement.condition = placement.condition.replace(&plan.condition, &condition);
        placement.negated = placement.negated.replace(&plan.negated, &negated);
    }
    plan.extends.iter_mut().flatten().for_each(|edit| edit.text = edit.text.replace(&plan.condition, &condition));
    let finding = &mut first.finding;
    finding.related.retain(|related| related.note != LAST_USE);
    finding.related.push(Related { at: later.finding.at.clone(), note: LAST_USE.into() });
    (finding.message, finding.root_cause) = (later.finding.message.clone(), later.finding.root_cause.clone());
    (finding.property, finding.example) = (later.finding.property, later.finding.example.clone());
    finding.condition = Some(condition.clone());
    if later.finding.confidence > finding.confidence {
        (finding.confidence, finding.notes) = (later.finding.confidence, later.finding.notes.clone());
    }
    (plan.condition, plan.negated) = (condition, negated);
    true
}

/// The function that should hold the check. A helper leaves it to its callers if other callers
/// do check, if it only does arithmetic, or if it cannot raise an error.
fn responsible<'a, 'p>(hazard: &Hazard, gap: &'a Gap<'p>, callers_check: bool) -> Option<&'a View<'p>> {
    if hazard.is_self_evident {
        return gap.views.last();
    }
    let able: Vec<&View> =
        gap.views.iter().filter(|view| view.plan.is_some() && !view.callable.function.on_device).collect();
    let is_use = |view: &View| gap.views.last().is_some_and(|last| std::ptr::eq(last, view));
    let keeps_it = |view: &&View| !(hazard.belongs_at_entry || view.is_arithmetic || callers_check && is_use(view));
    able.iter().copied().rev().find(keeps_it).or(able.first().copied()).or(gap.views.last())
}

fn describe(site: &Site, gap: &Gap, view: &View) -> Candidate {
    let hazard = site.hazard;
    let subject = view.subject.clone().or(view.subjects.first().cloned()).unwrap_or_else(|| "an input".into());
    let condition = view.plan.as_ref().map(|plan| plan.condition.clone());
    let used = shorten(&one_line(site.at.text()), 70);
    let needs = condition.as_ref().map_or(hazard.need.to_owned(), |condition| format!("`{condition}`"));
    let evidence = match &gap.weak_guard {
        Some((guard, _)) if hazard.rule.id == late::RULE.id => {
            format!("the check on line {} comes after it", guard.line())
        }
        Some((guard, _)) => format!("the check on line {} does not establish it", guard.line()),
        None => "nothing on the way from the input checks it".to_owned(),
    };
    let trigger = view.example.as_ref().map_or("Otherwise".to_owned(), |example| format!("With {example},"));
    let root_cause = format!(
        "`{used}` needs {needs}, and {evidence}. {trigger} {}.",
        hazard.consequence(view.callable.unit.dialect.language, gap.on_device)
    );
    let mut candidate = Candidate::new(
        hazard,
        view.callable,
        view.span,
        hazard.headline.replace("{}", &format!("`{subject}`")),
        root_cause,
    );
    let finding = &mut candidate.finding;
    finding.subjects = view.subjects.clone();
    (finding.condition, finding.example, finding.predicate) = (condition, view.example.clone(), gap.predicate.clone());
    let note = |at: &Location, note: &str| Related { at: at.clone(), note: note.to_owned() };
    finding.related.extend(gap.origins.iter().take(2).map(|origin| note(origin, "the input enters here")));
    finding.related.extend(gap.weak_guard.iter().map(|(guard, why)| note(guard, why)));
    if site.at.span != view.span {
        finding.related.push(note(&site.at, "it is used here"));
    }
    if gap.weak_guard.is_some() && hazard.violation == Violation::Missing {
        finding.violation = Violation::Insufficient;
    }
    finding.confidence = hazard.confidence_at(gap.reach, gap.weak_guard.is_some(), view.callable.unit.dialect.language);
    if gap.reach == Reach::Internal && !hazard.is_self_evident {
        finding.notes.push("no path from a user to this function was found, so a caller may check it".into());
    }
    if view
        .callable
        .function
        .class
        .as_ref()
        .is_some_and(|class| registry::is_private(class, &view.callable.unit.file.text))
    {
        candidate.cap(Confidence::Medium, "users reach this kernel only through a rewritten graph");
    }
    if gap.views.iter().any(|view| view.callable.function.is_registered_lambda) {
        candidate.cap(Confidence::Medium, "the framework may check what it gives a registered lambda");
    }
    if let Some(why) = gap.mitigation {
        candidate.cap(Confidence::Medium, why);
    }
    if gap.views.iter().any(|view| view.callable.function.first_error.is_some_and(|error| error < view.span.start)) {
        candidate.cap(
            Confidence::Medium.min(candidate.finding.confidence.lower()),
            "code before the use could not be parsed",
        );
    }
    candidate.remedies.extend(gap.rewrite.clone().filter(|_| site.at.span == view.span).map(Remedy::Rewrite));
    match &view.plan {
        // An empty input is valid, and needs no launch.
        Some(plan) if std::ptr::eq(hazard, &empty::LAUNCH) => {
            candidate.remedies.extend((site.at.span == view.span).then(|| only_if(&site.at, &plan.condition)).flatten())
        }
        plan => candidate.remedies.extend(plan.clone().map(Remedy::Guard)),
    }

    (candidate.use_site, candidate.open_goals) = (hazard.has_proof.then(|| site.at.clone()), gap.open_goals);
    candidate
}

/// Puts the statement at `call` under `condition`, if it has its lines to itself.
fn only_if(call: &Location, condition: &str) -> Option<Remedy> {
    let span = call.file.whole_lines(call.span);
    let (lines, indent) = (call.file.slice(span), call.file.indent_at(span.start));
    let inner: String = lines.lines().map(|line| format!("  {line}\n")).collect();
    let text = format!("{indent}if ({condition}) {{\n{inner}{indent}}}\n");
    (lines.trim().strip_suffix(';') == Some(call.text())).then(|| Remedy::Rewrite(vec![Edit { span, text }]))
}
