//! The arguments and results of the tools. Their comments are what a client reads in the schemas.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEFAULT_PAGE: usize = 20;
const MAX_PAGE: usize = 100;

/// One page of `all`, and the offset of the next.
pub fn page<T>(all: Vec<T>, offset: Option<usize>, limit: Option<usize>) -> (Vec<T>, Option<usize>) {
    let (offset, limit) = (offset.unwrap_or(0), limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE));
    let next = Some(offset.saturating_add(limit)).filter(|next| *next < all.len());
    (all.into_iter().skip(offset).take(limit).collect(), next)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scan {
    /// A commit to review. By default, the uncommitted work is reviewed.
    pub revision: Option<String>,
    /// A unified diff to review in place of that.
    pub diff: Option<String>,
    /// How many findings to pass over.
    pub offset: Option<usize>,
    /// How many to give: 20 by default, and at most 100.
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    /// Files and folders, relative to the repository's root. By default, all.
    #[serde(default)]
    pub paths: Vec<String>,
    /// Only these rules.
    #[serde(default)]
    pub rules: Vec<String>,
    /// How many findings to pass over.
    pub offset: Option<usize>,
    /// How many to give: 20 by default, and at most 100.
    pub limit: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    pub diff: String,
    /// It is proven to refuse no call that worked.
    pub checked: bool,
    /// Why it is not.
    pub caveat: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub fingerprint: String,
    pub rule: String,
    /// high, medium or low.
    pub confidence: String,
    pub path: String,
    pub line: usize,
    pub function: String,
    pub message: String,
    /// What must hold.
    pub condition: Option<String>,
    /// Values that break it.
    pub example: Option<String>,
    pub fix: Option<Patch>,
}

#[derive(Serialize, JsonSchema)]
pub struct Findings {
    /// What was reviewed, and with what result.
    pub summary: String,
    /// If it is false, part of the code was not reviewed, and `not_reviewed` has the first reasons.
    pub complete: bool,
    pub not_reviewed: Vec<String>,
    pub total: usize,
    /// The most severe first.
    pub findings: Vec<Finding>,
    /// The `offset` of the next page, if there is one.
    pub next_offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Explain {
    /// A rule's id, or a PyTorch operator such as torch.linalg.cross. With none, the rules are listed.
    pub name: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Explanation {
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub path: String,
    pub function: String,
    /// One expression in the function's language, over its parameters.
    pub condition: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub path: String,
    pub line: usize,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    /// enforced, open or unknown.
    pub verdict: String,
    /// The check that enforces it.
    pub by: Option<Place>,
    /// Values that break it, if it is open.
    pub example: Option<String>,
    /// Why it is unknown.
    pub reason: Option<String>,
    /// What shows that it is needed: a use, or a peer.
    pub needed: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Precedents {
    /// A bug or a check, in words or code.
    pub query: String,
    /// How many to give: 3 by default, and at most 10.
    pub limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct PastFix {
    /// The repository, or `example` for a built-in one.
    pub source: String,
    pub commit: Option<String>,
    pub path: String,
    pub subject: String,
    pub diff: String,
}

#[derive(Serialize, JsonSchema)]
pub struct PastFixes {
    pub precedents: Vec<PastFix>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VerifyPatch {
    /// The file as it is on disk, without the patch.
    pub path: String,
    /// Text that occurs once in the file.
    pub old_text: String,
    /// What replaces it.
    pub new_text: String,
    /// The finding that the patch mends. For a claim of your own, give `line` and `condition` instead.
    pub fingerprint: Option<String>,
    /// The line that needs the condition.
    pub line: Option<usize>,
    /// What the patch must enforce there.
    pub condition: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Verification {
    /// The patch mends the bug, and brings no new finding.
    pub verified: bool,
    /// Why it does not.
    pub reason: Option<String>,
    pub patch: Option<Patch>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    /// As a user writes it, such as torch.nn.functional.pixel_shuffle or tf.raw_ops.AvgPool3DGrad.
    pub operator: String,
    /// The limit on the search: 30 by default, and at most 600.
    pub seconds: Option<u32>,
    /// How many failures to pass over.
    pub offset: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub operator: String,
    /// signal, internal_assert or wrong_result.
    pub outcome: String,
    /// A program that fails so.
    pub code: String,
    /// One like it that passes.
    pub control: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Failures {
    /// How many operators were probed from a valid call. If none was, nothing is known.
    pub reached: usize,
    pub total: usize,
    pub failures: Vec<Failure>,
    pub next_offset: Option<usize>,
}
