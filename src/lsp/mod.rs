//! Serves the Language Server Protocol on standard input and output.

mod actions;
mod diagnostics;
mod hover;
mod positions;
mod session;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};

use lsp_server::{Connection, ErrorCode, Message, Request, Response};
use lsp_types::request::{CodeActionRequest, HoverRequest, Request as _};
use lsp_types::{InitializeParams, ServerCapabilities, TextDocumentSyncKind, TextDocumentSyncOptions};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use session::Session;

use crate::base::error::{Error, Explain, Result};

const FAILED: &str = "the language server's session failed";
const REMEDY: &str = "start `tensorguard lsp` from an editor";

fn capabilities() -> Value {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(true.into()),
        ..Default::default()
    };
    json!(ServerCapabilities {
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        code_action_provider: Some(true.into()),
        ..Default::default()
    })
}

fn parameters<T: DeserializeOwned>(json: Value) -> Result<T> {
    serde_json::from_value(json).explain("the parameters do not fit", "follow the protocol")
}

fn answer(session: &Session, Request { id, method, params }: Request) -> Response {
    let work = || match method.as_str() {
        HoverRequest::METHOD => Some(parameters(params).and_then(|it| hover::hover(session, &it)).map(|it| json!(it))),
        CodeActionRequest::METHOD => {
            Some(parameters(params).and_then(|it| actions::actions(session, &it)).map(|it| json!(it)))
        }
        _ => None,
    };
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Some(Ok(result))) => Response::new_ok(id, result),
        Ok(Some(Err(error))) => Response::new_err(id, ErrorCode::RequestFailed as i32, error.one_line()),
        Ok(None) => Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("`{method}` is not served")),
        Err(_) => {
            Response::new_err(id, ErrorCode::InternalError as i32, "tensorguard failed on a fault of its own".into())
        }
    }
}

/// Returns when the editor shuts the server down.
pub fn serve() -> Result<()> {
    let (connection, threads) = Connection::stdio();
    let opening: InitializeParams = parameters(connection.initialize(capabilities()).explain(FAILED, REMEDY)?)?;
    #[expect(deprecated, reason = "some editors send nothing else")]
    let folders = opening.workspace_folders.into_iter().flatten().map(|folder| folder.uri).chain(opening.root_uri);
    let sender = connection.sender.clone();
    let mut session = Session::new(folders.filter_map(|uri| uri.to_file_path().ok()).collect(), move |it| {
        drop(sender.send(it.into()))
    })?;
    loop {
        match connection.receiver.recv().map_err(|_| Error::new("the editor left without a shutdown", REMEDY))? {
            Message::Request(request) if connection.handle_shutdown(&request).explain(FAILED, REMEDY)? => break,
            Message::Request(request) => {
                connection.sender.send(answer(&session, request).into()).explain(FAILED, REMEDY)?
            }
            Message::Notification(notification) => session.notice(notification),
            Message::Response(_) => {}
        }
    }
    drop((session, connection));
    threads.join().explain(FAILED, REMEDY)
}
