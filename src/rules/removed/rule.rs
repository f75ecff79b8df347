//! The page of `removed-check`, and the parts that all of its findings have.

use crate::base::finding::{Confidence, Evidence, Finding, Location, Property, Related, Status, Symptom, Violation};
use crate::base::source::Span;
use crate::program::Callable;
use crate::rules::{Candidate, Hazard, Rule};

pub static RULE: Rule = Rule {
    id: "removed-check",
    summary: "The change deletes or weakens a check whose value is still used.",
    page: "\
`scan` proves each check of the old function from what the new one enforces. A check that
was reworded, split, or moved into a helper or elsewhere in the change is not reported.

Reported:

    -  TORCH_CHECK(stride > 0, \"stride must be positive\");
    +  TORCH_CHECK(stride >= 0, \"stride must not be negative\");

Where the analysis also finds the use that the check protected, the two are one finding,
under that use's rule and at high confidence. Otherwise the removal may be meant, as when an
operator learns a new case: it is medium, or low where the change shows that it is meant, as
when the check went with the code that it guarded. The patch puts the old check back, under the
conditions that it had. Where those are gone, there is no patch.

A check can also be lost while the code that relies on it reads the same. These are high:

  - a check macro, a checking helper or a checking decorator is emptied;
  - a check macro is weakened, or a checking decorator is removed;
  - a check is put under `#ifndef NDEBUG`, `#if 0`, `if DEBUG:` or the like;
  - a constant that only checks use is moved so that they accept more;
  - an attribute of `REGISTER_OP` loses its minimum or its list of allowed values.

The functions that depend on the definition are reviewed too, in any file.",
};

pub const REMOVED: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    evidence: &[Evidence::History],
    ..Hazard::missing(&RULE, Property::Other, Confidence::Medium)
};

const WAS_HERE: &str = "before the change, it was checked here";

/// A finding about a check that is lost outside the function that relied on it. `was` is its place before the change.
pub fn weakened(home: Callable, span: Span, was: Location, message: String, confidence: Confidence) -> Candidate {
    let cause = "The code that relies on this check reads as before, and inputs that it stopped now get through.";
    let mut candidate = Candidate::new(&REMOVED, home, span, message, cause.to_owned());
    let finding = &mut candidate.finding;
    (finding.confidence, finding.status, finding.violation) = (confidence, Status::Introduced, Violation::Insufficient);
    finding.related.push(was_here(was));
    candidate
}

pub fn was_here(at: Location) -> Related {
    Related { at, note: WAS_HERE.into() }
}

/// The places, before the change, of the checks whose loss `finding` reports.
pub fn lost_checks(finding: &Finding) -> impl Iterator<Item = &Location> {
    finding.related.iter().filter(|related| related.note == WAS_HERE).map(|related| &related.at)
}
