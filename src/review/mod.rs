//! The one pipeline: analyse, patch, retrieve, ask the agents. `cli` and `eval` both call it.

mod assist;
mod audit;
mod examine;
mod history;
mod inquiry;
mod matching;
mod moves;
mod related;
mod scan;
mod screen;
mod selection;
mod workspace;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub use assist::UNANSWERED;
pub use examine::{Examination, Examiner, Focus};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
pub use screen::Screen;
use workspace::UnitCache;

use crate::agents::Agents;
use crate::base::error::Result;
use crate::base::finding::{Confidence, Finding, Skipped, Status};
use crate::base::source::Span;
use crate::change::paths::{PathFilter, is_source};
use crate::change::tree::Tree;
use crate::change::{Change, Commit, Content, FileChange};
use crate::index::{KnownFixes, Retriever};
use crate::judge::witness::{Witness, witnesses};
use crate::policy::baseline::Baseline;
use crate::program::Program;
use crate::repair::{Verifier, repair};
use crate::rules::BAD_SUPPRESSION;
use crate::rules::Candidate;

/// Changes analysed side by side. Their parsed files are held until the batch is reported.
const BATCH: usize = 8;

pub struct Reviewer {
    pub filter: PathFilter,
    pub screen: Screen,
    pub min_confidence: Confidence,
    /// Report what a change left as it was, and what it fixed, too.
    pub all_statuses: bool,
    pub retriever: Option<Retriever>,
    pub known_fixes: Arc<KnownFixes>,
    /// Lessons from this time on are not used. By default, it is the time of the commit under review.
    pub until: Option<i64>,
    pub agents: Option<Arc<Agents>>,
    /// Review only the commits and hunks that the paper would select.
    pub checker_related: bool,
    /// Leave out the functions of an audit that do not touch these lines.
    pub only_lines: Option<RangeInclusive<usize>>,
    pub wants_witnesses: bool,
    pub cache: UnitCache,
}

#[derive(Default)]
pub struct Review {
    pub findings: Vec<Finding>,
    /// For each finding, if they were wanted.
    pub witnesses: Vec<Vec<Witness>>,
    pub skipped: Vec<Skipped>,
    pub coverage: Coverage,
    /// Findings below the confidence that is shown.
    pub hidden: usize,
    pub suppressed: Vec<screen::Suppressed>,
    /// Findings that the baseline holds.
    pub baselined: usize,
    /// The findings for a new baseline, and the files that were reviewed for it.
    pub accepted: Baseline,
    pub audited: FxHashSet<String>,
    /// What the user should know about the run as a whole.
    pub notes: Vec<String>,
}

#[derive(Default, Clone, Copy)]
pub struct Coverage {
    pub changes: usize,
    pub files: usize,
    pub functions: usize,
    /// Tests, vendored, generated and excluded source files.
    pub left_out: usize,
    /// Files in a language that is not analysed.
    pub not_source: usize,
}

/// One file on its way through the pipeline.
struct Case {
    program: Program,
    /// The same before the change.
    previous: Option<Program>,
    commit: Option<Commit>,
    /// The functions under review.
    functions: Vec<Span>,
    /// Every finding of those functions, whatever its status.
    known: Vec<Candidate>,
    /// Those that concern the user.
    candidates: Vec<Candidate>,
    is_change: bool,
}

/// What the analysis made of one change, or of an audit.
#[derive(Default)]
struct Analysed {
    cases: Vec<Case>,
    /// The files as reviewed.
    tree: Option<Arc<dyn Tree>>,
    skipped: Vec<Skipped>,
    coverage: Coverage,
}

impl Case {
    fn verifier(&self) -> Verifier<'_> {
        Verifier { program: &self.program, previous: self.previous.as_ref(), known: &self.known }
    }

    /// Leaves out the functions that touch none of these runs of lines.
    fn keep_functions(&mut self, runs: &[RangeInclusive<usize>]) {
        let file = &self.program.target().file;
        let touches = |function: Span| {
            runs.iter().any(|run| *run.start() <= file.line(function.end) && file.line(function.start) <= *run.end())
        };
        self.functions.retain(|function| touches(*function));
        self.candidates
            .retain(|candidate| candidate.finding.status == Status::Fixed || touches(candidate.finding.function_span));
    }

    fn is_fragment(&self) -> bool {
        self.program.target().file.fragment_offset.is_some()
    }

    fn patch(&self, candidate: &mut Candidate) {
        let patch = match () {
            () if candidate.finding.status == Status::Fixed || candidate.finding.fix.is_some() => return,
            () if candidate.finding.rule == BAD_SUPPRESSION.id => return,
            () if self.is_fragment() => Err("it needs the whole file; pass --repo".to_owned()),
            () => repair(&self.verifier(), candidate),
        };
        match patch {
            Ok(fix) => candidate.finding.fix = Some(fix),
            Err(why) => candidate.finding.notes.push(format!("no patch from the analysis: {why}")),
        }
    }
}

impl Review {
    pub fn is_incomplete(&self) -> bool {
        self.skipped.iter().any(|skipped| skipped.incomplete)
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl Reviewer {
    pub fn new(min_confidence: Confidence) -> Self {
        let (filter, screen, known_fixes, cache) = Default::default();
        Self {
            filter,
            screen,
            min_confidence,
            all_statuses: false,
            retriever: None,
            known_fixes,
            until: None,
            agents: None,
            checker_related: false,
            only_lines: None,
            wants_witnesses: false,
            cache,
        }
    }

    pub fn scan(&self, changes: impl Iterator<Item = Result<Change>>) -> Result<Review> {
        let (mut review, mut changes) = (Review::default(), changes.peekable());
        let mut passed_over = 0;
        while changes.peek().is_some() {
            let mut batch = changes.by_ref().take(BATCH).collect::<Result<Vec<Change>>>()?;
            if self.checker_related {
                passed_over += selection::keep_commits(&mut batch)?;
            }
            let is_in_pieces = |file: &&FileChange| {
                matches!(file.content, Content::Fragments(_)) && !self.filter.leaves_out(&file.path, "")
            };
            let in_pieces = batch.iter().flat_map(|change| &change.files).filter(is_in_pieces).count();
            if in_pieces > 0 {
                let remedy = "name the repository that the patch fits with --repo";
                review.note(format!("{in_pieces} of the files were reviewed from their hunks alone; {remedy}"));
            }
            let analysed: Vec<Analysed> = batch.par_iter().map(|change| scan::analyse_change(self, change)).collect();
            for mut analysed in analysed {
                if self.checker_related {
                    selection::keep_small_hunks(&mut analysed);
                }
                self.finish(analysed, &mut review);
            }
        }
        if self.checker_related {
            let kept = review.coverage.changes;
            review.note(format!("--checker-related kept {kept} of {} commits", kept + passed_over));
        }
        Ok(review)
    }

    /// Reviews the files and folders `paths` of `tree`.
    pub fn audit(&self, tree: Arc<dyn Tree>, paths: &[String]) -> Result<Review> {
        let mut review = Review::default();
        let mut analysed = audit::analyse_paths(self, tree, paths)?;
        if let Some(lines) = &self.only_lines {
            analysed.cases.iter_mut().for_each(|case| case.keep_functions(std::slice::from_ref(lines)));
        }
        review.audited.extend(analysed.cases.iter().map(|case| case.program.target().file.path.clone()));
        self.finish(analysed, &mut review);
        Ok(review)
    }

    /// Reviews the files of `paths` that `change` touches for what it did, and with `audits_rest` the others whole.
    pub fn check(&self, mut change: Change, paths: &[String], audits_rest: bool) -> Result<Review> {
        let (tree, mut rest) = (change.after.clone(), paths.iter().cloned().collect::<std::collections::BTreeSet<_>>());
        // A deleted file may be where the code came from.
        change.files.retain(|file| rest.remove(&file.path) || matches!(file.content, Content::Deleted));
        let touched = paths.len() - rest.len();
        let mut review = if touched > 0 { self.scan([Ok(change)].into_iter())? } else { Review::default() };
        let sources: Vec<String> = rest.iter().filter(|path| is_source(path)).cloned().collect();
        review.coverage.not_source += rest.len() - sources.len();
        if !audits_rest {
            review.notes.extend((!sources.is_empty()).then(|| {
                format!("the change does not touch {} of the files, so they were passed over", sources.len())
            }));
            return Ok(review);
        }
        let is_generated = |path: &str| {
            tree.read(path)
                .ok()
                .flatten()
                .is_some_and(|bytes| self.filter.is_generated_text(&String::from_utf8_lossy(&bytes)))
        };
        let (left_out, whole): (Vec<String>, Vec<String>) =
            sources.into_iter().partition(|path| self.filter.leaves_out(path, "") || is_generated(path));
        review.coverage.left_out += left_out.len();
        if !whole.is_empty() {
            self.finish(audit::analyse_paths(self, tree, &whole)?, &mut review);
            review.note(format!("{} of the files had no change, and were audited whole; `tensorguard audit --write-baseline` accepts old findings", whole.len()));
        }
        Ok(review)
    }

    fn finish(&self, mut analysed: Analysed, review: &mut Review) {
        analysed.cases.par_iter_mut().for_each(|case| history::consult(&self.known_fixes, self.until, case));
        analysed.cases.par_iter_mut().for_each(screen::report_comments);
        // Before findings are merged, since which of them stands for the others depends on what is reviewed.
        self.screen.apply(&mut analysed, review);
        matching::leave_to_entries(&mut analysed.cases);
        matching::merge_shared_uses(&mut analysed.cases);
        matching::merge_backends(&mut analysed.cases);
        if let Some(agents) = &self.agents {
            assist::detect(agents, self.retriever.as_ref(), &mut analysed.cases, review);
        }
        // Merging and the model can add a finding, or move its confidence.
        self.screen.apply(&mut analysed, review);
        for case in &mut analysed.cases {
            // A finding that a model doubts stays in sight, with the model's reason.
            let is_hidden = |candidate: &mut Candidate| candidate.finding.undoubted_confidence() < self.min_confidence;
            review.hidden += case.candidates.extract_if(.., is_hidden).count();
        }
        analysed.cases.retain(|case| !case.candidates.is_empty());
        analysed.cases.par_iter_mut().for_each(|case| {
            let mut candidates = std::mem::take(&mut case.candidates);
            candidates.par_iter_mut().for_each(|candidate| case.patch(candidate));
            case.candidates = candidates;
        });
        match &self.agents {
            Some(agents) => assist::explain_and_patch(agents, self.retriever.as_ref(), &mut analysed.cases, review),
            None => assist::cite_precedents(self.retriever.as_ref(), &mut analysed.cases, review),
        }
        if self.wants_witnesses {
            let of = |case: &Case| {
                witnesses(
                    &case.program,
                    &case.candidates.iter().map(|candidate| &candidate.finding).collect::<Vec<_>>(),
                )
            };
            review.witnesses.par_extend(analysed.cases.par_iter().flat_map_iter(of));
        }
        for case in analysed.cases {
            let commit = case.commit.map(|commit| commit.id);
            review.findings.extend(
                case.candidates.into_iter().map(|candidate| Finding { commit: commit.clone(), ..candidate.finding }),
            );
        }
        review.skipped.extend(analysed.skipped);
        let (total, more) = (&mut review.coverage, analysed.coverage);
        total.changes += more.changes;
        total.files += more.files;
        total.functions += more.functions;
        total.left_out += more.left_out;
        total.not_source += more.not_source;
    }
}
