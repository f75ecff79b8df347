//! A stand-in for a Qdrant server on loopback, with only the calls that the store makes.
//!
//! As in Qdrant: an upsert replaces the whole point, `update_vectors` keeps a point's other vectors and fails for
//! an unknown point, a sparse search gives only points that share a term, and a scroll goes by id. It is as strict
//! as a server can be: it takes messages of 4 MiB, and filters only by fields that have an index. It also
//! keeps the limits of strict mode, if it is given some.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use ::qdrant_client::qdrant::*;
use tonic::{Request, Response, Status};

#[derive(Clone)]
struct Point {
    id: PointId,
    payload: HashMap<String, Value>,
    vectors: HashMap<String, vector::Vector>,
}

#[derive(Default)]
pub struct Collection {
    pub settings: CreateCollection,
    indexed_fields: HashMap<String, PayloadSchemaInfo>,
    points: BTreeMap<String, Point>,
}

#[derive(Clone, Default)]
pub struct Loopback {
    pub collections: Arc<Mutex<HashMap<String, Collection>>>,
    /// What the next upserts meet, last first.
    pub faults: Arc<Mutex<Vec<Result<(), Status>>>>,
    pub hides_collections_once: Arc<AtomicBool>,
    /// How many of the next updates get `WaitTimeout`, and are lost.
    pub late_updates: Arc<AtomicUsize>,
    /// If this is set, no scroll is answered, and each is counted.
    pub hung_scrolls: Option<Arc<AtomicUsize>>,
    pub strict: StrictModeConfig,
    pub api_key: Option<&'static str>,
}

impl Loopback {
    /// Starts a server that lives as long as the process, and gives its URL.
    pub fn serve(&self) -> String {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (url, service) = (format!("http://{}", listener.local_addr().unwrap()), self.clone());
        let run = async move {
            let incoming =
                tonic::transport::server::TcpIncoming::from(tokio::net::TcpListener::from_std(listener).unwrap())
                    .with_nodelay(Some(true));
            let mut server = tonic::transport::Server::builder();
            let router = server.add_service(points_server::PointsServer::new(service.clone()));
            router.add_service(collections_server::CollectionsServer::new(service)).serve_with_incoming(incoming).await
        };
        std::thread::spawn(move || tokio::runtime::Runtime::new().unwrap().block_on(run));
        url
    }

    fn too_late(&self) -> Option<Response<PointsOperationResponse>> {
        self.late_updates.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).ok()?;
        let result = Some(UpdateResult { status: UpdateStatus::WaitTimeout.into(), ..Default::default() });
        Some(Response::new(PointsOperationResponse { result, ..Default::default() }))
    }

    fn allow_update(&self, points: usize) -> Result<(), Status> {
        within(points, self.strict.upsert_max_batchsize, "an update")?;
        within(points, self.strict.write_rate_limit, "a minute's writes")
    }

    fn allow_exact(&self, is_exact: bool) -> Result<(), Status> {
        within(is_exact as usize, self.strict.search_allow_exact.map(u64::from), "exact")
    }

    fn with<T>(
        &self,
        name: &str,
        answer: impl FnOnce(&mut Collection) -> Result<T, Status>,
    ) -> Result<Response<T>, Status> {
        answer(self.collections.lock().unwrap().get_mut(name).ok_or_else(|| Status::not_found("collection"))?)
            .map(Response::new)
    }
}

fn within(value: usize, limit: Option<impl Into<u64>>, name: &str) -> Result<(), Status> {
    let is_over = limit.is_some_and(|limit| value as u64 > limit.into());
    if is_over { Err(Status::invalid_argument(format!("{value} is over the limit for {name}"))) } else { Ok(()) }
}

fn key(id: &PointId) -> String {
    format!("{id:?}")
}

fn holds(condition: &Condition, point: &Point) -> bool {
    use condition::ConditionOneOf::*;
    match condition.condition_one_of.as_ref().unwrap() {
        HasId(ids) => ids.has_id.contains(&point.id),
        HasVector(name) => point.vectors.contains_key(&name.has_vector),
        Field(FieldCondition { key, range: Some(range), .. }) => {
            point.payload.get(key).and_then(Value::as_integer).is_some_and(|value| value as f64 >= range.gte.unwrap())
        }
        Field(field) => match field.r#match.clone().unwrap().match_value.unwrap() {
            r#match::MatchValue::Boolean(flag) => point.payload.get(&field.key) == Some(&flag.into()),
            r#match::MatchValue::Keyword(text) => point.payload.get(&field.key) == Some(&text.into()),
            other => panic!("{other:?}"),
        },
        other => panic!("{other:?}"),
    }
}

impl Collection {
    fn matching(&self, filter: Option<Filter>) -> Result<impl Iterator<Item = &Point>, Status> {
        let filter = filter.unwrap_or_default();
        for condition in
            filter.must.iter().chain(&filter.must_not).filter(|_| self.settings.sparse_vectors_config.is_some())
        {
            if let Some(condition::ConditionOneOf::Field(field)) = &condition.condition_one_of
                && !self.indexed_fields.contains_key(&field.key)
            {
                return Err(Status::invalid_argument(format!("no index for {}", field.key)));
            }
        }
        Ok(self.points.values().filter(move |point| {
            filter.must.iter().all(|must| holds(must, point)) && !filter.must_not.iter().any(|not| holds(not, point))
        }))
    }

    fn named(&self, vectors: Option<Vectors>) -> Result<HashMap<String, vector::Vector>, Status> {
        let Some(vectors::VectorsOptions::Vectors(named)) = vectors.unwrap().vectors_options else {
            panic!("vectors have names")
        };
        let Some(vectors_config::Config::ParamsMap(dense)) = &self.settings.vectors_config.as_ref().unwrap().config
        else {
            panic!("vectors have names")
        };
        let is_sparse =
            |name| self.settings.sparse_vectors_config.as_ref().is_some_and(|sparse| sparse.map.contains_key(name));
        if !named.vectors.keys().all(|name| dense.map.contains_key(name) || is_sparse(name)) {
            return Err(Status::invalid_argument("no such vector"));
        }
        Ok(named.vectors.into_iter().map(|(name, vector)| (name, vector.vector.unwrap())).collect())
    }

    fn score(&self, name: &str, query: &vector_input::Variant, point: &Point) -> Option<f32> {
        let weight = |point: &Point, term: &u32| match point.vectors.get(name)? {
            vector::Vector::Sparse(own) => Some(own.values[own.indices.iter().position(|own| own == term)?]),
            other => panic!("{other:?}"),
        };
        let rarity = |term| {
            let with = self.points.values().filter(|point| weight(point, term).is_some()).count() as f32;
            ((self.points.len() as f32 - with + 0.5) / (with + 0.5)).ln_1p()
        };
        match (query, point.vectors.get(name)?) {
            (vector_input::Variant::Dense(asked), vector::Vector::Dense(own)) => {
                Some(asked.data.iter().zip(&own.data).map(|(a, b)| a * b).sum())
            }
            (vector_input::Variant::Sparse(asked), _) => {
                asked.indices.iter().filter_map(|term| Some(weight(point, term)? * rarity(term))).reduce(|a, b| a + b)
            }
            other => panic!("{other:?}"),
        }
    }
}

fn retrieved(
    point: &Point,
    payload: &Option<WithPayloadSelector>,
    vectors: &Option<WithVectorsSelector>,
) -> RetrievedPoint {
    let is_wanted = |field: &String| match payload.as_ref().and_then(|payload| payload.selector_options.as_ref()) {
        Some(with_payload_selector::SelectorOptions::Exclude(unwanted)) => !unwanted.fields.contains(field),
        other => other != Some(&with_payload_selector::SelectorOptions::Enable(false)),
    };
    let names = match vectors.as_ref().and_then(|vectors| vectors.selector_options.as_ref()) {
        Some(with_vectors_selector::SelectorOptions::Include(wanted)) => &wanted.names[..],
        _ => &[],
    };
    let output = |name: &String| {
        let vector::Vector::Dense(dense) = point.vectors.get(name)? else { return None };
        Some((
            name.clone(),
            VectorOutput { vector: Some(vector_output::Vector::Dense(dense.clone())), ..Default::default() },
        ))
    };
    let named = NamedVectorsOutput { vectors: names.iter().filter_map(output).collect() };
    RetrievedPoint {
        id: Some(point.id.clone()),
        payload: point.payload.clone().into_iter().filter(|(field, _)| is_wanted(field)).collect(),
        vectors: Some(VectorsOutput { vectors_options: Some(vectors_output::VectorsOptions::Vectors(named)) }),
        ..Default::default()
    }
}

macro_rules! service {
    ($service:path { $($methods:tt)* } refusing { $($name:ident($request:ty) -> $reply:ty,)* }) => {
        #[tonic::async_trait]
        impl $service for Loopback {
            $($methods)*
            $(async fn $name(&self, _: Request<$request>) -> Result<Response<$reply>, Status> {
                Err(Status::unimplemented(stringify!($name)))
            })*
        }
    };
}

service! {
    collections_server::Collections {
        async fn collection_exists(&self, request: Request<CollectionExistsRequest>) -> Result<Response<CollectionExistsResponse>, Status> {
            if self.api_key.is_some_and(|key| request.metadata().get("api-key").is_none_or(|sent| sent != key)) {
                return Err(Status::unauthenticated("wrong key"));
            }
            let exists = self.collections.lock().unwrap().contains_key(&request.get_ref().collection_name)
                && !self.hides_collections_once.swap(false, Ordering::SeqCst);
            Ok(Response::new(CollectionExistsResponse { result: Some(CollectionExists { exists }), ..Default::default() }))
        }

        async fn create(&self, request: Request<CreateCollection>) -> Result<Response<CollectionOperationResponse>, Status> {
            let (settings, mut collections) = (request.into_inner(), self.collections.lock().unwrap());
            if collections.contains_key(&settings.collection_name) {
                return Err(Status::already_exists("collection"));
            }
            collections.insert(settings.collection_name.clone(), Collection { settings, ..Default::default() });
            Ok(Response::new(CollectionOperationResponse { result: true, ..Default::default() }))
        }

        async fn get(&self, request: Request<GetCollectionInfoRequest>) -> Result<Response<GetCollectionInfoResponse>, Status> {
            self.with(&request.get_ref().collection_name, |collection| {
                let params = Some(CollectionParams { vectors_config: collection.settings.vectors_config.clone(), ..Default::default() });
                let config = Some(CollectionConfig { params, strict_mode_config: Some(self.strict.clone()), ..Default::default() });
                let payload_schema = collection.indexed_fields.clone();
                Ok(GetCollectionInfoResponse { result: Some(CollectionInfo { config, payload_schema, ..Default::default() }), ..Default::default() })
            })
        }

        async fn delete(&self, request: Request<DeleteCollection>) -> Result<Response<CollectionOperationResponse>, Status> {
            let result = self.collections.lock().unwrap().remove(&request.get_ref().collection_name).is_some();
            Ok(Response::new(CollectionOperationResponse { result, ..Default::default() }))
        }
    } refusing {
        list(ListCollectionsRequest) -> ListCollectionsResponse,
        update(UpdateCollection) -> CollectionOperationResponse,
        update_aliases(ChangeAliases) -> CollectionOperationResponse,
        list_collection_aliases(ListCollectionAliasesRequest) -> ListAliasesResponse,
        list_aliases(ListAliasesRequest) -> ListAliasesResponse,
        collection_cluster_info(CollectionClusterInfoRequest) -> CollectionClusterInfoResponse,
        update_collection_cluster_setup(UpdateCollectionClusterSetupRequest) -> UpdateCollectionClusterSetupResponse,
        create_shard_key(CreateShardKeyRequest) -> CreateShardKeyResponse,
        delete_shard_key(DeleteShardKeyRequest) -> DeleteShardKeyResponse,
        list_shard_keys(ListShardKeysRequest) -> ListShardKeysResponse,
    }
}

service! {
    points_server::Points {
        async fn upsert(&self, request: Request<UpsertPoints>) -> Result<Response<PointsOperationResponse>, Status> {
            self.faults.lock().unwrap().pop().transpose()?;
            let UpsertPoints { collection_name, points, .. } = request.into_inner();
            if let Some(answer) = self.too_late() {
                return Ok(answer);
            }
            self.allow_update(points.len())?;
            self.with(&collection_name, |collection| {
                for PointStruct { id, payload, vectors } in points {
                    let point = Point { id: id.unwrap(), payload, vectors: collection.named(vectors)? };
                    for (name, limits) in self.strict.sparse_config.iter().flat_map(|sparse| &sparse.sparse_config) {
                        if let vector::Vector::Sparse(terms) = &point.vectors[name] {
                            within(terms.indices.len(), limits.max_length, "a sparse vector")?;
                        }
                    }
                    collection.points.insert(key(&point.id), point);
                }
                Ok(Default::default())
            })
        }

        async fn update_vectors(&self, request: Request<UpdatePointVectors>) -> Result<Response<PointsOperationResponse>, Status> {
            let UpdatePointVectors { collection_name, points, .. } = request.into_inner();
            if let Some(answer) = self.too_late() {
                return Ok(answer);
            }
            self.allow_update(points.len())?;
            self.with(&collection_name, |collection| {
                for PointVectors { id, vectors } in points {
                    let vectors = collection.named(vectors)?;
                    collection.points.get_mut(&key(&id.unwrap())).ok_or_else(|| Status::not_found("point"))?.vectors.extend(vectors);
                }
                Ok(Default::default())
            })
        }

        async fn create_field_index(&self, request: Request<CreateFieldIndexCollection>) -> Result<Response<PointsOperationResponse>, Status> {
            let CreateFieldIndexCollection { collection_name, field_name, .. } = request.into_inner();
            self.with(&collection_name, |collection| {
                within(collection.indexed_fields.len() + 1, self.strict.max_payload_index_count, "payload indexes")?;
                collection.indexed_fields.insert(field_name, Default::default());
                Ok(Default::default())
            })
        }

        async fn get(&self, request: Request<GetPoints>) -> Result<Response<GetResponse>, Status> {
            let GetPoints { collection_name, ids, with_payload, with_vectors, .. } = request.into_inner();
            within(ids.len(), self.strict.read_rate_limit, "a minute's reads")?;
            self.with(&collection_name, |collection| {
                let found = ids.iter().filter_map(|id| collection.points.get(&key(id)));
                Ok(GetResponse { result: found.map(|point| retrieved(point, &with_payload, &with_vectors)).collect(), ..Default::default() })
            })
        }

        async fn scroll(&self, request: Request<ScrollPoints>) -> Result<Response<ScrollResponse>, Status> {
            let ScrollPoints { collection_name, filter, offset, limit, with_payload, with_vectors, .. } = request.into_inner();
            if let Some(count) = &self.hung_scrolls {
                count.fetch_add(1, Ordering::SeqCst);
                std::future::pending::<()>().await;
            }
            within(limit.unwrap_or(10) as usize, self.strict.max_query_limit, "a scroll")?;
            self.with(&collection_name, |collection| {
                let first = offset.as_ref().map(key).unwrap_or_default();
                let mut rest = collection.matching(filter)?.skip_while(|point| key(&point.id) < first);
                let page = rest.by_ref().take(limit.unwrap_or(10) as usize);
                let result = page.map(|point| retrieved(point, &with_payload, &with_vectors)).collect();
                Ok(ScrollResponse { result, next_page_offset: rest.next().map(|point| point.id.clone()), ..Default::default() })
            })
        }

        async fn count(&self, request: Request<CountPoints>) -> Result<Response<CountResponse>, Status> {
            let CountPoints { collection_name, filter, exact, .. } = request.into_inner();
            self.allow_exact(exact != Some(false))?;
            self.with(&collection_name, |collection| {
                let count = collection.matching(filter)?.count() as u64;
                Ok(CountResponse { result: Some(CountResult { count }), ..Default::default() })
            })
        }

        async fn query(&self, request: Request<QueryPoints>) -> Result<Response<QueryResponse>, Status> {
            let query = request.into_inner();
            let Some(query::Variant::Nearest(VectorInput { variant: Some(input) })) = query.query.clone().unwrap().variant else {
                panic!("{query:?}")
            };
            let params = query.params.clone().unwrap_or_default();
            self.allow_exact(params.exact())?;
            within(params.hnsw_ef() as usize, self.strict.search_max_hnsw_ef, "hnsw_ef")?;
            within(query.limit() as usize, self.strict.max_query_limit, "a search")?;
            for condition in query.filter.iter().flat_map(|filter| &filter.must) {
                if let Some(condition::ConditionOneOf::HasId(ids)) = &condition.condition_one_of {
                    within(ids.has_id.len(), self.strict.condition_max_size, "a condition")?;
                }
            }
            self.with(&query.collection_name, |collection| {
                let scored = |point: &Point| {
                    let score = collection.score(query.using(), &input, point)?;
                    Some(ScoredPoint { id: Some(point.id.clone()), score, ..Default::default() })
                };
                let mut result: Vec<_> = collection.matching(query.filter.clone())?.filter_map(scored).collect();
                result.sort_by(|a, b| b.score.total_cmp(&a.score));
                let result = result.into_iter().skip(query.offset() as usize).take(query.limit() as usize).collect();
                Ok(QueryResponse { result, ..Default::default() })
            })
        }
    } refusing {
        delete(DeletePoints) -> PointsOperationResponse,
        delete_vectors(DeletePointVectors) -> PointsOperationResponse,
        set_payload(SetPayloadPoints) -> PointsOperationResponse,
        overwrite_payload(SetPayloadPoints) -> PointsOperationResponse,
        delete_payload(DeletePayloadPoints) -> PointsOperationResponse,
        clear_payload(ClearPayloadPoints) -> PointsOperationResponse,
        delete_field_index(DeleteFieldIndexCollection) -> PointsOperationResponse,
        create_vector_name(CreateVectorNameRequest) -> PointsOperationResponse,
        delete_vector_name(DeleteVectorNameRequest) -> PointsOperationResponse,
        search(SearchPoints) -> SearchResponse,
        search_batch(SearchBatchPoints) -> SearchBatchResponse,
        search_groups(SearchPointGroups) -> SearchGroupsResponse,
        recommend(RecommendPoints) -> RecommendResponse,
        recommend_batch(RecommendBatchPoints) -> RecommendBatchResponse,
        recommend_groups(RecommendPointGroups) -> RecommendGroupsResponse,
        discover(DiscoverPoints) -> DiscoverResponse,
        discover_batch(DiscoverBatchPoints) -> DiscoverBatchResponse,
        update_batch(UpdateBatchPoints) -> UpdateBatchResponse,
        query_batch(QueryBatchPoints) -> QueryBatchResponse,
        query_groups(QueryPointGroups) -> QueryGroupsResponse,
        facet(FacetCounts) -> FacetResponse,
        search_matrix_pairs(SearchMatrixPoints) -> SearchMatrixPairsResponse,
        search_matrix_offsets(SearchMatrixPoints) -> SearchMatrixOffsetsResponse,
    }
}
