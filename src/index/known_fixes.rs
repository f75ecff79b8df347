//! The checker fixes of the past, by the code that follows their checks and by the names in them.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::lessons::{Lesson, lessons};
use super::mine::Wanted;
use super::record::Record;
use crate::base::error::Result;
use crate::base::finding::Precedent;
use crate::base::source::{Language, identifiers, squeeze};
use crate::change::git::Repo;
use crate::judge::Proposal;
use crate::program::Callable;

/// A single statement may occur anywhere. Two consecutive lines with this total length are likely to be a copy.
const MIN_ANCHOR_CHARS: usize = 50;
const MAX_CHECK_LINES: usize = 12;
/// Reading a fix costs two parses, so only this many of those with a name are read.
const MAX_FIXES_OF_A_NAME: usize = 50;

pub struct KnownFix {
    pub language: Language,
    /// When the fix was made, in seconds since the epoch.
    pub time: i64,
    pub precedent: Precedent,
    lessons: OnceLock<Vec<Lesson>>,
}

impl KnownFix {
    pub fn lessons(&self) -> &[Lesson] {
        self.lessons.get_or_init(|| lessons(&self.precedent.path, &self.precedent.diff))
    }
}

#[derive(Default)]
pub struct KnownFixes {
    fixes: Vec<KnownFix>,
    /// For the two lines of code that follow an added check: its lines, and the position of its fix.
    by_anchor: FxHashMap<String, Vec<(String, usize)>>,
    /// The positions of the fixes that have a name in their diff.
    by_name: OnceLock<FxHashMap<String, Vec<usize>>>,
}

fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !["//", "#", "/*"].iter().any(|marker| line.trim_start().starts_with(marker))
}

fn anchor<'a>(lines: impl Iterator<Item = &'a str>) -> Option<String> {
    let lines: Vec<String> = lines.filter(|line| is_code(line)).take(2).map(squeeze).collect();
    Some(lines.concat()).filter(|anchor| lines.len() == 2 && anchor.len() >= MIN_ANCHOR_CHARS)
}

impl KnownFixes {
    /// Collects the fixes among the commits that `tip` reaches, by reading the repository and not an index.
    pub fn mine(repo: &Repo, source: &str, tip: &str, limit: Option<usize>) -> Result<Self> {
        let mut known_fixes = Self::default();
        for id in repo.range(tip, limit)? {
            super::mine::mine(repo, source, id, Wanted::CheckerFixes)?
                .records
                .iter()
                .for_each(|record| known_fixes.add(record));
        }
        Ok(known_fixes)
    }

    pub fn is_empty(&self) -> bool {
        self.fixes.is_empty()
    }

    pub(super) fn add(&mut self, record: &Record) {
        let (Some(language), Some(time)) = (Language::of(&record.path), record.time) else { return };
        let lines: Vec<&str> = record.diff.lines().collect();
        let runs: Vec<&[&str]> = lines.chunk_by(|a, b| a.get(..1) == b.get(..1)).collect();
        // Only a check that was inserted between unchanged lines can be copied elsewhere as it is.
        for run in runs
            .windows(3)
            .filter(|run| run[0][0].starts_with(' ') && run[1][0].starts_with('+') && run[2][0].starts_with(' '))
        {
            let check: Vec<&str> = run[1].iter().map(|line| &line[1..]).filter(|line| is_code(line)).collect();
            if let Some(anchor) =
                anchor(run[2].iter().copied()).filter(|_| (1..=MAX_CHECK_LINES).contains(&check.len()))
            {
                self.by_anchor.entry(anchor).or_default().push((check.join("\n"), self.fixes.len()));
            }
        }
        let precedent = record.clone().into_precedent(1.0);
        self.fixes.push(KnownFix { language, time, precedent, lessons: OnceLock::new() });
    }

    /// Finds the checks whose anchor occurs in `text`, each with the offset where the anchor starts and with its fix.
    pub fn found_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, &'a str, &'a KnownFix)> {
        let starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
        starts.filter(|_| !self.is_empty()).flat_map(move |start| {
            let rest = &text[start..];
            let checks = rest
                .lines()
                .next()
                .filter(|line| is_code(line))
                .and_then(|_| self.by_anchor.get(&anchor(rest.lines())?));
            let offset = start + rest.len() - rest.trim_start().len();
            checks.into_iter().flatten().map(move |(check, at)| (offset, check.as_str(), &self.fixes[*at]))
        })
    }

    fn index_names(&self) -> FxHashMap<String, Vec<usize>> {
        let (mut order, mut by_name) = (Vec::from_iter(0..self.fixes.len()), FxHashMap::<&str, Vec<usize>>::default());
        order.sort_by_key(|at| (std::cmp::Reverse(self.fixes[*at].time), &self.fixes[*at].precedent.path));
        for at in order {
            for name in identifiers(&self.fixes[at].precedent.diff) {
                let known = by_name.entry(name).or_default();
                known.extend(Some(at).filter(|at| known.last() != Some(at)));
            }
        }
        by_name.into_iter().map(|(name, all)| (name.to_owned(), all)).collect()
    }

    /// The newest fixes from before `until` that have `name` in their diff.
    pub fn with_name(&self, name: &str, language: Language, until: i64) -> impl Iterator<Item = &KnownFix> + use<'_> {
        let all =
            self.by_name.get_or_init(|| self.index_names()).get(name).into_iter().flatten().map(|at| &self.fixes[*at]);
        all.filter(move |fix| fix.time < until && fix.language == language).take(MAX_FIXES_OF_A_NAME)
    }

    /// A fix from before `until` that added a test like one of `proposal`'s.
    pub fn adding(&self, proposal: &Proposal, callable: Callable, until: i64) -> Option<&KnownFix> {
        let own = proposal.patterns(callable);
        let adds =
            |lesson: &Lesson| lesson.patterns.iter().any(|theirs| own.iter().any(|pattern| pattern.is_like(theirs)));
        let with_name = |name| self.with_name(name, callable.unit.dialect.language, until);
        identifiers(&proposal.text).flat_map(with_name).find(|fix| fix.lessons().iter().any(adds))
    }
}
