//! The rules for imports between the files of `src/`. `docs/architecture.md` has the reasons.

mod graph;
mod names;

use std::path::{Path, PathBuf};

use graph::{Edges, Graph};

use crate::support::{PROJECT, Scratch};

/// A top-level module imports only from those before it.
const LAYERS: &str = "base syntax logic library program exec rules judge repair change refactoring workspace \
                      index llm agents policy review history reproduce report intake eval lsp mcp web cli lib";

fn source() -> PathBuf {
    Path::new(PROJECT).join("src")
}

fn describe(edges: &Edges) -> String {
    let lines = edges.iter().map(|((from, to), names)| (from, to, Vec::from_iter(names.clone()).join(" ")));
    lines.map(|(from, to, names)| format!("{from} -> {to}: {names}\n")).collect()
}

fn circles(source: &Path) -> String {
    Graph::of(source).circles().iter().map(describe).collect::<Vec<_>>().join("\n")
}

fn layer(file: &str) -> usize {
    let name = file.split(['/', '.']).next().unwrap();
    LAYERS.split(' ').position(|layer| layer == name).unwrap_or_else(|| panic!("`{name}` has no layer"))
}

fn imports_from_later_layers(source: &Path) -> String {
    let Graph { imports, reexports } = Graph::of(source);
    describe(&imports.into_iter().chain(reexports).filter(|((from, to), _)| layer(from) < layer(to)).collect())
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = circles(&source());
    assert!(circles.is_empty(), "each of these groups of files forms a circle:\n\n{circles}");
}

#[test]
fn modules_import_only_from_earlier_layers() {
    let imports = imports_from_later_layers(&source());
    assert!(imports.is_empty(), "these files import from a later layer:\n\n{imports}");
}

#[test]
fn only_syntax_uses_tree_sitter() {
    for module in names::read(&source()).values().filter(|module| !module.file.starts_with("syntax/")) {
        let mut paths = module.paths.iter().chain(module.uses.iter().map(|it| &it.path));
        assert!(!paths.any(|path| path[0].starts_with("tree_sitter")), "{} uses tree-sitter", module.file);
    }
}

fn made_up(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::folder();
    for (name, text) in files {
        scratch.write(name, text);
    }
    scratch
}

/// The circles in a crate where `b.rs` imports `a.rs`, and `a.rs` also holds `code`.
fn circles_with(code: &str) -> String {
    let scratch = made_up(&[
        ("lib.rs", "mod a; mod b; mod hub;"),
        ("a.rs", &format!("pub struct A; {code}")),
        (
            "b.rs",
            "use crate::a::A; pub struct B; pub fn f() {} pub const N: u8 = 1;
             impl A { pub fn extra(&self) {} pub fn make() {} }
             impl crate::hub::Shared for A { fn shared(&self) {} }",
        ),
        ("hub.rs", "pub use crate::b::B as Renamed; pub use crate::b::*; pub trait Shared { fn shared(&self); }"),
    ]);
    circles(scratch.root())
}

#[test]
fn every_kind_of_import_closes_a_circle() {
    for (code, name) in [
        ("use crate::{b::{B}};", "B"),
        ("fn g() { use super::b::f; }", "f"),
        ("fn g(_: Vec<crate::b::B>) {}", "B"),
        ("use crate::b::{self as other}; fn g() { other::f() }", "f"),
        ("use crate::b::*; fn g(n: u8) { match n { N => {} } }", "N"),
        ("use crate::hub::Renamed;", "B"),
        ("use crate::hub::f;", "f"),
        ("pub use crate::b::f; fn g() { f() }", "f"),
        ("mod inline { use super::super::b::B; }", "B"),
        (r#"fn g() { json!({ "key": [crate::b::f()] }); }"#, "f"),
        ("fn g() { matches!(x, crate::b::B { ref y } if y); }", "B"),
        ("struct C { #[arg(default_value_t = crate::b::N)] n: u8 }", "N"),
        ("impl A { fn g(&self) { self.extra() } }", ".extra()"),
        ("impl Drop for A { fn drop(&mut self) { assert!(self.extra()) } }", ".extra()"),
        ("fn g(all: &[A]) { all[0].extra() }", ".extra()"),
        ("impl A { fn g() { Self::make() } }", "A::make"),
    ] {
        assert_eq!(circles_with(code), format!("a.rs -> b.rs: {name}\nb.rs -> a.rs: A\n"), "{code}");
    }
}

#[test]
fn what_is_not_an_import_closes_no_circle() {
    for code in [
        "pub use crate::b::B;",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "impl A { #[cfg(test)] fn g(&self) { self.extra() } }",
        "use crate::b::*; fn g(f: u8) -> u8 { f }",
        "use crate::b::*; use std::other::B; fn g(_: B) {}",
        "use crate::hub::Shared; impl A { fn g(&self) { self.shared() } }",
        "struct C; impl C { fn g(&self) { self.extra() } }",
        "fn g(other: Other) { other.extra(1) }",
        r#"/** [`crate::b::B`] */ const TEXT: &str = "crate::b::B";"#,
    ] {
        assert_eq!(circles_with(code), "", "{code}");
    }
}

#[test]
fn separate_circles_are_listed_apart() {
    let scratch = made_up(&[
        ("lib.rs", "mod m; mod x; mod y; mod z;"),
        ("m/mod.rs", "mod run; pub use run::run; pub struct Thing; fn top() { run::helper() }"),
        ("m/run.rs", "use super::Thing; pub fn run() {} pub fn helper() {}"),
        ("x.rs", "pub struct X(crate::y::Y); use crate::m::run;"),
        ("y.rs", "pub struct Y(crate::z::Z);"),
        ("z.rs", "pub struct Z(Box<crate::x::X>);"),
    ]);
    let expected = "m/mod.rs -> m/run.rs: helper\nm/run.rs -> m/mod.rs: Thing\n\n\
                    x.rs -> y.rs: Y\ny.rs -> z.rs: Z\nz.rs -> x.rs: X\n";
    assert_eq!(circles(scratch.root()), expected);
}

#[test]
fn a_reexport_cannot_cross_the_layers() {
    let scratch = made_up(&[
        ("lib.rs", "mod base; mod cli;"),
        ("base.rs", "pub struct Error; pub use crate::cli::run;"),
        ("cli.rs", "use crate::base::Error; pub fn run() {}"),
    ]);
    assert_eq!(imports_from_later_layers(scratch.root()), "base.rs -> cli.rs: run\n");
}
