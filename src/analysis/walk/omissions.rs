//! Uses and guards that are suspect if something is never looked at.

use super::pending::{Doubt, Pending};
use super::{GuardKind, Outcome, Walker};
use crate::analysis::rules::{self};
use crate::analysis::term::{Id, Op, Role};
use crate::library::dialect::Kind;
use crate::syntax::ir::Param;

impl Walker<'_, '_> {
    /// The read of `tensor`'s size `axis` at `site`, with `known` facts before it, may give a stale number and not a crash.
    pub(super) fn note_stale_read(&mut self, site: usize, known: usize, tensor: Id, axis: Id) {
        let has_room = self.dialect.inline_axes > 1;
        let is_inline = match self.terms.as_int(axis) {
            Some(axis) => axis < self.dialect.inline_axes,
            None => has_room && !self.terms.operands(axis).iter().any(|part| self.terms.is_user_value(*part)),
        };
        let rank = self.terms.rank(tensor);
        let (has_axis, has_any) = (self.terms.has_axis(tensor, axis), self.terms.at_least(rank, 1));
        let facts = [&self.state.facts[..known], &[has_any]].concat();
        if has_room
            && self.prover.proves(self.terms, &facts, has_axis)
            && let Outcome::Open(gap) = &mut self.trace.sites[site].outcome
        {
            gap.mitigation = Some("only a scalar breaks it, and the read then gives a stale number");
        } else if is_inline {
            self.pending
                .push(Pending { site, doubt: Doubt::LaterCheck { tensor, first_guard: self.trace.guards.len() } });
        }
    }

    /// `tensor` is viewed as elements of type `ty`, which aborts on another dtype.
    pub(super) fn read_as(&mut self, tensor: Id, ty: Id) {
        self.trace.read_raw.insert(tensor);
        self.suspect_gradient(tensor);
        let is_stored = |arm: &Id| self.terms.op(*arm) == Op::Property("stored");
        if let Some(stored) = self.terms.arms(tensor).into_iter().find(is_stored) {
            let is_in_scope = matches!(self.terms.op(ty), Op::Const(name) if crate::base::source::mentions(self.frames[0].callable.text(), name));
            let obligation = rules::dtype::variable(self.terms, tensor, is_in_scope.then_some(ty));
            self.suspect(obligation, Doubt::DtypeCheck(stored));
        }
    }

    /// `tensor` goes where its dtype is trusted. It may be an optional argument, or else a new tensor of a fixed dtype.
    pub(super) fn suspect_supplied(&mut self, tensor: Id) {
        if self.terms.op(tensor) != Op::Ite || self.allocated_as.is_empty() {
            return;
        }
        let arms = self.terms.arms(tensor);
        let is_supplied =
            |arm: &&Id| matches!(self.terms.op(**arm), Op::Input(_, ty) if ty.optional && ty.kind == Kind::Tensor);
        let (supplied, defaults): (Vec<Id>, Vec<Id>) = arms.iter().partition(is_supplied);
        let mut dtypes: Vec<Option<Id>> = defaults.iter().map(|arm| self.allocated_as.get(arm).copied()).collect();
        dtypes.dedup();
        if let (&[supplied], &[Some(dtype)]) = (&supplied[..], &dtypes[..]) {
            let obligation = rules::dtype::supplied(self.terms, tensor, dtype);
            self.suspect(obligation, Doubt::DtypeOfArm(supplied));
        }
    }

    /// A backward pass takes a pointer to `tensor`.
    pub(super) fn suspect_gradient(&mut self, tensor: Id) {
        let root = self.frames[0].callable.function;
        let arms = self.terms.arms(tensor);
        let is_gradient = |(param, value): &(&Param, &Id)| {
            arms.contains(value)
                && self.terms.is_understood(**value)
                && self.dialect.names.gradients.has(&param.name)
                && param.ty.starts_with("const")
        };
        let Some((_, &tensor)) = root.params.iter().zip(&self.trace.parameters).find(is_gradient) else { return };
        let is_of_sibling = |operand: &Id| {
            self.terms.op(*operand) == Op::Rank && self.trace.parameters.contains(&self.terms.arg(*operand, 0))
        };
        let checks_rank = |guard: &super::Guard| {
            guard.kind == GuardKind::Rejects && self.terms.operands(guard.formula).iter().any(is_of_sibling)
        };
        if let Some(guard) = self.trace.guards.iter().position(checks_rank) {
            self.suspect(rules::peers::gradient(tensor, guard), Doubt::ShapeCheck(tensor));
        }
    }

    /// A shape is built from all of `sizes`, by a constructor that aborts on a bad one.
    pub(super) fn suspect_shape(&mut self, sizes: Id) {
        let terms = &*self.terms;
        if terms.op(sizes) != Op::Data(Kind::Integer) || !terms.is_input_list(sizes) {
            return;
        }
        let is_element = |part: &Id| {
            terms.op(*part) == Op::Element
                && terms.kind(*part) == Kind::Integer
                && terms.inputs(*part).first() == terms.inputs(sizes).first()
        };
        // Elements that a loop has been over may have gone into a flag that was checked.
        let is_looped_over = |value: &Id| is_element(value) && terms.is_counter(terms.arg(*value, 1));
        let is_tested = self.tests().any(|test| terms.subterms(test).iter().any(is_element))
            || self.frames.iter().flat_map(|frame| frame.spelled.keys()).any(is_looped_over);
        if let Some(at) = self.reported_site().filter(|_| !is_tested && !self.is_vouched(sizes)) {
            let frame = self.frame();
            let obligation =
                rules::size::whole_shape(self.dialect, frame.callable, frame.statement(), terms.owner(sizes));
            self.flag(at, &obligation);
        }
        // From here on, the constructor or its patch has looked at each of them.
        self.trace.vouched.insert(sizes);
    }

    /// Looks at a new guard for what it shows to be expected, and leaves out.
    pub(super) fn suspect_guard(&mut self, guard: usize) {
        if self.trace.guards[guard].kind != GuardKind::Rejects || self.is_python() {
            return;
        }
        for part in self.terms.conjuncts(self.trace.guards[guard].formula) {
            match (self.terms.op(part), &self.terms.operands(part)[..]) {
                (Op::IsZero, &[a, b])
                    if self.terms.op(a) == self.terms.op(b)
                        && matches!(self.terms.op(a), Op::Rank | Op::Dim | Op::Numel)
                        && self.terms.eq(a, b) == part =>
                {
                    self.suspect_compared(
                        self.terms.arg(a, 0),
                        self.terms.arg(b, 0),
                        self.terms.op(a) == Op::Rank,
                        guard,
                    )
                }
                (Op::Not, &[value]) if self.terms.is_user_value(value) && self.terms.nonzero(value) == part => {
                    self.suspect_sign(value, guard)
                }
                _ => {}
            }
        }
    }

    /// `guard` requires two tensors to agree in their rank, or else in a size.
    fn suspect_compared(&mut self, a: Id, b: Id, in_rank: bool, guard: usize) {
        let counter_of = |id: Id| self.terms.subterms(id).into_iter().find(|part| self.terms.is_counter(*part));
        let (first, other) = if counter_of(a).is_some() { (b, a) } else { (a, b) };
        let zero = self.terms.int(0);
        let counter = self.terms.subterms(other).into_iter().find(|part| self.terms.is_counter(*part));
        let is_member = counter.is_some_and(|counter| self.terms.substitute(other, counter, zero) == first);
        if is_member {
            let obligation = rules::dtype::member(self.terms, other, first, guard);
            self.suspect(obligation, Doubt::MemberDtype { member: other, first });
        }
        if in_rank && (is_member || self.terms.is_understood(a) && self.terms.is_understood(b)) {
            self.suspect(rules::mismatch::ranks_only(other, guard), Doubt::Sizes(other, first));
        }
    }

    fn suspect_sign(&mut self, value: Id, guard: usize) {
        let speller = self.speller(self.frames.len() - 1);
        let list = (self.terms.op(value) == Op::Element).then(|| self.terms.arg(value, 0));
        // A plain argument is often passed on to another operator, which has checks of its own.
        let is_count = speller.names(list.unwrap_or(value)).any(|name| self.dialect.names.extents.has(name));
        let natural = self.terms.at_least(value, 0);
        if is_count
            && !matches!(self.terms.op(value), Op::Input(Role::Parameter, _))
            && !self.prover.proves(self.terms, &self.state.facts, natural)
        {
            let obligation = rules::count::only_nonzero(self.terms, value, guard);
            self.suspect(obligation, Doubt::Sign(value));
        }
    }
}
