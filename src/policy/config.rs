//! Reads `tensorguard.toml`. No setting in it can choose where an API key or source text is sent.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::agents::Strategy;
use crate::base::finding::Confidence;
use crate::base::settings;
use crate::change::paths::Category;
use crate::library::dialect::Failure;
use crate::library::dialect::own::OwnCheck;
use crate::rules;

pub const FILE: &str = "tensorguard.toml";
pub const REMEDY: &str = "correct it; docs/configuration.md lists the keys";
const FORMAT_VERSION: i64 = 1;
const ENDPOINT_WORDS: [&str; 4] = ["url", "endpoint", "key", "index"];

#[derive(Clone, Copy, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Low,
    Medium,
    High,
    #[serde(rename = "off", alias = "never")]
    Never,
}

impl Level {
    pub fn confidence(self) -> Option<Confidence> {
        match self {
            Self::Low => Some(Confidence::Low),
            Self::Medium => Some(Confidence::Medium),
            Self::High => Some(Confidence::High),
            Self::Never => None,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: Option<i64>,
    pub fail_on: Option<Level>,
    pub min_confidence: Option<Confidence>,
    pub paths: Paths,
    pub rules: BTreeMap<String, Level>,
    checks: BTreeMap<Failure, Vec<OwnCheck>>,
    pub model: Model,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Paths {
    pub only: Vec<String>,
    pub exclude: Vec<String>,
    pub include: Vec<Category>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    pub name: Option<String>,
    pub strategy: Option<Strategy>,
    pub context_size: Option<u32>,
}

impl Config {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let table: toml::Table = settings::parse(bytes)?;
        if let Some(version) = table.get("version").filter(|version| version.as_integer() != Some(FORMAT_VERSION)) {
            return Err(format!("it has format {version}, and this release reads format {FORMAT_VERSION}"));
        }
        let model = table.get("model").and_then(toml::Value::as_table);
        let mut keys = table.keys().chain(model.into_iter().flat_map(toml::Table::keys));
        if let Some(key) = keys.find(|key| ENDPOINT_WORDS.iter().any(|word| key.contains(word))) {
            return Err(format!(
                "`{key}`: a repository cannot choose an endpoint or a key; those come from flags and the environment"
            ));
        }
        let config: Self = settings::parse(bytes)?;
        config.rules.keys().try_for_each(|id| rules::find(id).map(drop))?;
        Ok(config)
    }

    pub fn own_checks(&self) -> Vec<(Failure, OwnCheck)> {
        self.checks.iter().flat_map(|(failure, checks)| checks.iter().map(|check| (*failure, check.clone()))).collect()
    }
}
