//! `ineffective-check`.

use super::candidate::{Candidate, about_check};
use super::remedy::Remedy;
use super::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom, Violation};
use crate::base::source::{Edit, Language, Span, squeeze};
use crate::library::checks::{Check, as_check, fails, is_failure};
use crate::library::dialect::{Dialect, Kind};
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, walk_blocks, walk_stmts};

pub static RULE: Rule = Rule {
    id: "ineffective-check",
    summary: "A check is there, but cannot do its job.",
    page: "\
The forms reported:

  - an error that is built or returned as a value, and never raised;
  - a status that nobody looks at, or that is overwritten before that;
  - a value compared with itself or its own copy, or a string or a tuple as the condition;
  - a method that is not called, a generator, `mode == \"a\" or \"b\"`, `x in (\"ab\")` or `x == nan` as a test;
  - two comparisons with the wrong joint, such as `x != 1 || x != 2` or `i < 0 && i >= size`;
  - an `OP_REQUIRES` in a helper whose caller goes on without a look at the context's status;
  - `a < b < c` in C++, and `a != b != c` in Python;
  - a check placed after a statement that always leaves;
  - a check that comes after the division, dereference or read that needs it.

Reported:

    if mesh is None:
      return ValueError(\"a mesh is required\")

Instead:

    if mesh is None:
      raise ValueError(\"a mesh is required\")",
};

pub(super) const fn hazard(
    property: Property,
    confidence: Confidence,
    headline: &'static str,
    consequence: &'static str,
) -> Hazard {
    Hazard {
        violation: Violation::Improper,
        symptom: Symptom::UnexpectedBehavior,
        headline,
        consequence,
        ..Hazard::missing(&RULE, property, confidence)
    }
}

const NOT_RAISED: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "this error is built but never raised",
    "The bad input is noticed, but the error is not raised or returned as one, so the code goes on as if the input were valid.",
);
pub(super) const SELF_COMPARISON: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "this check compares a value with itself",
    "Both sides are the same expression, so the comparison has one outcome for every input. One side was meant to name another value.",
);
const CONSTANT: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "this check can never fail",
    "Its condition is a string or a tuple, which is always true.",
);
const CHAINED: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "this chained comparison does not test what it seems to",
    "In C++ the first comparison's boolean is what gets compared next. In Python, `a != b != c` is false as soon as `a == b`, whatever `c` is.",
);
const UNREACHABLE: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "this check can never run",
    "The statement before it always leaves the function, so the inputs that it should reject get through.",
);
const AFTER_ERROR: Hazard = Hazard {
    confidence: Confidence::Medium,
    consequence: "The statement before it always raises an error. If it is meant for other inputs, those get through.",
    ..UNREACHABLE
};

struct Inspection<'p> {
    dialect: &'p Dialect,
    callable: Callable<'p>,
    candidates: Vec<Candidate>,
}

pub fn inspect(program: &Program, callable: Callable, checks: &[Check]) -> Vec<Candidate> {
    let dialect = program.dialect();
    let mut inspection = Inspection { dialect, callable, candidates: vec![] };
    for check in checks {
        let known = inspection.candidates.len();
        inspection.condition(check);
        for candidate in inspection.candidates[known..].iter_mut().filter(|_| check.is_debug_only(dialect)) {
            candidate.cap(Confidence::Medium, "the check is compiled out of release builds");
        }
    }
    walk_blocks(&callable.function.body, &mut |block| inspection.block(block));
    walk_stmts(&callable.function.body, &mut |stmt| inspection.statement(stmt));
    inspection.candidates
}

pub(super) fn returns_status(callable: Callable) -> bool {
    let returns = &callable.function.returns;
    callable.unit.dialect.type_of(returns).kind == Kind::Truth && returns != "bool"
}

impl<'p> Inspection<'p> {
    fn text(&self, span: Span) -> &'p str {
        self.callable.unit.file.slice(span)
    }

    fn same(&self, a: &Expr, b: &Expr) -> bool {
        squeeze(self.text(a.span)) == squeeze(self.text(b.span))
    }

    fn report(&mut self, hazard: &Hazard, span: Span, test: Option<&Expr>, edits: Vec<Edit>) {
        let mut candidate = about_check(hazard, self.callable, span, test);
        candidate.remedies.extend((!edits.is_empty()).then_some(Remedy::Rewrite(edits)));
        self.candidates.push(candidate);
    }

    fn condition(&mut self, check: &Check<'p>) {
        match check.tests[..] {
            [only]
                if matches!(&only.kind, ExprKind::Text(..))
                    || matches!(&only.kind, ExprKind::List(items) if !items.is_empty() && self.is_python()) =>
            {
                self.report(&CONSTANT, only.span, None, vec![]);
            }
            [a, b] if self.same(a, b) && !a.variables().is_empty() => {
                self.report(&SELF_COMPARISON, check.stmt.span, Some(a), vec![])
            }
            _ => {}
        }
        check.tests.iter().for_each(|test| test.walk(&mut |expr| self.comparison(expr, check.inverted)));
    }

    fn is_python(&self) -> bool {
        self.dialect.language == Language::Python
    }

    fn comparison(&mut self, expr: &'p Expr, inverted: bool) {
        let ExprKind::Binary(op, left, right) = &expr.kind else { return };
        match (&left.kind, &right.kind) {
            // A bare `x != x` tests for NaN.
            _ if op.is_comparison()
                && self.same(left, right)
                && left.as_name().is_none()
                && !left.variables().is_empty() =>
            {
                self.report(&SELF_COMPARISON, expr.span, Some(expr), vec![]);
            }
            (ExprKind::Binary(inner, _, middle), _)
                if op.is_comparison()
                    && inner.is_comparison()
                    && !left.parenthesised
                    && !self.is_python()
                    && !matches!(right.kind, ExprKind::Bool(_) | ExprKind::Binary(..)) =>
            {
                let repeat = Edit::insert(
                    middle.span.end,
                    format!(" {} {}", if *op == BinaryOp::Ne { "||" } else { "&&" }, self.text(middle.span)),
                );
                // An unknown template's angle brackets parse as `a < b > c`.
                if (*inner, *op) != (BinaryOp::Lt, BinaryOp::Gt) {
                    self.report(&CHAINED, expr.span, Some(expr), vec![repeat]);
                }
            }
            (ExprKind::Binary(BinaryOp::Ne, _, first), ExprKind::Binary(BinaryOp::Ne, second, _))
                if inverted && first.span == second.span =>
            {
                self.report(
                    &CHAINED,
                    expr.span,
                    Some(expr),
                    vec![Edit::insert(first.span.end, format!(" or {}", self.text(first.span)))],
                );
            }
            _ => {}
        }
    }

    fn statement(&mut self, stmt: &'p Stmt) {
        let (test, arms) = match &stmt.kind {
            StmtKind::If { test, then, otherwise } => (test, vec![then, otherwise]),
            StmtKind::Switch { subject, cases } => (subject, cases.iter().map(|(_, body)| body).collect()),
            _ => return,
        };
        for arm in arms {
            if let Some(last) = arm.iter().rfind(|stmt| !matches!(stmt.kind, StmtKind::Break)) {
                self.unraised(last, test);
            }
        }
    }

    fn is_exception(&self, value: &Expr) -> bool {
        value.as_call().is_some_and(|call| self.dialect.names.exceptions.has(call.name()))
    }

    fn unraised(&mut self, stmt: &'p Stmt, test: &'p Expr) {
        let raise = if self.is_python() { "raise " } else { "throw " };
        let (value, keyword) = match &stmt.kind {
            StmtKind::Expr(value) if self.is_exception(value) => (value, Some(raise)),
            StmtKind::Expr(value) if value.as_call().is_some() && is_failure(self.dialect, value) => {
                (value, returns_status(self.callable).then_some("return "))
            }
            StmtKind::Return(Some(value)) if self.is_python() && self.is_exception(value) && !self.makes_errors() => {
                (value, Some(raise))
            }
            _ => return,
        };
        let edit =
            keyword.map(|keyword| Edit { span: Span::new(stmt.span.start, value.span.start), text: keyword.into() });
        self.report(&NOT_RAISED, stmt.span, Some(test), edit.into_iter().collect());
    }

    /// Whether handing back an exception is the function's purpose.
    fn makes_errors(&self) -> bool {
        let function = self.callable.function;
        let says_so = [&function.name, &function.returns]
            .iter()
            .any(|text| ["err", "exc"].iter().any(|word| text.to_lowercase().contains(word)));
        let mut returns_values = false;
        walk_stmts(&function.body, &mut |stmt| {
            returns_values |= matches!(&stmt.kind, StmtKind::Return(Some(value)) if !self.is_exception(value) && !matches!(value.kind, ExprKind::Null));
        });
        says_so || !returns_values
    }

    fn block(&mut self, block: &'p [Stmt]) {
        for (index, pair) in block.windows(2).enumerate() {
            let is_refused = fails(self.dialect, &pair[0]);
            let mut checks = vec![];
            if (is_refused || matches!(pair[0].kind, StmtKind::Return(_)))
                && self.callable.function.first_error.is_none()
                && !self.text(Span::new(pair[0].span.end, pair[1].span.start)).contains([':', '#'])
            {
                walk_stmts(&pair[1..], &mut |stmt| {
                    checks.extend(
                        as_check(self.dialect, stmt).map(|_| stmt).or(fails(self.dialect, stmt).then_some(stmt)),
                    )
                });
            }
            if let Some(test) = pair[1].exprs().first().filter(|_| {
                !checks.is_empty() && !fails(self.dialect, &pair[1]) && index > 0
                    || !checks.is_empty() && matches!(pair[1].kind, StmtKind::If { .. })
            }) {
                self.report(if is_refused { &AFTER_ERROR } else { &UNREACHABLE }, test.span, Some(test), vec![]);
            }
        }
    }
}
