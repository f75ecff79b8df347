//! What `audit` reviews.

use std::path::PathBuf;

use super::{Place, Target};
use crate::base::error::{Error, Result};
use crate::change::git::Repo;
use crate::change::tree::confined;
use crate::cli::args::Audit;
use crate::policy::ProjectFiles;
use crate::report::plural;
use crate::review::Subject;

pub fn files(args: &Audit) -> Result<Target> {
    let mut place = Place::of(args.review.repo.as_deref())?;
    if let (Some(revision), Ok(repo)) = (&args.rev, &place.repo) {
        repo.resolve(revision)?;
        place.root = repo.work_tree().map(|top| top.canonicalize().unwrap_or(top));
    }
    let whole = [PathBuf::new()];
    let named = if args.paths.is_empty() { &whole[..] } else { &args.paths };
    let absolute: Vec<PathBuf> = named.iter().map(|path| place.absolute(path)).collect();
    let is_outside = |root: &PathBuf| absolute.iter().any(|path| path.exists() && !path.starts_with(root));
    let is_link_out = |(named, real): &(&PathBuf, &PathBuf)| {
        let is_named_inside =
            |root: &PathBuf| place.folder.join(named).strip_prefix(root).is_ok_and(|it| confined(it).is_some());
        place.root.as_ref().is_some_and(|root| is_named_inside(root) && !real.starts_with(root))
    };
    if let Some((link, _)) = named.iter().zip(&absolute).find(is_link_out).filter(|_| args.review.fix) {
        let cause = format!("cannot fix {}: it is a link out of the repository", link.display());
        return Err(Error::new(cause, "name the file by its real path"));
    }
    if args.review.repo.is_none() && args.rev.is_none() && place.root.as_ref().is_some_and(is_outside) {
        // Files from elsewhere are reviewed within their own repository, or their common folder.
        let common = absolute[0]
            .ancestors()
            .find(|folder| folder.is_dir() && absolute.iter().all(|path| path.starts_with(folder)));
        place.root = common.map(|folder| {
            Repo::discover(folder)
                .ok()
                .and_then(|repo| repo.work_tree()?.canonicalize().ok())
                .unwrap_or(folder.to_owned())
        });
    }
    let paths = named.iter().map(|path| place.relative(path)).collect::<Result<Vec<String>>>()?;
    let tree = match &args.rev {
        Some(revision) => place.repo.clone().and_then(|repo| repo.tree(repo.resolve(revision)?))?,
        None => place.tree()?,
    };
    let what = match &paths[..] {
        [only] if only.is_empty() && args.rev.is_none() && place.repo.as_ref().is_ok_and(Repo::is_sparse) => {
            "the sparse checkout".to_owned()
        }
        [only] if only.is_empty() => "the whole tree".to_owned(),
        [only] => only.clone(),
        _ => plural(paths.len(), "path"),
    };
    let description = what + &args.rev.as_ref().map_or(String::new(), |revision| format!(" at {revision}"));
    let project = ProjectFiles {
        tree: if place.root.is_some() { place.tree()? } else { tree.clone() },
        root: place.root,
        sides: None,
    };
    Ok(Target { subject: Subject::Files { tree, paths }, description, project })
}
