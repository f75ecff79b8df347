//! The results as tables, and as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::data::{Change, LIBRARIES};
use super::detectors::Answers;
use super::metrics::{Scores, by_commit};
use super::published;
use super::repair::{Attempt, Verdict};
use super::results::Results;
use crate::report::{plural, printable_line};

const COLUMNS: [&str; 3] = [LIBRARIES[0], LIBRARIES[1], "average"];
const REASONS_SHOWN: usize = 3;

fn buggy(changes: &[Change]) -> usize {
    changes.iter().filter(|change| change.is_buggy).count()
}

fn commits(changes: &[Change]) -> usize {
    by_commit(changes.iter().enumerate()).len()
}

fn count(attempts: &[Attempt], verdict: Verdict) -> usize {
    attempts.iter().filter(|attempt| attempt.verdict == verdict).count()
}

/// The patches shown to be right, and all patches.
fn right_of_made(attempts: &[Attempt]) -> (usize, usize) {
    let right = count(attempts, Verdict::Equal) + count(attempts, Verdict::SameCondition);
    (right, right + count(attempts, Verdict::NeedsReading))
}

fn flagged<'c>(changes: &'c [Change], answers: &Answers) -> Vec<&'c Change> {
    changes
        .iter()
        .zip(&answers.0[0])
        .filter(|(_, answer)| matches!(answer, Ok(true)))
        .map(|(change, _)| change)
        .collect()
}

fn row(name: &str, scores: &Scores) -> String {
    let cells = scores.iter().map(|score| format!("  {:5.1} {:5.1} {:5.1}", score.precision, score.recall, score.f1));
    format!("{name:17}{}", cells.collect::<String>())
}

fn detection_table(results: &Results, text: &mut String) -> std::fmt::Result {
    let changes = &results.sets.test;
    let (buggy, commits) = (buggy(changes), commits(changes));
    writeln!(text, "Detection: {buggy} buggy and {} clean changes, from {commits} commits", changes.len() - buggy)?;
    writeln!(text, "\"Buggy\" marks a commit that fixes a bug, so this measures recognising a fix, and not a gate.\n")?;
    writeln!(text, "{:17}  {:>17}  {:>17}  {:>17}", "", "PyTorch", "TensorFlow", "Average")?;
    writeln!(text, "{:17}{}  F1, 95% by commit", "", "      P     R    F1".repeat(3))?;
    for detection in &results.detections {
        let [low, high] = detection.intervals.map(|end| end[2].f1);
        let (runs, unanswered) = (detection.answers.0.len(), detection.answers.failures().count());
        write!(text, "{}  {low:.1} to {high:.1}", row(&detection.detector.name(), &detection.scores))?;
        let detail = format!("; {}, {unanswered} unanswered", plural(runs, "run"));
        writeln!(text, "{}", if detection.detector.needs_model() { &detail } else { "" })?;
    }
    for (name, scores) in &published::DETECTION {
        writeln!(text, "{}  Table XI", row(&format!("paper: {name}"), scores))?;
    }
    writeln!(text)
}

fn repair_table(results: &Results, text: &mut String) -> std::fmt::Result {
    let flagged = plural(results.repairs[0].1.len(), "change");
    writeln!(
        text,
        "Repair: the code before the {flagged} that {} flagged, against the developer's patch\n",
        results.repair_flagged_by.name()
    )?;
    writeln!(
        text,
        "{:17}{:>10}{}",
        "",
        "right",
        Verdict::ALL.map(|verdict| format!("  {}", verdict.label())).concat()
    )?;
    for (name, attempts) in &results.repairs {
        let (right, made) = right_of_made(attempts);
        let cells = Verdict::ALL.map(|verdict| format!("  {:>1$}", count(attempts, verdict), verdict.label().len()));
        writeln!(text, "{name:17}{:>10}{}", format!("{right} of {made}"), cells.concat())?;
    }
    for (name, right, made) in published::REPAIR {
        writeln!(text, "{name:17}{:>10}  Table XII, judged by reading", format!("{right} of {made}"))?;
    }
    writeln!(text, "\nA patch that needs reading may be right too; --page writes them side by side.\n")
}

fn jax_table(results: &Results, text: &mut String) -> std::fmt::Result {
    let changes = &results.sets.jax;
    writeln!(text, "JAX: {} changes from {} commits, which have no labels\n", changes.len(), commits(changes))?;
    writeln!(text, "{:17}flagged  in commits", "")?;
    for (name, answers) in &results.jax {
        let flagged = flagged(changes, answers);
        let commits = flagged.iter().map(|change| &change.commit).collect::<BTreeSet<_>>().len();
        let remark = match answers.failures().count() {
            0 if name == "analysis" => "  a finding that the hunk brings in".to_owned(),
            0 => String::new(),
            unanswered => format!("  {unanswered} unanswered"),
        };
        writeln!(text, "{name:17}{:7}  {commits:10}{remark}", flagged.len())?;
    }
    writeln!(
        text,
        "{:17}{:7}  {:10}  Table XIII; its authors confirmed {}\n",
        "paper",
        published::JAX_FLAGGED,
        "",
        published::JAX_CONFIRMED
    )
}

/// The commonest reasons for no answer, with their counts.
fn reasons<'r>(results: &'r Results) -> Vec<(&'r str, usize)> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    results.failures().for_each(|why| *counts.entry(why).or_default() += 1);
    let mut reasons: Vec<_> = counts.into_iter().collect();
    reasons.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    reasons.into_iter().take(REASONS_SHOWN).collect()
}

pub fn text(results: &Results) -> String {
    let mut text = String::new();
    type Table = fn(&Results, &mut String) -> std::fmt::Result;
    let tables: [(usize, Table); 3] = [
        (results.detections.len(), detection_table),
        (results.repairs.len(), repair_table),
        (results.jax.len(), jax_table),
    ];
    for (_, table) in tables.into_iter().filter(|(rows, _)| *rows > 0) {
        let _ = table(results, &mut text);
    }
    let mut lines: Vec<String> = results.notes.iter().map(|note| format!("note: {note}")).collect();
    lines.extend(reasons(results).into_iter().map(|(why, count)| format!("unanswered ({count}): {why}")));
    lines.extend(results.model.iter().zip(results.usage).map(|(model, usage)| format!("Model: {model}. {usage}")));
    lines.extend(
        (!results.is_complete())
            .then(|| "The evaluation is INCOMPLETE. A question with no answer counts as a no.".to_owned()),
    );
    text.extend(lines.iter().map(|line| printable_line(line) + "\n"));
    text.trim_end().to_owned() + "\n"
}

fn by_column(entry: impl Fn(usize) -> Value) -> Value {
    COLUMNS.iter().enumerate().map(|(at, name)| (name.to_string(), entry(at))).collect::<Map<_, _>>().into()
}

fn place(change: &Change) -> Value {
    json!({"library": change.library, "commit": change.commit, "path": change.path, "hunk": change.hunk.lines().next()})
}

fn repair_json(attempts: &[Attempt]) -> Value {
    let (right, made) = right_of_made(attempts);
    let mut json = json!({"flagged": attempts.len(), "patches": made, "right": right});
    Verdict::ALL.iter().for_each(|verdict| json[verdict.label().replace(' ', "_")] = count(attempts, *verdict).into());
    let entry = |attempt: &Attempt| {
        let patched = attempt.patched.as_ref().ok();
        json!({"change": place(attempt.change), "buggy": attempt.change.is_buggy, "verdict": attempt.verdict, "root_cause": attempt.root_cause, "patched": patched})
    };
    json["results"] = attempts.iter().map(entry).collect();
    json
}

pub fn json(results: &Results) -> Value {
    let (test, jax) = (&results.sets.test, &results.sets.jax);
    let mut json = json!({
        "buggy": buggy(test), "clean": test.len() - buggy(test), "commits": commits(test),
        "messages": results.with_messages, "model": results.model, "detectors": {}, "paper": {},
    });
    for detection in &results.detections {
        let mut entry = by_column(|at| {
            let mut cell = json!(detection.scores[at].rounded());
            cell["interval"] =
                json!({"low": detection.intervals[0][at].rounded(), "high": detection.intervals[1][at].rounded()});
            cell
        });
        (entry["runs"], entry["unanswered"]) =
            (detection.answers.0.len().into(), detection.answers.failures().count().into());
        json["detectors"][detection.detector.name()] = entry;
    }
    published::DETECTION.iter().for_each(|(name, scores)| json["paper"][name] = by_column(|at| json!(scores[at])));
    if !results.detections.is_empty() {
        let entry = |(at, change): (usize, &Change)| {
            let answers =
                |answers: &Answers| answers.0.iter().map(|run| json!(run[at].as_ref().ok())).collect::<Value>();
            let answers: Map<_, _> = results
                .detections
                .iter()
                .map(|detection| (detection.detector.name(), answers(&detection.answers)))
                .collect();
            json!({"change": place(change), "buggy": change.is_buggy, "answers": answers})
        };
        json["results"] = test.iter().enumerate().map(entry).collect();
    }
    if !results.repairs.is_empty() {
        json["repair"] = json!({"flagged_by": results.repair_flagged_by.name()});
        results.repairs.iter().for_each(|(name, attempts)| json["repair"][name] = repair_json(attempts));
        published::REPAIR.iter().for_each(|(name, right, made)| {
            json["repair"]["published"][name] = json!({"right": right, "patches": made})
        });
    }
    if !results.jax.is_empty() {
        let paper = json!({"flagged": published::JAX_FLAGGED, "confirmed": published::JAX_CONFIRMED});
        json["jax"] = json!({"commits": commits(jax), "changes": jax.len(), "paper": paper});
        for (name, answers) in &results.jax {
            let flagged: Vec<Value> = flagged(jax, answers).into_iter().map(place).collect();
            json["jax"]["detectors"][name] =
                json!({"flagged": flagged.len(), "unanswered": answers.failures().count(), "results": flagged});
        }
    }
    json["unanswered"] =
        reasons(results).into_iter().map(|(why, count)| json!({"reason": why, "count": count})).collect();
    (json["model_usage"], json["notes"], json["complete"]) =
        (json!(results.usage), json!(results.notes), results.is_complete().into());
    json
}
