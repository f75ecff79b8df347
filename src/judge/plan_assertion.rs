//! Plans a proper check in the place of an assertion that a user's input can break.

use super::new_check::{kind_of_tensor, new_check};
use super::planner::{Level, Planner};
use crate::library::checks::called;
use crate::rules::{Basis, NewCheck, Placement, assertion};

impl<'p> Planner<'_, 'p> {
    /// A check of the same condition, where the use is the assertion at `level`. Its message names the arguments.
    pub(super) fn instead_of_assertion(&self, level: Level<'p>) -> Option<Placement> {
        let (point, frame, stmt) = (self.point, self.frame(), &level.block[level.index]);
        let is_own = self.claim.hazard.is_assertion && self.depth + 1 == point.frames.len() && frame.in_macro == 0;
        let written = assertion::in_place_of(frame.callable.unit, stmt).filter(|_| is_own && self.can_raise(level))?;
        let (code, words) = (point.renderer(self.depth), self.words());
        // The assertion may ask for more than the part that is open.
        let is_whole = self.claim.goals.len() == point.terms.conjuncts(self.condition).len();
        let in_locals = new_check(point, &code, &words, self.condition).filter(|_| is_whole);
        // A comparing macro hides a difference of sign, which the code that is written anew has a cast for.
        let is_plain = point.dialect.names.plain_assertions.has(called(stmt)?.name());
        let test = in_locals.as_ref().filter(|_| !is_plain).unwrap_or(&written.check);
        let own_test = Some((test.condition.clone(), test.negated.clone()));
        let check = match in_locals {
            _ if self.claim.basis == Basis::Omission => {
                NewCheck { simple: kind_of_tensor(point, &words, self.condition), ..written.check.clone() }
            }
            Some(check) if check.simple.is_some() => check,
            Some(check) => new_check(point, &words, &words, self.condition).unwrap_or(check),
            None => written.check.clone(),
        };
        Some(Placement { check, own_test, in_lambda: self.is_in_lambda(level), ..written })
    }
}
