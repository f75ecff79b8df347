//! Copies records into a store, from an export, the starter set or an index of an older format.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::interface::{Visit, Writer};
use crate::base::error::Result;
use crate::index::recognise::is_checker_related;
use crate::index::record::Record;

/// A batch is as large as a part of a folder can be, so that no parts need to be merged afterwards.
const BATCH: usize = 1 << 18;

#[derive(Default, Serialize)]
pub struct Loaded {
    pub added: usize,
    pub already_indexed: usize,
    pub embedded: usize,
}

/// Adds the records and vectors from `source` that the store does not have yet.
pub fn add_missing(store: &dyn Writer, source: impl FnOnce(&mut Visit) -> Result<()>) -> Result<Loaded> {
    let mut has_vector: FxHashMap<_, _> =
        store.reader()?.entries()?.iter().map(|entry| (entry.id, entry.is_embedded)).collect();
    let (mut loaded, mut records, mut vectors) = (Loaded::default(), vec![], vec![]);
    let write = |records: &mut Vec<Record>, vectors: &mut Vec<(Record, Vec<f32>)>| {
        store.add(&std::mem::take(records))?;
        store.add_vectors(&std::mem::take(vectors))
    };
    source(&mut |record, vector| {
        let (id, had_vector) = (record.id(), has_vector.get(&record.id()).copied());
        has_vector.insert(id, vector.is_some() || had_vector == Some(true));
        if let Some(vector) = vector.filter(|_| had_vector != Some(true)) {
            loaded.embedded += 1;
            vectors.push((Record { diff: String::new(), details: String::new(), ..record.clone() }, vector));
        }
        *if had_vector.is_some() { &mut loaded.already_indexed } else { &mut loaded.added } += 1;
        records.extend(had_vector.is_none().then_some(record));
        if records.len().max(vectors.len()) == BATCH { write(&mut records, &mut vectors) } else { Ok(()) }
    })?;
    write(&mut records, &mut vectors)?;
    store.compact().map(|()| loaded)
}

/// Fills in the fields that a record of format 1 lacks.
pub fn from_format1(record: Record) -> Record {
    let checker_related = record.checker_fix || is_checker_related(&record.path, &record.diff);
    // Format 1 did not record which commits were complete, so each must be read again.
    Record { checker_related, partial: true, ..record }
}
