//! One side of a changed function, and how its checks are written.

use crate::base::source::{Span, squeeze};
use crate::library::checks::as_check;
use crate::program::{Callable, Program};
use crate::syntax::ir::{Expr, ExprKind, Param, Stmt, StmtKind, walk_exprs, walk_stmts};

/// A shorter message, such as "invalid argument", does not tell one check from another.
const MIN_MESSAGE_WORDS: usize = 4;

/// One function in one version.
#[derive(Clone, Copy)]
pub struct Version<'p> {
    pub program: &'p Program,
    pub callable: Callable<'p>,
}

impl<'p> Version<'p> {
    /// Without white space.
    pub(super) fn code(self, span: Span) -> String {
        squeeze(self.callable.unit.file.slice(span))
    }

    pub(super) fn param(self, name: &str) -> Option<&'p Param> {
        self.callable.function.params.iter().find(|param| param.name == name)
    }

    pub(super) fn reads(self, name: &str) -> bool {
        let mut is_read = false;
        walk_exprs(&self.callable.function.body, &mut |expr| is_read |= expr.as_name() == Some(name));
        is_read
    }

    pub(super) fn tests_of<'s>(self, stmt: &'s Stmt) -> Vec<&'s Expr> {
        match as_check(self.program.dialect(), stmt) {
            Some(check) if !check.tests.is_empty() => check.tests,
            _ => stmt.exprs(),
        }
    }

    fn head_end(self, stmt: &Stmt) -> usize {
        self.tests_of(stmt).last().map_or(stmt.span.end, |test| test.span.end)
    }

    /// The statement up to its message or body.
    pub(super) fn written_head(self, stmt: &Stmt) -> &'p str {
        self.callable.unit.file.slice(Span::new(stmt.span.start, self.head_end(stmt)))
    }

    /// The same without white space.
    pub(super) fn head(self, stmt: &Stmt) -> String {
        squeeze(self.written_head(stmt))
    }

    /// The character after a check's condition, so that `a < b` is not taken for the start of `a < b && c`.
    pub(super) fn closing(self, stmt: &Stmt) -> String {
        self.callable.unit.file.text[self.head_end(stmt)..].trim_start().chars().take(1).collect()
    }

    /// The longest string of a check's message, without white space, if it is long enough to know the check by.
    pub(super) fn message(self, stmt: &Stmt) -> Option<String> {
        let mut texts = vec![];
        for part in as_check(self.program.dialect(), stmt)?.message {
            part.walk(&mut |expr| texts.extend(matches!(expr.kind, ExprKind::Text(..)).then_some(expr.span)));
        }
        let pieces =
            texts.into_iter().flat_map(|span| self.callable.unit.file.slice(span).split(['"', '\'', '{', '}']));
        pieces
            .filter(|piece| piece.split_whitespace().count() >= MIN_MESSAGE_WORDS)
            .map(squeeze)
            .max_by_key(String::len)
    }

    /// The branches and loops that enclose `inner`.
    pub(super) fn around(self, inner: &Stmt) -> Vec<&'p Stmt> {
        let mut outer = vec![];
        walk_stmts(&self.callable.function.body, &mut |stmt| {
            let holds = stmt.span != inner.span && stmt.span.contains(inner.span) && !stmt.blocks().is_empty();
            outer.extend(holds.then_some(stmt));
        });
        outer
    }

    /// The code that decides whether `check` runs: the exits above it, the tests around those and around
    /// the check, and what sets the variables of these tests.
    pub(super) fn way_to(self, check: &Stmt) -> Vec<String> {
        let (mut above, mut way) = (vec![], vec![]);
        walk_stmts(&self.callable.function.body, &mut |stmt| {
            above.extend((stmt.span.end <= check.span.start).then_some(stmt));
        });
        let is_exit = |stmt: &&Stmt| matches!(stmt.kind, StmtKind::Return(_) | StmtKind::Break | StmtKind::Continue);
        let mut tested = vec![];
        for stmt in above.iter().copied().filter(is_exit).chain([check]) {
            let mut step = String::from(if stmt.span == check.span { "check" } else { "exit" });
            for outer in self.around(stmt) {
                step += if matches!(outer.kind, StmtKind::Try { .. }) { " try" } else { "" };
                for test in outer.exprs() {
                    tested.extend(test.variables());
                    step = step + " " + &self.code(test.span);
                }
            }
            way.push(step);
        }
        let sets_tested = |stmt: &&&Stmt| match &stmt.kind {
            StmtKind::Declare { name, .. } => tested.contains(&name.as_str()),
            StmtKind::Expr(expr) => {
                expr.written().is_some_and(|it| it.variables().iter().any(|it| tested.contains(it)))
            }
            _ => false,
        };
        way.extend(above.iter().filter(sets_tested).flat_map(|stmt| stmt.exprs()).map(|expr| self.code(expr.span)));
        way
    }
}
