//! Recognises checks and their variables in a flat list of statements, without parsing.

use rustc_hash::FxHashMap;

use crate::index::opens_guard;
use crate::syntax::statements::{Class, Code, Token};

const RESERVED_WORDS: &str = "if elif else not and or in is for return raise assert throw None True False true false nullptr NULL this const auto int \
    int32 int64 int32_t int64_t size_t bool float double str tuple list dict np jnp ctx context c new any all";

const SHARED_TOKENS: [&str; 10] = ["(", ")", ",", ".", "->", "::", ":", "ctx", "context", "c"];

fn is_test(code: &Code, at: usize) -> bool {
    ["if", "elif"].contains(&code.word(at, usize::from(code.word(at, 0) == "else")))
}

fn fails(code: &Code, at: usize) -> bool {
    at < code.len() && !is_test(code, at) && opens_guard(code.text(at))
}

/// Whether the statement is a check, or the `if` of one. An `if` that returns early counts, since it protects what
/// follows.
pub fn is_guard(code: &Code, at: usize) -> bool {
    let leaves = |at: usize| at < code.len() && ["return", "continue"].contains(&code.word(at, 0));
    fails(code, at)
        || is_test(code, at) && (fails(code, at + 1) || leaves(at + 1) || fails(code, at + 2) && !is_test(code, at + 1))
}

/// Whether the statement holds a check's condition. A `raise` is part of a check, but holds no condition.
pub fn is_condition(code: &Code, at: usize) -> bool {
    is_guard(code, at) && !["raise", "throw", "return"].contains(&code.word(at, 0))
}

/// Whether `new` has a check that `old` does not have, in the same words.
pub fn has_new_guard(old: &Code, new: &Code) -> bool {
    let mut unmatched: FxHashMap<u64, isize> = FxHashMap::default();
    old.hashes.iter().for_each(|hash| *unmatched.entry(*hash).or_default() -= 1);
    new.hashes.iter().for_each(|hash| *unmatched.entry(*hash).or_default() += 1);
    (0..new.len()).any(|at| unmatched[&new.hashes[at]] > 0 && is_condition(new, at))
}

/// The tokens of a check that come before its message.
pub fn condition(code: &Code, at: usize) -> &[Token] {
    let tokens = code.tokens(at);
    let is_message = |position: usize| tokens[position].class == Class::Text || code.word(at, position) == "errors";
    &tokens[..(0..tokens.len()).position(is_message).filter(|_| !is_test(code, at)).unwrap_or(tokens.len())]
}

/// The tokens of a check's condition, without the macro and the punctuation that all checks share.
pub fn condition_tokens(code: &Code, at: usize) -> Vec<u64> {
    let tokens = condition(code, at).iter().enumerate().skip(1);
    tokens
        .filter(|(position, _)| !SHARED_TOKENS.contains(&code.word(at, *position)))
        .map(|(_, token)| token.hash)
        .collect()
}

/// Whether the token is a member of an object other than `self`, and so is not a variable.
pub fn is_member(code: &Code, at: usize, position: usize) -> bool {
    let before = |steps| position.checked_sub(steps).map_or("", |position| code.word(at, position));
    [".", "->", "::"].contains(&before(1)) && !["self", "this"].contains(&before(2))
}

/// The variables among the first `count` tokens of a statement, without callees, members and types.
pub fn variables(code: &Code, at: usize, count: usize) -> impl Iterator<Item = u64> {
    let word = move |position: usize| code.word(at, position);
    let is_variable = move |position: &usize| {
        let is_callee = ["(", "::"].contains(&word(position + 1));
        let is_receiver = word(*position) == "self" && code.file.path.ends_with(".py");
        let is_reserved = is_receiver || RESERVED_WORDS.split(' ').any(|other| other == word(*position));
        code.tokens(at)[*position].class == Class::Word && !(is_member(code, at, *position) || is_callee || is_reserved)
    };
    (0..count.min(code.tokens(at).len())).filter(is_variable).map(move |position| code.tokens(at)[position].hash)
}

pub fn subjects(code: &Code, at: usize) -> Vec<u64> {
    variables(code, at, condition(code, at).len()).collect()
}

pub fn mentions_any(code: &Code, at: usize, words: &[u64]) -> bool {
    code.tokens(at).iter().any(|token| words.contains(&token.hash))
}
