//! Recognises reverts and re-landings, which repeat old code and so are not fixes.

use git2::{Oid, Repository};

use super::archive::{Archive, Place};
use crate::base::error::Result;
use crate::syntax::statements::Code;

/// A subject that starts with one of these undoes a commit, or lands one again.
const LEADING_VERBS: &str = "revert|reverts|reverted|reverting|unrevert|undo|back out|backout|backing out|rollback|roll back|\
    rolls back|rolling back|rolled back|reapply|re apply|resubmit|re submit|recommit|re commit|redo";
/// Words that may come before such a verb.
const QUALIFIERS: [&str; 6] = ["automated", "g4", "partial", "partially", "temporarily", "manual"];
/// These mean a revert or a re-landing wherever they stand in a subject, and at the start of any other line.
const PHRASES: &str = "reland|relands|relanding|re land|re landing|roll forward|rollforward|rolling forward|roll fwd|\
    rollback of|automated rollback|automated g4 rollback|original commit changeset";
/// How far back a removal counts as recent.
const RECENT_SECONDS: i64 = 30 * 24 * 60 * 60;
/// At most this many earlier versions of a file are compared.
const MAX_VERSIONS: usize = 20;

/// The words of `text` in lower case, each with a space on both sides.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |all, word| all + &word.to_lowercase() + " ")
}

fn starts_with_any(words: &str, phrases: &str) -> bool {
    phrases.split('|').any(|phrase| words.starts_with(&format!(" {phrase} ")))
}

/// Whether the message says that its commit reverts another, or lands one again.
pub fn is_announced(message: &str) -> bool {
    let (subject, body) = message.trim_start().split_once('\n').unwrap_or((message, ""));
    // Tags such as `[Pallas]` and `PR #12:` may come before the verb.
    let leads_with_verb = |part: &str| {
        let mut words = words(part);
        while let Some(qualifier) = QUALIFIERS.iter().find(|qualifier| starts_with_any(&words, qualifier)) {
            words.drain(..=qualifier.len());
        }
        starts_with_any(&words, LEADING_VERBS)
    };
    // A squashed pull request lists its own commits, and some of those may have reverted others.
    let is_squash = body.contains("Revert \"");
    let names_original = |line: &str| {
        let words = words(line);
        let target = words.strip_prefix(" reverts ").and_then(|rest| rest.split(' ').next()).unwrap_or("");
        let is_hash = target.len() >= 7 && target.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash
            || target == "changelist"
            || !target.is_empty() && line.split_whitespace().nth(1).is_some_and(|word| word.contains('#'))
            || !is_squash && starts_with_any(&words, "this reverts commit")
            || !line.starts_with('*') && starts_with_any(&words, PHRASES)
    };
    subject.split([']', ':']).any(leads_with_verb)
        || PHRASES.split('|').any(|phrase| words(subject).contains(&format!(" {phrase} ")))
        || body.lines().any(names_original)
}

/// The first-parent ancestors of `place`, back to the time `since`, in which its file last had each earlier content.
fn recent_versions(repository: &Repository, place: &Place, since: i64) -> Vec<Oid> {
    let names: Vec<&str> = place.path.split('/').collect();
    // The objects along the path, from the root to the file. Most commits leave the large folders as they were.
    let mut objects = vec![None; names.len() + 1];
    let mut has_changed = |commit: &git2::Commit| {
        let mut id = commit.tree_id();
        for (known, name) in objects.iter_mut().zip(&names) {
            if known.replace(id) == Some(id) {
                return Some(false);
            }
            id = repository.find_tree(id).ok()?.get_name(name)?.id();
        }
        Some(objects[names.len()].replace(id).is_some_and(|later| later != id))
    };
    let ancestors = std::iter::successors(repository.find_commit(place.commit).ok(), |commit| {
        commit.parent(0).ok().filter(|_| commit.time().seconds() >= since)
    });
    let versions = ancestors.map_while(|commit| Some(has_changed(&commit)?.then(|| commit.id())));
    versions.flatten().take(MAX_VERSIONS).collect()
}

fn count(code: &Code, statement: u64) -> usize {
    code.hashes.iter().filter(|hash| **hash == statement).count()
}

/// Whether a commit at `time`, which turns the file at `before` into `after`, only puts back what was recently removed.
///
/// Only the statements of `after` at the positions `considered` are looked at.
pub fn restores(
    archive: &Archive,
    before: &Place,
    after: &Code,
    considered: impl IntoIterator<Item = usize>,
    time: i64,
) -> Result<bool> {
    let Some(old) = archive.code(before.commit, &before.path)? else { return Ok(false) };
    let counted = considered.into_iter().map(|at| (after.hashes[at], count(after, after.hashes[at])));
    let added: Vec<(u64, usize)> = counted.filter(|(statement, times)| count(&old, *statement) < *times).collect();
    if added.is_empty() {
        return Ok(false);
    }
    let versions = recent_versions(&archive.repo.lock(), before, time - RECENT_SECONDS);
    for commit in versions {
        let had_all = |code: &Code| added.iter().all(|(statement, times)| count(code, *statement) >= *times);
        if archive.code(commit, &before.path)?.is_some_and(|code| had_all(&code)) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::is_announced;

    #[test]
    fn each_tools_wording_is_recognised() {
        for message in [
            "Revert \"Check the stride\"\n\nThis reverts commit 0123abcd.",
            "Keep the old stride\n\nThis reverts commit 0123abcd.",
            "Reverts 0123456789abcdef\n\nPiperOrigin-RevId: 1",
            "Breaks a user\n\nReverts changelist 1234",
            "Breaks a user\n\nReverts owner/name#12",
            "[Roll-forward] Check the stride",
            "Check the stride\n\nRoll forward of the earlier change, with a fix.",
            "Automated g4 rollback of changelist 1234",
            "[ops] Rolling back the stride check",
            "PR #12: Partially revert the stride check",
            "Back out \"Check the stride\" (#12)",
            "Check the stride\n\nSummary:\nOriginal commit changeset: 0123abcd",
            "Check the stride (reland) (#12)",
            "Re-land the stride check",
            "Reapply \"Check the stride\"",
        ] {
            assert!(is_announced(message), "{message}");
        }
    }

    #[test]
    fn a_fix_may_speak_of_reverting() {
        for message in [
            "Fix a crash when a buffer is reverted",
            "Check the depth in rollback()",
            "Reject a bad mode\n\nReverts to the default where none is given.",
            "Check the stride (#12)\n\n* Try a cast\n\n* Revert \"Try a cast\"\n\nThis reverts commit 0123abcd.",
            "revert_axis must be in range",
        ] {
            assert!(!is_announced(message), "{message}");
        }
    }
}
