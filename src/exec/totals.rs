//! Variables in which a loop adds up, or multiplies, the elements of an input.

use super::evaluator::{Descend, Evaluator, Steps};
use crate::library::dialect::Kind;
use crate::logic::{Id, Op};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, walk_exprs, walk_stmts};

pub struct Accumulator<'p> {
    target: &'p Expr,
    step: &'p Expr,
    is_product: bool,
    start: Id,
    /// Its value part of the way through, once the step has turned out to be the user's.
    running: Option<Id>,
}

/// The expression that `step` stands for, where it is a variable that `body` declares.
fn source<'p>(mut step: &'p Expr, body: &'p [Stmt]) -> &'p Expr {
    while let ExprKind::Cast(_, inner) = &step.kind {
        step = inner;
    }
    let mut found = step;
    walk_stmts(body, &mut |stmt| match &stmt.kind {
        StmtKind::Declare { name, value: Some(value), .. } if Some(name.as_str()) == step.as_name() => found = value,
        _ => {}
    });
    found
}

impl<'p> Evaluator<'_, 'p> {
    /// The integers that `body` changes by one `+=` or `*=`, and in no other way.
    pub(super) fn accumulators(&self, body: &'p [Stmt], assigned: &[&'p Expr]) -> Vec<Accumulator<'p>> {
        let mut found = vec![];
        walk_exprs(body, &mut |expr| {
            if let ExprKind::Assign { target, op: Some(op @ (BinaryOp::Add | BinaryOp::Mul)), value } = &expr.kind
                && assigned.iter().filter(|other| other.as_name() == target.as_name()).count() == 1
                && let Some(ty) = self.declared_type(target)
                && matches!(self.dialect.type_of(ty).kind, Kind::Integer | Kind::Unsigned)
                && let Some(start) = self.peek(target)
                && matches!(self.terms.op(start), Op::Int(_) | Op::Total(_))
            {
                let (step, is_product) = (source(value, body), *op == BinaryOp::Mul);
                found.push(Accumulator { target, step, is_product, start, running: None });
            }
        });
        found
    }

    /// At the top of an iteration: gives a value to those whose step is an element of an input.
    pub(super) fn start_totals(&mut self, accumulators: &mut [Accumulator<'p>]) {
        for accumulator in accumulators {
            let is_read =
                |step: &Expr| matches!(step.kind, ExprKind::Index(..) | ExprKind::Call(_) | ExprKind::Name(_));
            let step = is_read(accumulator.step).then(|| self.aside(|evaluator| evaluator.eval(accumulator.step)));
            if let Some(step) =
                step.filter(|step| self.terms.op(*step) == Op::Element && self.terms.is_understood(*step))
            {
                let running = self.total(self.terms.arg(step, 0));
                self.assign(accumulator.target, running);
                accumulator.running = Some(running);
            }
        }
    }

    fn total(&mut self, list: Id) -> Id {
        let number = self.next_number("total");
        self.terms.node(Op::Total(number), &[list])
    }

    /// `value` is about to be changed by `step`.
    pub(super) fn note_step(&mut self, value: Id, step: Id) {
        if matches!(self.terms.op(value), Op::Total(_)) {
            let goals = [self.terms.at_least(step, 0), self.terms.nonzero(step)];
            let [are_natural, are_nonzero] = goals.map(|goal| self.prover.proves(self.terms, &self.state.facts, goal));
            self.symbols.steps.insert(value, Steps { are_natural, are_nonzero });
        }
    }

    /// After the loop: each total has the sign that all its steps had.
    pub(super) fn finish_totals(&mut self, accumulators: &[Accumulator<'p>]) {
        for accumulator in accumulators {
            let Some(running) = accumulator.running else { continue };
            let (total, start) = (self.total(self.terms.arg(running, 0)), accumulator.start);
            self.assign(accumulator.target, total);
            let steps = self.symbols.steps.get(&running).copied().unwrap_or_default();
            // An enclosing loop's total takes the same steps.
            self.symbols.steps.insert(start, steps);
            let terms = &mut *self.terms;
            let kept = if accumulator.is_product {
                let natural = [start, total].map(|value| terms.at_least(value, 0));
                let nonzero = [start, total].map(|value| terms.nonzero(value));
                [(steps.are_natural, natural), (steps.are_nonzero, nonzero)]
                    .map(|(holds, [before, after])| holds.then(|| terms.implies(&[before], after)))
            } else {
                [steps.are_natural.then(|| terms.le(start, total)), None]
            };
            kept.into_iter().flatten().for_each(|fact| self.assume(fact));
        }
    }
}
