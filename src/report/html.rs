//! One self-contained page, for triage. The template escapes every value.

use serde_json::{Value, json};

use super::{Report, printable, printable_line, wording};
use crate::base::finding::{Finding, Location, Precedent, Related};
use crate::base::source::{Span, shorten};
use crate::change::tree::parent;

const TEMPLATE: &str = include_str!("page/page.hbs");
const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = include_str!("page/page.js");
const CONTEXT_LINES: usize = 4;
const MAX_LINES: usize = 40;
const MAX_COLUMNS: usize = 240;

fn line(number: Option<usize>, class: &str, text: &str) -> Value {
    json!({"number": number, "class": class, "text": shorten(&printable_line(text.trim_end()), MAX_COLUMNS)})
}

fn code(at: &Location, context: usize) -> Value {
    let (file, own) = (&at.file, at.file.whole_lines(at.span));
    let widen =
        |span: Span, _| file.whole_lines(Span::new(span.start.saturating_sub(1), (span.end + 1).min(file.text.len())));
    let class = |start| if (own.start..own.end).contains(&start) { "hit" } else { "" };
    file.lines((0..context).fold(own, widen))
        .take(MAX_LINES)
        .map(|(start, text)| line(Some(file.line(start)), class(start), text))
        .collect()
}

fn diff(text: &str, limit: usize) -> Value {
    let class = |text: &str| match text.chars().next() {
        Some('+') => "added",
        Some('-') => "removed",
        _ => "",
    };
    text.lines().take(limit).map(|text| line(None, class(text), text)).collect()
}

fn describe(report: &Report, index: usize, finding: &Finding, blocks: bool) -> Value {
    let place = |at: &Location| printable_line(&format!("{}:{}", at.file.path, at.line()));
    let related = |it: &Related| json!({"title": format!("{}: {}", place(&it.at), printable_line(&it.note)), "lines": code(&it.at, 0)});
    let cited = |it: &Precedent| json!({"title": format!("precedent: {}", printable_line(&wording::citation(it))), "lines": diff(&it.diff, MAX_LINES)});
    let patch = finding.fix.as_ref().zip(wording::patch_state(finding, report.applied.contains(&index))).map(|(fix, (name, state))| {
        let caveat = fix.caveat.as_deref().map_or(String::new(), |caveat| format!(" ({})", printable_line(caveat)));
        json!({"title": format!("{name}: {state}{caveat}"), "lines": diff(fix.diff.splitn(3, '\n').last().unwrap_or(""), usize::MAX)})
    });
    let test = wording::test(finding).map(|(name, test)| json!({"title": name, "lines": diff(test, usize::MAX)}));
    let own = json!({"title": place(&finding.at), "lines": code(&finding.at, CONTEXT_LINES)});
    let needs = finding.condition.iter().map(|condition| ("needs".to_owned(), printable_line(condition)));
    let origin = finding.commit.iter().map(|commit| (finding.status.to_string(), format!("commit {commit:.10}")));
    json!({
        "rule": finding.rule, "confidence": finding.confidence, "blocks": blocks, "status": finding.status,
        "violation": finding.violation, "element": finding.element, "symptom": finding.symptom,
        "folder": printable_line(parent(&finding.at.file.path)), "place": place(&finding.at), "function": printable_line(&finding.function),
        "headline": wording::headline(finding).split('`').collect::<Vec<_>>().chunks(2).map(|pair| json!({"text": pair[0], "code": pair.get(1)})).collect::<Value>(),
        "fields": needs.chain(wording::fields(finding)).chain(origin).map(|(name, text)| json!({"name": name, "text": text})).collect::<Value>(),
        "listings": std::iter::once(own).chain(finding.related.iter().map(related)).chain(test).chain(patch).chain(finding.precedents.iter().map(cited)).collect::<Value>(),
    })
}

pub fn render(report: &Report) -> String {
    let review = &report.review;
    let blocking: rustc_hash::FxHashSet<usize> =
        report.open().filter(|(.., blocks)| *blocks).map(|(index, ..)| index).collect();
    let mut order: Vec<(usize, &Finding)> = review.findings.iter().enumerate().collect();
    order.sort_by_key(|(index, finding)| std::cmp::Reverse((blocking.contains(index), finding.confidence)));
    let skipped = |incomplete: bool| {
        let own = review.skipped.iter().filter(move |it| it.incomplete == incomplete);
        own.map(|it| {
            printable_line(&format!(
                "{}{}: {}",
                it.path,
                it.line.map_or(String::new(), |line| format!(":{line}")),
                it.reason
            ))
        })
        .collect::<Vec<_>>()
    };
    let suppressed = review
        .suppressed
        .iter()
        .map(|it| printable_line(&format!("{}:{}: {}: {}", it.path, it.line, it.rule, it.reason)));
    let data = json!({
        "style": STYLE, "script": SCRIPT,
        "outcome": wording::outcome(report), "verdict": printable(&report.verdict()),
        "lists": [
            {"title": "Not reviewed", "open": true, "items": skipped(true)},
            {"title": "Notes", "open": true, "items": review.notes.iter().map(|note| printable_line(note)).collect::<Value>()},
            {"title": "Suppressed by comments", "open": false, "items": suppressed.collect::<Value>()},
            {"title": "Reviewed in part", "open": false, "items": skipped(false)},
        ],
        "findings": order.into_iter().map(|(index, finding)| describe(report, index, finding, blocking.contains(&index))).collect::<Value>(),
    });
    handlebars::Handlebars::new()
        .render_template(TEMPLATE, &data)
        .unwrap_or_else(|error| panic!("page.hbs is invalid: {error}"))
}
