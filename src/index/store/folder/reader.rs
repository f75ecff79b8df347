//! The index as one list of its parts had it, whatever a build does meanwhile.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use qdrant_edge::{
    EdgeShard, NamedQuery, PointId, QueryEnum, SearchParams, SearchRequest, VectorInternal, VectorStructInternal,
    WithPayloadInterface, WithVector,
};
use rayon::prelude::*;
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
use crate::index::store::{DENSE, Filter, Probe, Reader, Visit, WORDS};

/// Parts that are opened together, when first needed.
struct Group {
    kind: Kind,
    parts: Vec<Part>,
    view: OnceLock<Result<View>>,
}

pub struct Snapshot {
    folder: PathBuf,
    manifest: Manifest,
    /// The text of the fixes, and all the text: BM25 needs one view, to know how rare a word is.
    texts: [Group; 2],
    /// The vectors of the fixes, and then each other part by itself, to be searched side by side.
    vectors: Vec<Group>,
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
        let parts =
            |kind, fixes| manifest.parts.iter().filter(move |part| (part.kind, part.fixes) == (kind, fixes)).cloned();
        let group = |kind, parts| Group { kind, parts, view: OnceLock::new() };
        let texts =
            [parts(Kind::Text, true).collect(), parts(Kind::Text, true).chain(parts(Kind::Text, false)).collect()];
        let vectors = [parts(Kind::Vectors, true).collect()]
            .into_iter()
            .chain(parts(Kind::Vectors, false).map(|part| vec![part]));
        Ok(Self {
            folder: folder.to_owned(),
            manifest: manifest.clone(),
            texts: texts.map(|parts| group(Kind::Text, parts)),
            vectors: vectors.map(|parts| group(Kind::Vectors, parts)).collect(),
            _held: held,
        })
    }

    fn checked<T>(&self, result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
        checked(&self.folder, result)
    }

    fn parts(&self, kind: Kind) -> impl Iterator<Item = &Part> {
        self.manifest.parts.iter().filter(move |part| part.kind == kind)
    }

    fn shards(&self, kind: Kind, fixes_only: bool) -> Result<Vec<&EdgeShard>> {
        let groups = match kind {
            Kind::Text if fixes_only || self.parts(kind).all(|part| part.fixes) => &self.texts[..1],
            Kind::Text => &self.texts[1..],
            Kind::Vectors if fixes_only => &self.vectors[..1],
            Kind::Vectors => &self.vectors[..],
        };
        let open = |group: &Group| self.checked(View::of(&self.folder, group.kind, &group.parts));
        let views = groups.iter().map(|group| group.view.get_or_init(|| open(group)));
        views.map(|view| view.as_ref().map(|view| &view.shard).map_err(Clone::clone)).collect()
    }

    fn retrieve(&self, kind: Kind, ids: &[PointId], fixes_only: bool) -> Result<Vec<qdrant_edge::Record>> {
        let (payload, vector) =
            (WithPayloadInterface::Bool(kind == Kind::Text), WithVector::Bool(kind == Kind::Vectors));
        let mut records = vec![];
        for shard in self.shards(kind, fixes_only)? {
            records.extend(self.checked(shard.retrieve(ids, Some(payload.clone()), Some(vector.clone())))?);
        }
        Ok(records)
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
        self.texts
            .iter_mut()
            .chain(&mut self.vectors)
            .filter_map(|group| group.view.take()?.ok())
            .for_each(View::abandon);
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
        for part in self.parts(Kind::Vectors) {
            embedded.extend(self.checked(part.entries(&self.folder))?.iter().map(|entry| entry.id));
        }
        for part in self.parts(Kind::Text) {
            let own = self.checked(part.entries(&self.folder))?;
            entries.extend(own.into_iter().map(|entry| Entry { is_embedded: embedded.contains(&entry.id), ..entry }));
        }
        Ok(entries)
    }

    fn search(&self, probe: &Probe, filter: &Filter, top: usize) -> Result<Vec<(Uuid, f32)>> {
        let (kind, name, query) = match probe {
            Probe::Words(terms) => (Kind::Text, WORDS, VectorInternal::Sparse(terms.clone())),
            Probe::Near(vector, _) => (Kind::Vectors, DENSE, vector.to_vec().into()),
        };
        let exact = probe.is_exact() || filter.among.is_some();
        let request = SearchRequest {
            query: QueryEnum::Nearest(NamedQuery { query, using: Some(name.into()) }),
            filter: self.conditions(filter)?,
            params: Some(SearchParams { hnsw_ef: Some(probe.hnsw_ef()), exact, ..SearchParams::default() }),
            limit: top,
            offset: 0,
            with_payload: None,
            with_vector: None,
            score_threshold: None,
        };
        let shards = self.shards(kind, filter.fixes_only)?;
        let found = shards.par_iter().with_max_len(1).map(|shard| self.checked(shard.search(request.clone())));
        let mut points = found.collect::<Result<Vec<_>>>()?.concat();
        points.sort_by(|a, b| b.score.total_cmp(&a.score));
        let scored = |point: qdrant_edge::ScoredPoint| {
            if let PointId::Uuid(id) = point.id { Some((id, point.score)) } else { None }
        };
        Ok(points.into_iter().take(top).filter_map(scored).collect())
    }

    fn records(&self, ids: &[Uuid], fixes_only: bool) -> Result<Vec<Record>> {
        let ids: Vec<PointId> = ids.iter().copied().map(PointId::Uuid).collect();
        self.checked(self.retrieve(Kind::Text, &ids, fixes_only)?.iter_mut().map(record_of).collect())
    }

    fn for_each(&self, fixes_only: bool, with_vectors: bool, visit: &mut Visit) -> Result<()> {
        for page in self.shards(Kind::Text, fixes_only)?.into_iter().flat_map(|shard| pages(shard, false)) {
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
