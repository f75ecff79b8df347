//! The three agents: detection, root cause and patch.

mod briefing;
mod citations;
mod claims;
mod detect;
mod hunk;
mod lookup;
mod patch;
mod prompts;
mod reproduce;
mod root_cause;
mod schema;
mod tools;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use briefing::Briefing;
pub use detect::Task;
use futures::StreamExt;
pub use hunk::{HunkBriefing, Shot};
use prompts::{Prompts, Question};
pub use tools::{Build, Toolbox};

use crate::base::error::Result;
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
        Ok(Self { strategy, prompts: Prompts::load(overrides)?, chat: Chat::new(settings)?, fitting: Mutex::default() })
    }

    pub fn fitting(&self) -> MutexGuard<'_, Fitting> {
        self.fitting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_dry_run(&self) -> bool {
        self.chat.settings.mode == Mode::DryRun
    }

    /// Runs a few tasks at a time, and gives their results in order.
    pub async fn join_all<F: Future>(&self, tasks: Vec<F>) -> Vec<F::Output> {
        // Unordered, so that one slow reply does not hold up the rest.
        let numbered =
            Vec::from_iter(tasks.into_iter().enumerate().map(|(position, task)| async move { (position, task.await) }));
        let running = futures::stream::iter(numbered).buffer_unordered(self.chat.settings.concurrency);
        let mut results: Vec<(usize, F::Output)> = running.collect().await;
        results.sort_by_key(|(position, _)| *position);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// [`Self::join_all`] for a command that has no async runtime.
    pub fn run_all<T>(&self, tasks: impl Iterator<Item = impl Future<Output = Answer<T>>>) -> Vec<Answer<T>> {
        let tasks = Vec::from_iter(tasks);
        let count = tasks.len();
        crate::base::runtime::block_on(self.join_all(tasks))
            .unwrap_or_else(|error| (0..count).map(|_| Err(Unanswered(error.one_line()))).collect())
    }

    async fn ask<T: serde::de::DeserializeOwned>(&self, question: Question) -> Answer<T> {
        let fitted = self.prompts.fit(question, self.chat.max_prompt_tokens);
        let (prompt, is_shortened) = fitted.inspect_err(|why| self.fitting().failures.push(why.0.clone()))?;
        self.fitting().shortened += usize::from(is_shortened);
        self.chat.ask(&prompt).await
    }
}
