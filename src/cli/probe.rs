//! `probe`.

use super::args;
use super::outputs::{Outcome, refuse};
use super::target::Place;
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Skipped};
use crate::policy::ProjectFiles;
use crate::repair::{Applied, apply};
use crate::report::{Format, Report, plural};
use crate::reproduce::{Probing, Reproduction, Request, Runner, Source, Sources, probe};
use crate::review::{Review, Reviewer};

pub fn run(args: &args::Probe, format: Format) -> Result<Outcome> {
    let has = |format| args.repo.is_some() || [Format::Text, Format::Json].contains(&format);
    refuse(format, &args.output, has, "without --repo a failure has no place, which this format needs")?;
    let place = args.repo.as_deref().map(|repo| Place::of(Some(repo))).transpose()?;
    let root = place.as_ref().and_then(|place| place.root.as_deref());
    if args.fix && root.is_none() {
        return Err(Error::new("--fix needs a work tree, and this clone is bare", "run it in a checkout"));
    }
    let runner = Runner::for_probing(&args.python, &args.imports, root, args.gpu)?;
    let (names, compiles) = (args.operators.clone(), args.against.is_some());
    let request =
        Request { names, seconds: args.seconds, seed: args.seed, compiles, is_strict: true, ..Request::default() };
    let (mut review, probing, patch) = match &place {
        None => (Review::default(), probe(&runner, &request)?, String::new()),
        Some(place) => {
            let (tree, sources) = (place.tree()?, &Sources::new(place.tree()?));
            let project = ProjectFiles { tree: tree.clone(), root: place.root.clone(), sides: None };
            // A failure is explained wherever its kernel lies.
            let mut reviewer =
                Reviewer { filter: Default::default(), ..Reviewer::of_project(&project, Some(Confidence::Low))? };
            let source = Source { tree, root, sources };
            let (review, mut probing) = source.probe(&runner, &request, &mut reviewer)?;
            let patch = source.place_tests(&mut probing);
            (review, probing, patch)
        }
    };
    review.skipped.extend(gaps(&probing, !args.operators.is_empty()));
    review.notes.extend(runner.sandbox_problem().map(|why| format!("calls had limits but no sandbox, as {why}")));
    let applied = root
        .filter(|_| args.fix)
        .map_or_else(Applied::default, |root| apply(root, &review.findings, args.unsafe_fixes));
    review.notes.extend(applied.refused.iter().map(Error::one_line));
    let mut report = Box::new(Report {
        allow_incomplete: args.allow_incomplete,
        applied: applied.findings,
        reproduction: Some(Reproduction { patch, probing: Some(probing), ..Reproduction::default() }),
        ..Report::new(review, "the build".into(), args.fail_on.confidence())
    });
    if !args.ungrouped {
        report.group_by_cause();
    }
    Ok(Outcome::Reviewed { report, has_refused_fix: !applied.refused.is_empty() })
}

/// A run of a whole library always has operators with no valid call. Only where one was named is that a gap.
fn gaps(probing: &Probing, is_named: bool) -> Vec<Skipped> {
    let gap = |path: &str, reason: String| Skipped { path: path.to_owned(), line: None, reason, incomplete: true };
    let untried = Some(probing.untried().count()).filter(|count| *count > 0);
    let late = untried.map(|count| {
        gap("the build", format!("the time ran out before {}; raise --seconds", plural(count, "operator")))
    });
    let is_all_there_is = is_named || probing.reached.is_empty();
    let unreached = probing
        .unreached
        .iter()
        .map(|(name, error)| gap(name, format!("no valid call was found; it last said: {error}")));
    let left_out = probing.left_out.iter().map(|(name, why)| gap(name, format!("it is left out, since {why}")));
    let faults = probing
        .faults
        .iter()
        .map(|(name, fault)| gap(name, format!("tensorguard failed on a fault of its own: {fault}")));
    late.into_iter().chain(faults).chain(unreached.chain(left_out).filter(|_| is_all_there_is)).collect()
}
