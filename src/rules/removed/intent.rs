//! The signs that a check was removed on purpose. They count only where no use that needs the check is found.

use super::version::Version;
use crate::base::finding::Property;
use crate::base::source::{Language, squeeze};
use crate::exec::GuardKind;
use crate::library::checks::{callee_path, fails, may_check, property_of};
use crate::program::Callable;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_stmts};

/// Whether a change adds so much code that it may now handle what a check refused.
pub fn is_feature(added: [&str; 2]) -> bool {
    const FEATURE_CHARS: usize = 400;
    added[0].len() + added[1].len() > FEATURE_CHARS
}

/// A check of the old function that the new one does not enforce.
pub struct Removal<'a, 'p> {
    pub old: Version<'p>,
    pub new: Version<'p>,
    pub check: &'p Stmt,
    pub kind: GuardKind,
    /// The weaker check that took its place.
    pub successor: Option<&'p Stmt>,
    /// Its text stays, and some calls now get round it.
    pub is_unchanged: bool,
    /// The tested variables that the new function still has.
    pub names: &'a [String],
    /// What the change adds before and after the function, without white space.
    pub added: [&'a str; 2],
}

impl Removal<'_, '_> {
    pub fn lifts_restriction(&self) -> bool {
        let message = self.old.callable.unit.file.slice(self.check.span).to_lowercase();
        let words = ["notimplemented", "not implemented", "not supported", "unsupported"];
        words.iter().any(|words| message.contains(words)) && is_feature(self.added)
    }

    pub fn intent(&self) -> Option<&'static str> {
        Some(match () {
            () if self.is_handled_anew() => "the function now does something new with the value",
            () if self.is_loosened_for_feature() => "the change adds code that may handle the new inputs",
            () if self.accepts_another_case() => "the check names one more case that it accepts",
            () if self.has_moved() => "the change has the check, or its message, in another function",
            () if self.went_with_its_branch() => "the branch that it guarded is gone too",
            () if self.has_new_type() => "the value has another type now",
            () if self.refuses_nothing() => "the branch gave an answer, and refused no input",
            () => return None,
        })
    }

    /// Whether the new function computes something from the tested values that the old one did not.
    fn is_handled_anew(&self) -> bool {
        let (old_text, mut is_handled) = (squeeze(self.old.callable.text()), false);
        let tests: Vec<String> = self.old.tests_of(self.check).iter().map(|test| self.old.code(test.span)).collect();
        walk_stmts(&self.new.callable.function.body, &mut |stmt| {
            let value = match &stmt.kind {
                StmtKind::Declare { value: Some(value), .. } | StmtKind::Return(Some(value)) => value,
                StmtKind::Expr(Expr { kind: ExprKind::Assign { value, .. }, .. }) => value,
                _ => return,
            };
            let written = self.new.code(value.span);
            is_handled |= value.variables().iter().any(|name| self.names.iter().any(|own| own == name))
                && !matches!(value.kind, ExprKind::Lambda(..))
                && !old_text.contains(&written)
                && !tests.iter().any(|test| written.contains(test));
        });
        is_handled
    }

    fn is_loosened_for_feature(&self) -> bool {
        let is_loosened = match self.new.program.dialect().language {
            // A wider input is refused later, or works, wherever the check now stands. An `assert` states
            // what the code around it happened to give, and goes when that code changes.
            Language::Python => {
                self.successor.is_some() || self.is_unchanged || matches!(self.check.kind, StmtKind::Assert { .. })
            }
            Language::Cpp => self.successor.is_some() && !self.is_unchanged,
        };
        is_loosened && is_feature(self.added)
    }

    /// Whether the new test is the old one, and also compares a tested value with a named constant.
    fn accepts_another_case(&self) -> bool {
        let Some(successor) = self.successor else { return false };
        let [before, after] = [(self.old, self.check), (self.new, successor)]
            .map(|(version, stmt)| version.tests_of(stmt).into_iter().flat_map(alternatives).collect::<Vec<_>>());
        let old_parts: Vec<String> = before.iter().map(|part| self.old.code(part.span)).collect();
        let is_named_case = |part: &&Expr| {
            let ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, value, case) = &part.kind else { return false };
            let value = self.new.code(value.span);
            case.dotted().is_some_and(|name| name.contains(char::is_uppercase))
                && old_parts.iter().any(|old| old.contains(&value))
        };
        let (kept, added): (Vec<&Expr>, Vec<_>) =
            after.into_iter().partition(|part| old_parts.contains(&self.new.code(part.span)));
        kept.len() == before.len() && !added.is_empty() && added.iter().all(is_named_case)
    }

    /// When a function is split, the check's lines may stay where they are, and so be missing from what is added.
    fn has_moved(&self) -> bool {
        let (head, own) = (self.old.written_head(self.check), self.new.callable);
        let has_gained_it = |other: Callable| {
            !other.function.span.contains(own.function.span)
                && other.text().contains(head)
                && self.old.callable.unit.named(&other.function.name).all(|was| !was.text().contains(head))
        };
        own.unit.callables().any(has_gained_it)
            || self.old.message(self.check).is_some_and(|message| self.added.iter().any(|it| it.contains(&message)))
    }

    /// Whether it stood in a branch that did some work, and that branch's test and all of its work are gone.
    fn went_with_its_branch(&self) -> bool {
        let (dialect, new_text) = (self.old.program.dialect(), squeeze(self.new.callable.text()));
        let is_gone = |expr: &Expr| !new_text.contains(&self.old.code(expr.span));
        self.old.around(self.check).into_iter().any(|outer| {
            let StmtKind::If { test, .. } = &outer.kind else { return false };
            let holds_check = |arm: &&[Stmt]| arm.iter().any(|stmt| stmt.span.contains(self.check.span));
            let mut work = vec![];
            walk_stmts(outer.blocks().into_iter().find(holds_check).unwrap_or(&[]), &mut |stmt| {
                let is_work = matches!(stmt.kind, StmtKind::Expr(_) | StmtKind::Return(_))
                    && !self.check.span.contains(stmt.span)
                    && !may_check(dialect, stmt)
                    && !fails(dialect, stmt);
                work.extend(stmt.exprs().into_iter().filter(|_| is_work));
            });
            is_gone(test) && !work.is_empty() && work.into_iter().all(is_gone)
        })
    }

    fn has_new_type(&self) -> bool {
        let kind = |version: Version, name: &str| {
            let param = version.param(name).filter(|param| !param.ty.is_empty())?;
            Some(version.program.dialect().type_of(&param.ty).kind)
        };
        self.names
            .iter()
            .any(|name| kind(self.old, name).zip(kind(self.new, name)).is_some_and(|(old, new)| old != new))
    }

    /// An early return guards the code below it against an empty or absent input. One that computes a result is
    /// the function's own logic, and so is the `false` of a function that compares or that says what is supported.
    fn refuses_nothing(&self) -> bool {
        let StmtKind::If { test, .. } = &self.check.kind else { return false };
        let (dialect, name) = (self.old.program.dialect(), self.old.callable.function.name.to_lowercase());
        let is_degenerate = |part: &Expr| {
            matches!(property_of(dialect, part), Property::Empty | Property::Null)
                || matches!(&part.kind, ExprKind::Binary(_, _, limit) if matches!(limit.kind, ExprKind::Int(0)))
        };
        let mut answers = false;
        walk_stmts(std::slice::from_ref(self.check), &mut |stmt| {
            let StmtKind::Return(Some(value)) = &stmt.kind else { return };
            answers |= match &value.kind {
                ExprKind::Bool(_) => name.starts_with("operator") || name.contains("support"),
                ExprKind::Call(call) => {
                    self.kind == GuardKind::Leaves
                        && !call.args.is_empty()
                        && !callee_path(call).to_lowercase().contains("error")
                        && !alternatives(test).into_iter().any(is_degenerate)
                }
                _ => false,
            };
        });
        answers
    }
}

/// The parts of a test that `and`, `or` and `not` join.
fn alternatives(test: &Expr) -> Vec<&Expr> {
    match &test.kind {
        ExprKind::Binary(BinaryOp::And | BinaryOp::Or, a, b) => [alternatives(a), alternatives(b)].concat(),
        ExprKind::Unary(UnaryOp::Not, inner) => alternatives(inner),
        _ => vec![test],
    }
}
