//! The flags of the agents.

use std::path::PathBuf;

use clap::Args;

use crate::agents::Strategy;

#[derive(Args, Clone)]
#[command(next_help_heading = "Agents")]
pub struct Model {
    /// Turn the agents on, and send the reviewed source to this model; `config` is the one that tensorguard.toml names
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// An OpenAI-compatible endpoint [default: OPENAI_BASE_URL, else OpenAI]; OPENAI_API_KEY is its key
    #[arg(long, value_name = "URL", requires = "model")]
    pub llm_url: Option<String>,
    /// How the detection agent is prompted [default: cot]
    #[arg(long, value_enum)]
    pub strategy: Option<Strategy>,
    /// Seconds to wait for one reply, retries included
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    pub llm_timeout: u32,
    /// How often a request is tried again after a fault that may pass
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(..=100))]
    pub llm_retries: u32,
    /// How many requests run at a time
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub llm_concurrency: u16,
    /// The model's limit on prompt and reply together [default: 32768, or 4096 on Ollama's port]
    #[arg(long, value_name = "TOKENS", requires = "model", value_parser = clap::value_parser!(u32).range(256..))]
    pub context_size: Option<u32>,
    /// The limit on one reply [default: 1500, or a quarter of the context]
    #[arg(long, value_name = "TOKENS", requires = "model", value_parser = clap::value_parser!(u32).range(1..))]
    pub reply_tokens: Option<u32>,
    /// Send no request that could take the run past this many tokens
    #[arg(long, value_name = "TOKENS", requires = "model")]
    pub token_budget: Option<usize>,
    /// Keep replies here, and ask for none twice [default: for eval, in the user's cache; else none]
    #[arg(long, value_name = "DIR", requires = "model")]
    pub reply_cache: Option<PathBuf>,
    /// Answer from the reply cache alone
    #[arg(long, requires = "model", conflicts_with = "dry_run")]
    pub replay: bool,
    /// Print the prompts and their size, and send nothing
    #[arg(long, requires = "model")]
    pub dry_run: bool,
    /// A folder of templates that replace the built-in ones of the same name
    #[arg(long, value_name = "DIR", requires = "model")]
    pub prompts: Option<PathBuf>,
}
