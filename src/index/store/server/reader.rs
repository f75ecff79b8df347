//! Searches and lists a collection.

use qdrant_client::Payload;
use qdrant_client::qdrant::point_id::PointIdOptions;
use qdrant_client::qdrant::{
    self, Condition, GetPointsBuilder, PointId, QueryPointsBuilder, ScrollPointsBuilder, SearchParamsBuilder,
    VectorInput, VectorsSelector, vector_output,
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::collection::Collection;
use crate::base::error::{Explain, Result};
use crate::index::Precision;
use crate::index::entry::{Counts, Entry};
use crate::index::record::Record;
use crate::index::store::interface::{Filter, PAGE, Reader, StoreQuery, Visit, WORDS};

/// The fields that an entry does not need.
const TEXT_FIELDS: [&str; 5] = ["source", "path", "subject", "details", "diff"];

fn flag(name: &str) -> Condition {
    Condition::matches(name, true)
}

fn uuid(id: Option<PointId>) -> Option<Uuid> {
    if let PointIdOptions::Uuid(text) = id?.point_id_options? { text.parse().ok() } else { None }
}

fn conditions(filter: &Filter) -> qdrant::Filter {
    let among = filter.among.iter().map(|ids| Condition::has_id(ids.iter().map(Uuid::to_string)));
    let own = filter.except_commit.iter().map(|commit| Condition::matches("commit", commit.clone()));
    let later =
        |time: i64| Condition::range("time", qdrant::Range { gte: Some(time as f64), ..qdrant::Range::default() });
    qdrant::Filter {
        must: among.chain(filter.fixes_only.then(|| flag("checker_fix"))).collect(),
        must_not: own.chain(filter.before.map(later)).collect(),
        ..qdrant::Filter::default()
    }
}

impl Collection {
    fn record(&self, payload: impl Into<Value>) -> Result<Record> {
        serde_json::from_value(payload.into())
            .explain(format_args!("`{}` holds a point that is no record", self.name()), "build the index again")
    }

    /// A search for more results than the server gives at once goes page by page.
    fn nearest(&self, request: QueryPointsBuilder, top: usize) -> Result<Vec<(Uuid, f32)>> {
        let (mut request, mut found) = (request.with_payload(false).build(), vec![]);
        for offset in (0..top).step_by(self.limits.results) {
            let limit = self.limits.results.min(top - offset);
            (request.offset, request.limit) = (Some(offset as u64), Some(limit as u64));
            let points = self.connection.call(|| self.connection.client.query(request.clone()))?.result;
            let is_last = points.len() < limit;
            found.extend(points.into_iter().filter_map(|point| Some((uuid(point.id)?, point.score))));
            if is_last {
                break;
            }
        }
        Ok(found)
    }
}

impl Reader for Collection {
    fn precision(&self) -> Precision {
        self.precision
    }

    fn is_empty(&self) -> Result<bool> {
        let request = ScrollPointsBuilder::new(self.name()).limit(1).with_payload(false).build();
        Ok(self.connection.call(|| self.connection.client.scroll(request.clone()))?.result.is_empty())
    }

    fn counts(&self) -> Result<Counts> {
        let related = flag(if self.version == 1 { "checker_fix" } else { "checker_related" });
        let embedded = Condition::has_vector(self.dense());
        Ok(Counts {
            changes: self.count(vec![])?,
            commits: self.count(vec![flag("first_of_commit")])?,
            checker_fixes: self.count(vec![flag("checker_fix")])?,
            checker_related: self.count(vec![related.clone()])?,
            embedded: self.count(vec![embedded.clone()])?,
            checker_related_embedded: self.count(vec![related, embedded])?,
        })
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let (mut entries, embedded) = (vec![], [Condition::has_vector(self.dense())]);
        // Points without a vector are listed first, so that one that is embedded meanwhile is listed twice and not
        // missed.
        for (filter, is_embedded) in
            [(qdrant::Filter::must_not(embedded.clone()), false), (qdrant::Filter::must(embedded), true)]
        {
            let brief = qdrant::PayloadExcludeSelector { fields: TEXT_FIELDS.map(str::to_owned).into() };
            self.scroll(ScrollPointsBuilder::new(self.name()).filter(filter).with_payload(brief), |point| {
                let mut payload = Value::from(Payload::from(point.payload));
                TEXT_FIELDS.iter().for_each(|field| payload[field] = json!(""));
                let entry = Entry::of(&self.record(payload)?);
                entries.extend(uuid(point.id).map(|id| Entry { id, is_embedded, ..entry }));
                Ok(())
            })?;
        }
        entries.sort_by_key(|entry| (entry.id, !entry.is_embedded));
        entries.dedup_by_key(|entry| entry.id);
        Ok(entries)
    }

    fn search(&self, query: &StoreQuery, filter: &Filter, top: usize) -> Result<Vec<(Uuid, f32)>> {
        let (name, input) = match query {
            StoreQuery::Sparse(_) if self.version == 1 => return Ok(vec![]),
            StoreQuery::Sparse(terms) => {
                (WORDS.to_owned(), VectorInput::new_sparse(terms.indices.clone(), terms.values.clone()))
            }
            StoreQuery::Dense(vector, _) => (self.dense(), VectorInput::new_dense(vector.to_vec())),
        };
        // A server compares a few listed points in full whether or not it is asked to.
        let is_exact = query.is_exact() && (self.limits.allows_exact || filter.among.is_none());
        let params = SearchParamsBuilder::default()
            .hnsw_ef(query.hnsw_ef().min(self.limits.hnsw_ef) as u64)
            .exact(is_exact)
            .build();
        let groups = filter
            .among
            .as_ref()
            .map_or(vec![None], |ids| ids.chunks(self.limits.ids).map(|ids| Some(ids.to_vec())).collect());
        let mut found = vec![];
        for among in groups {
            let request = QueryPointsBuilder::new(self.name())
                .query(qdrant::Query::new_nearest(input.clone()))
                .using(&name)
                .filter(conditions(&Filter { among, except_commit: filter.except_commit.clone(), ..*filter }));
            found.extend(self.nearest(request.params(params.clone()), top)?);
        }
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        found.truncate(top);
        Ok(found)
    }

    fn records(&self, ids: &[Uuid], _fixes_only: bool) -> Result<Vec<Record>> {
        let mut records = vec![];
        for page in ids.chunks(PAGE.min(self.limits.fetched)) {
            let ids: Vec<PointId> = page.iter().map(|id| id.to_string().into()).collect();
            let request = GetPointsBuilder::new(self.name(), ids).with_payload(true).build();
            for point in self.connection.call(|| self.connection.client.get_points(request.clone()))?.result {
                records.push(self.record(Payload::from(point.payload))?);
            }
        }
        Ok(records)
    }

    fn for_each(&self, fixes_only: bool, with_vectors: bool, visit: &mut Visit) -> Result<()> {
        let request = ScrollPointsBuilder::new(self.name())
            .filter(conditions(&Filter { fixes_only, ..Filter::default() }))
            .with_payload(true);
        let request =
            if with_vectors { request.with_vectors(VectorsSelector { names: vec![self.dense()] }) } else { request };
        self.scroll(request, |point| {
            let vector = match point.vectors.and_then(|vectors| vectors.get_vector_by_name(&self.dense())) {
                Some(vector_output::Vector::Dense(dense)) => Some(dense.data),
                _ => None,
            };
            visit(self.record(Payload::from(point.payload))?, vector)
        })
    }
}
