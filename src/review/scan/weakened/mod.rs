//! Finds the checks that a change weakens while the code that relies on them still reads the same.
//!
//! A reviewer sees nothing missing where such a check is used, so these findings block even if no use is known.

mod attributes;
mod decorators;
mod definitions;
mod helpers;
mod limits;
mod macros;
mod report;
mod switches;

use report::Report;

use super::comparison::{ChangedFile, Compared, Scan};
use super::dependents::Cause;
use super::sides::Functions;
use crate::base::error::Result;
use crate::base::finding::Confidence;
use crate::base::source::{Span, one_line};
use crate::review::matching::merge_repeats;

/// Adds the findings to `compared`, and gives the definitions whose users are to be reviewed. `inner` holds the old
/// functions that only a second parse has.
pub fn review(scan: &Scan, file: &ChangedFile, inner: &[Span], compared: &mut Compared) -> Result<Vec<Cause>> {
    let Some([old, new]) = file.sides.both() else { return Ok(vec![]) };
    let mut report = Report { scan, file, old, new, compared, candidates: vec![], causes: vec![] };
    disabled(&mut report);
    macros::review(&mut report, inner);
    limits::review(&mut report)?;
    switches::review(&mut report)?;
    attributes::review(&mut report)?;
    decorators::review(&mut report);
    helpers::review(&mut report)?;
    definitions::review(&mut report);
    let Report { candidates, causes, .. } = report;
    merge_repeats(&mut compared.case.candidates, candidates);
    Ok(if new.file.fragment_offset.is_none() { causes } else { vec![] })
}

fn disabled(report: &mut Report) {
    let (functions, new) = (Functions::of(report.new), report.new);
    for disabled in &report.file.edits.disabled {
        let [before, after] = &disabled.checks;
        let condition = one_line(new.file.slice(disabled.condition));
        let message =
            format!("the check `{}` now depends on `{condition}`, and is off in a release build", after.shown(new));
        let home = functions.at(after.span.start).map(|it| (it.function.full_name.as_str(), it.function.span));
        report.add(home.unwrap_or(("", after.span)), [before.span, after.head], message, Confidence::High);
    }
}
