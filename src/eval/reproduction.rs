//! Reproduction: LIBRO's acc@n and wasted effort, on bug reports alone.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Share;
use crate::base::error::Result;
use crate::reproduce::{Outcome, Reproducer, RunResult, Settings, Sources};

const DEPTHS: [usize; 3] = [1, 3, 5];

#[derive(Deserialize)]
pub struct Case {
    report: String,
    pub library: String,
    text: String,
    /// A signal's name, or `internal assert`.
    outcome: String,
    /// The arguments at fault.
    #[serde(default)]
    subjects: Vec<String>,
}

pub struct Ranking {
    report: String,
    /// For each test that was shown, whether it reproduces the bug.
    hits: Vec<bool>,
    pub is_complete: bool,
}

impl Ranking {
    fn first(&self) -> Option<usize> {
        self.hits.iter().position(|hit| *hit)
    }

    /// The wrong tests that a reader of the first `depth` goes through before a right one.
    fn wasted(&self, depth: usize) -> usize {
        self.first().unwrap_or(self.hits.len()).min(depth)
    }
}

pub fn run(cases: &[&Case], settings: &Settings) -> Result<Vec<Ranking>> {
    let sources = Sources::new(settings.tree.clone());
    let reproducer = Reproducer::new(settings, &sources);
    let rank = |case: &&Case| {
        let (review, reproduction) = reproducer.of_report(&case.text)?;
        let is_alike = |RunResult { outcome, message }: &RunResult| match outcome {
            Outcome::InternalAssert => case.outcome == "internal assert",
            _ => *outcome == Outcome::Signal && message.starts_with(&case.outcome),
        };
        let is_at_fault = |subject: &String| case.subjects.is_empty() || case.subjects.contains(subject);
        let shown = reproduction.attempts.iter().filter(|attempt| attempt.shown.is_some());
        let hits =
            shown.map(|it| is_alike(&it.result) && it.candidate.subject.as_ref().is_none_or(is_at_fault)).collect();
        Ok(Ranking { report: case.report.clone(), hits, is_complete: !review.is_incomplete() })
    };
    cases.iter().map(rank).collect()
}

pub fn score(results: &[Ranking], listed: usize) -> (String, Value) {
    let reproduced = Share::of(results, |result| result.first().is_some());
    let mut text = format!("{} of the manifest's {listed} reports were run.\nreproduced {reproduced}\n", results.len());
    let cases = results
        .iter()
        .map(|it| json!({"report": it.report, "tests": it.hits.len(), "rank": it.first().map(|at| at + 1)}));
    let mut json = json!({"reproduced": reproduced.json(), "cases": cases.collect::<Value>()});
    for depth in DEPTHS {
        let accuracy = Share::of(results, |result| result.first().is_some_and(|at| at < depth));
        let wasted: usize = results.iter().map(|result| result.wasted(depth)).sum();
        text += &format!("acc@{depth}      {accuracy}   wasted effort@{depth} {wasted}\n");
        (json["acc"][depth.to_string()], json["wasted_effort"][depth.to_string()]) = (accuracy.json(), json!(wasted));
    }
    for result in results {
        let place =
            result.first().map_or("none is right".to_owned(), |at| format!("the first right one is number {}", at + 1));
        text += &format!("  {}: {} shown, {place}\n", crate::base::source::one_line(&result.report), result.hits.len());
    }
    (text, json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_measures_match_a_worked_case() {
        let rankings: [&[bool]; 4] = [&[true, false], &[false, false, true], &[false; 4], &[]];
        let (_, json) =
            score(&rankings.map(|hits| Ranking { report: String::new(), hits: hits.to_vec(), is_complete: true }), 4);
        assert_eq!(["1", "3", "5"].map(|depth| json["acc"][depth]["count"].clone()), [1, 2, 2]);
        assert_eq!(json["wasted_effort"], json!({"1": 2, "3": 5, "5": 6}));
    }
}
