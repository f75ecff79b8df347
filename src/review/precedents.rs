//! Finds the past fixes to show with each finding.

use super::case::Case;
use super::outcome::Review;
use super::reviewer::Reviewer;
use crate::base::finding::{Finding, Precedent};
use crate::index::{MIN_RELEVANCE, Query, relevance};
use crate::rules::Candidate;

const SHOWN: usize = 2;
/// How many results of the search are compared with the finding.
const COMPARED: usize = 20;

impl Reviewer {
    /// Precedents for each query. A search that fails turns them off, and the review says why.
    pub(super) fn retrieve(&self, queries: &[Query], review: &mut Review) -> Vec<Vec<Precedent>> {
        let found = self.retriever.as_ref().filter(|_| !queries.is_empty()).map(|retriever| retriever.search(queries));
        if let Some(Err(error)) = &found {
            review.note(format!("precedents are off: {}", error.one_line()));
        }
        found.and_then(Result::ok).unwrap_or_else(|| vec![vec![]; queries.len()])
    }

    pub(super) fn query(&self, case: &Case, text: String, top: usize) -> Query {
        let except_commit = case.commit.as_ref().map(|commit| commit.id.clone());
        Query { before: self.until, except_commit, ..Query::for_fixes(text, top) }
    }

    pub(super) fn cite_precedents(&self, cases: &mut [Case], review: &mut Review) {
        let query = |case: &Case, candidate: &Candidate| {
            let is_about_a_value = candidate.use_site.is_some() || candidate.finding.condition.is_some();
            let about = Some(candidate.finding.property).filter(|_| is_about_a_value);
            Query { about, ..self.query(case, claim_and_use(candidate), COMPARED) }
        };
        let queries = cases.iter().flat_map(|case| case.candidates.iter().map(|candidate| query(case, candidate)));
        let found = self.retrieve(&Vec::from_iter(queries), review);
        for (candidate, precedents) in cases.iter_mut().flat_map(|case| &mut case.candidates).zip(found) {
            cite(&mut candidate.finding, precedents);
        }
    }
}

/// The finding in the form of an indexed change. The patch is left out, since its macro would match every check.
fn claim_and_use(Candidate { finding, use_site, .. }: &Candidate) -> String {
    let at = use_site.as_ref().unwrap_or(&finding.at);
    format!("{}\n{}\n{}", finding.message, finding.condition.as_deref().unwrap_or(""), at.text())
}

fn cite(finding: &mut Finding, mut found: Vec<Precedent>) {
    found.retain(|new| finding.precedents.iter().all(|old| old.commit != new.commit));
    found.iter_mut().for_each(|precedent| precedent.score = relevance(finding, precedent));
    found.retain(|precedent| precedent.score >= MIN_RELEVANCE);
    found.sort_by(|a, b| b.score.total_cmp(&a.score));
    found.truncate(SHOWN.saturating_sub(finding.precedents.len()));
    finding.precedents.extend(found);
}
