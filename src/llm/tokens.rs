//! Token counts without the model's tokeniser, and the budget that they are held to.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;

/// What a chat template adds around two messages.
const FRAMING: usize = 32;

/// A little over what tokenisers make of code.
pub fn estimate(text: &str) -> usize {
    text.len().div_ceil(3).max(at_least(text)) + FRAMING
}

/// No tokeniser joins two words into one token.
fn at_least(text: &str) -> usize {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).count()
}

/// Whether a server that counted `read` tokens cannot have read all of `prompt`.
pub fn is_cut(prompt: &str, read: usize, is_ollama: bool) -> bool {
    // Ollama cuts to its context size, or to two more than half of that.
    let is_at_a_limit = is_ollama && read >= 512 && (read.is_power_of_two() || (read - 2).is_power_of_two());
    read > 0 && (read < at_least(prompt) || is_at_a_limit && prompt.len() > 4 * read)
}

#[derive(Debug, Default, Clone, Copy, Serialize)]
pub struct Usage {
    /// Answered by the server.
    pub requests: usize,
    /// Answered from the reply cache, at no cost.
    pub cached: usize,
    pub prompt_tokens: usize,
    pub reply_tokens: usize,
    /// The server left some counts out.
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
    /// The most that the requests in flight can cost.
    held: usize,
}

pub struct Budget {
    pub limit: Option<usize>,
    ledger: Mutex<Ledger>,
}

/// Tokens set aside for one request, until it is dropped.
pub struct Hold<'b>(&'b Budget, usize);

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.ledger().held -= self.1;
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

    /// Sets `tokens` aside, or gives `None` if they do not fit even when the requests in flight have ended.
    pub async fn hold(&self, tokens: usize) -> Option<Hold<'_>> {
        loop {
            {
                let mut ledger = self.ledger();
                let committed = ledger.usage.prompt_tokens + ledger.usage.reply_tokens + ledger.held;
                if self.limit.is_none_or(|limit| committed + tokens <= limit) {
                    ledger.held += tokens;
                    return Some(Hold(self, tokens));
                }
                if ledger.held == 0 {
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
        let cut = |is_ollama| [900, 2048, 2050, 2800, 4096, 0].map(|read| super::is_cut(&prompt, read, is_ollama));
        assert_eq!(cut(true), [true, true, true, false, false, false]);
        assert_eq!(cut(false), [true, false, false, false, false, false], "elsewhere a round count is chance");
    }
}
