//! Adds to a collection, in messages that a server takes.

use qdrant_client::Payload;
use qdrant_client::qdrant::{
    NamedVectors, PointStruct, PointVectors, UpdatePointVectorsBuilder, UpsertPointsBuilder, Vector,
};

use super::Collection;
use crate::base::error::Result;
use crate::index::record::Record;
use crate::index::store::{PAGE, Reader, WORDS, Writer};
use crate::index::words;

/// Half of the 4 MiB that gRPC allows by default. A page of vectors is within it too.
const MESSAGE_BYTES: usize = 2 << 20;
/// More than the id, the BM25 weights and the short fields take.
const BYTES_BESIDE_TEXT: usize = 2 << 10;

fn point(record: &Record) -> PointStruct {
    let (terms, payload) = (words::terms(record), Payload::try_from(serde_json::json!(record)).unwrap_or_default());
    let vectors = NamedVectors::default().add_vector(WORDS, Vector::new_sparse(terms.indices, terms.values));
    PointStruct::new(record.id().to_string(), vectors, payload)
}

impl Writer for Collection {
    fn reader(&self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(self.clone()))
    }

    fn add(&self, records: &[Record]) -> Result<()> {
        // A request that spans shards can be applied in part, so first records go in requests of their own.
        for is_first in [false, true] {
            let mut waiting = records.iter().filter(|record| record.first_of_commit == is_first).peekable();
            while waiting.peek().is_some() {
                let (mut points, mut bytes) = (vec![], 0);
                while let Some(record) = waiting.next_if(|_| bytes < MESSAGE_BYTES) {
                    let Record { source, path, subject, details, diff, .. } = record;
                    bytes += BYTES_BESIDE_TEXT
                        + [source, path, subject, details, diff].map(String::len).iter().sum::<usize>();
                    points.push(point(record));
                }
                let request = UpsertPointsBuilder::new(self.name(), points).wait(true).build();
                self.link.call(|| self.link.client.upsert_points(request.clone()))?;
            }
        }
        Ok(())
    }

    fn add_vectors(&self, vectors: &[(Record, Vec<f32>)]) -> Result<()> {
        let update = |(record, vector): &(Record, Vec<f32>)| PointVectors {
            id: Some(record.id().to_string().into()),
            vectors: Some(NamedVectors::default().add_vector(self.dense(), vector.clone()).into()),
        };
        vectors.chunks(PAGE).try_for_each(|page| {
            let request = UpdatePointVectorsBuilder::new(self.name(), page.iter().map(update).collect::<Vec<_>>())
                .wait(true)
                .build();
            self.link.call(|| self.link.client.update_vectors(request.clone())).map(drop)
        })
    }

    /// The server sees to that itself.
    fn tidy(&self) -> Result<()> {
        Ok(())
    }
}
