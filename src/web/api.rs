//! The requests that the page makes.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::extract::multipart::{MultipartError, MultipartRejection};
use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, Multipart, Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::base::error::Error;
use crate::intake::desk::{Answer, Desk, MAX_ARCHIVE_BYTES, Refusal, Upload, icon_type};
use crate::intake::dialogue::{Action, MAX_MESSAGE_CHARS};

/// JSON may spell one character with twelve bytes.
const MAX_REQUEST_BYTES: usize = 16 * MAX_MESSAGE_CHARS;

/// Work that takes longer, such as a run in the sandbox, goes on beside the others.
const LONGEST_TURN: Duration = Duration::from_millis(100);

type Shared = State<Arc<Desk>>;
type Body<T> = Result<Json<T>, JsonRejection>;

pub fn router(desk: Arc<Desk>) -> Router {
    Router::new()
        .route(
            "/api/libraries",
            get(libraries).merge(post(add_library).layer(DefaultBodyLimit::max(MAX_ARCHIVE_BYTES))),
        )
        .route("/api/libraries/{id}/remove", post(remove_library))
        .route("/api/libraries/{id}/icon", get(icon))
        .route("/api/libraries/{id}/execution.json", get(execution_data))
        .route("/api/conversations", post(begin))
        .route("/api/conversations/{id}", get(conversation).post(act))
        .route("/api/conversations/{id}/report", get(report))
        .route("/api/conversations/{id}/report.md", get(markdown))
        .route("/api/reports", get(reports))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .with_state(desk)
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, error) = match self {
            Self::NotFound(thing) => {
                (StatusCode::NOT_FOUND, Error::new(format!("there is no such {thing}"), "start from the first page"))
            }
            Self::Invalid(error) => (StatusCode::BAD_REQUEST, error),
            Self::Stale => {
                (StatusCode::CONFLICT, Error::new("the conversation has moved on meanwhile", "read it, and try again"))
            }
            Self::Failed(error) => (StatusCode::INTERNAL_SERVER_ERROR, error),
        };
        (status, Json(json!({"error": error.cause, "help": error.remedy}))).into_response()
    }
}

fn body<T>(body: Body<T>) -> Answer<T> {
    body.map(|Json(body)| body).map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            Refusal::Invalid(Error::new(format!("a message has at most {MAX_MESSAGE_CHARS} characters"), "shorten it"))
        }
        _ => Refusal::Invalid(Error::new(rejection.body_text(), "send the JSON that the page sends")),
    })
}

/// The desk waits for the disk and the sandbox, so it works on a thread of its own.
async fn at_desk<T: Send + 'static>(
    State(desk): Shared,
    work: impl FnOnce(&Desk) -> Answer<T> + Send + 'static,
) -> Answer<T> {
    let crashed = |_| {
        Err(Refusal::Failed(Error::new(
            "tensorguard failed on a fault of its own",
            "say it another way, and report the server's log",
        )))
    };
    // Replies take turns. If all ran at once, the one that holds the embedding model would get too little of a core.
    static TURNS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(rayon::current_num_threads() + 1));
    let turn = TURNS.acquire().await;
    let mut task = tokio::task::spawn_blocking(move || work(&desk));
    let early = tokio::time::timeout(LONGEST_TURN, &mut task).await;
    drop(turn);
    match early {
        Ok(answer) => answer,
        Err(_) => task.await,
    }
    .unwrap_or_else(crashed)
}

async fn libraries(State(desk): Shared) -> Json<Value> {
    Json(desk.libraries.summaries())
}

async fn add_library(desk: Shared, form: Result<Multipart, MultipartRejection>) -> Answer<(StatusCode, Json<Value>)> {
    let invalid = |cause: String| {
        Refusal::Invalid(Error::new(cause, "send a form with a name, an archive and, if you like, an icon"))
    };
    let unreadable = |error: MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => Refusal::Invalid(Error::new(
            format!("an upload has at most {} MiB", MAX_ARCHIVE_BYTES >> 20),
            "leave some files out",
        )),
        _ => invalid(error.body_text()),
    };
    let mut form = form.map_err(|rejection| invalid(rejection.body_text()))?;
    let mut upload = Upload { name: String::new(), icon: None, archive: vec![] };
    while let Some(field) = form.next_field().await.map_err(unreadable)? {
        match field.name() {
            Some("name") => upload.name = crate::report::printable_line(&field.text().await.map_err(unreadable)?),
            Some("icon") => {
                upload.icon = Some(field.bytes().await.map_err(unreadable)?.to_vec()).filter(|icon| !icon.is_empty())
            }
            Some("archive") => upload.archive = field.bytes().await.map_err(unreadable)?.into(),
            _ => {}
        }
    }
    let id = at_desk(desk, |desk| desk.libraries.add(upload).map_err(Refusal::Invalid)).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({"id": id}))))
}

async fn remove_library(desk: Shared, Path(id): Path<String>) -> Answer<Json<Value>> {
    at_desk(desk, move |desk| desk.libraries.remove(&id).map(|()| Json(json!({}))).map_err(Refusal::Invalid)).await
}

async fn icon(State(desk): Shared, Path(id): Path<String>) -> Answer<impl IntoResponse> {
    let icon = desk.libraries.get(&id).and_then(|library| library.icon.clone());
    icon.and_then(|icon| Some(([(CONTENT_TYPE, icon_type(&icon)?)], icon))).ok_or(Refusal::NotFound("icon"))
}

async fn execution_data(desk: Shared, Path(id): Path<String>) -> Answer<impl IntoResponse> {
    let text = at_desk(desk, move |desk| Ok(json!(desk.library(&id)?.1.data).to_string())).await?;
    Ok(([(CONTENT_TYPE, "application/json"), (CONTENT_DISPOSITION, "attachment")], text))
}

#[derive(Deserialize)]
struct Begin {
    library: String,
}

async fn begin(desk: Shared, request: Body<Begin>) -> Answer<Json<Value>> {
    let Begin { library } = body(request)?;
    at_desk(desk, move |desk| desk.begin(&library)).await.map(Json)
}

async fn conversation(desk: Shared, Path(id): Path<String>) -> Answer<Json<Value>> {
    at_desk(desk, move |desk| desk.view(&id)).await.map(Json)
}

#[derive(Deserialize)]
struct Act {
    revision: i64,
    #[serde(flatten)]
    action: Action,
}

async fn act(desk: Shared, Path(id): Path<String>, request: Body<Act>) -> Answer<Json<Value>> {
    let Act { revision, action } = body(request)?;
    at_desk(desk, move |desk| desk.act(&id, revision, action)).await.map(Json)
}

async fn report(desk: Shared, Path(id): Path<String>) -> Answer<Json<Value>> {
    at_desk(desk, move |desk| desk.report(&id)).await.map(Json)
}

async fn markdown(desk: Shared, id: Path<String>) -> Answer<impl IntoResponse> {
    let text = report(desk, id).await?["markdown"].as_str().unwrap_or_default().to_owned();
    Ok(([(CONTENT_TYPE, "text/markdown; charset=utf-8"), (CONTENT_DISPOSITION, "attachment")], text))
}

async fn reports(desk: Shared) -> Answer<Json<Value>> {
    at_desk(desk, Desk::reports).await.map(Json)
}
