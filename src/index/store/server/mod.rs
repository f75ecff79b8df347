//! A collection on a Qdrant server or cluster, over gRPC.

mod collection;
mod connection;
mod limits;
mod reader;
mod writer;

use std::sync::Arc;

use collection::Collection;
use connection::Connection;
pub use connection::Need;
use limits::Limits;
use qdrant_client::qdrant::FieldType;

use super::copy::{add_missing, from_format1};
use super::interface::{FORMAT_VERSION, Layout, Reader};
use crate::base::error::Result;
use crate::index::Precision;

/// A server in strict mode refuses to filter by a field that has no index.
const FILTERED_FIELDS: [(&str, FieldType); 5] = [
    ("checker_fix", FieldType::Bool),
    ("checker_related", FieldType::Bool),
    ("first_of_commit", FieldType::Bool),
    ("commit", FieldType::Keyword),
    ("time", FieldType::Integer),
];

/// A reader may lack permission to write, so it reads a collection of format 1 as it is until a build has copied it.
pub fn open(url: &str, need: Need) -> Result<Option<Box<dyn Reader>>> {
    let connection = Arc::new(Connection::new(url, need)?);
    let collection = match (Collection::find(&connection, FORMAT_VERSION)?, Collection::find(&connection, 1)?) {
        (Some(new), Some(old)) if new.count(vec![])? < old.count(vec![])? => Some(old),
        (new, old) => new.or(old),
    };
    Ok(collection.map(|collection| Box::new(collection) as Box<dyn Reader>))
}

pub fn create(url: &str, precision: Precision, layout: Layout) -> Result<Collection> {
    let connection = Arc::new(Connection::new(url, Need::Required)?);
    let collection = match Collection::find(&connection, FORMAT_VERSION)? {
        Some(collection) => collection,
        None => {
            let new = Collection {
                connection: connection.clone(),
                version: FORMAT_VERSION,
                precision,
                limits: Limits::of(None),
            };
            let made = new.make(layout);
            // Another worker may have made it meanwhile, and the server may have given it limits.
            Collection::find(&connection, FORMAT_VERSION)?.map_or(made.map(|()| new), Ok)?
        }
    };
    for (field, kind) in FILTERED_FIELDS {
        collection.index_field(field, kind)?;
    }
    if let Some(old) = Collection::find(&connection, 1)?.filter(|old| old.precision == collection.precision) {
        tracing::info!(
            "copying what `{}` lacks from `{}`; delete that when no older release needs it",
            collection.name(),
            old.name()
        );
        add_missing(&collection, |visit| {
            old.for_each(false, true, &mut |record, vector| visit(from_format1(record), vector))
        })?;
    }
    Ok(collection)
}
