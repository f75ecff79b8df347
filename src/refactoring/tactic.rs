//! Whether a change only refactors.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::{Refactoring, Sides};
use crate::syntax::statements::{Code, Pairs, hash};

/// A statement that moved may be this much altered, as by a parameter's name.
const ALIKE: f32 = 0.6;
const PLUMBING: [&str; 9] = ["import", "from", "#", "using", "namespace", "@", "pass", "public", "private"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tactic {
    RootCanal,
    Floss,
}

/// Root-canal, if the refactorings account for every statement of `files` that went or came.
pub fn tactic(files: &[Sides], refactorings: &[Refactoring]) -> Tactic {
    let codes = |sides: &'_ Sides| {
        [(&sides.old, -1), (&sides.new, 1)].map(|(version, sign)| version.as_ref().map(|it| (it.code.clone(), sign)))
    };
    let codes: Vec<(std::sync::Arc<Code>, i64)> = files.iter().flat_map(codes).flatten().collect();
    let mut balance: FxHashMap<u64, i64> = FxHashMap::default();
    codes
        .iter()
        .for_each(|(code, sign)| code.hashes.iter().for_each(|hash| *balance.entry(*hash).or_default() += sign));
    let members = || refactorings.iter().flat_map(|it| [it.from, it.to]);
    let names: FxHashSet<u64> = members().map(|member| hash(&member.element.name)).collect();
    let bodies: Vec<_> =
        refactorings.iter().flat_map(|it| [(it.from, it.to.body_pairs()), (it.to, it.from.body_pairs())]).collect();
    let is_explained = |code: &Code, at: usize| {
        let is_carried = |(member, other): &(super::Member, Pairs)| {
            let is_bare_return = code.word(at, 0) == "return" && code.tokens(at).len() <= 6;
            std::ptr::eq(&*member.version.code, code)
                && member.element.statements.contains(&at)
                && (is_bare_return || Pairs::of(code, [at]).share_in(other) >= ALIKE)
        };
        PLUMBING.contains(&code.word(at, 0))
            || code.tokens(at).iter().any(|token| names.contains(&token.hash))
            || bodies.iter().any(is_carried)
    };
    let is_pure = codes
        .iter()
        .all(|(code, sign)| (0..code.len()).all(|at| balance[&code.hashes[at]] * sign <= 0 || is_explained(code, at)));
    if is_pure { Tactic::RootCanal } else { Tactic::Floss }
}
