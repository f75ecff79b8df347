//! Finds the refactorings in a change, from its statements alone.

mod bodies;
mod elements;
mod kind;
mod moves;
mod pairing;
mod tactic;

pub use elements::{Member, Sides, Sort, Version};
pub use kind::{Kind, Refactoring};
pub use pairing::Pairing;
pub use tactic::{Tactic, tactic};

/// The elements that were renamed or moved.
pub fn moved<'v>(pairing: &Pairing<'v>) -> Vec<Refactoring<'v>> {
    moves::functions(pairing).into_iter().chain(moves::fields(pairing)).collect()
}

pub fn detect<'v>(pairing: &Pairing<'v>) -> Vec<Refactoring<'v>> {
    let mut found = moved(pairing);
    let (bodies, bases) = (bodies::extracted_and_inlined(pairing, &found), moves::bases(pairing, &found));
    found.extend(bodies.into_iter().chain(bases));
    found
}
