//! A check that compares two variables which hold one value. `ineffective-check` reports it.

use rustc_hash::FxHashMap;

use super::candidate::{Candidate, about_check};
use super::ineffective::SELF_COMPARISON;
use super::rule::Hazard;
use crate::base::finding::Confidence;
use crate::base::source::squeeze;
use crate::library::checks::Check;
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind, UnaryOp, walk_exprs, walk_stmts};

static ALIASED: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "this check compares a value with its own copy",
    consequence: "Both sides are computed in the same way from the same value, so they are always equal. One of the variables was meant to come from another value.",
    ..SELF_COMPARISON
};

/// The local variables of a function, and where any variable may first change.
#[derive(Default)]
struct Variables<'p> {
    values: FxHashMap<&'p str, &'p Expr>,
    parameters: Vec<&'p str>,
    changes: FxHashMap<&'p str, usize>,
}

impl<'p> Variables<'p> {
    fn of(callable: Callable<'p>) -> Self {
        let (body, dialect, mut known) = (&callable.function.body, &callable.unit.dialect, Self::default());
        walk_stmts(body, &mut |stmt| {
            if let StmtKind::Declare { name, value: Some(value), .. } = &stmt.kind
                && known.values.insert(name, value).is_some()
            {
                known.changes.insert(name, 0);
            }
        });
        known.parameters = callable.function.params.iter().map(|param| param.name.as_str()).collect();
        walk_exprs(body, &mut |expr| {
            let (changed, at) = match &expr.kind {
                // In a loop, an assignment further down comes before the next check.
                ExprKind::Assign { target, .. } | ExprKind::Unary(UnaryOp::AddressOf, target) => (&**target, 0),
                // Code with no contract may change what it is given.
                ExprKind::Call(call) if !dialect.has_contract(call.name()) || call.name().ends_with('_') => {
                    (expr, expr.span.start)
                }
                _ => return,
            };
            for name in changed.variables() {
                known.changes.entry(name).and_modify(|first| *first = at.min(*first)).or_insert(at);
            }
        });
        known
    }

    /// The expression that the variable `name` still equals at the position `at`.
    fn value(&self, name: &str, at: usize) -> Option<&'p Expr> {
        let value = *self.values.get(name)?;
        let is_own = |name: &str| self.values.contains_key(name) || self.parameters.contains(&name);
        let is_kept = |name: &str| is_own(name) && self.changes.get(name).is_none_or(|first| *first > at);
        let sources = value.variables();
        (is_kept(name) && !sources.is_empty() && sources.into_iter().all(is_kept)).then_some(value)
    }
}

/// The text of `expr`, with each variable replaced by what it equals at the position `at`.
fn resolved(callable: Callable, variables: &Variables, expr: &Expr, at: usize) -> String {
    let text = &callable.unit.file.text;
    let mut uses = vec![];
    expr.walk(&mut |part| {
        uses.extend(part.as_name().and_then(|name| variables.value(name, at)).map(|value| (part.span, value)))
    });
    uses.sort_by_key(|(span, _)| *span);
    let (mut written, mut from) = (String::new(), expr.span.start);
    for (span, value) in uses {
        if from <= span.start && span.end <= expr.span.end && value.span.end <= expr.span.start {
            written += &(text[from..span.start].to_owned() + &resolved(callable, variables, value, at));
            from = span.end;
        }
    }
    squeeze(&(written + &text[from..expr.span.end]))
}

pub fn inspect(_: &Program, callable: Callable, checks: &[Check]) -> Vec<Candidate> {
    let mut known = None;
    let mut is_aliased = |test: &&Expr| {
        let ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, left, right) = &test.kind else { return false };
        let [own, other] = [left, right].map(|side| side.variables());
        // `x.size(0) == rows` after `rows = x.size(0)` is a common way to state a shape, and no mistake.
        let is_pair =
            own.len() == 1 && other.len() == 1 && own != other && left.as_name().is_some() == right.as_name().is_some();
        let mut text =
            |side| resolved(callable, known.get_or_insert_with(|| Variables::of(callable)), side, test.span.end);
        is_pair && text(left) == text(right)
    };
    let tests = checks.iter().flat_map(|check| check.tests.iter().copied());
    tests.filter(&mut is_aliased).map(|test| about_check(&ALIASED, callable, test.span, Some(test))).collect()
}
