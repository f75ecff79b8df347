//! Ranks changes for a query, by their meaning and their words together.

use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use uuid::Uuid;

use super::embed::Embedder;

use super::record::Record;
use super::standing::{self, boost, standing};
use super::store::{Filter, Probe, Reader};
use super::words;
use crate::error::Result;

/// How many candidates each kind of search gives, at the least.
const DEPTH: usize = 50;
/// The share of the cosine in a score. BM25 has the rest.
const DENSE_SHARE: f32 = 0.7;

/// How many candidates with no vector yet get one on the spot.
const EMBEDDED_ON_THE_SPOT: usize = 16;

type Scores = FxHashMap<Uuid, f32>;

pub struct Hit {
    pub record: Record,
    /// At most 1.
    pub score: f32,
}

/// A store, and the model that its vectors came from, which is loaded by the first search.
pub struct Ranker {
    pub store: Box<dyn Reader>,
    embedder: OnceLock<Result<Mutex<Embedder>>>,
}

impl Ranker {
    pub fn new(store: Box<dyn Reader>) -> Self {
        Self { store, embedder: OnceLock::new() }
    }

    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let embedder = self.embedder.get_or_init(|| Embedder::load(self.store.precision()).map(Mutex::new));
        embedder.as_ref().map_err(Clone::clone)?.lock().unwrap_or_else(PoisonError::into_inner).embed(texts)
    }

    pub fn search<'a>(&'a self, text: &'a str, filter: Filter, top: usize) -> Result<Search<'a>> {
        Ok(Search { ranker: self, text, vector: self.embed(&[words::query_text(text)])?.concat(), filter, top })
    }
}

pub struct Search<'a> {
    ranker: &'a Ranker,
    text: &'a str,
    pub vector: Vec<f32>,
    filter: Filter,
    top: usize,
}

impl Search<'_> {
    fn depth(&self) -> usize {
        DEPTH.max(2 * self.top)
    }

    fn scores(&self, probe: &Probe, filter: &Filter) -> Result<Scores> {
        let top = filter.among.as_ref().map_or(self.depth(), Vec::len);
        let is_futile = top == 0 || matches!(probe, Probe::Words(terms) if terms.indices.is_empty());
        if is_futile {
            Ok(Scores::default())
        } else {
            Ok(self.ranker.store.search(probe, filter, top)?.into_iter().collect())
        }
    }

    /// `scores`, with those of the candidates that only the `other` search found.
    fn completed(&self, probe: &Probe, scores: &Scores, other: &Scores) -> Result<Scores> {
        let among = Some(other.keys().filter(|id| !scores.contains_key(id)).copied().collect());
        let mut all = self.scores(probe, &Filter { among, fixes_only: self.filter.fixes_only, ..Filter::default() })?;
        all.extend(scores);
        Ok(all)
    }

    fn records(&self, ids: impl Iterator<Item = Uuid>) -> Result<Vec<(Uuid, Record)>> {
        let records = self.ranker.store.records(&ids.collect::<Vec<_>>(), self.filter.fixes_only)?;
        Ok(records.into_iter().map(|record| (record.id(), record)).collect())
    }

    /// One kind of search alone, to compare with.
    pub fn plain(&self, by_words: bool) -> Result<Vec<Hit>> {
        let probe = if by_words { Probe::Words(words::query_terms(self.text)) } else { Probe::Near(&self.vector) };
        let scores = self.scores(&probe, &self.filter)?;
        let hits =
            self.records(scores.keys().copied())?.into_iter().map(|(id, record)| Hit { record, score: scores[&id] });
        Ok(best(hits.collect(), self.top))
    }

    /// The best of the changes that are `wanted` and have at least `min_cosine` with the query.
    pub fn hybrid(&self, wanted: impl Fn(&Record) -> bool, min_cosine: f32) -> Result<Vec<Hit>> {
        let (near, terms) = (Probe::Near(&self.vector), Probe::Words(words::query_terms(self.text)));
        let nearest = || {
            let mut scores = self.scores(&near, &self.filter)?;
            if !self.filter.fixes_only {
                // They count for more, so they may win from further down.
                scores.extend(self.scores(&near, &Filter { fixes_only: true, ..self.filter.clone() })?);
            }
            Ok(scores)
        };
        let (dense, lexical): (Result<Scores>, _) = rayon::join(nearest, || self.scores(&terms, &self.filter));
        let (dense, lexical) = (dense?, lexical?);
        let (cosines, weights) =
            rayon::join(|| self.completed(&near, &dense, &lexical), || self.completed(&terms, &lexical, &dense));
        let (mut cosines, weights) = (cosines?, weights?);

        let mut candidates =
            self.records(dense.keys().chain(lexical.keys().filter(|id| !dense.contains_key(id))).copied())?;
        let weight = |id: &Uuid| weights.get(id).copied().unwrap_or(0.0);
        candidates.retain(|(_, record)| wanted(record));
        candidates.sort_by(|a, b| weight(&b.0).total_cmp(&weight(&a.0)).then(a.0.cmp(&b.0)));
        let mut commits = FxHashSet::default();
        let (ids, texts): (Vec<Uuid>, Vec<String>) = candidates
            .iter()
            .filter(|(id, record)| !cosines.contains_key(id) && commits.insert(&record.commit))
            .take(EMBEDDED_ON_THE_SPOT.max(self.top))
            .map(|(id, record)| (*id, words::text(record)))
            .unzip();
        let cosine = |vector: Vec<f32>| vector.iter().zip(&self.vector).map(|(a, b)| a * b).sum::<f32>();
        cosines.extend(ids.into_iter().zip(self.ranker.embed(&texts)?.into_iter().map(cosine)));

        let standings: Vec<f32> = candidates.iter().map(|(_, record)| standing(record)).collect();
        let plain = |id: &Uuid, standing: f32| weight(id) / boost(standing);
        let heaviest = candidates
            .iter()
            .zip(&standings)
            .map(|((id, _), standing)| plain(id, *standing))
            .fold(f32::MIN_POSITIVE, f32::max);
        let hit = |((id, record), standing): ((Uuid, Record), f32)| {
            let cosine = cosines.get(&id).filter(|cosine| **cosine >= min_cosine)?;
            let likeness = DENSE_SHARE * cosine.min(1.0) + (1.0 - DENSE_SHARE) * plain(&id, standing) / heaviest;
            Some(Hit { record, score: likeness * standing / standing::MOST })
        };
        Ok(best(candidates.into_iter().zip(standings).filter_map(hit).collect(), self.top))
    }
}

/// One hit for each commit, and one for a change that a rebase or a cherry-pick repeated.
fn best(mut hits: Vec<Hit>, top: usize) -> Vec<Hit> {
    hits.sort_by(|a, b| {
        b.score.total_cmp(&a.score).then_with(|| (b.record.time, &a.record.path).cmp(&(a.record.time, &b.record.path)))
    });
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
