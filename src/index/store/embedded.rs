//! Qdrant's engine in this process, on a folder.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use qdrant_edge::{
    CountRequest, Distance, EdgeConfigBuilder, EdgeShard, EdgeVectorParamsBuilder, NamedQuery, PointId,
    PointInsertOperations, PointOperations, PointStruct, QueryEnum, QueryRequest, ScoringQuery, ScrollRequest,
    UpdateOperation, Vectors, WalOptions, WithPayloadInterface, WithVector,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{FORMAT_VERSION, Filter, PAGE, Store, VECTOR};
use crate::error::{Error, Explain, Result};
use crate::index::embed::DIMENSIONS;
use crate::index::record::Record;
use crate::index::setup::model;

const STAMP: &str = "format.json";
const LOCK: &str = "lock";
const SHARD: &str = "changes";
const LOCK_WAIT: Duration = Duration::from_secs(20);
const REBUILD: &str = "check the disk; if the index is damaged, delete its folder and build it again";

#[derive(Serialize, Deserialize)]
struct Stamp {
    version: u32,
    #[serde(default)]
    model: String,
}

pub struct Embedded {
    shard: EdgeShard,
    folder: PathBuf,
    /// Dropped after the shard, which only one process can have open.
    _lock: File,
}

fn lock(folder: &Path) -> Result<File> {
    let file = File::create(folder.join(LOCK))
        .explain(format_args!("cannot lock the index at {}", folder.display()), "check that it can be written")?;
    let started = Instant::now();
    while file.try_lock().is_err() {
        if started.elapsed() > LOCK_WAIT {
            return Err(Error::new(
                format!("another process is using the index at {}", folder.display()),
                "wait for its build to end",
            ));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(file)
}

impl Embedded {
    pub fn open(folder: &Path) -> Result<Option<Self>> {
        folder.join(STAMP).exists().then(|| Self::load(folder, lock(folder)?)).transpose()
    }

    pub fn create(folder: &Path) -> Result<Self> {
        let (failed, remedy) = (
            format!("cannot create an index at {}", folder.display()),
            "give --index an empty folder that can be written",
        );
        std::fs::create_dir_all(folder).explain(&failed, remedy)?;
        if !folder.join(LOCK).exists()
            && !folder.join(STAMP).exists()
            && folder.read_dir().explain(&failed, remedy)?.next().is_some()
        {
            return Err(Error::new(format!("{failed}: the folder holds other files"), remedy));
        }
        let lock = lock(folder)?;
        if !folder.join(STAMP).exists() {
            // The stamp is written last, so a shard without one is left from a run that was killed.
            let shard = folder.join(SHARD);
            let _ = std::fs::remove_dir_all(&shard);
            std::fs::create_dir(&shard).explain(&failed, remedy)?;
            let vectors = EdgeVectorParamsBuilder::new(DIMENSIONS, Distance::Cosine).build();
            let log = WalOptions { segment_capacity: 4 << 20, ..WalOptions::default() };
            drop(
                EdgeShard::new(&shard, EdgeConfigBuilder::new().vector(VECTOR, vectors).wal_options(log).build())
                    .explain(&failed, remedy)?,
            );
            let (stamp, staged) =
                (json!(Stamp { version: FORMAT_VERSION, model: model::NAME.into() }), folder.join("format.new"));
            std::fs::write(&staged, stamp.to_string())
                .and_then(|()| std::fs::rename(staged, folder.join(STAMP)))
                .explain(&failed, remedy)?;
        }
        Self::load(folder, lock)
    }

    fn load(folder: &Path, lock: File) -> Result<Self> {
        let failed = format!("cannot open the index at {}", folder.display());
        let stamp: Stamp = serde_json::from_slice(&std::fs::read(folder.join(STAMP)).explain(&failed, REBUILD)?)
            .explain(&failed, REBUILD)?;
        if stamp.version != FORMAT_VERSION || stamp.model != model::NAME {
            let cause = format!(
                "{failed}: it has format {} and model `{}`, and this release reads format {FORMAT_VERSION}",
                stamp.version, stamp.model
            );
            return Err(Error::new(cause, "upgrade tensorguard, or give another --index"));
        }
        Ok(Self {
            shard: EdgeShard::load(&folder.join(SHARD), None).explain(&failed, REBUILD)?,
            folder: folder.to_owned(),
            _lock: lock,
        })
    }

    fn checked<T>(&self, result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
        result.explain(format_args!("the index at {} failed", self.folder.display()), REBUILD)
    }

    fn conditions(&self, filter: &Filter) -> Result<Option<qdrant_edge::Filter>> {
        let must: Vec<_> = filter.flags().map(|flag| json!({"key": flag, "match": {"value": true}})).collect();
        let own = filter.except_commit.iter().map(|commit| json!({"key": "commit", "match": {"value": commit}}));
        // Said this way round, so that the examples, which have no time, pass.
        let must_not: Vec<_> =
            own.chain(filter.before.map(|time| json!({"key": "time", "range": {"gte": time}}))).collect();
        self.checked(serde_json::from_value(json!({"must": must, "must_not": must_not}))).map(Some)
    }
}

impl Store for Embedded {
    fn add(&self, records: Vec<(Record, Vec<f32>)>) -> Result<()> {
        let point = |(record, vector): (Record, Vec<f32>)| {
            PointStruct::new(PointId::Uuid(record.id()), Vectors::new_named([(VECTOR, vector)]), json!(record)).into()
        };
        let points = PointInsertOperations::PointsList(records.into_iter().map(point).collect());
        self.checked(self.shard.update(UpdateOperation::PointOperation(PointOperations::UpsertPoints(points))))?;
        self.shard.flush();
        Ok(())
    }

    fn known(&self, ids: &[Uuid]) -> Result<Vec<Uuid>> {
        let ids: Vec<PointId> = ids.iter().copied().map(PointId::Uuid).collect();
        let found = self.checked(self.shard.retrieve(
            &ids,
            Some(WithPayloadInterface::Bool(false)),
            Some(WithVector::Bool(false)),
        ))?;
        Ok(found
            .into_iter()
            .filter_map(|record| if let PointId::Uuid(id) = record.id { Some(id) } else { None })
            .collect())
    }

    fn search(&self, vector: Vec<f32>, filter: &Filter, top: usize) -> Result<Vec<(Record, f32)>> {
        let nearest = QueryEnum::Nearest(NamedQuery { query: vector.into(), using: Some(VECTOR.into()) });
        let points = self.checked(self.shard.query(QueryRequest {
            prefetches: vec![],
            query: Some(ScoringQuery::Vector(nearest)),
            filter: self.conditions(filter)?,
            score_threshold: None,
            limit: top,
            offset: 0,
            params: None,
            with_vector: WithVector::Bool(false),
            with_payload: WithPayloadInterface::Bool(true),
        }))?;
        points
            .into_iter()
            .map(|point| Ok((self.checked(serde_json::from_value(json!(point.payload)))?, point.score)))
            .collect()
    }

    fn for_each(&self, filter: &Filter, visit: &mut dyn FnMut(Record)) -> Result<()> {
        let mut request =
            ScrollRequest { limit: Some(PAGE), filter: self.conditions(filter)?, ..ScrollRequest::default() };
        loop {
            let (points, next) = self.checked(self.shard.scroll(request.clone()))?;
            for point in points {
                visit(self.checked(serde_json::from_value(json!(point.payload)))?);
            }
            let Some(next) = next else { return Ok(()) };
            request.offset = Some(next);
        }
    }

    fn count(&self, filter: &Filter) -> Result<usize> {
        self.checked(self.shard.count(CountRequest { filter: self.conditions(filter)?, exact: true }))
    }
}
