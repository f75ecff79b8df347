//! Gets one reply from the server: a few at a time, with retries, and no more once that is futile.
//!
//! This is plain HTTP and not a client crate, since the waits are in headers and the errors differ by provider.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::endpoint::Endpoint;
use super::failure::Failure;
use super::reply::Reply;
use super::request::Form;
use super::tokens::{Budget, estimate};
use super::{Answer, Prompt, Settings, Unanswered};
use crate::base::error::{Explain, Result};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 8 << 20;
/// After this many requests in a row have run out of time or retries, the server is taken to be down.
const MAX_LOST_IN_A_ROW: u32 = 5;

pub struct Transport {
    pub endpoint: Endpoint,
    pub budget: Budget,
    client: reqwest::Client,
    slots: Semaphore,
    form: Mutex<Form>,
    /// A wait that the server asks of one request holds for all.
    not_before: Mutex<Instant>,
    lost_in_a_row: AtomicU32,
    broken: OnceLock<String>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Transport {
    pub fn new(endpoint: Endpoint, settings: &Settings) -> Result<Self> {
        let client = reqwest::Client::builder()
            .default_headers(endpoint.headers())
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .build()
            .explain("cannot start the model client", "check the system's certificates and proxy settings")?;
        Ok(Self {
            endpoint,
            budget: Budget::new(settings.token_budget),
            client,
            slots: Semaphore::new(settings.concurrency),
            form: Mutex::default(),
            not_before: Mutex::new(Instant::now()),
            lost_in_a_row: AtomicU32::new(0),
            broken: OnceLock::new(),
        })
    }

    pub async fn send(&self, prompt: &Prompt, settings: &Settings, reply_tokens: usize) -> Answer<Reply> {
        let _slot = self.slots.acquire().await;
        let (mut retries, mut time_left) = (0, settings.timeout);
        loop {
            let form = *locked(&self.form);
            let hold = self.budget.hold(estimate(&prompt.text()) + form.allowance(reply_tokens)).await;
            if let Some(why) = self.broken.get() {
                return Err(Unanswered(why.clone()));
            }
            let spent = || {
                Unanswered(format!(
                    "the budget of {} tokens has no room for it; raise --token-budget",
                    self.budget.limit.unwrap_or(0)
                ))
            };
            let _hold = hold.ok_or_else(spent)?;
            let started = Instant::now();
            let not_before = *locked(&self.not_before);
            tokio::time::sleep_until(not_before).await;
            let body = form.body(&settings.model, prompt, reply_tokens);
            let Ok(outcome) = tokio::time::timeout_at(started + time_left, self.post(&body)).await else {
                let late = format!(
                    "{} did not answer in {} s; raise --llm-timeout",
                    self.endpoint.shown(),
                    settings.timeout.as_secs()
                );
                return Err(self.lose(late));
            };
            time_left = time_left.saturating_sub(started.elapsed());
            match outcome {
                Ok(reply) => return Ok(self.account(prompt, reply)),
                Err(Failure::Refused(why, refusal)) => {
                    let next = form.without(&refusal).ok_or(Unanswered(why))?;
                    let mut shared = locked(&self.form);
                    *shared = shared.merge(next);
                }
                Err(Failure::Passing(why, asked)) => {
                    let backoff = FIRST_WAIT.saturating_mul(1 << retries.min(16)).min(LONGEST_WAIT);
                    let wait = asked.unwrap_or_else(|| backoff.mul_f64(0.75 + fastrand::f64() / 4.0));
                    if wait >= time_left && asked.is_some() {
                        return Err(
                            self.stop(format!("{why}; it asks for a wait of {} s, past --llm-timeout", wait.as_secs()))
                        );
                    }
                    if retries == settings.retries || wait >= time_left {
                        return Err(self.lose(format!("{why}; it was tried {} times", retries + 1)));
                    }
                    tracing::debug!("{why}; trying again in {wait:.1?}");
                    let mut shared = locked(&self.not_before);
                    (*shared, retries) = ((*shared).max(Instant::now() + wait), retries + 1);
                }
                Err(Failure::Final(why)) => return Err(Unanswered(why)),
                Err(Failure::Lasting(why)) => return Err(self.stop(why)),
            }
        }
    }

    fn account(&self, prompt: &Prompt, reply: Reply) -> Reply {
        self.lost_in_a_row.store(0, Ordering::Relaxed);
        self.budget.record(|usage| {
            usage.requests += 1;
            usage.prompt_tokens += reply.prompt_tokens.unwrap_or_else(|| estimate(&prompt.text()));
            usage.reply_tokens += reply.reply_tokens.unwrap_or_else(|| estimate(&reply.content));
            usage.estimated |= reply.prompt_tokens.is_none() || reply.reply_tokens.is_none();
        });
        reply
    }

    fn stop(&self, why: String) -> Unanswered {
        Unanswered(self.broken.get_or_init(|| why).clone())
    }

    fn lose(&self, why: String) -> Unanswered {
        if self.lost_in_a_row.fetch_add(1, Ordering::Relaxed) + 1 >= MAX_LOST_IN_A_ROW {
            self.stop(why)
        } else {
            Unanswered(why)
        }
    }

    async fn post(&self, body: &Value) -> std::result::Result<Reply, Failure> {
        let shown = self.endpoint.shown();
        let broke = |error: reqwest::Error| match error.is_connect() {
            true => Failure::Lasting(format!("cannot connect to {shown}; check --llm-url and that the server runs")),
            false => Failure::Passing(format!("the connection to {shown} broke"), None),
        };
        let request = self.client.post(self.endpoint.url.clone()).header(CONTENT_TYPE, "application/json");
        let (mut response, mut bytes) = (request.body(body.to_string()).send().await.map_err(broke)?, vec![]);
        while let Some(chunk) = response.chunk().await.map_err(broke)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_BODY_BYTES {
                return Err(Failure::Final(format!(
                    "{shown} sent more than the limit of {} MiB",
                    MAX_BODY_BYTES >> 20
                )));
            }
        }
        // Read and written again first, so that an escape cannot hide the key.
        let text = serde_json::from_slice::<Value>(&bytes)
            .map_or_else(|_| String::from_utf8_lossy(&bytes).into_owned(), |json| json.to_string());
        let text = self.endpoint.redact(&text);
        if !response.status().is_success() {
            return Err(Failure::of(&self.endpoint, response.status().as_u16(), response.headers(), &text));
        }
        let reply = serde_json::from_str(&text).ok().and_then(|json| Reply::of(&json));
        reply.ok_or_else(|| Failure::Final(format!("{shown} did not answer as a chat endpoint does; check --llm-url")))
    }
}
