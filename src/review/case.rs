//! What the stages of a review hand to each other.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::outcome::{Coverage, Touched};
use crate::base::finding::{Skipped, Status};
use crate::base::outcome::Undecided;
use crate::base::source::Span;
use crate::change::Commit;
use crate::change::tree::Tree;
use crate::program::{Callable, Program};
use crate::repair::{Verifier, repair};
use crate::rules::{BAD_SUPPRESSION, Candidate, MODEL_REVIEW};

/// One file on its way through the pipeline.
pub struct Case {
    pub program: Program,
    /// The program before the change.
    pub previous: Option<Program>,
    pub commit: Option<Commit>,
    /// The functions under review.
    pub functions: Vec<Span>,
    /// Every finding of those functions, whatever its status.
    pub known: Vec<Candidate>,
    /// The findings that are still to be reported.
    pub candidates: Vec<Candidate>,
    pub undecided: Vec<Undecided>,
    pub is_change: bool,
}

/// The result of analysing one change, or the files of an audit.
#[derive(Default)]
pub struct Analysed {
    pub cases: Vec<Case>,
    /// The version of the files that was reviewed.
    pub tree: Option<Arc<dyn Tree>>,
    pub skipped: Vec<Skipped>,
    pub coverage: Coverage,
}

impl Case {
    /// A file that is reviewed as it is, with no change.
    pub fn of_file(
        program: Program,
        functions: Vec<Span>,
        candidates: Vec<Candidate>,
        undecided: Vec<Undecided>,
    ) -> Self {
        Self {
            program,
            previous: None,
            commit: None,
            functions,
            known: candidates.clone(),
            candidates,
            undecided,
            is_change: false,
        }
    }

    pub fn verifier(&self) -> Verifier<'_> {
        Verifier { program: &self.program, previous: self.previous.as_ref(), known: &self.known }
    }

    /// Leaves out the functions that touch none of these ranges of lines.
    pub fn keep_functions(&mut self, ranges: &[RangeInclusive<usize>]) {
        let file = &self.program.target().file;
        let touches = |function: Span| {
            ranges
                .iter()
                .any(|range| *range.start() <= file.line(function.end) && file.line(function.start) <= *range.end())
        };
        self.functions.retain(|function| touches(*function));
        self.candidates
            .retain(|candidate| candidate.finding.status == Status::Fixed || touches(candidate.finding.function_span));
    }

    pub fn touched(&self) -> impl Iterator<Item = Touched> {
        let changed =
            self.program.target().callables().filter(|it| self.is_change && self.functions.contains(&it.function.span));
        changed.map(|Callable { unit, function }| {
            let mut old = self.previous.iter().flat_map(|previous| previous.target().callables());
            let is_new = !old.any(|old| old.function.full_name == function.full_name);
            Touched { path: unit.file.path.clone(), function: function.full_name.clone(), is_new }
        })
    }

    pub fn is_fragment(&self) -> bool {
        self.program.target().file.fragment_offset.is_some()
    }

    /// Gives each candidate a patch, or a note that says why it has none.
    pub fn patch(&mut self) {
        let wants_patch = |candidate: &Candidate| {
            let finding = &candidate.finding;
            finding.status != Status::Fixed
                && finding.fix.is_none()
                && ![BAD_SUPPRESSION.id, MODEL_REVIEW.id].contains(&finding.rule)
        };
        let wanted: Vec<&Candidate> = self.candidates.iter().filter(|it| wants_patch(it)).collect();
        let patches = match self.is_fragment() {
            true => vec![Err("it needs the whole file; pass --repo".to_owned()); wanted.len()],
            false => repair(&self.verifier(), &wanted),
        };
        for (candidate, patch) in self.candidates.iter_mut().filter(|it| wants_patch(it)).zip(patches) {
            match patch {
                Ok(fix) => candidate.finding.fix = Some(fix),
                Err(why) => candidate.finding.notes.push(format!("no patch from the analysis: {why}")),
            }
        }
    }
}
