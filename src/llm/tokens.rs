//! Estimates token counts without the model's tokeniser, and enforces the token budget.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;

/// The tokens that a chat template adds around two messages.
const TEMPLATE_TOKENS: usize = 32;

/// Slightly overestimates what tokenisers produce for code.
pub fn estimate(text: &str) -> usize {
    text.len().div_ceil(3).max(lower_bound(text)) + TEMPLATE_TOKENS
}

/// No tokeniser joins two words into one token.
fn lower_bound(text: &str) -> usize {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).count()
}

/// Whether a server that reports `read` prompt tokens must have truncated `prompt`.
pub fn is_truncated(prompt: &str, read: usize, is_ollama: bool) -> bool {
    // Ollama truncates a prompt to its context size, or to half of that plus two.
    let is_at_a_limit = is_ollama && read >= 512 && (read.is_power_of_two() || (read - 2).is_power_of_two());
    read > 0 && (read < lower_bound(prompt) || is_at_a_limit && prompt.len() > 4 * read)
}

tokio::task_local! {
    static METER: Cell<usize>;
}

/// The result of `task`, and the tokens of the requests that it made. A cached reply counts as it did when it was new.
pub async fn metered<T>(task: impl Future<Output = T>) -> (T, usize) {
    METER.scope(Cell::new(0), async { (task.await, METER.with(Cell::get)) }).await
}

pub fn add_to_meter((prompt, reply): (usize, usize)) {
    let _ = METER.try_with(|meter| meter.set(meter.get() + prompt + reply));
}

#[derive(Debug, Default, Clone, Copy, Serialize)]
pub struct Usage {
    /// How many requests the server answered.
    pub requests: usize,
    /// How many requests the reply cache answered, at no cost.
    pub cached: usize,
    pub prompt_tokens: usize,
    pub reply_tokens: usize,
    /// True if the server omitted some token counts, which were then estimated.
    pub estimated: bool,
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let about = if self.estimated { "about " } else { "" };
        let Self { requests, cached, prompt_tokens, reply_tokens, .. } = self;
        write!(
            f,
            "Tokens used: {about}{} ({prompt_tokens} of prompt, {reply_tokens} of reply). ",
            prompt_tokens + reply_tokens
        )?;
        write!(f, "Replies: {requests} from the model, {cached} from the cache.")
    }
}

#[derive(Default)]
struct Ledger {
    usage: Usage,
    /// The most tokens that the requests in flight can use.
    reserved: usize,
}

pub struct Budget {
    pub limit: Option<usize>,
    ledger: Mutex<Ledger>,
}

/// Tokens that are reserved for one request, until this is dropped.
pub struct Reservation<'b>(&'b Budget, usize);

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.0.ledger().reserved -= self.1;
    }
}

impl Budget {
    pub fn new(limit: Option<usize>) -> Self {
        Self { limit, ledger: Mutex::default() }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn usage(&self) -> Usage {
        self.ledger().usage
    }

    pub fn record(&self, change: impl FnOnce(&mut Usage)) {
        change(&mut self.ledger().usage);
    }

    /// Reserves `tokens`. Returns `None` if they exceed the budget even after the requests in flight have ended.
    pub async fn reserve(&self, tokens: usize) -> Option<Reservation<'_>> {
        loop {
            {
                let mut ledger = self.ledger();
                let committed = ledger.usage.prompt_tokens + ledger.usage.reply_tokens + ledger.reserved;
                if self.limit.is_none_or(|limit| committed + tokens <= limit) {
                    ledger.reserved += tokens;
                    return Some(Reservation(self, tokens));
                }
                if ledger.reserved == 0 {
                    return None;
                }
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cut_shows_in_a_count_that_is_too_low_or_sits_at_a_limit() {
        let prompt = "total = weight * value;\n".repeat(400);
        let cut =
            |is_ollama| [900, 2048, 2050, 2800, 4096, 0].map(|read| super::is_truncated(&prompt, read, is_ollama));
        assert_eq!(cut(true), [true, true, true, false, false, false]);
        assert_eq!(cut(false), [true, false, false, false, false, false], "elsewhere a round count is chance");
    }
}
