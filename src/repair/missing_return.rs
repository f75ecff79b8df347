//! Mends a use by stopping at a check that the function has, which records its error and then goes on.

use crate::base::source::{Edit, identifiers};
use crate::library::checks::called;
use crate::program::Callable;
use crate::rules::Placement;
use crate::syntax::ir::{Stmt, StmtKind, walk_stmts};

/// A `return` for the last branch above `placement` that tests the same value and records an error.
pub fn added(callable: Callable, placement: &Placement) -> Option<Edit> {
    let (unit, function) = (callable.unit, callable.function);
    let subject = identifiers(placement.check.values.first()?).next().filter(|_| function.returns == "void")?;
    let calls =
        |block: &[Stmt], is_it: &dyn Fn(&str) -> bool| block.iter().filter_map(called).any(|it| is_it(it.name()));
    // An asynchronous kernel must have called its callback before it returns.
    let callback = function.params.iter().find(|param| param.ty.contains("DoneCallback"));
    let mut last = None;
    walk_stmts(&function.body, &mut |stmt| {
        if let StmtKind::If { test, then, otherwise } = &stmt.kind
            && stmt.span.end <= placement.span.start
            && otherwise.is_empty()
            && test.variables().contains(&subject)
            && calls(then, &|name| unit.dialect.names.error_recorders.has(name))
            && callback.is_none_or(|callback| calls(then, &|name| name == callback.name))
        {
            // The new line is inside the branch only if its closing brace stands on a later one.
            last = then
                .last()
                .filter(|last| called(last).is_some() && unit.file.whole_lines(last.span).end < stmt.span.end);
        }
    });
    let span = last?.span;
    Some(Edit::insert(unit.file.whole_lines(span).end, format!("{}return;\n", unit.file.indent_at(span.start))))
}
