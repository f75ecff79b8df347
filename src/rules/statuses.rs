//! For `ineffective-check`: a call reports failure through its result, and nothing looks at that.

use super::Hazard;
use super::candidate::{Candidate, about_check};
use super::ineffective::{hazard, returns_status};
use super::remedy::Remedy;
use crate::base::finding::{Confidence, Property, Violation};
use crate::base::source::{Edit, Language, Span, identifiers, mentions};
use crate::library::checks::{Check, callee_path};
use crate::program::{Callable, Program};
use crate::syntax::ir::{Expr, ExprKind, Stmt, StmtKind, walk_blocks, walk_exprs, walk_stmts};

const DROPPED: Hazard = Hazard {
    violation: Violation::Missing,
    ..hazard(
        Property::Status,
        Confidence::Medium,
        "the status of this call is never looked at",
        "The call reports failure through its result. If it fails, the code goes on with outputs that were never written.",
    )
};

pub fn inspect(_: &Program, callable: Callable, _: &[Check]) -> Vec<Candidate> {
    let mut candidates = vec![];
    walk_blocks(&callable.function.body, &mut |block| {
        candidates.extend((0..block.len()).filter_map(|index| dropped(callable, &block[index..])));
    });
    candidates
}

/// The variable that `stmt` gives a new value, and that value.
fn stored(stmt: &Stmt) -> Option<(&str, &Expr)> {
    match &stmt.kind {
        StmtKind::Declare { name, value: Some(value), .. } => Some((name, value)),
        StmtKind::Expr(Expr { kind: ExprKind::Assign { target, op: None, value }, .. }) => {
            Some((target.as_name()?, value))
        }
        _ => None,
    }
}

/// `rest` is a statement, and those after it in its block.
fn dropped(callable: Callable, rest: &[Stmt]) -> Option<Candidate> {
    let (names, stmt) = (&callable.unit.dialect.names, &rest[0]);
    let (holder, value) = match (stored(stmt), &stmt.kind) {
        (Some((name, value)), _) => (Some(name), value),
        (None, StmtKind::Expr(value)) => (None, value),
        _ => return None,
    };
    let call = value.as_call()?;
    let must_use = names.must_use.has(callee_path(call));
    let is_dropped = match holder {
        _ if names.successes.has(callee_path(call)) || callable.unit.dialect.language == Language::Python => false,
        Some(name) => is_unread(callable, name, must_use, rest),
        None => must_use,
    };
    if !is_dropped {
        return None;
    }
    let mut candidate = about_check(&DROPPED, callable, value.span, Some(value));
    candidate.finding.subjects.splice(0..0, holder.map(str::to_owned));
    candidate.finding.subjects.truncate(4);
    // A bare call often sits in cleanup code, where nothing could be done about a failure.
    if holder.is_none() && callee_path(call) == call.name() && call.callee.as_name().is_some() {
        candidate.finding.confidence = Confidence::Low;
    }
    let edit = must_use.then(|| status_check(callable, stmt, value, holder)).flatten();
    candidate.remedies.extend(edit.map(|edit| Remedy::Rewrite(vec![edit])));
    Some(candidate)
}

/// Whether `name` is a local status, and is overwritten or goes out of scope before anything reads what `rest[0]` stores.
/// It goes by the text, so that a read in code that was not parsed counts.
fn is_unread(callable: Callable, name: &str, is_status: bool, rest: &[Stmt]) -> bool {
    let (file, names, store) = (&callable.unit.file, &callable.unit.dialect.names, rest[0].span);
    let (mut declaration, mut may_repeat) = (None, false);
    walk_blocks(&callable.function.body, &mut |block| {
        for stmt in block.iter().filter(|stmt| stmt.span.start <= store.start) {
            if let (StmtKind::Declare { name: own, ty, .. }, Some(last)) = (&stmt.kind, block.last())
                && own == name
                && last.span.end >= store.end
            {
                declaration = Some((ty, stmt.span, last.span.end));
            }
        }
    });
    let Some((ty, declared_at, end_of_scope)) = declaration else { return false };
    walk_stmts(&callable.function.body, &mut |stmt| {
        let is_loop = matches!(stmt.kind, StmtKind::Loop { .. } | StmtKind::ForEach { .. });
        may_repeat |=
            is_loop && stmt.span.contains(store) && !(stmt.span.start < declared_at.start && end_of_scope > store.end);
    });
    // A lambda that was written earlier may run later.
    walk_exprs(&callable.function.body, &mut |expr| {
        let is_earlier = (declared_at.end..store.start).contains(&expr.span.end);
        may_repeat |= matches!(expr.kind, ExprKind::Lambda(_)) && is_earlier && mentions(file.slice(expr.span), name);
    });
    let kind = identifiers(ty).last().filter(|word| *word != "auto").unwrap_or(name);
    let is_constructed =
        stored(&rest[0]).and_then(|(_, value)| value.as_call()).is_some_and(|call| call.name() == kind);
    if !is_status && !names.statuses.has(kind) || is_constructed || ty.contains(['&', '*', '<']) {
        return false;
    }
    let is_read = |start: usize, end: usize| mentions(file.slice(Span::new(start, end.max(start))), name);
    let overwrite = rest[1..].iter().find_map(|stmt| Some((stmt, stored(stmt).filter(|(other, _)| *other == name)?.1)));
    !file.slice(file.whole_lines(declared_at)).to_lowercase().contains("unused")
        && match overwrite {
            Some((next, value)) => !is_read(store.end, next.span.start) && !is_read(value.span.start, value.span.end),
            None => !may_repeat && !is_read(store.end, end_of_scope),
        }
}

/// Passes the status to the macro that the file already uses for that, or else to the library's,
/// if the file belongs to a library whose macros are always at hand.
fn status_check(callable: Callable, stmt: &Stmt, call: &Expr, holder: Option<&str>) -> Option<Edit> {
    let (file, dialect) = (&callable.unit.file, &callable.unit.dialect);
    let forms: Vec<&str> = dialect.templates.get("status_check")?.split(" | ").collect();
    let form = forms
        .iter()
        .find(|form| mentions(&file.text, form.split('(').next().unwrap_or("")))
        .or(forms.first().filter(|_| dialect.fixes.iter().any(|fix| fix.file_has.is_empty())))?;
    let context = callable.function.params.iter().find(|param| dialect.is_any_context(&param.ty));
    let form = if form.contains("{context}") {
        form.replace("{context}", &context.filter(|_| !returns_status(callable))?.name)
    } else {
        (*form).to_owned()
    };
    Some(match holder {
        Some(name) => Edit::insert(
            file.whole_lines(stmt.span).end,
            format!("{}{};\n", file.indent_at(stmt.span.start), form.replace("{0}", name)),
        ),
        None => Edit { span: call.span, text: form.replace("{0}", file.slice(call.span)) },
    })
}
