//! `serve`: the guided bug report, as a page and the JSON behind it.

mod api;
mod guard;

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use crate::base::error::{Explain, Result};
use crate::base::runtime::STACK_BYTES;
use crate::intake::desk::Desk;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const ASSETS: [(&str, &str, &str); 8] = [
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("assets/page.css")),
    ("/main.js", SCRIPT, include_str!("assets/main.js")),
    ("/common.js", SCRIPT, include_str!("assets/common.js")),
    ("/card.js", SCRIPT, include_str!("assets/card.js")),
    ("/chat.js", SCRIPT, include_str!("assets/chat.js")),
    ("/libraries.js", SCRIPT, include_str!("assets/libraries.js")),
    ("/report.js", SCRIPT, include_str!("assets/report.js")),
];

pub fn listen(port: u16) -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).and_then(|it| it.set_nonblocking(true).map(|()| it));
    listener.explain(format_args!("cannot listen on port {port}"), "give --port another; 0 takes a free one")
}

/// Prints the address, as JSON if `is_json`, and serves until the process is ended.
pub fn serve(listener: TcpListener, desk: Desk, is_json: bool) -> Result<()> {
    let asset = |router: axum::Router, (path, kind, text)| {
        router.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    };
    let router =
        ASSETS.into_iter().fold(api::router(Arc::new(desk)), asset).layer(axum::middleware::from_fn(guard::guard));
    let serve = async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let address = format!("http://{}/", listener.local_addr()?);
        writeln!(
            std::io::stdout(),
            "{}",
            if is_json { serde_json::json!({"address": address}).to_string() } else { address }
        )?;
        axum::serve(listener, router).await
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES / 8).enable_all().build();
    runtime
        .and_then(|runtime| runtime.block_on(serve))
        .explain("the server stopped", "start it again; nothing that it confirmed is lost")
}
