//! Compares our sketches with Qdrant's own quantisation, and IDF over the whole index with IDF within each part.
//!
//! `docs/index-benchmarks.md` has the command and the results. Times are of the processor, over all threads, so that
//! a busy machine does not distort them. They are read from `/proc`, so this runs only on Linux.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use qdrant_edge::{
    EdgeConfig, EdgeShard, NamedQuery, QuantizationSearchParams, QueryEnum, SearchParams, SearchRequest, VectorInternal,
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::part::{Kind, Part};
use super::seal::{config, stage_points, write_part};
use super::view::{View, uuid_of};
use super::{create, current, open, sidecar, writer};
use crate::index::embed::Embedder;
use crate::index::entry::Entry;
use crate::index::record::Record;
use crate::index::store::interface::{Breadth, DENSE, Filter, Reader, StoreQuery, WORDS, Writer};
use crate::index::{Precision, words};

const TOP: usize = 10;
const DEFAULT_POINTS: usize = 1 << 17;
/// Changes of about the same age go into one part, as they do in a build.
const CHANGES_PER_TEXT_PART: usize = 1 << 14;
/// Scores this close are a tie, and either result is correct.
const TIE: f32 = 1e-4;

type Scored = Vec<(Uuid, f32)>;
type Embedded = (Record, Vec<f32>);

fn cpu_ms() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let user_and_system = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    user_and_system.map(|ticks| 10.0 * ticks.parse::<f64>().unwrap()).sum()
}

/// Returns the result of `work` and its mean time. The clock is coarse, so quick work is repeated.
fn timed<T>(mut work: impl FnMut() -> T) -> (T, f64) {
    let (started, mut runs) = (cpu_ms(), 0.0);
    loop {
        let result = work();
        runs += 1.0;
        if cpu_ms() - started >= 500.0 {
            return (result, (cpu_ms() - started) / runs);
        }
    }
}

fn disk_mb(path: &Path) -> f64 {
    let children = path.read_dir().into_iter().flatten().map(|entry| disk_mb(&entry.unwrap().path()));
    path.metadata().unwrap().blocks() as f64 * 512e-6 + children.sum::<f64>()
}

fn parts(folder: &Path) -> Vec<Part> {
    current(folder).unwrap().unwrap().parts
}

fn engine_search(shard: &EdgeShard, name: &str, query: VectorInternal, params: Option<SearchParams>) -> Scored {
    let request = SearchRequest {
        query: QueryEnum::Nearest(NamedQuery { query, using: Some(name.into()) }),
        filter: None,
        params,
        limit: TOP,
        offset: 0,
        with_payload: None,
        with_vector: None,
        score_threshold: None,
    };
    shard.search(request).unwrap().iter().map(|point| (uuid_of(point.id).unwrap(), point.score)).collect()
}

/// Prints a row. `correct` has, for each query, every id that may be among the exact top results.
fn measure<Q, I>(
    name: &str,
    (queries, correct): (&[Q], &[Vec<Uuid>]),
    open: impl Fn() -> I,
    search: impl Fn(&I, &Q) -> Scored,
) {
    let (index, open_ms) = timed(|| {
        let index = open();
        search(&index, &queries[0]);
        index
    });
    let search_all = || queries.iter().map(|query| search(&index, query)).collect::<Vec<_>>();
    // The first pass brings the index's pages into this process.
    search_all();
    let (found, all_ms) = timed(search_all);
    let hits = found.iter().zip(correct).map(|(found, ids)| found.iter().filter(|hit| ids.contains(&hit.0)).count());
    let recall =
        100.0 * hits.sum::<usize>() as f64 / correct.iter().map(|ids| ids.len().min(TOP)).sum::<usize>() as f64;
    let query_ms = all_ms / queries.len() as f64;
    println!("  {name:36} query {query_ms:6.2} ms   recall {recall:5.1}%   open and first query {open_ms:5.0} ms");
}

fn correct_ids(store: &dyn Reader, query: &StoreQuery) -> Vec<Uuid> {
    let best = store.search(query, &Filter::default(), 20 * TOP).unwrap();
    let least = best.iter().take(TOP).next_back().map_or(0.0, |hit| hit.1 - TIE);
    best.into_iter().filter(|hit| hit.1 >= least).map(|hit| hit.0).collect()
}

/// The real vectors, then copies of them that are each mixed with another and with noise, as in `bench/scale.py`.
fn grown(real: &[Vec<f32>], count: usize) -> Vec<Embedded> {
    let mut random = fastrand::Rng::with_seed(0);
    let mixed = || {
        let [own, other] = [(); 2].map(|()| &real[random.usize(..real.len())]);
        // The noise has a standard deviation of 0.02.
        let raw: Vec<f32> = own.iter().zip(other).map(|(a, b)| a + 0.5 * b + 0.07 * (random.f32() - 0.5)).collect();
        let length = raw.iter().map(|value| value * value).sum::<f32>().sqrt();
        raw.iter().map(|value| value / length).collect()
    };
    let record = |at| Record { commit: Some(format!("{at:040x}")), time: Some(1), ..Record::default() };
    (0..count).map(record).zip(real.iter().cloned().chain(std::iter::repeat_with(mixed))).collect()
}

/// Seals a part as the store does, but with `config`. Prints the cost, less that of the sketches unless they are used.
fn seal_vectors(name: &str, folder: &Path, config: &EdgeConfig, all: &[Embedded]) -> Part {
    let entries: Vec<Entry> = all.iter().map(|(record, _)| Entry::of(record)).collect();
    let point = |(record, vector): &Embedded| {
        writer::point(record, DENSE, vector.clone(), json!({"commit": record.commit, "time": record.time}))
    };
    let stage = |staging: &Path| stage_points(staging, Kind::Vectors, config, all, point);
    let (part, mut ms) =
        timed(|| write_part(folder, Kind::Vectors, false, config, &entries, stage).unwrap().move_into(folder).unwrap());
    if config.quantization_config.is_some() {
        let view = View::of(folder, Kind::Vectors, std::slice::from_ref(&part)).unwrap();
        ms -= timed(|| sidecar::sketches(&view.shard, &entries).unwrap()).1;
        std::fs::remove_file(part.path(folder).join(sidecar::FILE_NAME)).unwrap();
    }
    println!("{name}: sealed in {:.1} s, {:.1} MB", ms / 1e3, disk_mb(&part.path(folder)));
    part
}

fn compare_vectors(all: &[Embedded], queries: &[Vec<f32>]) {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    let mut manifest = create(folder, Precision::Int8).map(|_| current(folder)).unwrap().unwrap().unwrap();
    manifest.parts.push(seal_vectors("sketches", folder, &config(Kind::Vectors), all));
    manifest.write(folder, super::MANIFEST_FILE).unwrap();
    let open_ours = || open(folder).unwrap().unwrap();
    let store = open_ours();
    let correct: Vec<_> =
        queries.iter().map(|it| correct_ids(&*store, &StoreQuery::Dense(it, Breadth::Exact))).collect();
    for (name, breadth) in [("shortlist by sketches", Breadth::Wide), ("exact search", Breadth::Exact)] {
        measure(name, (queries, &correct), open_ours, |store, query| {
            store.search(&StoreQuery::Dense(query, breadth), &Filter::default(), TOP).unwrap()
        });
    }

    let binary = json!({"binary": {"query_encoding": "scalar8bits"}});
    for (name, quantisation, graph_links) in [
        ("binary", json!({"binary": {}}), 0),
        ("binary, 8-bit query", binary.clone(), 0),
        ("TurboQuant, 1 bit", json!({"turbo": {"bits": "bits1"}}), 0),
        ("binary, 8-bit query, HNSW", binary, 16),
    ] {
        let mut config = config(Kind::Vectors);
        config.quantization_config = Some(serde_json::from_value(quantisation).unwrap());
        config.hnsw_config.m = graph_links;
        let part = [seal_vectors(name, folder, &config, all)];
        // Our shortlist has 400 vectors in a part of up to 160,000.
        for rescored in [400, 1600] {
            let oversampling = Some((rescored / TOP) as f64);
            let quantization = Some(QuantizationSearchParams { ignore: false, rescore: Some(true), oversampling });
            let params = SearchParams { quantization, ..SearchParams::default() };
            let open = || View::of(folder, Kind::Vectors, &part).map(Unflushed::new).unwrap();
            measure(&format!("{rescored} rescored"), (queries, &correct), open, |view, query| {
                engine_search(view.shard(), DENSE, query.clone().into(), Some(params))
            });
        }
    }
}

fn compare_text(records: &[Record], queries: &[String]) {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    let store = create(folder, Precision::Int8).unwrap();
    records.chunks(CHANGES_PER_TEXT_PART).for_each(|chunk| store.add(chunk).unwrap());
    let parts = parts(folder);
    println!("{} changes in {} text parts", records.len(), parts.len());
    let view = |parts: &[Part]| View::of(folder, Kind::Text, parts).map(Unflushed::new).unwrap();
    let each_view = || parts.chunks(1).map(view).collect::<Vec<_>>();
    let (store, terms) = (store.reader().unwrap(), Vec::from_iter(queries.iter().map(|it| words::query_terms(it))));
    let correct: Vec<_> = terms.iter().map(|terms| correct_ids(&*store, &StoreQuery::Sparse(terms.clone()))).collect();
    let task = (&terms[..], &correct[..]);
    let search = |view: &Unflushed, terms: &qdrant_edge::SparseVector| {
        engine_search(view.shard(), WORDS, VectorInternal::Sparse(terms.clone()), None)
    };
    measure("Qdrant's IDF, one shard", task, || view(&parts), search);
    measure("Qdrant's IDF, a shard for each part", task, each_view, |views, terms| {
        let mut found: Scored = views.iter().flat_map(|view| search(view, terms)).collect();
        super::sketch::keep_best(&mut found, TOP);
        found
    });
}

/// A view that is closed as a reader closes it.
struct Unflushed(Option<View>);

impl Unflushed {
    fn new(view: View) -> Self {
        Self(Some(view))
    }

    fn shard(&self) -> &EdgeShard {
        &self.0.as_ref().unwrap().shard
    }
}

impl Drop for Unflushed {
    fn drop(&mut self) {
        self.0.take().unwrap().close_without_flush();
    }
}

#[test]
#[ignore = "a benchmark, which needs a release build and a real index"]
fn against_qdrant() {
    let source = std::env::var("BENCH_INDEX").expect("set BENCH_INDEX to the folder of an index");
    let points = std::env::var("BENCH_POINTS").map_or(DEFAULT_POINTS, |count| count.parse().unwrap());
    let (source, mut records, mut real) = (open(Path::new(&source)).unwrap().unwrap(), vec![], vec![]);
    let mut collect = |record, vector: Option<Vec<f32>>| {
        records.push(record);
        real.extend(vector);
        Ok(())
    };
    source.for_each(false, true, &mut collect).unwrap();
    records.sort_by_key(|record| record.time);
    let summary = |line| serde_json::from_str::<Value>(line).unwrap()["summary"].as_str().unwrap().to_owned();
    let queries: Vec<String> = include_str!("../../../../eval/fix-pairs.jsonl").lines().map(summary).collect();
    let texts: Vec<String> = queries.iter().map(|query| words::query_text(query)).collect();
    let vectors = Embedder::load(source.precision()).unwrap().embed(&texts).unwrap();

    println!("{} queries; {points} vectors, of which {} are real", queries.len(), real.len().min(points));
    compare_vectors(&grown(&real, points), &vectors);
    compare_text(&records, &queries);
}
