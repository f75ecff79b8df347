//! Reads a step that is pasted as code.

use std::sync::LazyLock;

use regex::Regex;

use super::scope::{Reading, Scope};
use super::words::{pattern, terms};
use crate::base::source::mentions;
use crate::intake::model::Proposal;
use crate::intake::script::{Effect, renamed};
use crate::reproduce::tidied;
use crate::syntax::parse_statements;

/// One step for each statement. Imports and definitions go with the statement after them.
pub fn as_code(text: &str) -> Option<Vec<Proposal>> {
    static FENCED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?ms)^```\w*\n(.*?)^```"));
    let fenced: String = FENCED.captures_iter(text).map(|block| block[1].to_owned()).collect();
    let code = tidied(if fenced.is_empty() { text.trim_matches('`') } else { &fenced });
    // Much prose, such as "x is empty", is valid Python too.
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^\s*(?:import |from \S+ import |[\w.,\[\]:\- ]+[-+*/]?=[^=]|[\w.]+\(|(?:with|for|def|class) .*:$)",
        )
    });
    let statements = parse_statements(&code).filter(|_| CODE.is_match(&code))?;
    let ends = statements.iter().map(|statement| statement.span.end).take(statements.len().saturating_sub(1));
    let bounds: Vec<usize> = [0].into_iter().chain(ends).chain([code.len()]).collect();
    let pieces = bounds
        .windows(2)
        .filter_map(|pair| code.get(pair[0]..pair[1]))
        .map(|piece| piece.trim_start_matches([';', ' ']).trim());
    Some(pieces.map(|piece| Proposal { text: piece.to_owned(), code: piece.to_owned() }).collect())
}

/// A tensor that was described in words has a name of our choosing, and the reporter's code may use another.
pub fn with_known_names(scope: &Scope, mut steps: Vec<Proposal>) -> Reading {
    let whole = steps.iter().map(|step| step.code.as_str()).collect::<Vec<_>>().join("\n");
    let Effect { missing, mut inputs, calls, .. } = scope.state.clone().run(&whole).unwrap_or_default();
    let (mut pairs, mut unknown) = (vec![], vec![]);
    for name in missing {
        let is_it = |own: &&String| {
            let is_described = |term: &String| {
                terms(&name).iter().any(|said| said == term || said.len() > 2 && term.starts_with(said))
            };
            let is_word = scope.descriptions.iter().any(|(it, text)| it == *own && mentions(text, &name));
            let mut letters = own.chars();
            let is_short_form = name.len() > 2
                && own.get(..1) == name.get(..1)
                && name.chars().all(|letter| letters.any(|it| it == letter));
            !inputs.contains(own) && (is_word || is_short_form || scope.terms_of(own).iter().any(is_described))
        };
        let described = || scope.descriptions.iter().map(|(own, _)| own);
        let is_plain = |own: &&String| scope.state.get(own).is_some_and(|value| !value.has_tensor());
        match described().filter(|own| scope.free.contains(own) || is_plain(own)).find(is_it) {
            Some(own) => {
                pairs.push((name, own));
                inputs.push(own.clone());
            }
            None => unknown.push(name),
        }
    }
    // The last call uses all that was made, so as many unknown names as unused values are those values.
    let is_last =
        scope.subject.zip(calls.last()).is_some_and(|(it, call)| scope.model.is_call_of(&call.callee, it.operator));
    let unused =
        scope.free.iter().filter(|own| !inputs.contains(own) && scope.descriptions.iter().any(|(it, _)| it == *own));
    if is_last && unused.clone().count() == unknown.len() {
        pairs.extend(unknown.into_iter().zip(unused));
    }
    for (name, own) in &pairs {
        steps.iter_mut().for_each(|step| step.code = renamed(&step.code, name, own));
    }
    Reading::Steps { steps, assumed: pairs.iter().map(|(name, own)| format!("{name}={own}")).collect(), doubt: None }
}
