//! One changed file of one commit. Its fields are the payload of index format 1.

use serde::{Deserialize, Serialize};

use crate::finding::Precedent;

#[derive(Debug, Clone, Serialize, Deserialize)]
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
}

impl Record {
    pub fn into_precedent(self, score: f32) -> Precedent {
        let date = self
            .time
            .and_then(|time| jiff::Timestamp::from_second(time).ok())
            .map(|time| time.strftime("%F").to_string());
        let Self { source, commit, path, subject, diff, checker_fix, .. } = self;
        Precedent { source, commit, path, score, diff, subject, date, checker_fix }
    }
}

#[cfg(feature = "index")]
impl Record {
    /// Code runs to about two characters a token, so shorter text fits the model's 256 whole.
    const SURELY_FITS: usize = 500;
    /// Nothing after this much reaches the model.
    const NEVER_SEEN: usize = 2_000;

    /// The same change always has the same id, so indexing it again adds nothing.
    pub fn id(&self) -> uuid::Uuid {
        let key = [self.commit.as_deref().unwrap_or(&self.subject), &self.path].join("\0");
        let digest = crate::source::sha256_hex(key.as_bytes());
        uuid::Uuid::parse_str(&digest[..32]).unwrap_or_default()
    }

    /// What is embedded: the subject, then the hunks, with guards first where the rest would cut them off.
    pub fn text(&self) -> String {
        let mut lines = super::recognise::classify(&self.diff);
        if self.subject.len() + lines.iter().map(|(_, line)| line.len() + 1).sum::<usize>() > Self::SURELY_FITS {
            lines.sort_by_key(|(role, _)| *role);
        }
        let subject = crate::source::shorten(&self.subject, 120);
        let text = std::iter::once(subject.as_str())
            .chain(lines.into_iter().map(|(_, line)| line))
            .collect::<Vec<_>>()
            .join("\n");
        crate::source::shorten(&text, Self::NEVER_SEEN)
    }
}

#[cfg(all(test, feature = "index"))]
mod tests {
    use super::*;

    fn record(diff: String) -> Record {
        let (source, path, subject) = ("r".into(), "op.cc".into(), "Subject".into());
        Record { source, commit: None, time: None, path, subject, diff, checker_fix: true, first_of_commit: true }
    }

    #[test]
    fn guards_go_first_only_where_the_text_would_be_cut() {
        let guard = "+  TORCH_CHECK(\n+      n > 0, \"n\");\n";
        assert_eq!(
            record(format!("@@ -1 +1 @@\n+  a = b;\n{guard}")).text(),
            "Subject\na = b;\nTORCH_CHECK(\nn > 0, \"n\");"
        );
        let long = record(format!("{}{guard}", "+  total += weight * value;\n".repeat(200))).text();
        assert!(long.starts_with("Subject\nTORCH_CHECK(\nn > 0, \"n\");\ntotal"), "{long}");
    }
}
