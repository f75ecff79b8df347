//! Uses that a later check of the same function would have protected.

use super::{GuardKind, Step, Walker};
use crate::analysis::rules::{Hazard, late};
use crate::analysis::solver::Answer;
use crate::analysis::term::{Id, Op};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, UnaryOp};

/// A use, with what was known there. Where its value comes from does not matter.
pub struct Reliance<'p> {
    hazard: &'static Hazard,
    subject: Id,
    needed: Id,
    known: Vec<Id>,
    site: &'p Expr,
    trail: Vec<Step<'p>>,
    nesting: usize,
}

impl<'p> Walker<'_, 'p> {
    /// Notes that the use being evaluated fails unless `needed` holds of `subject`.
    pub(super) fn rely_on(&mut self, hazard: &'static Hazard, subject: Id, needed: Id) {
        let frame = self.frame();
        let is_new = self.terms.as_bool(needed).is_none()
            && frame.in_macro == 0
            && self.program.is_target(frame.callable.unit)
            && !self.state.facts.contains(&needed)
            && frame.reliances.iter().all(|other| other.needed != needed || other.nesting > frame.nesting());
        let Some(site) = frame.site.filter(|_| is_new && self.reported_site().is_some()) else { return };
        // In Python the use itself raises, so the later check is dead whatever came before.
        if self.is_python() || !self.terms.subterms(needed).iter().any(|part| self.trace.vouched.contains(part)) {
            let (known, trail, nesting) = (self.state.facts.clone(), frame.trail.clone(), frame.nesting());
            self.frame_mut().reliances.push(Reliance { hazard, subject, needed, known, site, trail, nesting });
        }
    }

    /// Reports the first use that the guard just recorded comes too late for.
    pub(super) fn find_early_use(&mut self, guard: usize) {
        let (kind, formula) = (self.trace.guards[guard].kind, self.trace.guards[guard].formula);
        if !matches!(kind, GuardKind::Rejects | GuardKind::Leaves) || self.frame().reliances.is_empty() {
            return;
        }
        let mut reliances = std::mem::take(&mut self.frame_mut().reliances);
        let found = reliances.iter().enumerate().find_map(|(at, early)| Some((at, self.protecting(early, formula)?)));
        if let Some((position, condition)) = found {
            let early = reliances.remove(position);
            let condition = (kind == GuardKind::Rejects).then_some(condition);
            self.report_early_use(early, condition, guard);
        }
        self.frame_mut().reliances = reliances;
    }

    /// The part of `formula` that gives `early` what it lacked, if every path from that use leads here.
    fn protecting(&mut self, early: &Reliance, formula: Id) -> Option<Id> {
        if early.nesting != self.frame().nesting() || !self.state.facts.starts_with(&early.known) {
            return None;
        }
        let topics = self.prover.topics(self.terms, early.needed).to_vec();
        let parts = self.terms.conjuncts(formula);
        let protects = |part: &Id| {
            self.prover.topics(self.terms, *part).iter().any(|topic| topics.contains(topic))
                && self.prover.proves(self.terms, &[*part], early.needed)
        };
        let part = parts.into_iter().find(protects)?;
        // A helper that tests every pointer it gets says nothing of what this function expects.
        if self.terms.op(part) == Op::Present && !self.tests_by_name(early.subject) {
            return None;
        }
        matches!(self.prover.refute(self.terms, &early.known, early.needed), Answer::Satisfied(_)).then_some(part)
    }

    /// Whether the statement being walked tests a variable that holds `pointer` for null.
    fn tests_by_name(&self, pointer: Id) -> bool {
        let names: Vec<&str> = self.speller(self.frames.len() - 1).names(pointer).collect();
        let is_it = |expr: &Expr| expr.as_name().is_some_and(|name| names.contains(&name));
        let is_null_test = |expr: &Expr| match &expr.kind {
            ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, left, right) => {
                is_it(left) && matches!(right.kind, ExprKind::Null)
            }
            ExprKind::Unary(UnaryOp::Not, operand) => is_it(operand),
            _ => false,
        };
        let condition = self.trace.guards.last().and_then(|guard| guard.condition);
        let written = self.frame().statement().map(|stmt| stmt.exprs()).unwrap_or_default();
        condition.is_some_and(is_it) || written.iter().any(|test| test.any(is_null_test))
    }

    fn report_early_use(&mut self, early: Reliance<'p>, condition: Option<Id>, guard: usize) {
        let innermost = |trail: &[Step<'p>]| {
            trail
                .iter()
                .rev()
                .find_map(|step| if let Step::Statement(block, at) = *step { Some((block, at)) } else { None })
        };
        let mut obligation = late::check(early.hazard, early.subject, condition, guard);
        if let Some(((block, first), (own, last))) = innermost(&early.trail).zip(innermost(&self.frame().trail))
            && std::ptr::eq(block, own)
            && first < last
        {
            obligation.rewrite = late::moved_up(&self.frame().callable.unit.file, &block[first..=last]);
        }
        // The gap is described as it was at the use.
        let frame = self.frame_mut();
        let here = (frame.site.replace(early.site), std::mem::replace(&mut frame.trail, early.trail));
        if let Some(at) = self.reported_site() {
            self.flag(at, &obligation);
        }
        (self.frame_mut().site, self.frame_mut().trail) = here;
    }
}
