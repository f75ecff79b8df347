//! Puts a test into the project's suite: LIBRO's first algorithm.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::candidate::{INDENT, Test, indent_of, indented, map_lines};
use super::sources::{Sources, is_for_accelerator, is_test};
use crate::base::source::{Edit, SourceFile, Span, identifiers, mentions};
use crate::change::tree::file_name;
use crate::syntax::outline::{Binding, Form, Statement, imports_of, outline};

const BUILTINS: &str = "self abs all any bin bool bytearray bytes callable chr complex dict dir divmod enumerate eval exec filter float format \
    frozenset getattr globals hasattr hash hex id input int isinstance issubclass iter len list locals map max memoryview min next object open ord \
    pow print property range repr reversed round set setattr slice sorted staticmethod str sum super tuple type vars zip Exception BaseException \
    ArithmeticError AssertionError AttributeError IndexError KeyError MemoryError NotImplementedError OSError OverflowError RuntimeError \
    TypeError ValueError ZeroDivisionError __name__ __file__ __import__";
/// These names always get their conventional import, whatever the project defines.
const CONVENTIONAL_IMPORTS: &str = "import torch, jax, unittest, pytest, math, os, sys, time, random, itertools, functools, tensorflow as tf, numpy as np, jax.numpy as jnp";

/// Where a test can be added: a test class, or a file of test functions.
struct Host {
    class: Option<String>,
    /// The sorted hashes of its distinct identifiers.
    tokens: Vec<u64>,
    last_test: Span,
    names: Vec<String>,
}

/// The edits that add a test to a file.
#[derive(Clone)]
pub struct Injection<'s> {
    pub file: &'s SourceFile,
    pub class: Option<String>,
    pub name: String,
    method: Edit,
    imports: Vec<Edit>,
}

/// The file and the class that a test goes into, and the patch that puts it there.
pub struct Placement {
    pub path: String,
    pub class: Option<String>,
    pub patch: String,
}

struct TestFile<'s> {
    file: &'s SourceFile,
    tokens: Vec<u64>,
    hosts: OnceLock<Vec<Host>>,
}

pub struct Suite<'s> {
    sources: &'s Sources,
    files: OnceLock<Vec<TestFile<'s>>>,
    /// For each name, how often each import binds it.
    imports: OnceLock<FxHashMap<String, BTreeMap<String, usize>>>,
}

fn tokens(text: &str) -> Vec<u64> {
    use std::hash::BuildHasher;
    let distinct: FxHashSet<u64> = identifiers(text).map(|word| rustc_hash::FxBuildHasher.hash_one(word)).collect();
    let mut tokens = Vec::from_iter(distinct);
    tokens.sort_unstable();
    tokens
}

fn shared(wanted: &[u64], tokens: &[u64]) -> usize {
    wanted.iter().filter(|token| tokens.binary_search(token).is_ok()).count()
}

fn hosts(file: &SourceFile) -> Vec<Host> {
    let host = |class: Option<&String>, span: Span, body: &[Statement]| {
        let test = |statement: &Statement| match &statement.form {
            Form::Function { name, parameters, .. } if name.starts_with("test") => {
                Some((name.clone(), *parameters, statement.span))
            }
            _ => None,
        };
        let tests: Vec<_> = body.iter().filter_map(test).collect();
        // Where most tests take more than `self`, the class is a template that a framework fills in.
        let plain = tests.iter().filter(|(_, parameters, _)| *parameters == usize::from(class.is_some())).count();
        let last_test = tests.last().filter(|_| 2 * plain > tests.len())?.2;
        Some(Host {
            class: class.cloned(),
            tokens: tokens(file.slice(span)),
            last_test,
            names: tests.into_iter().map(|test| test.0).collect(),
        })
    };
    let statements = outline(&file.text).statements;
    let classes = statements.iter().filter_map(|statement| match &statement.form {
        Form::Class { name, bases, body }
            if bases.contains("TestCase") && !file.text[statement.span.start..statement.head].contains("skip") =>
        {
            host(Some(name), statement.span, body)
        }
        _ => None,
    });
    classes.chain(host(None, Span::new(0, file.text.len()), &statements)).collect()
}

impl<'s> Suite<'s> {
    pub fn new(sources: &'s Sources) -> Self {
        Self { sources, files: OnceLock::new(), imports: OnceLock::new() }
    }

    /// The host that shares the most identifiers with the test, and among equals the smallest. Hosts that name
    /// the operator `topic` are preferred to all others.
    fn best_host(&self, test: &Test, topic: Option<&str>) -> Option<(&'s SourceFile, &Host)> {
        let files = self.files.get_or_init(|| {
            let own = self
                .sources
                .python()
                .iter()
                .filter(|file| is_test(file_name(&file.path)) && !is_for_accelerator(&file.path));
            own.map(|file| TestFile { file, tokens: tokens(&file.text), hosts: OnceLock::new() }).collect()
        });
        // The errors that a test expects say nothing of where it belongs.
        let own: Vec<&str> =
            test.body.lines().filter(|line| topic.is_none() || !line.starts_with("with self.assertRaises")).collect();
        let (wanted, topic) = (tokens(&own.join("\n")), tokens(&topic.map_or(String::new(), name_variants)));
        let cover = |tokens: &[u64]| (shared(&topic, tokens), shared(&wanted, tokens));
        let mut order: Vec<_> = files.iter().map(|file| (cover(&file.tokens), file)).collect();
        order.sort_by_key(|(cover, _)| std::cmp::Reverse(*cover));
        let mut best = None;
        // No class covers more than its file, so most files need no parsing.
        for (bound, TestFile { file, hosts: known, .. }) in order {
            if best.is_some_and(|((cover, _), _)| cover > bound) {
                break;
            }
            for host in known
                .get_or_init(|| hosts(file))
                .iter()
                .filter(|host| host.class.is_some() || !mentions(&test.body, "self"))
            {
                let priority = (cover(&host.tokens), std::cmp::Reverse(host.tokens.len()));
                best = best.filter(|(most, _)| *most >= priority).or(Some((priority, (*file, host))));
            }
        }
        best.map(|(_, host)| host)
    }

    /// The module that alone defines `name`, or else the project's commonest import of it.
    fn import_of(&self, name: &str) -> Option<String> {
        if let Some(import) = imports_of(CONVENTIONAL_IMPORTS).into_iter().find(|import| import.name == name) {
            return Some(import.statement);
        }
        let openings = [format!("def {name}("), format!("class {name}("), format!("class {name}:")];
        let defines = |file: &&SourceFile| {
            file.text.contains(name) && file.text.lines().any(|line| openings.iter().any(|it| line.starts_with(it)))
        };
        let library = self.sources.python().iter().filter(|file| !is_test(file_name(&file.path)));
        if let [only] = library.filter(defines).collect::<Vec<_>>()[..] {
            return Some(format!("from {} import {name}", super::sources::module_of(&only.path)));
        }
        let imports = self.imports.get_or_init(|| {
            let mut counts: FxHashMap<String, BTreeMap<String, usize>> = FxHashMap::default();
            for file in self.sources.python() {
                // Imports come before the first definition, and the rest is slow to parse.
                let end = ["\ndef ", "\nclass ", "\n@"].iter().filter_map(|opening| file.text.find(opening)).min();
                for import in imports_of(&file.text[..end.unwrap_or(file.text.len())])
                    .into_iter()
                    .filter(|it| !it.statement.starts_with("from ."))
                {
                    *counts.entry(import.name).or_default().entry(import.statement).or_default() += 1;
                }
            }
            counts
        });
        imports.get(name)?.iter().rev().max_by_key(|(_, count)| **count).map(|(statement, _)| statement.clone())
    }

    /// `test` with an import for each name that it uses and that neither it nor `known` binds.
    pub fn complete(&self, test: &Test, known: &str) -> Test {
        if test.is_verbatim {
            return test.clone();
        }
        let method = test.method();
        let free = outline(&format!("{known}{}{method}", test.import_lines())).free;
        let is_lacking = |name: &String| mentions(&method, name) && !BUILTINS.split(' ').any(|builtin| builtin == name);
        // A wildcard would change the meaning of names in other tests, so each name is imported explicitly.
        let (wildcards, imports): (Vec<Binding>, Vec<Binding>) =
            test.imports.iter().cloned().partition(|import| import.name == "*");
        let statement =
            |name: &str| wildcards.last().map(|all| all.statement.replace('*', name)).or_else(|| self.import_of(name));
        let found =
            free.into_iter().filter(is_lacking).filter_map(|name| Some(Binding { statement: statement(&name)?, name }));
        Test { imports: imports.into_iter().chain(found).collect(), ..test.clone() }
    }

    /// `taken` are the names of other new tests.
    pub fn inject(&self, test: &Test, topic: Option<&str>, taken: &[String]) -> Option<Injection<'s>> {
        let (file, host) = self.best_host(test, topic).filter(|_| !test.is_verbatim)?;
        let statements = outline(&file.text).statements;
        let top_level = |statement: &Statement| match &statement.form {
            Form::Class { name, .. } | Form::Function { name, .. } => format!("{name} = 0\n"),
            Form::Main(_) => String::new(),
            _ => format!("{}\n", file.slice(statement.span)),
        };
        let known: String = statements.iter().map(top_level).collect();
        let (mut test, present) = (self.complete(test, &known), imports_of(&known));
        test.imports.retain(|import| !present.contains(import));
        // An import that would rebind a name for the file's other tests goes inside the new test.
        let is_clashing = |import: &mut Binding| {
            present.iter().any(|it| it.name == import.name)
                || known.contains(&format!("\n{} = ", import.name))
                || BUILTINS.split(' ').any(|it| it == import.name)
        };
        let local: String = test.imports.extract_if(.., is_clashing).map(|import| import.statement + "\n").collect();
        test.body.insert_str(0, &local);
        let stem = styled(&test.name, &host.names);
        let is_free = |name: &String| !taken.contains(name) && !mentions(&file.text, name);
        test.name =
            (1..).map(|count| if count == 1 { stem.clone() } else { format!("{stem}{count}") }).find(is_free)?;

        let indent = file.indent_at(host.last_test.start);
        let step = file
            .slice(host.last_test)
            .lines()
            .map(|line| indent_of(line).strip_prefix(indent).unwrap_or(""))
            .find(|step| !step.is_empty());
        let step = if host.class.is_some() { indent } else { step.unwrap_or(INDENT) };
        let method = if host.class.is_some() { test.method() } else { test.method().replacen("(self):", "():", 1) };
        let end = file.whole_lines(host.last_test).end;
        let gap = "\n".repeat(1 + usize::from(host.class.is_none()) + usize::from(!file.text[..end].ends_with('\n')));
        let method = Edit::insert(end, gap + &indented(&reindented(&method, step), indent));
        let leading = statements.iter().take_while(|it| matches!(it.form, Form::Import(_) | Form::Other));
        let last_import = leading.filter(|it| matches!(it.form, Form::Import(_))).last();
        let top = last_import.map_or(file.text.len() - file.text.trim_start_matches('\u{feff}').len(), |it| {
            file.whole_lines(it.span).end
        });
        let imports = test.imports.iter().map(|import| Edit::insert(top, format!("{}\n", import.statement))).collect();
        Some(Injection { file, class: host.class.clone(), name: test.name, method, imports })
    }
}

/// An operator's name, and those that its public function may have.
fn name_variants(operator: &str) -> String {
    let snake: String =
        operator.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase())).collect();
    let snake = snake.trim_matches('_').replace("2_d", "2d").replace("3_d", "3d");
    let forward = ["_backward", "_gradient", "_grad", "_forward"]
        .iter()
        .fold(snake.as_str(), |name, end| name.trim_end_matches(end));
    format!("{operator} {snake} {forward}")
}

/// `name` in snake case or camel case, as most of `others` are.
fn styled(name: &str, others: &[String]) -> String {
    let is_camel = 2 * others.iter().filter(|other| !other.starts_with("test_")).count() > others.len();
    let capital =
        |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>();
    let rest = name["test".len()..].trim_start_matches('_');
    if is_camel { format!("test{}", rest.split('_').map(capital).collect::<String>()) } else { format!("test_{rest}") }
}

/// `code` indented by `step` for each level. It is unchanged unless every line is indented by whole levels.
fn reindented(code: &str, step: &str) -> String {
    let is_regular = code.lines().all(|line| indent_of(line).replace(INDENT, "").is_empty());
    map_lines(code, |line| {
        if is_regular { indent_of(line).replace(INDENT, step) + line.trim_start() } else { line.to_owned() }
    })
}

impl Injection<'_> {
    pub fn placement(&self) -> Placement {
        Placement { path: self.file.path.clone(), class: self.class.clone(), patch: patch(&[self]) }
    }

    pub fn text(&self) -> String {
        self.file.edited(&[&self.imports[..], std::slice::from_ref(&self.method)].concat()).text
    }
}

/// One patch for all of `injections`.
pub fn patch(injections: &[&Injection]) -> String {
    let mut files: BTreeMap<&str, (&SourceFile, Vec<Edit>)> = BTreeMap::new();
    for Injection { file, method, imports, .. } in injections {
        let edits = &mut files.entry(&file.path).or_insert((file, vec![])).1;
        edits.extend(
            imports.iter().filter(|import| !edits.contains(import)).chain([method]).cloned().collect::<Vec<_>>(),
        );
    }
    files.values().map(|(file, edits)| file.diff(edits)).collect()
}
