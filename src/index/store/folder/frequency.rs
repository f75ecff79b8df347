//! Counts how many changes of a part contain each term.
//!
//! Qdrant computes a term's inverse document frequency (IDF) within one shard, and each part is searched in a shard of
//! its own. These counts let each part be scored with the IDF of the whole index.

use qdrant_edge::SparseVector;
use rustc_hash::FxHashMap;

/// A term that is added to every change, and that no word maps to. The engine tests each change's score for zero. When
/// about half of the scores are zero, mispredicting that branch takes most of a search's time. A query that includes
/// this term leaves no score at zero.
const FILLER: u32 = u32::MAX;
/// The most that the filler adds to a score. It is lost in rounding when added to any real score.
pub const FILLER_SCORE: f32 = 1e-12;
/// The filler saves time only if the query's terms occur at least once for every this many changes.
const FILLER_MIN_DENSITY: u32 = 6;

#[derive(Default)]
pub struct Frequencies {
    /// How many changes have at least one term.
    changes: u32,
    of_term: FxHashMap<u32, u32>,
}

/// The IDF of a term, by the same formula as Qdrant's.
fn idf(changes: u32, with_term: u32) -> f32 {
    ((changes as f32 - with_term as f32 + 0.5) / (with_term as f32 + 0.5) + 1.0).ln()
}

pub fn with_filler(mut terms: SparseVector) -> SparseVector {
    terms.indices.push(FILLER);
    terms.values.push(1.0);
    terms
}

impl Frequencies {
    pub fn add(&mut self, terms: &[u32]) {
        self.changes += u32::from(!terms.is_empty());
        terms.iter().for_each(|term| *self.of_term.entry(*term).or_default() += 1);
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let numbers: Vec<u32> = bytes.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes)).collect();
        let ([changes, terms], pairs) = numbers.split_first_chunk()?;
        let of_term = pairs.as_chunks().0.iter().map(|&[term, count]| (term, count)).collect();
        (pairs.len() == 2 * *terms as usize).then_some(Self { changes: *changes, of_term })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let pairs = self.of_term.iter().flat_map(|(term, count)| [*term, *count]);
        [self.changes, self.of_term.len() as u32].into_iter().chain(pairs).flat_map(u32::to_le_bytes).collect()
    }

    /// Rewrites `query` for this part. Terms that the part lacks are dropped. The others are weighted so that, after
    /// the engine multiplies them by their IDF in this part, they have their IDF across `all` the parts.
    pub fn with_global_idf(&self, all: &[&Self], query: &SparseVector) -> SparseVector {
        let changes = all.iter().map(|part| part.changes).sum();
        let weighted = |(term, weight): (&u32, &f32)| {
            let here = idf(self.changes, *self.of_term.get(term)?);
            let overall = idf(changes, all.iter().filter_map(|part| part.of_term.get(term)).sum());
            Some((*term, weight * (overall / here)))
        };
        let (indices, values) = query.indices.iter().zip(&query.values).filter_map(weighted).unzip();
        SparseVector { indices, values }
    }

    /// Adds the filler term to `query`, if that makes a search of the whole part faster.
    pub fn filled(&self, mut query: SparseVector) -> SparseVector {
        let occurrences: u64 =
            query.indices.iter().filter_map(|term| self.of_term.get(term)).map(|it| u64::from(*it)).sum();
        if self.of_term.get(&FILLER) == Some(&self.changes)
            && occurrences > u64::from(self.changes / FILLER_MIN_DENSITY)
        {
            query.indices.push(FILLER);
            query.values.push(FILLER_SCORE);
        }
        query
    }
}
