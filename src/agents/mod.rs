//! The three agents: detection, root cause and patch.

mod briefing;
mod detect;
mod hunk;
mod patch;
mod prompts;
mod reproduce;
mod root_cause;
mod schema;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use briefing::Briefing;
use futures::StreamExt;
pub use hunk::{HunkBriefing, Shot};
use prompts::{Prompts, Question};

use crate::base::error::{Explain, Result};
pub use crate::llm::{Answer, Unanswered};
use crate::llm::{Chat, Mode, Settings};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// Reason step by step, then answer
    Cot,
    /// Answer at once
    ZeroShot,
    /// See similar earlier fixes from the index first
    FewShot,
}

pub struct Agents {
    pub strategy: Strategy,
    pub chat: Chat,
    prompts: Prompts,
    runtime: tokio::runtime::Runtime,
    fitting: Mutex<Fitting>,
}

/// What became of the prompts that did not fit as they were.
#[derive(Default, Clone)]
pub struct Fitting {
    /// How many lost some of their background.
    pub shortened: usize,
    /// Why each of the others could not be made.
    pub failures: Vec<String>,
}

impl Agents {
    pub fn new(settings: Settings, strategy: Strategy, overrides: Option<&Path>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.explain("cannot start the model client", "check the limit on open files")?;
        Ok(Self {
            strategy,
            prompts: Prompts::load(overrides)?,
            chat: Chat::new(settings)?,
            runtime,
            fitting: Mutex::default(),
        })
    }

    pub fn fitting(&self) -> MutexGuard<'_, Fitting> {
        self.fitting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_dry_run(&self) -> bool {
        self.chat.settings.mode == Mode::DryRun
    }

    /// Runs a few tasks at a time, and gives their results in order.
    pub fn run_all<T>(&self, tasks: impl Iterator<Item = impl Future<Output = T>>) -> Vec<T> {
        // Unordered, so that one slow reply does not hold up the rest.
        let numbered = tasks.enumerate().map(|(position, task)| async move { (position, task.await) });
        let running = futures::stream::iter(numbered).buffer_unordered(self.chat.settings.concurrency);
        let mut results: Vec<(usize, T)> = self.runtime.block_on(running.collect());
        results.sort_by_key(|(position, _)| *position);
        results.into_iter().map(|(_, result)| result).collect()
    }

    async fn ask<T: serde::de::DeserializeOwned>(&self, question: Question) -> Answer<T> {
        let fitted = self.prompts.fit(question, self.chat.max_prompt_tokens);
        let (prompt, is_shortened) = fitted.inspect_err(|why| self.fitting().failures.push(why.0.clone()))?;
        self.fitting().shortened += usize::from(is_shortened);
        self.chat.ask(&prompt).await
    }
}
