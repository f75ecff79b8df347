//! The statements of one version that hold or call a check, read once so that thousands of pairs are quick to compare.

use std::collections::BTreeMap;

use super::version::Version;
use crate::base::source::{Span, squeeze};
use crate::exec::Trace;

pub struct Head<'p> {
    /// The statement up to its message or body.
    pub written: &'p str,
    /// The same without white space.
    pub code: String,
    /// The same without names either.
    pub signs: String,
    /// The position of its first guard in the trace.
    pub guard: usize,
    pub nesting: usize,
}

pub struct Heads<'p>(BTreeMap<Span, Head<'p>>);

impl<'p> Heads<'p> {
    pub fn of(version: Version<'p>, trace: &Trace) -> Self {
        let mut heads = BTreeMap::new();
        for (at, guard) in trace.guards.iter().enumerate() {
            let Some(stmt) = guard.root_stmt else { continue };
            let head = heads.entry(stmt.span).or_insert_with(|| {
                let written = version.written_head(stmt);
                let code = squeeze(written);
                let signs = code.replace(|c: char| c.is_alphabetic() || c == '_', "");
                Head { written, code, signs, guard: at, nesting: 0 }
            });
            head.nesting = guard.nesting;
        }
        Self(heads)
    }

    pub fn at(&self, statement: Span) -> &Head<'p> {
        &self.0[&statement]
    }

    pub fn all(&self) -> impl Iterator<Item = &Head<'p>> {
        self.0.values()
    }
}
