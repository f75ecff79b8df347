//! Ordinary commits: how often does the gate report something, and how long does it take?

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Instant;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Clones, Library, Scored, Share, brief};
use crate::base::error::{Error, Result};
use crate::base::finding::Confidence;
use crate::base::runtime::block_on;
use crate::llm::metered;
use crate::report::json::finding;
use crate::review::{Review, Subject};

#[derive(Deserialize)]
pub struct Ordinary {
    pub(super) repo: String,
    pub(super) commit: String,
    pub(super) date: Option<String>,
    pub(super) family: String,
}

struct Outcome<'a> {
    case: &'a Ordinary,
    /// A scan that ends with an error has an empty review.
    review: Review,
    error: Option<Error>,
    seconds: f64,
    tokens: usize,
}

impl Outcome<'_> {
    fn ends_in_2_or_3(&self) -> bool {
        let blocks = self.review.findings.iter().any(|finding| finding.confidence == Confidence::High);
        self.error.is_some() || self.review.is_incomplete() && !blocks
    }
}

fn shares<'a>(outcomes: impl Iterator<Item = &'a Outcome<'a>> + Clone) -> [(&'static str, Share); 4] {
    let reaching = |level| {
        Share::of(outcomes.clone(), |outcome| outcome.review.findings.iter().any(|finding| finding.confidence >= level))
    };
    let incomplete = Share::of(outcomes.clone(), |outcome| outcome.review.is_incomplete());
    let undecided = Share::of(outcomes.clone(), |outcome| outcome.ends_in_2_or_3());
    [
        ("blocked", reaching(Confidence::High)),
        ("commented", reaching(Confidence::Medium)),
        ("incomplete", incomplete),
        ("status_2_or_3", undecided),
    ]
}

async fn scan<'a>(case: &'a Ordinary, library: &Library, level: Confidence) -> Result<Outcome<'a>> {
    let (started, repo) = (Instant::now(), &library.repo);
    let (commit, reviewer) =
        (repo.resolve(&case.commit)?, library.reviewer_before(level.min(Confidence::Medium), &case.commit)?);
    let review = async {
        let subject = Subject::change(repo.single(commit)?);
        match &library.agents {
            Some(agents) => reviewer.review_with_agents(agents, subject).await,
            None => reviewer.review(subject),
        }
    };
    let (review, tokens) = metered(review).await;
    let (review, error) = review.map_or_else(|error| (Review::default(), Some(error)), |review| (review, None));
    Ok(Outcome { case, review, error, tokens, seconds: started.elapsed().as_secs_f64() })
}

pub fn run(cases: &[Ordinary], clones: &Clones, level: Confidence) -> Result<Scored> {
    let repos = clones.open_all(cases.iter().map(|case| case.repo.as_str()))?;
    let outcomes = match &clones.agents {
        Some(agents) => {
            let scans = cases.iter().map(|case| scan(case, &repos[case.repo.as_str()], level)).collect();
            block_on(agents.join_all(scans))?.into_iter().collect::<Result<Vec<_>>>()?
        }
        // Commits are scanned one at a time and from a cold cache, so that each is timed as a gate would run it.
        None => {
            cases.iter().map(|case| block_on(scan(case, &repos[case.repo.as_str()], level))?).collect::<Result<_>>()?
        }
    };
    let (mut text, mut json) = (String::new(), json!({"commits": cases.len()}));
    for Outcome { case, review, error, .. } in &outcomes {
        let unread = review
            .skipped
            .iter()
            .filter(|skipped| skipped.incomplete)
            .map(|skipped| format!("{}: {}", skipped.path, skipped.reason));
        text.extend(
            review
                .findings
                .iter()
                .map(brief)
                .chain(unread)
                .chain(error.iter().map(|error| format!("error: {error}")))
                .map(|line| format!("{} {:.10} {line}\n", case.repo, case.commit)),
        );
    }
    let row = |name: &str, shares: &[(&str, Share)]| {
        format!("{name:12}{}\n", shares.iter().map(|(name, share)| format!("  {name} {share}")).collect::<String>())
    };
    text.push('\n');
    for family in cases.iter().map(|case| case.family.as_str()).collect::<BTreeSet<_>>() {
        let shares = shares(outcomes.iter().filter(|outcome| outcome.case.family == family));
        text += &row(family, &shares);
        shares.iter().for_each(|(name, share)| json["by_family"][family][name] = share.json());
    }
    let totals = shares(outcomes.iter());
    text += &row("all", &totals);
    totals.iter().for_each(|(name, share)| json[name] = share.json());
    let mut seconds: Vec<f64> = outcomes.iter().map(|outcome| outcome.seconds).collect();
    seconds.sort_by(f64::total_cmp);
    let (median, worst) = (seconds[seconds.len() / 2], seconds[seconds.len() - 1]);
    let _ = writeln!(text, "Seconds for a commit: median {median:.2}, worst {worst:.2}");
    json["seconds"] = json!({"median": median, "worst": worst});
    if clones.agents.is_some() {
        let mut tokens: Vec<usize> = outcomes.iter().map(|outcome| outcome.tokens).collect();
        tokens.sort_unstable();
        let (median, worst) = (tokens[tokens.len() / 2], tokens[tokens.len() - 1]);
        let _ = writeln!(text, "Tokens for a commit: median {median}, worst {worst}");
        json["tokens"] = json!({"median": median, "worst": worst});
    }
    let result = |outcome @ Outcome { case, review, seconds, .. }: &Outcome| {
        let findings: Value = review.findings.iter().map(|each| finding(each, false)).collect();
        json!({"repo": case.repo, "commit": case.commit, "seconds": seconds, "findings": findings, "status_2_or_3": outcome.ends_in_2_or_3()})
    };
    json["results"] = outcomes.iter().map(result).collect();
    Ok(Scored {
        text,
        json,
        unanswered: outcomes.iter().flat_map(|outcome| super::unanswered(&outcome.review)).collect(),
    })
}
