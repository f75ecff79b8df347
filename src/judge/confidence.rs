//! How sure a finding is. `docs/rules.md` has the same table in words.

use super::proposal::Assessment;
use super::verdict::{Doubt, FrameView, Unproven};
use crate::base::finding::{Confidence, Evidence, Property};
use crate::base::source::{Language, identifiers};
use crate::library::operators::is_private;
use crate::program::{Reach, Unit};
use crate::rules::beliefs::Belief;
use crate::rules::{Candidate, Hazard};

/// Sets the confidence of `candidate`, which reports `unproven` in the function of `view`.
pub fn assess(candidate: &mut Candidate, hazard: &Hazard, unproven: &Unproven, view: &FrameView) {
    let (unit, function) = (view.callable.unit, view.callable.function);
    candidate.finding.confidence = level(hazard, unproven, unit);
    if unproven.reach == Reach::Internal && !hazard.is_self_evident {
        candidate.finding.notes.push("no path from a user to this function was found, so a caller may check it".into());
    }
    if function.class.as_ref().is_some_and(|class| is_private(class, &unit.file.text)) {
        candidate.cap(Confidence::Medium, "users reach this kernel only through a rewritten graph");
    }
    if unproven.views.iter().any(|view| view.callable.function.is_registered_lambda) {
        candidate.cap(Confidence::Medium, "the framework may check what it gives a registered lambda");
    }
    let is_launch = |view: &FrameView| {
        let mut words = identifiers(view.callable.unit.file.slice(view.span));
        words.next().is_some_and(|called| unit.dialect.names.launch_calls.has(called))
    };
    if unproven.views.iter().any(is_launch) {
        candidate.cap(Confidence::Medium, "the helper that launches the kernel has checks that were not followed");
    }
    if let Some(why) = unproven.mitigation {
        candidate.cap(Confidence::Medium, why);
    }
    if unproven.views.iter().any(|view| view.callable.function.first_error.is_some_and(|error| error < view.span.start))
    {
        candidate.cap(candidate.finding.confidence.lower(), "code before the use could not be parsed");
    }
}

/// JAX keeps the code of its public functions in `_src`.
fn is_private_module(path: &str) -> bool {
    path.ends_with(".py")
        && path.split('/').any(|part| part.starts_with('_') && !["_src", "__init__.py"].contains(&part))
}

fn level(hazard: &Hazard, unproven: &Unproven, unit: &Unit) -> Confidence {
    let language = unit.dialect.language;
    if hazard.is_self_evident {
        return hazard.confidence;
    }
    let level = match unproven.reach {
        // Python's own error already says that an index is out of range.
        _ if language == Language::Python && hazard.property == Property::Index && unproven.weak_guard.is_none() => {
            Confidence::Low
        }
        Reach::Entry => hazard.confidence,
        // A weak check shows that its author expected bad input here.
        Reach::Public if unproven.weak_guard.is_some() && !is_private_module(&unit.file.path) => hazard.confidence,
        Reach::Public => hazard.confidence.lower(),
        Reach::Internal => Confidence::Low,
    };
    // Python raises where C++ crashes.
    if language == Language::Python { level.lower() } else { level }
}

/// Only about one in five differences between peers is a bug. Most are where the two share several checks, and the
/// missing one is about sizes that no library call can refuse later.
pub fn of_belief(belief: &Belief, doubt: &Doubt, reach: Reach, language: Language) -> Confidence {
    const MIN_AGREEMENTS: usize = 3;
    let is_likely =
        belief.agreements >= MIN_AGREEMENTS && belief.property.is_akin(Property::Shape) && !doubt.is_handed_on;
    if is_likely && reach == Reach::Entry && language == Language::Cpp { Confidence::Medium } else { Confidence::Low }
}

/// A model's claim is shown if the judge finds it unchecked, and something other than the model shows the need.
pub fn of_model_claim(assessment: &Assessment, evidence: &[Evidence]) -> Confidence {
    let is_needed = evidence.iter().any(|evidence| *evidence != Evidence::Model);
    if is_needed && assessment.is_unchecked { Confidence::Medium } else { Confidence::Low }
}

/// The check of a past fix is shown if a second fix has it too, and the function has a use that can fail without it.
pub fn of_lesson(assessment: &Assessment, is_repeated: bool) -> Confidence {
    if is_repeated && assessment.open_use.is_some() { Confidence::Medium } else { Confidence::Low }
}
