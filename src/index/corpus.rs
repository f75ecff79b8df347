//! A corpus: a file that lists repositories to clone and index.

use std::path::Path;

use jiff::civil::Date;
use serde::Deserialize;

use super::build::{History, day_of};
use crate::base::error::{Error, Explain, Result};
use crate::change::clones::{fetch_newest, open_or_clone};

const FORMAT_VERSION: u32 = 1;
const REMEDY: &str = "write it as index/corpus.toml is written";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Corpus {
    version: u32,
    repository: Vec<Repository>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Repository {
    name: String,
    url: String,
    #[serde(default, deserialize_with = "day")]
    since: Option<Date>,
    #[serde(default, deserialize_with = "day")]
    until: Option<Date>,
}

/// Accepts a TOML date, or a date in quotes.
fn day<'de, D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Option<Date>, D::Error> {
    let text = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        toml::Value::Datetime(date) => date.to_string(),
        other => other.to_string(),
    };
    text.parse().map(Some).map_err(|_| serde::de::Error::custom(format!("`{text}` is no date of the form YYYY-MM-DD")))
}

fn parse(bytes: &[u8], failed: &str) -> Result<Vec<Repository>> {
    match crate::base::settings::parse(bytes).explain(failed, REMEDY)? {
        Corpus { version: FORMAT_VERSION, repository } if !repository.is_empty() => Ok(repository),
        Corpus { version: FORMAT_VERSION, .. } => Err(Error::new(format!("{failed}: it lists no repository"), REMEDY)),
        Corpus { version, .. } => Err(Error::new(
            format!("{failed}: it has format {version}, and this release reads format {FORMAT_VERSION}"),
            "upgrade tensorguard",
        )),
    }
}

pub fn histories(path: &Path, clones: &Path) -> Result<Vec<History>> {
    let failed = format!("cannot read the corpus {}", path.display());
    let bytes = std::fs::read(path).explain(&failed, REMEDY)?;
    let history = |Repository { name, url, since, until }| {
        let repo = open_or_clone(clones, &name, &url)?;
        let newest = day_of(repo.commit(repo.resolve("HEAD")?)?.time);
        let revision = if until.is_some_and(|until| until < newest) {
            "HEAD".to_owned()
        } else {
            fetch_newest(&repo, &name, &url)?
        };
        History::of(repo, name, &revision, since.unwrap_or(Date::MIN)..=until.unwrap_or(Date::MAX), None)
    };
    parse(&bytes, &failed)?.into_iter().map(history).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_papers_corpus_is_valid() {
        let repositories = super::parse(include_bytes!("../../index/corpus.toml"), "").unwrap();
        let listed: Vec<_> = repositories.iter().map(|own| format!("{} {}", own.name, own.until.unwrap())).collect();
        assert_eq!(listed, ["pytorch/pytorch 2023-12-31", "tensorflow/tensorflow 2023-12-31"]);
    }
}
