//! Puts a lost check back under the conditions that it had, or not at all.

use std::sync::Arc;

use crate::base::source::{Edit, SourceFile, Span, identifiers};
use crate::library::checks::may_check;
use crate::library::dialect::Dialect;
use crate::program::Callable;
use crate::syntax::ir::{Stmt, StmtKind, walk_stmts};
use crate::syntax::statements::Code;

/// The words that open a branch whose meaning depends on the branch before it.
const LATER_BRANCHES: [&str; 4] = ["else", "elif", "except", "catch"];

/// The edits that each restore `check`, the best first. `successor` is the weaker check that took its place.
pub fn edits(old: Callable, new: Callable, check: &Stmt, successor: Option<&Stmt>) -> Vec<Edit> {
    let dialect = &old.unit.dialect;
    // An enclosing `if` or loop that holds nothing but checks may have gone with them.
    let mut wholes = vec![];
    walk_stmts(&old.function.body, &mut |stmt| {
        let is_whole = std::ptr::eq(stmt, check) || stmt.span.contains(check.span) && only_checks(dialect, stmt);
        wholes.extend(is_whole.then_some(stmt));
    });
    wholes.sort_by_key(|stmt| std::cmp::Reverse(stmt.span.start));
    let replaced = successor.filter(|it| stands_alone(new, it)).map(|it| new.unit.file.whole_lines(it.span));
    let inserted = |stmt: &&Stmt| {
        let place = new_position(old, new, stmt.span.start);
        restore(old, new, stmt, Span::new(place, place))
    };
    replaced
        .and_then(|lines| restore(old, new, check, lines))
        .into_iter()
        .chain(wholes.iter().find_map(inserted))
        .collect()
}

/// The start of the line in `new` that stands where `offset` stood in `old`.
pub fn new_position(old: Callable, new: Callable, offset: usize) -> usize {
    let [(old_start, old_lines), (new_start, new_lines)] = [old, new].map(|Callable { unit, function }| {
        let span = unit.file.whole_lines(function.span);
        (span.start, unit.file.slice(span).split_inclusive('\n').collect::<Vec<_>>())
    });
    let line = old.unit.file.slice(Span::new(old_start, offset)).matches('\n').count();
    let operations = similar::capture_diff_slices(similar::Algorithm::Patience, &old_lines, &new_lines);
    let position = operations.iter().find(|op| op.old_range().contains(&line)).map_or(0, |op| match op.tag() {
        similar::DiffTag::Equal => op.new_range().start + line - op.old_range().start,
        _ => op.new_range().start,
    });
    new_start + new_lines[..position.min(new_lines.len() - 1)].iter().map(|line| line.len()).sum::<usize>()
}

fn only_checks(dialect: &Dialect, stmt: &Stmt) -> bool {
    let inner = stmt.blocks().concat();
    may_check(dialect, stmt) || !inner.is_empty() && inner.iter().all(|stmt| only_checks(dialect, stmt))
}

/// Whether the statement starts its line, and has no second branch.
fn stands_alone(Callable { unit, .. }: Callable, stmt: &Stmt) -> bool {
    unit.file.code_line(stmt.span.start).start == stmt.span.start
        && !matches!(&stmt.kind, StmtKind::If { otherwise, .. } if !otherwise.is_empty())
}

/// Puts the lines of `stmt` in the place of `lines`, if they have the same conditions there, and capture no other code.
fn restore(old: Callable, new: Callable, stmt: &Stmt, lines: Span) -> Option<Edit> {
    let own = old.unit.file.whole_lines(stmt.span);
    let (text, indent) = (old.unit.file.slice(own), old.unit.file.indent_at(own.start).len());
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let captures = new.unit.file.text[lines.end..].lines().find(is_code).is_some_and(|next| {
        let depth = next.len() - next.trim_start().len();
        depth > indent || depth == indent && is_later_branch(next)
    });
    let [before, after] =
        [(old, own), (new, lines)].map(|(it, at)| conditions(it, at.start, indent, is_later_branch(text)));
    (stands_alone(old, stmt) && !captures && before == after).then(|| Edit { span: lines, text: text.to_owned() })
}

fn is_later_branch(text: &str) -> bool {
    identifiers(text).next().is_some_and(|word| LATER_BRANCHES.contains(&word))
}

/// The hashes of the heads that would enclose a line at `offset` with the indentation `depth`, innermost first.
fn conditions(Callable { unit, function }: Callable, offset: usize, mut depth: usize, mut is_later: bool) -> Vec<u64> {
    let start = unit.file.whole_lines(function.span).start.min(offset);
    let code = Code::of(Arc::new(SourceFile::new(&unit.file.path, unit.file.text[start..offset].to_owned())));
    let (mut heads, mut closed_directives) = (vec![], 0);
    // The first statement is the signature.
    for at in (1..code.len()).rev() {
        match (code.word(at, 0), code.word(at, 1)) {
            ("#", "endif") => closed_directives += 1,
            ("#", "if" | "ifdef" | "ifndef") if closed_directives > 0 => closed_directives -= 1,
            ("#", "if" | "ifdef" | "ifndef" | "elif" | "else") if closed_directives == 0 => heads.push(code.hashes[at]),
            ("#", _) => {}
            _ if code.indent(at) < depth || is_later && code.indent(at) == depth => {
                heads.push(code.hashes[at]);
                (depth, is_later) = (code.indent(at), is_later_branch(code.text(at)));
            }
            _ => {}
        }
    }
    heads
}
