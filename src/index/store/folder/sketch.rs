//! Sign sketches: one bit for each dimension of a vector, which is enough to shortlist the vectors to compare in full.
//!
//! A query in words is far from every change's vector, so an HNSW graph has to be searched widely, with a cache miss or
//! a disk read at each step. Scanning all the sketches takes less time, and they are quick to build.
//!
//! A sketch holds the signs of the vector's difference from the part's mean, and a scale that makes its dot product
//! with a query a nearly unbiased estimate. This is RaBitQ without its random rotation.

use multiversion::multiversion;

use crate::index::embed::DIMENSIONS;

const WORDS: usize = DIMENSIONS / 64;
/// A block holds this many sketches, interleaved word by word, so that one instruction works on several of them.
const LANES: usize = 64;
const MEAN_BYTES: usize = 4 * DIMENSIONS;
const SCALES_BYTES: usize = 4 * LANES;
const BLOCK_BYTES: usize = SCALES_BYTES + 8 * WORDS * LANES;
/// Each dimension of a query is quantised to this many bits.
const PLANES: usize = 4;
const TOP_LEVEL: f32 = ((1 << PLANES) - 1) as f32;

/// A row, and an estimate of its dot product with the query.
pub type Estimate = (usize, f32);

pub struct Sketches {
    bytes: Vec<u8>,
    rows: usize,
}

fn size(rows: usize) -> usize {
    MEAN_BYTES + rows.div_ceil(LANES) * BLOCK_BYTES
}

fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes))
}

fn bits(values: &[f32], is_set: impl Fn(f32) -> bool) -> u64 {
    values.iter().rev().fold(0, |bits, value| bits << 1 | u64::from(is_set(*value)))
}

impl Sketches {
    /// Makes empty sketches, centred on the mean of the `sample`.
    pub fn new<'v>(rows: usize, sample: impl ExactSizeIterator<Item = &'v [f32]>) -> Self {
        let (mut mean, count) = ([0.0; DIMENSIONS], sample.len() as f32);
        sample.for_each(|vector| mean.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value / count));
        let mut bytes = mean.map(f32::to_le_bytes).concat();
        bytes.resize(size(rows), 0);
        Self { bytes, rows }
    }

    pub fn from_bytes(bytes: Vec<u8>, rows: usize) -> Option<Self> {
        (bytes.len() == size(rows)).then_some(Self { bytes, rows })
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    pub fn set(&mut self, row: usize, vector: &[f32]) {
        let (mean, blocks) = self.bytes.split_at_mut(MEAN_BYTES);
        let rest: Vec<f32> = vector.iter().zip(floats(mean)).map(|(value, mean)| value - mean).collect();
        let (squares, lengths) = rest.iter().fold((0.0, 0.0), |sums, it| (sums.0 + it * it, sums.1 + it.abs()));
        let scale = squares / f32::MIN_POSITIVE.max(lengths);
        let (scales, words) = blocks.as_chunks_mut::<BLOCK_BYTES>().0[row / LANES].split_at_mut(SCALES_BYTES);
        scales.as_chunks_mut().0[row % LANES] = scale.to_le_bytes();
        for (word, values) in rest.chunks(64).enumerate() {
            words.as_chunks_mut().0[word * LANES + row % LANES] = bits(values, |value| value > 0.0).to_le_bytes();
        }
    }

    /// Returns the `count` rows with the best estimates among those that are `wanted`, in no particular order.
    pub fn nearest(&self, vector: &[f32], count: usize, wanted: impl Fn(usize) -> bool) -> Vec<Estimate> {
        let (mean, blocks) = self.bytes.split_at(MEAN_BYTES);
        let (query, mut best, mut floor) = (Query::of(vector), vec![], f32::MIN);
        let mut estimates = [0.0; LANES];
        for (at, block) in blocks.as_chunks().0.iter().enumerate() {
            let mut above = estimate(block, &query, floor, &mut estimates);
            while above != 0 {
                let lane = above.trailing_zeros() as usize;
                let row = at * LANES + lane;
                best.extend((row < self.rows && wanted(row)).then_some((row, estimates[lane])));
                above &= above - 1;
            }
            if best.len() > count.saturating_mul(2) {
                floor = keep_best(&mut best, count);
            }
        }
        keep_best(&mut best, count);
        let common: f32 = floats(mean).zip(vector).map(|(mean, value)| mean * value).sum();
        best.into_iter().map(|(row, estimate)| (row, estimate + common)).collect()
    }
}

/// Keeps the `count` best items, and returns the best score among those that were dropped.
pub fn keep_best<T>(scored: &mut Vec<(T, f32)>, count: usize) -> f32 {
    if scored.len() <= count {
        return f32::MIN;
    }
    let dropped = scored.select_nth_unstable_by(count, |a, b| b.1.total_cmp(&a.1)).1.1;
    scored.truncate(count);
    dropped
}

/// Each dimension is `step` times the sum of ±1, ±2, ±4 and ±8, with the signs in the planes.
struct Query {
    planes: [[u64; PLANES]; WORDS],
    step: f32,
}

impl Query {
    fn of(vector: &[f32]) -> Self {
        let step = vector.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / TOP_LEVEL;
        let level = |value: f32| ((value / step + TOP_LEVEL) / 2.0).round() as u8;
        let mut planes = [[0; PLANES]; WORDS];
        for (word, values) in planes.iter_mut().zip(vector.chunks(64)) {
            *word = std::array::from_fn(|plane| bits(values, |value| level(value) >> plane & 1 == 1));
        }
        Self { planes, step }
    }
}

/// Computes a block's estimates, and returns a mask of those that are above `floor`.
// The compiler vectorises these loops across the lanes only in this order, and with no closure in them.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512vpopcntdq", "x86_64+avx2+popcnt", "x86_64+popcnt"))]
fn estimate(block: &[u8; BLOCK_BYTES], query: &Query, floor: f32, estimates: &mut [f32; LANES]) -> u64 {
    let (scales, words) = block.split_at(SCALES_BYTES);
    let (mut differing, mut above) = ([0u64; LANES], 0);
    for (lanes, planes) in words.as_chunks::<{ 8 * LANES }>().0.iter().zip(&query.planes) {
        for (sum, own) in differing.iter_mut().zip(lanes.as_chunks().0) {
            for (plane, signs) in planes.iter().enumerate() {
                *sum += u64::from((u64::from_le_bytes(*own) ^ signs).count_ones()) << plane;
            }
        }
    }
    for (lane, scale) in scales.as_chunks().0.iter().enumerate() {
        let agreement = TOP_LEVEL * DIMENSIONS as f32 - 2.0 * differing[lane] as i32 as f32;
        estimates[lane] = agreement * query.step * f32::from_le_bytes(*scale);
        above |= u64::from(estimates[lane] > floor) << lane;
    }
    above
}
