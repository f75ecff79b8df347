//! `origin`, `history` and `audit --origin`.

use std::path::Path;

use rayon::prelude::*;
use serde_json::json;

use super::args;
use super::outputs::{self, Output};
use crate::base::error::{Error, Explain, Result};
use crate::base::finding::Introduction;
use crate::change::git::Repo;
use crate::eval::manifest;
use crate::history::{Archive, FixPair, Tracer, mine_pairs, study};
use crate::report::{self, Format, INCOMPLETE, plural};
use crate::review::Review;

pub fn origin(args: &args::Origin) -> Result<Output> {
    let repo = Repo::discover(&args.repo)?;
    let id = repo.resolve(&args.fix)?;
    if let Some(path) = &args.path
        && repo.single(id)?.files.iter().all(|file| file.old_path.as_ref() != Some(path))
    {
        return Err(Error::new(
            format!("{id:.10} does not change `{path}`"),
            "give the path from the repository's root, as it was before the fix",
        ));
    }
    let (fix, tracer) = (repo.commit(id)?, Tracer::new(Archive::new(repo, id, args.plain)));
    let traced = tracer.of_fix(id, |path, _| args.path.as_ref().is_none_or(|own| own == path))?;
    let (text, json) = report::origin::render(&traced.origins, &fix);
    Ok(Output::new(text, json))
}

pub fn history(args: &args::History, format: Format) -> Result<u8> {
    let has = |format| [Format::Text, Format::Json, Format::Csv, Format::Html].contains(&format);
    outputs::refuse(format, &args.output, has, "history writes text, json, csv and html")?;
    args.output.iter().try_for_each(|(format, path)| outputs::write(*format, path, String::new()))?;
    let repo = Repo::discover(&args.repo)?;
    let range = repo.range(&args.revision, args.max_count.map(|count| count as usize))?;
    let tip = range
        .first()
        .ok_or_else(|| Error::new(format!("{} is an empty range", args.revision), "write it as OLD..NEW"))?;
    if let Some((manifest, name)) = args.pairs.as_ref().zip(args.name.as_ref()) {
        let has = |format| [Format::Text, Format::Json].contains(&format);
        outputs::refuse(format, &[], has, "history --pairs prints text or json")?;
        return mine(&repo, name, &range, manifest, args.allow_incomplete)?.print(format);
    }
    let name = repo.name();
    let study = study(&Tracer::new(Archive::new(repo, *tip, false)), &range)?;
    let json = report::study::json(
        &study,
        &name,
        &format!("{} of {}", plural(range.len(), "commit"), args.revision),
        range.len(),
    );
    let render = |format| match format {
        Format::Json => format!("{json:#}\n"),
        Format::Csv => report::study::csv(&json),
        Format::Html => report::study::html(&json),
        _ => report::study::text(&json),
    };
    args.output.iter().try_for_each(|(format, path)| outputs::write(*format, path, render(*format)))?;
    outputs::print(format, &render(format))?;
    Ok(if study.is_complete || args.allow_incomplete { 0 } else { INCOMPLETE })
}

/// Adds the fix pairs of `range` to the manifest at `path`. It prints only counts, since half of the pairs are sealed.
fn mine(repo: &Repo, name: &str, range: &[git2::Oid], path: &Path, allow_incomplete: bool) -> Result<Output> {
    let write = |pairs: &[FixPair]| {
        std::fs::write(path, pairs.iter().map(|pair| format!("{}\n", json!(pair))).collect::<String>())
            .explain(format_args!("cannot write {}", path.display()), "give --pairs a file in a folder that exists")
    };
    let has_pairs = path.metadata().is_ok_and(|file| file.len() > 0);
    // A path that cannot be written should show before the long part.
    let mut pairs = if has_pairs { manifest::read(Some(path), "")? } else { write(&[]).map(|()| vec![])? };
    let (mined, known) = (mine_pairs(repo, name, range)?, pairs.len());
    let found = mined.pairs.len();
    mined.pairs.into_iter().for_each(|pair| pair.add_to(&mut pairs));
    write(&pairs)?;
    let added = pairs.len() - known;
    let mut text = format!(
        "Found {} in {}, and added the {added} that were no duplicates. {} now has {}.\n",
        plural(found, "fix pair"),
        plural(range.len(), "commit"),
        path.display(),
        pairs.len()
    );
    text.extend(mined.failures.first().map(|first| {
        format!("INCOMPLETE: {} could not be read. The first: {first}\n", plural(mined.failures.len(), "commit"))
    }));
    let json = json!({
        "commits": range.len(), "found": found, "added": added, "pairs": pairs.len(), "errors": mined.failures,
    });
    let status = if mined.failures.is_empty() || allow_incomplete { 0 } else { INCOMPLETE };
    Ok(Output { text: report::printable(&text), json, status })
}

/// Prepares to trace the findings of an audit, so that a lack of git shows before the audit runs.
pub fn dating(args: &args::Audit, root: Option<&Path>) -> Result<impl FnOnce(&mut Review) + use<>> {
    let repo = Repo::discover(root.or(args.review.repo.as_deref()).unwrap_or(".".as_ref()))?;
    let commit = repo.resolve(args.rev.as_deref().unwrap_or("HEAD"))?;
    // Paths are relative to --repo, which may be a subfolder.
    let top = repo.work_tree().and_then(|top| top.canonicalize().ok());
    let folder = root
        .zip(top)
        .and_then(|(root, top)| crate::change::tree::confined(root.strip_prefix(top).ok()?))
        .unwrap_or_default();
    let tracer = Tracer::new(Archive::new(repo, commit, false));
    Ok(move |review: &mut Review| {
        review.findings.par_iter_mut().with_max_len(1).for_each(|finding| {
            match tracer.of_finding(finding, commit, &crate::change::tree::join(&folder, &finding.at.file.path)) {
                Ok(Some(origin)) => {
                    let (commit, date, subject) =
                        (origin.commit.id.clone(), origin.commit.date(), origin.commit.subject());
                    finding.introduced_by = Some(Introduction {
                        commit,
                        date,
                        subject,
                        path: origin.path,
                        line: origin.line,
                        explanation: origin.reason.in_words(),
                    });
                }
                Ok(None) => finding.notes.push("it has no origin yet, as it is not committed".into()),
                Err(error) => finding.notes.push(format!("its origin is unknown: {}", error.one_line())),
            }
        });
    })
}
