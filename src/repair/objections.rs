//! What a reviewer would hold against a new check, even if it refuses no call that worked.

use super::message::Operator;
use crate::base::source::{Span, identifiers, mentions, squeeze};
use crate::library::checks::{self, Check};
use crate::program::{Callable, Program, Reach};
use crate::rules::{Demand, Placement, Quantity};
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, Param, Stmt, StmtKind, walk_exprs, walk_stmts};

pub struct NewGuard<'a> {
    pub program: &'a Program,
    pub callable: Callable<'a>,
    pub placement: &'a Placement,
    pub operator: Operator<'a>,
    /// The callback that an asynchronous kernel calls when it is done.
    pub done: Option<&'a Param>,
}

impl NewGuard<'_> {
    /// The first reason why the check can only be a suggestion.
    pub fn objection(&self) -> Option<&'static str> {
        // A replaced assertion asked for the same, in the same place.
        let is_new = self.placement.span.is_empty();
        let is_worded_anew = self.placement.own_message.is_none();
        let objections: [(&dyn Fn() -> bool, &str); 10] = [
            (
                &|| is_new && is_worded_anew && self.operator.is_helper,
                "its message names a helper and not an operator, so it may belong in the callers",
            ),
            (
                &|| is_new && is_worded_anew && self.is_below_the_entry(),
                "it stands in a helper, where the operator's own function in this file should hold it",
            ),
            (&|| is_worded_anew && self.names_a_local(), "its message names a variable that a user does not know"),
            (
                &|| self.follows_a_miscopied_check(),
                "an earlier check was meant to test this value, and should be mended",
            ),
            (
                &|| is_new && is_worded_anew && self.only_orders_sizes(),
                "it only keeps one size within another, where the operator probably needs them to match",
            ),
            (
                &|| is_new && self.only_bounds_a_size(),
                "it gives only a lower bound, where the operator probably needs an exact size",
            ),
            (
                &|| is_new && self.misses_a_delegating_branch(),
                "an earlier branch hands the same input to another function and returns, so it stays unchecked there",
            ),
            (&|| self.refuses_default(), "it refuses the argument's default value, which the kernel should handle"),
            (&|| self.refuses_shorthand(), "it refuses one size for all axes, which other backends may accept"),
            (&|| self.is_callback_spent(), "the function's callback may be called twice, or be gone"),
        ];
        objections.into_iter().find_map(|(applies, why)| applies().then_some(why))
    }

    /// A function that other files call is a boundary, as an entry is. One that only its own file calls is not.
    fn is_below_the_entry(&self) -> bool {
        let function = self.callable.function;
        self.program.declarations().is_some()
            && function.private
            && function.class.is_none()
            && self.program.reach(self.callable) == Reach::Internal
    }

    /// Whether the message has a name that no operator declares, and that is no parameter of an entry.
    fn names_a_local(&self) -> bool {
        let Some(registry) = self.program.declarations() else { return false };
        let (check, function) = (&self.placement.check, self.callable.function);
        let is_entry = self.program.reach(self.callable) == Reach::Entry;
        let mut locals: Vec<&str> = function.params.iter().filter(|_| !is_entry).map(|it| &*it.name).collect();
        walk_stmts(&function.body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare { name, .. } => locals.push(name),
            StmtKind::ForEach { target, .. } => locals.extend(target.variables()),
            _ => {}
        });
        let text = check.simple.as_ref().map_or(&check.condition, |simple| &simple.subject);
        // A variable is explained by the size that follows it in parentheses.
        let text = text.split_once(" (").filter(|_| check.simple.is_some()).map_or(text.as_str(), |(_, size)| size);
        // Some operator or other has an argument with any one letter.
        let is_unknown = |name: &str| match name.len() {
            1 if self.program.lists_operators() => !registry.is_argument_of(self.operator.name, name),
            _ => locals.contains(&name) && !registry.has_argument(name),
        };
        text.contains("input(") || identifiers(text).any(is_unknown)
    }

    /// The maintainers of a library ask for the relation that an operator documents, which the code alone does not show.
    fn only_orders_sizes(&self) -> bool {
        let check = &self.placement.check;
        self.program.declarations().is_some()
            && check.simple.is_none()
            && check.values.len() > 1
            // The bounds of an index are all that there is to ask.
            && !check.condition.contains(" < ")
            && [" <= ", " >= "].iter().any(|order| check.condition.contains(order))
            && !self.has_a_like_bound()
    }

    /// Whether the function already keeps another number within one of the sizes that the check compares.
    fn has_a_like_bound(&self) -> bool {
        let (file, values) = (&self.callable.unit.file, &self.placement.check.values);
        let is_bound = |test: &Expr| matches!(&test.kind, ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, _, limit) if values.iter().any(|it| it == file.slice(limit.span)));
        let all = checks::find(self.program.dialect(), self.callable.function);
        all.iter().any(|check| !check.inverted && check.tests.iter().any(|test| test.any(is_bound)))
    }

    /// Operators ask for at least one or two dimensions or elements. A higher bound is only as far as
    /// the code reads, and says too little if the input goes on to other checks or functions.
    fn only_bounds_a_size(&self) -> bool {
        self.program.declarations().is_some()
            && self.placement.check.simple.as_ref().is_some_and(|it| matches!(it.demand, Demand::AtLeast(3..)))
            && self.is_passed_on_later()
    }

    /// Whether the code after the check uses the input whole, and not only its members.
    fn is_passed_on_later(&self) -> bool {
        let (subject, mut whole_uses) = (identifiers(&self.placement.check.condition).next(), 0);
        let is_it = |expr: &Expr| {
            expr.span.start >= self.placement.span.start && subject.is_some() && expr.as_name() == subject
        };
        walk_exprs(&self.callable.function.body, &mut |expr| match &expr.kind {
            ExprKind::Member { base, .. } | ExprKind::Index(base, _) => whole_uses -= i32::from(is_it(base)),
            _ => whole_uses += i32::from(is_it(expr)),
        });
        whole_uses > 0
    }

    /// Whether the check just above it repeats an earlier test, or one above it prints this value and nothing that it tests.
    fn follows_a_miscopied_check(&self) -> bool {
        let is_miscopied = |check: &Check| {
            let [tested, printed] = [&check.tests, &check.message]
                .map(|exprs| exprs.iter().copied().flat_map(Expr::variables).collect::<Vec<_>>());
            let is_comparison = |test: &&Expr| matches!(test.kind, ExprKind::Binary(..));
            check.stmt.span.end <= self.placement.span.start
                && identifiers(&self.placement.check.condition).any(|name| printed.contains(&name))
                && !check.tests.iter().any(is_comparison)
                && !tested.iter().any(|name| printed.contains(name))
        };
        let (file, all) = (&self.callable.unit.file, checks::find(self.program.dialect(), self.callable.function));
        let above = all.iter().filter(|it| it.stmt.span.end <= self.placement.span.start).collect::<Vec<_>>();
        let repeats = |last: &Check, earlier: &[&Check]| {
            let tested = |it: &Check| it.tests.first().map(|test| squeeze(file.slice(test.span)));
            file.whole_lines(last.stmt.span).end == self.placement.span.start
                && earlier.iter().any(|it| tested(it) == tested(last))
                && !last
                    .tests
                    .iter()
                    .flat_map(|it| it.variables())
                    .any(|name| mentions(&self.placement.check.condition, name))
        };
        all.iter().any(is_miscopied) || above.split_last().is_some_and(|(last, earlier)| repeats(last, earlier))
    }

    /// Whether a branch above the check passes its input on whole and then returns, as to another overload.
    fn misses_a_delegating_branch(&self) -> bool {
        let Some(subject) = identifiers(&self.placement.check.condition).next() else { return false };
        let names = &self.program.dialect().names;
        let takes_it = |call: &Call| {
            !names.checkers.has(call.name())
                && self.callable.unit.named(call.name()).next().is_some()
                && call.args.iter().any(|it| it.as_name() == Some(subject))
        };
        let delegates = |stmt: &Stmt| {
            let StmtKind::If { then, .. } = &stmt.kind else { return false };
            then.last().is_some_and(|last| matches!(last.kind, StmtKind::Return(_)))
                && then.iter().flat_map(Stmt::exprs).filter_map(Expr::as_call).any(takes_it)
        };
        self.callable.function.body.iter().take_while(|it| it.span.end <= self.placement.span.start).any(delegates)
    }

    fn refuses_default(&self) -> bool {
        (self.program.registry.as_ref().zip(self.placement.check.simple.as_ref()))
            .is_some_and(|(registry, simple)| registry.is_empty_by_default(self.operator.name, &simple.subject))
    }

    /// A backend that registers itself must accept what the library's own kernels do, such as `stride=[2]` for `[2, 2]`.
    fn refuses_shorthand(&self) -> bool {
        let (Some(registry), Some(simple)) = (&self.program.registry, &self.placement.check.simple) else {
            return false;
        };
        matches!((simple.quantity, simple.demand), (Quantity::Length, Demand::AtLeast(2..) | Demand::Exactly(2..)))
            && registry.has_operator(self.operator.name)
            && self.program.is_registered_in_source(&self.callable.function.name)
    }

    /// Whether the code before the check has handed on the callback, as to a clean-up that calls it on return,
    /// or has called it and gone on.
    fn is_callback_spent(&self) -> bool {
        let Some(done) = self.done else { return false };
        let before = self.callable.unit.file.slice(Span::new(done.span.end, self.placement.span.start));
        let goes_on = before.split(&format!(" {}();", done.name)).skip(1).any(|it| !it.trim().starts_with("return"));
        goes_on || before.contains(&format!("({})", done.name)) || before.contains("Cleanup")
    }
}
