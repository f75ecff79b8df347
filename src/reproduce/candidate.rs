//! Candidate tests: from a probe, or from Python in whatever form a report, a model or a user wrote it.

use serde::Serialize;

use super::guided::Probe;
use super::operator::{Library, Operator};
use crate::base::source::{Span, identifiers, mentions};
use crate::syntax::outline::{Binding, Form, Statement, imports_of, outline};

pub const INDENT: &str = "    ";
const DEFAULT_NAME: &str = "test_reported_bug";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Analysis,
    Report,
    Model,
    File,
}

/// One method of a test class.
#[derive(Clone)]
pub struct Test {
    pub name: String,
    pub decorators: String,
    /// Not indented.
    pub body: String,
    pub imports: Vec<Binding>,
    /// If true, `body` is a whole file that runs unchanged, and `name` is the test to call in it, if any.
    pub is_verbatim: bool,
}

#[derive(Clone)]
pub struct Candidate {
    pub origin: Origin,
    /// The file that it came from, or the operator that it calls.
    pub label: Option<String>,
    pub test: Test,
    /// The whole file, to run instead if the test does not work outside it.
    pub as_written: Option<Test>,
    /// For a generated test: the valid call that it was made from, and the parameter in which the two differ.
    pub control: Option<String>,
    pub subject: Option<String>,
}

/// `text` with `change` made to each line that does not begin inside a string.
pub fn map_lines(text: &str, change: impl Fn(&str) -> String) -> String {
    let tokens = outline(text).tokens;
    let mut start = 0;
    let line = |line: &str| {
        let at = start;
        start = at + line.len() + 1;
        let is_within =
            tokens.get(tokens.partition_point(|token| token.end <= at)).is_some_and(|token| token.start < at);
        format!("{}\n", if is_within || line.trim().is_empty() { line.to_owned() } else { change(line) })
    };
    text.lines().map(line).collect()
}

pub fn indented(text: &str, indent: &str) -> String {
    map_lines(text, |line| format!("{indent}{line}"))
}

pub fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn dedented(text: &str) -> String {
    let indent = indent_of(text.lines().find(|line| !line.trim().is_empty()).unwrap_or(""));
    map_lines(text, |line| line.strip_prefix(indent).unwrap_or(line).to_owned())
}

/// What follows the prompt of an interactive session.
pub fn after_prompt(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let numbered = || Some(line.strip_prefix("In [")?.split_once("]: ")?.1);
    [">>> ", "... ", "...: "].iter().find_map(|prompt| line.strip_prefix(prompt)).or_else(numbered)
}

/// `text` as a program: dedented, and for an interactive session, without its prompts and output.
pub fn tidied(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let is_session = text.lines().any(|line| after_prompt(line).is_some() && !line.trim_start().starts_with("..."));
    dedented(&if is_session {
        text.lines().filter_map(after_prompt).map(|code| format!("{code}\n")).collect()
    } else {
        text
    })
}

impl Test {
    /// The test as a method, not indented.
    pub fn method(&self) -> String {
        if self.is_verbatim {
            return self.body.clone();
        }
        format!("{}def {}(self):\n{}", self.decorators, self.name, indented(&self.body, INDENT))
    }

    pub fn import_lines(&self) -> String {
        self.imports.iter().map(|import| format!("{}\n", import.statement)).collect()
    }

    /// A file that runs by itself.
    pub fn standalone(&self) -> String {
        if self.is_verbatim {
            return self.body.clone();
        }
        let method = indented(&self.method(), INDENT);
        let own = self.import_lines().replace("import unittest\n", "");
        format!(
            "import unittest\n{own}\n\nclass Reproduction(unittest.TestCase):\n{method}\n\nif __name__ == \"__main__\":\n{INDENT}unittest.main()\n"
        )
    }

    /// The tokens of its body. Two tests with equal tokens differ only in name, layout and comments.
    pub fn tokens(&self) -> Vec<String> {
        outline(&self.body).tokens.iter().map(|token| self.body[token.start..token.end].replace('\'', "\"")).collect()
    }

    pub fn library(&self) -> Option<Library> {
        let text = self.import_lines() + &self.body;
        Library::ALL.into_iter().find(|library| mentions(&text, library.module()) || mentions(&text, library.alias()))
    }

    /// Wraps the body in an assertion that it raises an ordinary error, unless it already expects or catches one.
    pub fn expecting_error(&self) -> Option<Self> {
        let is_ready = self.is_verbatim
            || identifiers(&self.body)
                .any(|word| word.starts_with("assertRaises") || ["raises", "except"].contains(&word));
        let body = format!("{}\n{}", Library::expectation(self.library()), indented(&self.body, INDENT));
        (!is_ready).then(|| Self { body, ..self.clone() })
    }
}

/// The tests in `text`: each function or method named `test...`, or else the whole as one.
pub fn tests_in(text: &str) -> Vec<Test> {
    let text = tidied(text);
    let parsed = outline(&text);
    let whole =
        |body| Test { name: DEFAULT_NAME.into(), decorators: String::new(), body, imports: vec![], is_verbatim: false };
    if parsed.has_error {
        return vec![whole(text)];
    }
    let source = |span: Span| {
        let line = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
        dedented(&text[if text[line..span.start].trim().is_empty() { line } else { span.start }..span.end])
    };
    let block = |body: &[Statement]| body.iter().map(|statement| source(statement.span)).collect::<String>();
    let test = |statement: &Statement, before: &str| match &statement.form {
        Form::Function { name, body, .. } if name.starts_with("test") => {
            let decorators =
                text[statement.span.start..statement.head].lines().map(str::trim).filter(|line| !line.is_empty());
            Some(Test {
                name: name.clone(),
                decorators: decorators.map(|line| format!("{line}\n")).collect(),
                ..whole(before.to_owned() + &block(body))
            })
        }
        _ => None,
    };
    let (mut imports, mut shared, mut main, mut tests) = (vec![], String::new(), String::new(), vec![]);
    for statement in &parsed.statements {
        let own: Vec<Test> = match &statement.form {
            Form::Class { body, .. } => {
                let set_up = body.iter().find_map(|method| match &method.form {
                    Form::Function { name, body, .. } if name == "setUp" => {
                        Some(block(body).replace("super().setUp()\n", ""))
                    }
                    _ => None,
                });
                body.iter().filter_map(|method| test(method, set_up.as_deref().unwrap_or(""))).collect()
            }
            _ => test(statement, "").into_iter().collect(),
        };
        let is_own_call =
            || tests.iter().any(|test: &Test| source(statement.span).starts_with(&format!("{}(", test.name)));
        match &statement.form {
            Form::Import(bindings) => {
                imports.extend(bindings.iter().filter(|it| !imports.contains(*it)).cloned().collect::<Vec<_>>())
            }
            Form::Main(body) => main = block(body),
            _ if own.is_empty() && !is_own_call() => shared += &source(statement.span),
            _ => tests.extend(own),
        }
    }
    if tests.is_empty() && !(shared.is_empty() && main.is_empty()) {
        tests.push(whole(main));
    }
    tests.into_iter().map(|test| Test { imports: imports.clone(), body: shared.clone() + &test.body, ..test }).collect()
}

impl Candidate {
    pub fn of(origin: Origin, label: Option<&str>, text: &str) -> Vec<Self> {
        let body = tidied(text);
        let candidate = |test: Test| {
            let as_written = Some(Test { body: body.clone(), imports: vec![], is_verbatim: true, ..test.clone() });
            Self { origin, label: label.map(str::to_owned), test, as_written, control: None, subject: None }
        };
        tests_in(text).into_iter().map(candidate).collect()
    }

    pub fn of_probe(operator: &Operator, probe: &Probe) -> Self {
        let name = format!("test_{}_rejects_bad_{}", operator.name.trim_matches('_'), probe.subject.trim_matches('_'));
        let body = format!(
            "{}{}\n{}",
            probe.call.setup,
            Library::expectation(Some(operator.library)),
            indented(&probe.call.call, INDENT)
        );

        Self {
            origin: Origin::Analysis,
            label: Some(operator.callee.clone()),
            subject: Some(probe.subject.clone()),
            test: Test {
                name,
                decorators: String::new(),
                body,
                imports: imports_of(&operator.imports()),
                is_verbatim: false,
            },
            as_written: None,
            control: Some(format!("{}{}{}\n", operator.imports(), probe.control.setup, probe.control.call)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_same_test() {
        for text in [
            "import torch\nx = 1\ntorch.f(x)",
            "\u{feff}import torch\r\nx = 1\r\nif __name__ == '__main__':\r\n\ttorch.f(x)\r\n",
            ">>> import torch\n>>> x = 1\n>>> torch.f(x)\nSegmentation fault",
            "  import torch\n  def test_a(self):\n    x = 1  # one\n    torch.f(x)\n  test_a()\n",
            "import torch\nclass T(TestCase):\n  def setUp(self):\n    x = 1\n  def test_a(self):\n    torch.f(x)\nif __name__ == '__main__':\n  main()\n",
        ] {
            let [test] = &tests_in(text)[..] else { panic!("{text}") };
            assert_eq!(
                (test.body.as_str(), test.import_lines().as_str()),
                ("x = 1\ntorch.f(x)\n", "import torch\n"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_string_keeps_its_lines() {
        assert_eq!(indented("x = '''a\n b'''\nf(x)", "  "), "  x = '''a\n b'''\n  f(x)\n");
    }
}
