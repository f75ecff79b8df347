//! Origins: is the first answer the commit that reading the history found?

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Clones, Share};
use crate::base::error::Result;
use crate::change::git::Repo;
use crate::history::{Archive, Tracer};

/// Each method's name, whether it is plain SZZ, and whether it is given only the case's function.
const METHODS: [(&str, bool, bool); 3] =
    [("origin", false, true), ("origin_of_whole_commit", false, false), ("plain_szz", true, true)];

#[derive(Deserialize)]
pub struct Case {
    set: String,
    repo: String,
    fix: String,
    path: String,
    before: (usize, usize),
    origin: String,
}

/// The first answer of each method.
fn answers(case: &Case, repo: &Repo) -> Result<Vec<Option<String>>> {
    let fix = repo.resolve(&case.fix)?;
    let answer = |(_, is_plain, is_narrowed): (&str, bool, bool)| {
        let concerns =
            |path: &str, line| !is_narrowed || path == case.path && (case.before.0..=case.before.1).contains(&line);
        let traced = Tracer::new(Archive::new(repo.reopen()?, fix, is_plain)).of_fix(fix, concerns)?;
        Ok(traced.origins.into_iter().next().map(|origin| origin.commit.id))
    };
    METHODS.into_iter().map(answer).collect()
}

pub fn run(cases: &[Case], clones: &Clones) -> Result<(String, Value)> {
    let repos = clones.open_all(cases.iter().map(|case| case.repo.as_str()))?;
    let results =
        cases.par_iter().with_max_len(1).map(|case| Ok((case, answers(case, &repos[case.repo.as_str()].repo)?)));
    let results = results.collect::<Result<Vec<_>>>()?;
    let is_right = |(case, answers): &(&Case, Vec<Option<String>>), at: usize| {
        answers[at].as_ref().is_some_and(|id| id.starts_with(&case.origin))
    };
    let wrong = results.iter().filter(|result| !is_right(result, 0));
    let mut text: String = wrong
        .map(|(case, answers)| {
            format!(
                "wrong: {} {:.10} is from {:.10}, not {:.10}\n",
                case.repo,
                case.fix,
                case.origin,
                answers[0].as_deref().unwrap_or("nowhere")
            )
        })
        .collect();
    let mut json = json!({"results": results.iter().map(|(case, answers)| json!({"fix": case.fix, "origin": case.origin, "answer": answers[0]})).collect::<Value>()});
    for set in cases.iter().map(|case| &case.set).collect::<BTreeSet<_>>() {
        text += &format!("\nRight at the first answer, in the {set} set\n");
        for (at, (method, ..)) in METHODS.iter().enumerate() {
            let share = Share::of(results.iter().filter(|(case, _)| case.set == *set), |result| is_right(result, at));
            text += &format!("  {:24} {share}\n", method.replace('_', " "));
            json["sets"][set][method] = share.json();
        }
    }
    Ok((text, json))
}
