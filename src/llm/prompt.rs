//! A prompt that is ready to send.

use serde::Serialize;
use serde_json::Value;

use super::tokens;

/// A tool that takes one text. A call of it arrives as the reply `{"requests": [{"tool", "argument"}]}`, which a model
/// can also write by itself.
#[derive(Clone, Copy, Serialize)]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
}

#[derive(Clone)]
pub struct Prompt {
    /// The name of the template that it was rendered from.
    pub name: &'static str,
    pub system: String,
    pub user: String,
    /// The JSON schema of the reply. Servers may ignore it, so replies are validated.
    pub schema: Value,
    pub tools: Vec<Tool>,
    /// Which repetition of the prompt this is. Each repetition has its own entry in the reply cache.
    pub run: u32,
    /// `None` means 0.
    pub temperature: Option<f64>,
}

impl Prompt {
    pub(super) fn text(&self) -> String {
        format!("{}\n\n{}", self.system, self.user)
    }

    pub fn tokens(&self) -> usize {
        tokens::estimate(&self.text())
    }
}
