//! Reads preprocessor lines, and blanks those that the parser cannot handle.

use super::ir::{Expr, Import, Macro, Module, Param};
use super::mask::{Masked, blank_literals};
use crate::base::source::{Language, Span, squeeze};

/// One `#if` with its `#elif`, `#else` and `#endif` lines.
type Conditional = Vec<Span>;

/// The arms to read, as a build would choose them: for an `#if` line without white space, the position of the arm.
/// A position past the last arm chooses none.
pub type Configuration = [(String, usize)];

pub fn read(text: &str, configuration: &Configuration, masked: &mut Masked, module: &mut Module) {
    let lines = directive_lines(&masked.code);
    let groups = group(text, &lines);
    let mut grouped: Vec<Span> = groups.concat();
    grouped.sort_unstable();
    for line in lines {
        match keyword(text, line) {
            ("include" | "import", rest) => module.imports.extend(include(rest)),
            ("define", rest) => define(rest, line.end - rest.len(), module),
            _ => {}
        }
        match grouped.binary_search(&line) {
            Ok(_) => masked.hide(line.start, line.end),
            Err(_) => masked.blank(line.start, line.end),
        }
    }
    for group in groups {
        simplify(text, configuration, masked, &group);
    }
}

/// The conditionals of a file. One that lies within another comes before it.
pub fn conditionals(text: &str) -> Vec<Conditional> {
    group(text, &directive_lines(&blank_literals(text, Language::Cpp)))
}

/// The word after the `#`, and the rest of the line.
fn keyword(text: &str, line: Span) -> (&str, &str) {
    let directive = text.get(line.start + 1..line.end).unwrap_or("").trim_start();
    let keyword = directive.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or("");
    (keyword, directive[keyword.len()..].trim_start())
}

fn group(text: &str, lines: &[Span]) -> Vec<Conditional> {
    let (mut open, mut closed): (Vec<Conditional>, Vec<Conditional>) = Default::default();
    for line in lines {
        match keyword(text, *line).0 {
            "if" | "ifdef" | "ifndef" => open.push(vec![*line]),
            "elif" | "else" => open.last_mut().into_iter().for_each(|group| group.push(*line)),
            "endif" => closed.extend(open.pop().map(|group| [group, vec![*line]].concat())),
            _ => {}
        }
    }
    closed
}

fn directive_lines(code: &[u8]) -> Vec<Span> {
    let (mut lines, mut at, mut start) = (Vec::new(), 0, None);
    for line in code.split_inclusive(|&byte| byte == b'\n') {
        let indent = line.len() - line.trim_ascii_start().len();
        if start.is_none() && line.get(indent) == Some(&b'#') {
            start = Some(at + indent);
        }
        if !line.trim_ascii_end().ends_with(b"\\") {
            lines.extend(start.take().map(|start| Span::new(start, at + line.trim_ascii_end().len())));
        }
        at += line.len();
    }
    lines
}

fn include(rest: &str) -> Option<Import> {
    let path = rest.strip_prefix(['"', '<'])?.split(['"', '>']).next()?;
    Some(Import { module: path.to_owned(), item: None, alias: None })
}

fn define(rest: &str, start: usize, module: &mut Module) {
    let name_end = rest.find(|c| !crate::base::source::is_word_char(c)).unwrap_or(rest.len());
    let (name, tail) = rest.split_at(name_end);
    let span = Span::new(start, start + rest.len());
    let Some((params, body)) = tail.strip_prefix('(').and_then(|tail| tail.split_once(')')) else {
        if tail.trim().parse::<i64>().is_ok() {
            module.constants.push((name.to_owned(), Expr::new(super::cursor::integer(tail.trim()), span)));
        }
        let body_span = Span::new(span.end - tail.len(), span.end);
        let (name, body) = (name.to_owned(), Default::default());
        return module.plain_macros.push(Macro { name, params: vec![], span, body_span, body });
    };
    let param = |text: &str| {
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\\');
        let name = if text == "..." { "__VA_ARGS__" } else { text };
        Param { name: name.to_owned(), ty: String::new(), default: None, variadic: text.ends_with("..."), span }
    };
    module.macros.push(Macro {
        name: name.to_owned(),
        params: params.split(',').map(param).collect(),
        span,
        body_span: Span::new(span.end - body.len(), span.end),
        body: Default::default(),
    });
}

/// The parser can read a conditional only if its arms are whole statements. Of any other, one arm is kept.
fn simplify(text: &str, configuration: &Configuration, masked: &mut Masked, group: &Conditional) {
    let arms: Vec<Span> = group.windows(2).map(|pair| Span::new(pair[0].end, pair[1].start)).collect();
    let opening = squeeze(text.get(group[0].start..group[0].end).unwrap_or(""));
    let never = ["#if0", "#iffalse", "#if(0)", "#if(false)"].contains(&opening.as_str());
    let chosen = configuration.iter().find(|(line, _)| *line == opening).map(|(_, arm)| *arm).or(never.then_some(1));
    let after = masked.code[group[group.len() - 1].end..].trim_ascii_start();
    let whole = matches!(masked.previous(group[0].start), None | Some(b';' | b'{' | b'}'))
        && !after.starts_with(b"else")
        && arms.iter().all(|arm| holds_whole_statements(&masked.code[arm.start..arm.end]));
    if whole && chosen.is_none() {
        // The condition itself may use syntax that the grammar lacks.
        for line in group {
            masked.plain_directive(*line);
        }
        return;
    }
    group.iter().for_each(|line| masked.blank(line.start, line.end));
    for (index, arm) in arms.iter().enumerate() {
        if index != chosen.unwrap_or(0) {
            masked.blank(arm.start, arm.end);
        }
    }
}

fn holds_whole_statements(code: &[u8]) -> bool {
    let code = code.trim_ascii();
    let mut depth = 0i32;
    let balanced = code.iter().all(|byte| {
        depth += i32::from(matches!(byte, b'{' | b'(')) - i32::from(matches!(byte, b'}' | b')'));
        depth >= 0
    });
    let continues = [&b"else"[..], b"case ", b"default"].iter().any(|word| code.starts_with(word));
    balanced && depth == 0 && !continues && matches!(code.last(), None | Some(b';' | b'}'))
}
