//! Builds the body of a request. If the server rejects a parameter, later requests omit or replace it.

use serde_json::{Value, json};

use super::failure::Rejection;
use super::prompt::Prompt;

/// A reasoning model's token limit also covers its hidden reasoning, so it is this many times larger.
const THINKING_FACTOR: usize = 8;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Limit {
    #[default]
    MaxTokens,
    MaxCompletionTokens,
    None,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    #[default]
    Schema,
    Object,
    None,
}

/// Which parameters a request has. The default suits most servers, and a field never returns to its default.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct RequestShape {
    limit: Limit,
    format: Format,
    no_temperature: bool,
    no_system_role: bool,
}

impl RequestShape {
    /// The most tokens that the reply can use.
    pub fn max_reply_tokens(self, reply_tokens: usize) -> usize {
        if self.limit == Limit::MaxTokens { reply_tokens } else { reply_tokens * THINKING_FACTOR }
    }

    pub fn body(self, model: &str, prompt: &Prompt, reply_tokens: usize) -> Value {
        let messages = match self.no_system_role {
            true => json!([{"role": "user", "content": prompt.text()}]),
            false => json!([{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]),
        };
        let mut body = json!({"model": model, "messages": messages});
        if !self.no_temperature {
            body["temperature"] = prompt.temperature.map_or(json!(0), Value::from);
        }
        match self.limit {
            Limit::MaxTokens => body["max_tokens"] = json!(reply_tokens),
            Limit::MaxCompletionTokens => body["max_completion_tokens"] = json!(self.max_reply_tokens(reply_tokens)),
            Limit::None => {}
        }
        match self.format {
            Format::Schema => {
                body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": prompt.schema}})
            }
            Format::Object => body["response_format"] = json!({"type": "json_object"}),
            Format::None => {}
        }
        body
    }

    /// Returns the next shape to try, if `rejection` is about a parameter that this shape sends.
    pub fn without(self, rejection: &Rejection) -> Option<Self> {
        let is_about = |word: &str| rejection.param.as_ref().unwrap_or(&rejection.message).contains(word);
        Some(match self {
            Self { limit: Limit::MaxTokens, .. } if is_about("max_tokens") => {
                Self { limit: Limit::MaxCompletionTokens, ..self }
            }
            Self { limit: Limit::MaxCompletionTokens, .. } if is_about("max_completion_tokens") => {
                Self { limit: Limit::None, ..self }
            }
            Self { no_temperature: false, .. } if is_about("temperature") => Self { no_temperature: true, ..self },
            Self { format: Format::Schema, .. } if is_about("response_format") || is_about("json_schema") => {
                Self { format: Format::Object, ..self }
            }
            Self { format: Format::Object, .. } if is_about("response_format") || is_about("json_object") => {
                Self { format: Format::None, ..self }
            }
            Self { no_system_role: false, .. } if is_about("role") => Self { no_system_role: true, ..self },
            _ => return None,
        })
    }

    /// Combines two shapes, since concurrent requests may each have had a different parameter rejected.
    pub fn merge(self, other: Self) -> Self {
        Self {
            limit: self.limit.max(other.limit),
            format: self.format.max(other.format),
            no_temperature: self.no_temperature || other.no_temperature,
            no_system_role: self.no_system_role || other.no_system_role,
        }
    }
}
