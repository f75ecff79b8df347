//! How many changes of a part have each term, so that parts that are searched apart give the BM25 scores of one.

use qdrant_edge::SparseVector;
use rustc_hash::FxHashMap;

/// A term that every change is given and no word has. The engine tests each change's score for zero, and where about
/// half are, wrong guesses at that branch take most of a search's time. Asking for this term too leaves none at zero.
const FILLER: u32 = u32::MAX;
/// What a change scores for it is at most this, which is lost in the rounding of any other score.
pub const FILLER_SCORE: f32 = 1e-12;
/// It pays where the query's terms occur at least once in this many changes.
const WORTH_FILLING: u32 = 6;

#[derive(Default)]
pub struct Frequencies {
    /// Those with any term.
    changes: u32,
    of_term: FxHashMap<u32, u32>,
}

/// The weight that Qdrant gives a term.
fn rarity(changes: u32, with_term: u32) -> f32 {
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

    /// The terms that this part has, weighted so that once the engine applies their rarity here, they have their
    /// rarity in `all` the parts.
    pub fn as_among(&self, all: &[&Self], query: &SparseVector) -> SparseVector {
        let changes = all.iter().map(|part| part.changes).sum();
        let weighted = |(term, weight): (&u32, &f32)| {
            let here = rarity(self.changes, *self.of_term.get(term)?);
            let overall = rarity(changes, all.iter().filter_map(|part| part.of_term.get(term)).sum());
            Some((*term, weight * (overall / here)))
        };
        let (indices, values) = query.indices.iter().zip(&query.values).filter_map(weighted).unzip();
        SparseVector { indices, values }
    }

    /// The same query, made quicker for a search of the whole part.
    pub fn filled(&self, mut query: SparseVector) -> SparseVector {
        let occurrences: u64 =
            query.indices.iter().filter_map(|term| self.of_term.get(term)).map(|it| u64::from(*it)).sum();
        if self.of_term.get(&FILLER) == Some(&self.changes) && occurrences > u64::from(self.changes / WORTH_FILLING) {
            query.indices.push(FILLER);
            query.values.push(FILLER_SCORE);
        }
        query
    }
}
