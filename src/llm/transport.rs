//! Gets one reply from the server. This limits concurrency, retries, and stops sending after a fatal failure.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::client::Client;
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::prompt::Prompt;
use super::reply::{Answer, Reply, Unanswered};
use super::request::{ReplyRoom, RequestShape};
use super::settings::Settings;
use super::tokens::{Budget, estimate};
use crate::base::error::Result;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// After this many requests in a row have run out of time or retries, the server is assumed to be down.
const MAX_FAILURES_IN_A_ROW: u32 = 5;

pub struct Transport {
    pub endpoint: Arc<Endpoint>,
    pub budget: Budget,
    client: Client,
    slots: Semaphore,
    shape: Mutex<RequestShape>,
    /// When the server asks one request to wait, all requests wait.
    not_before: Mutex<Instant>,
    failures_in_a_row: AtomicU32,
    stop_reason: OnceLock<String>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Transport {
    pub fn new(endpoint: Endpoint, settings: &Settings) -> Result<Self> {
        let endpoint = Arc::new(endpoint);
        Ok(Self {
            client: Client::new(endpoint.clone())?,
            endpoint,
            budget: Budget::new(settings.token_budget),
            slots: Semaphore::new(settings.concurrency),
            shape: Mutex::default(),
            not_before: Mutex::new(Instant::now()),
            failures_in_a_row: AtomicU32::new(0),
            stop_reason: OnceLock::new(),
        })
    }

    pub async fn send(&self, prompt: &Prompt, settings: &Settings, room: ReplyRoom) -> Answer<Reply> {
        let _slot = self.slots.acquire().await;
        let (mut retries, mut time_left) = (0, settings.timeout);
        loop {
            let shape = *locked(&self.shape);
            let reservation = self.budget.reserve(estimate(&prompt.text()) + shape.max_reply_tokens(room)).await;
            if let Some(why) = self.stop_reason.get() {
                return Err(Unanswered(why.clone()));
            }
            let spent = || {
                Unanswered(format!(
                    "the budget of {} tokens has no room for it; raise --token-budget",
                    self.budget.limit.unwrap_or(0)
                ))
            };
            let _reservation = reservation.ok_or_else(spent)?;
            let started = Instant::now();
            let not_before = *locked(&self.not_before);
            tokio::time::sleep_until(not_before).await;
            let body = shape.body(&settings.model, prompt, room);
            let Ok(outcome) = tokio::time::timeout_at(started + time_left, self.client.complete(&body)).await else {
                let late = format!(
                    "{} did not answer in {} s; raise --llm-timeout",
                    self.endpoint.display_url,
                    settings.timeout.as_secs()
                );
                return Err(self.give_up(late));
            };
            time_left = time_left.saturating_sub(started.elapsed());
            match outcome {
                Ok(reply) => {
                    self.record_usage(prompt, &reply);
                    match shape.for_thinking().filter(|_| reply.is_cut_by_thinking(room.tokens)) {
                        Some(next) => self.adopt(next),
                        None => return Ok(reply),
                    }
                }
                Err(Failure::Rejected(why, rejection)) => self.adopt(shape.without(&rejection).ok_or(Unanswered(why))?),
                Err(Failure::Transient(why, asked)) => {
                    let backoff = FIRST_WAIT.saturating_mul(1 << retries.min(16)).min(LONGEST_WAIT);
                    let wait = asked.unwrap_or_else(|| backoff.mul_f64(0.75 + fastrand::f64() / 4.0));
                    if wait >= time_left && asked.is_some() {
                        return Err(
                            self.stop(format!("{why}; it asks for a wait of {} s, past --llm-timeout", wait.as_secs()))
                        );
                    }
                    if retries == settings.retries || wait >= time_left {
                        return Err(self.give_up(format!("{why}; it was tried {} times", retries + 1)));
                    }
                    tracing::debug!("{why}; trying again in {wait:.1?}");
                    let mut shared = locked(&self.not_before);
                    (*shared, retries) = ((*shared).max(Instant::now() + wait), retries + 1);
                }
                Err(Failure::Permanent(why)) => return Err(Unanswered(why)),
                Err(Failure::Fatal(why)) => return Err(self.stop(why)),
            }
        }
    }

    fn adopt(&self, next: RequestShape) {
        let mut shared = locked(&self.shape);
        *shared = shared.merge(next);
    }

    fn record_usage(&self, prompt: &Prompt, reply: &Reply) {
        self.failures_in_a_row.store(0, Ordering::Relaxed);
        let (prompt_tokens, reply_tokens) = reply.tokens(prompt);
        self.budget.record(|usage| {
            usage.requests += 1;
            usage.prompt_tokens += prompt_tokens;
            usage.reply_tokens += reply_tokens;
            usage.estimated |= reply.prompt_tokens.is_none() || reply.reply_tokens.is_none();
        });
    }

    fn stop(&self, why: String) -> Unanswered {
        Unanswered(self.stop_reason.get_or_init(|| why).clone())
    }

    fn give_up(&self, why: String) -> Unanswered {
        if self.failures_in_a_row.fetch_add(1, Ordering::Relaxed) + 1 >= MAX_FAILURES_IN_A_ROW {
            self.stop(why)
        } else {
            Unanswered(why)
        }
    }
}
