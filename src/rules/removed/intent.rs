//! The signs that a check was removed on purpose. They count only where no use that needs the check is found.

use super::lookalikes;
use super::version::Version;
use crate::base::source::{Language, identifiers, mentions, squeeze};
use crate::library::checks::{fails, may_check};
use crate::logic::Kind;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, walk_stmts};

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
    /// The weaker check that took its place.
    pub successor: Option<&'p Stmt>,
    /// Its text stays, and the code above it changes.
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
            () if self.has_moved() => "another function of the file has the check now",
            () if self.went_with_its_branch() => "the branch that it guarded is gone too",
            () if self.tensor_became_number() => "the tensor is a number now",
            () if self.went_with_its_subject() => "the file no longer has the type or the field that it tested",
            () => return lookalikes::why_no_check_is_lost(self.old, self.new, self.check),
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

    /// Whether the new test is the old one, and also compares a tested value with a named constant, or has a longer
    /// list of the values that it accepts.
    fn accepts_another_case(&self) -> bool {
        let (before, after) = (self.old.tests_of(self.check), self.successor.map(|it| self.new.tests_of(it)));
        let (&[before], Some(&[after])) = (&before[..], after.as_deref()) else { return false };
        if let (ExprKind::Binary(BinaryOp::NotIn, was, _), ExprKind::Binary(BinaryOp::NotIn, value, _)) =
            (&before.kind, &after.kind)
        {
            return self.old.code(was.span) == self.new.code(value.span);
        }
        // `!=` joined by `or` names no case. It makes the test always true.
        let (joint, comparison) = match after.kind {
            ExprKind::Binary(BinaryOp::Or, ..) => (BinaryOp::Or, BinaryOp::Eq),
            _ => (BinaryOp::And, BinaryOp::Ne),
        };
        let old_parts: Vec<String> = before.joined_by(joint).iter().map(|part| self.old.code(part.span)).collect();
        let is_named_case = |part: &&Expr| {
            matches!(&part.kind, ExprKind::Binary(op, value, case) if *op == comparison
                && case.dotted().is_some_and(|name| name.contains(char::is_uppercase))
                && old_parts.iter().any(|old| old.contains(&self.new.code(value.span))))
        };
        let (kept, added): (Vec<&Expr>, Vec<_>) =
            after.joined_by(joint).into_iter().partition(|part| old_parts.contains(&self.new.code(part.span)));
        kept.len() == old_parts.len() && !added.is_empty() && added.iter().all(is_named_case)
    }

    /// When a function is split, the check's lines may stay where they are, and so be missing from what is added.
    fn has_moved(&self) -> bool {
        let (head, own) = (self.old.written_head(self.check), self.new.callable);
        own.unit.callables().any(|other| {
            !other.function.span.contains(own.function.span)
                && other.text().contains(head)
                && self.old.callable.unit.named(&other.function.name).all(|was| !was.text().contains(head))
        })
    }

    /// Whether it stood in a branch that did some work, and that branch's test and all of its work are gone.
    fn went_with_its_branch(&self) -> bool {
        let [old_text, new_text] = [self.old, self.new].map(|it| squeeze(it.callable.text()));
        let (dialect, mut newly_tested) = (self.old.program.dialect(), vec![]);
        walk_stmts(&self.new.callable.function.body, &mut |stmt| match &stmt.kind {
            StmtKind::If { .. } if self.new.is_missing_from(&old_text, stmt) => {
                newly_tested.extend(stmt.exprs().into_iter().flat_map(Expr::variables))
            }
            _ => {}
        });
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
            let is_reworded = test.variables().iter().any(|name| newly_tested.contains(name));
            is_gone(test) && !is_reworded && !work.is_empty() && work.into_iter().all(is_gone)
        })
    }

    /// Whether it tested a class or a data member that the file had elsewhere too, and now has nowhere.
    fn went_with_its_subject(&self) -> bool {
        let (old_file, new_file) = (&self.old.callable.unit.file, &self.new.callable.unit.file);
        let function = self.old.callable.function.span;
        let is_gone = |name: &str| {
            !mentions(&new_file.text, name)
                && (mentions(&old_file.text[..function.start], name) || mentions(&old_file.text[function.end..], name))
        };
        let is_class = |name: &str| name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
        let is_field = |name: &str| {
            self.old.callable.unit.module.classes.iter().any(|class| class.fields.iter().any(|field| field.0 == name))
        };
        let head = self.old.written_head(self.check);
        identifiers(head)
            .any(|name| (is_class(name) && !head.contains(&format!("{name}(")) || is_field(name)) && is_gone(name))
    }

    fn tensor_became_number(&self) -> bool {
        let kind =
            |version: Version, name: &str| Some(version.program.dialect().type_of(&version.param(name)?.ty).kind);
        self.names.iter().any(|name| {
            kind(self.old, name) == Some(Kind::Tensor)
                && matches!(kind(self.new, name), Some(Kind::Integer | Kind::Real))
        })
    }
}
