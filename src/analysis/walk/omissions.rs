//! Gaps that show only when the walk is over: something was never looked at.

use super::{GuardKind, Outcome, Site, Walker};
use crate::analysis::rules::{self, Obligation};
use crate::analysis::term::{Id, Op, Role};
use crate::dialect::Kind;
use crate::syntax::ir::Param;

/// A finding that stands unless the rest of the walk withdraws it.
pub struct Pending {
    pub site: usize,
    pub doubt: Doubt,
}

/// What must never happen, for a finding to stand.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// This dtype is looked at.
    Dtype(Id),
    /// The dtype of a value that may be this tensor is looked at.
    DtypeOfArm(Id),
    /// The dtype of this member of a list is looked at, or that of the first member is not.
    MemberDtype { member: Id, first: Id },
    /// The sizes of this tensor are tested or handed to unseen code.
    Shape(Id),
    /// A check requires a size or the rank of this tensor to equal something.
    ShapeCheck(Id),
    /// The sizes of these two are compared, or one of them is not read directly.
    Sizes(Id, Id),
    /// The dtype of a value that may be this tensor is checked.
    DtypeCheck(Id),
    /// A check from this one on speaks of the tensor's sizes, or unseen code gets it.
    /// That lowers the finding, and does not withdraw it.
    LaterCheck { tensor: Id, first_guard: usize },
    /// The sign of this value is tested.
    Sign(Id),
}

impl<'p> Walker<'_, 'p> {
    /// Tests `obligation` without assuming it afterwards, and leaves the verdict to `settle_pending`.
    pub(super) fn defer(&mut self, obligation: Option<Obligation>, doubt: Doubt) {
        let (site, facts) = (self.trace.sites.len(), self.state.facts.len());
        self.require(obligation);
        self.state.facts.truncate(facts);
        if self.trace.sites.len() > site {
            self.pending.push(Pending { site, doubt });
        }
    }

    /// As `defer`, with nothing to prove. Only the first use with each doubt is kept.
    fn suspect(&mut self, obligation: Obligation, doubt: Doubt) {
        let Some(at) = self.reported_site() else { return };
        let is_repeat = self.pending.iter().any(|pending| pending.doubt == doubt);
        if is_repeat && !self.program.is_patched {
            return;
        }
        self.pending.push(Pending { site: self.trace.sites.len(), doubt });
        if is_repeat {
            self.trace.sites.push(Site { hazard: obligation.hazard, at, outcome: Outcome::Unknown });
        } else {
            self.flag(at, &obligation);
        }
    }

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
            let is_in_scope = matches!(self.terms.op(ty), Op::Const(name) if crate::source::mentions(self.frames[0].callable.text(), name));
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

    fn is_vouched(&self, value: Id) -> bool {
        let parts = self.terms.reachable(value, |id| !matches!(self.terms.op(id), Op::Input(..)));
        parts.iter().any(|part| self.trace.vouched.contains(part))
    }

    /// Looks at a new guard for what it shows to be expected, and leaves out.
    pub(super) fn suspect_guard(&mut self, guard: usize) {
        if self.trace.guards[guard].kind != GuardKind::Rejects || self.is_python() {
            return;
        }
        for part in self.terms.conjuncts(self.trace.guards[guard].formula) {
            match (self.terms.op(part), &self.terms.operands(part)[..]) {
                (Op::IsZero, &[a, b])
                    if [a, b].iter().all(|side| self.terms.op(*side) == Op::Rank) && self.terms.eq(a, b) == part =>
                {
                    self.suspect_equal_ranks(self.terms.arg(a, 0), self.terms.arg(b, 0), guard)
                }
                (Op::Not, &[value]) if self.terms.is_user_value(value) && self.terms.nonzero(value) == part => {
                    self.suspect_sign(value, guard)
                }
                _ => {}
            }
        }
    }

    fn suspect_equal_ranks(&mut self, a: Id, b: Id, guard: usize) {
        let counter_of = |id: Id| self.terms.subterms(id).into_iter().find(|part| self.terms.is_counter(*part));
        let (first, other) = if counter_of(a).is_some() { (b, a) } else { (a, b) };
        let zero = self.terms.int(0);
        let counter = self.terms.subterms(other).into_iter().find(|part| self.terms.is_counter(*part));
        let is_member = counter.is_some_and(|counter| self.terms.substitute(other, counter, zero) == first);
        if is_member {
            let obligation = rules::dtype::member(self.terms, other, first, guard);
            self.suspect(obligation, Doubt::MemberDtype { member: other, first });
        }
        if is_member || self.terms.is_understood(a) && self.terms.is_understood(b) {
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

    pub(super) fn settle_pending(&mut self) {
        for Pending { site, doubt } in std::mem::take(&mut self.pending) {
            if matches!(self.trace.sites[site].outcome, Outcome::Proven) || !self.is_dispelled(doubt) {
                continue;
            }
            let is_enforced = self.is_enforced(doubt);
            match (doubt, &mut self.trace.sites[site].outcome) {
                (Doubt::LaterCheck { .. }, Outcome::Open(gap)) => {
                    gap.mitigation = Some("the read gives a stale number, which a later check may refuse")
                }
                (_, outcome) => *outcome = if is_enforced { Outcome::Proven } else { Outcome::Unknown },
            }
        }
    }

    /// Every condition that the walk branched on or enforced.
    fn tests(&self) -> impl Iterator<Item = Id> {
        self.trace.guards.iter().map(|guard| guard.formula).chain(self.trace.tested.iter().copied())
    }

    fn is_checked(&self, is_wanted: impl Fn(Id) -> bool) -> bool {
        let mut checks =
            self.trace.guards.iter().filter(|guard| matches!(guard.kind, GuardKind::Rejects | GuardKind::Aborts));
        checks.any(|guard| self.terms.subterms(guard.formula).into_iter().any(&is_wanted))
    }

    /// Whether two values are the same but for the loop counters in them.
    fn is_alike(&self, a: Id, b: Id) -> bool {
        a == b || self.terms.op(a) == self.terms.op(b) && self.terms.canonical(a) == self.terms.canonical(b)
    }

    fn is_dtype_of(&self, id: Id, tensor: Id) -> bool {
        self.terms.op(id) == Op::Dtype
            && self.terms.arms(self.terms.arg(id, 0)).iter().any(|arm| self.is_alike(*arm, tensor))
    }

    fn bounds_below(&self, test: Id, value: Id) -> bool {
        let is_bound = |part: &Id| {
            self.terms.op(*part) == Op::AtMostZero
                && self.terms.operands(*part).iter().any(|operand| self.is_alike(*operand, value))
        };
        self.terms.subterms(test).iter().any(is_bound)
    }

    fn is_dispelled(&self, doubt: Doubt) -> bool {
        let (terms, trace) = (&*self.terms, &self.trace);
        let is_vouched = |value: Id| self.is_vouched(value);
        let is_examined = |tensor: Id| trace.examined.iter().any(|aspect| self.is_dtype_of(*aspect, tensor));
        match doubt {
            Doubt::Dtype(dtype) => trace.examined.contains(&dtype),
            Doubt::DtypeOfArm(tensor) => is_examined(tensor),
            Doubt::MemberDtype { member, first } => {
                is_examined(member) || !is_examined(first) || !trace.hands_on_untyped
            }
            Doubt::Shape(tensor) => self.is_shape_tested(tensor, &[]),
            Doubt::LaterCheck { tensor, first_guard } => {
                let is_size = |part: &Id| terms.is_size_of(*part, tensor) || terms.is_rank_of(*part, tensor);
                let mut later = trace.guards[first_guard..].iter().filter(|guard| guard.kind == GuardKind::Rejects);
                trace.handed_on.contains(&tensor) && self.dialect.inline_axes > 1
                    || later.any(|guard| terms.subterms(guard.formula).iter().any(is_size))
            }
            Doubt::ShapeCheck(tensor) => {
                let is_size = |part: &Id| terms.is_size_of(*part, tensor) || terms.is_rank_of(*part, tensor);
                let equates = |part: Id| {
                    matches!(terms.op(part), Op::IsZero | Op::Same | Op::Call(_))
                        && terms.subterms(part).iter().any(is_size)
                };
                is_vouched(tensor) || self.is_checked(equates)
            }
            Doubt::Sizes(a, b) => {
                let is_read = |tensor: Id| trace.read_raw.iter().any(|read| self.is_alike(*read, tensor));
                let is_own_size = |part: Id, tensor: Id| {
                    matches!(terms.op(part), Op::Dim | Op::Numel | Op::Shape)
                        && self.is_alike(terms.arg(part, 0), tensor)
                };
                let is_stranger = |part: Id| terms.op(part) == Op::Same && !terms.is_understood(part);
                let is_member = !terms.is_understood(a);
                !is_read(a)
                    || !is_member && (!is_read(b) || is_vouched(a) || is_vouched(b))
                    || self.is_checked(|part| is_own_size(part, a) || is_own_size(part, b) || is_stranger(part))
            }
            Doubt::DtypeCheck(_) => self.is_enforced(doubt),
            Doubt::Sign(value) => is_vouched(value) || self.tests().any(|test| self.bounds_below(test, value)),
        }
    }

    /// A look gets the benefit of the doubt, but a patch must refuse the input.
    fn is_enforced(&self, doubt: Doubt) -> bool {
        match doubt {
            Doubt::DtypeOfArm(tensor) | Doubt::DtypeCheck(tensor) | Doubt::MemberDtype { member: tensor, .. } => {
                self.is_checked(|part| self.is_dtype_of(part, tensor))
            }
            _ => false,
        }
    }
}
