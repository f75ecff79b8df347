//! Builds the body of a request. If the server rejects a parameter, later requests omit or replace it.

use serde_json::{Value, json};

use super::failure::Rejection;
use super::prompt::{Prompt, Tool};

/// A reasoning model's token limit also covers its hidden reasoning, so it is this many times larger.
const THINKING_FACTOR: usize = 8;
/// Anthropic and Azure reject a schema with any of these.
const BOUNDS: [&str; 4] = ["maxItems", "maxLength", "minimum", "maximum"];

#[derive(Clone, Copy)]
pub struct ReplyRoom {
    /// The limit on a reply, without hidden reasoning.
    pub tokens: usize,
    /// What the prompt leaves of the context.
    pub context: usize,
}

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
    SchemaWithoutBounds,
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
    no_tools: bool,
    /// The model takes `max_tokens`, and its hidden reasoning counts towards that.
    thinks: bool,
}

fn without_bounds(schema: &Value) -> Value {
    let Value::Object(fields) = schema else { return schema.clone() };
    let kept = fields.iter().filter(|(key, value)| !(value.is_number() && BOUNDS.contains(&key.as_str())));
    kept.map(|(key, value)| (key.clone(), without_bounds(value))).collect()
}

fn declaration(tool: &Tool) -> Value {
    let parameters =
        json!({"type": "object", "properties": {"argument": {"type": "string"}}, "required": ["argument"]});
    json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": parameters}})
}

impl RequestShape {
    /// The most tokens that the reply can use.
    pub fn max_reply_tokens(self, room: ReplyRoom) -> usize {
        match self.limit {
            Limit::MaxTokens if self.thinks => (room.tokens * THINKING_FACTOR).min(room.context),
            Limit::MaxTokens => room.tokens,
            _ => room.tokens * THINKING_FACTOR,
        }
    }

    /// The shape that leaves room for hidden reasoning, unless this one does.
    pub fn for_thinking(self) -> Option<Self> {
        (self.limit == Limit::MaxTokens && !self.thinks).then_some(Self { thinks: true, ..self })
    }

    pub fn body(self, model: &str, prompt: &Prompt, room: ReplyRoom) -> Value {
        let messages = match self.no_system_role {
            true => json!([{"role": "user", "content": prompt.text()}]),
            false => json!([{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]),
        };
        let mut body = json!({"model": model, "messages": messages});
        if !self.no_temperature {
            body["temperature"] = prompt.temperature.map_or(json!(0), Value::from);
        }
        match self.limit {
            Limit::MaxTokens => body["max_tokens"] = json!(self.max_reply_tokens(room)),
            Limit::MaxCompletionTokens => body["max_completion_tokens"] = json!(self.max_reply_tokens(room)),
            Limit::None => {}
        }
        if !self.no_tools && !prompt.tools.is_empty() {
            body["tools"] = prompt.tools.iter().map(declaration).collect();
        }
        let format = |schema| json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}});
        match self.format {
            Format::Schema => body["response_format"] = format(prompt.schema.clone()),
            Format::SchemaWithoutBounds => body["response_format"] = format(without_bounds(&prompt.schema)),
            Format::Object => body["response_format"] = json!({"type": "json_object"}),
            Format::None => {}
        }
        body
    }

    /// Returns the next shape to try, if `rejection` is about a parameter that this shape sends.
    pub fn without(self, rejection: &Rejection) -> Option<Self> {
        let is_about = |word: &str| rejection.param.as_ref().unwrap_or(&rejection.message).contains(word);
        let says = |words: &[&str]| words.iter().any(|word| rejection.message.contains(word));
        Some(match self {
            Self { no_tools: false, .. } if is_about("tool") || says(&["tool", "unction call"]) => {
                Self { no_tools: true, ..self }
            }
            Self { limit: Limit::MaxTokens, .. } if is_about("max_tokens") => {
                Self { limit: Limit::MaxCompletionTokens, ..self }
            }
            Self { limit: Limit::MaxCompletionTokens, .. } if is_about("max_completion_tokens") => {
                Self { limit: Limit::None, ..self }
            }
            Self { no_temperature: false, .. } if is_about("temperature") => Self { no_temperature: true, ..self },
            Self { format: Format::Schema, .. } if says(&["schema", "Schema"]) && says(&BOUNDS) => {
                Self { format: Format::SchemaWithoutBounds, ..self }
            }
            Self { format: Format::Schema | Format::SchemaWithoutBounds, .. }
                if is_about("response_format") || is_about("schema") =>
            {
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
            no_tools: self.no_tools || other.no_tools,
            thinks: self.thinks || other.thinks,
        }
    }
}
