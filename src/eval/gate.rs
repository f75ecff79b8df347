//! The gate, replayed: does a scan of the commit that brought a bug in name that bug?

use rayon::prelude::*;
use serde_json::{Value, json};

use super::pairs::Pair;
use super::{Clones, Library, Scored, Share, brief};
use crate::base::error::{Error, Result};
use crate::base::finding::{Confidence, Finding};
use crate::base::source::identifiers;
use crate::history::{Archive, Origin, Quartiles, Tracer, days_between};
use crate::report::json::finding;
use crate::review::Subject;

struct Outcome<'a> {
    pair: &'a Pair,
    origin: Option<(Origin, Value)>,
    days: i64,
    /// The findings of the scan of the origin that name the bug.
    named: Vec<Finding>,
    unanswered: Vec<String>,
}

impl Outcome<'_> {
    fn is_bulk_import(&self) -> bool {
        self.origin.as_ref().is_some_and(|(origin, _)| origin.is_bulk_import)
    }
}

fn replay<'a>(pair: &'a Pair, library: &Library, level: Confidence) -> Result<Outcome<'a>> {
    let (repo, fix) = (library.repo.reopen()?, library.repo.resolve(&pair.fix)?);
    let (fixed, tracer) = (repo.commit(fix)?, Tracer::new(Archive::new(repo.clone(), fix, false)));
    let traced =
        tracer.of_fix(fix, |path, line| path == pair.path && (pair.before.0..=pair.before.1).contains(&line))?;
    let mut outcome = Outcome { pair, origin: None, days: 0, named: vec![], unanswered: vec![] };
    let Some(origin) = traced.origins.into_iter().next() else { return Ok(outcome) };
    if !origin.is_bulk_import {
        // By default, a scan uses only the fixes that are older than its commit.
        let review = library.review(&library.reviewer(level, None), Subject::change(repo.single(origin.id)?))?;
        outcome.unanswered = super::unanswered(&review).collect();
        let is_the_bug = |finding: &Finding| {
            let function = &finding.at.file;
            let lines = function.line(finding.function_span.start)..=function.line(finding.function_span.end);
            // A subject may have had another name then.
            let is_subject = |name: &String| {
                pair.subjects.contains(name)
                    || (origin.line..=origin.last_line).contains(&finding.at.line())
                        && identifiers(&origin.code).any(|word| word == name)
            };
            function.path == origin.path
                && lines.contains(&origin.line)
                && finding.property.is_akin(pair.property)
                && finding.subjects.iter().any(is_subject)
        };
        outcome.named = review.findings.into_iter().filter(is_the_bug).collect();
    }
    let described = crate::report::origin::describe(&origin, &fixed);
    Ok(Outcome { days: days_between(&origin.commit, &fixed), origin: Some((origin, described)), ..outcome })
}

pub fn run(pairs: &[Pair], clones: &Clones, level: Confidence) -> Result<Scored> {
    let pairs: Vec<&Pair> = pairs.iter().filter(|pair| pair.is_scored()).collect();
    let repos = clones.open_all(pairs.iter().map(|pair| pair.repo.as_str()))?;
    let replay = |pair| {
        replay(pair, &repos[pair.repo.as_str()], level)
            .map_err(|error| Error::new(format!("{} {:.10}: {error}", pair.repo, pair.fix), error.remedy))
    };
    let outcomes = pairs.into_par_iter().with_max_len(1).map(replay).collect::<Result<Vec<Outcome>>>()?;
    let mut text = String::new();
    for outcome @ Outcome { pair, origin, days, named, .. } in &outcomes {
        let verdict = match origin {
            None => "no origin".to_owned(),
            Some((origin, _)) if outcome.is_bulk_import() => format!("bulk import {:.10}", origin.commit.id),
            Some((origin, _)) if named.is_empty() => format!("missed at {:.10}", origin.commit.id),
            Some((origin, _)) => format!("named at {:.10}, {days} days earlier", origin.commit.id),
        };
        text += &format!("{verdict}: {} {:.10} {}\n", pair.repo, pair.fix, pair.function);
        text.extend(named.iter().map(|finding| format!("    {}\n", brief(finding))));
    }
    let scored = || outcomes.iter().filter(|outcome| !outcome.is_bulk_import());
    let named = Share::of(scored(), |outcome| !outcome.named.is_empty());
    let blocked =
        Share::of(scored(), |outcome| outcome.named.iter().any(|finding| finding.confidence == Confidence::High));
    let days = Quartiles::of(scored().filter(|outcome| !outcome.named.is_empty()).map(|outcome| outcome.days as f64));
    let (bulk, untraced) =
        (outcomes.len() - scored().count(), scored().filter(|outcome| outcome.origin.is_none()).count());
    text += &format!("\nAt {level} confidence and above\n  named    {named}\n  blocked  {blocked}\n");
    text.extend(
        days.iter().map(|days| {
            format!("  days before the fix: median {}, quartiles {} and {}\n", days.median, days.q1, days.q3)
        }),
    );
    text += &format!("Left out as bulk imports: {bulk}. With no origin, and counted as missed: {untraced}.\n");
    let describe = |it: &Outcome| {
        let findings: Value = it.named.iter().map(|each| finding(each, false)).collect();
        json!({"repo": it.pair.repo, "fix": it.pair.fix, "function": it.pair.function, "origin": it.origin.as_ref().map(|it| &it.1), "named": !it.named.is_empty(), "findings": findings})
    };
    let json = json!({
        "cases": outcomes.len(), "named": named.json(), "blocked": blocked.json(), "days_earlier": days, "bulk_imports": bulk, "no_origin": untraced,
        "results": outcomes.iter().map(describe).collect::<Value>(),
    });
    Ok(Scored { text, json, unanswered: outcomes.iter().flat_map(|outcome| outcome.unanswered.clone()).collect() })
}
