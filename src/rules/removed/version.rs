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

    pub(super) fn tests_of(self, stmt: &Stmt) -> Vec<&Expr> {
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

    /// Whether `code`, which has no white space, lacks the head of `stmt`.
    pub(super) fn is_missing_from(self, code: &str, stmt: &Stmt) -> bool {
        // With the character after the condition, `a < b` is not taken for the start of `a < b && c`.
        let mut head = self.head(stmt);
        head.extend(self.callable.unit.file.text[self.head_end(stmt)..].trim_start().chars().next());
        !code.contains(&head)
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

    /// The statements that enclose `inner`: branches, loops, and those that hold its lambda.
    pub(super) fn around(self, inner: &Stmt) -> Vec<&'p Stmt> {
        let mut outer = vec![];
        walk_stmts(&self.callable.function.body, &mut |stmt| {
            outer.extend((stmt.span != inner.span && stmt.span.contains(inner.span)).then_some(stmt));
        });
        outer
    }

    fn above(self, check: &Stmt) -> Vec<&'p Stmt> {
        let mut above = vec![];
        walk_stmts(&self.callable.function.body, &mut |stmt| {
            above.extend((stmt.span.end <= check.span.start).then_some(stmt));
        });
        above
    }

    /// The code that decides whether `check` runs: the exits above it, what encloses those and the check, and
    /// what sets the variables of these tests.
    pub(super) fn way_to(self, check: &Stmt) -> Vec<String> {
        let is_exit = |stmt: &&Stmt| matches!(stmt.kind, StmtKind::Return(_) | StmtKind::Break | StmtKind::Continue);
        let (mut way, mut tested) = (vec![], vec![]);
        for stmt in self.above(check).into_iter().filter(is_exit).chain([check]) {
            let mut step = String::from(if stmt.span == check.span { "check" } else { "exit" });
            for outer in self.around(stmt) {
                let tests = if outer.blocks().is_empty() { vec![] } else { outer.exprs() };
                let first_line = self.callable.unit.file.code_line(outer.span.start);
                step += &self.code(tests.last().map_or(first_line, |it| Span::new(outer.span.start, it.span.end)));
                tested.extend(tests.into_iter().flat_map(Expr::variables));
            }
            way.push(step);
        }
        [way, self.setting(check, tested)].concat()
    }

    /// The code that computes the values which `check` tests.
    pub(super) fn values_of(self, check: &'p Stmt) -> Vec<String> {
        self.setting(check, self.tests_of(check).into_iter().flat_map(Expr::variables).collect())
    }

    /// The expressions above `check` that set `names`, or the variables that those are computed from.
    fn setting(self, check: &Stmt, mut names: Vec<&'p str>) -> Vec<String> {
        let (mut above, mut found) = (self.above(check), vec![]);
        above.sort_by_key(|stmt| std::cmp::Reverse(stmt.span.start));
        for stmt in above {
            let targets = match &stmt.kind {
                StmtKind::Declare { name, .. } => vec![name.as_str()],
                StmtKind::Expr(expr) => expr.written().map(Expr::variables).unwrap_or_default(),
                _ => vec![],
            };
            if targets.iter().any(|name| names.contains(name)) {
                names.extend(stmt.exprs().into_iter().flat_map(Expr::variables));
                found.extend(stmt.exprs().into_iter().map(|expr| self.code(expr.span)));
            }
        }
        found
    }
}
