//! Attributes of `REGISTER_OP` that lose their minimum or their list of allowed values.

use rustc_hash::FxHashMap;

use super::report::Report;
use crate::base::error::Result;
use crate::base::finding::Confidence;
use crate::base::source::{Language, Span, is_word_char};
use crate::library::operators::tensorflow::{self, Attribute, Op};
use crate::program::Unit;
use crate::review::scan::dependents::{Kind, MAX_FILES};
use crate::review::scan::sides::{NEW, OLD};
use crate::review::scan::written::Text;

const OPENING: &str = "REGISTER_OP(";

pub fn review(report: &mut Report) -> Result<()> {
    if report.old.file.text.contains(OPENING) {
        declared(report)?;
    }
    if report.old.dialect.language == Language::Cpp && report.old.file.text.contains("Attr") {
        shared(report);
    }
    Ok(())
}

/// Several operators may take an attribute from one macro, constant or function, which no declaration shows.
fn shared(report: &mut Report) {
    let (units, none) = ([report.old, report.new], Op::default());
    let mut known: Vec<String> = report.candidates.iter().flat_map(|it| it.finding.subjects.clone()).collect();
    let chains = units.map(|unit| declarations(&unit.file.text));
    for hunk in &report.file.edits.hunks {
        let [before, after] = [OLD, NEW].map(|side| written_in(units[side], hunk[side], &chains[side]));
        for (place, attribute) in &after {
            let mut namesakes = before.iter().filter(|(_, it)| it.name == attribute.name);
            let (Some((was, original)), None) = (namesakes.next(), namesakes.next()) else { continue };
            let lost = loss((&none, original), (&none, attribute)).filter(|_| !known.contains(&attribute.name));
            if let Some(loss) = lost {
                let (what, confidence) =
                    (format!("the attribute `{}` {loss}", attribute.name), report.unless_feature(*place));
                report.add((&attribute.name, *place), [*was, *place], what, confidence);
                known.push(attribute.name.clone());
            }
        }
    }
}

/// From each `REGISTER_OP` to the end of its chain of calls, or to the body of its shape function.
fn declarations(text: &str) -> Vec<Span> {
    let end = |start: usize| text[start..].find(';').map_or(text.len(), |length| start + length);
    text.match_indices(OPENING).map(|(start, _)| Span::new(start, end(start))).collect()
}

/// The strings in `lines` that read as an attribute, outside the `declared` operators.
fn written_in(unit: &Unit, lines: Span, declared: &[Span]) -> Vec<(Span, Attribute)> {
    let quotes: Vec<usize> = unit.file.slice(lines).match_indices('"').map(|(at, _)| lines.start + at).collect();
    let is_outside = |pair: &&[usize]| {
        declared.get(declared.partition_point(|it| it.end < pair[0])).is_none_or(|it| pair[0] < it.start)
    };
    let attribute = |pair: &[usize]| {
        let attribute = Attribute::parse(&unit.file.text[pair[0] + 1..pair[1]])?;
        let is_type =
            attribute.ty.starts_with('{') || attribute.ty.chars().all(is_word_char) && !attribute.ty.is_empty();
        (is_type && attribute.name.chars().all(is_word_char)).then_some((Span::new(pair[0], pair[1] + 1), attribute))
    };
    quotes.chunks_exact(2).filter(is_outside).filter_map(attribute).collect()
}

fn declared(report: &mut Report) -> Result<()> {
    let [before, after] = [report.old, report.new].map(|unit| {
        tensorflow::ops(&with_macros_as_code(&unit.file.text), |name| tensorflow::string_named(&unit.file.text, name))
    });
    let mut originals: FxHashMap<&str, Vec<&Op>> = FxHashMap::default();
    before.iter().rev().for_each(|old| originals.entry(&old.name).or_default().push(old));
    for new in &after {
        let Some(old) = originals.get_mut(new.name.as_str()).and_then(Vec::pop) else { continue };
        for attribute in &new.attributes {
            let Some(original) = old.attributes.iter().find(|it| it.name == attribute.name) else { continue };
            let Some(loss) = loss((old, original), (new, attribute)) else { continue };
            let places = [report.old, report.new].map(|unit| place(unit, &new.name, &attribute.name));
            let what = format!("the attribute `{}` of `{}` {loss}", attribute.name, new.name);
            let is_checked = is_checked_by_kernels(report, &new.name, &attribute.name)?;
            let confidence = if is_checked { Confidence::Medium } else { report.unless_feature(places[1]) };
            let finding = &mut report.add((&new.name, places[1]), places, what.clone(), confidence).finding;
            finding.subjects = vec![attribute.name.clone()];
            finding.notes.extend(is_checked.then(|| "its kernels have a check of their own".to_owned()));
            report.follow(&new.name, Kind::Operator, places[1], what);
        }
    }
    Ok(())
}

/// A declaration in a macro names its operator by a parameter, which is quoted here to stand for the name.
fn with_macros_as_code(text: &str) -> String {
    let quoted = |piece: &str| match piece.split_once(')') {
        Some((name, rest)) if name.chars().all(is_word_char) => format!("\"{name}\"){rest}"),
        _ => piece.to_owned(),
    };
    text.split(OPENING).map(quoted).collect::<Vec<_>>().join(OPENING).replace("\\\n", "\n")
}

fn loss((old, original): (&Op, &Attribute), (new, attribute): (&Op, &Attribute)) -> Option<String> {
    let is_limited = |it: &Attribute| it.ty.starts_with('{') || it.ty.ends_with("type") && it.ty != "type";
    match (old.minimum(original), new.minimum(attribute)) {
        (Some(least), None) => Some(format!("loses its `>= {least}`")),
        (Some(from), Some(to)) if to < from => Some(format!("has its minimum lowered from {from} to {to}")),
        _ => (is_limited(original) && !is_limited(attribute)).then(|| "loses its list of allowed values".to_owned()),
    }
}

/// The string that declares the attribute, or else the operator's name.
fn place(unit: &Unit, operator: &str, attribute: &str) -> Span {
    let text = &unit.file.text;
    let declaration = text.find(&format!("(\"{operator}\")")).map_or(0, |at| at + 1);
    let is_declared = |at: &usize| text[at + 1 + attribute.len()..].trim_start().starts_with(':');
    let quoted = format!("\"{attribute}");
    let start = text[declaration..]
        .match_indices(&quoted)
        .map(|(at, _)| declaration + at)
        .find(is_declared)
        .unwrap_or(declaration);
    Span::new(start, text.get(start + 1..).and_then(|rest| rest.find('"')).map_or(start, |length| start + length + 2))
}

/// Whether the operator has kernels, and the file of each has a check that names the attribute.
fn is_checked_by_kernels(report: &Report, operator: &str, attribute: &str) -> Result<bool> {
    let after = &report.scan.after;
    let mut paths = after.kernels_of(report.new, operator)?.paths;
    paths.extend(report.new.file.text.contains(&format!("Name(\"{operator}\"")).then(|| report.new.file.path.clone()));
    let checks_it = |path: &String| {
        let Ok(Some(unit)) = after.unit(path) else { return false };
        let text = Text::of(&unit);
        text.checks()
            .iter()
            .any(|check| text.subjects(check).iter().any(|name| name.trim_end_matches('_') == attribute))
    };
    Ok(!paths.is_empty() && paths.iter().take(MAX_FILES).all(checks_it))
}
