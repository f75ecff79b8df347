//! Ranks changes for a query, by their meaning and their words together.

use std::sync::{Mutex, OnceLock, PoisonError};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use uuid::Uuid;

use super::embed::Embedder;
use super::overlap::{self, Asked};
use super::record::Record;
use super::standing::{self, boost, standing};
use super::store::{Breadth, Filter, Probe, Reader};
use super::words;
use crate::base::error::Result;
use crate::base::memo::loaded;

/// How many candidates each kind of search gives, at the least.
const DEPTH: usize = 50;
/// The share of the cosine in a score. BM25 has the rest.
const DENSE_SHARE: f32 = 0.7;

/// How many of the best are read more closely, at the least.
const REREAD: usize = 30;
/// How many candidates with no vector yet get one on the spot.
const EMBEDDED_ON_THE_SPOT: usize = 16;

type Scores = FxHashMap<Uuid, f32>;

pub struct Hit {
    pub record: Record,
    /// At most 1.
    pub score: f32,
}

struct Candidate {
    id: Uuid,
    record: Record,
    cosine: Option<f32>,
    weight: f32,
    standing: f32,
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
    /// Made when first needed, so that the search by words need not wait for it.
    pub fn vector(&self) -> Result<&[f32]> {
        let embed = || Ok(self.ranker.embed(&[words::query_text(self.text)])?.concat());
        loaded(&self.vector, embed).map(Vec::as_slice)
    }

    /// The same search with no approximation, to measure it by.
    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    fn near(&self, breadth: Breadth) -> Result<Probe<'_>> {
        Ok(Probe::Near(self.vector()?, if self.is_exact { Breadth::Exact } else { breadth }))
    }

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

    /// One kind of search alone, to compare with.
    pub fn plain(&self, by_words: bool) -> Result<Vec<Hit>> {
        let probe = if by_words { Probe::Words(words::query_terms(self.text)) } else { self.near(Breadth::Wide)? };
        let scores = self.scores(&probe, &self.filter)?;
        let records = self.ranker.store.records(&Vec::from_iter(scores.keys().copied()), self.filter.fixes_only)?;
        let hits = records.into_iter().filter_map(|record| Some(Hit { score: *scores.get(&record.id())?, record }));
        Ok(best(hits.collect(), self.top))
    }

    /// What the searches find, each with its weight by words and, if it is embedded, its cosine.
    fn candidates(&self) -> Result<Vec<Candidate>> {
        let terms = Probe::Words(words::query_terms(self.text));
        let nearest = || {
            let fixes = Filter { fixes_only: true, ..self.filter.clone() };
            // They count for more, so they may win from further down.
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
                self.completed(&self.near(Breadth::Exact)?, &dense, &lexical)?,
                self.completed(&terms, &lexical, &dense)?,
            ))
        };
        let (records, scores) = rayon::join(|| self.ranker.store.records(&ids, self.filter.fixes_only), complete);
        let (cosines, weights) = scores?;
        let candidate = |record: Record| {
            let id = record.id();
            let (cosine, weight) = (cosines.get(&id).copied(), weights.get(&id).copied().unwrap_or(0.0));
            Candidate { id, cosine, weight, standing: standing(&record), record }
        };
        Ok(records?.into_par_iter().map(candidate).collect())
    }

    /// Gives a cosine to the heaviest of the candidates that a build has not embedded yet.
    fn embed_heaviest(&self, candidates: &mut [Candidate]) -> Result<()> {
        candidates.sort_by(|a, b| b.weight.total_cmp(&a.weight).then(a.id.cmp(&b.id)));
        let mut commits = FxHashSet::default();
        let lacking =
            candidates.iter_mut().filter(|it| it.cosine.is_none() && commits.insert(it.record.commit.clone()));
        let chosen: Vec<_> = lacking.take(EMBEDDED_ON_THE_SPOT.max(self.top)).collect();
        let texts: Vec<String> = chosen.iter().map(|it| words::text(&it.record)).collect();
        for (candidate, own) in chosen.into_iter().zip(self.ranker.embed(&texts)?) {
            candidate.cosine = Some(own.iter().zip(self.vector()?).map(|(a, b)| a * b).sum());
        }
        Ok(())
    }

    /// The best of the changes that are `wanted` and have at least `min_cosine` with the query.
    pub fn hybrid(&self, wanted: impl Fn(&Record) -> bool, min_cosine: f32) -> Result<Vec<Hit>> {
        // On a thread of the pool, so that no step waits for a sleeping one to wake.
        let mut candidates = rayon::scope(|_| self.candidates())?;
        candidates.retain(|it| wanted(&it.record));
        self.embed_heaviest(&mut candidates)?;
        let plain = |it: &Candidate| it.weight / boost(it.standing);
        let heaviest = candidates.iter().map(plain).fold(f32::MIN_POSITIVE, f32::max);
        let hit = |it: Candidate| {
            let cosine = it.cosine.filter(|cosine| *cosine >= min_cosine)?;
            let likeness = DENSE_SHARE * cosine.min(1.0) + (1.0 - DENSE_SHARE) * plain(&it) / heaviest;
            Some(Hit { score: likeness * it.standing, record: it.record })
        };
        Ok(self.reread(candidates.into_iter().filter_map(hit).collect()))
    }

    /// Adds to the scores of the best hits. That only lifts them further above the others.
    fn reread(&self, mut hits: Vec<Hit>) -> Vec<Hit> {
        sort(&mut hits);
        let asked = Asked::of(self.text);
        hits.par_iter_mut().take(REREAD.max(2 * self.top)).for_each(|hit| hit.score += asked.overlap(&hit.record));
        hits.iter_mut().for_each(|hit| hit.score /= standing::MOST + overlap::MOST);
        best(hits, self.top)
    }
}

fn sort(hits: &mut [Hit]) {
    hits.sort_by(|a, b| {
        b.score.total_cmp(&a.score).then_with(|| (b.record.time, &a.record.path).cmp(&(a.record.time, &b.record.path)))
    });
}

/// One hit for each commit, and one for a change that a rebase or a cherry-pick repeated.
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
