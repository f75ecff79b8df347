//! Turns one step, in words or in code, into code.

use std::sync::LazyLock;

use regex::Regex;

use super::axes::with_axes_joined;
use super::call::{CALLING, Callee, named_callee, read_call};
use super::description::says_contents;
use super::doubt::doubt_about_value;
use super::lexicon::Name;
use super::pasted::{as_code, with_known_names};
use super::phrase::{Token, has, tokens};
use super::scope::{GENERIC, Reading, Scope};
use super::statement::{repeated_change, value};
use super::words::{is_common, pattern, terms};
use crate::intake::model::Subject;

pub fn read_step(scope: &Scope, text: &str) -> Reading {
    if let Some(steps) = as_code(text) {
        return with_known_names(scope, steps);
    }
    static BROKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)\A\s*(?:\w+ *= *[\w.]+\(|(?:torch|tf|F|nn|jax|jnp|np)\.[\w.]+\([^)]*$)|^```"));
    if BROKEN.is_match(text) {
        return Reading::Unclear(
            "That looks like Python, but it has a syntax error. Please check its brackets and its indentation."
                .to_owned(),
        );
    }
    static DENIAL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(?:\w+ )?(?:did ?n[o']?t|never|do ?n[o']?t)\b[^,;]*$"));
    if DENIAL.is_match(text) {
        return Reading::Unclear("Then I have added nothing. Tell me only what you did.".to_owned());
    }
    static AND: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i),? and (appl(?:y|ied)|call(?:ed)?|run|ran|pass(?:ed)?|fe?ed) "));
    let parted = AND.replace_all(text, ", then $1 ");
    static THEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\n+\s*(?:\d+[.)] |- )?|[,.;]? (?:and )?then,? "));
    let parts: Vec<&str> = THEN.split(&parted).filter(|part| !part.trim().is_empty()).collect();
    // "Then" also stands within a step, as in "with x and then y", so each part must be a step by itself.
    let goes_on_a_list = |part: &[Token]| part.first().is_some_and(|it| it.value().is_some()) && !says_contents(part);
    (parts.len() > 1 && !parts[1..].iter().any(|part| goes_on_a_list(&tokens(part))))
        .then(|| read_each(scope.clone(), &parts))
        .flatten()
        .unwrap_or_else(|| read_words(scope, text, true))
}

fn read_each(mut scope: Scope, parts: &[&str]) -> Option<Reading> {
    let (mut all, mut all_assumed, mut first_doubt, mut has_call) = (vec![], vec![], None, false);
    for part in parts {
        let Reading::Steps { steps, assumed, doubt } = read_words(&scope, part, false) else { return None };
        for step in &steps {
            let effect = scope.state.run(&step.code).filter(|_| !has_call)?;
            scope.previous = step.code.clone();
            has_call = effect.targets.is_empty();
            scope.free.retain(|name| !effect.inputs.contains(name));
            scope.free.extend(effect.targets.clone());
            scope.descriptions.extend(effect.targets.into_iter().map(|name| (name, step.text.clone())));
        }
        all.extend(steps);
        all_assumed.extend(assumed);
        first_doubt = first_doubt.or(doubt);
    }
    Some(Reading::Steps { steps: all, assumed: all_assumed, doubt: first_doubt })
}

/// With `guesses`, a sentence that only speaks of calling is taken to call the report's operator.
fn read_words(scope: &Scope, text: &str, guesses: bool) -> Reading {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(?:^(?:\w+ ){0,2}|\b(?:I|we|by) )import(?:ed|ing)? ([\w.]*\w(?: as \w+)?)"));
    if let Some(found) = IMPORT.captures(text).filter(|found| !is_common(&found[1])) {
        return Reading::step(text, format!("import {}", &found[1]), vec![], None);
    }
    let tokens = tokens(text);
    let joined = with_axes_joined(&tokens);
    let made = repeated_change(scope, &joined).map_or_else(|| value(scope, &joined), Ok);
    let made = made.map(|code| Reading::step(text, code.clone(), vec![], doubt_about_value(scope, &joined, &code)));
    if let Some((callee, place)) = named_callee(scope, &tokens) {
        let mut rest = tokens.clone();
        let name = match rest.splice(place, [Token::Mark(',')]).next() {
            Some(Token::Word(name)) => name,
            _ => String::new(),
        };
        // In "a conv1d weight of random values", the name only says what the tensor is for.
        return match (read_call(scope, callee, &name, &rest, text), made) {
            (Reading::Needs(_) | Reading::Unclear(_), Ok(made)) if says_contents(&tokens) && !has(&tokens, CALLING) => {
                made
            }
            (call, _) => call,
        };
    }
    let (said, is_calling) = (terms(text), has(&tokens[..tokens.len().min(5)], CALLING));
    let own_terms = scope.subject.map_or(vec![], |subject| Name::of(subject.operator.short_name()).terms);
    let shared = own_terms.iter().filter(|term| said.contains(term)).count();
    let (has_half, has_whole) = (2 * shared >= own_terms.len().max(1), shared >= own_terms.len().max(2));
    let call = |subject: Subject| read_call(scope, Callee::Operator(subject.operator), "", &tokens, text);
    let fails = has(&tokens, "segfault segfaults segfaulted crashes crashed aborts aborted dies died");
    match (made, scope.subject) {
        (Ok(_), Some(subject))
            if (is_calling && has_half || (has_whole || fails) && scope.last().is_some())
                && !says_contents(&tokens) =>
        {
            call(subject)
        }
        (Ok(made), _) => made,
        (Err(_), Some(subject))
            if has_half || fails || is_calling && guesses && !names_another(scope, subject, &said) =>
        {
            call(subject)
        }
        (Err(why), _) => Reading::Unclear(why),
    }
}

/// Whether a word belongs to the name of an operator, and to nothing that the call of `subject` could be told by.
fn names_another(scope: &Scope, subject: Subject, said: &[String]) -> bool {
    let parameters = subject.operator.signature.arguments.iter().flat_map(|argument| terms(&argument.name));
    let variables = scope.state.values().flat_map(|(name, _)| scope.terms_of(name));
    let own: Vec<String> = parameters
        .chain(variables)
        .chain(terms(&subject.operator.summary))
        .chain(terms(CALLING))
        .chain(terms(GENERIC))
        .collect();
    said.iter().any(|term| scope.model.lexicon.is_in_a_name(term) && !own.contains(term))
}
