//! Matches what a reporter expected to a clause of the operator's contract.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::symptom::flaws_in;
use super::words::{is_like, pattern, pieces, terms};
use crate::intake::model::Subject;
use crate::intake::model::data::{Call, Failure, Refusal};

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wish {
    Error,
    Result,
    Either,
}

pub enum Clause<'m> {
    /// A valid call, and the change to it that gets a clear error.
    Enforced(&'m Call, &'m Refusal),
    Unchecked(&'m Failure),
}

pub fn wish_in(text: &str) -> Option<Wish> {
    static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        let error = r"error|exception|\braise|\bthrow|reject|refus|complain|\bwarn|message|\bmsg|\btell(?:s|ing)?\b|explain|explanation|supported|\btold\b|\bsay(?:ing)?\b|that says|validat|\bcheck|\bcatch|caught|traceback|\bfail";
        let result = r"\bworks?\b|\bruns?\b|return|result|output|comput|\bgives?\b|\bgets?\b|\bback\b|succe|finish|updat|\bsame\b|normal|expect|should|want|thought|assum";
        let not_this = r"(?:\bno\b|\bnot\b|n't|\bdont\b|without|instead of|rather than|anything but|never)(?: \w+){0,3}? (?:\w*errors?|exceptions?|crash\w*|abort\w*|seg\w+|fail\w*|kill\w*|d(?:ie|ying)|assert\w*|core dump)";
        [
            error,
            result,
            not_this,
            r"\bor\b|either|otherwise|failing that|\belse\b|if not\b|if (?:it|that) can|\btoo\b|\balso\b|at least",
            r"\bor\b|[.;,](?: |$)",
        ]
        .map(|it| pattern(&format!("(?i){it}")))
    });
    let [error, result, not_this, choice, parting] = &*PATTERNS;
    let wanted = not_this.replace_all(text, " ");
    let is_error = |part: &str| error.is_match(part) || pieces(part).iter().any(|word| is_like(word, "exception"));
    if !is_error(&wanted) {
        return match (result.is_match(&wanted) || terms(&wanted).len() > 1, wanted.len() < text.len()) {
            (true, true) if terms(&wanted).iter().all(|term| term == "expect") => Some(Wish::Either),
            (true, _) => Some(Wish::Result),
            (false, is_denied) => is_denied.then_some(Wish::Either),
        };
    }
    // In "a result, or an error", the result comes first, and is no condition of the error.
    let first = parting.split(&wanted).next().unwrap_or_default();
    let is_result_first =
        !is_error(first) && !first.trim_start().to_lowercase().starts_with("if ") && !terms(first).is_empty();
    let ends_in_result = wanted.rsplit_once(" or ").is_some_and(|(_, last)| {
        !is_error(last) && pieces(last).iter().any(|it| ["work", "works", "result", "run"].contains(&it.as_str()))
    });
    Some(if is_result_first && choice.is_match(&wanted) || ends_in_result { Wish::Either } else { Wish::Error })
}

/// `observed` is what the reporter said before. It only breaks ties between the failures.
pub fn clause_for<'m>(subject: Subject<'m>, text: &str, observed: &str) -> Option<Clause<'m>> {
    // An "index error" is not about the argument `index`.
    static ERROR_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:index|value|type|key) ?error"));
    let (said, flaws, earlier) = (terms(&ERROR_NAME.replace_all(text, " ")), flaws_in(text), flaws_in(observed));
    let is_named = |argument: &str| match argument {
        "self" => said.iter().any(|term| term == "input"),
        name => terms(name)
            .iter()
            .any(|term| said.contains(term) && !["size", "input", "output", "shape", "grad"].contains(&term.as_str())),
    };
    let score = |failure: &&Failure| {
        let (own, is_confirmed) = (failure.flaws(), subject.failure.is_some_and(|it| std::ptr::eq(it, *failure)));
        let has = |flaws: &[_]| u8::from(own.iter().any(|flaw| flaws.contains(flaw)));
        4 * u8::from(is_confirmed) + 3 * u8::from(is_named(&failure.argument)) + 2 * has(&flaws) + has(&earlier)
    };
    let failure = subject.operator.failures.iter().rev().max_by_key(score);
    // To say that the library already refuses it, both the argument and its flaw must be named, and no failure have them.
    let is_meant = |argument: &str, own: &[_]| is_named(argument) && own.iter().any(|flaw| flaws.contains(flaw));
    let fails = subject.operator.failures.iter().any(|it| is_meant(&it.argument, &it.flaws()));
    let refused = subject
        .operator
        .refusals()
        .find(|(valid, refusal)| !fails && is_meant(&refusal.argument.name, &refusal.flaws(valid)[..1]));
    refused.map(|(valid, refusal)| Clause::Enforced(valid, refusal)).or(failure.map(Clause::Unchecked))
}
