//! The values that declarations give as defaults.

use super::calls::Scanned;

#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    None,
    Bool(bool),
    Int(i64),
    Text(String),
    List(Vec<Literal>),
    /// A real number, a named constant, or a list within a list.
    Other,
}

impl Literal {
    pub(super) fn parse(text: &str) -> Self {
        match between(text.trim(), '[', ']') {
            Some(items) => Self::List(Self::parse_items(items)),
            None => Self::parse_scalar(text.trim()),
        }
    }

    pub(super) fn parse_items(text: &str) -> Vec<Self> {
        Scanned::new(text).all().items().iter().map(|item| Self::parse_scalar(item.text)).collect()
    }

    fn parse_scalar(text: &str) -> Self {
        match text {
            "None" => Self::None,
            "True" | "true" => Self::Bool(true),
            "False" | "false" => Self::Bool(false),
            _ if let Ok(number) = text.parse() => Self::Int(number),
            _ if let Some(word) = between(text, '\'', '\'').or(between(text, '"', '"')) => Self::Text(word.to_owned()),
            _ => Self::Other,
        }
    }
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}
