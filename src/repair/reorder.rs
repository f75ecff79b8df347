//! Mends a use with a check that the function already has further down.

use crate::base::source::{Edit, Span, squeeze};
use crate::judge::depends_on_build;
use crate::library::checks::{as_check, called};
use crate::program::Callable;
use crate::rules::Placement;
use crate::syntax::ir::{Expr, Stmt, StmtKind, walk_blocks, walk_exprs};

/// Moves up to `placement` the first later check of the same value in its block, with the comment above it.
pub fn moved_up(callable: Callable, placement: &Placement) -> Option<Vec<Edit>> {
    let (unit, file, at) = (callable.unit, &callable.unit.file, placement.span.start);
    let [value] = &placement.check.values[..] else { return None };
    let mut later: &[Stmt] = &[];
    walk_blocks(&callable.function.body, &mut |block| {
        let rest = &block[block.partition_point(|stmt| stmt.span.start < at)..];
        let is_next = |next: &Stmt| !file.text[at..next.span.start].contains(['{', '}', ';']);
        if rest.first().is_some_and(|next| file.indent_at(next.span.start) == placement.indent && is_next(next)) {
            later = rest;
        }
    });
    let is_value = |expr: &Expr| squeeze(file.slice(expr.span)) == squeeze(value);
    let is_holder = |expr: &Expr| expr.as_name().is_some_and(|name| value.starts_with(&format!("{name}.")));
    let tests_it = |stmt: &Stmt| match as_check(&unit.dialect, stmt) {
        Some(check) => check.tests.iter().any(|test| test.any(is_value)),
        None => {
            called(stmt).is_some_and(|it| unit.dialect.names.checkers.has(it.name()) && it.args.iter().any(is_holder))
        }
    };
    let position = later.iter().position(tests_it).filter(|position| *position > 0)?;
    let (check, mut read, mut is_stuck) = (&later[position], vec![], false);
    walk_exprs(std::slice::from_ref(check), &mut |expr| read.extend(expr.as_name()));
    walk_exprs(&later[..=position], &mut |expr| {
        is_stuck |= expr.written().is_some_and(|target| target.variables().iter().any(|name| read.contains(name)));
    });
    let lines = file.whole_lines(check.span);
    is_stuck |= matches!(&check.kind, StmtKind::If { otherwise, .. } if !otherwise.is_empty())
        || file.slice(lines).trim() != file.slice(check.span).trim()
        || depends_on_build(file, Span::new(at, lines.start));
    let above = file.text[at..lines.start].split_inclusive('\n').rev();
    let comment: usize = above.take_while(|line| line.trim_start().starts_with("//")).map(str::len).sum();
    let lines = Span::new(lines.start - comment, lines.end);
    (!is_stuck).then(|| vec![Edit::insert(at, file.slice(lines).to_owned()), file.deletion(lines)])
}
