//! The three agents: detection, root cause and patch.

mod briefing;
mod detect;
mod patch;
mod root_cause;
mod schema;

pub use briefing::Briefing;
use futures::StreamExt;
use handlebars::{Handlebars, handlebars_helper};
use serde_json::Value;

use crate::error::{Explain, Result};
pub use crate::llm::Unanswered;
use crate::llm::{Answer, Chat, Endpoint, Prompt};

const CONCURRENT_REQUESTS: usize = 4;

const TEMPLATES: [(&str, &str); 7] = [
    ("system", include_str!("../../prompts/system.hbs")),
    ("function", include_str!("../../prompts/function.hbs")),
    ("finding", include_str!("../../prompts/finding.hbs")),
    ("precedents", include_str!("../../prompts/precedents.hbs")),
    ("detect", include_str!("../../prompts/detect.hbs")),
    ("root_cause", include_str!("../../prompts/root_cause.hbs")),
    ("patch", include_str!("../../prompts/patch.hbs")),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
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
    chat: Chat,
    templates: Handlebars<'static>,
    runtime: tokio::runtime::Runtime,
}

/// `text` in a fence that nothing within it can close.
fn fence(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

handlebars_helper!(fenced: |text: str| fence(text));

impl Agents {
    pub fn new(endpoint: Endpoint, strategy: Strategy) -> Result<Self> {
        let mut templates = Handlebars::new();
        templates.set_strict_mode(true);
        templates.register_escape_fn(handlebars::no_escape);
        templates.register_helper("fenced", Box::new(fenced));
        for (name, text) in TEMPLATES {
            templates
                .register_template_string(name, text)
                .explain(format_args!("prompts/{name}.hbs is invalid"), "correct it and rebuild")?;
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.explain("cannot start the model client", "check the limit on open files")?;
        Ok(Self { strategy, chat: Chat::new(endpoint)?, templates, runtime })
    }

    /// Runs a few tasks at a time, and gives their results in order.
    pub fn run_all<T>(&self, tasks: impl Iterator<Item = impl Future<Output = T>>) -> Vec<T> {
        self.runtime.block_on(futures::stream::iter(tasks).buffered(CONCURRENT_REQUESTS).collect())
    }

    async fn ask<T: serde::de::DeserializeOwned>(&self, template: &str, data: &Value, schema: Value) -> Answer<T> {
        let render = |name| {
            self.templates
                .render(name, data)
                .map_err(|error| Unanswered(format!("its prompt cannot be written: {error}")))
        };
        self.chat.ask(&Prompt { system: render("system")?, user: render(template)?, schema }).await
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn source_cannot_close_its_fence() {
        assert_eq!(super::fence("a\n````\nb\n"), "`````\na\n````\nb\n`````");
    }
}
