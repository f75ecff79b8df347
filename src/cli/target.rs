//! Resolves arguments into the changes or files to review.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::args::{Audit, Scan};
use crate::change::Change;
use crate::change::git::Repo;
use crate::change::patch::{self, MAX_PATCH_BYTES};
use crate::change::paths::is_source;
use crate::change::tree::{Disk, Tree, confined};
use crate::error::{Error, Explain, Result};
use crate::report::plural;

pub struct Target<T> {
    pub content: T,
    pub description: String,
    /// Where `--fix` writes. A bare clone has no such place.
    pub work_tree: Option<PathBuf>,
}

type Changes = Box<dyn Iterator<Item = Result<Change>>>;

/// The folder that `--repo` names, the repository around it, and the root that paths are given from.
struct Place {
    folder: PathBuf,
    repo: Result<Repo>,
    /// `None` for a bare clone.
    root: Option<PathBuf>,
}

impl Place {
    fn of(named: Option<&Path>) -> Result<Self> {
        let given = named.unwrap_or(Path::new("."));
        let remedy = "pass --repo with the library's folder";
        let folder = given
            .read_dir()
            .and_then(|_| given.canonicalize())
            .explain(format_args!("cannot open {}", given.display()), remedy)?;
        let repo = Repo::discover(&folder);
        let root = match repo.as_ref().map(Repo::work_tree) {
            Ok(None) => None,
            Ok(Some(top)) if named.is_none() => Some(top.canonicalize().unwrap_or(top)),
            _ => Some(folder.clone()),
        };
        Ok(Self { folder, repo, root })
    }

    /// The files on disk, or those of a bare clone's HEAD.
    fn tree(&self) -> Result<Arc<dyn Tree>> {
        match &self.root {
            Some(root) => Ok(Arc::new(Disk(root.clone()))),
            None => self.repo.clone().and_then(|repo| repo.tree(repo.resolve("HEAD")?)),
        }
    }
}

pub fn changes(args: &Scan) -> Result<Target<Changes>> {
    let place = Place::of(args.review.repo.as_deref())?;
    let one = |change: Change| Box::new(std::iter::once(Ok(change))) as Changes;
    if let Some(file) = &args.diff {
        let change = patch::change(&read_patch(file)?, place.tree()?)?;
        return Ok(Target { content: one(change), description: "the patch".into(), work_tree: place.root });
    }
    let repo = place.repo?;
    let work_tree = repo.work_tree();
    let limit = args.max_count.map(|count| count as usize);
    let revision = args.revision.as_deref().or(limit.map(|_| "HEAD"));
    let commit = |revision: &str, why: &str| {
        repo.resolve(revision).and_then(|id| Ok((one(repo.single(id)?), format!("commit {id:.10}{why}"))))
    };
    let (content, description) = match revision {
        None if args.staged => (one(repo.pending(false)?), "the staged change".to_owned()),
        None if work_tree.is_none() => commit("HEAD", "")?,
        None => match repo.pending(true)? {
            // A stray log or note is not work in progress.
            work if work.files.iter().any(|file| file.old_path.is_some() || is_source(&file.path)) => {
                (one(work), "uncommitted work".to_owned())
            }
            _ => commit("HEAD", " (HEAD; there is no uncommitted work)")?,
        },
        Some(text) => match (text.split_once("..."), text.split_once("..")) {
            (Some(_), _) if args.checker_related => {
                return Err(Error::new(
                    "--checker-related goes by commit messages, and a net change has none",
                    "write the range as A..B",
                ));
            }
            (Some((base, tip)), _) => {
                let tip = repo.resolve(tip)?;
                let base = repo.merge_base(repo.resolve(base)?, tip)?;
                (
                    one(repo.between(Some(base), tip)?),
                    format!("the net change of {text}{}", if base == tip { ", which is empty" } else { "" }),
                )
            }
            (_, None) if limit.is_none() => commit(text, "")?,
            _ => {
                let (commits, repo) = (repo.range(text, limit)?, repo.clone());
                let description = if commits.is_empty() {
                    format!("{text}, which is an empty range")
                } else {
                    let among = if args.checker_related { "the checker-related among " } else { "" };
                    format!("{among}{} of {text}", plural(commits.len(), "commit"))
                };
                (Box::new(commits.into_iter().rev().map(move |id| repo.in_range(id))) as Changes, description)
            }
        },
    };
    Ok(Target { content, description, work_tree })
}

fn read_patch(file: &Path) -> Result<Vec<u8>> {
    let (failed, remedy) =
        (format!("cannot read the patch {}", file.display()), "give --diff a file, or - for standard input");
    let reader: Box<dyn Read> = if file == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(file).explain(&failed, remedy)?)
    };
    let mut bytes = vec![];
    reader.take(MAX_PATCH_BYTES + 1).read_to_end(&mut bytes).explain(&failed, remedy)?;
    if bytes.len() as u64 > MAX_PATCH_BYTES {
        return Err(Error::new(
            format!("{failed}: it is larger than the limit of {} MiB", MAX_PATCH_BYTES >> 20),
            "scan the commits, or split the patch",
        ));
    }
    Ok(bytes)
}

pub struct Files {
    pub tree: Arc<dyn Tree>,
    pub paths: Vec<String>,
}

pub fn files(args: &Audit) -> Result<Target<Files>> {
    let mut place = Place::of(args.review.repo.as_deref())?;
    if let (Some(revision), Ok(repo)) = (&args.rev, &place.repo) {
        repo.resolve(revision)?;
        place.root = repo.work_tree().map(|top| top.canonicalize().unwrap_or(top));
    }
    let whole = [PathBuf::new()];
    let named = if args.paths.is_empty() { &whole[..] } else { &args.paths };
    let absolute: Vec<PathBuf> =
        named.iter().map(|path| place.folder.join(path)).map(|path| path.canonicalize().unwrap_or(path)).collect();
    let is_outside = |root: &PathBuf| absolute.iter().any(|path| path.exists() && !path.starts_with(root));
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
    let relative = |(named, absolute): (&PathBuf, &PathBuf)| {
        let inside = absolute.strip_prefix(place.root.as_ref().unwrap_or(&place.folder)).ok().and_then(confined);
        inside.ok_or_else(|| {
            Error::new(
                format!("{} is not within the repository", named.display()),
                "check the path; it is relative to --repo",
            )
        })
    };
    let paths = named.iter().zip(&absolute).map(relative).collect::<Result<Vec<String>>>()?;
    let tree = match &args.rev {
        Some(revision) => place.repo.clone().and_then(|repo| repo.tree(repo.resolve(revision)?))?,
        None => place.tree()?,
    };
    let what = match &paths[..] {
        [only] if only.is_empty() => "the whole tree".to_owned(),
        [only] => only.clone(),
        _ => plural(paths.len(), "path"),
    };
    let description = what + &args.rev.as_ref().map_or(String::new(), |revision| format!(" at {revision}"));
    Ok(Target { content: Files { tree, paths }, description, work_tree: place.root })
}
