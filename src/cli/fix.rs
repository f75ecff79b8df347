//! `--fix`.

use std::path::Path;

use crate::base::error::Result;
use crate::repair::{Applied, apply};
use crate::review::Review;

/// A patch can bring a finding to light that another stood for, or overlapped. Such chains are short.
pub const MAX_PASSES: usize = 6;

/// Applies the patches of `review`. Where `again` can review the files as they then are, it goes on until no patch is
/// left. `review` then has the findings that were fixed, followed by those that remain.
pub fn fix(
    root: &Path,
    review: &mut Review,
    with_suggestions: bool,
    again: impl Fn() -> Option<Result<Review>>,
) -> Result<Applied> {
    let mut applied = apply(root, &review.findings, with_suggestions);
    let mut has_written = !applied.findings.is_empty();
    for _ in 1..MAX_PASSES {
        let Some(next) = has_written.then(&again).flatten().transpose()? else { break };
        let mut findings: Vec<_> = applied.findings.iter().map(|index| review.findings[*index].clone()).collect();
        let more = apply(root, &next.findings, with_suggestions);
        let positions = (0..findings.len()).chain(more.findings.iter().map(|index| index + findings.len())).collect();
        (has_written, applied) = (!more.findings.is_empty(), Applied { findings: positions, ..more });
        findings.extend(next.findings);
        review.findings = findings;
    }
    Ok(applied)
}
