//! Questions about a walk's checks that several rules ask.

use crate::exec::{GuardKind, Point};
use crate::logic::{Id, Terms};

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
