//! Checks that past fixes added, indexed by the code that follows them, so that unfixed copies of that code are found.

use rustc_hash::FxHashMap;

use super::mine::Wanted;
use super::record::Record;
use crate::base::error::Result;
use crate::base::finding::Precedent;
use crate::base::source::{Language, squeeze};
use crate::change::git::Repo;

/// A single statement may occur anywhere. Two consecutive lines with this total length are likely to be a copy.
const MIN_ANCHOR_CHARS: usize = 50;
const MAX_CHECK_LINES: usize = 12;

pub struct KnownFix {
    /// The lines that the fix added.
    pub check: String,
    pub language: Language,
    /// When the fix was made, in seconds since the epoch.
    pub time: i64,
    pub precedent: Precedent,
}

/// The key is a fix's anchor: the two lines of code that follow its check.
#[derive(Default)]
pub struct KnownFixes(FxHashMap<String, Vec<KnownFix>>);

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
                let precedent = record.clone().into_precedent(1.0);
                self.0.entry(anchor).or_default().push(KnownFix { check: check.join("\n"), language, time, precedent });
            }
        }
    }

    /// Finds the fixes whose anchor occurs in `text`, each with the offset where the anchor starts.
    pub fn found_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, &'a KnownFix)> {
        let starts =
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).filter(|_| !self.0.is_empty());
        starts.flat_map(move |start| {
            let rest = &text[start..];
            let known_fixes =
                rest.lines().next().filter(|line| is_code(line)).and_then(|_| self.0.get(&anchor(rest.lines())?));
            known_fixes.into_iter().flatten().map(move |fix| (start + rest.len() - rest.trim_start().len(), fix))
        })
    }
}
