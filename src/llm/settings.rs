//! How the user has configured the chat client.

use std::path::PathBuf;
use std::time::Duration;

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
    /// The limit for one request, including its retries.
    pub timeout: Duration,
    pub retries: u32,
    pub concurrency: usize,
    /// The limit on the tokens of prompt and reply together.
    pub context_size: Option<usize>,
    pub reply_tokens: Option<usize>,
    pub token_budget: Option<usize>,
    pub cache: Option<PathBuf>,
}
