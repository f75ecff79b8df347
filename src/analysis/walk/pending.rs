//! Findings that stand unless the rest of the walk withdraws them.

use super::{GuardKind, Outcome, Site, Walker};
use crate::analysis::rules::Obligation;
use crate::analysis::term::{Id, Op};

pub struct Pending {
    pub site: usize,
    pub doubt: Doubt,
}

/// What must never happen, for a finding to stand.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// This dtype, device or layout is looked at.
    Aspect(Id),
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

impl Walker<'_, '_> {
    /// Tests `obligation` without assuming it afterwards, and leaves the verdict to `settle_pending`.
    pub(super) fn defer(&mut self, obligation: Option<Obligation>, doubt: Doubt) {
        let (site, facts) = (self.trace.sites.len(), self.state.facts.len());
        self.require(obligation);
        self.state.facts.truncate(facts);
        self.withdraw_if(site, doubt);
    }

    /// Makes the finding at `site`, if the last use left one, depend on `doubt`.
    pub(super) fn withdraw_if(&mut self, site: usize, doubt: Doubt) {
        if self.trace.sites.len() > site {
            self.pending.push(Pending { site, doubt });
        }
    }

    /// As `defer`, with nothing to prove. Only the first use with each doubt is kept.
    pub(super) fn suspect(&mut self, obligation: Obligation, doubt: Doubt) {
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

    pub(super) fn is_vouched(&self, value: Id) -> bool {
        let parts = self.terms.reachable(value, |id| !matches!(self.terms.op(id), Op::Input(..)));
        parts.iter().any(|part| self.trace.vouched.contains(part))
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
    pub(super) fn tests(&self) -> impl Iterator<Item = Id> {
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
            Doubt::Aspect(aspect) => trace.examined.contains(&aspect),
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
