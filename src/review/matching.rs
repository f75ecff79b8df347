//! Decides which findings are the same: across two versions, across rules, and across files.

use rustc_hash::{FxHashMap, FxHashSet};

use super::case::Case;
use crate::base::error::Result;
use crate::base::finding::{Confidence, Evidence, Finding, Location, Property, Related, Status};
use crate::base::source::{is_word_char, squeeze};
use crate::program::Unit;
use crate::rules::ABORTING_CHECK;
use crate::rules::Candidate;
use crate::rules::{lost, removed};

/// Marks each candidate as introduced or preexisting, and removes its match from `earlier`. What remains there was fixed.
pub fn assign_statuses(candidates: &mut [Candidate], earlier: &mut Vec<Candidate>) {
    let tests: [fn(&Finding, &Finding) -> bool; 4] = [
        Finding::is_same_bug,
        // The value was renamed, or is computed in another way.
        |old, new| {
            old.function == new.function
                && (use_without_subjects(old) == use_without_subjects(new)
                    || old.subjects.first() == new.subjects.first())
        },
        // The function was renamed or split.
        has_same_use,
        |old, new| old.predicate == new.predicate,
    ];
    candidates.iter_mut().for_each(|candidate| candidate.finding.status = Status::Introduced);
    for (pass, is_match) in tests.into_iter().enumerate() {
        for candidate in candidates.iter_mut().filter(|candidate| candidate.finding.status == Status::Introduced) {
            // If more of its conditions are unproven than before, the use has lost part of its guard, and the finding is new.
            let has_grown = |old: &Candidate| {
                pass > 0 && candidate.open_goals > old.open_goals && has_same_use(&old.finding, &candidate.finding)
            };
            let matches = |old: &Candidate| {
                old.finding.rule == candidate.finding.rule
                    // One argument may lack several checks, and each has its own condition.
                    && (old.finding.rule != lost::RULE.id || old.finding.predicate == candidate.finding.predicate)
                    && is_match(&old.finding, &candidate.finding)
                    && !has_grown(old)
            };
            if let Some(position) = earlier.iter().position(matches) {
                earlier.remove(position);
                candidate.finding.status = Status::Preexisting;
            }
        }
    }
}

/// Those of `candidates` that are not among the `earlier` ones, which are worked out only if there are any.
pub fn introduced(
    candidates: &[Candidate],
    earlier: impl FnOnce() -> Result<Vec<Candidate>>,
) -> Result<Vec<Candidate>> {
    let mut candidates = candidates.to_vec();
    if !candidates.is_empty() {
        assign_statuses(&mut candidates, &mut earlier()?);
    }
    candidates.retain(|candidate| candidate.finding.status == Status::Introduced);
    Ok(candidates)
}

fn use_without_subjects(finding: &Finding) -> String {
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

/// Whether `candidate` is `old`, moved here from another file. `remainder` is that file after the change.
pub fn is_moved(old: &Candidate, candidate: &Candidate, remainder: Option<&Unit>) -> bool {
    let has_left = |was: &Location| {
        let count = |text: &str| text.matches(was.text()).count();
        remainder.is_none_or(|unit| count(&unit.file.text) < count(&was.file.text))
    };
    let is_same = |was: &Location, is: &Location| has_left(was) && squeeze(was.text()) == squeeze(is.text());
    // With other callers in its file, a finding may stand in another function on the way from the same input to the same use.
    let inputs = old.finding.related.first().zip(candidate.finding.related.first());
    old.finding.rule == candidate.finding.rule
        && (is_same(&old.finding.at, &candidate.finding.at)
            || is_same(old.place_of_use(), candidate.place_of_use())
                && inputs.is_some_and(|(was, is)| is_same(&was.at, &is.at)))
}

/// A finding that moved to another file must not also be reported as fixed.
pub fn drop_moved(cases: &mut [Case]) {
    let kept = cases
        .iter()
        .flat_map(|case| &case.candidates)
        .filter(|candidate| candidate.finding.status == Status::Preexisting);
    let kept: Vec<Finding> = kept.map(|candidate| candidate.finding.clone()).collect();
    let has_moved = |old: &Finding| {
        old.status == Status::Fixed
            && kept.iter().any(|new| new.at.file.path != old.at.file.path && new.is_same_bug(old))
    };
    cases.iter_mut().for_each(|case| case.candidates.retain(|candidate| !has_moved(&candidate.finding)));
}

/// A removed check and the use that it protected become one finding, with a higher confidence.
pub fn merge_removed(candidates: &mut Vec<Candidate>, mut removed: Vec<Candidate>) {
    // That a peer still has the check says nothing new, but shows that the removal is less likely to be meant.
    candidates.retain(|Candidate { finding: belief, .. }| {
        let is_same = |check: &&mut Candidate| {
            check.finding.function == belief.function
                && check.finding.subjects.iter().any(|subject| belief.subjects.contains(subject))
        };
        let is_new = belief.status == Status::Introduced && belief.rests_on_peers();
        let Some(check) = removed.iter_mut().filter(|_| is_new).find(is_same) else { return true };
        check.finding.add_evidence(Evidence::Peer);
        check.finding.related.extend(belief.related.first().cloned());
        false
    });
    // An assertion that took the place of a check is reported as the loss of that check.
    candidates.retain(|Candidate { finding: own, use_site, .. }| {
        let is_lost = |it: &Candidate| {
            it.finding.function == own.function && it.finding.subjects.iter().any(|name| own.subjects.contains(name))
        };
        !(own.status == Status::Introduced
            && own.rule == ABORTING_CHECK.id
            && use_site.is_none()
            && removed.iter().any(is_lost))
    });
    let mut by_function: FxHashMap<String, Vec<usize>> = FxHashMap::default();
    for (at, candidate) in candidates.iter().enumerate() {
        if candidate.finding.status == Status::Introduced && candidate.use_site.is_some() {
            by_function.entry(candidate.finding.function.clone()).or_default().push(at);
        }
    }
    for mut check in removed {
        let shares_subject = |at: &usize| {
            let (used, lost) = (&candidates[*at].finding, &check.finding);
            let is_related = match used.property {
                // These are found for nearly every raw pointer, so only a check of that very property was their guard.
                Property::Layout | Property::Device => used.property == lost.property,
                Property::Empty => !matches!(lost.property, Property::Dtype | Property::Device | Property::Layout),
                _ => true,
            };
            is_related && used.subjects.iter().any(|subject| lost.subjects.contains(subject))
        };
        let uses: Vec<usize> =
            by_function.get(&check.finding.function).into_iter().flatten().copied().filter(shares_subject).collect();
        if uses.is_empty() {
            if let Some(why) = check.intent {
                check.cap(Confidence::Low, why);
            }
            candidates.push(check);
            continue;
        }
        for at in uses {
            let candidate = &mut candidates[at];
            candidate.finding.confidence = candidate.finding.confidence.max(check.finding.confidence.higher());
            candidate.finding.add_evidence(Evidence::History);
            candidate.finding.notes = vec![format!("in this change, {}", check.finding.message)];
            candidate.finding.related.extend(check.finding.related.clone());
            candidate.remedies.splice(0..0, check.remedies.clone());
        }
    }
    candidates.sort_by_key(|candidate| candidate.finding.at.span);
}

/// Adds `more` to the findings of the same file. Of two about one use or one lost check, the surer is kept.
pub fn merge_repeats(candidates: &mut Vec<Candidate>, more: Vec<Candidate>) {
    for new in more {
        let repeats = |known: &Candidate| {
            let (a, b) = (&known.finding, &new.finding);
            let shares_check = || {
                removed::lost_checks(a).any(|own| removed::lost_checks(b).any(|other| own.span.overlaps(other.span)))
            };
            a.status == b.status
                && (a.rule == b.rule && a.at.span == b.at.span
                    || [a.rule, b.rule].contains(&removed::RULE.id) && shares_check())
        };
        // Where both are as sure, the one that names the use says more.
        let rank = |candidate: &Candidate| (candidate.finding.confidence, candidate.use_site.is_some());
        if !candidates.iter().any(|known| repeats(known) && rank(known) >= rank(&new)) {
            candidates.retain(|known| !repeats(known));
            candidates.push(new);
        }
    }
    candidates.sort_by_key(|candidate| (candidate.finding.status == Status::Fixed, candidate.finding.at.span));
}

/// A change that takes checks out of many functions is removing a feature or a restriction on purpose.
pub fn lower_deliberate_removals(cases: &mut [Case]) {
    const DELIBERATE: usize = 6;
    let removals: Vec<&mut Candidate> = cases
        .iter_mut()
        .flat_map(|case| &mut case.candidates)
        .filter(|Candidate { finding, .. }| finding.rule == removed::RULE.id && finding.confidence < Confidence::High)
        .collect();
    let functions: FxHashSet<String> = removals.iter().map(|candidate| candidate.finding.function.clone()).collect();
    for candidate in removals.into_iter().filter(|_| functions.len() >= DELIBERATE) {
        candidate.cap(Confidence::Low, &format!("the change removes checks from {} functions", functions.len()));
    }
}

/// If a kernel and the caller of its dispatch stub have the same finding, only the caller's is kept, since a check
/// there serves every backend.
pub fn prefer_stub_callers(cases: &mut [Case]) {
    let key = |candidate: &Candidate| {
        let (finding, input) =
            (&candidate.finding, &candidate.finding.related.first().filter(|_| candidate.use_site.is_some())?.at);
        Some((input.file.path.clone(), input.span, finding.rule, finding.predicate.clone(), finding.status))
    };
    let is_kernel = |case: &Case| !case.program.target().stubs.is_empty();
    let reported: FxHashSet<_> =
        cases.iter().filter(|case| !is_kernel(case)).flat_map(|case| &case.candidates).filter_map(key).collect();
    for case in cases.iter_mut().filter(|case| is_kernel(case)) {
        case.candidates.retain(|candidate| key(candidate).is_none_or(|key| !reported.contains(&key)));
    }
}

/// A use that callers in several files reach unchecked is reported once, where it is.
pub fn merge_shared_uses(cases: &mut [Case]) {
    let key = |candidate: &Candidate| {
        let (finding, site) = (&candidate.finding, candidate.use_site.as_ref()?);
        let is_elsewhere = site.file.path != finding.at.file.path;
        Some(((site.file.path.clone(), site.span, finding.rule, finding.status), is_elsewhere))
    };
    let mut holders = FxHashMap::default();
    for (case, candidate) in cases
        .iter()
        .enumerate()
        .flat_map(|(index, case)| case.candidates.iter().map(move |candidate| (index, candidate)))
    {
        if let Some((site, false)) = key(candidate).filter(|_| candidate.finding.confidence > Confidence::Low) {
            holders.insert(site, case);
        }
    }
    for index in 0..cases.len() {
        let is_held_at_the_use = |candidate: &mut Candidate| {
            key(candidate).is_some_and(|(site, is_elsewhere)| is_elsewhere && holders.contains_key(&site))
        };
        for candidate in cases[index].candidates.extract_if(.., is_held_at_the_use).collect::<Vec<_>>() {
            let Some((site, _)) = key(&candidate) else { continue };
            let holder = cases[holders[&site]]
                .candidates
                .iter_mut()
                .find(|holder| key(holder).is_some_and(|(own, _)| own == site));
            if let Some(holder) = holder {
                if !holder.is_minor {
                    holder.finding.confidence = holder.finding.confidence.max(candidate.finding.confidence);
                }
                holder
                    .finding
                    .related
                    .push(Related { at: candidate.finding.at, note: "this call reaches it unchecked".into() });
            }
        }
    }
}

/// A finding that several backends of one operator share is reported once, with the others as related places.
pub fn merge_backends(cases: &mut [Case]) {
    let mut first: FxHashMap<_, (usize, usize)> = FxHashMap::default();
    for index in 0..cases.len() {
        let dialect = cases[index].program.dialect();
        for candidate in std::mem::take(&mut cases[index].candidates) {
            let (finding, here) = (&candidate.finding, (index, cases[index].candidates.len()));
            let key = (
                dialect.without_backend(&finding.function),
                finding.rule,
                finding.predicate.clone(),
                finding.status,
                finding.confidence,
                finding.ordinal,
            );
            let is_for_backend = key.0 != finding.function && candidate.use_site.is_some();
            let (case, position) = if is_for_backend { *first.entry(key).or_insert(here) } else { here };
            match cases[case].candidates.get_mut(position).filter(|holder| holder.finding.function != finding.function)
            {
                Some(holder) => holder.finding.related.push(Related {
                    note: format!("`{}` has the same gap", finding.function),
                    at: candidate.finding.at,
                }),
                None => cases[index].candidates.push(candidate),
            }
        }
    }
}
