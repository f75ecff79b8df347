//! A stand-in for a Qdrant server on loopback, with only the calls that the store makes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ::qdrant_client::qdrant::*;
use tonic::{Request, Response, Status};

#[derive(Clone, Default)]
struct Loopback(Arc<Mutex<HashMap<String, Vec<PointStruct>>>>);

/// Starts a server that lives as long as the process, and gives its URL.
pub fn serve() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let service = Loopback::default();
    let run = async move {
        let incoming =
            tonic::transport::server::TcpIncoming::from(tokio::net::TcpListener::from_std(listener).unwrap());
        let mut server = tonic::transport::Server::builder();
        let router = server.add_service(points_server::PointsServer::new(service.clone()));
        router.add_service(collections_server::CollectionsServer::new(service)).serve_with_incoming(incoming).await
    };
    std::thread::spawn(move || tokio::runtime::Runtime::new().unwrap().block_on(run));
    url
}

fn holds(condition: &Condition, point: &PointStruct) -> bool {
    let Some(condition::ConditionOneOf::Field(field)) = &condition.condition_one_of else { panic!("{condition:?}") };
    if let Some(range) = &field.range {
        return point
            .payload
            .get(&field.key)
            .and_then(Value::as_integer)
            .is_some_and(|value| value as f64 >= range.gte.unwrap());
    }
    let wanted: Value = match field.r#match.clone().unwrap().match_value.unwrap() {
        r#match::MatchValue::Boolean(flag) => flag.into(),
        r#match::MatchValue::Keyword(text) => text.into(),
        other => panic!("{other:?}"),
    };
    point.payload.get(&field.key) == Some(&wanted)
}

impl Loopback {
    fn matching(&self, collection: &str, filter: Option<Filter>) -> Vec<PointStruct> {
        let filter = filter.unwrap_or_default();
        let mut points = self.0.lock().unwrap()[collection].clone();
        points.retain(|point| {
            filter.must.iter().all(|must| holds(must, point)) && !filter.must_not.iter().any(|not| holds(not, point))
        });
        points
    }
}

fn dot(query: &QueryPoints, point: &PointStruct) -> f32 {
    let Some(query::Variant::Nearest(VectorInput { variant: Some(vector_input::Variant::Dense(wanted)) })) =
        query.query.clone().unwrap().variant
    else {
        panic!("{query:?}")
    };
    let Some(vectors::VectorsOptions::Vectors(named)) = point.vectors.clone().unwrap().vectors_options else {
        panic!("{point:?}")
    };
    let Some(vector::Vector::Dense(own)) = &named.vectors[query.using()].vector else { panic!("{named:?}") };
    wanted.data.iter().zip(&own.data).map(|(a, b)| a * b).sum()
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
            let exists = self.0.lock().unwrap().contains_key(&request.get_ref().collection_name);
            Ok(Response::new(CollectionExistsResponse { result: Some(CollectionExists { exists }), ..Default::default() }))
        }

        async fn create(&self, request: Request<CreateCollection>) -> Result<Response<CollectionOperationResponse>, Status> {
            match self.0.lock().unwrap().insert(request.into_inner().collection_name, vec![]) {
                Some(_) => Err(Status::already_exists("collection")),
                None => Ok(Response::new(CollectionOperationResponse { result: true, ..Default::default() })),
            }
        }
    }
    refusing {
        get(GetCollectionInfoRequest) -> GetCollectionInfoResponse,
        list(ListCollectionsRequest) -> ListCollectionsResponse,
        update(UpdateCollection) -> CollectionOperationResponse,
        delete(DeleteCollection) -> CollectionOperationResponse,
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
            let (request, mut collections) = (request.into_inner(), self.0.lock().unwrap());
            let points = collections.get_mut(&request.collection_name).ok_or_else(|| Status::not_found("collection"))?;
            points.retain(|old| request.points.iter().all(|new| new.id != old.id));
            points.extend(request.points);
            Ok(Response::new(PointsOperationResponse::default()))
        }

        async fn get(&self, request: Request<GetPoints>) -> Result<Response<GetResponse>, Status> {
            let GetPoints { collection_name, ids, .. } = request.into_inner();
            let found = self.matching(&collection_name, None).into_iter().filter(|point| ids.contains(point.id.as_ref().unwrap()));
            let result = found.map(|point| RetrievedPoint { id: point.id, ..Default::default() }).collect();
            Ok(Response::new(GetResponse { result, ..Default::default() }))
        }

        async fn scroll(&self, request: Request<ScrollPoints>) -> Result<Response<ScrollResponse>, Status> {
            let ScrollPoints { collection_name, filter, offset, .. } = request.into_inner();
            // A server may send fewer than the limit. One at a time makes the client turn pages.
            let mut rest = self.matching(&collection_name, filter).into_iter().skip_while(|point| offset.is_some() && point.id != offset);
            let result = rest.next().map(|point| RetrievedPoint { payload: point.payload, ..Default::default() }).into_iter().collect();
            Ok(Response::new(ScrollResponse { result, next_page_offset: rest.next().and_then(|point| point.id), ..Default::default() }))
        }

        async fn count(&self, request: Request<CountPoints>) -> Result<Response<CountResponse>, Status> {
            let CountPoints { collection_name, filter, .. } = request.into_inner();
            let count = self.matching(&collection_name, filter).len() as u64;
            Ok(Response::new(CountResponse { result: Some(CountResult { count }), ..Default::default() }))
        }

        async fn query(&self, request: Request<QueryPoints>) -> Result<Response<QueryResponse>, Status> {
            let query = request.into_inner();
            let score = |point: PointStruct| ScoredPoint { score: dot(&query, &point), payload: point.payload, ..Default::default() };
            let mut result: Vec<_> = self.matching(&query.collection_name, query.filter.clone()).into_iter().map(score).collect();
            result.sort_by(|a, b| b.score.total_cmp(&a.score));
            result.truncate(query.limit() as usize);
            Ok(Response::new(QueryResponse { result, ..Default::default() }))
        }
    }
    refusing {
        delete(DeletePoints) -> PointsOperationResponse,
        update_vectors(UpdatePointVectors) -> PointsOperationResponse,
        delete_vectors(DeletePointVectors) -> PointsOperationResponse,
        set_payload(SetPayloadPoints) -> PointsOperationResponse,
        overwrite_payload(SetPayloadPoints) -> PointsOperationResponse,
        delete_payload(DeletePayloadPoints) -> PointsOperationResponse,
        clear_payload(ClearPayloadPoints) -> PointsOperationResponse,
        create_field_index(CreateFieldIndexCollection) -> PointsOperationResponse,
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
