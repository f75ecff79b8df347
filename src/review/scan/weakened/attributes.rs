//! Attributes of `REGISTER_OP` that lose their minimum or their list of allowed values.

use rustc_hash::FxHashMap;

use super::report::Report;
use crate::base::error::Result;
use crate::base::finding::Confidence;
use crate::base::source::{Span, is_word_char};
use crate::library::operators::tensorflow::{self, Attribute, Op};
use crate::program::Unit;
use crate::review::scan::dependents::{Kind, MAX_FILES};
use crate::review::scan::written::Text;

const OPENING: &str = "REGISTER_OP(";

pub fn review(report: &mut Report) -> Result<()> {
    if !report.old.file.text.contains(OPENING) {
        return Ok(());
    }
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
