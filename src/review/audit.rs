//! Reviews whole files.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::case::{Analysed, Case};
use super::examine::Focus;
use super::parse_failure;
use super::reviewer::Reviewer;
use crate::base::error::{Error, Result};
use crate::base::finding::Skipped;
use crate::change::paths::is_source;
use crate::change::tree::{Tree, file_name};
use crate::program::Callable;
use crate::workspace::{Snapshot, stop_if_cancelled};

pub fn analyse_paths(reviewer: &Reviewer, snapshot: &Snapshot, named: &[String]) -> Result<Analysed> {
    let (mut analysed, mut paths) = (Analysed { tree: Some(snapshot.tree().clone()), ..Analysed::default() }, vec![]);
    for name in named {
        collect(reviewer, &**snapshot.tree(), name, &mut paths, &mut analysed)?;
    }
    paths.sort();
    paths.dedup();
    let is_generated = |path: &String| {
        !reviewer.cancel.is_cancelled()
            && snapshot.file(path).ok().flatten().is_some_and(|file| reviewer.filter.is_generated_text(&file.text))
    };
    analysed.coverage.left_out += paths.extract_if(.., |path| !named.contains(path) && is_generated(path)).count();
    if paths.is_empty() && analysed.skipped.is_empty() {
        let remedy = match analysed.coverage.left_out {
            0 => "name C++, CUDA or Python files, or a folder that holds some".to_owned(),
            count => {
                format!("{count} were left out as tests, vendored, generated or excluded; see --include and --exclude")
            }
        };
        return Err(Error::new("there are no source files to review", remedy));
    }
    stop_if_cancelled(&reviewer.cancel)?;
    let analyse =
        |path: &String| stop_if_cancelled(&reviewer.cancel).and_then(|()| analyse_file(reviewer, snapshot, path));
    // The largest files go first, so that no thread is left with one of them at the end.
    paths.sort_by_cached_key(|path| Reverse(snapshot.file(path).ok().flatten().map(|file| file.text.len())));
    let mut outcomes = paths.iter().par_bridge().map(|path| Ok((path, analyse(path)?))).collect::<Result<Vec<_>>>()?;
    outcomes.sort_by_key(|(path, _)| *path);
    for (_, (case, skipped)) in outcomes {
        analysed.coverage.files += usize::from(case.is_some());
        analysed.coverage.functions += case.as_ref().map_or(0, |case| case.functions.len());
        analysed.cases.extend(case);
        analysed.skipped.extend(skipped);
    }
    Ok(analysed)
}

fn collect(
    reviewer: &Reviewer,
    tree: &dyn Tree,
    named: &str,
    paths: &mut Vec<String>,
    analysed: &mut Analysed,
) -> Result<()> {
    let (mut files, mut folders) = (vec![], vec![]);
    match tree.read(named) {
        Ok(None) if tree.list(named).is_ok() => folders.push(named.to_owned()),
        Ok(None) => {
            return Err(Error::new(format!("there is no file or folder `{named}`"), "paths are relative to --repo"));
        }
        _ if is_source(named) => files.push(named.to_owned()),
        _ => analysed.coverage.not_source += 1,
    }
    while let Some(folder) = folders.pop() {
        let entries = tree.list(&folder).map_err(|why| analysed.skipped.push(Skipped::unreadable(&folder, &why)));
        let is_wanted = |path: &str| tree.is_checked_out(path) || !tree.is_checked_out(named);
        for entry in entries.unwrap_or_default().into_iter().filter(|entry| is_wanted(&entry.path)) {
            let is_hidden = file_name(&entry.path).starts_with('.');
            match entry.is_folder {
                true if !is_hidden => folders.push(entry.path),
                false if is_source(&entry.path) => files.push(entry.path),
                _ => {}
            }
        }
    }
    analysed.coverage.left_out += files.extract_if(.., |path| reviewer.filter.leaves_out(path, named)).count();
    paths.extend(files);
    Ok(())
}

fn analyse_file(reviewer: &Reviewer, snapshot: &Snapshot, path: &str) -> Result<(Option<Case>, Vec<Skipped>)> {
    let started = std::time::Instant::now();
    let unit = match snapshot.unit(path) {
        Ok(Some(unit)) => unit,
        Ok(None) => return Ok((None, vec![Skipped::unreadable(path, "it is not a regular file")])),
        Err(why) => return Ok((None, vec![Skipped::unreadable(path, &why)])),
    };
    let focus = reviewer.only_lines.as_ref().map(|lines| Focus::reporting_on(&unit, lines));
    let is_wanted = |callable: Callable| focus.as_ref().is_none_or(|focus| focus.has(path, callable));
    let (program, mut analysis) = snapshot.analyse_in(unit.clone(), &is_wanted)?;
    let related: Vec<&str> = program.units[1..].iter().map(|unit| unit.file.path.as_str()).collect();
    tracing::debug!(path, ms = started.elapsed().as_millis(), dialect = unit.dialect.name, ?related, "analysed");
    analysis.skipped.extend(parse_failure::of_file(&unit));
    let functions = unit.module.functions.iter().map(|function| function.span).collect();
    Ok((Some(Case::of_file(program, functions, analysis.candidates, analysis.undecided)), analysis.skipped))
}
