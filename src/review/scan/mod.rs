//! Reviews one change: analyses both sides, and keeps what the change brought in.
//!
//! Each file goes through `comparison` for its changed functions, `rereading` for the code that the ordinary parse
//! leaves out, `weakened` for what is outside any function, and `accounting` for what none of them saw. Then
//! `dependents` reviews the unchanged functions that rely on a weakened definition, and `counterparts` the Python
//! versions of the operators that gained a check.

mod accounting;
mod arms;
mod comparison;
mod constants;
mod counterparts;
mod dependents;
mod edits;
mod minor;
mod moves;
mod rereading;
mod sides;
#[cfg(test)]
mod tests;
mod weakened;
mod written;

use std::cmp::Reverse;

use comparison::{ChangedFile, Compared, Scan};
use dependents::Cause;
use edits::{Added, Edits};
use rayon::prelude::*;
use sides::{NEW, OLD, Sides};

use super::case::Analysed;
use super::matching::{drop_moved, lower_deliberate_removals};
use super::parse_failure;
use super::reviewer::Reviewer;
use crate::base::error::Result;
use crate::base::finding::{Confidence, Skipped};
use crate::base::source::{Language, SourceFile};
use crate::change::paths::is_source;
use crate::change::{Change, Content, FileChange};
use crate::rules::Candidate;
use crate::workspace::stop_if_cancelled;

pub fn analyse_change(reviewer: &Reviewer, change: &Change) -> Result<Analysed> {
    let mut analysed = Analysed { tree: Some(change.after.clone()), ..Analysed::default() };
    analysed.coverage.changes = 1;
    let scan = read(reviewer, change, &mut analysed)?;
    let reviewed = scan.files.par_iter().with_max_len(1).map(|file| review_file(&scan, file));
    let mut causes = vec![];
    for (compared, more) in reviewed.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        analysed.cases.push(compared.case);
        analysed.skipped.extend(compared.skipped);
        causes.extend(more);
    }
    causes.sort_by_key(|cause| Reverse((cause.needs_users, cause.exposed)));
    dependents::review(&scan, &causes, &mut analysed)?;
    counterparts::review(&scan, &mut analysed)?;
    analysed.coverage.functions = analysed.cases.iter().map(|case| case.functions.len()).sum();
    drop_moved(&mut analysed.cases);
    lower_deliberate_removals(&mut analysed.cases);
    for other in &change.other_parents {
        keep_shared(&mut analysed, analyse_change(reviewer, other)?);
    }
    stop_if_cancelled(&reviewer.cancel).map(|()| analysed)
}

/// Parses and compares the text of each file. Those that are left out or cannot be read are noted in `analysed`.
fn read<'a>(reviewer: &'a Reviewer, change: &'a Change, analysed: &mut Analysed) -> Result<Scan<'a>> {
    let [before, after] = [&change.before, &change.after].map(|tree| reviewer.snapshot(tree.clone()));
    let mut scan =
        Scan { reviewer, change, before, after, files: vec![], added: Added::default(), gained: Default::default() };
    let (sources, others): (Vec<&FileChange>, Vec<_>) = change.files.iter().partition(|file| is_source(&file.path));
    analysed.coverage.not_source = others.len();
    let mut all = vec![];
    let load = |file: &&FileChange| stop_if_cancelled(&reviewer.cancel).map(|()| load(&scan, file));
    for (file, loaded) in sources.iter().zip(sources.par_iter().map(load).collect::<Result<Vec<_>>>()?) {
        match loaded {
            Ok(sides) if sides.is_empty() => analysed.coverage.left_out += 1,
            Ok(sides) => {
                analysed.coverage.files += 1;
                let lacks_old = sides.iter().all(|sides| sides.old.is_none());
                if let Some(Err(why)) =
                    file.old_path.as_ref().filter(|_| lacks_old).map(|path| change.before.read(path))
                {
                    let reason = format!("a lost check would not be seen, as the version before cannot be read: {why}");
                    analysed.skipped.push(Skipped { path: file.path.clone(), line: None, reason, incomplete: true });
                }
                all.extend(sides);
            }
            Err(why) => analysed.skipped.push(Skipped::unreadable(&file.path, &why)),
        }
    }
    let moves = moves::between_files(&all.iter().map(|sides| [OLD, NEW].map(|it| sides.unit(it))).collect::<Vec<_>>());
    let changed = |(position, sides)| ChangedFile { position, edits: Edits::of(&sides), sides, moved_in: vec![] };
    scan.files = all.into_par_iter().enumerate().map(changed).collect();
    moves.into_iter().for_each(|[from, (at, to)]| scan.files[at].moved_in.push((from, to)));
    for file in &scan.files {
        file.sides.unit(NEW).into_iter().for_each(|new| scan.added.push(file.position, &new.file, &file.edits));
        scan.gained.extend(&file.edits.gained);
    }
    Ok(scan)
}

/// The list is empty for a file that is left out.
fn load(scan: &Scan, file: &FileChange) -> std::result::Result<Vec<Sides>, String> {
    let reviewer = scan.reviewer;
    // A change must not be able to hide code by moving it among the tests, so that counts from the next one.
    let is_in_scope = file.old_path.iter().chain([&file.path]).any(|path| !reviewer.filter.leaves_out(path, ""));
    let Some(language) = Language::of(&file.path).filter(|_| is_in_scope) else { return Ok(vec![]) };
    let parse = |file: &SourceFile| Some(reviewer.workspace.parse_unit(file.clone(), language));
    let is_generated = |file: &SourceFile| reviewer.filter.is_generated_text(&file.text);
    // If the old version cannot be read as text, everything in the new one is reviewed.
    let old = || file.old_path.as_ref().and_then(|path| scan.before.unit(path).ok().flatten());
    match &file.content {
        Content::Unreadable(why) => Err(why.clone()),
        Content::Deleted => Ok(vec![Sides::new(old(), None)]),
        Content::Fragments(hunks) => Ok(hunks.iter().map(|(old, new)| Sides::new(parse(old), parse(new))).collect()),
        Content::InTrees => match scan.after.file(&file.path)? {
            // The same goes for a mark that it is generated.
            Some(new) if is_generated(&new) && old().is_some_and(|old| is_generated(&old.file)) => Ok(vec![]),
            Some(_) => Ok(vec![Sides::new(old(), scan.after.unit(&file.path)?)]),
            None => Err("it is not a regular file".to_owned()),
        },
    }
}

/// `None` for a file that was deleted.
fn review_file(scan: &Scan, file: &ChangedFile) -> Result<Option<(Compared, Vec<Cause>)>> {
    let Some(new) = &file.sides.new else { return Ok(None) };
    let mut compared = scan.compare(file, &file.sides, new.clone())?;
    compared.skipped.extend(parse_failure::of_file(new));
    let inner = rereading::review(scan, file, &mut compared)?;
    let causes = weakened::review(scan, file, &inner, &mut compared)?;
    accounting::settle(scan, file, &mut compared);
    for candidate in compared.case.candidates.iter_mut().filter(|_| new.file.fragment_offset.is_some()) {
        candidate.cap(Confidence::Medium, "only the hunk is known, and a check may stand above it");
    }
    Ok(Some((compared, causes)))
}

/// A merge is held only to what is new against its other parent too.
fn keep_shared(analysed: &mut Analysed, other: Analysed) {
    let theirs: Vec<Candidate> = other.cases.into_iter().flat_map(|case| case.candidates).collect();
    let is_new_to_them = |Candidate { finding, .. }: &Candidate| {
        theirs.iter().any(|their| their.finding.is_same_bug(finding) && their.finding.status == finding.status)
    };
    analysed.cases.iter_mut().for_each(|case| case.candidates.retain(is_new_to_them));
    let is_theirs = |own: &Skipped| other.skipped.iter().any(|it| it.path == own.path && it.incomplete);
    analysed.skipped.retain(|own| !own.incomplete || own.line.is_none() || is_theirs(own));
}
