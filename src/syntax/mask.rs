//! Rewrites C++ so that the grammar can read it. Every rewrite keeps the length, so positions
//! in the tree are positions in the file.

use crate::base::source::{Language, Span, glob_matches};

/// Annotations that occur where the grammar allows none. They are blanked together with their arguments.
const ANNOTATIONS: &[&str] = &[
    "__global__",
    "__device__",
    "__host__",
    "__shared__",
    "__constant__",
    "__forceinline__",
    "__noinline__",
    "__inline__",
    "__restrict__",
    "__restrict",
    "__grid_constant__",
    "__align__",
    "__attribute__",
    "__declspec",
    "__block",
    "__bridge",
    "__ubsan_*",
    "_Pragma",
    "__launch_bounds__",
    "*LAUNCH_BOUNDS*",
    "*_RESTRICT",
    "RESTRICT",
    "*GUARDED_BY",
    "*LOCKS_REQUIRED",
    "*LOCKS_EXCLUDED",
    "*ACQUIRED_AFTER",
    "*ACQUIRED_BEFORE",
    "*THREAD_SAFETY_ANALYSIS",
    "*_ATTRIBUTE_*",
    "*MUST_USE_RESULT",
    "*_UNUSED",
    "*_INLINE",
    "*_NOINLINE",
    "*_HOST_DEVICE",
    "*_DEVICE_FUNC",
    "*_API",
    "*_EXPORT",
    "*_PUBLIC",
    "*_NODISCARD",
    "*_FALLTHROUGH",
    "*_UNROLL",
    "*_UNROLL_LOOP",
    "*_DIAGNOSTIC_*",
];

/// A copy of `text` with comments blanked, and with the contents of string literals blanked too.
pub fn blank_literals(text: &str, language: Language) -> Vec<u8> {
    let source = text.as_bytes();
    let mut code = source.to_vec();
    let find = |from: usize, end: &[u8]| {
        let found = source
            .get(from..)
            .and_then(|rest| rest.windows(end.len()).position(|window| window[0] == end[0] && window == end));
        found.map_or(source.len(), |at| from + at)
    };
    let cpp = language == Language::Cpp;
    let mut at = 0;
    let may_open = |byte: &u8| matches!(byte, b'/' | b'#' | b'"' | b'\'');
    while let Some(plain) = source.get(at..).and_then(|rest| rest.iter().position(may_open)) {
        at += plain;
        let rest = &source[at..];
        let before = source[..at].last().copied().unwrap_or(b' ');
        let comment_until = |end| (at..end, end);
        let (blank, next) = match rest {
            [b'/', b'/', ..] if cpp => comment_until(find(at, b"\n")),
            [b'#', ..] if !cpp => comment_until(find(at, b"\n")),
            [b'/', b'*', ..] if cpp => comment_until(find(at + 2, b"*/") + 2),
            [quote @ (b'"' | b'\''), second, third, ..] if !cpp && quote == second && quote == third => {
                let end = find(at + 3, &rest[..3]);
                (at + 3..end, end + 3)
            }
            [b'"', ..] if cpp && before == b'R' => {
                let tag = &rest[1..rest.iter().take(18).position(|&byte| byte == b'(').unwrap_or(1)];
                let end = find(at, &[b")", tag, b"\""].concat()) + tag.len() + 1;
                (at + 1..end, end + 1)
            }
            [quote @ (b'"' | b'\''), ..] if !(cpp && *quote == b'\'' && before.is_ascii_hexdigit()) => {
                let mut end = at + 1;
                while source.get(end).is_some_and(|byte| byte != quote && *byte != b'\n') {
                    end += if source[end] == b'\\' { 2 } else { 1 };
                }
                (at + 1..end, end + 1)
            }
            _ => (at..at, at + 1),
        };
        let end = blank.end.min(code.len());
        blank_range(&mut code[blank.start.min(end)..end]);
        at = next;
    }
    code
}

fn blank_range(bytes: &mut [u8]) {
    bytes.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn is_macro_name(word: &str) -> bool {
    word.len() > 3
        && !word.bytes().any(|byte| byte.is_ascii_lowercase())
        && !word.starts_with(|c: char| c.is_ascii_digit())
}

pub struct Masked {
    /// The text that is given to the parser.
    pub output: Vec<u8>,
    /// The same text without comments, literals and directives. The rewrites decide by looking at this.
    pub code: Vec<u8>,
    /// Where the grid of each CUDA launch opens.
    pub launches: Vec<usize>,
    /// Where the names of the classes are that have been passed.
    classes: Vec<Span>,
}

impl Masked {
    pub fn new(text: &str) -> Self {
        let code = blank_literals(text, Language::Cpp);
        let mut masked = Self { output: text.into(), code, launches: vec![], classes: vec![] };
        if text.starts_with('\u{feff}') {
            masked.blank(0, 3);
        }
        masked
    }

    pub fn blank(&mut self, start: usize, end: usize) {
        blank_range(&mut self.output[start..end]);
        self.hide(start, end);
    }

    /// Hides a range from the rewrites. The parser still sees it.
    pub fn hide(&mut self, start: usize, end: usize) {
        blank_range(&mut self.code[start..end]);
    }

    fn put(&mut self, at: usize, text: &[u8]) {
        self.output[at..at + text.len()].copy_from_slice(text);
        self.code[at..at + text.len()].copy_from_slice(text);
    }

    /// Turns the condition of an `#if` into one identifier, the same for the same condition.
    pub fn plain_directive(&mut self, line: Span) {
        let text = &mut self.output[line.start + 1..line.end];
        let keyword_start = text.iter().position(u8::is_ascii_alphabetic).unwrap_or(0);
        let keyword_end =
            keyword_start + text[keyword_start..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        if let (b"if" | b"elif", [space, condition @ ..]) = {
            let (keyword, rest) = text.split_at_mut(keyword_end);
            (&keyword[keyword_start..], rest)
        } {
            *space = b' ';
            condition.iter_mut().filter(|byte| !byte.is_ascii_alphabetic()).for_each(|byte| *byte = b'_');
        }
    }

    pub fn previous(&self, at: usize) -> Option<u8> {
        self.code[..at].trim_ascii_end().last().copied()
    }

    fn skip_space(&self, at: usize) -> usize {
        self.code.len() - self.code[at..].trim_ascii_start().len()
    }

    fn byte(&self, at: usize) -> u8 {
        self.code.get(at).copied().unwrap_or(0)
    }

    fn word_end(&self, at: usize) -> usize {
        at + self.code[at..].iter().take_while(|&&byte| is_word(byte)).count()
    }

    /// Just past the bracket that closes the one at `at`.
    fn group_end(&self, at: usize) -> Option<usize> {
        // Without a limit, unbalanced input would take quadratic time.
        const LONGEST_GROUP: usize = 1 << 15;
        let mut depth = 0;
        let closes = |byte: &u8| {
            depth += i32::from(matches!(byte, b'(' | b'[' | b'{')) - i32::from(matches!(byte, b')' | b']' | b'}'));
            depth == 0
        };
        self.code[at..].iter().take(LONGEST_GROUP).position(closes).map(|offset| at + offset + 1)
    }

    pub fn rewrite(&mut self, objective_c: bool) {
        let mut at = 0;
        while at < self.code.len() {
            if is_word(self.code[at]) {
                let end = self.word_end(at);
                if self.code[at] == b'_' || self.code[at].is_ascii_uppercase() {
                    self.rewrite_word(at, end);
                } else if matches!(&self.code[at..end], b"absl_nonnull" | b"absl_nullable") {
                    self.blank(at, end);
                } else if matches!(&self.code[at..end], b"class" | b"struct") {
                    let name = self.skip_space(end);
                    self.classes.push(Span::new(name, self.word_end(name)));
                }
                at = end;
                continue;
            }
            match self.code[at..] {
                [b'<', b'<', b'<', ..] => self.rewrite_launch(at),
                [b',', ..] if self.byte(self.skip_space(at + 1)) == b')' => self.blank(at, at + 1),
                // A macro's argument may be empty.
                [b' ', b',', ..] if self.previous(at) == Some(b',') => self.put(at, b"0"),
                [b'@' | b'[' | b'^', ..] if objective_c => self.rewrite_objective_c(at),
                _ => {}
            }
            at += 1;
        }
    }

    /// `kernel<<<grid, block>>>(args)` becomes `kernel(grid, block)(args)`.
    fn rewrite_launch(&mut self, at: usize) {
        let statement = self.code[at..].split(|&byte| byte == b';').next().unwrap_or(&[]);
        if let Some(close) = statement.windows(3).position(|window| window == b">>>") {
            self.put(at, b"(  ");
            self.put(at + close, b"  )");
            self.launches.push(at);
        }
    }

    fn rewrite_word(&mut self, start: usize, end: usize) {
        let word = String::from_utf8_lossy(&self.code[start..end]).into_owned();
        // The grammar may lose a whole function over `"%" PRId64 ", " PRId64`.
        if self.previous(start) == Some(b'"') && (word.starts_with("PRI") || word.contains("_PRI")) {
            return self.blank(start, end);
        }
        if !word.starts_with('_') && !is_macro_name(&word) {
            return;
        }
        let next = self.skip_space(end);
        let call_end = if self.byte(next) == b'(' { self.group_end(next) } else { None };
        let following = self.skip_space(call_end.unwrap_or(end));
        let is_operand = matches!(self.previous(start), Some(b'=' | b':' | b'.')) && !is_word(self.byte(following));
        if !is_operand && ANNOTATIONS.iter().any(|pattern| glob_matches(pattern, &word)) {
            return self.blank(start, call_end.unwrap_or(end));
        }
        if !is_macro_name(&word) {
            return;
        }
        if word.ends_with("_LAMBDA") && self.previous(start) == Some(b']') {
            return self.blank(start, end);
        }
        let opens_statement = matches!(self.previous(start), None | Some(b';' | b'{' | b'}' | b')'));
        match call_end {
            Some(call_end) if self.is_definition(next + 1, call_end - 1) => {
                self.blank(start, next + 1);
                self.blank(call_end - 1, call_end);
            }
            Some(call_end) => {
                if word.contains("ASSIGN_OR") {
                    self.drop_declared_type(next + 1);
                }
                let unterminated = is_word(self.byte(following)) || matches!(self.byte(following), b'}' | 0);
                let has_room = self.output.get(call_end).is_some_and(u8::is_ascii_whitespace);
                if opens_statement && unterminated && has_room && !self.in_parentheses(start) {
                    // A directive must keep the line break before it.
                    let breaks_directive = self.output[call_end..].trim_ascii_start().starts_with(b"#");
                    if !breaks_directive {
                        self.put(call_end, b";");
                    }
                }
            }
            None if word.contains('_') && (self.precedes_declaration(next) || self.is_constructor(next)) => {
                self.blank(start, end)
            }
            None => {}
        }
    }

    /// Whether the range starts with the head of a function and ends with a body, as a macro's argument may.
    fn is_definition(&self, start: usize, end: usize) -> bool {
        let argument = &self.code[start..end];
        let Some(open) = argument.iter().position(|byte| *byte == b'(') else { return false };
        let head = argument[..open].trim_ascii();
        argument.trim_ascii_end().ends_with(b"}")
            && head.iter().any(u8::is_ascii_whitespace)
            && !head.starts_with(b"if ")
            && !head.iter().any(|byte| b",;=[{".contains(byte))
            && self.group_end(start + open).is_some_and(|close| self.byte(self.skip_space(close)) == b'{')
    }

    /// Whether the nearest open bracket before `at` is a parenthesis.
    fn in_parentheses(&self, at: usize) -> bool {
        let mut depth = 0;
        for &byte in self.code[..at].iter().rev().take(1 << 13) {
            match byte {
                b')' | b'}' => depth += 1,
                b'(' | b'{' if depth > 0 => depth -= 1,
                b'(' => return true,
                b'{' | b';' if depth == 0 => return false,
                _ => {}
            }
        }
        false
    }

    /// A macro followed by a type and a name can only be an annotation.
    fn precedes_declaration(&self, next: usize) -> bool {
        let end = self.word_end(next);
        let after = self.byte(self.skip_space(end));
        let is_const = &self.code[next..end] == b"const";
        end > next
            && &self.code[next..end] != b"operator"
            && (is_word(after) || !is_const && matches!(after, b':' | b'<' | b'*' | b'&'))
    }

    /// A constructor or destructor has no type, so a macro before one can only be an annotation.
    fn is_constructor(&self, at: usize) -> bool {
        const NEAREST_CLASSES: usize = 32;
        let start = at + usize::from(self.byte(at) == b'~');
        let name = &self.code[start..self.word_end(start)];
        !name.is_empty()
            && self.byte(self.skip_space(start + name.len())) == b'('
            && self.classes.iter().rev().take(NEAREST_CLASSES).any(|class| self.code[class.start..class.end] == *name)
    }

    /// `MACRO(const T& name, value)` becomes `MACRO(name, value)`.
    fn drop_declared_type(&mut self, start: usize) {
        let mut depth = 0;
        let ends_argument = |byte: &u8| {
            depth += i32::from(matches!(byte, b'<' | b'(' | b'[')) - i32::from(matches!(byte, b'>' | b')' | b']'));
            depth < 0 || depth == 0 && *byte == b','
        };
        let Some(length) = self.code[start..].iter().position(ends_argument) else { return };
        let argument = self.code[start..start + length].trim_ascii_end();
        let type_length = argument.iter().rposition(|&byte| !is_word(byte)).map_or(0, |at| at + 1);
        if type_length < argument.len() && argument[..type_length].last().is_some_and(|byte| b" \n&*".contains(byte)) {
            self.blank(start, start + type_length);
        }
    }

    fn rewrite_objective_c(&mut self, at: usize) {
        let before = self.code[..at].trim_ascii_end();
        let follows_value = before.last().is_some_and(|&byte| is_word(byte) || byte == b']' || byte == b')')
            && !before.ends_with(b"return")
            && before.len() == at;
        let opaque_group = |masked: &mut Self, open: usize| {
            if let Some(end) = masked.group_end(open) {
                masked.blank(at, end);
                masked.put(at, b"_");
            }
        };
        match (self.byte(at), self.byte(at + 1)) {
            (b'@', b'[' | b'{') => opaque_group(self, at + 1),
            (b'@', _) if self.code[at..].starts_with(b"@autoreleasepool") => self.blank(at, self.word_end(at + 1)),
            (b'@', _) => self.blank(at, at + 1),
            (b'^', b'(' | b'{') if at > 0 && self.byte(at - 1) == b' ' && !follows_value => self.put(at - 1, b"[]"),
            (b'[', _) if !follows_value => {
                let after = self.group_end(at).map(|end| self.byte(self.skip_space(end)));
                if !matches!(after, Some(b'(' | b'{' | b'=')) {
                    opaque_group(self, at);
                }
            }
            _ => {}
        }
    }
}
