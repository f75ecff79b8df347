//! Ranks changes for a query, by combining vector similarity with BM25.

use std::sync::{Mutex, OnceLock, PoisonError};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use uuid::Uuid;

use super::embed::Embedder;
use super::prior::{self, boost, prior};
use super::record::Record;
use super::rerank::{self, QueryWords};
use super::store::{Breadth, Filter, Reader, StoreQuery};
use super::words;
use crate::base::error::Result;
use crate::base::memo::loaded;

/// The least number of candidates that each kind of search is asked for.
const MIN_CANDIDATES: usize = 50;
/// The share of the cosine in a score. BM25 has the rest.
const DENSE_SHARE: f32 = 0.7;

/// The least number of top candidates that are reranked.
const MIN_RERANKED: usize = 30;
/// How many candidates that have no stored vector are embedded during a search.
const EMBEDDED_AT_QUERY_TIME: usize = 16;

type Scores = FxHashMap<Uuid, f32>;

pub struct Hit {
    pub record: Record,
    /// It is at most 1.
    pub score: f32,
}

struct Candidate {
    id: Uuid,
    record: Record,
    cosine: Option<f32>,
    bm25: f32,
    prior: f32,
}

/// A store and its embedding model. The model is loaded by the first search.
pub struct Ranker {
    pub store: Box<dyn Reader>,
    embedder: OnceLock<Result<Mutex<Embedder>>>,
}

impl Ranker {
    pub fn new(store: Box<dyn Reader>) -> Self {
        Self { store, embedder: OnceLock::new() }
    }

    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let embedder = loaded(&self.embedder, || Embedder::load(self.store.precision()).map(Mutex::new))?;
        embedder.lock().unwrap_or_else(PoisonError::into_inner).embed(texts)
    }

    pub fn search<'a>(&'a self, text: &'a str, filter: Filter, top: usize) -> Search<'a> {
        Search { ranker: self, text, vector: OnceLock::new(), filter, top, is_exact: false }
    }
}

pub struct Search<'a> {
    ranker: &'a Ranker,
    text: &'a str,
    vector: OnceLock<Result<Vec<f32>>>,
    filter: Filter,
    top: usize,
    is_exact: bool,
}

impl Search<'_> {
    /// The query's vector. It is computed when first needed, so that the BM25 search need not wait for it.
    pub fn vector(&self) -> Result<&[f32]> {
        let embed = || Ok(self.ranker.embed(&[words::query_text(self.text)])?.concat());
        loaded(&self.vector, embed).map(Vec::as_slice)
    }

    /// The same search with no approximation, against which recall is measured.
    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    fn near(&self, breadth: Breadth) -> Result<StoreQuery<'_>> {
        Ok(StoreQuery::Dense(self.vector()?, if self.is_exact { Breadth::Exact } else { breadth }))
    }

    fn depth(&self) -> usize {
        MIN_CANDIDATES.max(2 * self.top)
    }

    fn scores(&self, query: &StoreQuery, filter: &Filter) -> Result<Scores> {
        let top = filter.among.as_ref().map_or(self.depth(), Vec::len);
        let cannot_match = top == 0 || matches!(query, StoreQuery::Sparse(terms) if terms.indices.is_empty());
        if cannot_match {
            Ok(Scores::default())
        } else {
            Ok(self.ranker.store.search(query, filter, top)?.into_iter().collect())
        }
    }

    /// Returns `scores`, extended with the scores of the candidates that only the `other` search found.
    fn with_missing_scores(&self, query: &StoreQuery, scores: &Scores, other: &Scores) -> Result<Scores> {
        let among = Some(other.keys().filter(|id| !scores.contains_key(id)).copied().collect());
        let mut all = self.scores(query, &Filter { among, fixes_only: self.filter.fixes_only, ..Filter::default() })?;
        all.extend(scores);
        Ok(all)
    }

    /// Runs only the BM25 search or only the dense one, as a baseline for evaluation.
    pub fn plain(&self, by_words: bool) -> Result<Vec<Hit>> {
        let query =
            if by_words { StoreQuery::Sparse(words::query_terms(self.text)) } else { self.near(Breadth::Wide)? };
        let scores = self.scores(&query, &self.filter)?;
        let records = self.ranker.store.records(&Vec::from_iter(scores.keys().copied()), self.filter.fixes_only)?;
        let hits = records.into_iter().filter_map(|record| Some(Hit { score: *scores.get(&record.id())?, record }));
        Ok(best(hits.collect(), self.top))
    }

    /// Runs both searches. Each candidate gets its BM25 score and, if it is embedded, its cosine with the query.
    fn candidates(&self) -> Result<Vec<Candidate>> {
        let terms = StoreQuery::Sparse(words::query_terms(self.text));
        let nearest = || {
            let fixes = Filter { fixes_only: true, ..self.filter.clone() };
            // Checker fixes get a search of their own, since their prior can lift them above nearer changes.
            let mut scores = self.scores(&self.near(Breadth::Wide)?, &fixes)?;
            if !self.filter.fixes_only {
                scores.extend(self.scores(&self.near(Breadth::Narrow)?, &self.filter)?);
            }
            Ok(scores)
        };
        let (dense, lexical): (Result<Scores>, _) = rayon::join(nearest, || self.scores(&terms, &self.filter));
        let (dense, lexical) = (dense?, lexical?);
        let ids: Vec<Uuid> = dense.keys().chain(lexical.keys().filter(|id| !dense.contains_key(id))).copied().collect();
        let complete = || -> Result<_> {
            Ok((
                self.with_missing_scores(&self.near(Breadth::Exact)?, &dense, &lexical)?,
                self.with_missing_scores(&terms, &lexical, &dense)?,
            ))
        };
        let (records, scores) = rayon::join(|| self.ranker.store.records(&ids, self.filter.fixes_only), complete);
        let (cosines, bm25_scores) = scores?;
        let candidate = |record: Record| {
            let id = record.id();
            let (cosine, bm25) = (cosines.get(&id).copied(), bm25_scores.get(&id).copied().unwrap_or(0.0));
            Candidate { id, cosine, bm25, prior: prior(&record), record }
        };
        Ok(records?.into_par_iter().map(candidate).collect())
    }

    /// Embeds the candidates that have no stored vector yet, starting from the best BM25 score.
    fn embed_missing(&self, candidates: &mut [Candidate]) -> Result<()> {
        candidates.sort_by(|a, b| b.bm25.total_cmp(&a.bm25).then(a.id.cmp(&b.id)));
        let mut commits = FxHashSet::default();
        let lacking =
            candidates.iter_mut().filter(|it| it.cosine.is_none() && commits.insert(it.record.commit.clone()));
        let chosen: Vec<_> = lacking.take(EMBEDDED_AT_QUERY_TIME.max(self.top)).collect();
        let texts: Vec<String> = chosen.iter().map(|it| words::text(&it.record)).collect();
        for (candidate, own) in chosen.into_iter().zip(self.ranker.embed(&texts)?) {
            candidate.cosine = Some(own.iter().zip(self.vector()?).map(|(a, b)| a * b).sum());
        }
        Ok(())
    }

    /// Returns the best changes among those that are `wanted` and have at least `min_cosine` with the query.
    pub fn hybrid(&self, wanted: impl Fn(&Record) -> bool, min_cosine: f32) -> Result<Vec<Hit>> {
        // This runs on a thread of the pool, so that no parallel step has to wait for a sleeping thread to wake.
        let mut candidates = rayon::scope(|_| self.candidates())?;
        candidates.retain(|it| wanted(&it.record));
        self.embed_missing(&mut candidates)?;
        let plain = |it: &Candidate| it.bm25 / boost(it.prior);
        let best_bm25 = candidates.iter().map(plain).fold(f32::MIN_POSITIVE, f32::max);
        let hit = |it: Candidate| {
            let cosine = it.cosine.filter(|cosine| *cosine >= min_cosine)?;
            let similarity = DENSE_SHARE * cosine.min(1.0) + (1.0 - DENSE_SHARE) * plain(&it) / best_bm25;
            Some(Hit { score: similarity * it.prior, record: it.record })
        };
        Ok(self.rerank(candidates.into_iter().filter_map(hit).collect()))
    }

    /// Reranks the best hits. Their scores can only rise, so they stay above the hits that are not reranked.
    fn rerank(&self, mut hits: Vec<Hit>) -> Vec<Hit> {
        sort(&mut hits);
        let query_words = QueryWords::of(self.text);
        hits.par_iter_mut()
            .take(MIN_RERANKED.max(2 * self.top))
            .for_each(|hit| hit.score += query_words.overlap(&hit.record));
        hits.iter_mut().for_each(|hit| hit.score /= prior::MAX_SCORE + rerank::MAX_SCORE);
        best(hits, self.top)
    }
}

fn sort(hits: &mut [Hit]) {
    hits.sort_by(|a, b| {
        b.score.total_cmp(&a.score).then_with(|| (b.record.time, &a.record.path).cmp(&(a.record.time, &b.record.path)))
    });
}

/// Keeps the `top` hits, with at most one for each commit. A change that a rebase or a cherry-pick repeated counts
/// once.
fn best(mut hits: Vec<Hit>, top: usize) -> Vec<Hit> {
    sort(&mut hits);
    let mut kept: Vec<Hit> = vec![];
    for hit in hits {
        let repeats = |Hit { record: old, .. }: &Hit| {
            let new = &hit.record;
            old.commit.is_some() && old.commit == new.commit
                || (&old.subject, &old.path, &old.diff) == (&new.subject, &new.path, &new.diff)
        };
        if kept.len() < top && !kept.iter().any(repeats) {
            kept.push(hit);
        }
    }
    kept
}
