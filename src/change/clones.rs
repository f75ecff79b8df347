//! Opens repositories in a folder of clones, and clones those that are missing.

use std::path::Path;
use std::process::{Command, Stdio};

use super::git::Repo;
use super::git_program;
use super::location::is_top;
use crate::base::error::{Error, Explain, Result};

/// Runs git itself, which knows the user's proxies and credentials, and gives what it prints.
fn run_git(git: &mut Command, failed: &str, remedy: &str) -> Result<String> {
    let output = git.stderr(Stdio::inherit()).output().explain("cannot run git", remedy)?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(Error::new(failed, remedy))
    }
}

/// `name` is `owner/name`.
pub fn open_or_clone(clones: &Path, name: &str, url: &str) -> Result<Repo> {
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.starts_with(['.', '-'])
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let (owner, own) = name
        .split_once('/')
        .filter(|(owner, own)| is_plain(owner) && is_plain(own))
        .ok_or_else(|| Error::new(format!("`{name}` is no name of a repository"), "write it as OWNER/NAME"))?;
    let layouts = [
        name.to_owned(),
        format!("{name}.git"),
        format!("{owner}+{own}/repo"),
        format!("{owner}+{own}"),
        own.to_owned(),
        format!("{own}.git"),
    ];
    if let Some(folder) = layouts.iter().map(|layout| clones.join(layout)).find(|folder| is_top(folder)) {
        if folder.parent() == Some(clones) && !folder.ends_with(format!("{owner}+{own}")) {
            tracing::info!("taking {} for {name}", folder.display());
        }
        return Repo::discover(&folder);
    }
    let folder = clones.join(name);
    let (failed, remedy) =
        (format!("cannot clone {name}"), format!("check its address, or clone it yourself into {}", folder.display()));
    tracing::info!("cloning {name} into {}", folder.display());
    std::fs::create_dir_all(clones.join(owner)).explain(&failed, &remedy)?;
    // Clone into a temporary folder first, so that an interrupted clone is never mistaken for a complete one.
    let staging =
        tempfile::Builder::new().prefix(".cloning-").tempdir_in(clones.join(owner)).explain(&failed, &remedy)?;
    let staged = staging.path().join(own);
    run_git(git_program::command().args(["clone", "--bare", "--quiet", "--", url]).arg(&staged), &failed, &remedy)?;
    std::fs::rename(staged, &folder)
        .or_else(|error| if is_top(&folder) { Ok(()) } else { Err(error) })
        .explain(&failed, &remedy)?;
    Repo::discover(&folder)
}

/// Fetches the default branch at `url` and gives its commit. No ref is written, so workers can share the clone.
#[cfg(feature = "index")]
pub fn fetch_newest(repo: &Repo, name: &str, url: &str) -> Result<String> {
    let failed = format!("cannot fetch the newest commits of {name}");
    let run = |command: &[&str]| {
        run_git(repo.program().command().args(command).args(["--", url, "HEAD"]), &failed, "check its address")
    };
    let tip = run(&["ls-remote"])?.split_whitespace().next().unwrap_or("HEAD").to_owned();
    run(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc"]).map(|_| tip)
}
