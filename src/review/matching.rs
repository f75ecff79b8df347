//! Decides which findings are one: across two versions, across rules, and across files.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Case;
use crate::analysis::rules::removed;
use crate::analysis::{Lead, Unit};
use crate::finding::{Confidence, Finding, Related, Status};
use crate::source::{is_word_char, squeeze};

/// Gives each lead its status. What is left in `earlier` was fixed.
pub fn take_earlier(leads: &mut [Lead], earlier: &mut Vec<Lead>) {
    let tests: [fn(&Finding, &Finding) -> bool; 4] = [
        Finding::is_same_gap,
        // The value was renamed, or is computed in another way.
        |old, new| {
            old.function == new.function
                && (outline(old) == outline(new) || old.subjects.first() == new.subjects.first())
        },
        // The function was renamed or split.
        has_same_use,
        |old, new| old.predicate == new.predicate,
    ];
    leads.iter_mut().for_each(|lead| lead.finding.status = Status::Introduced);
    for (pass, is_match) in tests.into_iter().enumerate() {
        for lead in leads.iter_mut().filter(|lead| lead.finding.status == Status::Introduced) {
            // An open obligation that now asks for more has lost part of its guard.
            let has_grown =
                |old: &Lead| pass > 0 && lead.open_goals > old.open_goals && has_same_use(&old.finding, &lead.finding);
            let matches = |old: &Lead| {
                old.finding.rule == lead.finding.rule && is_match(&old.finding, &lead.finding) && !has_grown(old)
            };
            if let Some(position) = earlier.iter().position(matches) {
                earlier.remove(position);
                lead.finding.status = Status::Preexisting;
            }
        }
    }
}

/// The use without the names of its subjects.
fn outline(finding: &Finding) -> String {
    let words = finding.at.text().split_inclusive(|c| !is_word_char(c));
    squeeze(
        &words
            .map(|word| {
                finding.subjects.iter().fold(word, |word, name| {
                    word.strip_prefix(name.as_str()).filter(|rest| !rest.starts_with(is_word_char)).unwrap_or(word)
                })
            })
            .collect::<String>(),
    )
}

fn has_same_use(a: &Finding, b: &Finding) -> bool {
    squeeze(a.at.text()) == squeeze(b.at.text())
}

/// Whether `lead` is `old`, moved here from a file that is now `remainder`.
pub fn is_moved(old: &Lead, lead: &Lead, remainder: Option<&Unit>) -> bool {
    let count = |text: &str| text.matches(old.finding.at.text()).count();
    let has_left = remainder.is_none_or(|unit| count(&unit.file.text) < count(&old.finding.at.file.text));
    has_left && old.finding.rule == lead.finding.rule && has_same_use(&old.finding, &lead.finding)
}

/// A gap that left one file for another was not fixed.
pub fn forget_moved(cases: &mut [Case]) {
    let kept = cases.iter().flat_map(|case| &case.leads).filter(|lead| lead.finding.status == Status::Preexisting);
    let kept: Vec<Finding> = kept.map(|lead| lead.finding.clone()).collect();
    let has_moved = |old: &Finding| {
        old.status == Status::Fixed
            && kept.iter().any(|new| new.at.file.path != old.at.file.path && new.is_same_gap(old))
    };
    cases.iter_mut().for_each(|case| case.leads.retain(|lead| !has_moved(&lead.finding)));
}

/// A removed check and the use that it protected are one finding, and a sure one.
pub fn merge_removed(leads: &mut Vec<Lead>, removed: Vec<Lead>) {
    for check in removed {
        let shares_subject =
            |lead: &Lead| lead.finding.subjects.iter().any(|subject| check.finding.subjects.contains(subject));
        let protected = |lead: &&mut Lead| {
            lead.finding.status == Status::Introduced
                && lead.use_site.is_some()
                && lead.finding.function == check.finding.function
                && shares_subject(lead)
        };
        let mut uses = leads.iter_mut().filter(protected).peekable();
        if uses.peek().is_none() {
            leads.push(check);
            continue;
        }
        for lead in uses {
            lead.finding.confidence = lead.finding.confidence.max(check.finding.confidence.higher());
            lead.finding.notes = vec![format!("in this change, {}", check.finding.message)];
            lead.finding.related.extend(check.finding.related.clone());
            lead.remedies.splice(0..0, check.remedies.clone());
        }
    }
    leads.sort_by_key(|lead| lead.finding.at.span);
}

/// A change that takes checks out of many functions is removing a feature or a restriction on purpose.
pub fn spare_deliberate_removals(cases: &mut [Case]) {
    const DELIBERATE: usize = 6;
    let removals: Vec<&mut Lead> = cases
        .iter_mut()
        .flat_map(|case| &mut case.leads)
        .filter(|lead| lead.finding.rule == removed::RULE.id)
        .collect();
    let functions: FxHashSet<String> = removals.iter().map(|lead| lead.finding.function.clone()).collect();
    for lead in removals.into_iter().filter(|_| functions.len() >= DELIBERATE) {
        lead.cap(Confidence::Low, &format!("the change removes checks from {} functions", functions.len()));
    }
}

/// The caller of a dispatch stub serves every backend, so a kernel leaves to it a gap that it reports too.
pub fn leave_to_entries(cases: &mut [Case]) {
    let key = |lead: &Lead| {
        let (finding, input) = (&lead.finding, &lead.finding.related.first().filter(|_| lead.use_site.is_some())?.at);
        Some((input.file.path.clone(), input.span, finding.rule, finding.predicate.clone(), finding.status))
    };
    let is_kernel = |case: &Case| !case.program.target().stubs.is_empty();
    let reported: FxHashSet<_> =
        cases.iter().filter(|case| !is_kernel(case)).flat_map(|case| &case.leads).filter_map(key).collect();
    for case in cases.iter_mut().filter(|case| is_kernel(case)) {
        case.leads.retain(|lead| key(lead).is_none_or(|key| !reported.contains(&key)));
    }
}

/// A use that callers in several files reach unchecked is reported once, where it is.
pub fn merge_shared_uses(cases: &mut [Case]) {
    let key = |lead: &Lead| {
        let (finding, site) = (&lead.finding, lead.use_site.as_ref()?);
        let is_elsewhere = site.file.path != finding.at.file.path;
        Some(((site.file.path.clone(), site.span, finding.rule, finding.status), is_elsewhere))
    };
    let mut holders = FxHashMap::default();
    for (case, lead) in
        cases.iter().enumerate().flat_map(|(index, case)| case.leads.iter().map(move |lead| (index, lead)))
    {
        if let Some((site, false)) = key(lead).filter(|_| lead.finding.confidence > Confidence::Low) {
            holders.insert(site, case);
        }
    }
    for index in 0..cases.len() {
        let is_held_at_the_use =
            |lead: &mut Lead| key(lead).is_some_and(|(site, is_elsewhere)| is_elsewhere && holders.contains_key(&site));
        for lead in cases[index].leads.extract_if(.., is_held_at_the_use).collect::<Vec<_>>() {
            let Some((site, _)) = key(&lead) else { continue };
            let holder =
                cases[holders[&site]].leads.iter_mut().find(|holder| key(holder).is_some_and(|(own, _)| own == site));
            if let Some(holder) = holder {
                holder.finding.confidence = holder.finding.confidence.max(lead.finding.confidence);
                holder
                    .finding
                    .related
                    .push(Related { at: lead.finding.at, note: "this call reaches it unchecked".into() });
            }
        }
    }
}

/// A gap that several backends of one operator share is one finding, with the others as related places.
pub fn merge_backends(cases: &mut [Case]) {
    let mut first: FxHashMap<_, (usize, usize)> = FxHashMap::default();
    for index in 0..cases.len() {
        let dialect = cases[index].program.dialect();
        for lead in std::mem::take(&mut cases[index].leads) {
            let (finding, here) = (&lead.finding, (index, cases[index].leads.len()));
            let key = (
                dialect.without_backend(&finding.function),
                finding.rule,
                finding.predicate.clone(),
                finding.status,
                finding.confidence,
                finding.ordinal,
            );
            let is_for_backend = key.0 != finding.function && lead.use_site.is_some();
            let (case, position) = if is_for_backend { *first.entry(key).or_insert(here) } else { here };
            match cases[case].leads.get_mut(position).filter(|holder| holder.finding.function != finding.function) {
                Some(holder) => holder
                    .finding
                    .related
                    .push(Related { note: format!("`{}` has the same gap", finding.function), at: lead.finding.at }),
                None => cases[index].leads.push(lead),
            }
        }
    }
}
