//! A client for OpenAI-compatible chat endpoints.

mod cache;
mod endpoint;
mod failure;
mod reply;
mod request;
mod tokens;
mod transport;

use std::path::PathBuf;
use std::sync::{Mutex, Once, PoisonError};
use std::time::Duration;

use cache::ReplyCache;
use endpoint::Endpoint;
use request::Form;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use tokens::Usage;
use transport::Transport;

use crate::base::error::{Error, Result};

const DEFAULT_REPLY_TOKENS: usize = 1500;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Online,
    /// Answers come from the reply cache alone.
    Replay,
    /// Prompts are collected, and nothing is sent.
    DryRun,
}

pub struct Settings {
    pub model: String,
    pub url: Option<String>,
    pub mode: Mode,
    /// For one request, with its retries.
    pub timeout: Duration,
    pub retries: u32,
    pub concurrency: usize,
    /// Tokens of prompt and reply together.
    pub context_size: Option<usize>,
    pub reply_tokens: Option<usize>,
    pub token_budget: Option<usize>,
    pub cache: Option<PathBuf>,
}

/// Why a model's answer cannot be used.
#[derive(Debug, Clone)]
pub struct Unanswered(pub String);

pub type Answer<T> = std::result::Result<T, Unanswered>;

#[derive(Clone)]
pub struct Prompt {
    /// The template that it was made from.
    pub name: &'static str,
    pub system: String,
    pub user: String,
    /// The JSON schema of the reply. Servers may ignore it, so replies are validated.
    pub schema: Value,
    /// Which repetition this is. Each has a reply of its own in the cache.
    pub run: u32,
    /// By default, 0.
    pub temperature: Option<f64>,
}

impl Prompt {
    fn text(&self) -> String {
        format!("{}\n\n{}", self.system, self.user)
    }

    pub fn tokens(&self) -> usize {
        tokens::estimate(&self.text())
    }
}

pub struct Chat {
    pub settings: Settings,
    reply_tokens: usize,
    /// The most tokens that a prompt may have.
    pub room: usize,
    transport: Transport,
    cache: Option<ReplyCache>,
    cache_warning: Once,
    unsent: Mutex<Vec<Prompt>>,
}

impl Chat {
    pub fn new(settings: Settings) -> Result<Self> {
        let setting = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let endpoint = Endpoint::find(settings.url.as_deref(), &setting, settings.mode == Mode::Online)?;
        let context_size = settings.context_size.unwrap_or(endpoint.default_context_size());
        let reply_tokens = settings.reply_tokens.unwrap_or(DEFAULT_REPLY_TOKENS.min(context_size / 4));
        let room = context_size.checked_sub(reply_tokens).filter(|room| *room > 0).ok_or_else(|| {
            Error::new(
                format!("a reply of {reply_tokens} tokens fills the context of {context_size}"),
                "lower --reply-tokens, or raise --context-size",
            )
        })?;
        if settings.mode == Mode::Replay && settings.cache.is_none() {
            return Err(Error::new(
                "--replay needs a reply cache",
                "pass --reply-cache with the folder of the earlier run",
            ));
        }
        let cache =
            settings.cache.as_deref().filter(|_| settings.mode != Mode::DryRun).map(ReplyCache::open).transpose()?;
        let transport = Transport::new(endpoint, &settings)?;
        Ok(Self {
            settings,
            reply_tokens,
            room,
            transport,
            cache,
            cache_warning: Once::new(),
            unsent: Mutex::default(),
        })
    }

    pub async fn ask<T: DeserializeOwned>(&self, prompt: &Prompt) -> Answer<T> {
        if self.settings.mode == Mode::DryRun {
            self.unsent.lock().unwrap_or_else(PoisonError::into_inner).push(prompt.clone());
            return Err(Unanswered("this is a dry run".into()));
        }
        let (text, request) = (prompt.text(), Form::default().body(&self.settings.model, prompt, self.reply_tokens));
        let entry = self.cache.as_ref().map(|cache| cache.path(&self.transport.endpoint.shown(), &request, prompt.run));
        match (entry.as_deref().and_then(ReplyCache::read).map(|reply| reply.answer(&text)), self.settings.mode) {
            (Some(answer @ Ok(_)), _) | (Some(answer), Mode::Replay) => {
                self.transport.budget.record(|usage| usage.cached += 1);
                return answer;
            }
            (None, Mode::Replay) => {
                return Err(Unanswered("the reply cache does not have it; run once without --replay".into()));
            }
            // A reply that was of no use is asked for again.
            _ => {}
        }
        let reply = self.transport.send(prompt, &self.settings, self.reply_tokens).await?;
        if let Some(Err(error)) = entry.map(|path| ReplyCache::write(&path, &reply)) {
            self.cache_warning.call_once(|| tracing::warn!("replies cannot be cached: {error}; check --reply-cache"));
        }
        reply.answer(&text)
    }

    pub fn usage(&self) -> Usage {
        self.transport.budget.usage()
    }

    /// The prompts of a dry run.
    pub fn unsent(&self) -> Vec<Prompt> {
        self.unsent.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
