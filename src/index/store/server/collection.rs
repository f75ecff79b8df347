//! Finds or creates the collection that holds an index.

use std::sync::Arc;

use clap::ValueEnum;
use qdrant_client::qdrant::{
    Condition, CountPointsBuilder, CreateCollectionBuilder, CreateFieldIndexCollectionBuilder, Datatype, Distance,
    FieldType, Filter, Modifier, RetrievedPoint, ScrollPointsBuilder, SparseVectorParamsBuilder,
    SparseVectorsConfigBuilder, VectorParamsBuilder, VectorsConfigBuilder, vectors_config,
};

use super::connection::Connection;
use super::limits::Limits;
use crate::base::error::{Error, Result};
use crate::index::Precision;
use crate::index::embed::DIMENSIONS;
use crate::index::setup::model;
use crate::index::store::interface::{DENSE, Layout, PAGE, WORDS};

#[derive(Clone)]
pub struct Collection {
    pub connection: Arc<Connection>,
    pub version: u32,
    pub precision: Precision,
    pub limits: Limits,
}

impl Collection {
    pub fn name(&self) -> String {
        self.connection.collection(self.version)
    }

    /// The vector's name records the model and its precision.
    pub fn dense(&self) -> String {
        if self.version == 1 { DENSE.to_owned() } else { format!("{}-{}", model::NAME, self.precision) }
    }

    pub fn find(connection: &Arc<Connection>, version: u32) -> Result<Option<Self>> {
        if !connection.greet(|| connection.client.collection_exists(connection.collection(version)))? {
            return Ok(None);
        }
        let info = connection.call(|| connection.client.collection_info(connection.collection(version)))?;
        let config = info.result.and_then(|info| info.config).unwrap_or_default();
        let limits = Limits::of(config.strict_mode_config);
        let vectors = match config.params.and_then(|params| params.vectors_config?.config) {
            Some(vectors_config::Config::ParamsMap(vectors)) => vectors.map,
            _ => Default::default(),
        };
        // fp32 is tried first, because format 1 is always in fp32 and its vector's name does not say so.
        let candidates = Precision::value_variants().iter().rev().map(|&precision| Self {
            connection: connection.clone(),
            version,
            precision,
            limits,
        });
        let foreign = || {
            Error::new(
                format!("`{}` has no vectors of {}", connection.collection(version), model::NAME),
                "upgrade tensorguard, or give another --index",
            )
        };
        { candidates }.find(|collection| vectors.contains_key(&collection.dense())).map(Some).ok_or_else(foreign)
    }

    pub fn count(&self, must: Vec<Condition>) -> Result<usize> {
        if !self.limits.allows_exact {
            let (request, mut count) =
                (ScrollPointsBuilder::new(self.name()).filter(Filter::must(must)).with_payload(false), 0);
            self.scroll(request, |_| {
                count += 1;
                Ok(())
            })?;
            return Ok(count);
        }
        let request = CountPointsBuilder::new(self.name()).filter(Filter::must(must)).exact(true).build();
        Ok(self
            .connection
            .call(|| self.connection.client.count(request.clone()))?
            .result
            .map_or(0, |result| result.count as usize))
    }

    pub fn scroll(
        &self,
        request: ScrollPointsBuilder,
        mut visit: impl FnMut(RetrievedPoint) -> Result<()>,
    ) -> Result<()> {
        let mut request = request.limit(PAGE.min(self.limits.results) as u32).build();
        loop {
            let page = self.connection.call(|| self.connection.client.scroll(request.clone()))?;
            page.result.into_iter().try_for_each(&mut visit)?;
            let Some(next) = page.next_page_offset else { return Ok(()) };
            request.offset = Some(next);
        }
    }

    pub fn index_field(&self, field: &str, kind: FieldType) -> Result<()> {
        let Self { connection, .. } = self;
        let request = CreateFieldIndexCollectionBuilder::new(self.name(), field, kind).wait(true).build();
        connection.update(|| connection.client.create_field_index(request.clone())).or_else(|refusal| {
            // At its `max_payload_index_count`, a collection refuses even an index that it has.
            let info = connection.greet(|| connection.client.collection_info(self.name()));
            let is_there =
                info.ok().and_then(|info| info.result).is_some_and(|info| info.payload_schema.contains_key(field));
            if is_there { Ok(()) } else { Err(refusal) }
        })
    }

    pub fn make(&self, layout: Layout) -> Result<()> {
        let (mut dense, mut sparse) = (VectorsConfigBuilder::default(), SparseVectorsConfigBuilder::default());
        dense.add_named_vector_params(
            self.dense(),
            VectorParamsBuilder::new(DIMENSIONS as u64, Distance::Dot).datatype(Datatype::Float16),
        );
        sparse.add_named_vector_params(WORDS, SparseVectorParamsBuilder::default().modifier(Modifier::Idf));
        let mut request = CreateCollectionBuilder::new(self.name())
            .vectors_config(dense)
            .sparse_vectors_config(sparse)
            .on_disk_payload(true)
            .build();
        (request.shard_number, request.replication_factor) = (layout.shards, layout.replicas);
        self.connection.call(|| self.connection.client.create_collection(request.clone())).map(drop)
    }
}
