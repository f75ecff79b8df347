//! The study of a range of commits. It is built as JSON, and the text, CSV and HTML are made from that.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{origin, printable_line};
use crate::history::{Quartiles, Study, days_between};

const TAXONOMY: [&str; 4] = ["violation", "element", "action", "condition"];
const TEMPLATE: &str = include_str!("page/study.hbs");
const STYLE: &str = include_str!("page/study.css");
/// Each band of lifetimes ends before this many days.
const LIFETIMES: [(&str, i64); 6] = [
    ("under a week", 7),
    ("a week to a month", 30),
    ("1 to 6 months", 183),
    ("6 to 12 months", 365),
    ("1 to 3 years", 1096),
    ("3 years or more", i64::MAX),
];
const TACTICS: &str = "A refactoring is \"root canal\" if its commit does nothing else, and \"floss\" if it comes along with other changes.";
/// Each column, and where it is found in a fix, a refactoring or a distance.
const COLUMNS: [(&str, &[&str]); 18] = [
    ("commit", &["/commit", "/refactoring"]),
    ("date", &["/date"]),
    ("subject", &["/subject"]),
    ("path", &["/paths", "/to/path", "/element/path"]),
    ("name", &["/to/name", "/element/name"]),
    ("from_path", &["/from/path"]),
    ("from_name", &["/from/name"]),
    ("type", &["/type"]),
    ("tactic", &["/tactic"]),
    ("violation", &["/violation"]),
    ("element", &["/element"]),
    ("action", &["/action"]),
    ("condition", &["/condition"]),
    ("references", &["/references"]),
    ("origin", &["/origin/commit", "/origin"]),
    ("lifetime_days", &["/lifetime_days"]),
    ("fix", &["/fix"]),
    ("changes", &["/changes"]),
];

fn rows(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => printable_line(text),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(" "),
        Value::Null | Value::Object(_) => String::new(),
        other => other.to_string(),
    }
}

fn grouped<'v>(list: &'v Value, key: &str) -> BTreeMap<String, Vec<&'v Value>> {
    let mut groups: BTreeMap<String, Vec<&Value>> = BTreeMap::new();
    rows(list).for_each(|row| groups.entry(plain(&row[key])).or_default().push(row));
    groups
}

/// How many rows have each value of `key`, the commonest first.
fn counts(list: &Value, key: &str) -> Value {
    let mut counts: Vec<(String, usize)> =
        grouped(list, key).into_iter().map(|(name, rows)| (name, rows.len())).collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.into_iter().collect()
}

pub fn json(study: &Study, repository: &str, subject: &str, commits: usize) -> Value {
    let fixes: Value = study.fixes.iter().map(|fix| {
        let (commit, origin) = (&fix.commit, fix.origin.as_ref());
        let mut row = json!({
            "commit": commit.id, "date": commit.date(), "subject": commit.subject(), "paths": fix.paths, "references": fix.references,
            "origin": origin.map(|origin| origin::describe(origin, commit)), "lifetime_days": origin.map(|it| days_between(&it.commit, commit)),
        });
        TAXONOMY.into_iter().for_each(|key| row[key] = json!(fix.class)[key].take());
        row
    }).collect();
    let refactorings: Value = study
        .commits
        .iter()
        .flat_map(|studied| {
            studied.refactorings.iter().map(|it| {
                json!({
                    "commit": studied.commit.id, "date": studied.commit.date(), "subject": studied.commit.subject(),
                    "type": it.kind, "tactic": studied.tactic, "from": it.from, "to": it.to, "elements": it.touched,
                })
            })
        })
        .collect();
    let distances = json!(study.distances);
    let quartiles = |rows: &mut dyn Iterator<Item = &Value>, key: &str| {
        json!(Quartiles::of(rows.filter_map(|row| row[key].as_f64())))
    };
    let by = |key| {
        grouped(&distances, key)
            .into_iter()
            .map(|(name, rows)| (name, quartiles(&mut rows.into_iter(), "changes")))
            .collect::<Value>()
    };
    let summary = json!({
        "repository": repository, "subject": subject, "commits": commits, "commits_studied": study.commits.len(),
        "fixes": study.fixes.len(), "fixes_with_reports": study.fixes.iter().filter(|fix| !fix.references.is_empty()).count(),
        "taxonomy": TAXONOMY.into_iter().map(|key| (key, counts(&fixes, key))).collect::<Value>(),
        "lifetime_days": quartiles(&mut rows(&fixes), "lifetime_days"),
        "refactorings": rows(&refactorings).count(), "by_type": counts(&refactorings, "type"), "by_tactic": counts(&refactorings, "tactic"),
        "distance": {"by_type": by("type"), "by_tactic": by("tactic")},
        "complete": study.is_complete, "notes": study.notes,
    });
    json!({"version": 1, "summary": summary, "fixes": fixes, "refactorings": refactorings, "distances": distances})
}

fn entries(map: &Value) -> impl Iterator<Item = (String, &Value)> {
    map.as_object().into_iter().flatten().map(|(name, value)| (name.replace('_', " "), value))
}

fn distance_groups(summary: &Value) -> impl Iterator<Item = (String, &Value)> {
    ["by_tactic", "by_type"].into_iter().flat_map(|key| entries(&summary["distance"][key]))
}

fn spread(quartiles: &Value) -> String {
    let [q1, median, q3] = ["q1", "median", "q3"].map(|key| quartiles[key].as_f64().unwrap_or(0.0));
    format!("median {median}, quartiles {q1} and {q3}, of {}", quartiles["count"])
}

fn headline(summary: &Value) -> String {
    let [subject, studied, fixes, linked, refactorings] =
        ["subject", "commits_studied", "fixes", "fixes_with_reports", "refactorings"].map(|key| plain(&summary[key]));
    format!(
        "Studied {subject} ({studied} with one parent). Checker fixes: {fixes}, of which {linked} name a bug report. Refactorings: {refactorings}."
    )
}

pub fn text(study: &Value) -> String {
    let (summary, mut lines) = (&study["summary"], vec![]);
    for fix in rows(&study["fixes"]) {
        let [commit, date, subject, references] =
            ["commit", "date", "subject", "references"].map(|key| plain(&fix[key]));
        let class = TAXONOMY.map(|key| plain(&fix[key]).replace('_', " ")).join(", ");
        let origin = fix["origin"]["commit"]
            .as_str()
            .map_or(String::new(), |id| format!("; {} days since {id:.10}", fix["lifetime_days"]));
        lines.push(format!(
            "{commit:.10} {date} {subject}\n           {class}{origin}{}{references}",
            if references.is_empty() { "" } else { "; " }
        ));
    }
    let listed = |title: &str, counts: &Value| {
        format!(
            "{title:12} {}",
            entries(counts).map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", ")
        )
    };
    lines.extend(
        entries(&summary["taxonomy"]).filter(|_| summary["fixes"] != 0).map(|(title, counts)| listed(&title, counts)),
    );
    lines.extend(
        summary["lifetime_days"]
            .is_object()
            .then(|| format!("{:12} {}", "days alive", spread(&summary["lifetime_days"]))),
    );
    lines.extend(
        [("refactoring", "by_type"), ("tactic", "by_tactic")]
            .into_iter()
            .filter(|_| summary["refactorings"] != 0)
            .map(|(title, key)| listed(title, &summary[key])),
    );
    lines.extend(
        distance_groups(summary)
            .map(|(name, quartiles)| format!("changes from {name} to a bug: {}", spread(quartiles))),
    );
    lines.extend(rows(&summary["notes"]).map(|note| format!("note: {}", plain(note))));
    lines.push(headline(summary));
    lines.join("\n") + "\n"
}

/// One table, whose first column says what each row is.
pub fn csv(study: &Value) -> String {
    let mut table = csv::Writer::from_writer(vec![]);
    let _ = table.write_record(["record"].into_iter().chain(COLUMNS.map(|(name, _)| name)));
    for (record, list) in [("fix", "fixes"), ("refactoring", "refactorings"), ("distance", "distances")] {
        for row in rows(&study[list]) {
            let cell = |(_, places): (&str, &[&str])| {
                let text = places.iter().find_map(|place| row.pointer(place)).map_or(String::new(), plain);
                // A spreadsheet would run it as a formula.
                if text.starts_with(['=', '+', '-', '@', '\t']) { format!("'{text}") } else { text }
            };
            let _ = table.write_record([record.to_owned()].into_iter().chain(COLUMNS.map(cell)));
        }
    }
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into_owned()
}

fn bars(title: &str, counts: Vec<(String, u64)>) -> Value {
    let most = counts.iter().map(|(_, count)| *count).max().unwrap_or(0).max(1);
    let bars: Value = counts
        .iter()
        .map(|(name, count)| json!({"name": name, "count": count, "width": 100.0 * *count as f64 / most as f64}))
        .collect();
    json!({"title": title, "bars": bars})
}

pub fn html(study: &Value) -> String {
    let summary = &study["summary"];
    let chart = |title: &str, counts: &Value| {
        bars(title, entries(counts).map(|(name, count)| (name, count.as_u64().unwrap_or(0))).collect())
    };
    let band = |fix: &Value| {
        LIFETIMES.iter().position(|(_, end)| fix["lifetime_days"].as_i64().is_some_and(|days| days < *end))
    };
    let lifetimes = LIFETIMES.iter().enumerate().map(|(at, (name, _))| {
        ((*name).to_owned(), rows(&study["fixes"]).filter(|fix| band(fix) == Some(at)).count() as u64)
    });
    let median = summary["lifetime_days"]["median"]
        .as_f64()
        .map_or(String::new(), |days| format!(": {days} days at the median"));
    let fixes = entries(&summary["taxonomy"])
        .map(|(title, counts)| chart(&format!("By {title}"), counts))
        .chain([bars(&format!("How long the bug lived{median}"), lifetimes.collect())]);
    let furthest = distance_groups(summary).filter_map(|(_, it)| it["max"].as_f64()).fold(1.0, f64::max);
    let boxed = |(name, it): (String, &Value)| {
        let [min, q1, median, q3, max] =
            ["min", "q1", "median", "q3", "max"].map(|key| 100.0 * it[key].as_f64().unwrap_or(0.0) / furthest);
        json!({"name": name, "says": spread(it), "min": min, "range": max - min, "q1": q1, "spread": q3 - q1, "median": median})
    };
    let table = |title: &str, list: &str, columns: &[(&str, &str)]| {
        let cell = |row: &Value, (name, place): &(&str, &str)| {
            let text = row.pointer(place).map_or(String::new(), plain);
            if ["commit", "origin", "fix", "refactoring"].contains(name) { format!("{text:.10}") } else { text }
        };
        let rows: Vec<Vec<String>> =
            rows(&study[list]).map(|row| columns.iter().map(|column| cell(row, column)).collect()).collect();
        json!({"title": title, "columns": columns.iter().map(|(name, _)| *name).collect::<Value>(), "rows": rows})
    };
    let data = json!({
        "style": STYLE, "repository": plain(&summary["repository"]), "headline": headline(summary), "notes": rows(&summary["notes"]).map(plain).collect::<Value>(),
        "sections": [
            {"title": "Checker fixes", "charts": fixes.collect::<Value>()},
            {"title": "Refactorings", "legend": TACTICS, "charts": [chart("By type", &summary["by_type"]), chart("By tactic", &summary["by_tactic"])]},
        ],
        "boxes": distance_groups(summary).map(boxed).collect::<Value>(), "furthest": furthest as u64,
        "tables": [
            table("Each fix", "fixes", &[("commit", "/commit"), ("date", "/date"), ("subject", "/subject"), ("reports", "/references"), ("violation", "/violation"),
                ("element", "/element"), ("action", "/action"), ("condition", "/condition"), ("origin", "/origin/commit"),
                ("its date", "/origin/date"), ("its subject", "/origin/subject"), ("days", "/lifetime_days")]),
            table("Each refactored element that got a bug", "distances", &[("element", "/element/name"), ("file", "/element/path"), ("type", "/type"), ("tactic", "/tactic"),
                ("refactoring", "/refactoring"), ("origin", "/origin"), ("fix", "/fix"), ("changes", "/changes")]),
            table("Each refactoring", "refactorings", &[("commit", "/commit"), ("type", "/type"), ("tactic", "/tactic"), ("from", "/from/name"), ("to", "/to/name"), ("file", "/to/path")]),
        ],
    });
    handlebars::Handlebars::new()
        .render_template(TEMPLATE, &data)
        .unwrap_or_else(|error| panic!("study.hbs is invalid: {error}"))
}
