//! Finds the refactorings in a change, from its statements alone.

mod bodies;
mod elements;
mod moves;
mod pairing;
mod tactic;

use std::sync::Arc;

pub use elements::{Member, Sort, Version};
pub use pairing::Pairing;
use serde::Serialize;
pub use tactic::{Tactic, tactic};

/// One file before and after.
pub struct Sides {
    pub old: Option<Arc<Version>>,
    pub new: Option<Arc<Version>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    ExtractFunction,
    InlineFunction,
    RenameFunction,
    MoveFunction,
    MoveMethod,
    PullUpMethod,
    PushDownMethod,
    MoveField,
    PullUpField,
    PushDownField,
    ExtractBaseClass,
    ExtractInterface,
}

#[derive(Clone, Copy)]
pub struct Refactoring<'v> {
    pub kind: Kind,
    /// Where the code was, before the change.
    pub from: Member<'v>,
    /// Where it is, after.
    pub to: Member<'v>,
}

impl Kind {
    /// Whether `to` is the element that `from` was.
    pub fn keeps_identity(self) -> bool {
        !matches!(self, Self::ExtractFunction | Self::InlineFunction | Self::ExtractBaseClass | Self::ExtractInterface)
    }
}

/// The elements that were renamed or moved.
pub fn moved<'v>(pairing: &Pairing<'v>) -> Vec<Refactoring<'v>> {
    moves::functions(pairing).into_iter().chain(moves::fields(pairing)).collect()
}

pub fn detect<'v>(pairing: &Pairing<'v>) -> Vec<Refactoring<'v>> {
    let mut found = moved(pairing);
    let (bodies, bases) = (bodies::extracted_and_inlined(pairing, &found), moves::bases(pairing, &found));
    found.extend(bodies.into_iter().chain(bases));
    found
}
