//! What code may change without saying so. The usual walk takes it that nothing changed; an exact walk forgets the value.

use rustc_hash::{FxHashMap, FxHashSet};

use super::evaluator::Evaluator;
use super::resolve::Argument;
use super::state::Place;
use crate::base::source::mentions;
use crate::logic::{Id, Kind};
use crate::syntax::ir::{Expr, ExprKind, Stmt, StmtKind, walk_exprs, walk_stmts};

/// The variables and fields that `block` is seen to change.
pub(super) fn assigned(block: &[Stmt]) -> Vec<&Expr> {
    let mut targets = vec![];
    walk_exprs(block, &mut |expr| targets.extend(expr.written()));
    walk_stmts(block, &mut |stmt| {
        if let StmtKind::Expr(expr) = &stmt.kind
            && let Some(ExprKind::Member { base, arrow: false, .. }) = expr.as_call().map(|call| &call.callee.kind)
        {
            targets.push(base);
        }
    });
    targets
}

pub(super) type Values<'p> = FxHashMap<Place<'p>, Id>;

impl<'p> Evaluator<'_, 'p> {
    /// The fields, and the variables of `before`, that now have another value.
    pub(super) fn changed_since(&self, before: &Values<'p>) -> FxHashSet<Place<'p>> {
        let is_changed = |(place, value): &(&Place<'p>, &Id)| match before.get(place) {
            Some(old) => old != *value,
            None => matches!(place, Place::Field(..)),
        };
        self.state.values.iter().filter(is_changed).map(|(place, _)| *place).collect()
    }

    pub(super) fn forget_places(&mut self, places: impl IntoIterator<Item = Place<'p>>) {
        let mut places: Vec<Place> = places.into_iter().collect();
        places.sort();
        for place in places {
            if let Some(old) = self.read(place) {
                let unknown = self.fresh("changed", self.terms.kind(old));
                self.state.values.insert(place, unknown);
            }
        }
    }

    /// Any variable that holds `value` may be another name for the same object.
    pub(super) fn forget_aliases(&mut self, value: Id) {
        let holders = self.state.values.iter().filter(|(_, held)| **held == value).map(|(place, _)| *place);
        self.forget_places(holders.collect::<Vec<_>>());
    }

    /// A write through a local reference or pointer also changes the variable behind it.
    pub(super) fn forget_referent(&mut self, target: &'p Expr) {
        let is_own = |name| self.frame().callable.function.params.iter().all(|param| Some(&*param.name) != name);
        if self.exact.is_some()
            && is_own(target.as_name())
            && let Some(old) = self.peek(target).filter(|old| self.terms.as_int(*old).is_none())
        {
            self.forget_aliases(old);
        }
    }

    /// After a call of code that is out of sight, which may take its arguments by reference.
    pub(super) fn forget_passed(&mut self, receiver: Option<Id>, args: &[Argument<'p>], discarded: bool) {
        let kind_of_receiver = receiver.map(|object| self.terms.kind(object));
        let is_list = |kind| matches!(kind, Kind::Integers | Kind::Tensors | Kind::List);
        if self.exact.is_none() || kind_of_receiver == Some(Kind::Tensor) {
            return;
        }
        if let Some(list) = receiver.filter(|_| kind_of_receiver.is_some_and(is_list)) {
            // A list's methods change only the list.
            return if discarded || self.is_python() {
                self.forget_aliases(list)
            };
        }
        if self.is_python() {
            let untyped = receiver.filter(|_| kind_of_receiver == Some(Kind::Untyped));
            let lists = args.iter().map(|arg| arg.value).filter(|value| is_list(self.terms.kind(*value)));
            let changed: Vec<Id> = lists.chain(untyped).filter(|_| discarded).collect();
            return changed.into_iter().for_each(|value| self.forget_aliases(value));
        }
        for Argument { expr, value } in args {
            // A function that returns a value makes a new tensor, and a view of sizes cannot be written through.
            let is_kept = |ty: &str| {
                mentions(ty, "const") || ty.contains("Ref") || !discarded && self.terms.kind(*value) == Kind::Tensor
            };
            let is_plain =
                matches!(self.terms.kind(*value), Kind::Integer | Kind::Unsigned | Kind::Truth | Kind::Tensor)
                    || is_list(self.terms.kind(*value));
            if is_plain
                && expr.as_name().is_some()
                && !self.terms.is_counter(*value)
                && !self.declared_type(expr).is_some_and(|ty| is_kept(ty) || ty.ends_with('*'))
            {
                self.forget(expr);
            }
        }
    }
}
