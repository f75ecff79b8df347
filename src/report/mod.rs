//! Turns a review into what the user reads, or a program parses.

mod excerpt;
pub mod json;
pub mod prompts;
pub mod text;

use crate::finding::{Confidence, Finding, Status};
use crate::llm::Usage;
use crate::review::Review;

/// The exit status where nothing blocks, but part of the work was not done.
pub const INCOMPLETE: u8 = 3;

pub struct Report {
    pub review: Review,
    /// What was reviewed, in words.
    pub subject: String,
    /// `None` where nothing blocks.
    pub fail_on: Option<Confidence>,
    pub allow_incomplete: bool,
    /// A model's doubt may keep a finding from blocking.
    pub trusts_model: bool,
    pub usage: Option<Usage>,
    /// Positions of the findings that `--fix` mended.
    pub applied: Vec<usize>,
}

impl Report {
    pub fn blocking(&self) -> usize {
        let open = self
            .review
            .findings
            .iter()
            .enumerate()
            .filter(|(index, finding)| finding.status != Status::Fixed && !self.applied.contains(index));
        // What a change did not bring in is shown on request, and is not that change's fault.
        let is_scan = self.review.coverage.changes > 0;
        let at_fault = open.filter(|(_, finding)| !is_scan || finding.status == Status::Introduced);
        let confidence =
            |finding: &Finding| if self.trusts_model { finding.confidence } else { finding.undoubted_confidence() };
        at_fault.filter(|(_, finding)| self.fail_on.is_some_and(|level| confidence(finding) >= level)).count()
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

/// `text` without the characters that move a terminal's cursor or reorder what it shows.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| {
        c.is_control() && !"\n\t".contains(c) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n")
        .replace('\u{feff}', "")
        .chars()
        .map(|c| if is_unsafe(c) { '\u{fffd}' } else { c })
        .collect()
}

/// As `printable`, and unable to start a line of its own, which a CI runner might obey.
pub fn printable_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
