//! The top-level structure of a Python file, for moving tests from one file to another.

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::cursor::{Cursor, Field, children, fields, parse_tree};
use crate::base::source::{Span, one_line};

/// The kinds of node, and their fields, in which a name is bound rather than read.
const BINDERS: [(&str, &str); 9] = [
    ("assignment", "left"),
    ("for_statement", "left"),
    ("for_in_clause", "left"),
    ("named_expression", "name"),
    ("as_pattern", "alias"),
    ("function_definition", "name"),
    ("function_definition", "parameters"),
    ("lambda", "parameters"),
    ("class_definition", "name"),
];

#[derive(Debug, Clone, PartialEq)]
pub struct Binding {
    /// `*` for a wildcard.
    pub name: String,
    /// An import statement that binds only this name.
    pub statement: String,
}

pub enum Form {
    Import(Vec<Binding>),
    Class {
        name: String,
        bases: String,
        body: Vec<Statement>,
    },
    Function {
        name: String,
        parameters: usize,
        body: Vec<Statement>,
    },
    /// `if __name__ == "__main__"`, with its body.
    Main(Vec<Statement>),
    Other,
}

pub struct Statement {
    /// Includes its decorators.
    pub span: Span,
    /// Where it starts, without its decorators.
    pub head: usize,
    pub form: Form,
}

#[derive(Default)]
pub struct Outline {
    pub statements: Vec<Statement>,
    pub has_error: bool,
    /// Comments are left out, and a string is one token.
    pub tokens: Vec<Span>,
    /// The names that the file reads but never binds, in order.
    pub free: Vec<String>,
}

pub fn outline(text: &str) -> Outline {
    let tree = parse_tree(text.as_bytes(), tree_sitter_python::LANGUAGE.into());
    let (cursor, root) = (Cursor::new(text.as_bytes(), 0), tree.root_node());
    let mut outline =
        Outline { statements: statements(&cursor, Some(root)), has_error: root.has_error(), ..Outline::default() };
    let (mut bound, mut open) = (FxHashSet::default(), vec![(root, Use::Reads)]);
    while let Some((node, usage)) = open.pop() {
        let is_in_string = outline.tokens.last().is_some_and(|last| last.end > node.start_byte());
        if (node.child_count() == 0 || node.kind() == "string") && node.kind() != "comment" && !is_in_string {
            outline.tokens.push(cursor.span(node));
        }
        let imported = bindings(&cursor, node);
        match (node.kind(), usage) {
            ("identifier", Use::Binds) => drop(bound.insert(cursor.text(node).to_owned())),
            ("identifier", Use::Reads) => outline.free.push(cursor.text(node).to_owned()),
            _ => bound.extend(imported.iter().map(|binding| binding.name.clone())),
        }
        let first = open.len();
        for (at, child) in (0..).zip(node.children(&mut node.walk())) {
            let usage = match (node.kind(), node.field_name_for_child(at).unwrap_or("")) {
                ("attribute", "attribute") | ("keyword_argument", "name") => Use::Labels,
                _ if !imported.is_empty() => Use::Labels,
                field if BINDERS.contains(&field) => Use::Binds,
                ("attribute" | "subscript", _) | (_, "value" | "type") => Use::Reads,
                _ => usage,
            };
            open.push((child, usage));
        }
        open[first..].reverse();
    }
    outline.free.retain(|name| bound.insert(name.clone()));
    outline
}

/// What an identifier does to the variable of its name.
#[derive(Clone, Copy)]
enum Use {
    Reads,
    Binds,
    Labels,
}

/// What the top level of `text` imports.
pub fn imports_of(text: &str) -> Vec<Binding> {
    outline(text)
        .statements
        .into_iter()
        .flat_map(|it| if let Form::Import(all) = it.form { all } else { vec![] })
        .collect()
}

fn statements(cursor: &Cursor, block: Option<Node>) -> Vec<Statement> {
    let statement = |whole: Node| {
        let node = whole.field("definition").unwrap_or(whole);
        let name = cursor.field_text(node, "name").to_owned();
        let body = |field| cursor.nested(|| statements(cursor, node.field(field))).unwrap_or_default();
        let form = match node.kind() {
            "import_statement" | "import_from_statement" | "future_import_statement" => {
                Form::Import(bindings(cursor, node))
            }
            "class_definition" => {
                Form::Class { name, bases: cursor.field_text(node, "superclasses").to_owned(), body: body("body") }
            }
            "function_definition" => {
                let parameters = node.field("parameters").map_or(0, |list| children(list).len());
                Form::Function { name, parameters, body: body("body") }
            }
            "if_statement" if cursor.field_text(node, "condition").contains("__main__") => {
                Form::Main(body("consequence"))
            }
            _ => Form::Other,
        };
        Statement { span: cursor.span(whole), head: node.start_byte(), form }
    };
    block.map(children).unwrap_or_default().into_iter().map(statement).collect()
}

fn bindings(cursor: &Cursor, node: Node) -> Vec<Binding> {
    let from = match node.kind() {
        "import_statement" => String::new(),
        "import_from_statement" => format!("from {} ", cursor.field_text(node, "module_name")),
        _ => return vec![],
    };
    let binding = |item: Node| {
        let written = one_line(cursor.text(item));
        let name = written.split_once(" as ").map_or(written.split('.').next().unwrap_or(""), |(_, alias)| alias);
        Binding { name: name.to_owned(), statement: format!("{from}import {written}") }
    };
    let wildcard = children(node).into_iter().filter(|child| child.kind() == "wildcard_import");
    fields(node, "name").into_iter().chain(wildcard).map(binding).collect()
}
