//! Tests of what is specific to a folder: its parts and their sketches.

use std::path::PathBuf;

use qdrant_edge::{
    EdgeConfig, EdgeOptimizersConfig, EdgeShard, HnswIndexConfig, PointInsertOperations, PointOperations,
    UpdateOperation,
};
use serde_json::json;
use uuid::Uuid;

use super::part::{Kind, PARTS, Part, SEGMENTS};
use super::sketch::Sketches;
use super::*;
use crate::index::embed::DIMENSIONS;
use crate::index::entry::Entry;
use crate::index::record::Record;
use crate::index::store::interface::{Breadth, DENSE, Filter, StoreQuery, WORDS, Writer};
use crate::index::words;

const SUBJECTS: [&str; 5] = ["stride", "stride rank", "rank of a shape", "padding", "shape stride padding"];

/// Random unit vectors that, like the model's, have a mean far from zero.
fn vectors(seed: u64, count: usize) -> Vec<Vec<f32>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let vector = || {
        let raw: Vec<f32> = (0..DIMENSIONS).map(|at| random.f32() - 0.5 + (at % 3) as f32 * 0.3).collect();
        let length = dot(&raw, &raw).sqrt();
        raw.iter().map(|value| value / length).collect()
    };
    std::iter::repeat_with(vector).take(count).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn record(at: usize, subject: &str) -> Record {
    Record {
        commit: Some(format!("{:016x}{:024}", at + 1, 0)),
        time: Some(at as i64 + 1),
        subject: subject.into(),
        ..Record::default()
    }
}

fn embedded(count: usize) -> Vec<(Record, Vec<f32>)> {
    (0..count).map(|at| record(at, SUBJECTS[at % SUBJECTS.len()])).zip(vectors(1, count)).collect()
}

fn search(folder: &Path, query: &StoreQuery, filter: &Filter, top: usize) -> Vec<(Uuid, f32)> {
    open(folder).unwrap().unwrap().search(query, filter, top).unwrap()
}

fn parts(folder: &Path) -> Vec<Part> {
    current(folder).unwrap().unwrap().parts
}

fn sidecars(folder: &Path) -> Vec<PathBuf> {
    parts(folder)
        .iter()
        .filter(|part| part.kind == Kind::Vectors)
        .map(|part| part.path(folder).join(sidecar::FILE_NAME))
        .collect()
}

#[test]
fn sketches_estimate_products_closely_and_without_bias() {
    let (all, query) = (vectors(2, 1000), &vectors(3, 1)[0]);
    let mut sketches = Sketches::new(all.len(), all.iter().map(Vec::as_slice));
    all.iter().enumerate().for_each(|(row, vector)| sketches.set(row, vector));
    let mut every = sketches.nearest(query, 5000, |_| true);
    assert_eq!(every.len(), all.len(), "a block's spare lanes are no rows");
    let errors: Vec<f32> = every.iter().map(|(row, estimate)| estimate - dot(&all[*row], query)).collect();
    let (bias, spread) = (errors.iter().sum::<f32>() / 1000.0, (dot(&errors, &errors) / 1000.0).sqrt());
    assert!(bias.abs() < 0.005 && spread < 0.03, "{bias} {spread}");

    every.retain(|(row, _)| row % 2 == 1);
    let mut few = sketches.nearest(query, 20, |row| row % 2 == 1);
    [&mut every, &mut few].into_iter().for_each(|found| found.sort_by(|a, b| b.1.total_cmp(&a.1)));
    assert_eq!(few, every[..20]);
}

#[test]
fn the_nearest_are_found_across_parts_and_under_a_filter_that_bars_most() {
    let folder = tempfile::tempdir().unwrap();
    let (store, all) = (create(folder.path(), Precision::Int8).unwrap(), embedded(1501));
    all.chunks(750).for_each(|part| store.add_vectors(part).unwrap());
    // The last vector is alone in its part, so it equals that part's mean.
    for query in [3, 900, 1500].map(|at| &all[at]) {
        let own = Filter { except_commit: query.0.commit.clone(), ..Filter::default() };
        for filter in [Filter::default(), own, Filter { before: Some(6), ..Filter::default() }] {
            let [narrow, exact] = [Breadth::Narrow, Breadth::Exact]
                .map(|it| search(folder.path(), &StoreQuery::Dense(&query.1, it), &filter, 5));
            assert!(narrow.len() == 5 && narrow == exact, "{narrow:?} {exact:?}");
        }
    }
}

#[test]
fn scores_by_words_do_not_depend_on_how_changes_are_divided_into_parts() {
    let folder = tempfile::tempdir().unwrap();
    let store = create(folder.path(), Precision::Int8).unwrap();
    // Each part has other words, and some changes have none.
    for (at, subjects) in [&SUBJECTS[..2], &SUBJECTS[1..], &["", "padding", "dtype"], &[""]].into_iter().enumerate() {
        let records = subjects.iter().cycle().take(7 + 9 * at).enumerate().map(|(own, it)| record(100 * at + own, it));
        store.add(&records.collect::<Vec<_>>()).unwrap();
    }
    let mut ids = vec![];
    let mut visit = |record: Record, _| {
        ids.push(record.id());
        Ok(())
    };
    store.reader().unwrap().for_each(false, false, &mut visit).unwrap();
    assert!(ids.len() == 82 && ids.is_sorted());

    let results = || {
        ["stride", "the rank and stride of padding", "dtype unheard"]
            .map(|query| search(folder.path(), &StoreQuery::Sparse(words::query_terms(query)), &Filter::default(), 100))
    };
    let apart = results();
    store.compact().unwrap();
    assert_eq!(parts(folder.path()).len(), 1);
    for (apart, merged) in apart.iter().zip(results()) {
        // A tiny part keeps its weights in 32 bits, and others in 16.
        let is_in_merged =
            |(id, score): &(Uuid, f32)| merged.iter().any(|it| it.0 == *id && (it.1 - score).abs() < 1e-2);
        assert!(
            !apart.is_empty() && apart.len() == merged.len() && apart.iter().all(is_in_merged),
            "{apart:?} {merged:?}"
        );
    }
}

/// Writes a part as the first release of format 2 did: with an HNSW graph, and with no sidecar file.
fn write_without_sidecar(folder: &Path, kind: Kind, all: &[(Record, Vec<f32>)]) -> Part {
    let config = EdgeConfig {
        hnsw_config: HnswIndexConfig {
            on_disk: Some(true),
            full_scan_threshold: 10,
            ef_construct: 8,
            ..Default::default()
        },
        optimizers: EdgeOptimizersConfig { indexing_threshold: Some(1), ..Default::default() },
        ..kind.config()
    };
    let staging = tempfile::tempdir_in(folder).unwrap();
    let shard = EdgeShard::new(staging.path(), config).unwrap();
    let point = |(record, vector): &(Record, Vec<f32>)| match kind {
        Kind::Text => writer::point(record, WORDS, words::terms(record), json!(record)),
        Kind::Vectors => {
            writer::point(record, DENSE, vector.clone(), json!({"commit": record.commit, "time": record.time}))
        }
    };
    let points = PointInsertOperations::PointsList(all.iter().map(point).collect());
    shard.update(UpdateOperation::PointOperation(PointOperations::UpsertPoints(points))).unwrap();
    shard.optimize().unwrap();
    drop(shard);
    let mut segments = staging.path().join(SEGMENTS).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let segment = segments.find(|it| it.join("id_tracker.mappings").exists()).unwrap();
    let entries: Vec<u8> = all.iter().flat_map(|(record, _)| Entry::of(record).to_bytes()).collect();
    std::fs::write(segment.join("entries"), entries).unwrap();
    let name = segment.file_name().unwrap().to_str().unwrap().parse().unwrap();
    let part = Part { name, kind, fixes: false, points: all.len() };
    std::fs::create_dir_all(folder.join(PARTS)).unwrap();
    std::fs::rename(segment, part.path(folder)).unwrap();
    part
}

#[test]
fn a_folder_with_no_sidecar_files_or_with_broken_ones_answers_as_a_new_one_does() {
    let ([old, new], all) = ([(); 2].map(|()| tempfile::tempdir().unwrap()), embedded(520));
    let (old, new, (earlier, later)) = (old.path(), new.path(), all.split_at(500));
    let listed = [Kind::Text, Kind::Vectors].map(|kind| write_without_sidecar(old, kind, earlier));
    let stored = json!({"version": 2, "model": "all-MiniLM-L6-v2", "precision": "int8", "parts": listed});
    std::fs::write(old.join(MANIFEST_FILE), stored.to_string()).unwrap();
    let add = |folder: &Path, some: &[(Record, Vec<f32>)]| {
        let store = create(folder, Precision::Int8).unwrap();
        store.add(&some.iter().map(|(record, _)| record.clone()).collect::<Vec<_>>()).unwrap();
        store.add_vectors(some).unwrap();
        store
    };
    let agree = || {
        for (query, top) in
            [(StoreQuery::Dense(&all[7].1, Breadth::Wide), 5), (StoreQuery::Sparse(words::query_terms("rank")), 999)]
        {
            let [old, new] = [old, new].map(|folder| search(folder, &query, &Filter::default(), top));
            // A tiny part keeps its weights in 32 bits, and others in 16.
            let is_in_old = |(id, score): &(Uuid, f32)| old.iter().any(|it| it.0 == *id && (it.1 - score).abs() < 1e-3);
            assert!(!new.is_empty() && old.len() == new.len() && new.iter().all(is_in_old));
        }
    };
    add(new, earlier);
    assert!(sidecars(new).iter().all(|file| file.exists()) && !sidecars(old).iter().any(|file| file.exists()));
    agree();

    for file in sidecars(old) {
        let whole = std::fs::read(&file).unwrap();
        std::fs::write(&file, &whole[..whole.len() - 8]).unwrap();
        agree();
        assert_eq!(std::fs::read(&file).unwrap(), whole);
    }

    add(new, later);
    let store = add(old, later);
    agree();
    store.compact().unwrap();
    assert_eq!(parts(old).len(), 2);
    agree();
}

#[test]
fn threads_add_and_merge_at_once_and_an_earlier_reader_keeps_its_parts() {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, records) = (scratch.path(), Vec::from_iter((0..8 * 16).map(|at| record(at, "stride"))));
    let writer = create(folder, Precision::Fp32).unwrap();
    writer.add(&records[..8]).unwrap();
    let earlier = open(folder).unwrap().unwrap();
    std::thread::scope(|scope| {
        for share in records[8..].chunks(40) {
            scope.spawn(|| share.chunks(8).for_each(|some| writer.add(some).unwrap()));
        }
    });
    writer.compact().unwrap();
    drop(writer);
    let ids = Vec::from_iter(records.iter().map(Record::id));
    assert_eq!((parts(folder).len(), earlier.records(&ids, false).unwrap().len()), (1, 8));
    assert_eq!(json!(open(folder).unwrap().unwrap().records(&ids, false).unwrap()), json!(records));
    assert!(!folder.join(PARTS).join(part::STAGING).exists());
}
