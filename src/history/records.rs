//! What a study records about each commit.

use git2::Oid;
use serde::Serialize;

use super::fixes::Class;
use super::origin::Origin;
use crate::change::Commit;
use crate::refactoring::{Kind, Tactic};

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Name {
    pub path: String,
    pub name: String,
}

#[derive(Serialize)]
pub struct Position {
    #[serde(flatten)]
    pub name: Name,
    pub line: usize,
}

pub struct Refactoring {
    pub kind: Kind,
    pub from: Position,
    pub to: Position,
    /// The elements that it touches, by their names after the commit.
    pub touched: Vec<Name>,
}

pub struct Studied {
    pub id: Oid,
    pub commit: Commit,
    pub refactorings: Vec<Refactoring>,
    pub tactic: Tactic,
    pub(super) renamed: Vec<(Name, Name)>,
    pub(super) changed: Vec<Name>,
    pub(super) fixed_paths: Vec<String>,
    /// Whether the commit is too large to search for refactorings.
    pub(super) is_skipped: bool,
}

pub struct Fix {
    pub commit: Commit,
    pub paths: Vec<String>,
    pub references: Vec<String>,
    pub class: Class,
    pub origin: Option<Origin>,
}
