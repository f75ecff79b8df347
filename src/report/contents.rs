//! What a report holds in any format, and which of its findings block.

use crate::base::finding::{Confidence, Finding, Skipped, Status};
use crate::llm::Usage;
use crate::review::Review;

/// The exit status when nothing blocks, but part of the work was not done.
pub const INCOMPLETE: u8 = 3;

pub struct Report {
    pub review: Review,
    /// What was reviewed, in words.
    pub subject: String,
    /// The lowest confidence that blocks, or `None` if nothing does.
    pub fail_on: Option<Confidence>,
    /// False in a scan, where findings from before the change are shown on request but do not block it.
    pub old_findings_block: bool,
    pub allow_incomplete: bool,
    /// Whether what a model says can change which findings block.
    pub trusts_model: bool,
    pub usage: Option<Usage>,
    /// Positions of the findings that `--fix` fixed.
    pub applied: Vec<usize>,
    pub reproduction: Option<crate::reproduce::Reproduction>,
}

impl Report {
    /// Of an audit that fixed nothing and asked no model.
    pub fn new(review: Review, subject: String, fail_on: Option<Confidence>) -> Self {
        let (allow_incomplete, trusts_model, usage, applied, reproduction) = Default::default();
        Self {
            review,
            subject,
            fail_on,
            old_findings_block: true,
            allow_incomplete,
            trusts_model,
            usage,
            applied,
            reproduction,
        }
    }

    /// The findings that are not fixed, each with its position and whether it blocks.
    pub(super) fn open(&self) -> impl Iterator<Item = (usize, &Finding, bool)> {
        let all = self.review.findings.iter().enumerate();
        all.filter(|(index, finding)| finding.status != Status::Fixed && !self.applied.contains(index)).map(
            |(index, finding)| {
                let confidence =
                    if self.trusts_model { Some(finding.confidence) } else { finding.confidence_without_model() };
                let may_block =
                    self.old_findings_block || finding.status == Status::Introduced || finding.is_confirmed();
                (index, finding, may_block && self.fail_on.is_some_and(|level| confidence >= Some(level)))
            },
        )
    }

    /// The findings that are not fixed, most severe first, for formats that may be truncated.
    pub fn ranked(&self) -> Vec<(&Finding, bool)> {
        let mut open: Vec<_> = self.open().map(|(_, finding, blocks)| (finding, blocks)).collect();
        open.sort_by_key(|(finding, blocks)| std::cmp::Reverse((*blocks, finding.confidence)));
        open
    }

    pub fn unreviewed(&self) -> impl Iterator<Item = &Skipped> {
        self.review.skipped.iter().filter(|skipped| skipped.incomplete)
    }

    pub(super) fn failures(&self) -> &[crate::reproduce::Failure] {
        self.reproduction.as_ref().and_then(|it| it.probing.as_ref()).map_or(&[], |it| &it.failures)
    }

    pub fn blocking(&self) -> usize {
        let unexplained = self.failures().iter().filter(|it| it.finding.is_none() && self.fail_on.is_some());
        self.open().filter(|(.., blocks)| *blocks).count() + unexplained.count()
    }

    pub fn exit_status(&self) -> u8 {
        match () {
            () if self.blocking() > 0 => 1,
            () if self.review.is_incomplete() && !self.allow_incomplete => INCOMPLETE,
            () => 0,
        }
    }

    pub fn count(&self, confidence: Confidence) -> usize {
        self.review.findings.iter().filter(|finding| finding.confidence == confidence).count()
    }
}
