//! Decides whether a change only refactors (root canal), or also does something else (floss).

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::elements::{Member, Sides, Sort};
use super::kind::{Kind, Refactoring};
use crate::syntax::statements::{Code, Pairs, hash};

/// An extracted statement must be at least this similar to its original. A renamed parameter, for one, alters it.
const ALIKE: f32 = 0.6;
const PLUMBING: [&str; 9] = ["import", "from", "#", "using", "namespace", "@", "pass", "public", "private"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tactic {
    RootCanal,
    Floss,
}

/// A statement without `names`, and without what qualifies them, so that a rename or a move leaves it the same.
fn key(code: &Code, at: usize, names: &FxHashSet<u64>) -> Vec<u64> {
    let (mut kept, mut is_qualifier) = (vec![], false);
    for (position, token) in code.tokens(at).iter().enumerate().rev() {
        let is_link = |position: usize| [".", "::", "->"].contains(&code.word(at, position));
        is_qualifier = names.contains(&token.hash) || is_qualifier && (is_link(position) || is_link(position + 1));
        kept.extend((!is_qualifier).then_some(token.hash));
    }
    kept
}

/// The tactic is root canal if the refactorings account for every statement of `files` that was removed or added.
pub fn tactic(files: &[Sides], refactorings: &[Refactoring]) -> Tactic {
    let (moves, splits): (Vec<&Refactoring>, Vec<_>) = refactorings.iter().partition(|it| it.kind.keeps_identity());
    let moved: FxHashSet<u64> =
        moves.iter().flat_map(|it| [it.from, it.to]).map(|member| hash(&member.element.name)).collect();
    let helper = |it: &&Refactoring| hash(&if it.kind == Kind::InlineFunction { it.from } else { it.to }.element.name);
    let helpers: FxHashSet<u64> = splits.iter().map(helper).collect();
    let bodies: Vec<_> =
        splits.iter().flat_map(|it| [(it.from, it.to.body_pairs()), (it.to, it.from.body_pairs())]).collect();
    let is_derived = |code: &Code, at: usize| {
        splits.iter().any(|it| {
            it.from.element.sort == Sort::Class
                && std::ptr::eq(&*it.from.version.code, code)
                && it.from.element.statements.start == at
        })
    };
    let is_explained = |code: &Code, at: usize| {
        let is_carried = |(member, other): &(Member, Pairs)| {
            let is_bare_return = code.word(at, 0) == "return" && code.tokens(at).len() <= 6;
            std::ptr::eq(&*member.version.code, code)
                && member.element.statements.contains(&at)
                && (is_bare_return || Pairs::of(code, [at]).share_in(other) >= ALIKE)
        };
        PLUMBING.contains(&code.word(at, 0))
            || code.tokens(at).iter().any(|token| helpers.contains(&token.hash))
            || bodies.iter().any(is_carried)
            || is_derived(code, at)
    };
    // For each statement, this holds how many more copies there are after the change, and for each side whether one is
    // unexplained.
    let mut balance: FxHashMap<Vec<u64>, (i64, [bool; 2])> = FxHashMap::default();
    for (side, version) in files.iter().flat_map(|sides| [&sides.old, &sides.new].into_iter().enumerate()) {
        for (code, at) in version.iter().flat_map(|version| (0..version.code.len()).map(|at| (&*version.code, at))) {
            let (surplus, is_unexplained) = balance.entry(key(code, at, &moved)).or_default();
            *surplus += [-1, 1][side];
            is_unexplained[side] |= !is_explained(code, at);
        }
    }
    let is_pure =
        balance.values().all(|(surplus, is_unexplained)| *surplus == 0 || !is_unexplained[usize::from(*surplus > 0)]);
    if is_pure { Tactic::RootCanal } else { Tactic::Floss }
}
