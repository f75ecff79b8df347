//! What the words of a step can refer to, and what comes of reading them.

use super::phrase::Token;
use super::words::{is_common, terms};
use crate::intake::model::{Model, Proposal, Subject};
use crate::intake::script::State;

/// Every description has these, so they point to no value.
pub const GENERIC: &str = "tensor tensors shape shaped size random normal uniform ones zeros zero float floats int ints integer integers \
    long double bool boolean dtype vector matrix scalar array create created build built filled fill full holding holds hold containing \
    contains called named call name elements element values value numbers number empty flat dense plain torch tf np numpy constant \
    length rand randn start started set put drew draw load loaded generate generated define defined prepare prepared take took variable";

/// What comes of reading a step.
pub enum Reading {
    Steps {
        steps: Vec<Proposal>,
        assumed: Vec<String>,
        /// Why the reporter should confirm them.
        doubt: Option<String>,
    },
    /// A call whose tensors no step has made.
    Needs(Vec<String>),
    /// What to tell the reporter.
    Unclear(String),
}

#[derive(Clone)]
pub struct Scope<'a> {
    pub model: &'a Model,
    pub subject: Option<Subject<'a>>,
    pub state: State,
    /// The variables that no later step has used, oldest first.
    pub free: Vec<String>,
    /// Each variable with the words of a step that assigned it.
    pub descriptions: Vec<(String, String)>,
    /// The code of the last step.
    pub previous: String,
}

pub fn is_generic(word: &str) -> bool {
    is_common(word)
        || GENERIC.split_whitespace().any(|own| own == word)
        || crate::intake::script::dtype_named(word).is_some()
}

/// The term by which a word can point to a value.
pub fn telling_term(token: &Token) -> Option<String> {
    let [term] = terms(&Some(token.word()).filter(|word| !is_generic(word) || word == "size")?).try_into().ok()?;
    Some(term)
}

/// How early a description has `term`. A short form, as "spec" is of "spectrogram", counts as later.
pub fn place_of(term: &str, description: &[String]) -> Option<usize> {
    let short = || description.iter().position(|own| term.len() > 3 && own.starts_with(term)).map(|at| at + 4);
    description.iter().position(|own| own == term).or_else(short)
}

impl Reading {
    pub fn step(text: &str, code: String, assumed: Vec<String>, doubt: Option<String>) -> Self {
        Self::Steps { steps: vec![Proposal { text: text.trim().to_owned(), code }], assumed, doubt }
    }
}

impl Scope<'_> {
    /// The variable that "it" stands for.
    pub fn last(&self) -> Option<&str> {
        self.state.values().rfind(|(_, value)| !value.is_plain()).map(|(name, _)| name)
    }

    /// The variable that `token` spells.
    pub fn variable(&self, token: &Token) -> Option<&str> {
        let Token::Word(word) = token else { return None };
        let word = word.trim_end_matches(".handle");
        let is_it = |name: &&str| *name == word || name.len() > 2 && name.eq_ignore_ascii_case(word);
        self.state.values().map(|(name, _)| name).find(is_it)
    }

    /// The terms that the reporter has used for a variable.
    pub fn terms_of(&self, name: &str) -> Vec<String> {
        let texts = self.descriptions.iter().filter(|(own, _)| own == name).map(|(_, text)| text.as_str());
        let words = texts.flat_map(super::words::pieces).filter(|word| !is_generic(word));
        terms(name).into_iter().chain(words.flat_map(|word| terms(&word))).collect()
    }

    /// The variable that a word describes. A word early in a description is likelier to be its noun.
    pub fn described_by(&self, token: &Token, is_candidate: impl Fn(&str) -> bool) -> Option<&str> {
        let term = telling_term(token)?;
        let place = |name: &str| place_of(&term, &self.terms_of(name));
        let candidates = self.state.values().rev().filter(|(name, _)| is_candidate(name));
        candidates
            .filter_map(|(name, _)| Some((place(name)?, name)))
            .min_by_key(|(place, _)| *place)
            .map(|(_, name)| name)
    }

    /// The variable that a step about one value means.
    pub fn meant(&self, tokens: &[Token]) -> Option<&str> {
        // What follows "to match" is another tensor.
        let tokens =
            &tokens[..tokens.iter().skip(1).position(|it| it.is("match because")).map_or(tokens.len(), |at| at + 1)];
        let spelt = tokens
            .iter()
            .take_while(|token| !token.is("it them they"))
            .filter(|token| !token.is("a"))
            .find_map(|token| self.variable(token));
        let until_pronoun = tokens.iter().take_while(|token| !token.is("it them they that those these this"));
        spelt
            .or_else(|| {
                until_pronoun
                    .into_iter()
                    .find_map(|token| self.described_by(token, |name| self.free.iter().any(|own| own == name)))
            })
            .or(self.last())
    }

    pub fn rank(&self, code: &str) -> Option<usize> {
        self.state.evaluate(code).as_tensor().map(|tensor| tensor.shape.len())
    }
}
