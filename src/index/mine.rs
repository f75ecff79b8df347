//! Turns a commit into records, one for each changed text file.

use git2::{DiffFindOptions, Oid, Patch};

use super::recognise::{MAX_FILES, is_checker_fix, is_library_code};
use super::record::Record;
use crate::change::git::{Repo, diff_commits};
use crate::error::Result;
use crate::source::shorten;

const STORED_DIFF_CHARS: usize = 6_000;

#[derive(Default)]
pub struct Mined {
    pub records: Vec<Record>,
    /// Files whose content, or commits whose parent, the clone does not have.
    pub unreadable: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    All,
    CheckerFixes,
}

pub fn mine(repo: &Repo, source: &str, id: Oid, wanted: Wanted) -> Result<Mined> {
    let parent = match repo.parents(id).as_deref() {
        Ok([]) => None,
        Ok([only]) => Some(*only),
        // A merge repeats changes that their own commits give.
        Ok(_) => return Ok(Mined::default()),
        Err(_) => return Ok(Mined { records: vec![], unreadable: 1 }),
    };
    let commit = repo.commit(id)?;
    let subject = shorten(commit.message.lines().next().unwrap_or("").trim(), 200);
    let repository = repo.lock();
    let mut diff = diff_commits(&repository, parent, id)?;
    if wanted == Wanted::CheckerFixes && diff.deltas().len() > MAX_FILES {
        return Ok(Mined::default());
    }
    let _ = diff.find_similar(Some(DiffFindOptions::new().renames(true)));
    let (mut mined, files) = (Mined::default(), diff.deltas().len());
    for (index, delta) in diff.deltas().enumerate() {
        let path = String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned();
        if wanted == Wanted::CheckerFixes && !is_library_code(&path) {
            continue;
        }
        let text = Patch::from_diff(&diff, index).and_then(|patch| patch.map(|mut patch| patch.to_buf()).transpose());
        let Ok(text) = text else {
            mined.unreadable += 1;
            continue;
        };
        let text = String::from_utf8_lossy(text.as_deref().unwrap_or_default()).replace("\r\n", "\n");
        let Some(hunks) = text.find("\n@@ ").map(|at| &text[at + 1..]) else { continue };
        mined.records.push(Record {
            source: source.to_owned(),
            commit: Some(commit.id.clone()),
            time: Some(commit.time),
            checker_fix: is_checker_fix(&commit.message, files, &path, hunks),
            first_of_commit: mined.records.is_empty(),
            path,
            subject: subject.clone(),
            diff: excerpt(hunks),
        });
    }
    mined.records.retain(|record| record.checker_fix || wanted == Wanted::All);
    Ok(mined)
}

/// The diff, or of a long one as much as is stored, hunks that touch guards first.
fn excerpt(diff: &str) -> String {
    if diff.len() <= STORED_DIFF_CHARS {
        return diff.to_owned();
    }
    let mut hunks: Vec<&str> = diff.trim_start_matches("@@ ").split("\n@@ ").collect();
    hunks.sort_by_cached_key(|hunk| super::recognise::classify(hunk).iter().map(|line| line.0).min());
    shorten(&format!("@@ {}", hunks.join("\n@@ ")), STORED_DIFF_CHARS)
}
