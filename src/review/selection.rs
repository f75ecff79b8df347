//! `--rule` and `--finding`.

use super::case::Case;
use super::outcome::Review;
use crate::base::error::{Error, Result};
use crate::base::finding::Finding;
use crate::rules::Candidate;

/// An empty list selects everything.
#[derive(Default, Clone)]
pub struct Selection {
    pub rules: Vec<&'static str>,
    pub fingerprints: Vec<String>,
    /// A finding that a report would show for its group selects the whole group.
    pub is_grouped: bool,
}

impl Selection {
    pub fn has_rule(&self, rule: &str) -> bool {
        self.rules.is_empty() || self.rules.contains(&rule)
    }

    pub(super) fn apply(&self, case: &mut Case) {
        case.candidates.retain(|candidate| self.has_rule(candidate.finding.rule));
        if self.fingerprints.is_empty() {
            return;
        }
        let is_named = |finding: &Finding| self.fingerprints.contains(&finding.fingerprint());
        let group = |finding: &Finding| {
            Some((finding.group()?, finding.confidence, finding.status)).filter(|_| self.is_grouped)
        };
        let is_chosen = |Candidate { finding, .. }: &Candidate| {
            let mut all = case.candidates.iter().map(|other| &other.finding);
            let lead = group(finding).and_then(|own| all.find(|other| group(other) == Some(own)));
            is_named(finding) || lead.is_some_and(is_named)
        };
        case.candidates = case.candidates.iter().filter(|candidate| is_chosen(candidate)).cloned().collect();
    }

    /// A fingerprint that matches nothing must not pass for a clean review.
    pub(super) fn require_all(&self, review: &Review) -> Result<()> {
        let is_found = |wanted: &&String| review.findings.iter().any(|finding| finding.fingerprint() == **wanted);
        self.fingerprints.iter().find(|wanted| !is_found(wanted)).map_or(Ok(()), |missing| {
            let remedy = "take fingerprints from --format json; a finding that is fixed, suppressed or in the baseline is not found";
            Err(Error::new(format!("the review has no finding {missing}"), remedy))
        })
    }
}
