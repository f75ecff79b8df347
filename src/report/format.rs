//! The output formats, and which file writes each.

use super::contents::Report;
use super::{concise, github, gitlab, html, json, lintrunner, markdown, patch, rdjson, reproduction, sarif, text};
use crate::base::error::Error;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// One line for each finding
    Concise,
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
    /// What to write if the review could not run. It is empty for a format that cannot express a failure, because
    /// any valid output would be read as a clean result.
    pub fn failure(self, error: &Error) -> String {
        match self {
            Self::Github => github::failure(error),
            Self::Markdown => markdown::failure(error),
            Self::Lintrunner => lintrunner::failure(error),
            _ => String::new(),
        }
    }
}

impl Report {
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::render(self),
            Format::Concise => concise::render(self),
            Format::Json => format!("{:#}\n", json::render(self)),
            Format::Sarif => format!("{:#}\n", sarif::render(self)),
            Format::Github => github::render(self),
            Format::Gitlab => format!("{:#}\n", gitlab::render(self)),
            Format::Rdjson => format!("{:#}\n", rdjson::render(self)),
            Format::Markdown => markdown::render(self),
            Format::Lintrunner => lintrunner::render(self),
            Format::Patch if let Some(own) = self.reproduction.as_ref().filter(|it| it.probing.is_some()) => {
                patch::render(self) + &own.patch
            }
            Format::Patch => self.reproduction.as_ref().map_or_else(|| patch::render(self), reproduction::patch),
            Format::Html => html::render(self),
            Format::Csv => String::new(),
        }
    }
}
