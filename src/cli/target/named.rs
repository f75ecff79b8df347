//! What `check` reviews: the files that a hook names.

use std::path::{Path, PathBuf};

use git2::Oid;

use super::{Place, Target};
use crate::base::error::{Error, Explain, Result};
use crate::change::git::Repo;
use crate::change::tree::confined;
use crate::change::{ci, lintrunner};
use crate::cli::args::Check;
use crate::policy::ProjectFiles;
use crate::report::plural;
use crate::review::Subject;

fn listed(argument: &Path) -> Result<Vec<PathBuf>> {
    let Some(list) = argument.to_str().and_then(|text| text.strip_prefix('@')).filter(|_| !argument.exists()) else {
        return Ok(vec![argument.to_owned()]);
    };
    let (failed, remedy) = (format!("cannot read the list {list}"), "give a file with one path on each line");
    let text = crate::base::text::read_text(list).explain(&failed, remedy)?;
    Ok(text.lines().filter(|line| !line.is_empty()).map(PathBuf::from).collect())
}

fn stated_base(repo: &Repo, args: &Check, linted: Option<&lintrunner::Base>) -> Result<Option<Oid>> {
    if let Some(pushed) = std::env::var("PRE_COMMIT_TO_REF").ok().filter(|name| !name.is_empty() && args.base.is_none())
        && repo.resolve(&pushed)? != repo.resolve("HEAD")?
    {
        return Err(Error::new(
            format!("the hook is for `{pushed}`, and other files are checked out"),
            "check that out, or run `tensorguard scan BASE...TIP`",
        ));
    }
    // pre-commit sets this for a push, and for `run --from-ref`.
    let given = args.base.clone().or_else(|| std::env::var("PRE_COMMIT_FROM_REF").ok().filter(|name| !name.is_empty()));
    match (&given, linted) {
        (Some(name), _) | (None, Some(lintrunner::Base::ForkPoint(name))) => fork_from(repo, name).map(Some),
        (None, Some(lintrunner::Base::Revision(name))) => repo.resolve(name).map(Some),
        _ => Ok(ci::base(repo, false)?.map(|base| base.commit)),
    }
}

fn fork_from(repo: &Repo, revision: &str) -> Result<Oid> {
    repo.merge_base(repo.resolve(revision)?, repo.resolve("HEAD")?)
}

pub fn named_files(args: &Check, is_for_lintrunner: bool) -> Result<Target> {
    let mut place = Place::of(args.review.repo.as_deref())?;
    let repo = place.repo.clone()?;
    let root = repo.work_tree().and_then(|top| top.canonicalize().ok());
    let root =
        root.ok_or_else(|| Error::new("a bare repository has no files to check", "use `scan`, or `audit --rev`"))?;
    let relative = |path: &PathBuf| {
        let real = place
            .folder
            .join(path)
            .canonicalize()
            .explain(format_args!("cannot open {}", path.display()), "name files that exist")?;
        let inside = real.strip_prefix(&root).ok().and_then(confined).filter(|_| !real.is_dir());
        inside.ok_or_else(|| {
            Error::new(format!("{} is no file of the repository", path.display()), "name files; `audit` takes folders")
        })
    };
    let mut paths = args
        .files
        .iter()
        .map(|file| listed(file))
        .collect::<Result<Vec<_>>>()?
        .iter()
        .flatten()
        .map(relative)
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    paths.dedup();
    if args.files.is_empty() {
        return Err(Error::new("no file is named", "name some, or use `scan`"));
    }

    let linted = is_for_lintrunner.then(lintrunner::base).flatten();
    let (stated, head) = (stated_base(&repo, args, linted.as_ref())?, repo.resolve("HEAD").ok());
    // If the clone lacks this base, lintrunner did not use it either.
    let configured = match &linted {
        Some(lintrunner::Base::Configured(name)) => fork_from(&repo, name).ok(),
        _ => None,
    };
    let base = match (stated.or(configured), head) {
        // At the edge of a shallow clone there is no change to see, and the files are audited whole.
        (None, Some(head)) if is_for_lintrunner => {
            repo.parents(head).map_or(Some(head), |parents| parents.first().copied())
        }
        (base, _) => base.or(head),
    };
    let change = repo.pending_since(base, true)?;
    let since = base.map_or(String::new(), |base| format!(" against {base:.10}"));
    place.root = Some(root);
    let sides = stated.map(|_| [change.before.clone(), change.after.clone()]);
    let (description, project) = (
        plural(paths.len(), "named file") + &since,
        ProjectFiles { tree: change.after.clone(), root: place.root, sides },
    );
    // With a stated base, as in a pull request, a file that has no change is not part of the request.
    Ok(Target { subject: Subject::Named { change, paths, audits_rest: stated.is_none() }, description, project })
}
