//! Turns one step, in words or in code, into code.

use std::sync::LazyLock;

use regex::Regex;

use super::call::{CALLING, Callee, named_callee, read_call};
use super::change::{Verb, change, conversions, verb_at};
use super::description::{list_in, name_in, says_contents, stated_name, tensor_in};
use super::lexicon::Name;
use super::phrase::{Token, has, tokens};
use super::scope::{GENERIC, Reading, Scope};
use super::words::{pattern, terms};
use crate::base::source::mentions;
use crate::intake::model::{Proposal, Subject};
use crate::intake::script::{Change, Effect, Value, make, renamed};
use crate::reproduce::tidied;
use crate::syntax::parse_statements;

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
    static DENIAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:\w+ )?(?:did ?n[o']?t|never|do ?n[o']?t)\b"));
    if DENIAL.is_match(text) {
        return Reading::Unclear("Then I have added nothing. Tell me only what you did.".to_owned());
    }
    static AND: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i),? and (appl(?:y|ied)|call(?:ed)?|run|ran|pass(?:ed)?|fe?ed) "));
    let parted = AND.replace_all(text, ", then $1 ");
    static THEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\n+\s*(?:\d+[.)] |- )?|[,.;]? (?:and )?then,? "));
    let parts: Vec<&str> = THEN.split(&parted).filter(|part| !part.trim().is_empty()).collect();
    // "Then" also stands within a step, as in "with x and then y", so each part must be a step by itself.
    (parts.len() > 1)
        .then(|| read_each(scope.clone(), &parts))
        .flatten()
        .unwrap_or_else(|| read_words(scope, text, true))
}

fn read_each(mut scope: Scope, parts: &[&str]) -> Option<Reading> {
    let (mut all, mut all_assumed, mut has_call) = (vec![], vec![], false);
    for part in parts {
        let Reading::Steps { steps, assumed } = read_words(&scope, part, false) else { return None };
        for step in &steps {
            let effect = scope.state.run(&step.code).filter(|_| !has_call)?;
            has_call = effect.targets.is_empty();
            scope.free.retain(|name| !effect.inputs.contains(name));
            scope.free.extend(effect.targets.clone());
            scope.descriptions.extend(effect.targets.into_iter().map(|name| (name, step.text.clone())));
        }
        all.extend(steps);
        all_assumed.extend(assumed);
    }
    Some(Reading::Steps { steps: all, assumed: all_assumed })
}

/// One step for each statement. Imports and definitions go with the statement after them.
fn as_code(text: &str) -> Option<Vec<Proposal>> {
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
fn with_known_names(scope: &Scope, mut steps: Vec<Proposal>) -> Reading {
    let whole = steps.iter().map(|step| step.code.as_str()).collect::<Vec<_>>().join("\n");
    let Effect { missing, mut inputs, .. } = scope.state.clone().run(&whole).unwrap_or_default();
    let mut assumed = vec![];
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
        let Some(own) = described().filter(|own| scope.free.contains(own) || is_plain(own)).find(is_it) else {
            continue;
        };
        steps.iter_mut().for_each(|step| step.code = renamed(&step.code, &name, own));
        assumed.push(format!("{name}={own}"));
        inputs.push(own.clone());
    }
    Reading::Steps { steps, assumed }
}

/// With `guesses`, a sentence that only speaks of calling is taken to call the report's operator.
fn read_words(scope: &Scope, text: &str, guesses: bool) -> Reading {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(?:\w+ ){0,2}import(?:ed)? ([\w.]*\w(?: as \w+)?)"));
    if let Some(found) = IMPORT.captures(text) {
        return Reading::step(text, format!("import {}", &found[1]), vec![]);
    }
    let mut tokens = tokens(text);
    if let Some((callee, place)) = named_callee(scope, &tokens) {
        let name = match tokens.splice(place, [Token::Mark(',')]).next() {
            Some(Token::Word(name)) => name,
            _ => String::new(),
        };
        return read_call(scope, callee, &name, &tokens, text);
    }
    let (said, is_calling) = (terms(text), has(&tokens[..tokens.len().min(5)], CALLING));
    let own_terms = scope.subject.map_or(vec![], |subject| Name::of(subject.operator.short_name()).terms);
    let shared = own_terms.iter().filter(|term| said.contains(term)).count();
    let (has_half, has_whole) = (2 * shared >= own_terms.len().max(1), shared >= own_terms.len().max(2));
    let call = |subject: Subject| read_call(scope, Callee::Operator(subject.operator), "", &tokens, text);
    match (value(scope, &tokens), scope.subject) {
        (Ok(_), Some(subject))
            if (is_calling && has_half || has_whole && scope.last().is_some()) && !says_contents(&tokens) =>
        {
            call(subject)
        }
        (Ok(code), _) => Reading::step(text, code, vec![]),
        (Err(_), Some(subject)) if has_half || is_calling && guesses && !names_another(scope, subject, &said) => {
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

/// The statement that makes a value, or changes one.
fn value(scope: &Scope, tokens: &[Token]) -> Result<String, String> {
    if let Some(list) = list_in(scope, tokens) {
        return Ok(format!("{} = {list}", name_in(scope, tokens)));
    }
    let library = scope.model.library();
    let verbs: Vec<(usize, Verb)> = (0..tokens.len()).filter_map(|at| Some((at, verb_at(tokens, at)?))).collect();
    let first = verbs.iter().find(|(_, verb)| *verb != Verb::Convert).map_or(tokens.len(), |(at, _)| *at);
    let (head, is_changing) = (&tokens[..first], !verbs.is_empty() && scope.last().is_some());
    let described = tensor_in(scope, head).filter(|_| {
        !is_changing || says_contents(head) || verbs[0].0 > 4 && scope.state.values().all(|(name, _)| !has(head, name))
    });
    // In "a transposed 3 by 4 matrix of ones", the verb is no change of a value at hand.
    let whole = || {
        tensor_in(scope, tokens)
            .filter(|_| !is_changing || says_contents(tokens) && verbs.iter().all(|(_, verb)| *verb != Verb::Fill))
    };
    let (made, first) = described.map_or_else(|| (whole(), tokens.len()), |made| (Some(made), first));
    let first = if made.is_some() { first } else { 0 };
    let (name, mut code) = match &made {
        Some((tensor, fill)) => (name_in(scope, tokens), make(library, tensor, *fill)),
        None => {
            let unclear = "I could not tell what that step makes. For a new tensor give its shape, as in “a 3 by 4 float tensor”, or paste the code.";
            let source = scope.meant(tokens).ok_or(if verbs.is_empty() {
                unclear
            } else {
                "There is no tensor yet to change. How did you make it?"
            })?;
            if verbs.is_empty()
                && conversions(tokens, library, None).iter().all(|it| matches!(it, Change::Cast(_)))
                && !has(tokens, "it that them")
            {
                return Err(unclear.to_owned());
            }
            (stated_name(tokens).unwrap_or(source.to_owned()), source.to_owned())
        }
    };
    let start = code.clone();
    let mut apply = |read: &dyn Fn(Value) -> Result<Vec<Change>, &'static str>| {
        for change in read(scope.state.evaluate(&code)).map_err(|what| format!("Please say that again with {what}."))? {
            let operand = if code.contains(" * ") || code.contains(" / ") { format!("({code})") } else { code.clone() };
            code = change.source(library, &operand, scope.rank(&code));
        }
        Ok::<(), String>(())
    };
    let mut own: Vec<(usize, Verb)> =
        verbs.iter().copied().filter(|(at, verb)| *at >= first && *verb != Verb::Convert).collect();
    // In "added an axis with unsqueeze" and in "padded it, so it is reshaped", the second verb repeats the first.
    own.dedup_by(|second, first| second.1 == first.1);
    for (number, (at, verb)) in own.iter().enumerate() {
        let clause = &tokens[*at..own.get(number + 1).map_or(tokens.len(), |(next, _)| *next)];
        apply(&|value| change(*verb, clause, value.as_tensor()).map(|change| vec![change]))?;
    }
    let converts = made.is_some() || own.is_empty() || own.len() < verbs.len() || has(tokens, "variable");
    apply(&|value| Ok(if converts { conversions(tokens, library, value.as_tensor()) } else { vec![] }))?;
    match made.is_none() && code == start {
        true => {
            Err(format!("I could not tell what that step does to `{name}`. Say it another way, or paste the code."))
        }
        false => Ok(format!("{name} = {code}")),
    }
}
