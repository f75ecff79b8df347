//! Verifies a patch that someone else wrote, for a finding or for a claim.

use super::audit::analyse_paths;
use super::reviewer::Reviewer;
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Fix, Property};
use crate::base::source::line_edits;
use crate::judge::Proposal;
use crate::program::Program;
use crate::rules::{Candidate, Hazard, MODEL_REVIEW};
use crate::workspace::Snapshot;

/// What a patch is meant to mend.
pub enum Purpose {
    Finding(String),
    Claim { line: usize, condition: String },
}

fn of_claim(program: &Program, line: usize, condition: &str) -> std::result::Result<Candidate, String> {
    let (unit, file) = (program.target(), &program.target().file);
    let at = file.code_line(file.offset_at(line.saturating_sub(1), 0));
    let callable = unit.callable_at(at.start).ok_or_else(|| format!("line {line} is in no function"))?;
    let verdict = Proposal::new(condition, at.start, unit.dialect.language)?.verdict_within(program, callable)?;
    if verdict.is_enforced() {
        return Err(format!("it is already {verdict}"));
    }
    let hazard = Hazard::missing(&MODEL_REVIEW, Property::Other, Confidence::Low);
    let candidate = Candidate::new(&hazard, callable, at, String::new(), String::new());
    Ok(Candidate { claim: Some((condition.to_owned(), at.start)), ..candidate })
}

impl Reviewer {
    /// `patched` is the new text of the file at `path`. The inner error says why the patch fails.
    pub fn verify_patch(
        &self,
        snapshot: &Snapshot,
        path: &str,
        purpose: &Purpose,
        patched: &str,
    ) -> Result<std::result::Result<Fix, String>> {
        let case = analyse_paths(self, snapshot, &[path.to_owned()])?.cases.pop();
        let case = case.ok_or_else(|| Error::new(format!("`{path}` cannot be analysed"), "name a source file"))?;
        let candidate = match purpose {
            Purpose::Finding(wanted) => {
                let found = case.known.iter().find(|candidate| candidate.finding.fingerprint() == *wanted).cloned();
                found.ok_or_else(|| {
                    Error::new(
                        format!("`{path}` has no finding {wanted}"),
                        "take the fingerprint from an audit of the file",
                    )
                })?
            }
            Purpose::Claim { line, condition } => of_claim(&case.program, *line, condition).map_err(|why| {
                Error::new(
                    format!("the claim cannot be used: {why}"),
                    "give the line that needs an unenforced condition",
                )
            })?,
        };
        Ok(case.verifier().verify_foreign(&candidate, line_edits(&case.program.target().file.text, patched)))
    }
}
