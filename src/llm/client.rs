//! Makes one attempt at a chat completion, through async-openai.
//!
//! async-openai's own HTTP service is replaced. Its errors leave out the headers, where a server says how long to
//! wait, and it reads a body of any size. Retrying is left to `Transport`, which shares waits between requests.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use reqwest::Response;
use serde_json::Value;

use super::endpoint::Endpoint;
use super::failure::Failure;
use super::reply::Reply;
use crate::base::error::{self, Explain};

const MAX_BODY_BYTES: usize = 8 << 20;

pub struct Client(async_openai::Client<Arc<dyn Config>>);

impl Client {
    pub fn new(endpoint: Arc<Endpoint>) -> error::Result<Self> {
        let http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .build()
            .explain("cannot start the model client", "check the system's certificates and proxy settings")?;
        let client = async_openai::Client::build(http.clone(), endpoint.clone() as Arc<dyn Config>);
        let service = tower::service_fn(move |request| exchange(http.clone(), endpoint.clone(), request));
        Ok(Self(client.with_http_service(service)))
    }

    pub async fn complete(&self, body: &Value) -> Result<Reply, Failure> {
        let url = self.0.config().api_base();
        let not_chat = || Failure::Permanent(format!("{url} did not answer as a chat endpoint does; check --llm-url"));
        match self.0.chat().create_byot::<_, Value>(body).await {
            Ok(completion) => Reply::of(&completion).ok_or_else(not_chat),
            Err(OpenAIError::Boxed(failure)) => Err(failure.downcast().map_or_else(|_| not_chat(), |failure| *failure)),
            Err(OpenAIError::Reqwest(error)) if error.is_connect() => {
                // Only the innermost cause is given, since the outer ones quote the address with its query.
                let causes = std::iter::successors(error.source(), |cause| (*cause).source());
                let cause = causes.last().map_or(String::new(), |cause| format!(": {cause}"));
                let remedy = match cause.contains("certificate") {
                    true => "add its authority to the system's certificates, or name it in SSL_CERT_FILE",
                    false => "check --llm-url and that the server runs",
                };
                Err(Failure::Fatal(format!("cannot connect to {url}{cause}; {remedy}")))
            }
            Err(OpenAIError::Reqwest(_)) => Err(Failure::Transient(format!("the connection to {url} broke"), None)),
            Err(_) => Err(not_chat()),
        }
    }
}

/// Sends a request, and returns a successful response with its secrets redacted. Any other becomes a `Failure`.
async fn exchange(
    http: reqwest::Client,
    endpoint: Arc<Endpoint>,
    request: HttpRequestFactory,
) -> Result<Response, OpenAIError> {
    let fail = |failure: Failure| Err(OpenAIError::Boxed(Box::new(failure)));
    let (mut response, mut bytes) = (http.execute(request.build().await?).await?, vec![]);
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BODY_BYTES {
            let (url, limit) = (&endpoint.display_url, MAX_BODY_BYTES >> 20);
            return fail(Failure::Permanent(format!("{url} sent more than the limit of {limit} MiB")));
        }
    }
    // The JSON is parsed and printed again before it is redacted, so that an escape sequence cannot hide the key.
    let text = serde_json::from_slice::<Value>(&bytes)
        .map_or_else(|_| String::from_utf8_lossy(&bytes).into_owned(), |json| json.to_string());
    let text = endpoint.redact(&text);
    if !response.status().is_success() {
        return fail(Failure::of(&endpoint, response.status().as_u16(), response.headers(), &text));
    }
    Ok(http::Response::new(text).into())
}
