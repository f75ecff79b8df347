//! Finds the address that requests go to, and the API key that they carry.

use async_openai::config::Config;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use crate::base::error::{Error, Result};

const OPENAI: &str = "https://api.openai.com/v1";
const AZURE_HOSTS: [&str; 3] = [".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"];
const OLLAMA_PORT: u16 = 11434;
/// A shorter key is a placeholder, such as `EMPTY`, and may well occur in ordinary text.
const MIN_SECRET_CHARS: usize = 8;

pub struct Endpoint {
    /// Where completions are posted.
    url: Url,
    /// The base of that address, without a password or a query, either of which may hold a key.
    pub display_url: String,
    pub key_variable: &'static str,
    key: SecretString,
    is_azure: bool,
}

impl Endpoint {
    /// `setting` reads an environment variable. Unless `must_connect` is set, a missing key is not an error.
    pub fn find(flag: Option<&str>, setting: &dyn Fn(&str) -> Option<String>, must_connect: bool) -> Result<Self> {
        let named = flag.map(str::to_owned).or_else(|| setting("OPENAI_BASE_URL"));
        let azure = setting("AZURE_OPENAI_ENDPOINT").filter(|_| named.is_none() && setting("OPENAI_API_KEY").is_none());
        let given = named.as_ref().or(azure.as_ref());
        let url = Url::parse(given.map_or(OPENAI, |url| url.trim()))
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        // The error does not quote the address, since it may hold a key.
        let mut url = url.ok_or_else(|| {
            Error::new("the model's endpoint is not an HTTP address", "pass --llm-url as in http://127.0.0.1:8080/v1")
        })?;
        let is_azure = azure.is_some()
            || url.host_str().is_some_and(|host| AZURE_HOSTS.iter().any(|suffix| host.ends_with(suffix)))
            || url.path().contains("/openai/deployments/")
            || url.query_pairs().any(|(name, _)| name == "api-version");
        let key_variable =
            if is_azure && (setting("AZURE_OPENAI_API_KEY").is_some() || setting("OPENAI_API_KEY").is_none()) {
                "AZURE_OPENAI_API_KEY"
            } else {
                "OPENAI_API_KEY"
            };
        let key = setting(key_variable).unwrap_or_default().trim().to_owned();
        if given.is_none() && key.is_empty() && must_connect {
            return Err(Error::new(
                "--model needs an endpoint",
                "set OPENAI_API_KEY, or pass --llm-url for a server of your own",
            ));
        }
        if !key.chars().all(|c| c.is_ascii_graphic() && !"\"\\".contains(c)) {
            return Err(Error::new(format!("{key_variable} holds characters that no key has"), "copy the key again"));
        }
        let base = match url.path().trim_end_matches('/').trim_end_matches("/chat/completions") {
            "" if is_azure => "/openai/v1",
            "" if url.port() == Some(OLLAMA_PORT) => "/v1",
            path => path,
        };
        url.set_path(&format!("{base}/chat/completions"));
        let display_url = url.origin().ascii_serialization() + url.path().trim_end_matches("/chat/completions");
        Ok(Self { url, display_url, key_variable, key: key.into(), is_azure })
    }

    /// Removes from the server's `text` any secret that the server was sent.
    pub fn redact(&self, text: &str) -> String {
        let in_query =
            self.url.query_pairs().filter(|(name, _)| name != "api-version").map(|(_, value)| value.into_owned());
        let as_sent = self
            .url
            .query()
            .unwrap_or("")
            .split('&')
            .filter_map(|pair| pair.split_once('='))
            .filter(|(name, _)| *name != "api-version");
        let secrets = in_query
            .chain(as_sent.map(|(_, value)| value.to_owned()))
            .chain(self.url.password().map(str::to_owned))
            .chain([self.key.expose_secret().to_owned()]);
        secrets
            .filter(|secret| secret.len() >= MIN_SECRET_CHARS)
            .fold(text.to_owned(), |text, secret| text.replace(&secret, "[key]"))
    }

    /// Ollama's default context is small, and it silently truncates a longer prompt.
    pub fn default_context_size(&self) -> usize {
        if self.url.port() == Some(OLLAMA_PORT) { 4096 } else { 32_768 }
    }
}

/// async-openai's own configurations would read other keys from the environment, and always send one.
impl Config for Endpoint {
    fn headers(&self) -> HeaderMap {
        let key = self.key.expose_secret();
        let (name, text) = match self.is_azure {
            true => (HeaderName::from_static("api-key"), key.to_owned()),
            // A user and password in the address are sent in this header, and take precedence over the key.
            false if !self.url.username().is_empty() || self.url.password().is_some() => return HeaderMap::new(),
            false => (AUTHORIZATION, format!("Bearer {key}")),
        };
        let header = HeaderValue::from_str(&text).ok().filter(|_| !key.is_empty()).map(|mut value| {
            value.set_sensitive(true);
            (name, value)
        });
        header.into_iter().collect()
    }

    /// Only chat completions are requested, and their address already has the user's query.
    fn url(&self, _path: &str) -> String {
        self.url.to_string()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        vec![]
    }

    fn api_base(&self) -> &str {
        &self.display_url
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(flag: Option<&str>, settings: &[(&str, &str)]) -> Endpoint {
        let setting = |name: &str| settings.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        Endpoint::find(flag, &setting, true).unwrap()
    }

    #[test]
    fn each_provider_gets_its_own_address_and_header() {
        let openai = find(None, &[("OPENAI_API_KEY", "k1\n"), ("AZURE_OPENAI_ENDPOINT", "https://x.openai.azure.com")]);
        assert_eq!(openai.url.as_str(), "https://api.openai.com/v1/chat/completions");
        assert_eq!(openai.headers()["authorization"], "Bearer k1");

        let azure =
            find(None, &[("AZURE_OPENAI_ENDPOINT", "https://x.openai.azure.com/"), ("AZURE_OPENAI_API_KEY", "k2")]);
        assert_eq!(azure.url.as_str(), "https://x.openai.azure.com/openai/v1/chat/completions");
        assert_eq!(azure.headers()["api-key"], "k2");

        let ollama = find(Some("http://127.0.0.1:11434"), &[("AZURE_OPENAI_API_KEY", "k2")]);
        assert_eq!((ollama.url.path(), ollama.default_context_size()), ("/v1/chat/completions", 4096));
        assert!(ollama.headers().is_empty(), "Azure's key goes to Azure alone");
    }
}
