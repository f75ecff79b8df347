//! Tries to prove an obligation, and describes the gap where that fails.

use super::{Gap, GuardKind, Outcome, Site, Step, View, Walker};
use crate::analysis::rules::{Obligation, rank};
use crate::analysis::solver::{Answer, Model};
use crate::analysis::term::{Id, Op, Role, Terms};
use crate::base::finding::Location;
use crate::syntax::ir::Param;

impl<'p> Walker<'_, 'p> {
    pub(super) fn require(&mut self, obligation: Option<Obligation>) {
        let Some(obligation) = obligation.filter(|_| self.state.live && self.reach.is_some()) else { return };
        if let Some(at) = self.reported_site() {
            let outcome = self.outcome(&obligation);
            self.trace.sites.push(Site { hazard: obligation.hazard, at, outcome });
        }
        // Later uses are judged as if this one were fixed, so a gap is reported once.
        for goal in obligation.goals.iter().filter(|goal| self.terms.as_bool(goal.wanted).is_none()).collect::<Vec<_>>()
        {
            self.assume(goal.wanted);
        }
    }

    /// The use being evaluated, if a gap there would be reported.
    pub(super) fn reported_site(&self) -> Option<Location> {
        let concerns_target = || self.frames.iter().any(|frame| self.program.is_target(frame.callable.unit));
        let is_tested = self.state.live && self.reach.is_some() && !self.muted && concerns_target();
        self.frame().site.filter(|_| is_tested).map(|site| Location::new(&self.frame().callable.unit.file, site.span))
    }

    /// Records a gap that rests on what the code leaves out, so that there is nothing to prove.
    pub(super) fn flag(&mut self, at: Location, obligation: &Obligation) {
        let goals: Vec<Id> = obligation.goals.iter().map(|goal| goal.wanted).collect();
        let outcome = Outcome::Open(Box::new(self.gap(obligation, &goals, None)));
        self.trace.sites.push(Site { hazard: obligation.hazard, at, outcome });
    }

    /// What loops have established of every operand, said of the operands in `goal`.
    fn recall_operand_loops(&mut self, goal: Id) {
        let terms = &mut *self.terms;
        let is_operand = |terms: &Terms, id: Id| matches!(terms.op(id), Op::Input(Role::Operand, _));
        let loops: Vec<Id> = self.state.facts.iter().copied().filter(|fact| terms.op(*fact) == Op::Forall).collect();
        for fact in loops {
            let (counter, body) = (terms.arg(fact, 0), terms.arg(fact, 1));
            if terms.inputs(body).into_iter().any(|input| is_operand(terms, input) && terms.arg(input, 0) == counter) {
                for operand in
                    terms.inputs(goal).into_iter().filter(|input| is_operand(terms, *input)).collect::<Vec<_>>()
                {
                    let instance = terms.substitute(body, counter, terms.arg(operand, 0));
                    self.state.assume(terms, instance);
                }
            }
        }
    }

    /// Records that the use being evaluated has what the rules on dtype, device and layout ask for,
    /// if a check on `aspect` is in force.
    pub(super) fn credit_if_enforced(&mut self, aspect: Id) {
        let is_enforced = self.state.facts.iter().any(|fact| self.terms.contains(*fact, aspect));
        if let Some(site) = self.frame().site.filter(|_| self.state.live && is_enforced) {
            self.trace.credited.push(Location::new(&self.frame().callable.unit.file, site.span));
        }
    }

    fn outcome(&mut self, obligation: &Obligation) -> Outcome<'p> {
        let (mut open, mut model, mut unknown) = (vec![], None, false);
        for goal in &obligation.goals {
            self.recall_operand_loops(goal.needed);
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
            Some(model) => Outcome::Open(Box::new(self.gap(obligation, &open, Some(&model)))),
            None if unknown => Outcome::Unknown,
            None => Outcome::Proven,
        }
    }

    fn gap(&mut self, obligation: &Obligation, open: &[Id], model: Option<&Model>) -> Gap<'p> {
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
            .witness
            .map(|(index, note)| (self.trace.guards[index].location(), note))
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
        let plain = if obligation.hazard.rule.id == rank::RULE.id && weak.is_none() {
            self.as_scalar(residual)
        } else {
            self.plainest(residual)
        };
        let views =
            (0..self.frames.len()).filter_map(|depth| self.view(depth, obligation, plain, model, weak)).collect();
        Gap {
            reach: self.reach.unwrap_or(crate::analysis::Reach::Internal),
            predicate: self.terms.canonical(if open.is_empty() { obligation.subject } else { residual }),
            open_goals: open.len(),
            unproven: model.map(|_| (self.state.facts.clone(), residual)),
            on_device: self.frame().callable.function.on_device,
            floor: self.floor(residual),
            weak_guard,
            origins,
            rewrite: obligation.rewrite.clone(),
            mitigation: None,
            views,
        }
    }

    /// An input that is read as a scalar is declared as one, so the usual check is on its rank.
    fn as_scalar(&mut self, residual: Id) -> Id {
        let [count] = self.terms.operands(residual)[..] else { return residual };
        if self.terms.op(count) != Op::Numel || self.terms.equals_int(count, 1) != residual {
            return residual;
        }
        let rank = self.terms.rank(self.terms.arg(count, 0));
        let allows_other_ranks = self.trace.guards.iter().any(|guard| self.terms.contains(guard.formula, rank));
        if allows_other_ranks { residual } else { self.terms.equals_int(rank, 0) }
    }

    /// `n > 0` reads better than `n != 0`, where `n` cannot be negative.
    fn plainest(&mut self, residual: Id) -> Id {
        if self.terms.op(residual) != Op::Not || self.terms.op(self.terms.arg(residual, 0)) != Op::IsZero {
            return residual;
        }
        let value = self.terms.arg(self.terms.arg(residual, 0), 0);
        let natural = self.terms.at_least(value, 0);
        if self.state.facts.contains(&natural) || self.terms.is_extent(value) {
            self.terms.at_least(value, 1)
        } else {
            residual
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
            unproven: None,
            on_device: false,
            floor: None,
            weak_guard: Some((self.trace.guards[peer].location(), "its sibling is checked here")),
            origins: vec![],
            rewrite: None,
            mitigation: None,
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
