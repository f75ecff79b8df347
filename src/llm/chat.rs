//! Answers a prompt from the reply cache, or else from the server.

use std::sync::{Mutex, Once, PoisonError};

use serde::de::DeserializeOwned;

use super::cache::ReplyCache;
use super::endpoint::Endpoint;
use super::prompt::Prompt;
use super::reply::{Answer, Unanswered};
use super::request::{ReplyRoom, RequestShape};
use super::settings::{Mode, Settings};
use super::tokens::{Usage, add_to_meter};
use super::transport::Transport;
use crate::base::error::{Error, Result};

const DEFAULT_REPLY_TOKENS: usize = 1500;
const NOT_CACHED: &str = "the reply cache does not have it, as the prompt is new, or has changed with the code, the \
    flags or the release; run once without --replay";

pub struct Chat {
    pub settings: Settings,
    reply_tokens: usize,
    /// The most tokens that a prompt may have.
    pub max_prompt_tokens: usize,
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
        let max_prompt_tokens = context_size
            .checked_sub(reply_tokens)
            .filter(|max_prompt_tokens| *max_prompt_tokens > 0)
            .ok_or_else(|| {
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
            max_prompt_tokens,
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
        let context = self.reply_tokens + self.max_prompt_tokens.saturating_sub(prompt.tokens());
        let room = ReplyRoom { tokens: self.reply_tokens, context };
        let (text, request) = (prompt.text(), RequestShape::default().body(&self.settings.model, prompt, room));
        let entry =
            self.cache.as_ref().map(|cache| cache.path(&self.transport.endpoint.display_url, &request, prompt.run));
        let cached = entry.as_deref().and_then(ReplyCache::read).map(|reply| (reply.answer(&text), reply));
        match (cached, self.settings.mode) {
            (Some((answer @ Ok(_), reply)), _) | (Some((answer, reply)), Mode::Replay) => {
                self.transport.budget.record(|usage| usage.cached += 1);
                add_to_meter(reply.tokens(prompt));
                return answer;
            }
            (None, Mode::Replay) => return Err(Unanswered(NOT_CACHED.into())),
            // If the cached reply is unusable, the server is asked again.
            _ => {}
        }
        let reply = self.transport.send(prompt, &self.settings, room).await?;
        add_to_meter(reply.tokens(prompt));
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
