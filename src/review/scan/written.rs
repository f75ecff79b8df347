//! Finds checks by their words alone, so also in code that the parser or the evaluator does not get to.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use crate::base::source::{Language, Span, one_line, shorten};
use crate::library::dialect::Failure;
use crate::program::Unit;
use crate::syntax::ir::ExprKind;
use crate::syntax::statements::{Class, Code};

/// How many statements may stand between a test and the error that it leads to.
const LONGEST_BRANCH: usize = 6;
const BRANCHES: [&str; 5] = ["if", "elif", "else", "case", "default"];
const COMPARISONS: [&str; 7] = ["==", "!=", "<", "<=", ">", ">=", "!"];

#[derive(Clone)]
pub struct WrittenCheck {
    /// From its test to its error.
    pub statements: Range<usize>,
    pub span: Span,
    /// Up to the end of its condition.
    pub head: Span,
    /// The same for the same condition, whatever the layout and the message.
    pub key: u64,
    /// It is a call that only its name makes a check.
    pub is_guess: bool,
}

/// A file's statements, and the dialect that says which are checks.
pub struct Text<'u> {
    pub unit: &'u Unit,
    pub code: Code,
}

impl WrittenCheck {
    pub fn shown(&self, unit: &Unit) -> String {
        let text = one_line(&unit.file.slice(self.head).replace('\\', " "));
        let unclosed = text.matches('(').count().saturating_sub(text.matches(')').count());
        shorten(&(text + &")".repeat(unclosed)), 80)
    }
}

impl<'u> Text<'u> {
    pub fn of(unit: &'u Unit) -> Self {
        Self { unit, code: Code::of(unit.file.clone()) }
    }

    pub fn words(&self, statement: usize) -> Vec<&str> {
        self.code.tokens(statement).iter().map(|token| self.code.file.slice(token.span)).collect()
    }

    /// The checks that overlap `span`.
    pub fn checks_in(&self, span: Span) -> Vec<WrittenCheck> {
        let own = self.code.within(span);
        let reach =
            if own.is_empty() { own.clone() } else { own.start..(own.end + LONGEST_BRANCH).min(self.code.len()) };
        reach.filter_map(|at| self.check_at(at)).filter(|check| check.statements.start < own.end).collect()
    }

    pub fn checks(&self) -> Vec<WrittenCheck> {
        (0..self.code.len()).filter_map(|at| self.check_at(at)).collect()
    }

    /// The check that ends with this statement.
    fn check_at(&self, at: usize) -> Option<WrittenCheck> {
        let (words, dialect) = (self.words(at), &self.unit.dialect);
        let is_python = dialect.language == Language::Python;
        let mut guess = None;
        for (position, word) in words.iter().enumerate() {
            if *word == if is_python { "raise" } else { "throw" } {
                return self.branch_to(at, position);
            }
            if is_python && *word == "assert" {
                return Some(self.check(at, at, arguments(&words, position + 1).first()?.end, false));
            }
            if self.code.tokens(at)[position].class != Class::Word || words.get(position + 1) == Some(&"::") {
                continue;
            }
            let is_call = words.get(position + 1) == Some(&"(");
            let mut start = position;
            while start >= 2 && ["::", ".", "->"].contains(&words[start - 1]) {
                start -= 2;
            }
            let (path, before) = (|| words[start..=position].concat(), words[..start].last().copied());
            if before == Some("return") && dialect.names.failures.has(&path()) {
                return self.branch_to(at, start - 1);
            }
            if !is_call || matches!(before, Some("define" | "def")) {
                continue;
            }
            let given = arguments(&words, position + 2);
            let Some(guard) = dialect.functions.find(&path(), given.len()).filter(|it| it.failure.is_some()) else {
                let is_check = dialect.names.checkers.has(word) && !dialect.names.inert.has(word);
                if start == 0 && is_check && words.last() == Some(&")") {
                    guess = guess.or(Some(self.check(at, at, words.len(), true)));
                }
                continue;
            };
            let tested = &given[..guard.params.len()];
            let is_false = |argument: &Range<usize>| words[argument.clone()] == ["false"];
            if guard.steps.iter().any(|step| matches!(step.kind, ExprKind::Bool(false))) || tested.iter().any(is_false)
            {
                return self.branch_to(at, start);
            }
            let is_plain = guard.steps.iter().all(|step| step.as_name().is_some());
            if guard.failure == Some(Failure::DebugOnly) || is_plain && self.is_action(&words[tested.last()?.clone()]) {
                return None;
            }
            return Some(self.check(at, at, tested.last().map_or(words.len(), |last| last.end), false));
        }
        guess
    }

    /// Whether a guard's argument does some work and gives a status, so that it is no test of an input.
    fn is_action(&self, argument: &[&str]) -> bool {
        let tests = |word: &&str| {
            COMPARISONS[..2].contains(word)
                || word.to_lowercase().starts_with("is")
                || word.starts_with("With")
                || self.unit.dialect.names.checkers.has(word)
        };
        let compares = argument.iter().take_while(|word| **word != "(").any(|word| *word == "!")
            || argument.iter().rev().take_while(|word| **word != ")").any(|word| COMPARISONS.contains(word));
        argument.last() == Some(&")") && !argument.ends_with(&["(", ")"]) && !compares && !argument.iter().any(tests)
    }

    /// The check whose error starts at the token `position`. An error that no test leads to is no check.
    fn branch_to(&self, at: usize, position: usize) -> Option<WrittenCheck> {
        let (code, words) = (&self.code, self.words(at));
        if words[..position].iter().any(|word| BRANCHES.contains(word)) {
            return Some(self.check(at, at, position, false));
        }
        let is_branch = |other: usize| {
            let words = self.words(other);
            words.iter().any(|word| BRANCHES.contains(word)) && matches!(words.last(), Some(&")" | &":" | &"else"))
        };
        let encloses = |other: &usize| code.indent(*other) < code.indent(at) || other + 1 == at && is_branch(*other);
        let first = (at.saturating_sub(LONGEST_BRANCH)..at).rev().find(encloses).filter(|it| is_branch(*it))?;
        Some(self.check(first, at, code.tokens(first).len(), false))
    }

    /// `head` is the number of tokens of the statement `first` that state the condition.
    fn check(&self, first: usize, last: usize, head: usize, is_guess: bool) -> WrittenCheck {
        let tokens = &self.code.tokens(first)[..head.max(1)];
        let span = Span::new(self.code.span(first).start, self.code.span(last).end);
        WrittenCheck {
            statements: first..last + 1,
            span,
            head: Span::new(span.start, tokens[tokens.len() - 1].span.end),
            key: tokens.iter().fold(0, |key, token| FxBuildHasher.hash_one((key, token.hash))),
            is_guess,
        }
    }

    /// Whether `own` is the call `check` of `other` with more arguments.
    pub fn has_all_of(&self, own: &WrittenCheck, other: &Text, check: &WrittenCheck) -> bool {
        let [words, theirs] = [self.words(own.statements.start), other.words(check.statements.start)];
        let mut rest = words.iter();
        words.first() == theirs.first() && theirs.iter().all(|word| rest.any(|own| own == word))
    }

    /// The variables that a check tests. Those of a `case` are in the head of its `switch`.
    pub fn subjects(&self, check: &WrittenCheck) -> Vec<&str> {
        const LONGEST_SWITCH: usize = 200;
        let first = check.statements.start;
        let is_switch = |at: &usize| ["switch", "match"].contains(&self.code.word(*at, 0));
        let switch = ["case", "default"].contains(&self.code.word(first, 0));
        let head = (first.saturating_sub(LONGEST_SWITCH)..first).rev().filter(|_| switch).find(is_switch);
        let mut names = vec![];
        for at in head.into_iter().chain([first]) {
            let (words, tokens) = (self.words(at), self.code.tokens(at));
            let is_variable = |position: &usize| {
                tokens[*position].class == Class::Word
                    && tokens[*position].span.end <= check.head.end
                    && *position > 0
                    && !matches!(words.get(position + 1), Some(&"(" | &"::"))
                    && !["if", "not", "and", "or", "is", "in", "None", "nullptr"].contains(&words[*position])
            };
            names.extend((0..words.len()).filter(is_variable).map(|position| words[position]));
        }
        names
    }
}

/// The items of the list that starts at `start`, up to its closing bracket or the end.
pub fn arguments(words: &[&str], start: usize) -> Vec<Range<usize>> {
    let (mut items, mut first, mut depth, mut end) = (vec![], start, 0, words.len());
    for (at, word) in words.iter().enumerate().skip(start) {
        match *word {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" if depth == 0 => {
                end = at;
                break;
            }
            ")" | "]" | "}" => depth -= 1,
            "," if depth == 0 => items.push(std::mem::replace(&mut first, at + 1)..at),
            _ => {}
        }
    }
    items.extend((first < end).then_some(first..end));
    items
}
