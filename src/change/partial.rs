//! Fetches the objects that a partial clone lacks. libgit2 cannot, but git does so whenever it reads one.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use git2::Repository;

#[derive(Clone, Default)]
pub struct Fetcher {
    /// After one failure, the remote is not tried again.
    has_failed: Arc<AtomicBool>,
}

fn is_partial(repository: &Repository) -> bool {
    let has_promisor = |config: git2::Config| {
        config
            .entries(Some(r"^(remote\..*\.promisor|extensions\.partialclone)$"))
            .is_ok_and(|mut entries| entries.next().is_some())
    };
    repository.config().is_ok_and(has_promisor)
}

impl Fetcher {
    /// Runs a git command so that it fetches the objects that it reads. Returns whether it ran and succeeded.
    pub fn fetch_by(&self, repository: &Repository, arguments: &[&str]) -> bool {
        if self.has_failed.load(Ordering::Relaxed)
            || crate::base::cache::setting("TENSORGUARD_OFFLINE").is_some()
            || !is_partial(repository)
        {
            return false;
        }
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(repository.path()).args(arguments).env("GIT_TERMINAL_PROMPT", "0");
        let status = git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
        let succeeded = status.is_ok_and(|status| status.success());
        self.has_failed.fetch_or(!succeeded, Ordering::Relaxed);
        succeeded
    }
}
