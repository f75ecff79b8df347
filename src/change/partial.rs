//! Partial clones. libgit2 cannot fetch what one lacks, so git is asked to read it, which does.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use git2::Repository;

/// A remote that failed once is not waited for again.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

fn is_partial(repository: &Repository) -> bool {
    let has_promisor = |config: git2::Config| {
        config
            .entries(Some(r"^(remote\..*\.promisor|extensions\.partialclone)$"))
            .is_ok_and(|mut entries| entries.next().is_some())
    };
    repository.config().is_ok_and(has_promisor)
}

/// Runs a git command for the objects that it brings in, and tells whether it did.
pub fn fetch_by(repository: &Repository, arguments: &[&str]) -> bool {
    if HAS_FAILED.load(Ordering::Relaxed)
        || crate::base::cache::setting("TENSORGUARD_OFFLINE").is_some()
        || !is_partial(repository)
    {
        return false;
    }
    let mut git = Command::new("git");
    git.arg("--git-dir").arg(repository.path()).args(arguments).env("GIT_TERMINAL_PROMPT", "0");
    let status = git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
    let succeeded = status.is_ok_and(|status| status.success());
    HAS_FAILED.fetch_or(!succeeded, Ordering::Relaxed);
    succeeded
}
