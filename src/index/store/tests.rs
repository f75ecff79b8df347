//! One suite for every store: a folder, the loopback stand-in, and the server at `QDRANT_URL` if that is set.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use qdrant_client::qdrant::{self, CreateCollectionBuilder, UpsertPointsBuilder, VectorParamsBuilder};
use serde_json::json;
use tonic::Status;
use uuid::Uuid;

use super::Breadth::{Exact, Narrow, Wide};
use super::interface::PAGE;
use super::loopback::Loopback;
use super::*;
use crate::index::embed::DIMENSIONS;
use crate::index::entry::Entry;
use crate::index::record::Record;
use crate::index::{Precision, Retriever, transfer, words};

fn axis(at: usize) -> Vec<f32> {
    (0..DIMENSIONS).map(|own| f32::from(own == at)).collect()
}

fn record(commit: u8, path: &str, subject: &str) -> Record {
    let is_fix = subject.starts_with("Fix");
    Record {
        source: "r".into(),
        commit: Some(format!("{commit:02x}").repeat(20)),
        time: Some(commit.into()),
        path: path.into(),
        subject: subject.into(),
        diff: "+é\n".into(),
        checker_fix: is_fix,
        checker_related: is_fix,
        first_of_commit: path == "a.cc",
        ..Record::default()
    }
}

fn three() -> [Record; 3] {
    [record(1, "a.cc", "Fix a zero stride"), record(1, "b.cc", "Describe strides"), record(2, "a.cc", "Fix the rank")]
}

fn create(address: &Address) -> Box<dyn Writer> {
    address.create(Precision::Int8, Layout::default()).unwrap()
}

fn content(address: &Address) -> Vec<(serde_json::Value, Option<Vec<f32>>)> {
    let mut all = vec![];
    let mut visit = |record, vector| {
        all.push((json!(record), vector));
        Ok(())
    };
    address.open_built().unwrap().for_each(false, true, &mut visit).unwrap();
    all
}

fn with_client(url: &str, work: impl AsyncFnOnce(qdrant_client::Qdrant)) {
    let config =
        qdrant_client::Qdrant::from_url(url).api_key(std::env::var("QDRANT_API_KEY").ok()).skip_compatibility_check();
    tokio::runtime::Runtime::new().unwrap().block_on(async { work(config.build().unwrap()).await });
}

/// Each run has collections of its own, so a real server's index is left alone.
fn on_each_store(test: impl Fn(&Address)) {
    let folder = tempfile::tempdir().unwrap();
    test(&Address::Folder(folder.path().join("index")));
    for url in [Loopback::default().serve()].into_iter().chain(std::env::var("QDRANT_URL")) {
        let prefix = format!("tensorguard_test_{}", fastrand::u64(..));
        test(&Address::Server(format!("{url}#{prefix}")));
        with_client(&url, async |client| {
            for version in 1..=FORMAT_VERSION {
                client.delete_collection(format!("{prefix}_v{version}")).await.unwrap();
            }
        });
    }
}

#[test]
fn a_store_answers_at_every_stage() {
    on_each_store(|address| {
        assert!(address.open().unwrap().is_none());
        let (records, store) = (three(), create(address));
        assert!(address.open_built().unwrap().is_empty().unwrap());
        let found = |query: StoreQuery, filter: Filter| {
            let hits = address.open_built().unwrap().search(&query, &filter, 5).unwrap();
            hits.iter().map(|(id, _)| records.iter().position(|record| record.id() == *id).unwrap()).collect::<Vec<_>>()
        };
        let by_words = |text| StoreQuery::Sparse(words::query_terms(text));
        let (all, fixes) = (Filter::default, || Filter { fixes_only: true, ..Filter::default() });

        store.add(&records).unwrap();
        assert_eq!(found(by_words("strides of zero"), all()), [0, 1]);
        assert_eq!(found(by_words("strides of zero"), fixes()), [0]);
        assert_eq!(
            found(by_words("stride"), Filter { among: Some(vec![records[1].id(), records[2].id()]), ..all() }),
            [1]
        );
        assert!(found(StoreQuery::Dense(&axis(0), Wide), all()).is_empty());

        store.add_vectors(&[(records[0].clone(), axis(0))]).unwrap();
        let reader = address.open_built().unwrap();
        let counts = Counts {
            changes: 3,
            commits: 2,
            checker_fixes: 2,
            checker_related: 2,
            embedded: 1,
            checker_related_embedded: 1,
        };
        assert_eq!(reader.counts().unwrap(), counts);
        let entries = reader.entries().unwrap();
        assert!(entries.len() == 3 && entries.contains(&Entry::of(&records[1])));
        assert!(entries.contains(&Entry { is_embedded: true, ..Entry::of(&records[0]) }));

        store.add_vectors(&[(records[1].clone(), axis(1)), (records[2].clone(), axis(2))]).unwrap();
        store.compact().unwrap();
        let query: Vec<f32> = (0..DIMENSIONS).map(|at| [0.48, 0.64, 0.6].get(at).copied().unwrap_or(0.0)).collect();
        assert_eq!(
            [Narrow, Wide, Exact].map(|breadth| found(StoreQuery::Dense(&query, breadth), all())),
            [[1, 2, 0]; 3]
        );
        assert_eq!(
            found(StoreQuery::Dense(&query, Wide), Filter { except_commit: records[2].commit.clone(), ..fixes() }),
            [0]
        );
        assert_eq!(found(StoreQuery::Dense(&query, Wide), Filter { before: Some(2), ..all() }), [1, 0]);
        assert_eq!(found(by_words("fix"), Filter { before: Some(2), ..all() }), [0]);
        assert_eq!(found(by_words("rank"), all()), [2], "a vector leaves the words in place");
        // This reader was opened before the parts were merged.
        assert_eq!(json!(reader.records(&[records[2].id(), Uuid::nil()], true).unwrap()), json!([records[2]]));
        assert_eq!(reader.search(&StoreQuery::Dense(&axis(0), Wide), &all(), 1).unwrap(), [(records[0].id(), 1.0)]);

        drop(store);
        let refusal = address.create(Precision::Fp32, Layout::default()).err().unwrap();
        assert!(refusal.cause.contains("in int8, not fp32"), "{refusal}");
    });
}

#[test]
fn a_store_can_be_used_and_dropped_inside_a_runtime() {
    let diff = "@@ -1,3 +1,4 @@\n {\n+  CHECK(step > 0);\n   const int64_t windows = width / step;\n   return windows + padding;\n";
    on_each_store(|address| {
        // It has one thread, so this would also hang if the store needed the caller's runtime to make progress.
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            create(address).add(&[Record { diff: diff.into(), ..record(1, "a.cc", "Fix a zero step") }]).unwrap();
            let fixes = Retriever::new(Some(&address.to_string())).known_fixes().unwrap();
            let copy = "const int64_t windows = width / step;\nreturn windows + padding;\n";
            assert_eq!(
                fixes.found_in(copy).map(|(_, check, _)| check.trim()).collect::<Vec<_>>(),
                ["CHECK(step > 0);"]
            );
        });
    });
}

#[test]
fn an_export_carries_more_than_a_page_or_a_message_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (source, file) = (Address::Folder(folder.path().join("source")), folder.path().join("changes.jsonl"));
    let long = |at: usize| Record { diff: "+1".repeat(2500), ..record(1, &format!("{at}.cc"), "Add") };
    let fill = |visit: &mut Visit| {
        (0..PAGE + 50).try_for_each(|at| visit(long(at), (at % 9 > 0).then(|| axis(at % DIMENSIONS))))
    };
    add_missing(&*create(&source), fill).unwrap();
    assert_eq!(transfer::export(&source, &file).unwrap(), PAGE + 50);
    on_each_store(|address| {
        let added = [(); 2].map(|()| transfer::import(&file, address, Layout::default()).unwrap().added);
        assert_eq!(added, [PAGE + 50, 0]);
        assert!(content(address) == content(&source));
    });
}

#[test]
fn an_index_of_format_1_opens_whole() {
    let payload = json!({"source": "r", "commit": "ab".repeat(20), "time": 7, "path": "op.cc", "subject": "Check the stride",
        "diff": "@@ -1 +1 @@\n+  TORCH_CHECK(stride > 0);\n", "checker_fix": true, "first_of_commit": true});
    let id = serde_json::from_value::<Record>(payload.clone()).unwrap().id();
    on_each_store(|address| {
        match address {
            Address::Folder(path) => folder::write_format1(path, vec![(id, payload.clone(), axis(3))]),
            Address::Server(url) => with_client(url.split('#').next().unwrap(), async |client| {
                let (name, mut vectors) =
                    (format!("{}_v1", url.rsplit('#').next().unwrap()), qdrant::VectorsConfigBuilder::default());
                vectors.add_named_vector_params("dense", VectorParamsBuilder::new(384, qdrant::Distance::Cosine));
                client.create_collection(CreateCollectionBuilder::new(&name).vectors_config(vectors)).await.unwrap();
                let vectors = qdrant::NamedVectors::default().add_vector("dense", axis(3));
                let point = qdrant::PointStruct::new(
                    id.to_string(),
                    vectors,
                    qdrant_client::Payload::try_from(payload.clone()).unwrap(),
                );
                client.upsert_points(UpsertPointsBuilder::new(&name, vec![point]).wait(true)).await.unwrap();
            }),
        }
        let is_whole = || {
            let [(record, vector)] = &content(address)[..] else { panic!("there is one point") };
            assert!(
                payload.as_object().unwrap().iter().all(|(field, value)| record[field] == *value)
                    && *vector == Some(axis(3))
            );
            let store = address.open_built().unwrap();
            assert_eq!(store.search(&StoreQuery::Dense(&axis(3), Wide), &Filter::default(), 1).unwrap(), [(id, 1.0)]);
            assert_eq!((store.precision(), store.counts().unwrap().checker_related_embedded), (Precision::Fp32, 1));
        };
        is_whole();
        assert!(address.create(Precision::Int8, Layout::default()).is_err());
        let store = address.create(Precision::Fp32, Layout::default()).unwrap().reader().unwrap();
        is_whole();
        assert_eq!(
            store.search(&StoreQuery::Sparse(words::query_terms("stride")), &Filter::default(), 5).unwrap().len(),
            1
        );
    });
}

#[test]
fn a_busy_server_is_tried_again_and_a_commit_is_never_marked_before_it_is_whole() {
    let server = Loopback::default();
    let store = create(&Address::Server(server.serve()));
    let busy = [Status::unavailable("restarting"), Status::resource_exhausted("busy")].map(Err);
    *server.faults.lock().unwrap() = [Err(Status::unauthenticated("no key")), Ok(())].into_iter().chain(busy).collect();
    assert!(store.add(&three()).unwrap_err().remedy.contains("QDRANT_API_KEY"));
    assert_eq!(store.reader().unwrap().entries().unwrap(), [Entry::of(&three()[1])]);
}

#[test]
fn an_update_that_the_server_did_not_wait_for_is_sent_again_or_is_an_error() {
    let server = Loopback::default();
    let store = create(&Address::Server(server.serve()));
    server.late_updates.store(2, Ordering::SeqCst);
    store.add(&three()).unwrap();
    server.late_updates.store(100, Ordering::SeqCst);
    assert!(store.add_vectors(&[(three()[0].clone(), axis(0))]).unwrap_err().cause.contains("did not apply"));
    assert_eq!(store.reader().unwrap().counts().map(|counts| (counts.changes, counts.embedded)).unwrap(), (3, 0));
}

#[test]
fn a_review_gives_up_on_a_hung_server_and_asks_it_no_more() {
    let asked = Arc::new(AtomicUsize::new(0));
    let address = Address::Server(Loopback { hung_scrolls: Some(asked.clone()), ..Loopback::default() }.serve());
    create(&address);
    let store = address.open_optional().unwrap().unwrap();
    for _ in 0..2 {
        assert!(store.is_empty().unwrap_err().cause.contains("no answer in 5 s"));
    }
    assert_eq!(asked.load(Ordering::SeqCst), 1);

    // This one accepts connections, and never speaks.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let retriever = Retriever::optional(Some(&format!("http://{}", silent.local_addr().unwrap())));
    assert!(retriever.known_fixes().err().unwrap().cause.contains("no answer in 5 s"));
}

#[test]
fn a_server_in_strict_mode_gives_the_same_answers() {
    let terms = [(interface::WORDS.to_owned(), qdrant::StrictModeSparse { max_length: Some(8) })].into();
    let strict = qdrant::StrictModeConfig {
        enabled: Some(true),
        max_query_limit: Some(4),
        upsert_max_batchsize: Some(3),
        condition_max_size: Some(5),
        read_rate_limit: Some(6),
        max_payload_index_count: Some(5),
        search_max_hnsw_ef: Some(64),
        search_allow_exact: Some(false),
        sparse_config: Some(qdrant::StrictModeSparseConfig { sparse_config: terms }),
        ..Default::default()
    };
    let wordy = |at| Record {
        diff: "+ rank axis stride window padding groups channels depth height width\n".into(),
        ..record(at, "a.cc", "Fix")
    };
    let records: Vec<Record> = (0..11).map(wordy).collect();
    let listed_ids = &Vec::from_iter(records[..9].iter().map(Record::id));
    let answers = |strict| {
        let address = Address::Server(Loopback { strict, ..Loopback::default() }.serve());
        add_missing(&*create(&address), |visit| (0..11).try_for_each(|at| visit(records[at].clone(), Some(axis(at)))))
            .unwrap();
        let (store, query) = (create(&address).reader().unwrap(), Vec::from_iter((0..DIMENSIONS).map(|at| at as f32)));
        let listed = Filter { among: Some(listed_ids.to_vec()), ..Filter::default() };
        let found = [(Wide, Filter::default()), (Exact, listed)]
            .map(|(breadth, filter)| store.search(&StoreQuery::Dense(&query, breadth), &filter, 7).unwrap());
        assert!(found.iter().all(|found| found.len() == 7));
        let fetched = store.records(listed_ids, false).unwrap();
        (found, json!(fetched), store.counts().unwrap(), content(&address))
    };
    let unlimited = answers(Default::default());
    assert!(answers(strict.clone()) == unlimited);
    assert!(answers(qdrant::StrictModeConfig { write_rate_limit: Some(2), ..strict }) == unlimited);
}

#[test]
fn a_limit_that_cannot_be_kept_is_named() {
    let strict =
        qdrant::StrictModeConfig { enabled: Some(true), max_payload_index_count: Some(4), ..Default::default() };
    let address = Address::Server(Loopback { strict, ..Loopback::default() }.serve());
    let error = address.create(Precision::Int8, Layout::default()).err().unwrap();
    assert!(error.cause.contains("payload indexes") && error.remedy.contains("strict_mode_config"), "{error}");
}

#[test]
fn workers_that_start_together_share_one_collection_of_the_layout_asked() {
    let server = Loopback::default();
    let url = server.serve();
    server::create(&url, Precision::Int8, Layout { shards: Some(6), replicas: Some(2) })
        .unwrap()
        .add(&three())
        .unwrap();
    // The second worker looks for the collection before the first has created it.
    server.hides_collections_once.store(true, Ordering::SeqCst);
    assert_eq!(server::create(&url, Precision::Int8, Layout::default()).unwrap().counts().unwrap().changes, 3);
    let settings = &server.collections.lock().unwrap()["tensorguard_v2"].settings;
    assert_eq!((settings.shard_number, settings.replication_factor), (Some(6), Some(2)));
}

#[test]
fn a_folder_that_lost_a_file_is_an_error_and_not_a_smaller_index() {
    for lost in ["entries", "version.info", "segment.json"] {
        let folder = tempfile::tempdir().unwrap();
        let address = Address::Folder(folder.path().to_owned());
        create(&address).add(&three()[..1]).unwrap();
        let part = folder.path().join("parts").read_dir().unwrap().next().unwrap().unwrap().path();
        std::fs::remove_file(part.join(lost)).unwrap();
        let outcome = address.open_built().and_then(|store| store.records(&[three()[0].id()], false));
        assert!(outcome.unwrap_err().remedy.contains("damaged"), "{lost}");
    }
}

#[test]
fn a_file_that_is_cut_short_is_named() {
    for file in ["vector_storage-dense/matrix.dat", "payload_storage/page_0.dat", "lengths.1"] {
        let folder = tempfile::tempdir().unwrap();
        let address = Address::Folder(folder.path().to_owned());
        add_missing(&*create(&address), |visit| three().into_iter().try_for_each(|it| visit(it, Some(axis(0)))))
            .unwrap();
        let paths = folder.path().join("parts").read_dir().unwrap().map(|part| part.unwrap().path().join(file));
        for path in paths.filter(|path| path.exists()) {
            std::fs::File::options().write(true).open(path).unwrap().set_len(8).unwrap();
        }
        let error = address.open_built().unwrap().for_each(false, true, &mut |_, _| Ok(())).unwrap_err();
        assert!(error.cause.contains(file) && error.remedy.contains("damaged"), "{error}");
    }
}

#[test]
fn text_in_pieces_is_sealed_whole_even_where_the_last_is_tiny() {
    let folder = tempfile::tempdir().unwrap();
    let store = create(&Address::Folder(folder.path().to_owned()));
    let records: Vec<Record> = (0..4097).map(|at| record(1, &format!("{at}.cc"), "Add")).collect();
    store.add(&records).unwrap();
    let found = store
        .reader()
        .unwrap()
        .search(&StoreQuery::Sparse(words::query_terms("add")), &Filter::default(), 5000)
        .unwrap();
    assert_eq!(found.len(), records.len());
}
