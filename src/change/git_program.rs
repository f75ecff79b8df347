//! Runs the git program, for what libgit2 cannot do: fetch into a partial clone, and read git's newer formats.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::cache::setting;
use crate::base::error::{Error, Explain, Result};

/// The variables that say where the parts of a repository are. Git sets some of them for its hooks.
pub const LOCATION_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

/// Git, with no repository chosen by the environment.
pub fn command() -> Command {
    let mut git = Command::new("git");
    for name in LOCATION_VARIABLES {
        git.env_remove(name);
    }
    git.env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
    git
}

/// What `git` prints. If it fails, the error has git's own words.
pub fn output(git: &mut Command) -> Result<String> {
    let output = git
        .env("LC_ALL", "C")
        .output()
        .explain("this repository needs the git program", "install git, and put it on PATH")?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let cause = said.lines().filter_map(|line| line.strip_prefix("fatal: ").or(line.strip_prefix("error: "))).next();
    Err(Error::new(format!("git: {}", cause.unwrap_or(said.trim())), "check that `git status` works there"))
}

/// The git program, aimed at one repository. Git does not check the owner of a repository that is named to it, so
/// this is made only for one that libgit2 or git has already accepted.
#[derive(Default)]
pub struct Git {
    pub folder: PathBuf,
    pub work_tree: Option<PathBuf>,
    /// A commit hook may be given a temporary index.
    pub index_file: Option<PathBuf>,
    /// Where the objects are, if the environment moves them.
    pub variables: Vec<(&'static str, OsString)>,
    pub is_partial: bool,
    /// After one failure, the remote is not tried again.
    pub has_failed: AtomicBool,
}

impl Git {
    pub fn command(&self) -> Command {
        let mut git = command();
        git.env("GIT_DIR", &self.folder).envs(self.variables.iter().cloned());
        git.envs(self.index_file.iter().map(|file| ("GIT_INDEX_FILE", file)));
        git
    }

    /// Runs a command that only reads, at the top of the work tree.
    pub fn read(&self, arguments: &[&str]) -> Result<String> {
        let mut git = self.command();
        if let Some(top) = &self.work_tree {
            git.current_dir(top).env("GIT_WORK_TREE", top);
        }
        if is_offline() {
            // With no protocol allowed, a partial clone cannot fetch.
            git.env("GIT_ALLOW_PROTOCOL", "");
        }
        // libgit2 knows no replacements, and both must see the same commits.
        output(git.arg("--no-replace-objects").args(arguments))
    }

    /// In a partial clone, runs a command so that it fetches the objects that it reads. Returns whether it succeeded.
    pub fn fetch_by(&self, arguments: &[&str]) -> bool {
        if !self.is_partial || self.has_failed.load(Ordering::Relaxed) || is_offline() {
            return false;
        }
        let succeeded = self.read(arguments).is_ok();
        self.has_failed.fetch_or(!succeeded, Ordering::Relaxed);
        succeeded
    }
}

fn is_offline() -> bool {
    setting("TENSORGUARD_OFFLINE").is_some()
}
