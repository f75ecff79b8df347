//! What `scan` reviews.

use std::path::Path;
use std::sync::Arc;

use super::{Place, Target};
use crate::base::error::{Error, Explain, Result};
use crate::change::git::Repo;
use crate::change::patch::{self, MAX_PATCH_BYTES};
use crate::change::paths::is_source;
use crate::change::tree::Tree;
use crate::change::{Change, ci};
use crate::cli::args::Scan;
use crate::policy::ProjectFiles;
use crate::report::plural;
use crate::review::{Changes, Subject};

struct Chosen {
    changes: Changes,
    description: String,
    sides: Option<[Arc<dyn Tree>; 2]>,
}

impl Chosen {
    fn one(change: Change, description: String) -> Self {
        let sides = Some([change.before.clone(), change.after.clone()]);
        Self { changes: Box::new(std::iter::once(Ok(change))), description, sides }
    }

    /// Uncommitted work is reviewed with the settings in the work tree.
    fn local(change: Change, description: &str) -> Self {
        Self { sides: None, ..Self::one(change, description.to_owned()) }
    }

    fn commit(repo: &Repo, revision: &str, why: &str) -> Result<Self> {
        let id = repo.resolve(revision)?;
        Ok(Self::one(repo.single(id)?, format!("commit {id:.10}{why}")))
    }

    fn of_job(repo: &Repo, ci::Base { commit, what }: ci::Base) -> Result<Self> {
        Ok(Self::one(repo.between(Some(commit), repo.resolve("HEAD")?)?, format!("{what}, since {commit:.10}")))
    }
}

pub fn changes(args: &Scan) -> Result<Target> {
    let mut place = Place::of(args.review.repo.as_deref())?;
    let chosen = match &args.diff {
        Some(file) => Chosen::one(patch::change(&read_patch(file)?, place.tree()?)?, "the patch".into()),
        None => {
            let repo = place.repo.clone()?;
            place.root = repo.work_tree();
            match args.revision.as_deref().or(args.max_count.map(|_| "HEAD")) {
                Some(text) => named(&repo, text, args)?,
                None => unnamed(&repo, args)?,
            }
        }
    };
    // A bare clone's HEAD may name no commit.
    let tree = place.tree().unwrap_or_else(|_| Arc::new(crate::change::tree::Overlay::default()));
    Ok(Target {
        subject: Subject::Changes(chosen.changes),
        description: chosen.description,
        project: ProjectFiles { root: place.root, tree, sides: chosen.sides },
    })
}

fn unnamed(repo: &Repo, args: &Scan) -> Result<Chosen> {
    if args.staged {
        return Ok(Chosen::local(repo.pending(false)?, "the staged change"));
    }
    let work = repo.work_tree().filter(|_| !args.ci).map(|_| repo.pending(true)).transpose()?;
    let has = |test: fn(&crate::change::FileChange) -> bool| work.iter().flat_map(|work| &work.files).any(test);
    // Files that earlier steps of a CI job wrote do not count as uncommitted work, unless they edited source.
    if !has(|file| file.old_path.is_some() && is_source(&file.path))
        && let Some(base) = ci::base(repo, args.ci)?
    {
        return Chosen::of_job(repo, base);
    }
    // A stray log or note is not work in progress.
    let is_in_progress = has(|file| file.old_path.is_some() || is_source(&file.path));
    match work {
        Some(work) if is_in_progress => Ok(Chosen::local(work, "uncommitted work")),
        Some(_) => Chosen::commit(repo, "HEAD", " (HEAD; there is no uncommitted work)"),
        None if args.ci => Chosen::commit(repo, "HEAD", " (HEAD; the CI's environment gives no base)"),
        None => Chosen::commit(repo, "HEAD", ""),
    }
}

fn named(repo: &Repo, text: &str, args: &Scan) -> Result<Chosen> {
    let limit = args.max_count.map(|count| count as usize);
    match (text.split_once("..."), text.split_once("..")) {
        (Some(_), _) if args.checker_related => Err(Error::new(
            "--checker-related goes by commit messages, and a net change has none",
            "write the range as A..B",
        )),
        (Some((base, tip)), _) => {
            let tip = repo.resolve(tip)?;
            let base = repo.merge_base(repo.resolve(base)?, tip)?;
            let description = format!("the net change of {text}{}", if base == tip { ", which is empty" } else { "" });
            Ok(Chosen::one(repo.between(Some(base), tip)?, description))
        }
        (_, None) if limit.is_none() => Chosen::commit(repo, text, ""),
        (_, ends) => {
            let (commits, repo) = (repo.range(text, limit)?, repo.clone());
            let description = if commits.is_empty() {
                format!("{text}, which is an empty range")
            } else {
                let among = if args.checker_related { "the checker-related among " } else { "" };
                format!("{among}{} of {text}", plural(commits.len(), "commit"))
            };
            // All commits take their settings from one base. Otherwise one commit could loosen them for the next.
            let sides = |(base, tip)| {
                let (base, tip) = (repo.resolve(base)?, repo.resolve(tip)?);
                Ok([repo.tree(repo.merge_base(base, tip).unwrap_or(base))?, repo.tree(tip)?])
            };
            let sides = ends.map(sides).transpose()?;
            Ok(Chosen {
                changes: Box::new(commits.into_iter().rev().map(move |id| repo.in_range(id))),
                description,
                sides,
            })
        }
    }
}

fn read_patch(file: &Path) -> Result<Vec<u8>> {
    let read = super::read_input(file, MAX_PATCH_BYTES);
    let is_too_large = read.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::FileTooLarge);
    let remedy = if is_too_large {
        "scan the commits, or split the patch"
    } else {
        "give --diff a file, or - for standard input"
    };
    read.explain(format_args!("cannot read the patch {}", file.display()), remedy)
}
