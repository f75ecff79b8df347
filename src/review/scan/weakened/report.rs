//! Collects what is found about the definitions of one file.

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::finding::{Confidence, Location, Skipped};
use crate::base::source::{Span, mentions, squeeze};
use crate::program::{Callable, Unit};
use crate::review::scan::comparison::{ChangedFile, Compared, Scan};
use crate::review::scan::dependents::{Cause, Kind, MAX_FILES};
use crate::rules::{Candidate, removed};
use crate::syntax::ir::Function;

pub struct Report<'a> {
    pub scan: &'a Scan<'a>,
    pub file: &'a ChangedFile,
    pub old: &'a Unit,
    pub new: &'a Unit,
    pub compared: &'a mut Compared,
    pub candidates: Vec<Candidate>,
    pub causes: Vec<Cause>,
}

impl Report<'_> {
    /// Adds a finding in the definition with this name and span. `places` are before and after the change.
    pub fn add(
        &mut self,
        (name, span): (&str, Span),
        places: [Span; 2],
        message: String,
        confidence: Confidence,
    ) -> &mut Candidate {
        let function = Function { full_name: name.to_owned(), span, ..Function::default() };
        let (home, was) = (Callable { unit: self.new, function: &function }, Location::new(&self.old.file, places[0]));
        let mut candidate = removed::weakened(home, places[1], was, message, confidence);
        candidate.finding.predicate = squeeze(self.old.file.slice(places[0]));
        self.compared.judged.push(places[0]);
        self.candidates.push(candidate);
        let last = self.candidates.len() - 1;
        &mut self.candidates[last]
    }

    /// `High`, unless the change adds so much outside `span` that it may handle the inputs now.
    pub fn unless_feature(&self, span: Span) -> Confidence {
        if self.scan.adds_feature(self.file, span) { Confidence::Medium } else { Confidence::High }
    }

    /// Asks for a review of the functions that use the definition of `name` at `span`.
    pub fn follow(&mut self, name: &str, kind: Kind, span: Span, what: String) -> &mut Cause {
        let (file, at) = (self.file.position, Location::new(&self.new.file, span));
        self.causes.push(Cause {
            file,
            name: name.to_owned(),
            kind,
            what,
            at,
            exposed: Confidence::High,
            needs_users: false,
        });
        let last = self.causes.len() - 1;
        &mut self.causes[last]
    }

    /// `home`, and the nearest other files that may mean its macro or constant by `name`. All are after the change.
    pub fn users(&self, home: &Arc<Unit>, name: &str) -> Result<Vec<Arc<Unit>>> {
        let (mut units, path) = (vec![home.clone()], &home.file.path);
        let is_declared_in = |suffix: &&str| {
            let header = format!("{}.{suffix}", path.rsplit_once('.').map_or(path.as_str(), |(stem, _)| stem));
            self.scan.after.file(&header).ok().flatten().is_some_and(|file| mentions(&file.text, name))
        };
        let is_shared = Kind::of_name(home) != Kind::Local || ["h", "hpp", "cuh"].iter().any(is_declared_in);
        if is_shared && home.file.fragment_offset.is_none() {
            let users = self.scan.before.users(home, name, None)?;
            let is_distinct = name.len() > 3 && (name.contains('_') || name.contains(char::is_uppercase));
            let paths = users.paths[..if is_distinct { users.paths.len() } else { users.importers }].iter();
            let paths = paths.filter(|path| !self.scan.reviewer.filter.leaves_out(path, "")).take(MAX_FILES);
            units.extend(paths.filter_map(|path| self.scan.after.unit(path).ok()?));
        }
        Ok(units)
    }

    /// Makes the review incomplete, because it cannot tell what follows from `what`.
    pub fn cannot_tell(&mut self, at: usize, what: &str) {
        let (file, reason) = (&self.new.file, format!("{what}; {}", Skipped::BY_HAND));
        self.compared.skipped.push(Skipped::at(file, at, reason, file.fragment_offset.is_none()));
    }

    /// The greatest confidence among the findings so far about a check that was within `span`.
    pub fn reported_within(&self, span: Span) -> Option<Confidence> {
        let is_within =
            |candidate: &&Candidate| removed::lost_checks(&candidate.finding).any(|was| span.contains(was.span));
        self.compared.case.candidates.iter().filter(is_within).map(|candidate| candidate.finding.confidence).max()
    }
}
