//! Classifies a checker fix by the paper's taxonomy, and finds the bug reports that its message names.

use serde::Serialize;

use super::archive::{Archive, Place, changes};
use super::guards::{self, is_condition, is_guard};
use super::suspects::hashes;
use crate::base::error::Result;
use crate::base::finding::{Element, Violation};
use crate::syntax::statements::{Code, Pairs};

/// A condition belongs to the first element for which it contains one of the words.
const ELEMENTS: [(Element, &str); 11] = [
    (Element::DeviceVersion, "version capability cc_major"),
    (Element::DeviceAvailability, "available device_count"),
    (Element::DeviceType, "is_cuda is_cpu is_xpu device"),
    (Element::BackendType, "backend platform"),
    (Element::ExecutionMode, "eager tracer tracing"),
    (Element::TensorQuantization, "quantiz qscheme"),
    (Element::ComputationGraph, "graph jaxpr"),
    (Element::NullValue, "none nullptr null has_value defined("),
    (Element::TypeChecking, "dtype isinstance scalar_type type( ->type callable("),
    (Element::EdgeCase, "shape dim rank numel empty len( size"),
    (Element::BoundaryValue, "< >"),
];
const TYPE_TESTS: [&str; 4] = ["isinstance", "issubclass", "issubdtype", "dynamic_cast"];
const TRACKERS: [&str; 4] = ["CVE-", "GHSA-", "gh-", "b/"];

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Add,
    Extend,
    Update,
    Improve,
    Replace,
    Relocate,
    Remove,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    IfChecker,
    MacroChecker,
    TypeCheckingApi,
    AssertionStatement,
    CheckerApi,
}

#[derive(Clone, Copy, Serialize)]
pub struct Class {
    pub violation: Violation,
    pub element: Element,
    pub action: Action,
    pub condition: Condition,
}

/// The bug reports that a message names. The number of the commit's own pull request is left out.
pub fn references(message: &str) -> Vec<String> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let mut found = vec![];
    for (number, line) in message.lines().enumerate().filter(|(_, line)| !line.to_lowercase().contains("pull request"))
    {
        let line = line
            .trim_end()
            .rsplit_once(" (#")
            .filter(|(_, rest)| number == 0 && is_number(rest.trim_end_matches(')')))
            .map_or(line, |(line, _)| line);
        let line = if line.starts_with("PR #") { line.split_once(':').map_or("", |(_, rest)| rest) } else { line };
        for word in line
            .split(|c: char| c.is_whitespace() || "()[]<>,;".contains(c))
            .map(|word| word.trim_end_matches(['.', ':', '!']))
        {
            let linked = word.split_once("/issues/").and_then(|(address, rest)| {
                let (mut parts, number) =
                    (address.trim_end_matches("/-").rsplit('/'), rest.split(['#', '/', '?']).next()?);
                let (name, owner) = (parts.next()?, parts.next()?);
                is_number(number).then(|| format!("{owner}/{name}#{number}"))
            });
            let is_plain = word.split_once('#').is_some_and(|(repo, number)| {
                is_number(number) && [0, 1].contains(&repo.matches('/').count()) && !repo.contains(':')
            });
            let is_tracked = TRACKERS.iter().any(|tracker| {
                word.strip_prefix(tracker).is_some_and(|rest| is_number(&rest.replace('-', "")) || *tracker == "GHSA-")
            });
            found.extend(
                linked
                    .or((is_plain || is_tracked).then(|| word.to_owned()))
                    .filter(|reference| !found.contains(reference)),
            );
        }
    }
    found
}

fn condition(code: &Code, at: usize) -> Condition {
    match code.word(at, 0) {
        "assert" => Condition::AssertionStatement,
        _ if TYPE_TESTS.iter().any(|test| code.text(at).contains(test)) => Condition::TypeCheckingApi,
        "if" | "elif" | "else" | "raise" | "throw" | "return" => Condition::IfChecker,
        name if !name.contains(char::is_lowercase) => Condition::MacroChecker,
        _ => Condition::CheckerApi,
    }
}

/// What a fix did to the first check that it touched in a file.
pub fn classify(archive: &Archive, before: &Place, after: &Place) -> Result<Option<Class>> {
    let Some((old, new)) = archive.code(before.commit, &before.path)?.zip(archive.code(after.commit, &after.path)?)
    else {
        return Ok(None);
    };
    let edits = archive.edits(before, after)?;
    let edits = || changes(&edits);
    let removed: Vec<usize> = edits().flat_map(|edit| edit.old_range()).filter(|at| is_guard(&old, *at)).collect();
    let added: Vec<usize> = edits().flat_map(|edit| edit.new_range()).filter(|at| is_guard(&new, *at)).collect();
    let first = |code: &Code, all: &[usize]| all.iter().find(|at| is_condition(code, **at)).or(all.first()).copied();
    let Some((code, at)) = first(&new, &added).map(|at| (&new, at)).or(first(&old, &removed).map(|at| (&old, at)))
    else {
        return Ok(None);
    };
    let likeness = |other: &&usize| (1000.0 * Pairs::of(code, [at]).likeness(&Pairs::of(&old, [**other]))) as u32;
    let own = hashes(guards::condition(code, at));
    let action = match removed.iter().max_by_key(likeness) {
        _ if added.is_empty() => Action::Remove,
        None => Action::Add,
        Some(counterpart) if old.hashes[*counterpart] == code.hashes[at] => Action::Relocate,
        Some(counterpart) if !is_condition(code, at) || hashes(guards::condition(&old, *counterpart)) == own => {
            Action::Improve
        }
        Some(counterpart) if guards::condition(&old, *counterpart).iter().all(|token| own.contains(&token.hash)) => {
            Action::Extend
        }
        Some(counterpart) if old.word(*counterpart, 0) == code.word(at, 0) && likeness(&counterpart) >= 400 => {
            Action::Update
        }
        Some(_) if added.len() > removed.len() + 1 => Action::Add,
        Some(_) => Action::Replace,
    };
    let violation = match action {
        Action::Add => Violation::Missing,
        Action::Extend => Violation::Insufficient,
        Action::Improve => Violation::Misleading,
        Action::Remove => Violation::Unnecessary,
        Action::Update | Action::Replace | Action::Relocate => Violation::Improper,
    };
    let text: String =
        guards::condition(code, at).iter().map(|token| code.file.slice(token.span).to_lowercase()).collect();
    let by_words = ELEMENTS
        .iter()
        .find(|(_, words)| words.split(' ').any(|word| text.contains(word)))
        .map_or(Element::Other, |(element, _)| *element);
    let element = if action == Action::Improve { Element::ErrorMessage } else { by_words };
    Ok(Some(Class { violation, element, action, condition: condition(code, at) }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn bug_reports_are_told_from_pull_requests() {
        let message = "Reject zero, as #7 asks (#90)\n\nFixes https://x.invalid/o/r/issues/12#c-1, o/s#3 and b/44 (CVE-2022-1).\n\
            See https://x.invalid/o/r/pull/5, a/b/c#6, color #fff, #7.\nPull Request resolved: #91";
        assert_eq!(super::references(message), ["#7", "o/r#12", "o/s#3", "b/44", "CVE-2022-1"]);
    }
}
