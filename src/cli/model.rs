//! The flags that turn the agents on, for every command that has them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::args;
use super::outputs::Output;
use crate::agents::{Agents, Strategy};
use crate::base::error::Result;
use crate::llm::{Mode, Settings};

pub fn agents(
    args: &args::Model,
    default_cache: impl FnOnce() -> Result<Option<PathBuf>>,
) -> Result<Option<Arc<Agents>>> {
    let Some(model) = args.model.clone() else { return Ok(None) };
    let settings = Settings {
        model,
        url: args.llm_url.clone(),
        mode: if args.dry_run {
            Mode::DryRun
        } else if args.replay {
            Mode::Replay
        } else {
            Mode::Online
        },
        timeout: Duration::from_secs(args.llm_timeout.into()),
        retries: args.llm_retries,
        concurrency: args.llm_concurrency.into(),
        context_size: args.context_size.map(|tokens| tokens as usize),
        reply_tokens: args.reply_tokens.map(|tokens| tokens as usize),
        token_budget: args.token_budget,
        cache: args.reply_cache.clone().map_or_else(default_cache, |folder| Ok(Some(folder)))?,
    };
    Ok(Some(Arc::new(Agents::new(settings, args.strategy.unwrap_or(Strategy::Cot), args.prompts.as_deref())?)))
}

/// The prompts of a dry run, which are printed in place of the command's own result.
pub fn dry_run(agents: Option<&Agents>) -> Option<Output> {
    let agents = agents.filter(|agents| agents.is_dry_run())?;
    let failures = &agents.fitting().failures;
    let (text, json) = crate::report::prompts::render(&agents.chat.unsent(), failures);
    Some(Output { text, json, status: if failures.is_empty() { 0 } else { crate::report::INCOMPLETE } })
}
