//! How much a past fix has to say about a finding. The embedding tells little of that, so the two checks are compared.

use super::diff_lines::{Role, classify};
use super::lessons::{Lesson, lessons};
use crate::base::finding::{Finding, Precedent, Property, Violation};
use crate::base::source::{Language, identifiers};

/// A precedent with a lower score is not shown. `docs/index-benchmarks.md` says how this was chosen.
pub const MIN_RELEVANCE: f32 = 0.55;

/// The methods, functions and fields that a condition applies to its variables, such as `dim`.
fn accessors<'c>(condition: &'c str, subjects: &[String]) -> Vec<&'c str> {
    identifiers(condition).filter(|word| !subjects.iter().any(|subject| subject == word)).collect()
}

fn words(names: &[String]) -> impl Iterator<Item = &str> {
    names.iter().flat_map(|name| name.split('_')).filter(|word| word.len() > 2)
}

fn likeness(finding: &Finding, lesson: &Lesson) -> f32 {
    let own = accessors(finding.condition.as_deref().unwrap_or(""), &finding.subjects);
    let theirs = accessors(&lesson.condition, &lesson.subjects);
    // A divisor is mostly guarded by `> 0`.
    let is_sign = finding.property == Property::Zero && lesson.property == Property::Range;
    let signs = [
        (0.3, lesson.property == finding.property || is_sign),
        (0.15, own.iter().any(|word| theirs.contains(word)) || own.is_empty() && theirs.is_empty()),
        (0.1, lesson.subjects.len().min(2) == finding.subjects.len().min(2)),
        (0.15, words(&lesson.subjects).any(|word| words(&finding.subjects).any(|own| own == word))),
    ];
    signs.into_iter().filter_map(|(weight, holds)| holds.then_some(weight)).sum()
}

/// From 0 to 1. `precedent.score` is that of the search.
pub fn relevance(finding: &Finding, precedent: &Precedent) -> f32 {
    // A fix that only adds checks says nothing about one that is there, and wrong.
    let is_about_a_check = !matches!(finding.violation, Violation::Missing | Violation::Insufficient);
    if is_about_a_check && classify(&precedent.diff).iter().all(|(role, _)| *role != Role::RemovedGuard) {
        return 0.0;
    }
    let all = lessons(&precedent.path, &precedent.diff);
    let best = all.iter().map(|lesson| likeness(finding, lesson)).fold(0.0, f32::max);
    let is_same_language = Language::of(&precedent.path) == Language::of(&finding.at.file.path);
    best + 0.05 * f32::from(is_same_language) + 0.25 * precedent.score
}
