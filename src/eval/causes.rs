//! Why a case was missed.

use std::fmt;

use crate::base::finding::{Confidence, Finding, Property};
use crate::base::outcome::{Decision, Reason, UseOutcome};
use crate::base::source::Span;

/// The check that a case lacks.
pub struct Wanted<'a> {
    pub subjects: &'a [String],
    pub property: Property,
}

pub enum Cause {
    /// A finding would have caught it, but for its confidence.
    TooLow,
    /// A matching finding is there with the check too.
    BothSides,
    /// The check clears a finding that has the right subject and an unrelated property.
    WrongProperty,
    /// The check clears a finding about something that it does not name.
    WrongSubject,
    NotParsed,
    /// The remaining causes concern the uses that have the case's subject and a related property.
    Unknown(Reason),
    /// The use is reported, but not in a finding that matches the case.
    ReportedElsewhere,
    ProvenSafe,
    NoUseSeen,
    /// Finding the uses costs another walk, which is spared where the cause is never shown.
    Sealed,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooLow => "too low",
            Self::BothSides => "reported on both sides",
            Self::WrongProperty => "wrong property",
            Self::WrongSubject => "wrong subject",
            Self::NotParsed => "function not parsed",
            Self::Unknown(reason) => return write!(f, "unknown: {reason}"),
            Self::ReportedElsewhere => "reported elsewhere",
            Self::ProvenSafe => "proven safe",
            Self::NoUseSeen => "no use seen",
            Self::Sealed => "sealed",
        })
    }
}

/// Whether the finding is medium or high.
pub fn counts(finding: &Finding) -> bool {
    finding.confidence >= Confidence::Medium
}

impl Wanted<'_> {
    pub fn shares_subject(&self, subjects: &[String]) -> bool {
        subjects.iter().any(|subject| self.subjects.contains(subject))
    }

    pub fn matches(&self, finding: &Finding) -> bool {
        self.shares_subject(&finding.subjects) && finding.property.is_akin(self.property)
    }

    /// The cause of a miss that no finding explains, from the `uses` of the functions that `is_in_scope` accepts.
    pub fn cause_from_uses(&self, uses: &[UseOutcome], is_in_scope: impl Fn(Span) -> bool) -> Cause {
        let needs_check = |it: &&UseOutcome| {
            is_in_scope(it.function) && self.shares_subject(&it.subjects) && it.property.is_akin(self.property)
        };
        // An undecided use says most about a miss, since deciding it might have caught the case.
        let decisions = uses.iter().filter(needs_check).map(|it| it.decision);
        match decisions.min_by_key(|it| (!matches!(it, Decision::Undecided(_)), *it == Decision::Proven, *it)) {
            Some(Decision::Undecided(reason)) => Cause::Unknown(reason),
            Some(Decision::Reported) => Cause::ReportedElsewhere,
            Some(Decision::Proven) => Cause::ProvenSafe,
            None => Cause::NoUseSeen,
        }
    }
}
