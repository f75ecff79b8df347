//! `ineffective-check`.

use super::candidate::{Candidate, Remedy, about_check};
use super::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom, Violation};
use crate::base::source::{Edit, Language, Span, mentions, squeeze};
use crate::library::checks::{Check, as_check, called, callee_path, fails, is_failure, property_of};
use crate::library::dialect::{Dialect, Kind};
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, walk_blocks, walk_stmts};

pub static RULE: Rule = Rule {
    id: "ineffective-check",
    summary: "A check is there, but cannot do its job.",
    page: "\
The forms reported:

  - an error that is built, returned as a value or only logged, and never raised;
  - a status that nobody looks at, as after a helper whose `OP_REQUIRES` leaves only the helper;
  - a value compared with itself, or a string or a tuple as the condition;
  - `a < b < c` in C++, `a != b != c` in Python, and `a && b || c` where `a` was meant for both;
  - a check placed after a statement that always leaves;
  - a check that comes after the division, dereference or read that needs it;
  - `(a == b) == (c == d)` on sizes, which passes when both are wrong;
  - a bound tested after the element was loaded;
  - a thread's bound that is off by one, or that covers only the first of its elements.

Reported:

    if mesh is None:
      return ValueError(\"a mesh is required\")

Instead:

    if mesh is None:
      raise ValueError(\"a mesh is required\")",
};

const fn hazard(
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
const ONLY_LOGGED: Hazard = hazard(
    Property::Other,
    Confidence::Medium,
    "this error is logged, and the function still reports success",
    "The branch prints an error and falls through to the successful return, so the caller uses a result that was never computed.",
);
const DROPPED: Hazard = Hazard {
    violation: Violation::Missing,
    ..hazard(
        Property::Status,
        Confidence::Medium,
        "the status of this call is never looked at",
        "The call reports failure through its result. If it fails, the code goes on with outputs that were never written.",
    )
};
const SELF_COMPARISON: Hazard = hazard(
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
const BOTH_WRONG: Hazard = hazard(
    Property::Other,
    Confidence::Medium,
    "this check passes when both of its comparisons fail",
    "The two comparisons are joined by `==`, so an input that breaks both gets through. `&&` was most likely meant.",
);
const PRECEDENCE: Hazard = hazard(
    Property::Other,
    Confidence::Medium,
    "this condition applies to only the first of the alternatives",
    "`&&` binds tighter than `||`, so the other alternatives pass without it. They test the same value, which suggests missing parentheses.",
);
const UNREACHABLE: Hazard = hazard(
    Property::Other,
    Confidence::High,
    "this check can never run",
    "The statement before it always leaves the function, so the inputs that it should reject get through.",
);
const LATE: Hazard = Hazard {
    symptom: Symptom::Crash,
    ..hazard(
        Property::Index,
        Confidence::Medium,
        "this element is loaded before its index is tested",
        "The bound is tested only after the load, so an index that fails the test has already been read out of bounds.",
    )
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
            // With a constant, as in `(a == 0) == (b == 0)`, "both or neither" is the intent.
            _ if *op == BinaryOp::Eq && !inverted && [left, right].iter().all(|side| self.compares_sizes(side)) => {
                let text = if self.is_python() { " and " } else { " && " }.to_owned();
                self.report(
                    &BOTH_WRONG,
                    expr.span,
                    Some(expr),
                    vec![Edit { span: Span::new(left.span.end, right.span.start), text }],
                );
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

    fn compares_sizes(&self, expr: &Expr) -> bool {
        let is_size =
            |side: &Expr| matches!(property_of(self.dialect, side), Property::Shape | Property::Rank | Property::Size);
        matches!(&expr.kind, ExprKind::Binary(BinaryOp::Eq, a, b) if expr.parenthesised && is_size(a) && is_size(b))
    }

    fn precedences(&mut self, test: &'p Expr) {
        test.walk(&mut |part| {
            if part.parenthesised || part.span == test.span {
                self.precedence(part);
            }
        });
    }

    /// `a && x == 1 || x == 2`.
    fn precedence(&mut self, test: &'p Expr) {
        let (mut head, mut alternatives) = (test, vec![]);
        while let ExprKind::Binary(BinaryOp::Or, left, right) = &head.kind {
            alternatives.push(&**right);
            head = left;
        }
        let ExprKind::Binary(BinaryOp::And, condition, first) = &head.kind else { return };
        let compared = |expr: &'p Expr| {
            if let ExprKind::Binary(BinaryOp::Eq, value, _) = &expr.kind { Some(&**value) } else { None }
        };
        let tests_same = |other: &&'p Expr| compared(first).zip(compared(other)).is_some_and(|(a, b)| self.same(a, b));
        if let Some(last) = alternatives.first().filter(|_| !head.parenthesised && alternatives.iter().all(tests_same))
        {
            let parentheses = vec![Edit::insert(first.span.start, "(".into()), Edit::insert(last.span.end, ")".into())];
            self.report(&PRECEDENCE, condition.span, Some(condition), parentheses);
        }
    }

    fn statement(&mut self, stmt: &'p Stmt) {
        let (test, arms) = match &stmt.kind {
            StmtKind::If { test, then, otherwise } => (test, vec![then, otherwise]),
            StmtKind::Switch { subject, cases } => (subject, cases.iter().map(|(_, body)| body).collect()),
            _ => {
                as_check(self.dialect, stmt)
                    .into_iter()
                    .flat_map(|check| check.tests)
                    .for_each(|test| self.precedences(test));
                return self.dropped_status(stmt);
            }
        };
        self.precedences(test);
        for arm in arms {
            if let Some(last) = arm.iter().rfind(|stmt| !matches!(stmt.kind, StmtKind::Break)) {
                self.unraised(last, test);
                self.only_logged(last, stmt, test);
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
                (value, self.returns_status().then_some("return "))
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

    fn returns_status(&self) -> bool {
        let returns = &self.callable.function.returns;
        self.dialect.type_of(returns).kind == Kind::Truth && returns != "bool"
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

    fn only_logged(&mut self, stmt: &'p Stmt, branch: &'p Stmt, test: &'p Expr) {
        let Some(call) =
            called(stmt).filter(|call| self.dialect.names.loggers.has(call.name()) && self.returns_status())
        else {
            return;
        };
        let [.., before, Stmt { kind: StmtKind::Return(Some(result)), .. }] = &self.callable.function.body[..] else {
            return;
        };
        let succeeds = result.as_name().is_some_and(|name| self.dialect.names.successes.has(name));
        let is_complaint = |arg: &Expr| matches!(&arg.kind, ExprKind::Text(text, _) if ["support", "invalid", "must", "unknown"].iter().any(|word| text.to_lowercase().contains(word)));
        if succeeds && before.span == branch.span && call.args.iter().any(is_complaint) {
            let file = &self.callable.unit.file;
            let failure = self.dialect.names.failures.preferred.as_ref();
            let edit = failure.map(|name| {
                Edit::insert(
                    file.whole_lines(stmt.span).end,
                    format!("{}return {name};\n", file.indent_at(stmt.span.start)),
                )
            });
            self.report(&ONLY_LOGGED, stmt.span, Some(test), edit.into_iter().collect());
        }
    }

    fn dropped_status(&mut self, stmt: &'p Stmt) {
        let (value, holder) = match &stmt.kind {
            StmtKind::Expr(value) => (value, None),
            StmtKind::Declare { name, value: Some(value), .. } => (value, Some(name)),
            _ => return,
        };
        let Some(call) = value.as_call().filter(|call| self.dialect.names.must_use.has(callee_path(call))) else {
            return;
        };
        if holder.is_none_or(|name| !self.callable.mentions(name)) {
            let mut candidate = about_check(&DROPPED, self.callable, value.span, Some(value));
            candidate.finding.subjects.splice(0..0, holder.cloned());
            candidate.finding.subjects.truncate(4);
            // A bare call often sits in cleanup code, where nothing could be done about a failure.
            if holder.is_none() && callee_path(call) == call.name() && call.callee.as_name().is_some() {
                candidate.finding.confidence = Confidence::Low;
            }
            candidate.remedies.extend(self.status_check(stmt, value, holder).map(|edit| Remedy::Rewrite(vec![edit])));
            self.candidates.push(candidate);
        }
    }

    /// Passes the status to the macro that the file already uses for that, or else to the library's,
    /// if the file belongs to a library whose macros are always at hand.
    fn status_check(&self, stmt: &Stmt, call: &Expr, holder: Option<&String>) -> Option<Edit> {
        let file = &self.callable.unit.file;
        let forms: Vec<&str> = self.dialect.templates.get("status_check")?.split(" | ").collect();
        let form = forms
            .iter()
            .find(|form| mentions(&file.text, form.split('(').next().unwrap_or("")))
            .or(forms.first().filter(|_| self.dialect.fixes.iter().any(|fix| fix.file_has.is_empty())))?;
        let context = self.callable.function.params.iter().find(|param| self.dialect.is_any_context(&param.ty));
        let form = if form.contains("{context}") {
            form.replace("{context}", &context.filter(|_| !self.returns_status())?.name)
        } else {
            (*form).to_owned()
        };
        Some(match holder {
            Some(name) => Edit::insert(
                file.whole_lines(stmt.span).end,
                format!("{}{};\n", file.indent_at(stmt.span.start), form.replace("{0}", name)),
            ),
            None => Edit { span: call.span, text: form.replace("{0}", self.text(call.span)) },
        })
    }

    fn block(&mut self, block: &'p [Stmt]) {
        for (index, pair) in block.windows(2).enumerate() {
            let always_leaves = matches!(pair[0].kind, StmtKind::Return(_)) || fails(self.dialect, &pair[0]);
            let mut checks = vec![];
            if always_leaves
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
                self.report(&UNREACHABLE, test.span, Some(test), vec![]);
            }
            self.late_test(&block[..=index], &pair[1]);
        }
    }

    /// `x = list[i]; if (i >= n) return;`
    fn late_test(&mut self, earlier: &'p [Stmt], stmt: &'p Stmt) {
        let StmtKind::If { test, then, .. } = &stmt.kind else { return };
        if !matches!(then[..], [Stmt { kind: StmtKind::Return(None) | StmtKind::Continue | StmtKind::Break, .. }]) {
            return;
        }
        let mut first = test;
        while let ExprKind::Binary(BinaryOp::Or, left, _) = &first.kind {
            first = left;
        }
        let ExprKind::Binary(BinaryOp::Ge, position, limit) = &first.kind else { return };
        let declarations = || {
            earlier.iter().rev().map_while(|stmt| {
                if let StmtKind::Declare { name, value, .. } = &stmt.kind {
                    Some((name, value.as_ref()?))
                } else {
                    None
                }
            })
        };
        let is_tested_before = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::If { test, .. } if self.same(test, first));
        if earlier.iter().any(is_tested_before) {
            return;
        }
        let definition =
            declarations().find(|(name, _)| Some(name.as_str()) == position.as_name()).map(|(_, value)| value);
        let is_early_load = |(name, value): &(&String, &Expr)| {
            let is_tested = |index: &Expr| {
                self.same(index, position) || definition.is_some_and(|definition| self.same(index, definition))
            };
            matches!(&value.kind, ExprKind::Index(_, index) if is_tested(index))
                && !limit.variables().contains(&name.as_str())
        };
        let Some((_, load)) = declarations().filter(is_early_load).last() else { return };
        // The bound is tested again before the load, with the same way out.
        let (file, before) =
            (&self.callable.unit.file, earlier.iter().find(|stmt| stmt.span.contains(load.span)).unwrap_or(stmt));
        let indent = file.indent_at(before.span.start);
        let text =
            format!("{indent}if ({}) {{\n{indent}  {}\n{indent}}}\n", self.text(first.span), self.text(then[0].span));
        let is_declared_later =
            |name: &&str| declarations().any(|(own, value)| own == name && value.span.start >= load.span.start);
        let edit = (!first.variables().iter().any(is_declared_later))
            .then(|| Edit::insert(file.whole_lines(before.span).start, text));
        self.report(&LATE, load.span, Some(first), edit.into_iter().collect());
    }
}
