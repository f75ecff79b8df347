//! Tries to prove an obligation, and decides whether a failure to is worth a word.

use super::{Gap, GuardKind, Outcome, Site, Step, View, Walker};
use crate::analysis::rules::{Goal, Obligation};
use crate::analysis::solver::{Answer, Model};
use crate::analysis::term::{Id, Op, Role};
use crate::finding::{Location, Property};
use crate::syntax::ir::Param;

impl<'p> Walker<'_, 'p> {
    pub(super) fn require(&mut self, obligation: Option<Obligation>) {
        let Some(obligation) = obligation.filter(|_| self.state.live && self.reach.is_some()) else { return };
        let concerns_target = self.frames.iter().any(|frame| self.program.is_target(frame.callable.unit));
        if let Some(site) = self.frame().site.filter(|_| !self.muted && concerns_target) {
            let at = Location::new(&self.frame().callable.unit.file, site.span);
            let outcome = self.outcome(&obligation);
            self.trace.sites.push(Site { hazard: obligation.hazard, at, outcome });
        }
        // Later uses are judged as if this one were fixed, so a gap is reported once.
        for goal in obligation.goals.iter().filter(|goal| self.terms.as_bool(goal.wanted).is_none()).collect::<Vec<_>>()
        {
            self.assume(goal.wanted);
        }
    }

    /// Records that the use being evaluated has what the rules on dtype, device and layout ask for.
    pub(super) fn credit(&mut self) {
        if let Some(site) = self.frame().site.filter(|_| self.state.live) {
            self.trace.credited.push(Location::new(&self.frame().callable.unit.file, site.span));
        }
    }

    fn outcome(&mut self, obligation: &Obligation) -> Outcome<'p> {
        let (mut open, mut model, mut unknown) = (vec![], None, false);
        for goal in &obligation.goals {
            if self.terms.as_bool(goal.needed) == Some(true) || self.state.facts.contains(&goal.needed) {
                continue;
            }
            let doubt = self.doubt(obligation, goal);
            let is_moot = doubt.is_some() && !self.program.is_patched;
            let answer =
                if is_moot { Answer::GaveUp } else { self.prover.refute(self.terms, &self.state.facts, goal.needed) };
            if let (Answer::GaveUp, Some(site)) = (&answer, self.frame().site) {
                let file = &self.frame().callable.unit.file;
                let why = doubt.unwrap_or("the prover gave up");
                tracing::debug!(
                    "{}:{}: {} is undecided: {why}",
                    file.path,
                    file.line(site.span.start),
                    obligation.hazard.rule.id
                );
            }
            match answer {
                Answer::Unsatisfiable => {}
                Answer::Satisfied(found) if doubt.is_none() => {
                    open.push(goal.wanted);
                    model = model.or(Some(found));
                }
                _ if self.program.is_patched && goal.open_ended && self.has_any_limit(goal) => {}
                _ => unknown = true,
            }
        }
        match model {
            Some(model) => Outcome::Open(Box::new(self.gap(obligation, &open, &model))),
            None if unknown => Outcome::Unknown,
            None => Outcome::Proven,
        }
    }

    /// Why something that the analysis does not understand may establish the goal, if anything may.
    fn doubt(&self, obligation: &Obligation, goal: &Goal) -> Option<&'static str> {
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
                    && keys.iter().any(|key| self.bounds_as_wanted(*fact, *key, goal.wanted))
        };
        self.state.facts.iter().any(may_help).then_some("a test that is not understood may establish it")
    }

    fn has_any_limit(&self, goal: &Goal) -> bool {
        let keys = self.terms.operands(goal.about.unwrap_or(goal.wanted));
        let is_own =
            |fact: &&Id| self.trace.guards.iter().any(|guard| self.terms.conjuncts(guard.formula).contains(fact));
        self.state
            .facts
            .iter()
            .filter(is_own)
            .any(|fact| keys.iter().any(|key| self.bounds_as_wanted(*fact, *key, goal.wanted)))
    }

    /// Whether the prover knows all there is to know about an operand of a fact.
    fn is_familiar(&self, operand: Id) -> bool {
        let inner = if self.terms.op(operand) == Op::Present { self.terms.arg(operand, 0) } else { operand };
        self.terms.is_understood(inner)
    }

    /// Whether `fact` limits `key` on the side on which `goal` wants it limited.
    fn bounds_as_wanted(&self, fact: Id, key: Id, goal: Id) -> bool {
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
        about_key.any(|literal| side(literal) * side(goal) >= 0)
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
        a == b || is_indexed && (terms.as_int(terms.arg(a, 1)).is_none() || terms.as_int(terms.arg(b, 1)).is_none())
    }

    fn gap(&mut self, obligation: &Obligation, open: &[Id], model: &Model) -> Gap<'p> {
        let residual = self.terms.and(open);
        let keys: Vec<Id> = obligation.goals.iter().flat_map(|goal| self.terms.operands(goal.wanted)).collect();
        let shares_key = |formula: Id| self.terms.operands(formula).iter().any(|operand| keys.contains(operand));
        let weak =
            self.trace.guards.iter().rposition(|guard| guard.kind != GuardKind::Leaves && shares_key(guard.formula));
        let weak_guard = weak.map(|index| &self.trace.guards[index]).map(|guard| {
            let note = if guard.kind == GuardKind::DebugOnly {
                "this check is compiled out of release builds"
            } else {
                "this check covers only part of it"
            };
            (guard.location(), note)
        });
        let weak_guard = obligation
            .peer
            .map(|index| (self.trace.guards[index].location(), "its sibling is checked here"))
            .or(weak_guard)
            .or_else(|| self.tested_twin(residual));
        let mut inputs = self.terms.inputs(obligation.subject);
        inputs.extend(self.terms.inputs(residual));
        let mut origins: Vec<Location> = vec![];
        for origin in inputs.iter().filter_map(|input| self.trace.origins.get(input)) {
            if origins.iter().all(|known| known.line() != origin.line()) {
                origins.push(origin.clone());
            }
        }
        let views =
            (0..self.frames.len()).filter_map(|depth| self.view(depth, obligation, residual, model, weak)).collect();
        Gap {
            reach: self.reach.unwrap_or(crate::analysis::Reach::Internal),
            predicate: self.terms.canonical(residual),
            open_goals: open.len(),
            floor: self.floor(residual),
            weak_guard,
            origins,
            views,
        }
    }

    /// The gap of a parameter that lacks the check of guard `peer`. No use says what the condition is.
    pub(super) fn sibling_gap(&self, param: &Param, tensor: Id, peer: usize) -> Gap<'p> {
        let (callable, subjects) = (self.frame().callable, vec![param.name.clone()]);
        let view = View {
            callable,
            span: param.span,
            subject: Some(param.name.clone()),
            subjects,
            example: None,
            plan: None,
            is_arithmetic: false,
            block: None,
        };
        Gap {
            reach: self.reach.unwrap_or(crate::analysis::Reach::Internal),
            predicate: self.terms.canonical(tensor),
            open_goals: 1,
            floor: None,
            weak_guard: Some((self.trace.guards[peer].location(), "its sibling is checked here")),
            origins: vec![],
            views: vec![view],
        }
    }

    /// The size that `residual` wants to be at least some number, and that number.
    fn floor(&self, residual: Id) -> Option<(String, i64)> {
        let linear =
            (self.terms.op(residual) == Op::AtMostZero).then(|| self.terms.linear(self.terms.arg(residual, 0)))?;
        let parts =
            linear.parts.iter().map(|(atom, coefficient)| format!("{coefficient} {}", self.terms.canonical(*atom)));
        linear
            .parts
            .iter()
            .any(|part| part.1 < 0 && self.terms.is_extent(part.0))
            .then(|| (parts.collect(), linear.constant))
    }

    /// For an optional: an enclosing test of another optional, as if one implied the other.
    fn tested_twin(&self, residual: Id) -> Option<(Location, &'static str)> {
        let frame = self.frame();
        let tests_optional = |test: &crate::syntax::ir::Expr| {
            let is_tested = |(value, expr): (&Id, &&crate::syntax::ir::Expr)| {
                self.terms.op(*value) == Op::Present
                    && test.span.contains(expr.span)
                    && self.terms.is_optional(self.terms.arg(*value, 0))
            };
            frame.spelled.iter().any(is_tested)
        };
        let twin = frame.trail.iter().rev().find_map(|step| match step {
            Step::Given(test, true) if self.terms.op(residual) == Op::Present && tests_optional(test) => {
                Some(test.span)
            }
            _ => None,
        });
        twin.map(|span| (Location::new(&frame.callable.unit.file, span), "only its twin is tested here"))
    }
}
