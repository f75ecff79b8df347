//! A refactoring, and the kinds that are recognised.

use serde::Serialize;

use super::elements::Member;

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
    /// Where the code is after the change.
    pub to: Member<'v>,
}

impl Kind {
    /// Whether `from` and `to` are the same element, renamed or moved.
    pub fn keeps_identity(self) -> bool {
        !matches!(self, Self::ExtractFunction | Self::InlineFunction | Self::ExtractBaseClass | Self::ExtractInterface)
    }
}
