//! Finds a name for the value that a step makes.

use super::phrase::{Token, after, before, plural_number};
use super::scope::{Scope, is_generic};

const KEYWORDS: &str = "and as assert break class continue def del elif else except finally for from global if import in is lambda \
                        nonlocal not or pass raise return try while with yield list range float int input_";

fn as_name(token: &Token) -> Option<String> {
    let Token::Word(word) = token else { return None };
    let is_identifier =
        word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !word.starts_with(|c: char| c.is_ascii_digit());
    let is_known = is_generic(&token.word()) && word.len() > 1
        || token.is("a i")
        || token.is(KEYWORDS)
        || plural_number(token).is_some();
    (is_identifier
        && !is_known
        && !token.is("mkldnn sparse nested variable layout zero_point quantized likewise tuple hey okay"))
    .then(|| word.clone())
}

/// The name that the reporter gives the result in so many words.
pub fn stated_name(tokens: &[Token]) -> Option<String> {
    tokens.iter().enumerate().find_map(|(at, token)| {
        let is_last = |next: &Token| {
            std::ptr::eq(next, &tokens[tokens.len() - 1]) || tokens.get(at + 2).is_some_and(|it| it.is("."))
        };
        let next = after(tokens, at, "it that this them the result as");
        let is_naming = token.is("called named giving yielding") && at > 1
            || token.is("call name store stored save saved") && after(tokens, at, "the").is("it that this them result");
        (is_naming || token.is("that") && before(tokens, at, "").is(".") && is_last(next))
            .then(|| as_name(next))
            .flatten()
    })
}

pub fn names_it(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| as_name(token).is_some())
}

/// The name of a new value: the one that the reporter uses for it, or else one made of its noun.
pub fn name_in(scope: &Scope, tokens: &[Token]) -> String {
    let used = tokens.iter().enumerate().find_map(|(at, token)| {
        let (lead, next) = (before(tokens, at, ""), after(tokens, at, ""));
        let opens = at == 0 || lead.is("oh and then also next so");
        let is_apart = lead.is(", made make built created drew prepare prepared tensor vector matrix")
            && next.is(", . : with of from by");
        as_name(token).filter(|name| name.contains('_') || opens && next.is("is : = holds has was are") || is_apart)
    });
    let noun = || {
        let is_verb = |at: usize| tokens[at].word().ends_with("ed") || before(tokens, at, "").is("i we");
        let names = tokens.iter().enumerate().map(|(at, token)| as_name(token).filter(|_| !is_verb(at)));
        // As in "axes comes from the config".
        let has_verb = tokens.first().and_then(as_name).is_some()
            && tokens.get(1).is_some_and(|it| it.word().ends_with('s'))
            && tokens.get(2).is_some_and(|it| it.is("from in out its the as back at up"));
        let words = names.skip_while(Option::is_none).map_while(|name| name).take(if has_verb { 1 } else { 2 });
        Some(words.collect::<Vec<_>>().join("_").to_lowercase()).filter(|name| !name.is_empty())
    };
    let spare = || ["x", "y", "z"].into_iter().find(|name| scope.state.get(name).is_none()).unwrap_or("x").to_owned();
    stated_name(tokens).unwrap_or_else(|| scope.state.free_name(&used.or_else(noun).unwrap_or_else(spare)))
}
