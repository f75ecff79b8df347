//! Part of `ineffective-check`: a kernel's early return that does not keep its threads within the data.

use super::Hazard;
use super::candidate::{Candidate, Remedy, about_check};
use super::ineffective::RULE;
use crate::base::finding::{Confidence, Property, Violation};
use crate::base::source::{Edit, Span, mentions};
use crate::library::checks::Check;
use crate::library::dialect::Dialect;
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, walk_exprs, walk_stmts};

const OFF_BY_ONE: Hazard = Hazard {
    violation: Violation::Improper,
    headline: "this bound lets one thread too many through",
    consequence: "Thread positions start at 0, so the thread whose position equals the count is past the end. `>` lets it run; `>=` stops it.",
    ..Hazard::missing(&RULE, Property::Index, Confidence::Medium)
};
const FIRST_ONLY: Hazard = Hazard {
    headline: "only the thread's first position is bounded, and this loop goes on from it",
    consequence: "The last thread starts within the tensor and steps past its end, unless the length is a multiple of the loop's count.",
    ..OFF_BY_ONE
};

/// `if (position >= limit) return;`, where the position comes from the thread's id.
struct Bound<'p> {
    test: &'p Expr,
    op: BinaryOp,
    position: &'p Expr,
    limit: &'p Expr,
}

fn declared<'p>(body: &'p [Stmt], variable: &Expr) -> Option<&'p Expr> {
    body.iter().find_map(|stmt| match &stmt.kind {
        StmtKind::Declare { name, value, .. } if Some(name.as_str()) == variable.as_name() => value.as_ref(),
        _ => None,
    })
}

impl<'p> Bound<'p> {
    fn of(dialect: &Dialect, body: &[Stmt], stmt: &'p Stmt) -> Option<Self> {
        let StmtKind::If { test, then, .. } = &stmt.kind else { return None };
        let (ExprKind::Binary(op, position, limit), [Stmt { kind: StmtKind::Return(None), .. }]) =
            (&test.kind, &then[..])
        else {
            return None;
        };
        let is_thread_id = |part: &Expr| {
            part.as_name()
                .or(part.as_call().map(|call| call.name()))
                .is_some_and(|name| dialect.names.thread_ids.has(name))
        };
        declared(body, position)?.any(is_thread_id).then_some(Self { test, op: *op, position, limit })
    }

    fn off_by_one(&self, callable: Callable) -> Option<Candidate> {
        let Self { test, op: BinaryOp::Gt, position, limit } = *self else { return None };
        let name = limit.as_name()?.to_lowercase();
        // Prefix sums have one element more than their count, and read the one before.
        let mut reads_previous = false;
        walk_exprs(&callable.function.body, &mut |expr| {
            reads_previous |= matches!(&expr.kind, ExprKind::Binary(BinaryOp::Sub | BinaryOp::Eq | BinaryOp::Lt, left, _) if left.as_name() == position.as_name());
        });
        if reads_previous || ["last", "max", "end"].iter().any(|word| name.contains(word)) {
            return None;
        }
        let mut candidate = about_check(&OFF_BY_ONE, callable, test.span, Some(test));
        let edit = Edit { span: Span::new(position.span.end, limit.span.start), text: " >= ".into() };
        candidate.remedies.push(Remedy::Rewrite(vec![edit]));
        Some(candidate)
    }

    /// `tensor[position + i]` in a loop over `i`, where the limit is that tensor's size and is not looked at again
    /// before the loop ends.
    fn first_only(&self, callable: Callable, stmt: &Stmt) -> Option<Candidate> {
        let StmtKind::Loop { step: Some(step), body: repeated, .. } = &stmt.kind else { return None };
        let (body, limit) = (&callable.function.body, self.limit.as_name().filter(|_| self.op == BinaryOp::Ge)?);
        let tensor = *declared(body, self.limit)?.as_call()?.callee.variables().first()?;
        let (counter, mut found) = (*step.variables().first()?, None);
        let is_step =
            |start: &Expr, step: &Expr| start.as_name() == self.position.as_name() && step.as_name() == Some(counter);
        walk_exprs(repeated, &mut |expr| {
            if let ExprKind::Index(list, index) = &expr.kind
                && let ExprKind::Binary(BinaryOp::Add, left, right) = &index.kind
                && list.as_name() == Some(tensor)
                && (is_step(left, right) || is_step(right, left))
            {
                found.get_or_insert(expr.span);
            }
        });
        let span = found.filter(|span| span.start > self.test.span.end)?;
        let since = callable.unit.file.slice(Span::new(self.test.span.end, stmt.span.end));
        (!mentions(since, limit)).then(|| about_check(&FIRST_ONLY, callable, span, Some(self.test)))
    }
}

pub fn inspect(program: &Program, callable: Callable, _: &[Check]) -> Vec<Candidate> {
    let dialect = program.dialect();
    let (body, mut candidates) = (&callable.function.body, vec![]);
    walk_stmts(body, &mut |stmt| {
        let Some(bound) = Bound::of(dialect, body, stmt) else { return };
        candidates.extend(bound.off_by_one(callable));
        walk_stmts(body, &mut |other| candidates.extend(bound.first_only(callable, other)));
    });
    candidates
}
