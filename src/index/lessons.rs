//! What each checker fix teaches: a check, and the code that it was put before.

use rustc_hash::FxHashMap;

use super::mine::Wanted;
use super::record::Record;
use crate::base::error::Result;
use crate::base::finding::Precedent;
use crate::base::source::{Language, squeeze};
use crate::change::git::Repo;

/// One statement can be common; two in a row, of this length together, are a copy.
const MIN_ANCHOR_CHARS: usize = 50;
const MAX_CHECK_LINES: usize = 12;

pub struct Lesson {
    /// The lines that the fix added.
    pub check: String,
    pub language: Language,
    /// When the fix was made, in seconds since the epoch.
    pub time: i64,
    pub precedent: Precedent,
}

/// Lessons by the two lines of code that follow their check.
#[derive(Default)]
pub struct Lessons(FxHashMap<String, Vec<Lesson>>);

fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !["//", "#", "/*"].iter().any(|marker| line.trim_start().starts_with(marker))
}

fn anchor<'a>(lines: impl Iterator<Item = &'a str>) -> Option<String> {
    let lines: Vec<String> = lines.filter(|line| is_code(line)).take(2).map(squeeze).collect();
    Some(lines.concat()).filter(|anchor| lines.len() == 2 && anchor.len() >= MIN_ANCHOR_CHARS)
}

impl Lessons {
    /// The lessons of the commits that `tip` reaches, mined on the spot.
    pub fn mine(repo: &Repo, source: &str, tip: &str, limit: Option<usize>) -> Result<Self> {
        let mut lessons = Self::default();
        for id in repo.range(tip, limit)? {
            super::mine::mine(repo, source, id, Wanted::CheckerFixes)?
                .records
                .iter()
                .for_each(|record| lessons.learn(record));
        }
        Ok(lessons)
    }

    pub(super) fn learn(&mut self, record: &Record) {
        let (Some(language), Some(time)) = (Language::of(&record.path), record.time) else { return };
        let lines: Vec<&str> = record.diff.lines().collect();
        let runs: Vec<&[&str]> = lines.chunk_by(|a, b| a.get(..1) == b.get(..1)).collect();
        // Only a check that was added between unchanged lines can be put elsewhere as it stands.
        for run in runs
            .windows(3)
            .filter(|run| run[0][0].starts_with(' ') && run[1][0].starts_with('+') && run[2][0].starts_with(' '))
        {
            let check: Vec<&str> = run[1].iter().map(|line| &line[1..]).filter(|line| is_code(line)).collect();
            if let Some(anchor) =
                anchor(run[2].iter().copied()).filter(|_| (1..=MAX_CHECK_LINES).contains(&check.len()))
            {
                let precedent = record.clone().into_precedent(1.0);
                self.0.entry(anchor).or_default().push(Lesson { check: check.join("\n"), language, time, precedent });
            }
        }
    }

    /// The lessons whose code stands in `text`, each with the offset where it starts.
    pub fn found_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, &'a Lesson)> {
        let starts =
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).filter(|_| !self.0.is_empty());
        starts.flat_map(move |start| {
            let rest = &text[start..];
            let lessons =
                rest.lines().next().filter(|line| is_code(line)).and_then(|_| self.0.get(&anchor(rest.lines())?));
            lessons.into_iter().flatten().map(move |lesson| (start + rest.len() - rest.trim_start().len(), lesson))
        })
    }
}
