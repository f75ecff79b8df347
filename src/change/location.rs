//! Finds a repository as git would, and gives libgit2 a way into its objects.

use std::path::{Path, PathBuf};
use std::process::Command;

use git2::{ErrorCode, Repository};
use tempfile::TempDir;

use super::git_program::{self, Git, LOCATION_VARIABLES, output};
use crate::base::cache::setting;
use crate::base::error::{Error, Explain, Result};

const PARTIAL_CLONE_SETTINGS: &str = r"^(remote\..*\.promisor|extensions\.partialclone)$";
const NO_REPOSITORY: &str = "run inside a clone or pass --repo DIR; `audit` and `scan --diff` need no git";

pub struct Location {
    pub git: Git,
    /// For a repository that libgit2 cannot open: an empty one that borrows its objects. References, settings and
    /// the index are then read through the git program.
    pub proxy: Option<TempDir>,
}

impl Location {
    /// The repository that holds `folder`.
    pub fn of(folder: &Path) -> Result<Self> {
        let real = folder.canonicalize().explain(format_args!("cannot open {}", folder.display()), NO_REPOSITORY)?;
        if let Some(location) = Self::from_environment(&real)? {
            return Ok(location);
        }
        Self::around(&real).map_err(|error| match error {
            Some(error) => error,
            None => Error::new(format!("{} is not in a git repository", folder.display()), NO_REPOSITORY),
        })
    }

    pub fn open(&self) -> Result<Repository> {
        let failed = format!("cannot open the repository at {}", self.git.folder.display());
        Repository::open(self.proxy.as_ref().map_or(&*self.git.folder, TempDir::path))
            .map_err(|error| error.message().to_owned())
            .explain(failed, "review a patch with `git diff | tensorguard scan --diff -`")
    }

    /// Searches upwards from `folder`. The error is `None` if there is no repository.
    fn around(folder: &Path) -> std::result::Result<Self, Option<Error>> {
        let through_git = || Self::through_git(&|| in_folder(git_program::command(), folder));
        match Repository::discover(folder) {
            // libgit2 does not see that a linked work tree's clone is shallow.
            Ok(found) if found.is_worktree() && found.commondir().join("shallow").exists() => Ok(through_git()?),
            Ok(found) => Ok(Self::direct(&found)),
            Err(error) if error.code() == ErrorCode::NotFound => Err(None),
            // Git reads more formats, and takes `safe.directory` in more forms.
            Err(refusal) => through_git().map_err(|error| {
                let top = folder.ancestors().find(|top| is_top(top)).unwrap_or(folder).display();
                Some(if refusal.code() == ErrorCode::Owner || error.cause.contains("dubious ownership") {
                    Error::new(
                        format!("the repository at {top} is owned by another user"),
                        format!("if you trust it, run `git config --global --add safe.directory '{top}'`"),
                    )
                } else {
                    let cause = format!("cannot open the repository at {top} ({}): {error}", refusal.message());
                    Error::new(cause, error.remedy)
                })
            }),
        }
    }

    /// The repository that git's variables name, unless `folder` lies in another one.
    fn from_environment(folder: &Path) -> Result<Option<Self>> {
        let set: Vec<&str> = LOCATION_VARIABLES.into_iter().filter(|name| setting(name).is_some()).collect();
        let Some(here) = Path::new(".").canonicalize().ok().filter(|_| !set.is_empty()) else { return Ok(None) };
        // A hook may have changed into a subfolder, which git would then take for the top of the work tree.
        let is_named = |usual: &Self| {
            set.iter().all(|name| match *name {
                "GIT_DIR" => setting(name).is_some_and(|named| is_same(named.as_ref(), &usual.git.folder)),
                name => name == "GIT_INDEX_FILE",
            })
        };
        let named =
            Self::around(&here).ok().filter(is_named).map_or_else(|| Self::through_git(&|| Command::new("git")), Ok);
        let mut location = match named {
            Ok(location) => location,
            Err(_) if folder != here || set == ["GIT_INDEX_FILE"] => return Ok(None),
            Err(error) => {
                let names = set.join(" and ");
                return Err(Error::new(format!("cannot follow {names}: {error}"), format!("correct or unset {names}")));
            }
        };
        let git = &mut location.git;
        let top = git.work_tree.as_ref().unwrap_or(&git.folder);
        let nearest = folder.ancestors().find(|folder| is_same(folder, top) || is_top(folder));
        if folder != here && !nearest.is_some_and(|nearest| is_same(nearest, top)) {
            return Ok(None);
        }
        git.index_file = setting("GIT_INDEX_FILE").map(|file| top.join(file));
        Ok(Some(location))
    }

    fn direct(found: &Repository) -> Self {
        let has_promisor = |config: git2::Config| {
            config.entries(Some(PARTIAL_CLONE_SETTINGS)).is_ok_and(|mut entries| entries.next().is_some())
        };
        // A copied git folder may still say that it has a work tree around it.
        let work_tree = found.workdir().filter(|top| top.join(".git").exists()).map(Path::to_owned);
        let is_partial = found.config().is_ok_and(has_promisor);
        Self { git: Git { folder: found.path().to_owned(), work_tree, is_partial, ..Git::default() }, proxy: None }
    }

    fn through_git(git: &dyn Fn() -> Command) -> Result<Self> {
        let ask = |question: &[&str]| {
            let answer = output(git().args(["rev-parse", "--path-format=absolute"]).args(question))?;
            // A git that does not know a flag prints it, before the answer.
            Ok::<_, Error>(answer.lines().last().unwrap_or_default().to_owned())
        };
        let folder = PathBuf::from(ask(&["--absolute-git-dir"])?);
        let work_tree = ask(&["--show-toplevel"]).ok().map(PathBuf::from).filter(|top| top.is_absolute());
        let (common, objects) = (ask(&["--git-common-dir"])?, ask(&["--git-path", "objects"])?);
        if !Path::new(&objects).is_absolute() {
            return Err(Error::new("this repository needs git 2.31 or later", "install a newer git"));
        }
        // This also lists the folders that objects are borrowed from, as in a hook that receives a push.
        let counted = output(git().args(["-c", "core.quotePath=false", "count-objects", "--verbose"]))?;
        let borrowed: Vec<&str> = counted.lines().filter_map(|line| line.strip_prefix("alternate: ")).collect();
        let stores = [&[objects.as_str()], &borrowed[..]].concat().join("\n");
        let proxy = make_proxy(&stores, &ask(&["--show-object-format"])?, &Path::new(&common).join("shallow"))
            .explain("cannot make a temporary folder", "set TMPDIR to a folder that can be written")?;
        let variables = vec![
            ("GIT_COMMON_DIR", common.into()),
            ("GIT_OBJECT_DIRECTORY", objects.into()),
            ("GIT_ALTERNATE_OBJECT_DIRECTORIES", std::env::join_paths(borrowed).unwrap_or_default()),
        ];
        let is_partial = output(git().args(["config", "--get-regexp", PARTIAL_CLONE_SETTINGS])).is_ok();
        Ok(Self { git: Git { folder, work_tree, variables, is_partial, ..Git::default() }, proxy: Some(proxy) })
    }
}

fn in_folder(mut command: Command, folder: &Path) -> Command {
    command.current_dir(folder);
    command
}

/// Whether `folder` is the top of a work tree, or a bare repository.
pub fn is_top(folder: &Path) -> bool {
    folder.join(".git").exists() || folder.join("HEAD").is_file()
}

fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// `stores` has one folder of objects on each line.
fn make_proxy(stores: &str, object_format: &str, shallow: &Path) -> std::io::Result<TempDir> {
    let proxy = tempfile::Builder::new().prefix("tensorguard-git-").tempdir()?;
    let path = |name| proxy.path().join(name);
    std::fs::create_dir_all(path("objects/info"))?;
    std::fs::create_dir(path("refs"))?;
    std::fs::write(path("HEAD"), "ref: refs/heads/main\n")?;
    std::fs::write(path("objects/info/alternates"), format!("{stores}\n"))?;
    let config =
        format!("[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {object_format}\n");
    std::fs::write(path("config"), config)?;
    if shallow.exists() {
        std::fs::copy(shallow, path("shallow"))?;
    }
    Ok(proxy)
}
