//! Turns a review into what the user reads, or a program parses.

mod excerpt;
mod github;
mod gitlab;
mod html;
pub mod json;
mod lintrunner;
mod markdown;
pub mod origin;
mod patch;
pub mod prompts;
mod rdjson;
mod reproduction;
mod sarif;
pub mod study;
pub mod text;
pub mod verdicts;
mod wording;

use crate::base::error::Error;
use crate::base::finding::{Confidence, Finding, Skipped, Status};
use crate::llm::Usage;
use crate::review::Review;

/// The exit status where nothing blocks, but part of the work was not done.
pub const INCOMPLETE: u8 = 3;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// GitHub's annotations, then the text
    Github,
    /// GitLab's Code Quality report
    Gitlab,
    /// For reviewdog, with suggestions
    Rdjson,
    /// For a job summary or a comment
    Markdown,
    /// lintrunner's protocol; the exit status is 0
    Lintrunner,
    /// The checked fixes, for `git apply`
    Patch,
    /// One page with filters, or for history with charts
    Html,
    /// For history
    Csv,
}

impl Format {
    /// What to write where the review could not run. Nothing, in a format whose readers would take it for a clean result.
    pub fn failure(self, error: &Error) -> String {
        match self {
            Self::Github => github::failure(error),
            Self::Markdown => markdown::failure(error),
            Self::Lintrunner => lintrunner::failure(error),
            _ => String::new(),
        }
    }
}

pub struct Report {
    pub review: Review,
    /// What was reviewed, in words.
    pub subject: String,
    /// `None` where nothing blocks.
    pub fail_on: Option<Confidence>,
    /// In a scan, what the change did not bring in is shown on request, and is not its fault.
    pub old_findings_block: bool,
    pub allow_incomplete: bool,
    /// A model's doubt may keep a finding from blocking.
    pub trusts_model: bool,
    pub usage: Option<Usage>,
    /// Positions of the findings that `--fix` mended.
    pub applied: Vec<usize>,
    pub reproduction: Option<crate::reproduce::Reproduction>,
}

impl Report {
    /// The findings that still stand, each with its position and whether it blocks.
    fn open(&self) -> impl Iterator<Item = (usize, &Finding, bool)> {
        let all = self.review.findings.iter().enumerate();
        all.filter(|(index, finding)| finding.status != Status::Fixed && !self.applied.contains(index)).map(
            |(index, finding)| {
                let confidence = if self.trusts_model { finding.confidence } else { finding.undoubted_confidence() };
                let is_at_fault =
                    self.old_findings_block || finding.status == Status::Introduced || finding.is_confirmed();
                (index, finding, is_at_fault && self.fail_on.is_some_and(|level| confidence >= level))
            },
        )
    }

    /// The same, gravest first, for formats that may be cut short.
    fn ranked(&self) -> Vec<(&Finding, bool)> {
        let mut open: Vec<_> = self.open().map(|(_, finding, blocks)| (finding, blocks)).collect();
        open.sort_by_key(|(finding, blocks)| std::cmp::Reverse((*blocks, finding.confidence)));
        open
    }

    fn unreviewed(&self) -> impl Iterator<Item = &Skipped> {
        self.review.skipped.iter().filter(|skipped| skipped.incomplete)
    }

    /// What was reviewed and what came of it, as plain lines.
    pub fn verdict(&self) -> String {
        anstream::adapter::strip_str(&text::summary(self)).to_string()
    }

    pub fn blocking(&self) -> usize {
        self.open().filter(|(.., blocks)| *blocks).count()
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::render(self),
            Format::Json => format!("{:#}\n", json::render(self)),
            Format::Sarif => format!("{:#}\n", sarif::render(self)),
            Format::Github => github::render(self),
            Format::Gitlab => format!("{:#}\n", gitlab::render(self)),
            Format::Rdjson => format!("{:#}\n", rdjson::render(self)),
            Format::Markdown => markdown::render(self),
            Format::Lintrunner => lintrunner::render(self),
            Format::Patch => self.reproduction.as_ref().map_or_else(|| patch::render(self), reproduction::patch),
            Format::Html => html::render(self),
            Format::Csv => String::new(),
        }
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
        // GitHub's runner obeys this anywhere in a line.
        .replace("##[", "## [")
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
