//! Writes patches, verifies them and applies them.

mod apply;
mod synthesise;
mod verify;

pub use apply::{apply, by_file};
pub use verify::Verifier;

use crate::base::finding::Fix;
use crate::rules::Candidate;

/// The first of the analysis's own patches that passes verification, or why none does.
pub fn repair(verifier: &Verifier, candidate: &Candidate) -> Result<Fix, String> {
    let mut reason = None;
    for edits in synthesise::candidates(verifier.program, candidate) {
        match verifier.verify(candidate, edits) {
            Ok(fix) => return Ok(fix),
            Err(why) => reason = reason.or(Some(format!("the candidate failed verification: {why}"))),
        }
    }
    Err(reason.unwrap_or_else(|| "the right change cannot be told from the code, or cannot be written here".into()))
}
