//! One self-contained page, for triage. The template escapes every value.

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::{Report, printable, printable_line, takeaway, wording};
use crate::base::finding::{Finding, Location, Precedent, Related};
use crate::base::memo::Memo;
use crate::base::source::{Language, Span, shorten};
use crate::change::tree::parent;
use crate::policy::baseline;

const TEMPLATE: &str = include_str!("page/page.hbs");
const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = concat!("\"use strict\";\n", include_str!("page/takeaway.js"), include_str!("page/page.js"));
const CONTEXT_LINES: usize = 4;
const MAX_LINES: usize = 40;
const MAX_COLUMNS: usize = 240;
/// The functions of one operator differ by these.
const VARIANTS: [&str; 9] = ["cpu", "cuda", "mps", "xpu", "meta", "out", "kernel", "impl", "template"];

/// The functions of each file, by the file's address.
type Functions = Memo<usize, std::sync::Arc<[(Span, String)]>>;

fn address(at: &Location) -> usize {
    std::sync::Arc::as_ptr(&at.file).addr()
}

fn function_at(at: &Location, functions: &Functions) -> Option<String> {
    let language = Language::of(&at.file.path)?;
    let parse =
        || crate::syntax::parse(&at.file, language).functions.into_iter().map(|it| (it.span, it.full_name)).collect();
    let all = functions.get(address(at), parse);
    all.iter()
        .filter(|(span, _)| span.contains(at.span))
        .max_by_key(|(span, _)| span.start)
        .map(|(_, name)| name.clone())
}

/// A kernel's class, or a function's name without its backend.
fn operator(finding: &Finding) -> String {
    let name = finding.function.rsplit_once("::").map_or(&*finding.function, |(class, _)| class);
    let words = name.split('_').enumerate().filter(|(at, word)| *at == 0 || !VARIANTS.contains(word));
    words.map(|(_, word)| word).collect::<Vec<_>>().join("_")
}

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
    // Nothing is trimmed or cut, so that a patch which is copied from the page applies.
    text.lines().take(limit).map(|text| json!({"class": class(text), "text": printable_line(text)})).collect()
}

fn describe(report: &Report, index: usize, finding: &Finding, blocks: bool, functions: &Functions) -> Value {
    let place = |at: &Location| printable_line(&format!("{}:{}", at.file.path, at.line()));
    let related = |it: &Related| {
        let within = function_at(&it.at, functions).map_or(String::new(), |name| format!(" in {name}"));
        json!({"title": printable_line(&format!("{}{within}: {}", place(&it.at), it.note)), "lines": code(&it.at, 0)})
    };
    let cited = |it: &Precedent| json!({"title": format!("precedent: {}", printable_line(&wording::citation(it))), "lines": diff(&it.diff, MAX_LINES)});
    let patch = finding.fix.as_ref().zip(wording::patch_state(finding, report.applied.contains(&index))).map(
        |(fix, (name, state))| {
            let caveat = fix.caveat.as_deref().map_or(String::new(), |caveat| format!(" ({})", printable_line(caveat)));
            json!({"title": format!("{name}: {state}{caveat}"), "lines": diff(&fix.diff, usize::MAX), "is_patch": true})
        },
    );
    let test = wording::test(finding).map(|(name, test)| json!({"title": name, "lines": diff(test, usize::MAX)}));
    let own = json!({"title": place(&finding.at), "lines": code(&finding.at, CONTEXT_LINES)});
    let needs = finding.condition.iter().map(|condition| ("needs".to_owned(), printable_line(condition)));
    let origin = finding.commit.iter().map(|commit| (finding.status.to_string(), format!("commit {commit:.10}")));
    json!({
        "index": index, "fingerprint": finding.fingerprint(),
        "rule": finding.rule, "confidence": finding.confidence, "blocks": blocks, "status": finding.status,
        "violation": finding.violation, "element": finding.element, "symptom": finding.symptom,
        "folder": printable_line(parent(&finding.at.file.path)), "place": place(&finding.at), "function": printable_line(&finding.function),
        "headline": wording::headline(finding).split('`').collect::<Vec<_>>().chunks(2).map(|pair| json!({"text": pair[0], "code": pair.get(1)})).collect::<Value>(),
        "fields": needs.chain(wording::fields(finding)).chain(origin).map(|(name, text)| json!({"name": name, "text": text})).collect::<Value>(),
        "listings": std::iter::once(own).chain(finding.related.iter().map(related)).chain(test).chain(patch).chain(finding.precedents.iter().map(cited)).collect::<Value>(),
    })
}

pub fn render<'r>(report: &'r Report) -> String {
    let review = &report.review;
    let blocking: FxHashSet<usize> = report.open().filter(|(.., blocks)| *blocks).map(|(index, ..)| index).collect();
    let mut order: Vec<(usize, &Finding)> = review.findings.iter().enumerate().collect();
    order.sort_by_key(|(index, it)| std::cmp::Reverse((it.is_confirmed(), blocking.contains(index), it.confidence)));
    let (functions, mut places, mut groups) =
        (Functions::default(), FxHashMap::default(), Vec::<(String, Vec<Value>)>::new());
    for (index, finding) in order {
        let title = printable_line(&format!("{} · {}", operator(finding), finding.rule));
        // Confirmed findings have groups of their own, so that they all come first.
        let place = *places.entry((title.clone(), finding.is_confirmed())).or_insert(groups.len());
        groups.extend((place == groups.len()).then(|| (title, vec![])));
        groups[place].1.push(describe(report, index, finding, blocking.contains(&index), &functions));
    }
    let mut versions = FxHashMap::default();
    let to_take = |(index, finding): (usize, &'r Finding)| {
        let (mut data, next) = (takeaway::of_finding(finding), versions.len());
        match data["patch"].is_object() && !report.applied.contains(&index) {
            true => data["patch"]["version"] = json!(*versions.entry(&finding.at.file.text).or_insert(next)),
            false => data["patch"] = Value::Null,
        }
        data
    };
    let to_take = json!({
        "findings": review.findings.iter().enumerate().map(to_take).collect::<Value>(),
        "baseline": {"file": baseline::FILE, "version": baseline::FORMAT_VERSION, "accepted": review.accepted.entries()},
    });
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
        "groups": groups.into_iter().map(|(title, findings)| json!({"title": title, "findings": findings})).collect::<Value>(),
        // Without `<`, no text in it can end the element that holds it.
        "to_take": to_take.to_string().replace('<', "\\u003c"),
    });
    handlebars::Handlebars::new()
        .render_template(TEMPLATE, &data)
        .unwrap_or_else(|error| panic!("page.hbs is invalid: {error}"))
}
