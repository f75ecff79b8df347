//! A scripted chat endpoint on loopback.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::text;

#[derive(Clone)]
pub struct Request {
    pub path: String,
    headers: Vec<(String, String)>,
    pub body: Value,
    pub received: Instant,
    /// How many came before it.
    pub number: usize,
}

impl Request {
    pub fn prompt(&self) -> &str {
        text(&self.body["messages"].as_array().unwrap().last().unwrap()["content"])
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0.eq_ignore_ascii_case(name)).map(|header| header.1.as_str())
    }
}

#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: vec![], body: body.to_string() }
    }

    pub fn completion(content: &str, finish_reason: &str) -> Self {
        Self::new(
            200,
            json!({"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}]}),
        )
    }

    pub fn answer(content: Value) -> Self {
        Self::completion(&content.to_string(), "stop")
    }

    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub fn with_usage(self, prompt_tokens: usize, completion_tokens: usize) -> Self {
        let mut body: Value = serde_json::from_str(&self.body).unwrap();
        body["usage"] = json!({"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens});
        Self { body: body.to_string(), ..self }
    }
}

pub struct Server {
    pub origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
    /// The most requests that were open at once.
    pub busiest: Arc<AtomicUsize>,
}

impl Server {
    /// Each request has a thread of its own, so a script may sleep.
    pub fn start(script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let server = Self {
            origin: format!("http://{}", listener.server_addr()),
            requests: Arc::default(),
            busiest: Arc::default(),
        };
        let shared = Arc::new((script, server.requests.clone(), server.busiest.clone(), AtomicUsize::new(0)));
        std::thread::spawn(move || {
            for mut incoming in listener.incoming_requests() {
                let shared = shared.clone();
                std::thread::spawn(move || {
                    let (script, requests, busiest, open) = &*shared;
                    let body = serde_json::from_reader(incoming.as_reader()).unwrap_or_default();
                    let headers = incoming
                        .headers()
                        .iter()
                        .map(|header| (header.field.to_string(), header.value.to_string()))
                        .collect();
                    let request = {
                        let mut requests = requests.lock().unwrap();
                        let request = Request {
                            path: incoming.url().into(),
                            headers,
                            body,
                            received: Instant::now(),
                            number: requests.len(),
                        };
                        requests.push(request.clone());
                        request
                    };
                    busiest.fetch_max(open.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
                    let Response { status, headers, body } = script(&request);
                    open.fetch_sub(1, Ordering::SeqCst);
                    let mut response = tiny_http::Response::from_string(body).with_status_code(status);
                    headers.into_iter().for_each(|(name, value)| {
                        response.add_header(tiny_http::Header::from_bytes(name, value).unwrap())
                    });
                    let _ = incoming.respond(response);
                });
            }
        });
        server
    }

    /// The flags that point the program here.
    pub fn flags(&self) -> String {
        format!("--model scripted --llm-url {}/v1", self.origin)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in:\n{text}"));
}
