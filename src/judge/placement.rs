//! Where in a function a new check can go.

use crate::base::source::{Language, SourceFile, identifiers, mentions};
use crate::exec::{Frame, Step};
use crate::syntax::ir::{Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_exprs};

/// Whether a statement can be put on a line before `stmt` without changing what a branch governs.
pub fn stands_alone(file: &SourceFile, stmt: &Stmt, language: Language) -> bool {
    let line_start = file.whole_lines(stmt.span).start;
    let opens_line = file.text.get(line_start..stmt.span.start).is_some_and(|before| before.trim().is_empty());
    if language == Language::Python {
        return opens_line && !file.slice(stmt.span).starts_with("elif");
    }
    let code = |line: &&str| {
        !line.trim().is_empty() && !["//", "/*", "*", "#"].iter().any(|start| line.trim_start().starts_with(start))
    };
    let previous = file.text[..line_start].lines().rev().find(code).unwrap_or("");
    let previous = previous.split("//").next().unwrap_or("").trim();
    let governs = ["if", "else", "for", "while", "do"].iter().any(|keyword| mentions(previous, keyword));
    opens_line
        && (previous.ends_with([';', '{', '}'])
            || previous.ends_with(':') && (previous.starts_with("case ") || previous == "default:")
            || previous.ends_with(')') && !governs && !previous.contains(['&', '|']))
}

/// The earliest statement of `block` before which `condition` means what it means at `index`.
pub fn hoist(file: &SourceFile, block: &[Stmt], index: usize, condition: &str) -> usize {
    let names: Vec<&str> = identifiers(condition).filter(|name| !condition.contains(&format!("{name}("))).collect();
    let can_pass = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Declare { name, value, .. } => {
            !names.contains(&name.as_str())
                && value.as_ref().is_none_or(|value| {
                    !value.any(|part| matches!(part.kind, ExprKind::Lambda(_) | ExprKind::Unary(..)))
                })
        }
        StmtKind::Expr(Expr { kind: ExprKind::Assign { target, .. }, .. }) => {
            target.as_name().is_some_and(|name| !names.contains(&name))
        }
        _ => false,
    };
    let own_line =
        |stmt: &Stmt| file.whole_lines(stmt.span).start + file.indent_at(stmt.span.start).len() == stmt.span.start;
    index - block[..index].iter().rev().take_while(|stmt| can_pass(stmt) && own_line(stmt)).count()
}

/// The statement after the last one, on the way to the use, that may set a variable of `condition`.
pub fn after_last_write(frame: &Frame, condition: &str) -> Option<usize> {
    let is_named = |target: &Expr| target.variables().iter().any(|name| mentions(condition, name));
    let writes = |stmt: &Stmt| {
        let mut writes = matches!(&stmt.kind, StmtKind::Declare { name, .. } if mentions(condition, name));
        walk_exprs(std::slice::from_ref(stmt), &mut |expr| {
            writes |= matches!(&expr.kind, ExprKind::Assign { target, .. } | ExprKind::Unary(UnaryOp::AddressOf, target) if is_named(target));
        });
        writes
    };
    let next = frame.trail.iter().rev().find_map(|step| match *step {
        Step::Statement(block, index) => Some(&block[block[..index].iter().rposition(writes)? + 1]),
        _ => None,
    })?;
    stands_alone(&frame.callable.unit.file, next, frame.callable.unit.dialect.language).then_some(next.span.start)
}
