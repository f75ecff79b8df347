//! Breaks a new line of code so that it fits the width that its file keeps.

use crate::base::source::Language;
use crate::syntax::blank_literals;

const USUAL_WIDTHS: [usize; 4] = [80, 88, 100, 120];
const CONTINUATION: usize = 4;
/// A formatter leaves a string whole, and a linter allows it this width.
const LONGEST_MESSAGE: usize = 120;

/// The narrowest of the usual widths that nearly all lines of `text` keep.
fn line_width(text: &str) -> usize {
    let lengths: Vec<usize> = text.lines().map(str::len).collect();
    let is_kept = |width: &usize| lengths.iter().filter(|length| *length > width).count() * 25 <= lengths.len();
    USUAL_WIDTHS.into_iter().find(is_kept).unwrap_or(120)
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub language: Language,
    pub width: usize,
    /// Arguments fill their lines, under the first one if they can. Otherwise each has a line of its own.
    pub aligns: bool,
}

impl Layout {
    /// The habits of the file with this `text`. It aligns if it keeps its width on every line, and breaks more calls
    /// after an argument than before the first.
    pub fn of(text: &str, language: Language) -> Self {
        let width = line_width(text);
        let count = |test: fn(&str) -> bool| text.lines().map(str::trim_end).filter(|line| test(line)).count();
        let aligned = count(|line| line.ends_with(',') && line.matches('(').count() > line.matches(')').count());
        let aligns = language == Language::Cpp
            && aligned > count(|line| line.ends_with('('))
            && text.lines().all(|line| line.len() <= width || line.starts_with(['#', '/']));
        Self { language, width, aligns }
    }

    /// `line`, which may have an indentation of its own, after `indent`.
    pub fn indented(self, indent: &str, line: &str) -> String {
        let (own, code) = line.split_at(line.len() - line.trim_start().len());
        self.lines(&format!("{indent}{own}"), code)
    }

    /// The same for a call in Python, as Black and Ruff write it. PyTorch's lint asks for that.
    pub fn exploded(self, indent: &str, line: &str) -> String {
        let (code, indent) = (line.trim_start(), format!("{indent}{}", &line[..line.len() - line.trim_start().len()]));
        let call = code.strip_suffix(')').and_then(|rest| rest.split_once('('));
        let Some((callee, inside)) = call.filter(|_| indent.len() + code.len() > self.width) else {
            return self.lines(&indent, code);
        };
        let inner = format!("{indent}{:CONTINUATION$}", "");
        let argument = |text: &str| {
            let is_long = inner.len() + text.len() >= self.width;
            let pieces = match text.strip_prefix("lambda: ") {
                Some(message) if inner.len() + text.len() >= LONGEST_MESSAGE => {
                    let within = Self { width: self.width.saturating_sub(inner.len()), ..self };
                    within.literal(message, 0, "lambda: ,".len()).map(|pieces| format!("lambda: {pieces}"))
                }
                Some(_) => None,
                None => [" or ", " and ", " | ", " & "].into_iter().filter(|_| is_long).find_map(|operator| {
                    let operands = self.split(text, operator);
                    (operands.len() > 1).then(|| operands.join(&format!("\n{}", operator.trim_start())))
                }),
            };
            format!("{inner}{},\n", pieces.as_deref().unwrap_or(text).replace('\n', &format!("\n{inner}")))
        };
        format!(
            "{indent}{callee}(\n{}{indent})\n",
            self.split(inside, ", ").into_iter().map(argument).collect::<String>()
        )
    }

    /// `code` after `indent`, on as many lines as it needs.
    pub fn lines(self, indent: &str, code: &str) -> String {
        let within = Self { width: self.width.saturating_sub(indent.len()), ..self };
        let is_long = code.len() > within.width;
        let test = code.strip_prefix("if ").and_then(|rest| rest.strip_suffix(':')).filter(|_| is_long);
        let code = test.map_or(code.to_owned(), |test| format!("if ({test}):"));
        within.broken(&code, 0, 0).lines().map(|line| format!("{indent}{line}\n")).collect()
    }

    /// `code` begins at `column`, and `tail` characters follow it.
    fn broken(self, code: &str, column: usize, tail: usize) -> String {
        if column + code.len() + tail <= self.width {
            return code.to_owned();
        }
        if let Some(body) = code.strip_prefix("lambda: ") {
            return format!("lambda: {}", self.broken(body, column + code.len() - body.len(), tail));
        }
        for operator in [" || ", " or ", " && ", " and ", " << ", " + "] {
            let operands = self.split(code, operator);
            if operands.len() > 1 {
                return self.joined(&operands, operator.trim_end(), column, tail, true);
            }
        }
        self.literal(code, column, tail).or_else(|| self.call(code, column, tail)).unwrap_or_else(|| code.to_owned())
    }

    /// The parts of `code` between those `separator`s that are outside brackets and literals.
    fn split<'c>(self, code: &'c str, separator: &str) -> Vec<&'c str> {
        let (bare, mut depth, mut start, mut parts) = (blank_literals(code, self.language), 0, 0, vec![]);
        for (at, byte) in bare.iter().enumerate() {
            depth += i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte));
            if depth == 0 && at >= start && bare[at..].starts_with(separator.as_bytes()) {
                parts.push(&code[start..at]);
                start = at + separator.len();
            }
        }
        parts.push(&code[start..]);
        parts
    }

    /// `parts` under each other, with `mark` after all but the last. If it `fills`, short parts share a line.
    fn joined(self, parts: &[&str], mark: &str, column: usize, tail: usize, fills: bool) -> String {
        let (mut text, mut end) = (String::new(), None::<usize>);
        for (index, part) in parts.iter().enumerate() {
            let (mark, tail) = if index + 1 == parts.len() { ("", tail) } else { (mark, mark.len()) };
            if let Some(at) = end.filter(|at| fills && at + 1 + part.len() + tail <= self.width) {
                text += &format!(" {part}{mark}");
                end = Some(at + 1 + part.len() + tail);
                continue;
            }
            let own = self.broken(part, column, tail);
            let before = if index == 0 { String::new() } else { format!("\n{:column$}", "") };
            text += &format!("{before}{own}{mark}");
            end = (fills && !own.contains('\n') || own.ends_with('"')).then(|| match own.rsplit_once('\n') {
                Some((_, last)) => last.len() + tail,
                None => column + own.len() + tail,
            });
        }
        text
    }

    /// A string as several that the compiler joins.
    fn literal(self, code: &str, column: usize, tail: usize) -> Option<String> {
        let prefix = if code.starts_with("f\"") { "f" } else { "" };
        let content = code.strip_prefix(prefix)?.strip_prefix('"')?.strip_suffix('"')?;
        // PyTorch's style leaves a long string whole, so that a search finds it.
        if self.language == Language::Cpp && !self.aligns {
            return Some(code.to_owned());
        }
        let room = self.width.saturating_sub(column + tail + prefix.len() + 2).max(20);
        let (mut pieces, mut is_in_field) = (Vec::<String>::new(), false);
        let mut words = Vec::<String>::new();
        for word in content.split_inclusive(' ') {
            match words.last_mut().filter(|_| is_in_field) {
                Some(field) => *field += word,
                None => words.push(word.to_owned()),
            }
            is_in_field = words.last().is_some_and(|word| word.matches('{').count() > word.matches('}').count());
        }
        for word in words {
            match pieces.last_mut().filter(|piece| piece.len() + word.len() <= room) {
                Some(piece) => *piece += &word,
                None => pieces.push(word),
            }
        }
        let quoted = |piece: &String| format!("{}\"{piece}\"", if piece.contains(['{', '}']) { prefix } else { "" });
        Some(pieces.iter().map(quoted).collect::<Vec<_>>().join(&format!("\n{:column$}", "")))
    }

    /// Breaks within the last pair of parentheses, if that ends `code`.
    fn call(self, code: &str, column: usize, tail: usize) -> Option<String> {
        let bare = blank_literals(code, self.language);
        let close = code.trim_end_matches([';', ':', '{', ' ']).strip_suffix(')')?.len();
        let mut depth = 0;
        let open = (0..=close).rev().find(|&at| {
            depth += i32::from(bare[at] == b')') - i32::from(bare[at] == b'(');
            depth == 0
        })?;
        let (head, inside, rest) = (&code[..=open], &code[open + 1..close], &code[close..]);
        let (arguments, tail) = (self.split(inside, ", "), tail + rest.len());
        let aligned = format!("{head}{}{rest}", self.joined(&arguments, ",", column + head.len(), tail, true));
        let hang = column + CONTINUATION;
        let fills = self.aligns || hang + inside.len() + tail <= self.width;
        let hanging = format!("{head}\n{:hang$}{}{rest}", "", self.joined(&arguments, ",", hang, tail, fills));
        let fits =
            aligned.lines().enumerate().all(|(row, line)| line.len() + if row == 0 { column } else { 0 } <= self.width);
        let breaks = |text: &str| text.matches('\n').count() + text.matches("\"\n").count();
        let is_test = ["if (", "for (", "(", "!("].contains(&head);
        let is_aligned = is_test || self.aligns && fits && breaks(&aligned) <= breaks(&hanging);
        (!inside.is_empty()).then_some(if is_aligned { aligned } else { hanging })
    }
}
