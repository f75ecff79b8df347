//! Parses C++, CUDA and Python into the IR. The only user of tree-sitter.

mod condition;
mod cpp;
mod cpp_body;
mod cursor;
mod directives;
pub mod ir;
mod mask;
mod normalise;
pub mod outline;
#[cfg(test)]
mod properties;
mod python;
pub mod statements;

use crate::base::source::{Language, SourceFile};
pub use condition::parse_condition;
pub use cursor::MAX_NESTING;
use ir::{ExprKind, Function, Macro, Module, Stmt};
pub use mask::blank_literals;
pub use normalise::normalise;
pub use python::parse_statements;

/// Never fails: what could not be parsed is recorded in the module.
pub fn parse(file: &SourceFile, language: Language) -> Module {
    let mut module = match language {
        Language::Cpp => cpp::parse(&file.text, file.path.ends_with(".mm")),
        Language::Python => python::parse(&file.text),
    };
    module.functions.iter_mut().for_each(note_mentions);
    module
}

impl Macro {
    pub fn body(&self, file: &SourceFile) -> &[Stmt] {
        self.body.get_or_init(|| cpp::parse_macro_body(file.slice(self.body_span), self.body_span.start))
    }
}

fn note_mentions(function: &mut Function) {
    let mut names = Vec::new();
    ir::walk_exprs(&function.body, &mut |expr| {
        if let ExprKind::Name(name) | ExprKind::Member { name, .. } = &expr.kind {
            names.push(ir::unqualified(name));
        }
    });
    names.sort_unstable();
    names.dedup();
    function.mentions = names.into_iter().map(str::to_owned).collect();
}
