//! What to review: the text of each file before and after, from git, the disk or a patch.

pub mod ci;
pub mod clones;
pub mod fragment;
pub mod git;
mod git_program;
pub mod lintrunner;
mod location;
pub mod patch;
mod patch_reader;
pub mod paths;
mod pending;
pub mod tree;

use std::sync::Arc;

use crate::base::source::SourceFile;
use tree::Tree;

#[derive(Debug, Clone)]
pub struct Commit {
    pub id: String,
    pub message: String,
    /// Seconds since the epoch.
    pub time: i64,
}

impl Commit {
    pub fn subject(&self) -> String {
        crate::base::source::shorten(self.message.lines().next().unwrap_or("").trim(), 200)
    }

    pub fn date(&self) -> String {
        date_of(self.time).unwrap_or_default()
    }
}

pub fn date_of(seconds: i64) -> Option<String> {
    jiff::Timestamp::from_second(seconds).ok().map(|time| time.strftime("%F").to_string())
}

pub struct FileChange {
    pub path: String,
    /// Where the file was before, or `None` for a new file.
    pub old_path: Option<String>,
    pub content: Content,
}

pub enum Content {
    /// Both sides are in the change's trees.
    InTrees,
    Deleted,
    /// Only hunks are known: the text before and after for each.
    Fragments(Vec<(SourceFile, SourceFile)>),
    Unreadable(String),
}

pub struct Change {
    pub commit: Option<Commit>,
    pub files: Vec<FileChange>,
    pub before: Arc<dyn Tree>,
    pub after: Arc<dyn Tree>,
    /// For a merge within a range: the same change, seen from each other parent.
    pub other_parents: Vec<Change>,
}
