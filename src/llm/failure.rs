//! Classifies a server's error response, in each of the forms that providers use.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::endpoint::Endpoint;
use crate::base::source::{one_line, shorten};

#[derive(Debug)]
pub struct Rejection {
    pub param: Option<String>,
    pub message: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub enum Failure {
    /// A retry may succeed, perhaps after the wait that the server asked for.
    Transient(String, Option<Duration>),
    /// The server rejected something in the request. It may accept the request in another shape.
    Rejected(String, Rejection),
    /// This request cannot succeed, but other requests may.
    Permanent(String),
    /// Every later request would fail in the same way.
    Fatal(String),
}

impl Failure {
    pub fn of(endpoint: &Endpoint, status: u16, headers: &HeaderMap, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini wraps its error in an array.
        let json = json.get(0).unwrap_or(&json);
        // OpenAI, Azure and llama.cpp nest an object, vLLM may not, and Ollama may give a bare string.
        let error = if json["error"].is_object() { &json["error"] } else { json };
        let detail = |field: &str| error["details"].as_array()?.iter().find_map(|detail| detail[field].as_str());
        let message = error["message"].as_str().or(json["error"].as_str()).unwrap_or(body);
        let is_kind = |kinds: &[&str]| {
            ["code", "type"].iter().any(|field| error[field].as_str().is_some_and(|kind| kinds.contains(&kind)))
        };
        let answered = format!("{} answered {status}", endpoint.display_url);
        let description = format!("{answered}: {}", shorten(&one_line(message), 200));
        let is_too_long = is_kind(&["context_length_exceeded", "exceed_context_size_error"])
            || ["maximum context length", "context size"].iter().any(|words| message.contains(words));
        let is_bad_key = matches!(status, 401 | 403) || status == 400 && message.contains("API key");
        let delay = || Duration::try_from_secs_f64(detail("retryDelay")?.strip_suffix('s')?.parse().ok()?).ok();
        // llama.cpp answers 500 if it was started without support for tools.
        let lacks_tools = message.contains("--jinja");
        match status {
            // The server's message is left out, since it may quote part of the key.
            _ if is_bad_key => Self::Fatal(format!("{answered}; check {}", endpoint.key_variable)),
            _ if status == 402 || is_kind(&["insufficient_quota"]) => {
                Self::Fatal(format!("{description}; the quota is used up, so check the account's billing"))
            }
            404 | 405 => Self::Fatal(format!("{description}; check --model, and that --llm-url ends in /v1")),
            300..=399 => Self::Fatal(format!(
                "{answered}, a redirect, which the key does not follow; give --llm-url the final address"
            )),
            _ if is_too_long || status == 413 => {
                Self::Permanent(format!("{description}; state the model's limit with --context-size"))
            }
            408 | 409 | 429 | 500.. if !lacks_tools => {
                Self::Transient(description, retry_after(headers).or_else(delay))
            }
            _ if is_kind(&["content_filter"]) => Self::Permanent(description),
            _ => Self::Rejected(
                description,
                Rejection { param: error["param"].as_str().map(str::to_owned), message: message.to_owned() },
            ),
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name: &str, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    let date = || {
        let when = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text("retry-after")?).ok()?;
        Some(when.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    };
    number("retry-after-ms", 0.001).or_else(|| number("retry-after", 1.0)).or_else(date)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(pairs: &[(&'static str, &str)]) -> Option<Duration> {
        retry_after(&pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect())
    }

    #[test]
    fn a_wait_is_read_in_each_of_its_forms() {
        assert_eq!(wait(&[("retry-after", "3"), ("retry-after-ms", "250")]), Some(Duration::from_millis(250)));
        assert_eq!(wait(&[("retry-after", "1.5")]), Some(Duration::from_millis(1500)));
        assert_eq!(wait(&[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")]), Some(Duration::ZERO));
        assert!(wait(&[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")]).unwrap().as_secs() > 1 << 30);
        assert_eq!([wait(&[("retry-after", "-1")]), wait(&[("retry-after", "inf")]), wait(&[])], [None; 3]);
    }
}
