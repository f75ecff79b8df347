//! A client for OpenAI-compatible chat endpoints.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::source::{one_line, shorten};

const DEFAULT_URL: &str = "https://api.openai.com/v1";
const MAX_REPLY_TOKENS: u32 = 1500;

pub struct Endpoint {
    pub model: String,
    pub url: Option<String>,
    pub key: Option<String>,
    /// For one request, with its retries.
    pub timeout: Duration,
}

pub struct Chat {
    client: Client<OpenAIConfig>,
    model: String,
    url: String,
    timeout: Duration,
    /// Set by a failure that every later request would meet too.
    broken: OnceLock<String>,
    /// Parameters that the server has refused for this model.
    refused: Mutex<Vec<String>>,
}

/// Why a model's answer cannot be used.
#[derive(Debug, Clone)]
pub struct Unanswered(pub String);

pub type Answer<T> = std::result::Result<T, Unanswered>;

pub struct Prompt {
    pub system: String,
    pub user: String,
    /// The JSON schema of the reply. Servers may ignore it, so replies are validated.
    pub schema: Value,
}

impl Chat {
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        let url = endpoint.url.as_deref().unwrap_or(DEFAULT_URL).trim_end_matches('/').to_owned();
        if !reqwest::Url::parse(&url).is_ok_and(|url| ["http", "https"].contains(&url.scheme())) {
            return Err(Error::new(
                format!("`{url}` is not an HTTP address"),
                "pass --llm-url as in http://127.0.0.1:8080/v1",
            ));
        }
        if endpoint.url.is_none() && endpoint.key.is_none() {
            return Err(Error::new(
                "--model needs an endpoint",
                "set OPENAI_API_KEY, or pass --llm-url for a server of your own",
            ));
        }
        let key = endpoint.key.unwrap_or_default().trim().to_owned();
        if !key.chars().all(|c| c.is_ascii_graphic()) {
            return Err(Error::new("OPENAI_API_KEY holds characters that no key has", "copy the key again"));
        }
        let client = Client::with_config(OpenAIConfig::new().with_api_base(&url).with_api_key(key));
        Ok(Self {
            client,
            model: endpoint.model,
            url,
            timeout: endpoint.timeout,
            broken: OnceLock::new(),
            refused: Mutex::default(),
        })
    }

    pub async fn ask<T: DeserializeOwned>(&self, prompt: &Prompt) -> Answer<T> {
        let reply = self.send(prompt).await?;
        let choice = &reply["choices"][0];
        if choice["finish_reason"] == "length" {
            return Err(Unanswered("its reply was cut off at the length limit".into()));
        }
        parse_reply(choice["message"]["content"].as_str().unwrap_or(""))
    }

    fn refused(&self) -> MutexGuard<'_, Vec<String>> {
        self.refused.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn request(&self, prompt: &Prompt) -> Value {
        let mut request = json!({
            "model": self.model,
            "messages": [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}],
        });
        let format =
            json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": prompt.schema}});
        let optional =
            [("temperature", json!(0)), ("max_tokens", json!(MAX_REPLY_TOKENS)), ("response_format", format)];
        let refused = self.refused();
        for (name, value) in optional.into_iter().filter(|(name, _)| !refused.iter().any(|known| known == name)) {
            request[name] = value;
        }
        request
    }

    async fn send(&self, prompt: &Prompt) -> Answer<Value> {
        loop {
            if let Some(why) = self.broken.get() {
                return Err(Unanswered(why.clone()));
            }
            let request = self.request(prompt);
            let reply = tokio::time::timeout(self.timeout, self.client.chat().create_byot::<_, Value>(&request)).await;
            let late = || {
                Unanswered(format!("{} did not answer in {} s; raise --llm-timeout", self.url, self.timeout.as_secs()))
            };
            match reply.map_err(|_| late())? {
                Ok(reply) => return Ok(reply),
                Err(error) => match refused_parameter(&error)
                    .filter(|name| !["model", "messages"].contains(name) && request.get(name).is_some())
                {
                    Some(name) => self.refused().push(name.to_owned()),
                    None => return Err(self.describe(&error)),
                },
            }
        }
    }

    fn describe(&self, error: &OpenAIError) -> Unanswered {
        let (why, is_lasting) = match error {
            OpenAIError::Reqwest(error) if error.is_connect() => {
                (format!("cannot connect to {}; check --llm-url and that the server runs", self.url), true)
            }
            OpenAIError::ApiError(response) => {
                let status = response.status_code.as_u16();
                let remedy = match status {
                    401 | 403 => "; check OPENAI_API_KEY",
                    404 => "; check --model, and that --llm-url ends in /v1",
                    _ => "",
                };
                (
                    format!(
                        "{} answered {status}: {}{remedy}",
                        self.url,
                        shorten(&one_line(&response.api_error.message), 200)
                    ),
                    !remedy.is_empty(),
                )
            }
            OpenAIError::JSONDeserialize(..) => {
                (format!("{} did not answer as a chat endpoint does; check --llm-url", self.url), false)
            }
            other => (shorten(&one_line(&other.to_string()), 200), false),
        };
        if is_lasting {
            let _ = self.broken.set(why.clone());
        }
        Unanswered(why)
    }
}

/// Reasoning models refuse some parameters, and name the one at fault.
fn refused_parameter(error: &OpenAIError) -> Option<&str> {
    if let OpenAIError::ApiError(response) = error { response.api_error.param.as_deref() } else { None }
}

/// The last JSON object of the right form. Models put prose, fences and thoughts around it.
fn parse_reply<T: DeserializeOwned>(text: &str) -> Answer<T> {
    let text = text.rsplit("</think>").next().unwrap_or(text);
    let (mut found, mut next) = (Err("it holds no JSON object".to_owned()), 0);
    while let Some(start) = text[next..].find('{').map(|at| next + at) {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
        next = start + 1;
        if let Some(Ok(value)) = values.next() {
            next = start + values.byte_offset();
            found = serde_json::from_value(value).or_else(|error| found.map_err(|_| error.to_string()));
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
    }

    #[test]
    fn anything_else_is_no_answer() {
        for reply in ["", "yes", "{}", "{\"real\": \"maybe\"}", "{\"real\": tr"] {
            assert!(parse_reply::<Verdict>(reply).is_err(), "{reply}");
        }
    }
}
