//! Benchmarks, run on the same pipeline as `scan` and `audit`.

pub mod assisted;
mod causes;
pub mod deleted;
pub mod draw;
pub mod fixes;
pub mod gate;
pub mod halves;
pub mod intake;
pub mod manifest;
pub mod noise;
pub mod origins;
pub mod pairs;
pub mod paper;
pub mod patches;
pub mod reproduction;
#[cfg(feature = "index")]
pub mod retrieval;
#[cfg(feature = "index")]
pub mod search;
mod upstream;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use crate::agents::Agents;
use crate::base::error::Result;
use crate::base::finding::{Confidence, Finding};
use crate::change::git::Repo;
use crate::index::{KnownFixes, Retriever};
use crate::review::{Review, Reviewer, Subject, UNANSWERED};

pub struct Clones {
    pub folder: PathBuf,
    pub upstream: String,
    /// How many of each clone's commits are mined for earlier fixes.
    pub history: Option<usize>,
    pub agents: Option<Arc<Agents>>,
    /// An index, with its checker fixes.
    pub index: Option<(Arc<Retriever>, Arc<KnownFixes>)>,
}

struct Library {
    repo: Repo,
    retriever: Option<Arc<Retriever>>,
    known_fixes: Arc<KnownFixes>,
    agents: Option<Arc<Agents>>,
}

impl Library {
    fn reviewer(&self, level: Confidence, until: Option<i64>) -> Reviewer {
        let mut reviewer = Reviewer::new(level);
        (reviewer.known_fixes, reviewer.until) = (self.known_fixes.clone(), until);
        reviewer.retriever = self.retriever.clone();
        reviewer
    }

    /// One that knows nothing from the day of `commit` or later, so that a backport cannot give a fix away.
    fn reviewer_before(&self, level: Confidence, commit: &str) -> Result<Reviewer> {
        let time = self.repo.commit(self.repo.resolve(commit)?)?.time;
        Ok(self.reviewer(level, Some(time - time.rem_euclid(24 * 60 * 60))))
    }

    fn review(&self, reviewer: &Reviewer, subject: Subject) -> Result<Review> {
        reviewer.review_blocking(self.agents.as_deref(), subject)
    }
}

impl Clones {
    /// Opens each of `names`, given as `owner/name`, after cloning those that are missing.
    fn open_all<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<BTreeMap<&'a str, Library>> {
        let names: std::collections::BTreeSet<&str> = names.collect();
        let library = |name: &'a str| {
            let repo = self.open(name)?;
            let known_fixes =
                self.history.map(|limit| KnownFixes::mine(&repo, name, "HEAD", Some(limit))).transpose()?;
            let (retriever, indexed) = self.index.clone().unzip();
            let known_fixes = known_fixes.map(Arc::new).or(indexed).unwrap_or_default();
            Ok((name, Library { repo, retriever, known_fixes, agents: self.agents.clone() }))
        };
        names.into_iter().par_bridge().map(library).collect()
    }

    fn open(&self, name: &str) -> Result<Repo> {
        crate::change::clones::open_or_clone(
            &self.folder,
            name,
            &format!("{}/{name}", self.upstream.trim_end_matches('/')),
        )
    }
}

/// A benchmark's report, and why each question to a model went unanswered.
pub struct Scored {
    pub text: String,
    pub json: serde_json::Value,
    pub unanswered: Vec<String>,
}

fn unanswered(review: &Review) -> impl Iterator<Item = String> {
    review.skipped.iter().filter(|skipped| skipped.reason.contains(UNANSWERED)).map(|skipped| skipped.reason.clone())
}

/// A count, and the total that it is a share of.
#[derive(Clone, Copy, Default)]
struct Share(usize, usize);

impl Share {
    fn of<T>(items: impl IntoIterator<Item = T>, test: impl Fn(&T) -> bool) -> Self {
        items.into_iter().fold(Self(0, 0), |Self(hits, all), item| Self(hits + usize::from(test(&item)), all + 1))
    }

    fn percent(self) -> f64 {
        if self.1 == 0 { 0.0 } else { (1000.0 * self.0 as f64 / self.1 as f64).round() / 10.0 }
    }

    fn json(self) -> serde_json::Value {
        serde_json::json!({"count": self.0, "of": self.1, "percent": self.percent()})
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:>3} of {:>3} {:>5.1}%", self.0, self.1, self.percent())
    }
}

fn brief(finding: &Finding) -> String {
    format!(
        "{}[{}] {}:{}: {}",
        finding.confidence,
        finding.rule,
        finding.at.file.path,
        finding.at.line(),
        finding.message
    )
}
