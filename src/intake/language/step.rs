//! Turns one step, in words or in code, into code.

use std::sync::LazyLock;

use regex::Regex;

use super::binding::bind;
use super::change::{Verb, change, conversions, verb_at};
use super::description::{name_in, says_contents, stated_name, tensor_in};
use super::lexicon::Name;
use super::phrase::{Token, has, tokens};
use super::scope::Scope;
use super::words::{pattern, pieces, terms};
use crate::base::source::mentions;
use crate::intake::model::data::{Call, Operator};
use crate::intake::model::{Proposal, Subject};
use crate::intake::script::{Change, Effect, Value, make, renamed};
use crate::reproduce::tidied;
use crate::syntax::parse_statements;

const CALLING: &str = "call called calling run ran running apply applied pass passed feed fed use used invoke invoked execute executed \
                       launch launched hand handed give gave compute computed";
const MAX_NAME_WORDS: usize = 8;

pub enum Reading {
    Steps {
        steps: Vec<Proposal>,
        assumed: Vec<String>,
    },
    /// A call whose tensors no step has made.
    Needs(Vec<String>),
    /// What to tell the reporter.
    Unclear(String),
}

pub fn says_done(text: &str) -> bool {
    static DONE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^\W*(?:(?:i'?m |i am |all )?done|finish(?:ed)?|that'?s (?:all|it)|that (?:is|was) (?:all|it)|nothing else|no more steps)\W*$",
        )
    });
    DONE.is_match(text)
}

pub fn read_step(scope: &Scope, text: &str) -> Reading {
    if let Some(steps) = as_code(text) {
        return with_known_names(scope, steps);
    }
    static THEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\n+\s*(?:\d+[.)] |- )?|[,.;]? (?:and )?then,? "));
    let parts: Vec<&str> = THEN.split(text).filter(|part| !part.trim().is_empty()).collect();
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
    static DECORATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^```\w*\n?|\A`|`+\z"));
    let code = tidied(&DECORATION.replace_all(text, ""));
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
            !inputs.contains(own)
                && scope.descriptions.iter().any(|(it, _)| it == *own)
                && (is_word || scope.terms_of(own).iter().any(is_described))
        };
        let Some(own) = scope.free.iter().find(is_it) else { continue };
        steps.iter_mut().for_each(|step| step.code = renamed(&step.code, &name, own));
        assumed.push(format!("{name}={own}"));
        inputs.push(own.clone());
    }
    Reading::Steps { steps, assumed }
}

/// With `guesses`, a sentence that only speaks of calling is taken to call the report's operator.
fn read_words(scope: &Scope, text: &str, guesses: bool) -> Reading {
    let mut tokens = tokens(text);
    let one =
        |code: String| Reading::Steps { steps: vec![Proposal { text: text.trim().to_owned(), code }], assumed: vec![] };
    if let Some((operator, place)) = named_operator(scope, &tokens) {
        let in_place = tokens[place.start].word().ends_with('_');
        tokens.splice(place, [Token::Mark(',')]);
        return call(scope, operator, &tokens, text, in_place);
    }
    let said = terms(text);
    let own_terms = scope.subject.map_or(vec![], |subject| Name::of(subject.operator.short_name()).terms);
    let is_calling = has(&tokens[..tokens.len().min(5)], CALLING);
    let shares_name = own_terms.iter().filter(|term| said.contains(term)).count() * 2 >= own_terms.len().max(1);
    match (value(scope, &tokens), scope.subject) {
        (Ok(_), Some(subject)) if is_calling && shares_name && !says_contents(&tokens) => {
            call(scope, subject.operator, &tokens, text, false)
        }
        (Ok(code), _) => one(code),
        (Err(_), Some(subject)) if shares_name || is_calling && guesses => {
            call(scope, subject.operator, &tokens, text, false)
        }
        (Err(why), _) => Reading::Unclear(why),
    }
}

/// The report's operator in any spelling, or another one by its name in code.
fn named_operator<'m>(scope: &Scope<'m>, tokens: &[Token]) -> Option<(&'m Operator, std::ops::Range<usize>)> {
    let in_code = tokens.iter().enumerate().find_map(|(at, token)| {
        let Token::Word(word) = token else { return None };
        let is_code = word.contains(['.', '_']) || pieces(word).len() > 1 || at > 0 && tokens[at - 1].is(CALLING);
        let is_own = scope.subject.filter(|subject| scope.model.is_call_of(word, subject.operator));
        let is_everyday = verb_at(tokens, at).is_some()
            || word.contains("to_")
            || word.contains("quantize_per")
            || word.ends_with("nested_tensor");
        let other =
            || {
                scope.model.reached_by(word).first().map(|at| &scope.model.data.operators[*at]).filter(|it| {
                    !is_everyday && it.signature.arguments.iter().any(|it| it.kind == "tensor" || it.by_name)
                })
            };
        let operator = is_own.map(|subject| subject.operator).or_else(other)?;
        (is_code && scope.variable(token).is_none() && (at > 0 || !tokens.get(1).is_some_and(|it| it.is("is : ="))))
            .then_some((operator, at..at + 1))
    });
    let in_words = || {
        let operator = scope.subject?.operator;
        let names: Vec<String> = operator
            .public_names
            .iter()
            .chain([&operator.name])
            .map(|it| terms(crate::syntax::ir::unqualified(it)).concat())
            .collect();
        let mut places = (2..=MAX_NAME_WORDS)
            .rev()
            .chain([1])
            .flat_map(|length| (0..(tokens.len() + 1).saturating_sub(length)).map(move |at| at..at + length));
        let is_name = |place: &std::ops::Range<usize>| {
            let words: Vec<String> = tokens[place.clone()].iter().map(Token::word).collect();
            words.iter().all(|word| !terms(word).is_empty()) && names.contains(&terms(&words.join(" ")).concat())
        };
        places
            .find(is_name)
            .filter(|_| scope.last().is_some() && !says_contents(tokens) || has(tokens, CALLING))
            .map(|place| (operator, place))
    };
    in_code.or_else(in_words)
}

fn call(scope: &Scope, operator: &Operator, tokens: &[Token], text: &str, in_place: bool) -> Reading {
    let subject = scope.subject.filter(|subject| subject.operator.name == operator.name);
    let scope = &Scope { subject: subject.or(Some(Subject { operator, failure: None })), ..scope.clone() };
    let calls = subject.map(Subject::call).into_iter().chain(operator.calls());
    let is_out = |call: &Call| call.argument("out").is_some() != has(tokens, "out");
    let is_other_form = |call: &Call| call.callee.split('.').any(|part| part.ends_with('_')) != in_place;
    let bound = calls.map(|call| (call, bind(scope, call, tokens)));
    let Some((call, bound)) =
        bound.min_by_key(|(call, it)| (it.missing.len() + it.unused, is_out(call), is_other_form(call)))
    else {
        return Reading::Needs(vec![]);
    };
    let lacks_value = |name: &&String| call.argument(name).is_some_and(|argument| !argument.needs_step());
    if let Some(name) =
        bound.missing.iter().find(lacks_value).filter(|_| bound.missing.iter().all(|it| lacks_value(&it)))
    {
        return Reading::Unclear(format!(
            "`{}` also takes `{name}`. Please say the step again with its value.",
            operator.title()
        ));
    }
    // What another operator gives is for a later step, and the operator that a report is about ends it.
    let target = if subject.is_some() || scope.subject.is_none() {
        String::new()
    } else {
        format!("{} = ", name_in(scope, tokens))
    };
    let call = Call { then: if subject.is_some() { call.then.clone() } else { String::new() }, ..call.clone() };
    match bound.missing.is_empty() {
        true => Reading::Steps {
            steps: vec![Proposal { text: text.trim().to_owned(), code: target + &call.source(&bound.code) }],
            assumed: bound.assumed,
        },
        false => Reading::Needs(bound.missing),
    }
}

/// The statement that makes a value, or changes one.
fn value(scope: &Scope, tokens: &[Token]) -> Result<String, String> {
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
    let converts = made.is_some() || own.is_empty() || own.len() < verbs.len();
    apply(&|value| Ok(if converts { conversions(tokens, library, value.as_tensor()) } else { vec![] }))?;
    match made.is_none() && code == start {
        true => {
            Err(format!("I could not tell what that step does to `{name}`. Say it another way, or paste the code."))
        }
        false => Ok(format!("{name} = {code}")),
    }
}
