//! One changed file of one commit. Its fields are the payload of index format 2.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::base::finding::Precedent;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// The repository's name, or `example`.
    pub source: String,
    pub commit: Option<String>,
    /// Seconds since the epoch.
    pub time: Option<i64>,
    pub path: String,
    /// The first line of the commit's message.
    pub subject: String,
    pub diff: String,
    pub checker_fix: bool,
    /// Set on one record of each commit, so that commits can be counted.
    pub first_of_commit: bool,
    /// How many files the commit changes, or 0 if that is not known.
    #[serde(default)]
    pub files_in_commit: usize,
    /// The start of the rest of the commit's message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub details: String,
    /// The file is library source, and the change adds or removes a guard. This is true of every checker fix.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub checker_related: bool,
    /// The clone lacked other files of the commit, so the next build reads it again.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub partial: bool,
}

impl Record {
    pub fn into_precedent(self, score: f32) -> Precedent {
        let date = self.time.and_then(crate::change::date_of);
        let Self { source, commit, path, subject, diff, checker_fix, .. } = self;
        Precedent { source, commit, path, score, diff, subject, date, checker_fix }
    }
}

#[cfg(feature = "index")]
impl Record {
    /// The same change always has the same id, so indexing it again adds nothing.
    pub fn id(&self) -> uuid::Uuid {
        let key = [self.commit.as_deref().unwrap_or(&self.subject), &self.path].join("\0");
        let digest = crate::base::source::sha256_hex(key.as_bytes());
        uuid::Uuid::parse_str(&digest[..32]).unwrap_or_default()
    }
}
