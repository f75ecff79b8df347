//! Reads a chat completion, and finds the JSON answer in it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::prompt::Prompt;
use super::tokens;
use crate::base::source::{one_line, shorten};

/// Why a model's answer cannot be used.
#[derive(Debug, Clone)]
pub struct Unanswered(pub String);

pub type Answer<T> = std::result::Result<T, Unanswered>;

/// What is kept of a completion. Its fields are those of reply cache format 1.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    pub content: String,
    pub finish_reason: String,
    pub prompt_tokens: Option<usize>,
    pub reply_tokens: Option<usize>,
    #[serde(default)]
    pub is_ollama: bool,
}

impl Reply {
    /// Returns `None` if `body` is not a chat completion.
    pub fn of(body: &Value) -> Option<Self> {
        let choice = body["choices"].get(0)?;
        let calls = choice["message"]["tool_calls"].as_array().filter(|calls| !calls.is_empty());
        let content = match &choice["message"]["content"] {
            _ if let Some(calls) = calls => {
                json!({"requests": calls.iter().map(request).collect::<Value>()}).to_string()
            }
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            other => other.as_str().unwrap_or("").to_owned(),
        };
        let is_refusal = choice["message"]["refusal"].as_str().is_some_and(|text| !text.is_empty());
        let count = |name: &str| {
            u32::try_from(body["usage"][name].as_u64()?).ok().filter(|count| *count > 0).map(|count| count as usize)
        };
        // Gemini counts its hidden reasoning only in the total.
        let beyond_prompt =
            count("total_tokens").zip(count("prompt_tokens")).and_then(|(all, own)| all.checked_sub(own));
        Some(Self {
            content,
            finish_reason: if is_refusal { "refusal" } else { choice["finish_reason"].as_str().unwrap_or("") }
                .to_owned(),
            prompt_tokens: count("prompt_tokens"),
            reply_tokens: count("completion_tokens").max(beyond_prompt),
            is_ollama: body["system_fingerprint"] == "fp_ollama",
        })
    }

    /// The tokens of the prompt and of the reply, as the server counted them or else by estimate.
    pub fn tokens(&self, prompt: &Prompt) -> (usize, usize) {
        let unseen = || json!([prompt.schema, prompt.tools]).to_string();
        (
            self.prompt_tokens.unwrap_or_else(|| tokens::estimate(&(prompt.text() + &unseen()))),
            self.reply_tokens.unwrap_or_else(|| tokens::estimate(&self.content)),
        )
    }

    /// Whether it ended at the limit although little of it is an answer, so that reasoning must have used the rest.
    pub fn is_cut_by_thinking(&self, limit: usize) -> bool {
        self.finish_reason == "length"
            && (tokens::estimate(&self.content) < limit / 2 || self.content.contains("<think>"))
    }

    pub fn answer<T: DeserializeOwned>(&self, prompt: &str) -> Answer<T> {
        let why = match (self.finish_reason.as_str(), self.prompt_tokens) {
            (_, Some(read)) if tokens::is_truncated(prompt, read, self.is_ollama) => {
                format!(
                    "the server cut the prompt to {read} tokens; raise its context size, or state it with --context-size"
                )
            }
            ("length", _) => "its reply was cut off at the length limit; raise --reply-tokens".to_owned(),
            ("content_filter" | "refusal", _) => "the model or its filter refused to answer".to_owned(),
            ("abort" | "error", _) => "the server gave up before the reply was whole".to_owned(),
            _ => return parse_reply(&self.content),
        };
        Err(Unanswered(why))
    }
}

fn request(call: &Value) -> Value {
    let (name, arguments) = (&call["function"]["name"], &call["function"]["arguments"]);
    let parsed: Option<Value> = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
    json!({"tool": name, "argument": parsed.as_ref().unwrap_or(arguments)["argument"].as_str().unwrap_or("")})
}

/// Finds the last JSON object that has the right fields. Models put prose, code fences and reasoning around it.
fn parse_reply<T: DeserializeOwned>(text: &str) -> Answer<T> {
    if let Ok(answer @ Value::Object(_)) = serde_json::from_str(text)
        && let Ok(answer) = serde_json::from_value(answer)
    {
        return Ok(answer);
    }
    let text = text.rsplit("</think>").next().unwrap_or(text);
    if text.trim_start().starts_with("<think>") {
        return Err(Unanswered("its reply ends in the middle of a thought".into()));
    }
    let (mut found, mut next) = (Err("it holds no JSON object".to_owned()), 0);
    while let Some(start) = text[next..].find('{').map(|at| next + at) {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
        next = start + 1;
        if let Some(Ok(value)) = values.next() {
            next = start + values.byte_offset();
            found = serde_json::from_value(value).or_else(|error| found.map_err(|_| error.to_string()));
        } else if text[next..].trim_start().starts_with('"') {
            // An earlier object may only have been a draft of this malformed one.
            found = Err("its last JSON object is malformed".to_owned());
        }
    }
    found.map_err(|why| Unanswered(format!("its reply makes no sense ({why}): \"{}\"", shorten(&one_line(text), 80))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize, Debug, PartialEq)]
    struct Verdict {
        real: bool,
    }

    #[test]
    fn an_answer_is_found_among_prose_and_thoughts() {
        let reply = "<think>{\"real\": false}</think> if (x) { so:\n```json\n{\"real\": true}\n``` {\"other\": 1}";
        assert_eq!(parse_reply::<Verdict>(reply).unwrap(), Verdict { real: true });
        assert!(parse_reply::<Verdict>("{\"why\": \"</think>\", \"real\": true}").unwrap().real);
    }

    #[test]
    fn anything_else_is_no_answer() {
        for reply in [
            "",
            "yes",
            "{}",
            "{\"real\": \"maybe\"}",
            "{\"real\": tr",
            "<think>{\"real\": true} but wait",
            "Say {\"real\": true}? No: {\"why\": \"a \"b\"\", \"real\": false}",
        ] {
            assert!(parse_reply::<Verdict>(reply).is_err(), "{reply}");
        }
    }
}
