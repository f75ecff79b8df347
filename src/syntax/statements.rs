//! A file as a flat list of statements, which are equal whatever their layout and comments. It needs no grammar, so
//! it is quick enough for thousands of versions of a file.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::mask::blank_literals;
use crate::base::source::{Language, SourceFile, Span};

const OPERATORS: [&str; 10] = ["==", "!=", "<=", ">=", "&&", "||", "->", "::", "//", "**"];
/// Parentheses after these words can enclose a whole condition or value, and then mean nothing.
const BEFORE_AN_EXPRESSION: [&str; 7] = ["assert", "if", "elif", "while", "return", "=", "import"];
const CONTROL_KEYWORDS: [&str; 4] = ["if", "for", "while", "switch"];
const BEFORE_A_BLOCK: [&str; 8] = [")", "]", "else", "do", "try", "const", "override", "mutable"];

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Word,
    Text,
    Other,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub hash: u64,
    pub span: Span,
    pub class: Class,
}

pub struct Code {
    pub file: Arc<SourceFile>,
    tokens: Vec<Token>,
    statements: Vec<Range<usize>>,
    /// One for each statement.
    pub hashes: Vec<u64>,
}

pub fn hash(text: &str) -> u64 {
    FxBuildHasher.hash_one(text)
}

impl Code {
    /// Treats each line as one statement, without normalising it.
    pub fn of_lines(file: Arc<SourceFile>) -> Self {
        let token = |(start, line): (usize, &str)| Token {
            hash: hash(line),
            span: Span::new(start, start + line.trim_end().len()),
            class: Class::Other,
        };
        let tokens: Vec<Token> = file.lines(Span::new(0, file.text.len())).map(token).collect();
        let (statements, hashes) =
            ((0..tokens.len()).map(|at| at..at + 1).collect(), tokens.iter().map(|token| token.hash).collect());
        Self { file, tokens, statements, hashes }
    }

    pub fn of(file: Arc<SourceFile>) -> Self {
        let Some(language) = Language::of(&file.path) else { return Self::of_lines(file) };
        let (bytes, is_cpp) = (blank_literals(&file.text, language), language == Language::Cpp);
        let mut code = Self { file: file.clone(), tokens: vec![], statements: vec![], hashes: vec![] };
        // For each open block, the number of brackets that are open within it.
        let (mut depths, mut first, mut in_directive) = (vec![0_usize], 0, false);
        let mut at = file.text.len() - file.text.trim_start_matches('\u{feff}').len();
        while let Some(&byte) = bytes.get(at) {
            let (start, level) = (at, depths.len() - 1);
            at += 1;
            if matches!(byte, b'\\' | b' ' | b'\t' | b'\r' | b'\x0c') {
                continue;
            }
            let word = |at: usize| code.tokens[first..].get(at).map_or("", |token| file.slice(token.span));
            let (opening, previous) =
                (word(usize::from(word(0) == "else")), word((code.tokens.len() - first).wrapping_sub(1)));
            let ends = match byte {
                b'\n' => {
                    let is_continued = file.text.as_bytes()[..start].trim_ascii_end().ends_with(b"\\");
                    std::mem::take(&mut in_directive) || !is_cpp && depths[level] == 0 && !is_continued
                }
                b';' if depths[level] == 0 => true,
                b'{' if is_cpp
                    && (BEFORE_A_BLOCK.contains(&previous)
                        || depths[level] == 0 && !["=", "return", ","].contains(&previous)) =>
                {
                    depths.push(0);
                    true
                }
                b'}' if is_cpp && depths[level] == 0 => {
                    depths.truncate(level.max(1));
                    true
                }
                _ => {
                    in_directive |= byte == b'#';
                    let closes = b")]}".contains(&byte);
                    depths[level] =
                        (depths[level] + usize::from(b"([{".contains(&byte))).saturating_sub(usize::from(closes));
                    if closes && previous == "," {
                        code.tokens.pop();
                    }
                    at = code.take_token(&bytes, start, first, is_cpp);
                    // With or without braces, a body is a statement of its own.
                    is_cpp && byte == b')' && depths[level] == 0 && CONTROL_KEYWORDS.contains(&opening)
                }
            };
            if ends {
                first = code.end_statement(first);
            }
        }
        code.end_statement(first);
        code
    }

    /// Adds the token at `start`, and gives its end. Adjacent strings are one token, so rewrapping changes nothing.
    fn take_token(&mut self, bytes: &[u8], start: usize, first: usize, is_cpp: bool) -> usize {
        let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_' || !byte.is_ascii();
        let quote = start + bytes[start..].iter().take_while(is_word).count();
        let is_quote = |byte: &&u8| **byte == b'"' || **byte == b'\'' && !(is_cpp && quote > start);
        let Some(mark) = bytes.get(quote).filter(is_quote).filter(|_| quote <= start + 2) else {
            let pair = OPERATORS.iter().any(|pair| bytes[start..].starts_with(pair.as_bytes()));
            let span = Span::new(start, quote.max(start + 1 + usize::from(pair)));
            let class = if quote > start && !bytes[start].is_ascii_digit() { Class::Word } else { Class::Other };
            self.tokens.push(Token { hash: hash(self.file.slice(span)), span, class });
            return span.end;
        };
        let end = bytes[quote + 1..]
            .iter()
            .position(|byte| *byte != b' ' && *byte != b'\n')
            .map_or(bytes.len(), |at| quote + 1 + at + usize::from(bytes[quote + 1 + at] == *mark));
        let earlier = self.tokens[first..].last().copied().filter(|token| token.class == Class::Text);
        self.tokens.truncate(self.tokens.len() - usize::from(earlier.is_some()));
        let letters = self.file.text.as_bytes()[quote..end].iter().filter(|byte| !b" \t\r\n\"'\\".contains(byte));
        let seed = earlier.map_or_else(|| hash(self.file.slice(Span::new(start, quote))), |token| token.hash);
        let hash = letters.fold(seed, |hash, byte| hash.wrapping_mul(1_000_003).wrapping_add((*byte).into()));
        self.tokens.push(Token {
            hash,
            span: Span::new(earlier.map_or(start, |token| token.span.start), end),
            class: Class::Text,
        });
        end
    }

    /// Drops the parentheses that a formatter puts around a whole condition or value, to wrap it.
    fn unwrap_parentheses(&mut self, first: usize) {
        let word = |at: usize| self.tokens.get(at).map_or("", |token| self.file.slice(token.span));
        let Some(open) = (first + 1..self.tokens.len())
            .find(|at| word(*at) == "(")
            .filter(|at| BEFORE_AN_EXPRESSION.contains(&word(at - 1)))
        else {
            return;
        };
        let mut depth = 0;
        let close = (open..self.tokens.len()).find(|at| {
            depth += i32::from(word(*at) == "(") - i32::from(word(*at) == ")");
            depth == 0
        });
        if let Some(close) = close.filter(|close| ["", ":", ","].contains(&word(close + 1))) {
            self.tokens.remove(close);
            self.tokens.remove(open);
        }
    }

    /// Ends the statement that began at token `first`, and returns the position where the next one begins.
    fn end_statement(&mut self, first: usize) -> usize {
        if self.file.path.ends_with(".py") {
            self.unwrap_parentheses(first);
        }
        let own = &self.tokens[first..];
        // Without a word it is no statement, but a docstring or the bracket that ends a call with a lambda.
        if own.iter().any(|token| token.class == Class::Word) {
            self.hashes.push(own.iter().fold(0, |hash, token| FxBuildHasher.hash_one((hash, token.hash))));
            self.statements.push(first..self.tokens.len());
        }
        self.tokens.len()
    }

    pub fn len(&self) -> usize {
        self.statements.len()
    }

    pub fn tokens(&self, statement: usize) -> &[Token] {
        &self.tokens[self.statements[statement].clone()]
    }

    pub fn span(&self, statement: usize) -> Span {
        let range = &self.statements[statement];
        Span::new(self.tokens[range.start].span.start, self.tokens[range.end - 1].span.end)
    }

    pub fn text(&self, statement: usize) -> &str {
        self.file.slice(self.span(statement))
    }

    pub fn line(&self, statement: usize) -> usize {
        self.file.line(self.span(statement).start)
    }

    /// The indentation of its line, which approximates the depth of its block.
    pub fn indent(&self, statement: usize) -> usize {
        self.file.indent_at(self.span(statement).start).len()
    }

    /// The text of its token at `position`, or an empty string.
    pub fn word(&self, statement: usize, position: usize) -> &str {
        self.tokens(statement).get(position).map_or("", |token| self.file.slice(token.span))
    }

    pub fn has(&self, statement: usize, word: u64) -> bool {
        self.tokens(statement).iter().any(|token| token.hash == word)
    }

    /// The statements that overlap `span`.
    pub fn within(&self, span: Span) -> Range<usize> {
        let first = self.statements.partition_point(|range| self.tokens[range.end - 1].span.end <= span.start);
        first..self.statements.partition_point(|range| self.tokens[range.start].span.start < span.end).max(first)
    }
}

/// Counts the pairs of adjacent tokens in some statements. Comparing pairs makes similarity depend on order.
#[derive(Default)]
pub struct Pairs {
    counts: FxHashMap<(u64, u64), usize>,
    pub total: usize,
}

impl Pairs {
    pub fn of(code: &Code, statements: impl IntoIterator<Item = usize>) -> Self {
        let mut pairs = Self::default();
        for statement in statements {
            let mut previous = 0;
            for token in code.tokens(statement) {
                *pairs.counts.entry((std::mem::replace(&mut previous, token.hash), token.hash)).or_default() += 1;
                pairs.total += 1;
            }
        }
        pairs
    }

    fn shared(&self, other: &Self) -> f32 {
        self.counts
            .iter()
            .map(|(pair, count)| other.counts.get(pair).map_or(0, |theirs| *theirs.min(count)))
            .sum::<usize>() as f32
    }

    /// The Dice coefficient, from 0 to 1.
    pub fn likeness(&self, other: &Self) -> f32 {
        2.0 * self.shared(other) / (self.total + other.total).max(1) as f32
    }

    /// The fraction of these pairs that `other` has too.
    pub fn share_in(&self, other: &Self) -> f32 {
        self.shared(other) / self.total.max(1) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_comments_and_wrapping_change_nothing() {
        let of = |path: &str, text: &str| Code::of(Arc::new(SourceFile::new(path, text.into()))).hashes;
        let cpp = of("a.cc", "void f() {\n  if (a <= b) g({1, 2}, \"x y\");\n  RUN([&] { h(); });\n}");
        assert_eq!(cpp, of("a.cc", "void f(){ if(a<=b){ /* so */ g({1,2,},\n\"x \" \"y\"); } RUN([&]{\nh();\n}); }"));
        assert_eq!(cpp.len(), 5);
        assert_ne!(of("a.cc", "f(a <= b);"), of("a.cc", "f(a < b);"));
        assert_eq!(
            of("a.py", "def f(a):\n  g(a, 'x')\n"),
            of("a.py", "def f(\n  a,\n):  # why\n    \"\"\"Doc.\"\"\"\n    g(a, \\\n \"x\")")
        );
        assert_eq!(of("a.py", "assert a, 'b'\nx = f(a)"), of("a.py", "assert (\n  a\n), 'b'\nx = (f(a))"));
        assert_ne!(of("a.py", "g('{a}')"), of("a.py", "g(f'{a}')"));
    }
}
