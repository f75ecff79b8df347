//! A connection to a Qdrant server, with retries.

use std::time::Duration;

use qdrant_client::{Qdrant, QdrantError};

use crate::base::error::{Error, Explain, Result};

const REMEDY: &str = "check that --index names the gRPC port (6334 by default), and QDRANT_API_KEY";
const RETRIES: u32 = 6;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// gRPC's `CANCELLED` and `DEADLINE_EXCEEDED`, either of which is a timeout, and `RESOURCE_EXHAUSTED`, `ABORTED` and `UNAVAILABLE`.
const PASSING_CODES: [i32; 5] = [1, 4, 8, 10, 14];
/// The client reports a connection that is refused or dropped under vague codes, with these messages.
const PASSING_MESSAGES: [&str; 2] = ["Failed to connect", "transport error"];

pub struct Connection {
    pub client: Qdrant,
    url: String,
    /// What the collections' names start with.
    prefix: String,
    runtime: tokio::runtime::Runtime,
}

impl Connection {
    pub fn new(url: &str) -> Result<Self> {
        let (url, prefix) = url.split_once('#').unwrap_or((url, "tensorguard"));
        let failed = format!("cannot use the Qdrant server at {url}");
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .explain(&failed, REMEDY)?;
        let key = std::env::var("QDRANT_API_KEY").ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        if key.iter().any(|key| !key.chars().all(|c| c == ' ' || c.is_ascii_graphic())) {
            return Err(Error::new("QDRANT_API_KEY holds characters that no key has", "copy the key again"));
        }
        let config = Qdrant::from_url(url).api_key(key).timeout(Duration::from_secs(60));
        Ok(Self {
            client: config.skip_compatibility_check().build().explain(&failed, REMEDY)?,
            url: url.to_owned(),
            prefix: prefix.to_owned(),
            runtime,
        })
    }

    pub fn collection(&self, version: u32) -> String {
        format!("{}_v{version}", self.prefix)
    }

    /// Every request that the store makes can be made twice with no harm.
    pub fn call<T, F: Future<Output = std::result::Result<T, QdrantError>>>(
        &self,
        request: impl Fn() -> F,
    ) -> Result<T> {
        self.attempt(RETRIES, request)
    }

    pub fn attempt<T, F: Future<Output = std::result::Result<T, QdrantError>>>(
        &self,
        retries: u32,
        request: impl Fn() -> F,
    ) -> Result<T> {
        let mut tried = 0;
        loop {
            let outcome = self.runtime.block_on(request());
            let backoff = FIRST_WAIT * 2_u32.pow(tried);
            let wait = match &outcome {
                Err(QdrantError::ResourceExhaustedError { retry_after_seconds, .. }) => {
                    Some(backoff.max(Duration::from_secs(*retry_after_seconds)))
                }
                Err(QdrantError::ResponseError { status }) => (PASSING_CODES.contains(&status.code().into())
                    || PASSING_MESSAGES.iter().any(|start| status.message().starts_with(start)))
                .then_some(backoff),
                _ => None,
            };
            match wait.filter(|wait| tried < retries && *wait <= LONGEST_WAIT) {
                Some(wait) => std::thread::sleep(wait),
                None => return outcome.explain(format_args!("the Qdrant server at {} failed", self.url), REMEDY),
            }
            tried += 1;
        }
    }
}
