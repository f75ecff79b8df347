//! Splits the words of a step into tokens, in which numbers, shapes and lists are values.

use std::sync::LazyLock;

use regex::Regex;

use super::spelling::{NUMBERS, normalised};
use super::words::{is_like, pattern};
use crate::intake::script::{State, Value, dtype_named};

const MAX_TOKENS: usize = 400;

#[derive(Clone, PartialEq)]
pub enum Token {
    /// As it was typed. It may have dots and underscores.
    Word(String),
    /// A number, a text in quotes, or a list in brackets.
    Value(Value),
    /// Numbers with commas between them.
    Run(Vec<Value>),
    /// Numbers with "by" between them.
    Shape(Vec<i64>),
    /// What stands in brackets that have a colon.
    Subscript(String),
    Mark(char),
}

impl Token {
    /// The word in lower case, or nothing.
    pub fn word(&self) -> String {
        if let Self::Word(word) = self { word.to_lowercase() } else { String::new() }
    }

    /// The dtype that it names, as `int32` and `tf.int32` do.
    pub fn dtype(&self) -> Option<String> {
        dtype_named(self.word().rsplit('.').next()?)
    }

    /// Whether it is one of `words`, which have spaces between them. A mark counts as a word.
    pub fn is(&self, words: &str) -> bool {
        let own = if let Self::Mark(mark) = self { mark.to_string() } else { self.word() };
        // `torch.rand` says what "rand" does.
        let own = ["torch.", "tf.", "np."].iter().find_map(|root| own.strip_prefix(root)).unwrap_or(&own);
        words.split(' ').any(|known| is_like(own, known) || own.len() > 1 && own.split('.').any(|part| part == known))
    }

    pub fn value(&self) -> Option<Value> {
        match self {
            Self::Value(value) => Some(value.clone()),
            Self::Run(items) => Some(Value::List(items.clone())),
            Self::Shape(sizes) => Some(Value::ints(sizes)),
            _ => None,
        }
    }

    pub fn int(&self) -> Option<i64> {
        self.value()?.as_int()
    }

    /// The whole numbers in it, be they one or several.
    pub fn ints(&self) -> Option<Vec<i64>> {
        self.int().map(|only| vec![only]).or_else(|| self.value()?.as_ints())
    }

    /// A run, with its last number set apart.
    pub fn parted(items: &[Value]) -> [Self; 3] {
        let (rest, last) = (&items[..items.len() - 1], items[items.len() - 1].clone());
        [
            if let [only] = rest { Self::Value(only.clone()) } else { Self::Run(rest.to_vec()) },
            Self::Mark(','),
            Self::Value(last),
        ]
    }

    fn number(&self) -> Option<Value> {
        self.value().filter(|value| matches!(value, Value::Int(_) | Value::Real(_) | Value::Text(_)))
    }
}

pub fn has(tokens: &[Token], words: &str) -> bool {
    tokens.iter().any(|token| token.is(words))
}

/// The first token before `at` that is none of `skipped`.
pub fn before<'t>(tokens: &'t [Token], at: usize, skipped: &str) -> &'t Token {
    tokens[..at].iter().rfind(|token| !token.is(skipped)).unwrap_or(&Token::Mark('.'))
}

pub fn after<'t>(tokens: &'t [Token], at: usize, skipped: &str) -> &'t Token {
    tokens.iter().skip(at + 1).find(|token| !token.is(skipped)).unwrap_or(&Token::Mark('.'))
}

/// The number that a word such as "ones" or "sixes" is the plural of.
pub fn plural_number(token: &Token) -> Option<i128> {
    let word = token.word().rsplit('.').next()?.to_owned();
    if let Some(number) = word.strip_suffix('s').and_then(|digits| digits.parse().ok()) {
        return Some(number);
    }
    NUMBERS
        .split_whitespace()
        .zip(0..)
        .find(|(name, _)| word.strip_prefix(name).is_some_and(|end| ["s", "es"].contains(&end)))
        .map(|(_, number)| number)
}

pub fn tokens(text: &str) -> Vec<Token> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let number = r"-?(?:\d+ ?\*\* ?\d+(?: - \d+)?|\d+(?:\.\d+)?(?:e[+-]?\d+)?)\b";
        let list = r"\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*\])*\])*\]|\((?:[-\d*.e ]+,)+[-\d*.e ]*\)|\(\)";
        pattern(&format!(
            r#"(?i)(?<value>{list}|\B'[^']*'|"[^"]*"|{number})|(?<real>-?\b(?:inf|infinity|nan)s?\b)|(?<word>\w(?:[\w./]|-\d)*\w|\w)|[,.:;=×()]"#
        ))
    });
    let mut found = vec![];
    for piece in TOKEN.captures_iter(&normalised(text)).take(MAX_TOKENS) {
        let token = match (piece.name("value"), piece.name("real"), piece.name("word")) {
            (Some(value), ..)
                if value.as_str().starts_with('[')
                    && value.as_str().contains(':')
                    && !value.as_str().contains(['\'', '"']) =>
            {
                Token::Subscript(value.as_str().trim_matches(['[', ']']).to_owned())
            }
            (Some(value), ..) => Token::Value(State::default().evaluate(value.as_str())),
            (_, Some(real), _) => {
                Token::Value(real.as_str().trim_end_matches('s').parse().map_or(Value::Unknown, Value::Real))
            }
            (.., Some(word)) => Token::Word(word.as_str().to_owned()),
            _ => Token::Mark(piece[0].chars().next().unwrap_or('.')),
        };
        push(&mut found, token);
    }
    found
}

/// Joins a number to the shape or the run that it continues.
fn push(found: &mut Vec<Token>, token: Token) {
    let gap = found.iter().rev().take_while(|it| it.is("× , and")).count();
    let (start, is_shape) = (found.len().saturating_sub(gap + 1), found.last().is_some_and(|it| it.is("×")));
    let joined = match (found.get(start).filter(|_| gap <= 2), token.number()) {
        (Some(first), Some(_)) if is_shape => {
            first.ints().zip(token.int()).map(|(sizes, size)| Token::Shape([sizes, vec![size]].concat()))
        }
        (Some(Token::Run(items)), Some(number)) => Some(Token::Run([items.clone(), vec![number]].concat())),
        (Some(first), Some(number)) => first.number().map(|first| Token::Run(vec![first, number])),
        _ => None,
    };
    // In "all ones, 3 × 4" after a number, the last number of a run begins the shape.
    if let (true, Some(Token::Run(items))) = (token.is("×"), found.last().cloned()) {
        found.pop();
        found.extend(Token::parted(&items));
    }
    found.truncate(if joined.is_some() { start } else { found.len() });
    found.push(joined.unwrap_or(token));
}
