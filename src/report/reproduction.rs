//! The tests that `reproduce` made, and its verdicts on findings.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Report, excerpt, plural, printable_line, probing, wording};
use crate::base::finding::{Trial, Verdict};
use crate::reproduce::{Attempt, Origin, Reproduction, abbreviate};

const VERDICTS: [Verdict; 4] = [Verdict::Confirmed, Verdict::Refuted, Verdict::Accepted, Verdict::OutOfReach];

fn trials(report: &Report, verdict: Verdict) -> impl Iterator<Item = &Trial> {
    report
        .review
        .findings
        .iter()
        .filter_map(|finding| finding.trial.as_ref())
        .filter(move |trial| trial.verdict == verdict)
}

fn count(report: &Report, reproduction: &Reproduction, verdict: Verdict) -> usize {
    trials(report, verdict).count() + if verdict == Verdict::OutOfReach { reproduction.missing.len() } else { 0 }
}

fn confirmed_operators(report: &Report) -> BTreeSet<&String> {
    trials(report, Verdict::Confirmed).filter_map(|trial| trial.operator.as_ref()).collect()
}

fn words(value: Value) -> String {
    value.as_str().unwrap_or("").replace('_', " ")
}

pub fn summary(report: &Report, reproduction: &Reproduction) -> String {
    if let Some(own) = &reproduction.probing {
        return probing::summary(own, report.review.findings.len());
    }
    let attempts = &reproduction.attempts;
    if reproduction.is_from_report {
        let mut outcomes = std::collections::BTreeMap::<String, usize>::new();
        attempts.iter().for_each(|attempt| *outcomes.entry(words(json!(attempt.result.outcome))).or_default() += 1);
        let outcomes: String = outcomes.iter().map(|(outcome, count)| format!("; {count} {outcome}")).collect();
        let result = match attempts.iter().filter(|attempt| attempt.shown.is_some()).count() {
            0 => "The report was not reproduced".to_owned(),
            count => format!("Reproduced by {}", plural(count, "test")),
        };
        return format!("Ran {}{outcomes}.\n{result}.\n", plural(attempts.len(), "candidate"));
    }
    let counts = VERDICTS.map(|verdict| format!("{} {}", count(report, reproduction, verdict), words(json!(verdict))));
    let tried = plural(report.review.findings.len() + reproduction.missing.len(), "finding");
    format!(
        "Tried {tried}: {}.\n{} failed a test.\n",
        counts.join(", "),
        plural(confirmed_operators(report).len(), "operator")
    )
}

/// The tests that reproduce a bug report. The test of a finding is shown with that finding instead.
pub fn tests(reproduction: &Reproduction) -> String {
    let describe = |attempt: &Attempt| {
        let (shown, test) = (attempt.shown.as_ref().filter(|_| reproduction.is_from_report)?, &attempt.candidate.test);
        let title = wording::labelled(&format!("test {}", shown.rank), attempt.candidate.origin == Origin::Model);
        let place = shown.place.as_ref().map_or(String::new(), |place| format!("; it fits {}", place.path));
        let fixed = if attempt.on_fixed.is_some() { "; it passes on the fixed build" } else { "" };
        let heading = format!(
            "{title}: {}; {} in this way{fixed}{place}",
            abbreviate(&attempt.result.message),
            shown.cluster_size
        );
        Some(format!(
            "{}\n{}\n",
            printable_line(&heading),
            excerpt::diff(&(test.import_lines() + &test.method()), usize::MAX)
        ))
    };
    reproduction
        .attempts
        .iter()
        .filter_map(describe)
        .chain(reproduction.probing.iter().map(probing::failures))
        .collect()
}

pub fn patch(reproduction: &Reproduction) -> String {
    let is_by_model =
        |it: &Attempt| it.candidate.origin == Origin::Model && it.shown.as_ref().is_some_and(|shown| shown.rank == 1);
    let label = if reproduction.attempts.iter().any(is_by_model) {
        "Some of these tests were written by a model.\n\n"
    } else {
        ""
    };
    format!("{label}{}", reproduction.patch)
}

pub fn add_json(json: &mut Value, report: &Report, reproduction: &Reproduction) {
    if let Some(own) = &reproduction.probing {
        return probing::add_json(json, own);
    }
    let common = |it: &Attempt| {
        let on_fixed = it.on_fixed.as_ref().map(|result| result.outcome);
        json!({"origin": it.candidate.origin, "source": it.candidate.label, "finding": it.finding, "outcome": it.result.outcome,
            "message": it.result.message, "fixed_outcome": on_fixed, "code": it.candidate.test.standalone()})
    };
    let test = |(rank, it): (usize, &Attempt)| {
        let (shown, mut test) = (it.shown.as_ref()?, common(it));
        (test["rank"], test["cluster_size"], test["control"]) =
            (json!(rank), json!(shown.cluster_size), json!(it.candidate.control));
        let place = shown.place.as_ref();
        (test["path"], test["class"], test["patch"]) =
            (json!(place.map(|it| &it.path)), json!(place.map(|it| &it.class)), json!(place.map(|it| &it.patch)));
        Some(test)
    };
    json["tests"] = (1..).zip(&reproduction.attempts).filter_map(test).collect();
    json["candidates"] = reproduction.attempts.iter().map(common).collect();
    for verdict in VERDICTS {
        json["summary"][verdict.to_string()] = json!(count(report, reproduction, verdict));
    }
    json["summary"]["confirmed_operators"] = json!(confirmed_operators(report));
}
