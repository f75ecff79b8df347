//! How much a past fix has to say about a finding. The embedding tells little of that, so the two checks are compared.

use super::lessons::{Lesson, lessons};
use crate::base::finding::{Finding, Precedent, Property};
use crate::base::source::{Language, identifiers};

/// A precedent with a lower score is not shown. `docs/index-benchmarks.md` says how this was chosen.
pub const MIN_RELEVANCE: f32 = 0.0;

/// The methods, functions and fields that a condition applies to its variables, such as `dim`.
fn accessors<'c>(condition: &'c str, subjects: &[String]) -> Vec<&'c str> {
    identifiers(condition).filter(|word| !subjects.iter().any(|subject| subject == word)).collect()
}

fn of_lesson(finding: &Finding, lesson: &Lesson) -> [f32; 4] {
    let own = accessors(finding.condition.as_deref().unwrap_or(""), &finding.subjects);
    let theirs = accessors(&lesson.condition, &lesson.subjects);
    let parts = |names: &[String]| {
        names.iter().flat_map(|name| name.split('_')).filter(|it| it.len() > 2).map(str::to_owned).collect::<Vec<_>>()
    };
    let is_sign = finding.property == Property::Zero && lesson.property == Property::Range;
    [
        lesson.property == finding.property || is_sign,
        own.iter().any(|word| theirs.contains(word)) || own.is_empty() && theirs.is_empty(),
        lesson.subjects.len().min(2) == finding.subjects.len().min(2),
        parts(&lesson.subjects).iter().any(|part| parts(&finding.subjects).contains(part)),
    ]
    .map(f32::from)
}

/// From 0 to 1. `precedent.score` is that of the search.
pub fn relevance(finding: &Finding, precedent: &Precedent) -> f32 {
    let all = lessons(&precedent.path, &precedent.diff);
    let weigh = |[kind, accessor, arity, name]: [f32; 4]| 0.3 * kind + 0.15 * accessor + 0.1 * arity + 0.15 * name;
    let best = all.iter().map(|lesson| weigh(of_lesson(finding, lesson))).fold(0.0, f32::max);
    let is_same_language = Language::of(&precedent.path) == Language::of(&finding.at.file.path);
    best + 0.05 * f32::from(is_same_language) + 0.25 * precedent.score
}
