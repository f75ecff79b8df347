//! A collection on a Qdrant server or cluster, over gRPC.

mod connection;
mod reader;
mod writer;

use std::sync::Arc;

use clap::ValueEnum;
use connection::Connection;
use qdrant_client::qdrant::{
    CreateCollectionBuilder, CreateFieldIndexCollectionBuilder, Datatype, Distance, FieldType, Modifier,
    SparseVectorParamsBuilder, SparseVectorsConfigBuilder, VectorParamsBuilder, VectorsConfigBuilder, vectors_config,
};

use super::{DENSE, FORMAT_VERSION, Layout, Reader, WORDS};
use crate::base::error::{Error, Result};
use crate::index::embed::DIMENSIONS;
use crate::index::setup::model;
use crate::index::{Precision, transfer};

/// A server in strict mode refuses to filter by a field that has no index.
const FILTERED_FIELDS: [(&str, FieldType); 5] = [
    ("checker_fix", FieldType::Bool),
    ("checker_related", FieldType::Bool),
    ("first_of_commit", FieldType::Bool),
    ("commit", FieldType::Keyword),
    ("time", FieldType::Integer),
];

#[derive(Clone)]
pub struct Collection {
    link: Arc<Connection>,
    version: u32,
    precision: Precision,
}

impl Collection {
    fn name(&self) -> String {
        self.link.collection(self.version)
    }

    /// The vector's name records the model and its precision.
    fn dense(&self) -> String {
        if self.version == 1 { DENSE.to_owned() } else { format!("{}-{}", model::NAME, self.precision) }
    }

    fn find(link: &Arc<Connection>, version: u32) -> Result<Option<Self>> {
        // A scan should not wait long for a server that is down.
        if !link.attempt(1, || link.client.collection_exists(link.collection(version)))? {
            return Ok(None);
        }
        let info = link.call(|| link.client.collection_info(link.collection(version)))?;
        let vectors = match info.result.and_then(|info| info.config?.params?.vectors_config?.config) {
            Some(vectors_config::Config::ParamsMap(vectors)) => vectors.map,
            _ => Default::default(),
        };
        // Format 1 is in fp32, the last.
        let candidates =
            Precision::value_variants().iter().rev().map(|&precision| Self { link: link.clone(), version, precision });
        let foreign = || {
            Error::new(
                format!("`{}` has no vectors of {}", link.collection(version), model::NAME),
                "upgrade tensorguard, or give another --index",
            )
        };
        { candidates }.find(|collection| vectors.contains_key(&collection.dense())).map(Some).ok_or_else(foreign)
    }

    fn make(&self, layout: Layout) -> Result<()> {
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
        self.link.call(|| self.link.client.create_collection(request.clone())).map(drop)
    }
}

/// A reader may have no right to write, so it reads format 1 as it is until a build has copied it.
pub fn open(url: &str) -> Result<Option<Box<dyn Reader>>> {
    let link = Arc::new(Connection::new(url)?);
    let collection = match (Collection::find(&link, FORMAT_VERSION)?, Collection::find(&link, 1)?) {
        (Some(new), Some(old)) if new.count(vec![])? < old.count(vec![])? => Some(old),
        (new, old) => new.or(old),
    };
    Ok(collection.map(|collection| Box::new(collection) as Box<dyn Reader>))
}

pub fn create(url: &str, precision: Precision, layout: Layout) -> Result<Collection> {
    let link = Arc::new(Connection::new(url)?);
    let collection = match Collection::find(&link, FORMAT_VERSION)? {
        Some(collection) => collection,
        None => {
            let new = Collection { link: link.clone(), version: FORMAT_VERSION, precision };
            // Another worker may have made it meanwhile.
            new.make(layout).map(|()| new).or_else(|error| Collection::find(&link, FORMAT_VERSION)?.ok_or(error))?
        }
    };
    for (field, kind) in FILTERED_FIELDS {
        link.call(|| {
            link.client
                .create_field_index(CreateFieldIndexCollectionBuilder::new(collection.name(), field, kind).wait(true))
        })?;
    }
    if let Some(old) = Collection::find(&link, 1)?.filter(|old| old.precision == collection.precision) {
        tracing::info!(
            "copying what `{}` lacks from `{}`; delete that when no older release needs it",
            collection.name(),
            old.name()
        );
        transfer::load(&collection, |visit| {
            old.for_each(false, true, &mut |record, vector| visit(record.upgraded(), vector))
        })?;
    }
    Ok(collection)
}
