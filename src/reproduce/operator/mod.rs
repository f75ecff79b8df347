//! The operators that a user can call, read from the library's own declarations.

mod python;
mod source;
mod tensorflow;
mod torch;

use std::sync::OnceLock;

pub use source::{Call, Library};

use super::sources::Sources;
use crate::base::source::{identifiers, is_word_char};
use crate::judge::witness::{Entry, Slot, Value};
use crate::library::dialect::{Kind, Type};

const MAX_NAMED_IN_A_REPORT: usize = 3;

#[derive(Clone)]
pub enum Sort {
    Tensor,
    Tensors,
    Int,
    /// With its usual length, where the declaration gives one.
    Ints(Option<usize>),
    /// Never empty.
    Choice(Vec<Value>),
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub sort: Sort,
    pub optional: bool,
    pub default: Option<Value>,
    pub by_name: bool,
    /// For tensors: those to try, likeliest first. Never empty.
    pub dtypes: Vec<&'static str>,
    /// Parameters of one group have the same dtype.
    pub group: Option<String>,
}

#[derive(Clone)]
pub struct Operator {
    pub library: Library,
    /// As a report would name it.
    pub name: String,
    /// What Python calls, and the import that this needs beside the library's.
    pub callee: String,
    pub import: Option<String>,
    pub parameters: Vec<Parameter>,
    /// The functions or classes that implement it.
    pub kernels: Vec<String>,
    /// Why it cannot be called here.
    pub obstacle: Option<String>,
}

impl Sort {
    fn flag() -> Self {
        Self::Choice(vec![Value::Bool(false), Value::Bool(true)])
    }

    fn codes(codes: &[&str]) -> Self {
        Self::Choice(codes.iter().map(|code| Value::Code((*code).to_owned())).collect())
    }

    fn real() -> Self {
        Self::codes(&["1.0", "0.5", "0.0"])
    }
}

impl Parameter {
    fn new(name: &str, sort: Sort) -> Self {
        let dtypes = vec!["float32", "int64", "int32", "uint8", "bool", "float64", "float16", "complex64", "int8"];
        Self { name: name.to_owned(), sort, optional: false, default: None, by_name: false, dtypes, group: None }
    }
}

impl Operator {
    pub fn position(&self, slot: &Slot) -> Option<usize> {
        match slot {
            Slot::Position(position) => Some(*position).filter(|position| *position < self.parameters.len()),
            Slot::Name(name) => self.parameters.iter().position(|parameter| parameter.name == *name),
        }
    }

    fn fits(&self, entry: &Entry) -> bool {
        let agrees = |(own, (_, ty, _)): (&Parameter, &(String, Type, bool))| match own.sort {
            Sort::Int => matches!(ty.kind, Kind::Integer | Kind::Unsigned),
            Sort::Ints(_) => ty.kind == Kind::Integers,
            _ => !matches!(ty.kind, Kind::Integer | Kind::Integers),
        };
        self.parameters.len() == entry.parameters.len() && self.parameters.iter().zip(&entry.parameters).all(agrees)
    }

    /// Names from the repository go into a program, so they must be nothing but names.
    fn is_well_named(&self) -> bool {
        let names = self.parameters.iter().map(|parameter| parameter.name.as_str()).chain(self.callee.split('.'));
        names.into_iter().all(is_name)
    }
}

fn is_name(text: &str) -> bool {
    identifiers(text).eq([text])
}

/// A default as a declaration writes it. One that is not understood is never passed.
fn literal(text: &str) -> Value {
    let text = text.trim();
    let within = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    match text {
        "None" => Value::None,
        "True" | "true" => Value::Bool(true),
        "False" | "false" => Value::Bool(false),
        _ if let Ok(number) = text.parse() => Value::Int(number),
        _ if let Some(items) = within('[', ']') => Value::List(pieces(items).into_iter().map(literal).collect()),
        _ if let Some(word) = within('\'', '\'').or(within('"', '"')) => Value::Text(word.to_owned()),
        _ => Value::Code(String::new()),
    }
}

/// The items of a list with commas, up to its end or to a bracket that it did not open.
fn pieces(text: &str) -> Vec<&str> {
    let (mut found, mut start, mut depth, mut is_quoted) = (vec![], 0, 0, false);
    for (at, c) in text.char_indices().chain([(text.len(), ')')]) {
        is_quoted = (is_quoted != (c == '"')) && at < text.len();
        match c {
            _ if is_quoted => {}
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' if depth > 0 => depth -= 1,
            ',' if depth > 0 => {}
            ',' | ')' | ']' | '}' => {
                found.extend(Some(text[start..at].trim()).filter(|piece| !piece.is_empty()));
                start = at + 1;
                if c != ',' {
                    break;
                }
            }
            _ => {}
        }
    }
    found
}

/// The arguments of each call that begins with `opening`.
fn calls<'t>(text: &'t str, opening: &'t str) -> impl Iterator<Item = Vec<&'t str>> {
    text.match_indices(opening).map(|(at, _)| pieces(&text[at + opening.len()..]))
}

/// The string literals in `text`, joined as the compiler joins them.
fn quoted(text: &str) -> String {
    text.replace("\\\"", "'").split('"').skip(1).step_by(2).collect()
}

pub struct Catalogue<'s> {
    sources: &'s Sources,
    declared: OnceLock<Vec<Operator>>,
}

impl<'s> Catalogue<'s> {
    pub fn new(sources: &'s Sources) -> Self {
        Self { sources, declared: OnceLock::new() }
    }

    fn declared(&self) -> &[Operator] {
        self.declared.get_or_init(|| {
            let all = torch::operators(self.sources).into_iter().chain(tensorflow::operators(self.sources));
            all.filter(Operator::is_well_named).collect()
        })
    }

    /// The operators that run `entry`, those with the fewest arguments first.
    pub fn serving(&self, entry: &Entry) -> Vec<Operator> {
        if let Some(own) = python::operator(entry) {
            return Some(own).into_iter().filter(Operator::is_well_named).collect();
        }
        let names = if entry.classes.is_empty() { std::slice::from_ref(&entry.name) } else { &entry.classes };
        let serves = |operator: &&Operator| operator.kernels.iter().any(|kernel| names.contains(kernel));
        let mut found: Vec<Operator> = self.declared().iter().filter(serves).cloned().collect();
        // Overloads share a name.
        if entry.classes.is_empty() && found.iter().any(|operator| operator.fits(entry)) {
            found.retain(|operator| operator.fits(entry));
        }
        found.sort_by_key(|operator| operator.parameters.len());
        found
    }

    /// The operators that a report speaks of, in its order. A plain word counts only after a dot or `::`.
    pub fn named_in(&self, report: &str) -> Vec<&Operator> {
        let mut found: Vec<&Operator> = vec![];
        let mut names = 0;
        for path in
            report.split(|c: char| !is_word_char(c) && !".:".contains(c)).map(|path| path.trim_matches(['.', ':']))
        {
            let name = crate::syntax::ir::unqualified(path);
            let is_compound = name.chars().skip(1).any(|c| c == '_' || c.is_uppercase());
            if (name != path || is_compound)
                && names < MAX_NAMED_IN_A_REPORT
                && !torch::makes_inputs(name)
                && found.iter().all(|known| known.name != name)
            {
                let known = found.len();
                found.extend(
                    self.declared().iter().filter(|operator| operator.name == name && operator.obstacle.is_none()),
                );
                names += usize::from(found.len() > known);
            }
        }
        found
    }
}
