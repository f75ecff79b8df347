//! Questions about a walk's checks that several rules ask.

use crate::exec::{Event, GuardKind, Point};
use crate::logic::{Id, Op, Terms};

/// Every condition that the walk has branched on or enforced.
pub fn tests(point: &Point) -> impl Iterator<Item = Id> {
    point.trace.guards.iter().map(|guard| guard.formula).chain(point.trace.tested.iter().copied())
}

/// Whether a check that stops a bad input has a part that `is_wanted`.
pub fn is_checked(point: &Point, is_wanted: impl Fn(Id) -> bool) -> bool {
    let mut checks =
        point.trace.guards.iter().filter(|guard| matches!(guard.kind, GuardKind::Rejects | GuardKind::Aborts));
    checks.any(|guard| point.terms.subterms(guard.formula).into_iter().any(&is_wanted))
}

/// Whether two values are the same but for the loop counters in them.
pub fn is_alike(terms: &Terms, a: Id, b: Id) -> bool {
    a == b || terms.op(a) == terms.op(b) && terms.canonical(a) == terms.canonical(b)
}

/// If the event is a C++ check that raises an error: its position among the guards, and the parts of its condition.
pub fn rejecting_check(event: &Event, point: &Point) -> Option<(usize, Vec<Id>)> {
    let Event::Check(index) = *event else { return None };
    let guard = &point.trace.guards[index];
    (guard.kind == GuardKind::Rejects && !point.is_python() && point.is_under_review())
        .then(|| (index, point.terms.conjuncts(guard.formula)))
}

/// Two tensors that a check requires to agree in their rank, or in a size.
pub struct Compared {
    pub first: Id,
    pub other: Id,
    pub in_rank: bool,
    /// `other` runs over a list whose first member is `first`.
    pub is_member: bool,
}

pub fn compared(terms: &mut Terms, condition: Id) -> Option<Compared> {
    let [a, b] = terms.operands(condition)[..] else { return None };
    let op = terms.op(a);
    if terms.op(condition) != Op::IsZero
        || op != terms.op(b)
        || !matches!(op, Op::Rank | Op::Dim | Op::Numel)
        || terms.eq(a, b) != condition
    {
        return None;
    }
    let (a, b, zero) = (terms.arg(a, 0), terms.arg(b, 0), terms.int(0));
    let counter_of = |id: Id| terms.subterms(id).into_iter().find(|part| terms.is_counter(*part));
    let (first, other) = if counter_of(a).is_some() { (b, a) } else { (a, b) };
    let is_member = counter_of(other).is_some_and(|counter| terms.substitute(other, counter, zero) == first);
    Some(Compared { first, other, in_rank: op == Op::Rank, is_member })
}
