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
pub use condition::{condition_source, parse_condition};
pub use cursor::MAX_NESTING;
pub use directives::{Configuration, conditionals};
use ir::{Expr, ExprKind, Function, Macro, Module, Stmt, StmtKind};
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

/// Parses C++ for a scan, where `parse` leaves out code that a change touches. It reads the arms that `configuration`
/// chooses, and makes functions also of lambdas, of the methods of local classes and of what macros define.
pub fn parse_closely(file: &SourceFile, configuration: &Configuration) -> Module {
    let mut module = cpp::parse_closely(&file.text, file.path.ends_with(".mm"), configuration);
    module.functions.iter_mut().for_each(note_mentions);
    module
}

impl Macro {
    /// The macro as a function of its arguments.
    pub fn as_function(&self, file: &SourceFile) -> Function {
        let (name, params, body) = (self.name.clone(), self.params.clone(), self.body(file).to_vec());
        let mut function =
            Function { full_name: name.clone(), name, params, body, span: self.span, ..Function::default() };
        note_mentions(&mut function);
        function
    }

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
    // `Object name{...}` calls a constructor.
    ir::walk_stmts(&function.body, &mut |stmt| {
        if let StmtKind::Declare { ty, value: Some(Expr { kind: ExprKind::List(_), .. }), .. } = &stmt.kind {
            names.extend(ir::outer_type(ty));
        }
    });
    names.sort_unstable();
    names.dedup();
    function.mentions = names.into_iter().map(str::to_owned).collect();
}
