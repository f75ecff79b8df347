//! The base of the change that a CI job was started for, on GitHub and GitLab.

use git2::Oid;
use serde_json::Value;

use super::git::Repo;
use crate::base::error::{Error, Result};

/// The change runs from `commit` to HEAD.
pub struct Base {
    pub commit: Oid,
    /// What the change is, in words.
    pub what: &'static str,
}

fn variable(name: &str) -> Option<String> {
    crate::base::cache::setting(name).and_then(|value| value.into_string().ok())
}

/// For a new branch, the services give an id of zeros as the previous commit.
fn unless_zero(id: &str) -> Option<String> {
    id.contains(|digit| digit != '0').then(|| id.to_owned())
}

struct Job {
    what: &'static str,
    /// The commits that the job was started for.
    tips: Vec<String>,
    /// Revisions for the base, best first.
    bases: Vec<String>,
    /// The last commit of the request, if HEAD may be the merge of that commit into the base.
    merged: Option<String>,
    is_request: bool,
    /// The job is for a push to an existing branch. The branch's previous commit is the first of `bases`.
    has_before: bool,
    /// How to get the full history on this service.
    deepen: &'static str,
}

fn github() -> Option<Job> {
    let event = variable("GITHUB_EVENT_PATH")
        .and_then(|path| serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok())
        .unwrap_or_default();
    let field = |pointer: &str| event.pointer(pointer).and_then(Value::as_str).and_then(unless_zero);
    let branch = |name: Option<String>| name.map(|name| format!("origin/{name}"));
    let (own_tip, is_request) = (field("/pull_request/head/sha"), variable("GITHUB_BASE_REF").is_some());
    let (what, bases) = match (field("/merge_group/base_sha"), event.get("before")) {
        _ if is_request => ("the pull request", [branch(variable("GITHUB_BASE_REF")), field("/pull_request/base/sha")]),
        (base @ Some(_), _) => ("the merge group", [base, None]),
        (_, Some(_)) => ("the push", [field("/before"), branch(field("/repository/default_branch"))]),
        _ => return None,
    };
    // Without an event file, a ref that ends in `/merge` shows that HEAD is the merge commit.
    let merged =
        own_tip.clone().or(variable("GITHUB_REF").filter(|name| name.ends_with("/merge")).map(|_| String::new()));
    let (tips, bases) =
        (variable("GITHUB_SHA").into_iter().chain(own_tip).collect(), bases.into_iter().flatten().collect());
    Some(Job {
        what,
        tips,
        bases,
        merged,
        is_request,
        has_before: !is_request && field("/before").is_some(),
        deepen: "set `fetch-depth: 0` in actions/checkout",
    })
}

fn gitlab() -> Option<Job> {
    let id = |name| variable(name).as_deref().and_then(unless_zero);
    let request = id("CI_MERGE_REQUEST_TARGET_BRANCH_SHA").or(id("CI_MERGE_REQUEST_DIFF_BASE_SHA"));
    let (what, bases) = match &request {
        Some(base) => ("the merge request", vec![base.clone()]),
        None => {
            variable("CI_COMMIT_BEFORE_SHA")?;
            (
                "the push",
                id("CI_COMMIT_BEFORE_SHA")
                    .into_iter()
                    .chain(variable("CI_DEFAULT_BRANCH").map(|name| format!("origin/{name}")))
                    .collect(),
            )
        }
    };
    let tips = variable("CI_COMMIT_SHA").into_iter().collect();
    Some(Job {
        what,
        tips,
        bases,
        merged: None,
        is_request: request.is_some(),
        has_before: request.is_none() && id("CI_COMMIT_BEFORE_SHA").is_some(),
        deepen: "set `GIT_DEPTH: 0` in the job's variables",
    })
}

/// `None` if there is no job with a base. A job that was started for another commit counts only if `is_required`.
pub fn base(repo: &Repo, is_required: bool) -> Result<Option<Base>> {
    let (Some(job), Ok(head)) = (github().or_else(gitlab), repo.resolve("HEAD")) else { return Ok(None) };
    if !is_required && !job.tips.is_empty() && !job.tips.contains(&head.to_string()) {
        return Ok(None);
    }
    let (what, is_shallow) = (job.what, repo.lock().is_shallow());
    let too_shallow = |remedy| Error::new(format!("the checkout is too shallow to hold the base of {what}"), remedy);
    if let ([first, second], Some(merged)) = (&repo.named_parents(head)?[..], &job.merged)
        && second.starts_with(merged)
    {
        let commit = repo.resolve(first).map_err(|_| too_shallow("set `fetch-depth: 2` in actions/checkout"))?;
        return Ok(Some(Base { commit, what }));
    }
    let mut bases = job
        .bases
        .iter()
        .filter_map(|base| repo.resolve(base).and_then(|base| repo.merge_base(base, head)).ok())
        .peekable();
    let is_any = bases.peek().is_some();
    match bases.find(|commit| *commit != head) {
        Some(commit) => Ok(Some(Base { commit, what })),
        None if is_any && job.is_request => Err(Error::new(
            format!("HEAD is the base of {what}, so there is nothing to review"),
            "check out the request's own commits",
        )),
        None if is_shallow => Err(too_shallow(job.deepen)),
        None if job.is_request => Err(Error::new(format!("the clone does not have the base of {what}"), job.deepen)),
        None if job.has_before && repo.resolve(&job.bases[0]).is_err() => Err(Error::new(
            "the push was forced, and the clone does not have the commit before it",
            "fetch that commit, or give `scan` a range",
        )),
        // This is the first push, or it only moves the branch back to an earlier commit.
        None => Ok(None),
    }
}
