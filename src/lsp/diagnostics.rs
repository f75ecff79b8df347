//! Reviews a buffer, whole or only where it was edited, and words the findings as diagnostics.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use lsp_types::{Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location, NumberOrString, Range, Url};
use serde_json::json;

use super::positions::range;
use crate::base::error::Result;
use crate::base::finding::{Confidence, Finding, Related, Skipped};
use crate::review::{Review, Reviewer, Subject};
use crate::workspace::Snapshot;

/// A buffer at one moment, with the project as it then is.
#[derive(Clone)]
pub struct View {
    pub uri: Url,
    pub version: i32,
    pub root: PathBuf,
    pub path: String,
    pub reviewer: Reviewer,
    pub snapshot: Snapshot,
}

/// A diagnostic, and the lines of its function, counted from 1.
pub type Placed = (Diagnostic, RangeInclusive<usize>);

fn diagnostic(range: Range, severity: DiagnosticSeverity, message: String) -> Diagnostic {
    Diagnostic { range, severity: Some(severity), source: Some("tensorguard".into()), message, ..Default::default() }
}

/// Says that the buffer was not reviewed, so that it does not look clean.
pub fn failure(why: String) -> Diagnostic {
    diagnostic(Range::default(), DiagnosticSeverity::WARNING, why)
}

impl View {
    /// With `lines`, only the functions on them are reviewed.
    pub fn review(&self, lines: Option<RangeInclusive<usize>>, wants_patches: bool) -> Result<Review> {
        let reviewer = Reviewer { only_lines: lines, only_detects: !wants_patches, ..self.reviewer.clone() };
        reviewer.review(Subject::Snapshot { snapshot: self.snapshot.clone(), paths: vec![self.path.clone()] })
    }

    pub fn diagnostic(&self, finding: &Finding) -> Diagnostic {
        let severity = match finding.confidence {
            Confidence::High => DiagnosticSeverity::ERROR,
            Confidence::Medium => DiagnosticSeverity::WARNING,
            Confidence::Low => DiagnosticSeverity::HINT,
        };
        let related = |Related { at, note }: &Related| {
            let uri = if at.file.path == self.path {
                self.uri.clone()
            } else {
                Url::from_file_path(self.root.join(&at.file.path)).ok()?
            };
            Some(DiagnosticRelatedInformation {
                location: Location::new(uri, range(&at.file, at.span)),
                message: note.clone(),
            })
        };
        let needs = finding.condition.as_ref().map_or(String::new(), |condition| format!("\nneeds {condition}"));
        Diagnostic {
            code: Some(NumberOrString::String(finding.rule.into())),
            related_information: Some(finding.related.iter().filter_map(related).collect()),
            data: Some(json!({"fingerprint": finding.fingerprint()})),
            ..diagnostic(range(&finding.at.file, finding.at.span), severity, finding.message.clone() + &needs)
        }
    }

    pub fn diagnose(&self, lines: Option<RangeInclusive<usize>>) -> Result<Vec<Placed>> {
        let review = self.review(lines, false)?;
        let found = review.findings.iter().filter(|finding| finding.at.file.path == self.path).map(|finding| {
            let (file, function) = (&finding.at.file, finding.function_span);
            (self.diagnostic(finding), file.line(function.start)..=file.line(function.end))
        });
        let unreviewed = review.skipped.iter().filter(|skipped| skipped.incomplete);
        Ok(found.chain(unreviewed.map(|Skipped { reason, .. }| (failure(reason.clone()), 1..=usize::MAX))).collect())
    }

    /// The diagnostics of `new`, from those of `old` and a review of the edited functions alone. An edit can also
    /// change the findings of other functions, so a whole review must follow.
    pub fn update(&self, old: &str, new: &str, earlier: &[Placed]) -> Result<Vec<Placed>> {
        let (old, new) = (Vec::from_iter(old.lines()), Vec::from_iter(new.lines()));
        let same_start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let rests = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
        let same_end = rests.take_while(|(a, b)| a == b).count();
        let edited = |all: usize| same_start.max(1)..=all - same_end + 1;
        let (was, growth) = (edited(old.len()), new.len() as isize - old.len() as isize);
        let moved = |line: usize| if line > same_start { line.saturating_add_signed(growth) } else { line };
        let shift = |range: &mut Range| {
            [&mut range.start, &mut range.end]
                .into_iter()
                .for_each(|it| it.line = moved(it.line as usize + 1).saturating_sub(1) as u32);
        };
        let untouched =
            earlier.iter().filter(|(_, function)| function.end() < was.start() || was.end() < function.start());
        let mut all = self.diagnose(Some(edited(new.len())))?;
        for (mut diagnostic, function) in untouched.cloned() {
            shift(&mut diagnostic.range);
            let places = diagnostic.related_information.iter_mut().flatten().map(|related| &mut related.location);
            places.filter(|place| place.uri == self.uri).for_each(|place| shift(&mut place.range));
            all.push((diagnostic, moved(*function.start())..=moved(*function.end())));
        }
        all.sort_by_key(|(diagnostic, _)| diagnostic.range.start);
        Ok(all)
    }
}
