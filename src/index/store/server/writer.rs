//! Adds records to a collection, in messages that are small enough for a server to accept.

use qdrant_client::Payload;
use qdrant_client::qdrant::{
    NamedVectors, PointStruct, PointVectors, UpdatePointVectorsBuilder, UpsertPointsBuilder, Vector,
};

use super::collection::Collection;
use crate::base::error::Result;
use crate::index::record::Record;
use crate::index::store::interface::{PAGE, Reader, WORDS, Writer};
use crate::index::words;

/// Half of the 4 MiB that gRPC allows by default. A page of vectors is within it too.
const MESSAGE_BYTES: usize = 2 << 20;
/// An upper bound on the size of a point's id, BM25 weights and short fields.
const RECORD_OVERHEAD_BYTES: usize = 2 << 10;

fn point(record: &Record, most_terms: usize) -> PointStruct {
    let (terms, payload) = (words::terms(record), Payload::try_from(serde_json::json!(record)).unwrap_or_default());
    let mut terms: Vec<(u32, f32)> = terms.indices.into_iter().zip(terms.values).collect();
    if terms.len() > most_terms {
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        terms.truncate(most_terms);
    }
    let (indices, values): (Vec<u32>, Vec<f32>) = terms.into_iter().unzip();
    let vectors = NamedVectors::default().add_vector(WORDS, Vector::new_sparse(indices, values));
    PointStruct::new(record.id().to_string(), vectors, payload)
}

impl Writer for Collection {
    fn reader(&self) -> Result<Box<dyn Reader>> {
        Ok(Box::new(self.clone()))
    }

    fn add(&self, records: &[Record]) -> Result<()> {
        // A request that spans shards can be partly applied. A commit's first record marks the commit as complete, so
        // first records are sent last, in requests of their own.
        for is_first in [false, true] {
            let mut waiting = records.iter().filter(|record| record.first_of_commit == is_first).peekable();
            while waiting.peek().is_some() {
                let (mut points, mut bytes) = (vec![], 0);
                while let Some(record) = waiting.next_if(|_| bytes < MESSAGE_BYTES && points.len() < self.limits.batch)
                {
                    let Record { source, path, subject, details, diff, .. } = record;
                    bytes += RECORD_OVERHEAD_BYTES
                        + [source, path, subject, details, diff].map(String::len).iter().sum::<usize>();
                    points.push(point(record, self.limits.terms));
                }
                let request = UpsertPointsBuilder::new(self.name(), points).wait(true).build();
                self.connection.update(|| self.connection.client.upsert_points(request.clone()))?;
            }
        }
        Ok(())
    }

    fn add_vectors(&self, vectors: &[(Record, Vec<f32>)]) -> Result<()> {
        let update = |(record, vector): &(Record, Vec<f32>)| PointVectors {
            id: Some(record.id().to_string().into()),
            vectors: Some(NamedVectors::default().add_vector(self.dense(), vector.clone()).into()),
        };
        vectors.chunks(PAGE.min(self.limits.batch)).try_for_each(|page| {
            let request = UpdatePointVectorsBuilder::new(self.name(), page.iter().map(update).collect::<Vec<_>>())
                .wait(true)
                .build();
            self.connection.update(|| self.connection.client.update_vectors(request.clone()))
        })
    }

    /// A server compacts its collections itself.
    fn compact(&self) -> Result<()> {
        Ok(())
    }
}
