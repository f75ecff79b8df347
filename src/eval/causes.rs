//! Why a case was missed.

use std::fmt;

use crate::base::finding::{Confidence, Finding, Property};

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
    NoFinding,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooLow => "too low",
            Self::BothSides => "reported on both sides",
            Self::WrongProperty => "wrong property",
            Self::WrongSubject => "wrong subject",
            Self::NotParsed => "function not parsed",
            Self::NoFinding => "no finding",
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
}
