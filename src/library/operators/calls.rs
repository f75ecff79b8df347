//! Finds calls and their arguments in C++ text. It uses no grammar, because registrations often stand inside macro
//! definitions, and because there are megabytes of them to read.

use std::ops::Range;

use crate::base::source::{Language, is_word_char};
use crate::syntax::blank_literals;

/// A text, and a copy of the same length in which comments and the contents of strings are blank.
pub struct Scanned<'t> {
    text: &'t str,
    code: String,
}

impl<'t> Scanned<'t> {
    pub fn new(text: &'t str) -> Self {
        Self::of(text, Language::Cpp)
    }

    pub fn of(text: &'t str, language: Language) -> Self {
        Self { text, code: String::from_utf8(blank_literals(text, language)).unwrap_or_default() }
    }

    pub fn all(&self) -> Fragment<'_> {
        Fragment { text: self.text, code: &self.code }
    }
}

/// A part of a `Scanned` text.
#[derive(Clone, Copy)]
pub struct Fragment<'t> {
    pub text: &'t str,
    pub code: &'t str,
}

impl<'t> Fragment<'t> {
    fn slice(self, range: Range<usize>) -> Self {
        Self { text: self.text.get(range.clone()).unwrap_or(""), code: self.code.get(range).unwrap_or("") }
    }

    pub fn from(self, start: usize) -> Self {
        self.slice(start..self.code.len())
    }

    fn trim(self) -> Self {
        let is_blank = |c: char| c.is_whitespace() || c == '\\';
        self.slice(
            self.code.len() - self.code.trim_start_matches(is_blank).len()..self.code.trim_end_matches(is_blank).len(),
        )
    }

    /// The offset and value of each byte outside brackets, and of each outermost opening bracket. Callers stop at the
    /// first closing bracket, which has no opening one in this fragment.
    fn top_level(self) -> impl Iterator<Item = (usize, u8)> {
        let mut depth = 0;
        self.code.bytes().enumerate().filter(move |(_, byte)| {
            let before = depth;
            depth += i32::from(matches!(byte, b'(' | b'[' | b'{')) - i32::from(matches!(byte, b')' | b']' | b'}'));
            before == 0
        })
    }

    /// The text before the first of `ends`, or closing bracket, that is outside brackets.
    fn until(self, ends: &[u8]) -> Self {
        let end = self.top_level().find(|(_, byte)| ends.contains(byte) || b")]}".contains(byte));
        self.slice(0..end.map_or(self.code.len(), |(at, _)| at))
    }

    /// The text before the bracket that closes one just before this fragment.
    pub fn until_closed(self) -> Self {
        self.until(&[])
    }

    pub fn statement(self) -> Self {
        self.until(b";")
    }

    /// The comma-separated items that the fragment begins with, up to a closing bracket.
    pub fn items(mut self) -> Vec<Self> {
        let mut items = vec![];
        loop {
            let item = self.until(b",");
            items.extend(Some(item.trim()).filter(|item| !item.code.is_empty()));
            if !self.code[item.code.len()..].starts_with(',') {
                return items;
            }
            self = self.from(item.code.len() + 1);
        }
    }

    /// For each call of a name that contains `word` and that `accepts`: the text after its opening parenthesis.
    /// That text ends at the next such call, so that unbalanced input takes linear time.
    pub fn calls(self, word: &'t str, accepts: impl Fn(&str) -> bool) -> impl Iterator<Item = Self> {
        let call = move |(start, _)| {
            let rest = self.code[start..].trim_start_matches(is_word_char);
            let arguments = rest.trim_start().strip_prefix('(')?;
            let name = last_word(&self.code[..self.code.len() - rest.len()]);
            accepts(name).then_some((start, self.code.len() - arguments.len()))
        };
        let mut calls = self.code.match_indices(word).filter_map(call).peekable();
        std::iter::from_fn(move || {
            Some(self.slice(calls.next()?.1..calls.peek().map_or(self.code.len(), |next| next.0)))
        })
    }

    /// The calls of a chain such as `.a(x).b(y);`, each as its name and the text after its opening parenthesis.
    pub fn chain(self) -> impl Iterator<Item = (&'t str, Self)> {
        let statement = self.top_level().take_while(|(_, byte)| !b";)]}".contains(byte));
        let openings = statement.filter(|(_, byte)| *byte == b'(');
        openings.map(move |(at, _)| (last_word(self.code[..at].trim_end()), self.from(at + 1)))
    }

    /// The fragment's string literals, joined as the compiler joins them, if it has any.
    pub fn string(self) -> Option<String> {
        let mut quotes = self.code.match_indices('"').map(|(at, _)| at);
        let contents = std::iter::from_fn(|| Some(self.slice(quotes.next()? + 1..quotes.next()?).text));
        contents.map(|content| content.replace("\\\"", "\"")).reduce(|joined, next| joined + &next)
    }
}

fn last_word(text: &str) -> &str {
    &text[text.trim_end_matches(is_word_char).len()..]
}
