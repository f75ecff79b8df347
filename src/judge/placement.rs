//! Where in a function's text a new check can go.

use crate::base::source::{Language, SourceFile, Span, identifiers, mentions};
use crate::library::checks::{as_check, called, fails};
use crate::program::Unit;
use crate::syntax::ir::{Expr, ExprKind, Stmt, StmtKind, walk_exprs, walk_stmts};

/// The lines above `offset`'s, nearest first, each with its start and without its indentation.
fn lines_above(file: &SourceFile, offset: usize) -> impl Iterator<Item = (usize, &str)> {
    let mut start = file.whole_lines(Span::new(offset, offset)).start;
    file.text[..start].split_inclusive('\n').rev().map(move |line| {
        start -= line.len();
        (start, line.trim())
    })
}

fn directive(line: &str) -> Option<&str> {
    line.starts_with("_Pragma").then_some("pragma").or_else(|| Some(line.trim_start().strip_prefix('#')?.trim_start()))
}

/// The lines of `text` without those that continue a directive.
fn logical_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut is_continued = false;
    text.lines().map(str::trim).filter(move |line| !std::mem::replace(&mut is_continued, line.ends_with('\\')))
}

/// Whether some build has only one end of `between`, or only a part of its code.
pub fn depends_on_build(file: &SourceFile, between: Span) -> bool {
    let mut depth = 0;
    for line in logical_lines(file.slice(between)).filter(|line| !line.is_empty() && !line.starts_with("//")) {
        match directive(line) {
            Some(word) if word.starts_with("if") => depth += 1,
            Some(word) if depth == 0 && (word.starts_with("el") || word.starts_with("endif")) => return true,
            Some(word) if word.starts_with("endif") => depth -= 1,
            None if depth > 0 => return true,
            _ => {}
        }
    }
    depth > 0
}

/// Whether the end of `span` is under a condition on `DEBUG` or `NDEBUG` that opens within it.
pub fn ends_in_debug_code(file: &SourceFile, span: Span) -> bool {
    let mut open = vec![];
    for word in logical_lines(file.slice(span)).filter_map(directive) {
        if word.starts_with("if") {
            open.push(word.contains("DEBUG"));
        } else if word.starts_with("endif") {
            open.pop();
        }
    }
    open.contains(&true)
}

/// The directives and comments between `offset`'s line and the code before it, and that code's last line.
fn preamble(file: &SourceFile, offset: usize) -> (Span, &str) {
    let end = file.whole_lines(Span::new(offset, offset)).start;
    let (mut start, mut lines, mut in_comment) = (end, lines_above(file, offset).peekable(), false);
    while let Some((at, line)) = lines.next() {
        in_comment |= line.ends_with("*/") && (line.starts_with("/*") || !line.contains("/*"));
        let is_continued = lines.peek().is_some_and(|(_, above)| above.ends_with('\\'));
        if !(in_comment || is_continued || line.is_empty() || line.starts_with("//") || directive(line).is_some()) {
            return (Span::new(start, end), line.split("//").next().unwrap_or("").trim());
        }
        (start, in_comment) = (at, in_comment && !line.contains("/*"));
    }
    (Span::new(start, end), "")
}

/// Whether a pragma, which applies to the next statement, stands above the line at `offset`.
pub fn follows_pragma(file: &SourceFile, offset: usize, word: &str) -> bool {
    let is_pragma = |line: &str| directive(line).is_some_and(|it| it.starts_with("pragma")) && line.contains(word);
    file.slice(preamble(file, offset).0).lines().map(str::trim).any(is_pragma)
}

/// Where a line can be put that runs just before `block[index]` and changes nothing else. It is above the statement's
/// comments and pragmas.
pub fn insertion_point(unit: &Unit, block: &[Stmt], index: usize) -> Option<usize> {
    let (file, start) = (&*unit.file, block[index].span.start);
    let line_start = file.whole_lines(Span::new(start, start)).start;
    if line_start + file.indent_at(start).len() != start {
        return None;
    }
    if unit.dialect.language == Language::Python {
        let earliest = block[..index].last().map_or(0, |previous| previous.span.end);
        let comments = lines_above(file, start)
            .take_while(|(at, line)| *at >= earliest && (line.is_empty() || line.starts_with('#')));
        return (!file.text[start..].starts_with("elif")).then(|| comments.last().map_or(line_start, |(at, _)| at));
    }
    // A return between taking a resource and the guard that frees it would leak it.
    if matches!(&block[index].kind, StmtKind::Declare { ty, .. } if ty.ends_with("ScopedUnref"))
        || file.slice(block[index].span).split('(').next().is_some_and(|head| head.ends_with("Cleanup"))
    {
        return None;
    }
    let (gap, previous) = preamble(file, start);
    // A check macro often lacks its semicolon. Any other line that ends in a parenthesis may govern the statement.
    let follows_check = block[..index].last().is_some_and(|stmt| {
        called(stmt).is_some()
            && as_check(&unit.dialect, stmt).is_some()
            && file.whole_lines(stmt.span).end == gap.start
    });
    let is_label = previous.ends_with(':') && (previous.starts_with("case ") || previous == "default:");
    if !(previous.ends_with([';', '{', '}']) || is_label || follows_check) {
        return None;
    }
    if !depends_on_build(file, gap) {
        return Some(gap.start);
    }
    let is_conditional = |line: &str| directive(line).is_some_and(|word| !word.starts_with("pragma"));
    let own = lines_above(file, start).take_while(|(at, line)| *at >= gap.start && !is_conditional(line));
    Some(own.last().map_or(line_start, |(at, _)| at)).filter(|at| !follows_pragma(file, *at, ""))
}

/// The earliest statement of `block` before which `condition` means what it means at `index`. A new check stays below
/// the checks that the function has, so that their errors stay as they are.
pub fn hoist(unit: &Unit, block: &[Stmt], index: usize, condition: &str) -> usize {
    let names: Vec<&str> = identifiers(condition).filter(|name| !condition.contains(&format!("{name}("))).collect();
    let is_named = |expr: &Expr| expr.variables().iter().any(|name| names.contains(name));
    let is_python = unit.dialect.language == Language::Python;
    let can_pass = |stmt: &Stmt| {
        let (one, mut stops) = (std::slice::from_ref(stmt), false);
        walk_stmts(one, &mut |part| {
            stops |= as_check(&unit.dialect, part).is_some()
                || fails(&unit.dialect, part)
                || match &part.kind {
                    StmtKind::Declare { name, .. } => names.contains(&name.as_str()),
                    StmtKind::ForEach { target, .. } => is_named(target),
                    StmtKind::Expr(Expr { kind: ExprKind::Assign { .. }, .. }) => false,
                    // It may check the values, or be a docstring.
                    StmtKind::Expr(expr) => is_python || is_named(expr),
                    StmtKind::Return(_) | StmtKind::Break | StmtKind::Continue => true,
                    _ => false,
                };
        });
        walk_exprs(one, &mut |expr| {
            stops |= expr.written().is_some_and(is_named)
                || expr.as_call().is_some_and(|call| unit.dialect.names.checkers.has(call.name()));
        });
        // The members of an object may be set by any call.
        !(stops || is_python && mentions(condition, "self"))
    };
    let is_in_every_build = |at: &usize| {
        is_python || !depends_on_build(&unit.file, Span::new(block[*at].span.start, block[*at + 1].span.start))
    };
    let passed = (0..index).rev().take_while(|at| can_pass(&block[*at]) && is_in_every_build(at));
    let mut reachable: Vec<usize> = passed.collect();
    reachable.reverse();
    reachable.into_iter().find(|at| insertion_point(unit, block, *at).is_some()).unwrap_or(index)
}
