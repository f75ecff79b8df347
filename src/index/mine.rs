//! Turns a commit into records, one for each changed text file.

use git2::{DiffFindOptions, Oid, Patch};

use super::diff_lines::classify;
use super::recognise::{MAX_FILES, is_checker_fix, is_checker_related, is_library_code};
use super::record::Record;
use crate::base::error::Result;
use crate::base::source::shorten;
use crate::change::git::{Repo, diff_commits};

/// How many characters of a diff are stored, for a checker-related change and for any other.
const RELATED_DIFF_CHARS: usize = 6_000;
const OTHER_DIFF_CHARS: usize = 2_000;
const DETAILS_CHARS: usize = 400;

#[derive(Default)]
pub struct Mined {
    pub records: Vec<Record>,
    /// Files whose content, or commits whose parent or tree, the clone does not have.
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
        // A merge only repeats changes that are mined from their own commits.
        Ok(_) => return Ok(Mined::default()),
        Err(_) => return Ok(Mined { records: vec![], unreadable: 1 }),
    };
    let commit = repo.commit(id)?;
    let subject = commit.subject();
    let details = details(&commit.message);
    let repository = repo.lock();
    let Ok(mut diff) = diff_commits(&repository, parent, id) else {
        return Ok(Mined { records: vec![], unreadable: 1 });
    };
    if wanted == Wanted::CheckerFixes && diff.deltas().len() > MAX_FILES {
        return Ok(Mined::default());
    }
    let _ = diff.find_similar(Some(DiffFindOptions::new().renames(true)));
    let (mut mined, files) = (Mined::default(), diff.deltas().len());
    let mut paths = rustc_hash::FxHashSet::default();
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
        // A file that becomes a link appears twice, as deleted and as added. Both records would have the same id.
        if !paths.insert(path.clone()) {
            continue;
        }
        let checker_related = is_checker_related(&path, hunks);
        mined.records.push(Record {
            source: source.to_owned(),
            commit: Some(commit.id.clone()),
            time: Some(commit.time),
            checker_related,
            checker_fix: checker_related && is_checker_fix(&commit.message, files, &path, hunks),
            first_of_commit: mined.records.is_empty(),
            path,
            subject: subject.clone(),
            files_in_commit: files,
            details: details.clone(),
            diff: if checker_related { excerpt(hunks) } else { shorten(hunks, OTHER_DIFF_CHARS) },
            partial: false,
        });
    }
    mined.records.iter_mut().for_each(|record| record.partial = mined.unreadable > 0);
    mined.records.retain(|record| record.checker_fix || wanted == Wanted::All);
    Ok(mined)
}

/// Cuts a long diff to the stored length, after moving the hunks that touch guards to the front.
fn excerpt(diff: &str) -> String {
    if diff.len() <= RELATED_DIFF_CHARS {
        return diff.to_owned();
    }
    let mut hunks: Vec<&str> = diff.trim_start_matches("@@ ").split("\n@@ ").collect();
    hunks.sort_by_cached_key(|hunk| classify(hunk).iter().map(|line| line.0).min());
    shorten(&format!("@@ {}", hunks.join("\n@@ ")), RELATED_DIFF_CHARS)
}

/// The message after its first line, without links and trailers such as `Reviewed By: name`.
fn details(message: &str) -> String {
    let is_brief = |text: &str| text.split_whitespace().count() <= 3;
    let is_trailer = |line: &str| line.split_once(':').is_some_and(|(key, value)| is_brief(key) && is_brief(value));
    let words = message.lines().skip(1).filter(|line| !is_trailer(line)).flat_map(str::split_whitespace);
    shorten(
        &words.filter(|word| !word.contains("://")).take(DETAILS_CHARS).collect::<Vec<_>>().join(" "),
        DETAILS_CHARS,
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn details_keep_the_prose() {
        let message =
            "Subject\n\nSummary:\nNote: a stride of zero divides, see https://x.invalid/1\n\nReviewed By: name\n";
        assert_eq!(super::details(message), "Note: a stride of zero divides, see");
    }
}
