//! Inputs that are used together, of which one is left out of what the others get.

use super::pending::{Doubt, Pending};
use super::{GuardKind, Outcome, Site, Step, Walker};
use crate::analysis::rules;
use crate::analysis::term::{Id, Op, Role};
use crate::base::finding::Location;
use crate::library::dialect::Kind;
use crate::syntax::ir::Expr;

impl<'p> Walker<'_, 'p> {
    /// Untyped pointers to several tensors go to code that is out of sight.
    pub(super) fn untyped_arguments(&mut self, arguments: &[(&'p Expr, Id)]) {
        let tensors: Vec<(&Expr, Id)> = arguments
            .iter()
            .filter(|(_, value)| self.terms.op(*value) == Op::Untyped)
            .map(|(expr, value)| (*expr, self.terms.arg(*value, 0)))
            .collect();
        let dtypes: Vec<Id> = tensors.iter().map(|(_, tensor)| self.terms.attribute_of(Op::Dtype, *tensor)).collect();
        let is_patched = self.program.is_patched;
        // The one dtype that the call is told of.
        let [known] =
            dtypes.iter().copied().filter(|dtype| self.trace.examined.contains(dtype)).collect::<Vec<_>>()[..]
        else {
            for ((expr, _), dtype) in tensors.into_iter().zip(dtypes).filter(|_| is_patched) {
                self.at(expr);
                self.credit_if_enforced(dtype);
            }
            return;
        };
        for ((expr, _), dtype) in tensors.into_iter().zip(dtypes).filter(|(_, dtype)| *dtype != known) {
            let obligation = rules::dtype::beside(self.terms, dtype, known);
            self.at(expr);
            self.defer(obligation, Doubt::Aspect(dtype));
        }
    }

    /// `data[index]`, where the index is not understood. If it indexed another input too, their sizes must agree.
    pub(super) fn shared_index(&mut self, data: Id, index: Id) {
        let tensor = self.terms.owner(data);
        let is_input = matches!(self.terms.op(data), Op::Data(_)) && matches!(self.terms.op(tensor), Op::Input(..));
        let is_position = matches!(self.terms.op(index), Op::Counter(..) | Op::Fresh(..));
        if !is_input || !is_position || !self.frame().trail.iter().any(|step| matches!(step, Step::Loop(_))) {
            return;
        }
        let first = *self.indexed.entry(index).or_insert(tensor);
        if first != tensor && !(self.has_size_test(first) && self.has_size_test(tensor) && !self.program.is_patched) {
            let obligation = rules::mismatch::in_step(self.terms, tensor, first);
            self.require(Some(obligation));
        }
    }

    fn has_size_test(&self, tensor: Id) -> bool {
        let is_size = |operand: &Id| self.terms.is_size_of(*operand, tensor);
        self.trace.vouched.iter().any(is_size)
            || self.trace.guards.iter().any(|guard| self.terms.operands(guard.formula).iter().any(is_size))
    }

    /// At the end of a function that checks the rank of all its tensors but one.
    pub(super) fn odd_one_out(&mut self, parameters: &[Id], first_guard: usize) {
        let callable = self.frame().callable;
        if self.muted || self.reach.is_none() || !self.state.live || !self.program.is_target(callable.unit) {
            return;
        }
        let params = callable.function.params.iter().rev().zip(parameters.iter().rev());
        let is_input = |value: Id| matches!(self.terms.op(value), Op::Input(Role::Parameter | Role::Operand, ty) if ty.kind == Kind::Tensor);
        let tensors: Vec<_> = params
            .filter(|(param, value)| {
                is_input(**value) && (param.ty.starts_with("const") || !param.ty.ends_with(['&', '*']))
            })
            .collect();
        let rank_guard = |tensor: Id| {
            let tests_rank = |operand: &Id| self.terms.is_rank_of(*operand, tensor);
            let mut own = self
                .trace
                .guards
                .iter()
                .enumerate()
                .skip(first_guard)
                .filter(|(_, guard)| guard.kind == GuardKind::Rejects && guard.callable.is(callable));
            own.find(|(_, guard)| self.terms.operands(guard.formula).iter().any(tests_rank)).map(|(index, _)| index)
        };
        let guards: Vec<usize> = tensors.iter().filter_map(|(_, tensor)| rank_guard(**tensor)).collect();
        let unchecked: Vec<_> = tensors
            .iter()
            .filter(|(_, tensor)| rank_guard(**tensor).is_none() && !self.is_shape_tested(**tensor, &self.state.facts))
            .collect();
        if let (&[(param, tensor)], Some(peer)) =
            (&unchecked[..], guards.iter().min().filter(|_| guards.len() >= rules::peers::RANK_QUORUM))
        {
            let gap = self.sibling_gap(param, **tensor, *peer);
            self.pending.push(Pending { site: self.trace.sites.len(), doubt: Doubt::Shape(**tensor) });
            self.trace.sites.push(Site {
                hazard: &rules::peers::SHAPE,
                at: Location::new(&callable.unit.file, param.span),
                outcome: Outcome::Open(Box::new(gap)),
            });
        }
    }

    pub(super) fn is_shape_tested(&self, tensor: Id, facts: &[Id]) -> bool {
        let is_size = |part: &Id| self.terms.is_rank_of(*part, tensor) || self.terms.is_size_of(*part, tensor);
        let tests = self.trace.guards.iter().map(|guard| &guard.formula).chain(&self.trace.tested).chain(facts);
        self.trace.vouched.contains(&tensor)
            || self.trace.handed_on.contains(&tensor)
            || tests.into_iter().any(|test| self.terms.subterms(*test).iter().any(is_size))
    }
}
