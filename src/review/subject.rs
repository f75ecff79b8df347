//! What a review is about, and its analysis, a few changes at a time.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use rayon::prelude::*;

use super::case::Analysed;
use super::outcome::Review;
use super::reviewer::Reviewer;
use super::{audit, paper_selection, scan};
use crate::base::error::Result;
use crate::change::paths::is_source;
use crate::change::tree::Tree;
use crate::change::{Change, Content, FileChange};
use crate::workspace::Snapshot;

/// How many changes are analysed in parallel. Their parsed files stay in memory until they are reported.
const BATCH: usize = 8;

pub type Changes = Box<dyn Iterator<Item = Result<Change>> + Send>;

pub enum Subject {
    /// What each of these changes brought in.
    Changes(Changes),
    /// Whole files and folders.
    Files { tree: Arc<dyn Tree>, paths: Vec<String> },
    /// The same in a snapshot that the caller keeps, with its caches and its unsaved edits.
    Snapshot { snapshot: Snapshot, paths: Vec<String> },
    /// What `change` did to the files of `paths`. With `audits_rest`, those that it does not touch are reviewed whole.
    Named { change: Change, paths: Vec<String>, audits_rest: bool },
}

impl Subject {
    pub fn change(change: Change) -> Self {
        Self::Changes(Box::new(std::iter::once(Ok(change))))
    }
}

/// The part of a subject that has not been handed to the later stages yet.
pub struct Queue {
    changes: Changes,
    analysed: VecDeque<Analysed>,
    whole_files: Option<(Snapshot, Vec<String>)>,
    /// How many commits `--checker-related` has dropped.
    pub dropped_commits: usize,
}

impl Queue {
    pub fn new(subject: Subject, reviewer: &Reviewer, review: &mut Review) -> Self {
        let (changes, whole_files): (Changes, _) = match subject {
            Subject::Changes(changes) => (changes, None),
            Subject::Files { tree, paths } => (Box::new(std::iter::empty()), Some((reviewer.snapshot(tree), paths))),
            Subject::Snapshot { snapshot, paths } => (Box::new(std::iter::empty()), Some((snapshot, paths))),
            Subject::Named { mut change, paths, audits_rest } => {
                let mut rest: BTreeSet<String> = paths.iter().cloned().collect();
                // Deleted files are kept, since code may have moved out of them.
                change.files.retain(|file| rest.remove(&file.path) || matches!(file.content, Content::Deleted));
                let (tree, is_touched) = (change.after.clone(), rest.len() < paths.len());
                let whole = untouched_files(reviewer, &*tree, rest, audits_rest, review);
                (
                    Box::new(is_touched.then_some(Ok(change)).into_iter()),
                    (!whole.is_empty()).then(|| (reviewer.snapshot(tree), whole)),
                )
            }
        };
        Self { changes, analysed: VecDeque::new(), whole_files, dropped_commits: 0 }
    }

    /// The analysis of the next change, and at the end that of the whole files.
    pub fn analyse_next(&mut self, reviewer: &Reviewer, review: &mut Review) -> Result<Option<Analysed>> {
        while self.analysed.is_empty() {
            let mut batch = self.changes.by_ref().take(BATCH).collect::<Result<Vec<Change>>>()?;
            if batch.is_empty() {
                let whole_files = self.whole_files.take();
                return whole_files
                    .map(|(snapshot, paths)| analyse_whole(reviewer, &snapshot, &paths, review))
                    .transpose();
            }
            if reviewer.checker_related {
                self.dropped_commits += paper_selection::keep_commits(&mut batch)?;
            }
            note_fragments(reviewer, &batch, review);
            self.analysed =
                batch.par_iter().map(|change| scan::analyse_change(reviewer, change)).collect::<Result<_>>()?;
            if reviewer.checker_related {
                self.analysed.iter_mut().for_each(paper_selection::keep_small_hunks);
            }
        }
        Ok(self.analysed.pop_front())
    }
}

fn analyse_whole(reviewer: &Reviewer, snapshot: &Snapshot, paths: &[String], review: &mut Review) -> Result<Analysed> {
    let mut analysed = audit::analyse_paths(reviewer, snapshot, paths)?;
    if let Some(lines) = &reviewer.only_lines {
        analysed.cases.iter_mut().for_each(|case| case.keep_functions(std::slice::from_ref(lines)));
    }
    review.audited.extend(analysed.cases.iter().map(|case| case.program.target().file.path.clone()));
    Ok(analysed)
}

fn note_fragments(reviewer: &Reviewer, batch: &[Change], review: &mut Review) {
    let has_only_hunks = |file: &&FileChange| {
        matches!(file.content, Content::Fragments(_)) && !reviewer.filter.leaves_out(&file.path, "")
    };
    let count = batch.iter().flat_map(|change| &change.files).filter(has_only_hunks).count();
    if count > 0 {
        let remedy = "name the repository that the patch fits with --repo";
        review.note(format!("{count} of the files were reviewed from their hunks alone; {remedy}"));
    }
}

/// Which of the named files that have no change are to be reviewed whole. The others are counted in `review`.
fn untouched_files(
    reviewer: &Reviewer,
    tree: &dyn Tree,
    paths: BTreeSet<String>,
    are_audited: bool,
    review: &mut Review,
) -> Vec<String> {
    let (sources, others): (Vec<String>, Vec<String>) = paths.into_iter().partition(|path| is_source(path));
    review.coverage.not_source += others.len();
    if !are_audited {
        let note = || format!("the change does not touch {} of the files, so they were passed over", sources.len());
        review.notes.extend((!sources.is_empty()).then(note));
        return vec![];
    }
    let is_generated = |path: &str| {
        let bytes = tree.read(path).ok().flatten();
        bytes.is_some_and(|bytes| reviewer.filter.is_generated_text(&String::from_utf8_lossy(&bytes)))
    };
    let (left_out, whole): (Vec<String>, Vec<String>) =
        sources.into_iter().partition(|path| reviewer.filter.leaves_out(path, "") || is_generated(path));
    review.coverage.left_out += left_out.len();
    if !whole.is_empty() {
        let advice = "`tensorguard audit --write-baseline` accepts old findings";
        review.note(format!("{} of the files had no change, and were audited whole; {advice}", whole.len()));
    }
    whole
}
