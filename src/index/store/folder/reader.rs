//! The index as one list of its parts had it, whatever a build does meanwhile.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use qdrant_edge::{
    EdgeShard, NamedQuery, PointId, QueryEnum, SearchParams, SearchRequest, VectorInternal, VectorStructInternal,
    WithPayloadInterface, WithVector,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;
use uuid::Uuid;

use super::REBUILD;
use super::manifest::Manifest;
use super::part::{Failure, Kind, Part};
use super::view::{View, pages};
use crate::error::{Explain, Result};
use crate::index::Precision;
use crate::index::entry::{Counts, Entry};
use crate::index::record::Record;
use crate::index::store::{DENSE, Filter, Probe, Reader, SEARCH_BREADTH, Visit, WORDS};

pub struct Snapshot {
    folder: PathBuf,
    manifest: Manifest,
    /// By kind, then by whether it has the fixes alone. Each is opened when first needed.
    views: [[OnceLock<Result<View>>; 2]; 2],
    _held: Vec<File>,
}

pub fn checked<T>(folder: &Path, result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
    result.explain(format_args!("cannot read the index at {}", folder.display()), REBUILD)
}

pub fn record_of(point: &mut qdrant_edge::Record) -> std::result::Result<Record, Failure> {
    Ok(serde_json::from_value(point.payload.take().unwrap_or_default().0.into())?)
}

pub fn vector_of(point: qdrant_edge::Record) -> Option<Vec<f32>> {
    let VectorStructInternal::Named(mut named) = point.vector? else { return None };
    if let VectorInternal::Dense(dense) = named.remove(DENSE)? { Some(dense) } else { None }
}

impl Snapshot {
    pub fn of(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let held = checked(folder, manifest.parts.iter().map(|part| part.hold(folder)).collect())?;
        Ok(Self { folder: folder.to_owned(), manifest: manifest.clone(), views: Default::default(), _held: held })
    }

    fn checked<T>(&self, result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
        checked(&self.folder, result)
    }

    fn parts(&self, kind: Kind, fixes_only: bool) -> impl Iterator<Item = &Part> {
        self.manifest.parts.iter().filter(move |part| part.kind == kind && (part.fixes || !fixes_only))
    }

    fn shard(&self, kind: Kind, fixes_only: bool) -> Result<&EdgeShard> {
        let fixes_only = fixes_only || self.parts(kind, false).all(|part| part.fixes);
        let open = || self.checked(View::of(&self.folder, kind, &self.parts(kind, fixes_only).collect::<Vec<_>>()));
        let view = self.views[kind as usize][usize::from(fixes_only)].get_or_init(open);
        view.as_ref().map(|view| &view.shard).map_err(Clone::clone)
    }

    fn retrieve(&self, kind: Kind, ids: &[PointId], fixes_only: bool) -> Result<Vec<qdrant_edge::Record>> {
        let (payload, vector) =
            (WithPayloadInterface::Bool(kind == Kind::Text), WithVector::Bool(kind == Kind::Vectors));
        self.checked(self.shard(kind, fixes_only)?.retrieve(ids, Some(payload), Some(vector)))
    }

    fn conditions(&self, filter: &Filter) -> Result<Option<qdrant_edge::Filter>> {
        let must: Vec<_> = filter.among.iter().map(|ids| json!({"has_id": ids})).collect();
        let own = filter.except_commit.iter().map(|commit| json!({"key": "commit", "match": {"value": commit}}));
        // Said this way round, so that the examples, which have no time, pass.
        let must_not: Vec<_> =
            own.chain(filter.before.map(|time| json!({"key": "time", "range": {"gte": time}}))).collect();
        let is_any = !must.is_empty() || !must_not.is_empty();
        self.checked(is_any.then(|| serde_json::from_value(json!({"must": must, "must_not": must_not}))).transpose())
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.views.iter_mut().flatten().filter_map(|view| view.take()?.ok()).for_each(View::abandon);
    }
}

impl Reader for Snapshot {
    fn precision(&self) -> Precision {
        self.manifest.precision
    }

    fn is_empty(&self) -> Result<bool> {
        Ok(self.manifest.parts.is_empty())
    }

    fn counts(&self) -> Result<Counts> {
        self.entries().map(|entries| Counts::of(&entries))
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let (mut embedded, mut entries) = (FxHashSet::default(), vec![]);
        for part in self.parts(Kind::Vectors, false) {
            embedded.extend(self.checked(part.entries(&self.folder))?.iter().map(|entry| entry.id));
        }
        for part in self.parts(Kind::Text, false) {
            let own = self.checked(part.entries(&self.folder))?;
            entries.extend(own.into_iter().map(|entry| Entry { is_embedded: embedded.contains(&entry.id), ..entry }));
        }
        Ok(entries)
    }

    fn search(&self, probe: &Probe, filter: &Filter, top: usize) -> Result<Vec<(Uuid, f32)>> {
        let (kind, name, query) = match probe {
            Probe::Words(terms) => (Kind::Text, WORDS, VectorInternal::Sparse(terms.clone())),
            Probe::Near(vector) | Probe::Nearest(vector) => (Kind::Vectors, DENSE, vector.to_vec().into()),
        };
        let exact = matches!(probe, Probe::Nearest(_)) || filter.among.is_some();
        let points = self.shard(kind, filter.fixes_only)?.search(SearchRequest {
            query: QueryEnum::Nearest(NamedQuery { query, using: Some(name.into()) }),
            filter: self.conditions(filter)?,
            params: Some(SearchParams { hnsw_ef: Some(SEARCH_BREADTH), exact, ..SearchParams::default() }),
            limit: top,
            offset: 0,
            with_payload: None,
            with_vector: None,
            score_threshold: None,
        });
        let scored = |point: qdrant_edge::ScoredPoint| {
            if let PointId::Uuid(id) = point.id { Some((id, point.score)) } else { None }
        };
        Ok(self.checked(points)?.into_iter().filter_map(scored).collect())
    }

    fn records(&self, ids: &[Uuid], fixes_only: bool) -> Result<Vec<Record>> {
        let ids: Vec<PointId> = ids.iter().copied().map(PointId::Uuid).collect();
        self.checked(self.retrieve(Kind::Text, &ids, fixes_only)?.iter_mut().map(record_of).collect())
    }

    fn for_each(&self, fixes_only: bool, with_vectors: bool, visit: &mut Visit) -> Result<()> {
        for page in pages(self.shard(Kind::Text, fixes_only)?, false) {
            let (page, mut vectors) = (self.checked(page)?, FxHashMap::default());
            if with_vectors {
                let ids: Vec<PointId> = page.iter().map(|point| point.id).collect();
                let found = self.retrieve(Kind::Vectors, &ids, fixes_only)?;
                vectors.extend(found.into_iter().filter_map(|point| Some((point.id, vector_of(point)?))));
            }
            for mut point in page {
                visit(self.checked(record_of(&mut point))?, vectors.remove(&point.id))?;
            }
        }
        Ok(())
    }
}
