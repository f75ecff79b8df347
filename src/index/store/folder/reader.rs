//! Reads a snapshot of the index: the parts that one manifest listed, whatever a build does in the meantime.

use std::path::{Path, PathBuf};

use qdrant_edge::{
    Condition, NamedQuery, PointId, QueryEnum, SearchParams, SearchRequest, SparseVector, VectorInternal,
    WithPayloadInterface, WithVector,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;
use uuid::Uuid;

use super::errors::explain_read;
use super::frequency::FILLER_SCORE;
use super::manifest::Manifest;
use super::open_part::OpenPart;
use super::part::Kind;
use super::sketch::keep_best;
use super::view::{in_order, record_of, uuid_of, vector_of};
use crate::base::error::Result;
use crate::index::Precision;
use crate::index::entry::{Counts, Entry};
use crate::index::record::Record;
use crate::index::store::interface::{Breadth, DENSE, Filter, PAGE, Reader, StoreQuery, Visit, WORDS};

/// The least number of vectors that are shortlisted by their sketches and then compared in full.
const MIN_SHORTLIST: usize = 400;
const SHORTLIST_PER_RESULT: usize = 8;

type Scored = Vec<(Uuid, f32)>;

pub struct Snapshot {
    folder: PathBuf,
    precision: Precision,
    parts: Vec<OpenPart>,
}

fn in_parallel<T: Send>(parts: &[&OpenPart], work: impl Fn(&OpenPart) -> Result<Vec<T>> + Sync) -> Result<Vec<T>> {
    let each: Vec<Vec<T>> = parts.par_iter().with_max_len(1).map(|part| work(part)).collect::<Result<_>>()?;
    Ok(each.into_iter().flatten().collect())
}

impl Snapshot {
    pub fn of(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let parts = manifest.parts.iter().map(|part| OpenPart::new(folder, part)).collect::<Result<_>>()?;
        Ok(Self { folder: folder.to_owned(), precision: manifest.precision, parts })
    }

    fn explain_read<T>(&self, result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
        explain_read(&self.folder, result)
    }

    fn parts(&self, kind: Kind, fixes_only: bool) -> Vec<&OpenPart> {
        self.parts.iter().filter(|it| it.part.kind == kind && (it.part.fixes || !fixes_only)).collect()
    }

    fn retrieve<T: Send>(
        &self,
        kind: Kind,
        ids: &[Uuid],
        fixes_only: bool,
        read: impl Fn(qdrant_edge::Record) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        in_parallel(&self.parts(kind, fixes_only), |part| {
            let ids: Vec<PointId> = part.may_contain(ids)?.into_iter().map(PointId::Uuid).collect();
            if ids.is_empty() {
                return Ok(vec![]);
            }
            let (payload, vector) =
                (WithPayloadInterface::Bool(kind == Kind::Text), WithVector::Bool(kind == Kind::Vectors));
            self.explain_read(part.shard()?.retrieve(&ids, Some(payload), Some(vector)))?
                .into_iter()
                .map(&read)
                .collect()
        })
    }

    fn conditions(&self, filter: &Filter, among: Option<Vec<Uuid>>) -> Result<Option<qdrant_edge::Filter>> {
        let must = among.map(|ids| vec![Condition::HasId(ids.into_iter().map(PointId::Uuid).collect())]);
        let own = filter.except_commit.iter().map(|commit| json!({"key": "commit", "match": {"value": commit}}));
        // Later changes are excluded, and not earlier ones required, because the built-in examples have no time.
        let excluded = own.chain(filter.before.map(|time| json!({"key": "time", "range": {"gte": time}})));
        let excluded: Vec<Condition> = self.explain_read(excluded.map(serde_json::from_value).collect())?;
        let must_not = Some(excluded).filter(|excluded| !excluded.is_empty());
        Ok((must.is_some() || must_not.is_some()).then(|| qdrant_edge::Filter { must, must_not, ..Default::default() }))
    }

    /// Searches one part exactly.
    fn best_of(&self, part: &OpenPart, query: VectorInternal, filter: &Filter, top: usize) -> Result<Scored> {
        let among = filter.among.as_ref().map(|ids| part.may_contain(ids)).transpose()?;
        if among.as_ref().is_some_and(Vec::is_empty) {
            return Ok(vec![]);
        }
        let is_dense = part.part.kind == Kind::Vectors;
        let request = SearchRequest {
            query: QueryEnum::Nearest(NamedQuery { query, using: Some(if is_dense { DENSE } else { WORDS }.into()) }),
            params: Some(SearchParams { exact: is_dense || among.is_some(), ..SearchParams::default() }),
            filter: self.conditions(filter, among)?,
            limit: top,
            offset: 0,
            with_payload: None,
            with_vector: None,
            score_threshold: None,
        };
        let points = self.explain_read(part.shard()?.search(request))?;
        Ok(points.into_iter().filter_map(|point| Some((uuid_of(point.id)?, point.score))).collect())
    }

    fn by_words(&self, terms: &SparseVector, filter: &Filter, top: usize) -> Result<Scored> {
        let parts = self.parts(Kind::Text, filter.fixes_only);
        let all = parts.iter().map(|part| part.frequencies()).collect::<Result<Vec<_>>>()?;
        let mut found = in_parallel(&parts, |part| {
            let frequencies = part.frequencies()?;
            let own = frequencies.with_global_idf(&all, terms);
            if own.indices.is_empty() {
                return Ok(vec![]);
            }
            // With the filler term every change matches, so the engine would have to test the filter on all of them.
            let own = if filter.among.is_some() || filter.before.is_some() { own } else { frequencies.filled(own) };
            self.best_of(part, VectorInternal::Sparse(own), filter, top)
        })?;
        found.retain(|(_, score)| *score > FILLER_SCORE);
        Ok(found)
    }

    fn near(&self, vector: &[f32], breadth: Breadth, filter: &Filter, top: usize) -> Result<Scored> {
        let (parts, mut filter) = (self.parts(Kind::Vectors, filter.fixes_only), filter.clone());
        if breadth != Breadth::Exact && filter.among.is_none() {
            // The shortlist grows with the index, because more vectors have a sketch that is near by chance.
            let wide = parts.iter().map(|it| it.part.points).sum::<usize>().isqrt();
            let least = MIN_SHORTLIST.max(if breadth == Breadth::Narrow { wide / 2 } else { wide });
            let count = least.max(top.saturating_mul(SHORTLIST_PER_RESULT));
            let mut shortlist = in_parallel(&parts, |part| part.shortlist(vector, &filter, count))?;
            keep_best(&mut shortlist, count);
            filter.among = Some(shortlist.into_iter().map(|(id, _)| id).collect());
        }
        in_parallel(&parts, |part| self.best_of(part, vector.to_vec().into(), &filter, top))
    }
}

impl Reader for Snapshot {
    fn precision(&self) -> Precision {
        self.precision
    }

    fn is_empty(&self) -> Result<bool> {
        Ok(self.parts.is_empty())
    }

    fn counts(&self) -> Result<Counts> {
        self.entries().map(|entries| Counts::of(&entries))
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let (mut embedded, mut entries) = (FxHashSet::default(), vec![]);
        for part in self.parts(Kind::Vectors, false) {
            embedded.extend(part.entries()?.iter().map(|entry| entry.id));
        }
        for part in self.parts(Kind::Text, false) {
            let own = part.entries()?;
            entries.extend(own.into_iter().map(|entry| Entry { is_embedded: embedded.contains(&entry.id), ..entry }));
        }
        Ok(entries)
    }

    fn search(&self, query: &StoreQuery, filter: &Filter, top: usize) -> Result<Scored> {
        let mut found = match query {
            StoreQuery::Sparse(terms) => self.by_words(terms, filter, top)?,
            StoreQuery::Dense(vector, breadth) => self.near(vector, *breadth, filter, top)?,
        };
        found.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        found.truncate(top);
        Ok(found)
    }

    fn records(&self, ids: &[Uuid], fixes_only: bool) -> Result<Vec<Record>> {
        let read = |mut point: qdrant_edge::Record| Ok((uuid_of(point.id), self.explain_read(record_of(&mut point))?));
        let mut found: FxHashMap<_, _> = self.retrieve(Kind::Text, ids, fixes_only, read)?.into_iter().collect();
        Ok(ids.iter().filter_map(|id| found.remove(&Some(*id))).collect())
    }

    fn for_each(&self, fixes_only: bool, with_vectors: bool, visit: &mut Visit) -> Result<()> {
        let parts = self.parts(Kind::Text, fixes_only);
        let mut points = in_order(parts.iter().map(|part| part.shard()).collect::<Result<_>>()?);
        loop {
            let page: Vec<_> = self.explain_read(points.by_ref().take(PAGE).collect())?;
            if page.is_empty() {
                return Ok(());
            }
            let mut vectors = FxHashMap::default();
            if with_vectors {
                let ids: Vec<Uuid> = page.iter().filter_map(|point| uuid_of(point.id)).collect();
                vectors.extend(self.retrieve(Kind::Vectors, &ids, fixes_only, |it| Ok((it.id, vector_of(it))))?);
            }
            for mut point in page {
                visit(self.explain_read(record_of(&mut point))?, vectors.remove(&point.id).flatten())?;
            }
        }
    }
}
