//! A connection to a Qdrant server, with retries.

use std::time::Duration;

use qdrant_client::{Qdrant, QdrantError};
use tokio::runtime::{Handle, Runtime};

use crate::base::error::{Error, Explain, Result};
use crate::index::blocking::outside_runtime;

const REMEDY: &str = "check that --index names the gRPC port (6334 by default), and QDRANT_API_KEY";
const RETRIES: u32 = 6;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// gRPC's `CANCELLED` and `DEADLINE_EXCEEDED` (both are timeouts), `RESOURCE_EXHAUSTED`, `ABORTED` and `UNAVAILABLE`.
const TRANSIENT_CODES: [i32; 5] = [1, 4, 8, 10, 14];
/// The client reports a connection that is refused or dropped under vague codes, with these messages.
const TRANSIENT_MESSAGES: [&str; 2] = ["Failed to connect", "transport error"];

pub struct Connection {
    pub client: Qdrant,
    url: String,
    /// What the collections' names start with.
    prefix: String,
    runtime: Handle,
    _owner: RuntimeOwner,
}

/// Shuts a runtime down without waiting for its threads. A plain drop waits, which panics inside another runtime.
struct RuntimeOwner(Option<Runtime>);

impl Drop for RuntimeOwner {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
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
        let (runtime, owner) = (runtime.handle().clone(), RuntimeOwner(Some(runtime)));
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
            _owner: owner,
        })
    }

    pub fn collection(&self, version: u32) -> String {
        format!("{}_v{version}", self.prefix)
    }

    /// Sends a request, with retries. That is safe because all of the store's requests are idempotent.
    pub fn call<T: Send, F: Future<Output = std::result::Result<T, QdrantError>>>(
        &self,
        request: impl Fn() -> F + Sync,
    ) -> Result<T> {
        self.attempt(RETRIES, request)
    }

    pub fn attempt<T: Send, F: Future<Output = std::result::Result<T, QdrantError>>>(
        &self,
        retries: u32,
        request: impl Fn() -> F + Sync,
    ) -> Result<T> {
        let mut tried = 0;
        loop {
            let outcome = outside_runtime(|| self.runtime.block_on(request()));
            let backoff = FIRST_WAIT * 2_u32.pow(tried);
            let wait = match &outcome {
                Err(QdrantError::ResourceExhaustedError { retry_after_seconds, .. }) => {
                    Some(backoff.max(Duration::from_secs(*retry_after_seconds)))
                }
                Err(QdrantError::ResponseError { status }) => (TRANSIENT_CODES.contains(&status.code().into())
                    || TRANSIENT_MESSAGES.iter().any(|start| status.message().starts_with(start)))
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
