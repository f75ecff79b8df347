//! A Qdrant server, over gRPC.

use std::time::Duration;

use qdrant_client::qdrant::point_id::PointIdOptions;
use qdrant_client::qdrant::{
    self, Condition, CountPointsBuilder, CreateCollectionBuilder, Distance, GetPointsBuilder, NamedVectors, PointId,
    PointStruct, QueryPointsBuilder, ScrollPointsBuilder, UpsertPointsBuilder, VectorParamsBuilder,
    VectorsConfigBuilder,
};
use qdrant_client::{Payload, Qdrant, QdrantError};
use uuid::Uuid;

use super::{FORMAT_VERSION, Filter, PAGE, Store, VECTOR};
use crate::error::{Explain, Result};
use crate::index::embed::DIMENSIONS;
use crate::index::record::Record;

const REMEDY: &str = "check that --index names the gRPC port (6334 by default), and QDRANT_API_KEY";
/// With stored diffs at their longest, this many points stay within gRPC's 4 MiB.
const POINTS_IN_A_MESSAGE: usize = 128;

pub struct Server {
    client: Qdrant,
    url: String,
    /// The format's version is in its name.
    collection: String,
    runtime: tokio::runtime::Runtime,
}

impl Server {
    fn connect(url: &str) -> Result<Self> {
        let failed = format!("cannot use the Qdrant server at {url}");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().explain(&failed, REMEDY)?;
        let config =
            Qdrant::from_url(url).api_key(std::env::var("QDRANT_API_KEY").ok()).timeout(Duration::from_secs(60));
        let client = config.skip_compatibility_check().build().explain(&failed, REMEDY)?;
        Ok(Self { client, url: url.to_owned(), collection: format!("tensorguard_v{FORMAT_VERSION}"), runtime })
    }

    pub fn open(url: &str) -> Result<Option<Self>> {
        let server = Self::connect(url)?;
        Ok(server.call(server.client.collection_exists(&server.collection))?.then_some(server))
    }

    pub fn create(url: &str) -> Result<Self> {
        let server = Self::connect(url)?;
        if !server.call(server.client.collection_exists(&server.collection))? {
            let mut vectors = VectorsConfigBuilder::default();
            vectors.add_named_vector_params(VECTOR, VectorParamsBuilder::new(DIMENSIONS as u64, Distance::Cosine));
            server.call(
                server
                    .client
                    .create_collection(CreateCollectionBuilder::new(&server.collection).vectors_config(vectors)),
            )?;
        }
        Ok(server)
    }

    fn record(&self, payload: Payload) -> Result<Record> {
        serde_json::from_value(payload.into())
            .explain(format_args!("`{}` holds a point that is no record", self.collection), "build the index again")
    }

    fn call<T>(&self, request: impl Future<Output = std::result::Result<T, QdrantError>>) -> Result<T> {
        self.runtime.block_on(request).explain(format_args!("the Qdrant server at {} failed", self.url), REMEDY)
    }
}

fn conditions(filter: &Filter) -> qdrant::Filter {
    let own = filter.except_commit.iter().map(|commit| Condition::matches("commit", commit.clone()));
    let later =
        |time: i64| Condition::range("time", qdrant::Range { gte: Some(time as f64), ..qdrant::Range::default() });
    qdrant::Filter {
        must: filter.flags().map(|flag| Condition::matches(flag, true)).collect(),
        must_not: own.chain(filter.before.map(later)).collect(),
        ..qdrant::Filter::default()
    }
}

impl Store for Server {
    fn add(&self, records: Vec<(Record, Vec<f32>)>) -> Result<()> {
        let point = |(record, vector): &(Record, Vec<f32>)| {
            let payload = Payload::try_from(serde_json::json!(record)).unwrap_or_default();
            PointStruct::new(
                record.id().to_string(),
                NamedVectors::default().add_vector(VECTOR, vector.clone()),
                payload,
            )
        };
        records.chunks(POINTS_IN_A_MESSAGE).try_for_each(|chunk| {
            let points: Vec<PointStruct> = chunk.iter().map(point).collect();
            self.call(self.client.upsert_points(UpsertPointsBuilder::new(&self.collection, points).wait(true)))
                .map(drop)
        })
    }

    fn known(&self, ids: &[Uuid]) -> Result<Vec<Uuid>> {
        let ids: Vec<PointId> = ids.iter().map(|id| id.to_string().into()).collect();
        let found =
            self.call(self.client.get_points(GetPointsBuilder::new(&self.collection, ids).with_payload(false)))?;
        let id = |id: PointIdOptions| if let PointIdOptions::Uuid(text) = id { text.parse().ok() } else { None };
        Ok(found.result.into_iter().filter_map(|point| id(point.id?.point_id_options?)).collect())
    }

    fn search(&self, vector: Vec<f32>, filter: &Filter, top: usize) -> Result<Vec<(Record, f32)>> {
        let query = QueryPointsBuilder::new(&self.collection).query(vector).using(VECTOR).filter(conditions(filter));
        let points = self.call(self.client.query(query.limit(top as u64).with_payload(true)))?.result;
        points.into_iter().map(|point| Ok((self.record(point.payload.into())?, point.score))).collect()
    }

    fn for_each(&self, filter: &Filter, visit: &mut dyn FnMut(Record)) -> Result<()> {
        let mut request = ScrollPointsBuilder::new(&self.collection)
            .filter(conditions(filter))
            .limit(PAGE as u32)
            .with_payload(true)
            .build();
        loop {
            let page = self.call(self.client.scroll(request.clone()))?;
            for point in page.result {
                visit(self.record(point.payload.into())?);
            }
            let Some(next) = page.next_page_offset else { return Ok(()) };
            request.offset = Some(next);
        }
    }

    fn count(&self, filter: &Filter) -> Result<usize> {
        let reply = self.call(
            self.client.count(CountPointsBuilder::new(&self.collection).filter(conditions(filter)).exact(true)),
        )?;
        Ok(reply.result.map_or(0, |result| result.count as usize))
    }
}
