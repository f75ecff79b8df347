//! What the detectors and the repairers share: the data, the model, the index and the seed.

use std::sync::{Arc, OnceLock};

use super::data::{Change, Package};
use crate::agents::Agents;
use crate::base::error::Error;
use crate::base::finding::Precedent;
use crate::index::{Query, Retriever};

const PRECEDENTS: usize = 2;

pub struct Bench {
    pub package: Package,
    pub agents: Option<Arc<Agents>>,
    pub retriever: Option<Retriever>,
    pub with_messages: bool,
    pub seed: u64,
    /// Set by the first search that fails.
    pub retrieval_failure: OnceLock<Error>,
}

impl Bench {
    pub(super) fn message<'c>(&self, change: &'c Change) -> Option<&'c str> {
        self.with_messages.then_some(&change.message)
    }

    /// The change's place in a seeded random order. It depends on no other change, so the replies cached for a sample
    /// also serve a full run.
    pub(super) fn draw_order(&self, change: &Change, purpose: &str) -> String {
        crate::base::source::sha256_hex(format!("{} {purpose} {} {}", self.seed, change.commit, change.hunk).as_bytes())
    }

    /// For each change and text, the nearest fixes from before that change.
    pub(super) fn precedents<'c>(&self, texts: impl Iterator<Item = (&'c Change, String)>) -> Vec<Vec<Precedent>> {
        let query = |(change, text): (&Change, String)| Query {
            except_commit: Some(change.commit.clone()),
            before: Some(change.time),
            ..Query::for_fixes(text, PRECEDENTS)
        };
        let queries: Vec<Query> = texts.map(query).collect();
        let retriever =
            self.retriever.as_ref().filter(|_| !queries.is_empty() && self.retrieval_failure.get().is_none());
        let found = retriever
            .and_then(|retriever| retriever.search(&queries).map_err(|error| self.retrieval_failure.set(error)).ok());
        let mut found = found.unwrap_or_else(|| vec![vec![]; queries.len()]);
        if !self.with_messages {
            found.iter_mut().flatten().for_each(|precedent| precedent.subject.clear());
        }
        found
    }
}
