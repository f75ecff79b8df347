//! When a failed proof is not worth a word, because something unseen may establish the goal.

use super::{Step, Walker};
use crate::analysis::rules::{Goal, Obligation};
use crate::analysis::term::{Id, Op, Role};
use crate::base::finding::Property;

impl<'p> Walker<'_, 'p> {
    /// Why something that the analysis does not understand may establish the goal, if anything may.
    pub(super) fn doubt(&self, obligation: &Obligation, goal: &Goal) -> Option<&'static str> {
        let terms = &*self.terms;
        let operands = terms.operands(goal.about.unwrap_or(goal.wanted));
        let (keys, unknowns): (Vec<Id>, Vec<Id>) = operands.iter().partition(|operand| terms.is_understood(**operand));
        let inputs: Vec<Id> = keys.iter().flat_map(|key| terms.inputs(*key)).collect();
        let parts: Vec<Id> =
            keys.iter().flat_map(|key| terms.reachable(*key, |id| !matches!(terms.op(id), Op::Input(..)))).collect();
        if inputs.is_empty() || !unknowns.is_empty() && !goal.open_ended {
            return Some("it depends on a value of unknown origin");
        }
        let is_operand = |part: &Id| matches!(terms.op(*part), Op::Input(Role::Operand, _));
        if parts
            .iter()
            .any(|part| self.trace.vouched.contains(part) || self.trace.are_operands_vouched && is_operand(part))
        {
            return Some("code out of sight may check it");
        }
        if inputs.iter().any(|input| self.may_have_alias(*input)) {
            return Some("it may be checked under another name");
        }
        let about_emptiness =
            matches!(obligation.hazard.property, Property::Empty | Property::Zero | Property::Size | Property::Shape)
                && keys.iter().any(|key| matches!(terms.op(*key), Op::Dim | Op::Numel | Op::Len));
        // A loop of unknown length may be one that does not run for this input.
        let in_unknown_loop =
            || self.frames.iter().flat_map(|frame| &frame.trail).any(|step| matches!(step, Step::Loop(None)));
        if about_emptiness && obligation.hazard.property != Property::Shape && in_unknown_loop() {
            return Some("the loop around it may not run");
        }
        let may_help = |fact: &Id| {
            let strangers: Vec<Id> =
                terms.operands(*fact).into_iter().filter(|operand| !self.is_familiar(*operand)).collect();
            let is_property = |id| matches!(terms.op(id), Op::Dtype | Op::Device | Op::Property(_));
            let wraps_key = |stranger: &Id| {
                let inner = terms.reachable(*stranger, |id| {
                    !is_property(id) && !terms.is_understood(id)
                        || terms.op(id) == Op::List
                        || id == *stranger && !is_property(id)
                });
                inner.iter().any(|part| {
                    parts.contains(&terms.owner(*part)) && terms.as_int(*part).is_none()
                        || terms.operands(*part).iter().any(|operand| keys.contains(operand))
                })
            };
            let hides_emptiness = |stranger: &Id| {
                about_emptiness
                    && matches!(terms.op(*stranger), Op::Numel | Op::Dim)
                    && obligation.hazard.property != Property::Shape
            };
            strangers.iter().any(|stranger| wraps_key(stranger) || hides_emptiness(stranger))
                || (!strangers.is_empty() || goal.open_ended)
                    && keys.iter().any(|key| self.bounds_as_wanted(*fact, *key, goal))
        };
        self.state.facts.iter().any(may_help).then_some("a test that is not understood may establish it")
    }

    /// Whether a kernel that takes this operand by position checks others by name, or the reverse.
    fn may_have_alias(&self, input: Id) -> bool {
        // The first is often a handle that a shared helper takes by position.
        let is_named = |input: Id| match (self.terms.op(input), self.terms.op(self.terms.arg(input, 0))) {
            (Op::Input(Role::Operand, _), Op::Text(_)) => Some(true),
            (Op::Input(Role::Operand, _), Op::Int(1..)) => Some(false),
            _ => None,
        };
        let mut checked = self.trace.guards.iter().flat_map(|guard| self.terms.inputs(guard.formula));
        is_named(input).is_some_and(|own| checked.any(|other| is_named(other) == Some(!own)))
    }

    pub(super) fn has_any_limit(&self, goal: &Goal) -> bool {
        let keys = self.terms.operands(goal.about.unwrap_or(goal.wanted));
        let is_own =
            |fact: &&Id| self.trace.guards.iter().any(|guard| self.terms.conjuncts(guard.formula).contains(fact));
        self.state
            .facts
            .iter()
            .filter(is_own)
            .any(|fact| keys.iter().any(|key| self.bounds_as_wanted(*fact, *key, goal)))
    }

    /// Whether the prover knows all there is to know about an operand of a fact.
    fn is_familiar(&self, operand: Id) -> bool {
        let inner = if self.terms.op(operand) == Op::Present { self.terms.arg(operand, 0) } else { operand };
        self.terms.is_understood(inner)
    }

    /// Whether `fact` limits `key` on the side on which `goal` wants it limited.
    fn bounds_as_wanted(&self, fact: Id, key: Id, goal: &Goal) -> bool {
        let terms = &*self.terms;
        // The sign that `key` has where the literal says "at most zero"; 0 where either may do.
        let side = |literal: Id| match terms.op(literal) {
            Op::AtMostZero => self.polarity(terms.arg(literal, 0), key),
            _ => 0,
        };
        let is_connective = |id| matches!(terms.op(id), Op::And | Op::Or | Op::Not | Op::Forall);
        let literals = terms.reachable(fact, is_connective).into_iter().filter(|id| !is_connective(*id));
        let mut about_key = literals.filter(|literal| {
            let is_whole = terms.op(*literal) == Op::Same
                && terms.args(*literal).iter().any(|list| terms.contains(key, terms.owner(*list)));
            is_whole || terms.operands(*literal).iter().any(|operand| self.is_like(*operand, key))
        });
        // A branch on the sign sets no limit.
        let is_sign_test = |literal: Id| {
            goal.open_ended && terms.op(literal) == Op::AtMostZero && {
                let sum = terms.linear(terms.arg(literal, 0));
                sum.parts.len() == 1 && sum.constant.abs() <= 1 && literal != fact
            }
        };
        about_key.any(|literal| side(literal) * side(goal.wanted) >= 0 && !is_sign_test(literal))
    }

    /// 1 if `value` grows with `key`, -1 if it shrinks, and 0 if that cannot be told.
    fn polarity(&self, value: Id, key: Id) -> i64 {
        let terms = &*self.terms;
        let of_atom = |atom: Id| match terms.op(atom) {
            _ if self.is_like(atom, key) => 1,
            Op::Ite => (self.polarity(terms.arg(atom, 1), key) + self.polarity(terms.arg(atom, 2), key)).signum(),
            _ => 0,
        };
        terms
            .linear(value)
            .parts
            .iter()
            .map(|(atom, coefficient)| of_atom(*atom) * coefficient.signum())
            .sum::<i64>()
            .signum()
    }

    /// Whether two operands are the same, or may be the same element of one list.
    fn is_like(&self, a: Id, b: Id) -> bool {
        let terms = &*self.terms;
        let is_indexed = terms.op(a) == terms.op(b)
            && matches!(terms.op(a), Op::Element | Op::Dim)
            && terms.arg(a, 0) == terms.arg(b, 0);
        let are_totals =
            matches!((terms.op(a), terms.op(b)), (Op::Total(_), Op::Total(_))) && terms.arg(a, 0) == terms.arg(b, 0);
        a == b
            || are_totals
            || is_indexed && (terms.as_int(terms.arg(a, 1)).is_none() || terms.as_int(terms.arg(b, 1)).is_none())
    }
}
