//! Parses C++, CUDA and Python into the IR. The only user of tree-sitter.

mod condition;
mod cpp;
mod cpp_body;
mod cursor;
mod directives;
pub mod ir;
pub mod mask;
mod normalise;
pub mod outline;
#[cfg(test)]
mod properties;
mod python;
pub mod statements;

use std::sync::LazyLock;

use regex::Regex;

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
    module.functions.iter_mut().for_each(|function| note_mentions(function, file));
    module
}

/// Parses C++ for a scan, where `parse` leaves out code that a change touches. It reads the arms that `configuration`
/// chooses, and makes functions also of lambdas, of the methods of local classes and of what macros define.
pub fn parse_closely(file: &SourceFile, configuration: &Configuration) -> Module {
    let mut module = cpp::parse_closely(&file.text, file.path.ends_with(".mm"), configuration);
    module.functions.iter_mut().for_each(|function| note_mentions(function, file));
    module
}

impl Macro {
    /// The macro as a function of its arguments.
    pub fn as_function(&self, file: &SourceFile) -> Function {
        let (name, params, body) = (self.name.clone(), self.params.clone(), self.body(file).to_vec());
        let mut function =
            Function { full_name: name.clone(), name, params, body, span: self.span, ..Function::default() };
        note_mentions(&mut function, file);
        function
    }

    pub fn body(&self, file: &SourceFile) -> &[Stmt] {
        self.body.get_or_init(|| cpp::parse_macro_body(file.slice(self.body_span), self.body_span.start))
    }
}

fn note_mentions(function: &mut Function, file: &SourceFile) {
    static ALIAS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"using (\w+)\s*=\s*[\w:]*?(\w+)<[^;]*>;").expect("the pattern is valid"));
    let aliases = ALIAS.captures_iter(file.slice(function.span));
    function.aliases = aliases.map(|found| (found[1].to_owned(), found[2].to_owned())).collect();
    let (mut names, mut called) = (Vec::new(), Vec::new());
    ir::walk_exprs(&function.body, &mut |expr| {
        if let ExprKind::Name(name) | ExprKind::Member { name, .. } = &expr.kind {
            let name = ir::unqualified(name);
            names.extend([name, function.unaliased(name)]);
        }
        called.extend(expr.as_call().and_then(|call| call.callee.as_name()));
    });
    // `Object name{...}` calls a constructor, and `Functor name; name(...)` an operator.
    ir::walk_stmts(&function.body, &mut |stmt| {
        if let StmtKind::Declare { name, ty, value, .. } = &stmt.kind
            && (matches!(value, Some(Expr { kind: ExprKind::List(_), .. })) || called.contains(&name.as_str()))
        {
            names.extend(ir::outer_type(ty).map(|class| function.unaliased(class)));
        }
    });
    names.sort_unstable();
    names.dedup();
    function.mentions = names.into_iter().map(str::to_owned).collect();
}
