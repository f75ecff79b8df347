//! A connection to a Qdrant server, with retries.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use qdrant_client::qdrant::{PointsOperationResponse, UpdateStatus};
use qdrant_client::{Qdrant, QdrantError};
use tokio::runtime::{Handle, Runtime};

use crate::base::error::{Error, Explain, Result};
use crate::index::blocking::outside_runtime;

const REMEDY: &str = "check that --index names the gRPC port (6334 by default), and QDRANT_API_KEY";
const OVER_LIMIT: &str = "check the collection's `strict_mode_config`, and the server's quotas";
const TOO_SLOW: &str = "check that the server is healthy, and that --index names its gRPC port (6334 by default)";
/// How long a server that may be down or hung is waited for, retries included.
const SHORT_WAIT: Duration = Duration::from_secs(5);
const RETRIES: u32 = 6;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// gRPC's `CANCELLED` and `DEADLINE_EXCEEDED` (both are timeouts), `RESOURCE_EXHAUSTED`, `ABORTED` and `UNAVAILABLE`.
const TRANSIENT_CODES: [i32; 5] = [1, 4, 8, 10, 14];
/// `INVALID_ARGUMENT` and `RESOURCE_EXHAUSTED`, with which strict mode refuses a request.
const OVER_LIMIT_CODES: [i32; 2] = [3, 8];
/// The client reports a connection that is refused or dropped under vague codes, with these messages.
const TRANSIENT_MESSAGES: [&str; 2] = ["Failed to connect", "transport error"];

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Required,
    /// The caller can go on without the server. No request waits long, and none is sent after one has failed.
    Optional,
}

pub struct Connection {
    pub client: Qdrant,
    url: String,
    /// What the collections' names start with.
    prefix: String,
    need: Need,
    failure: OnceLock<Error>,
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

fn remedy_for(error: &QdrantError) -> &'static str {
    match error {
        QdrantError::ResourceExhaustedError { .. } => OVER_LIMIT,
        QdrantError::ResponseError { status } if OVER_LIMIT_CODES.contains(&status.code().into()) => OVER_LIMIT,
        _ => REMEDY,
    }
}

impl Connection {
    pub fn new(url: &str, need: Need) -> Result<Self> {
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
            need,
            failure: OnceLock::new(),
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
        if self.need == Need::Required {
            return self.attempt(RETRIES, None, request);
        }
        self.failure.get().cloned().map_or(Ok(()), Err)?;
        self.attempt(RETRIES, Some(SHORT_WAIT), request).map_err(|error| self.failure.get_or_init(|| error).clone())
    }

    /// Sends a request that finds out whether a server is there at all.
    pub fn greet<T: Send, F: Future<Output = std::result::Result<T, QdrantError>>>(
        &self,
        request: impl Fn() -> F + Sync,
    ) -> Result<T> {
        self.attempt(1, Some(SHORT_WAIT), request)
    }

    /// Sends an update until it is applied. A server that tires of waiting for that may answer with no error.
    pub fn update<F: Future<Output = std::result::Result<PointsOperationResponse, QdrantError>>>(
        &self,
        request: impl Fn() -> F + Sync,
    ) -> Result<()> {
        for _ in 0..=RETRIES {
            let status = self.call(&request)?.result.map(|result| result.status());
            if !matches!(status, Some(UpdateStatus::WaitTimeout | UpdateStatus::ClockRejected)) {
                return Ok(());
            }
            std::thread::sleep(FIRST_WAIT);
        }
        let cause = format!("the Qdrant server at {} did not apply an update in time", self.url);
        Err(Error::new(cause, "run the command again when the server is less busy; it goes on where it stopped"))
    }

    fn attempt<T: Send, F: Future<Output = std::result::Result<T, QdrantError>>>(
        &self,
        retries: u32,
        patience: Option<Duration>,
        request: impl Fn() -> F + Sync,
    ) -> Result<T> {
        let (started, mut tried, failed) = (Instant::now(), 0, format!("the Qdrant server at {} failed", self.url));
        let left = || patience.map_or(Duration::MAX, |patience| patience.saturating_sub(started.elapsed()));
        loop {
            let outcome =
                outside_runtime(|| self.runtime.block_on(async { tokio::time::timeout(left(), request()).await }));
            let Ok(outcome) = outcome else {
                return Err(Error::new(format!("{failed}: it gave no answer in {} s", SHORT_WAIT.as_secs()), TOO_SLOW));
            };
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
            match wait.filter(|wait| tried < retries && *wait <= LONGEST_WAIT.min(left())) {
                Some(wait) => std::thread::sleep(wait),
                None => {
                    let remedy = outcome.as_ref().err().map_or(REMEDY, remedy_for);
                    return outcome.explain(failed, remedy);
                }
            }
            tried += 1;
        }
    }
}
