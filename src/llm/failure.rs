//! What a server's error means, in the forms that the providers give it.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::endpoint::Endpoint;
use crate::base::source::{one_line, shorten};

pub struct Refusal {
    pub param: Option<String>,
    pub message: String,
}

pub enum Failure {
    /// It may pass, perhaps after the stated wait.
    Passing(String, Option<Duration>),
    /// The request is at fault. Another form of it may do.
    Refused(String, Refusal),
    /// This request cannot succeed, and others may.
    Final(String),
    /// Every later request would meet it too.
    Lasting(String),
}

impl Failure {
    pub fn of(endpoint: &Endpoint, status: u16, headers: &HeaderMap, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // OpenAI, Azure and llama.cpp nest an object, vLLM may not, and Ollama may give a bare string.
        let error = if json["error"].is_object() { &json["error"] } else { &json };
        let message = error["message"].as_str().or(json["error"].as_str()).unwrap_or(body);
        let is_kind = |kinds: &[&str]| {
            ["code", "type"].iter().any(|field| error[field].as_str().is_some_and(|kind| kinds.contains(&kind)))
        };
        let answered = format!("{} answered {status}", endpoint.shown());
        let said = format!("{answered}: {}", shorten(&one_line(message), 200));
        let is_too_long = is_kind(&["context_length_exceeded", "exceed_context_size_error"])
            || ["maximum context length", "context size"].iter().any(|words| message.contains(words));
        match status {
            // The message may quote part of the key.
            401 | 403 => Self::Lasting(format!("{answered}; check {}", endpoint.key_variable)),
            _ if status == 402 || is_kind(&["insufficient_quota"]) => {
                Self::Lasting(format!("{said}; the quota is used up, so check the account's billing"))
            }
            404 | 405 => Self::Lasting(format!("{said}; check --model, and that --llm-url ends in /v1")),
            300..=399 => Self::Lasting(format!(
                "{answered}, a redirect, which the key does not follow; give --llm-url the final address"
            )),
            _ if is_too_long || status == 413 => {
                Self::Final(format!("{said}; state the model's limit with --context-size"))
            }
            408 | 409 | 429 | 500.. => Self::Passing(said, retry_after(headers)),
            _ if is_kind(&["content_filter"]) => Self::Final(said),
            _ => Self::Refused(
                said,
                Refusal { param: error["param"].as_str().map(str::to_owned), message: message.to_owned() },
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
