//! Pointers that a loop moves through a tensor. They keep their tensor, where other variables of the loop are forgotten.

use super::evaluator::Evaluator;
use crate::logic::{Id, Kind};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, walk_exprs, walk_stmts};

pub(super) struct Cursor<'p> {
    variable: &'p Expr,
    start: Id,
    always_moves: bool,
}

impl<'p> Evaluator<'_, 'p> {
    /// The pointers into tensors that `body` changes only by moving them forward.
    pub(super) fn cursors(&mut self, body: &'p [Stmt]) -> Vec<Cursor<'p>> {
        let (mut targets, mut in_branches) = (Vec::<(&Expr, bool)>::new(), vec![]);
        walk_exprs(if self.exact.is_none() && !self.is_python() { body } else { &[] }, &mut |expr| {
            let is_step = matches!(expr.kind, ExprKind::Assign { op: Some(BinaryOp::Add), .. });
            targets.extend(expr.written().filter(|target| target.as_name().is_some()).map(|target| (target, is_step)));
        });
        walk_stmts(if targets.is_empty() { &[] } else { body }, &mut |stmt| {
            in_branches.extend(matches!(stmt.kind, StmtKind::If { .. } | StmtKind::Switch { .. }).then_some(stmt.span));
        });
        let mut cursors = vec![];
        for &(variable, _) in &targets {
            let only_steps = targets.iter().all(|(other, is_step)| *is_step || other.as_name() != variable.as_name());
            if let Some(start) = self.peek(variable).filter(|start| only_steps && self.is_address(*start)) {
                let always_moves = !in_branches.iter().any(|branch| branch.contains(variable.span));
                cursors.push(Cursor { variable, start, always_moves });
            }
        }
        cursors
    }

    /// Puts each cursor where it may be at the top of an iteration.
    pub(super) fn move_cursors(&mut self, cursors: &[Cursor<'p>], counter: Option<Id>) {
        for cursor in cursors {
            let step = self.fresh("step", Kind::Integer);
            let distance =
                counter.filter(|_| cursor.always_moves).map_or(step, |counter| self.terms.mul(counter, step));
            self.note_stepped(cursor.start, distance);
            let (pointer, place) = (self.terms.shifted(cursor.start, distance), cursor.variable.as_name());
            if let Some(place) = place.and_then(|name| self.place_of_name(name)) {
                self.state.store(self.terms, place, pointer);
            }
        }
    }
}
