//! Reads a snapshot of the index: the parts that one manifest listed, whatever a build does in the meantime.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use qdrant_edge::{
    Condition, EdgeShard, NamedQuery, PointId, QueryEnum, SearchParams, SearchRequest, SparseVector, VectorInternal,
    WithPayloadInterface, WithVector,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;
use uuid::Uuid;

use super::errors::{catch_panic, explain_read};
use super::manifest::Manifest;
use super::open_part::OpenPart;
use super::part::Kind;
use super::sketch::keep_best;
use super::view::{Content, View, pages, record_of, uuid_of, vector_of};
use crate::base::error::Result;
use crate::base::memo::loaded;
use crate::index::Precision;
use crate::index::entry::{Counts, Entry};
use crate::index::record::Record;
use crate::index::store::interface::{Breadth, DENSE, Filter, Reader, StoreQuery, Visit, WORDS};

/// The least number of vectors that are shortlisted by their sketches and then compared in full.
const MIN_SHORTLIST: usize = 400;
const SHORTLIST_PER_RESULT: usize = 8;

type Scored = Vec<(Uuid, f32)>;

pub struct Snapshot {
    folder: PathBuf,
    precision: Precision,
    parts: Vec<OpenPart>,
    /// All the text parts, and those of checker fixes alone. Qdrant computes a term's IDF within one shard, so text
    /// parts that are searched together must share one.
    text: [OnceLock<Result<View>>; 2],
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.text.iter_mut().filter_map(|view| view.take()?.ok()).for_each(View::close_without_flush);
    }
}

fn in_parallel<T: Send>(parts: &[&OpenPart], work: impl Fn(&OpenPart) -> Result<Vec<T>> + Sync) -> Result<Vec<T>> {
    let each: Vec<Vec<T>> = parts.par_iter().with_max_len(1).map(|part| work(part)).collect::<Result<_>>()?;
    Ok(each.into_iter().flatten().collect())
}

impl Snapshot {
    pub fn of(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let parts = manifest.parts.iter().map(|part| OpenPart::new(folder, part)).collect::<Result<_>>()?;
        Ok(Self { folder: folder.to_owned(), precision: manifest.precision, parts, text: Default::default() })
    }

    fn explain_read<T>(&self, result: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
        explain_read(&self.folder, result)
    }

    fn parts(&self, kind: Kind, fixes_only: bool) -> Vec<&OpenPart> {
        self.parts.iter().filter(|it| it.part.kind == kind && (it.part.fixes || !fixes_only)).collect()
    }

    fn text(&self, fixes_only: bool) -> Result<&EdgeShard> {
        let open = || {
            let parts: Vec<_> = self.parts(Kind::Text, fixes_only).iter().map(|it| it.part.clone()).collect();
            self.explain_read(View::of(&self.folder, Kind::Text, &parts))
        };
        loaded(&self.text[usize::from(fixes_only)], open).map(|view| &view.shard)
    }

    fn retrieve(&self, shard: &EdgeShard, kind: Kind, ids: &[Uuid]) -> Result<Vec<qdrant_edge::Record>> {
        let ids: Vec<PointId> = ids.iter().copied().map(PointId::Uuid).collect();
        let (payload, vector) =
            (WithPayloadInterface::Bool(kind == Kind::Text), WithVector::Bool(kind == Kind::Vectors));
        self.explain_read(catch_panic(|| Ok(shard.retrieve(&ids, Some(payload), Some(vector))?)))
    }

    fn vectors(&self, ids: &[Uuid], fixes_only: bool) -> Result<Vec<qdrant_edge::Record>> {
        in_parallel(&self.parts(Kind::Vectors, fixes_only), |part| match part.may_contain(ids)? {
            ids if ids.is_empty() => Ok(vec![]),
            ids => self.retrieve(part.shard()?, Kind::Vectors, &ids),
        })
    }

    fn conditions(&self, filter: &Filter) -> Result<Option<qdrant_edge::Filter>> {
        let must =
            filter.among.as_ref().map(|ids| vec![Condition::HasId(ids.iter().copied().map(PointId::Uuid).collect())]);
        let own = filter.except_commit.iter().map(|commit| json!({"key": "commit", "match": {"value": commit}}));
        // Later changes are excluded, and not earlier ones required, because the built-in examples have no time.
        let excluded = own.chain(filter.before.map(|time| json!({"key": "time", "range": {"gte": time}})));
        let excluded: Vec<Condition> = self.explain_read(excluded.map(serde_json::from_value).collect())?;
        let must_not = Some(excluded).filter(|excluded| !excluded.is_empty());
        Ok((must.is_some() || must_not.is_some()).then(|| qdrant_edge::Filter { must, must_not, ..Default::default() }))
    }

    /// Searches one shard exactly.
    fn best_of(&self, shard: &EdgeShard, query: VectorInternal, filter: &Filter, top: usize) -> Result<Scored> {
        let is_dense = matches!(query, VectorInternal::Dense(_));
        let request = SearchRequest {
            query: QueryEnum::Nearest(NamedQuery { query, using: Some(if is_dense { DENSE } else { WORDS }.into()) }),
            params: Some(SearchParams { exact: is_dense || filter.among.is_some(), ..SearchParams::default() }),
            filter: self.conditions(filter)?,
            limit: top,
            offset: 0,
            with_payload: None,
            with_vector: None,
            score_threshold: None,
        };
        let points = self.explain_read(catch_panic(|| Ok(shard.search(request)?)))?;
        Ok(points.into_iter().filter_map(|point| Some((uuid_of(point.id)?, point.score))).collect())
    }

    fn by_words(&self, terms: &SparseVector, filter: &Filter, top: usize) -> Result<Scored> {
        let mut found =
            self.best_of(self.text(filter.fixes_only)?, VectorInternal::Sparse(terms.clone()), filter, top)?;
        found.retain(|(_, score)| *score > 0.0);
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
        in_parallel(&parts, |part| match filter.among.as_ref().map(|ids| part.may_contain(ids)).transpose()? {
            Some(ids) if ids.is_empty() => Ok(vec![]),
            among => {
                let own = Filter { among, except_commit: filter.except_commit.clone(), ..filter };
                self.best_of(part.shard()?, vector.to_vec().into(), &own, top)
            }
        })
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
        let points = self.retrieve(self.text(fixes_only)?, Kind::Text, ids)?;
        let mut found: FxHashMap<_, _> = points.into_iter().map(|point| (point.id, point)).collect();
        let in_order = ids.iter().filter_map(|id| found.remove(&PointId::Uuid(*id)));
        in_order.map(|mut point| self.explain_read(record_of(&mut point))).collect()
    }

    fn for_each(&self, fixes_only: bool, with_vectors: bool, visit: &mut Visit) -> Result<()> {
        for page in pages(self.text(fixes_only)?, Content::Payload) {
            let (page, mut vectors) = (self.explain_read(page)?, FxHashMap::default());
            if with_vectors {
                let ids: Vec<Uuid> = page.iter().filter_map(|point| uuid_of(point.id)).collect();
                vectors.extend(self.vectors(&ids, fixes_only)?.into_iter().map(|point| (point.id, vector_of(point))));
            }
            for mut point in page {
                visit(self.explain_read(record_of(&mut point))?, vectors.remove(&point.id).flatten())?;
            }
        }
        Ok(())
    }
}
