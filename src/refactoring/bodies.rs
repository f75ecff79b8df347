//! Finds functions that were extracted from another, or inlined into one.

use super::elements::{Member, Sort};
use super::kind::{Kind, Refactoring};
use super::pairing::Pairing;
use crate::syntax::statements::Pairs;

/// The caller must have lost at least this share of the helper's body, and the body must have this many tokens.
const LEAST_SHARE: f32 = 0.6;
const LEAST_TOKENS: usize = 8;
/// Most callers are ruled out quickly, since they do not name the helper. This limits the work on a huge commit.
const MAX_COMPARISONS: usize = 1_000_000;

/// Whether `helper` holds what `whole` has and `rest` lacks, and `rest` calls it.
fn is_split(whole: Member, rest: Member, helper: Member) -> bool {
    if rest.mentions(&helper.element.name) <= whole.mentions(&helper.element.name) {
        return false;
    }
    let mut remaining = rest.hashes()[1..].to_vec();
    let is_lost = |at: &usize| {
        remaining
            .iter()
            .position(|hash| *hash == whole.version.code.hashes[*at])
            .map(|at| remaining.swap_remove(at))
            .is_none()
    };
    let (body, lost) = (helper.body_pairs(), Pairs::of(&whole.version.code, whole.body().filter(is_lost)));
    // Code that remains in a changed statement was not extracted.
    let is_changed = |at: &usize| remaining.contains(&rest.version.code.hashes[*at]);
    let stayed = Pairs::of(&rest.version.code, rest.body().filter(is_changed));
    body.total >= LEAST_TOKENS
        && body.share_in(&lost) >= LEAST_SHARE
        && body.share_in(&lost) > body.share_in(&stayed) + 0.1
}

pub fn extracted_and_inlined<'v>(pairing: &Pairing<'v>, moved: &[Refactoring<'v>]) -> Vec<Refactoring<'v>> {
    let is_function = |member: &Member| member.element.sort == Sort::Function;
    let all = pairing.kept.iter().copied().chain(moved.iter().map(|it| (it.from, it.to)));
    let changed: Vec<(Member, Member)> =
        all.filter(|(old, new)| is_function(old) && old.hashes() != new.hashes()).collect();
    let has_not_moved = |member: &Member| moved.iter().all(|it| !it.from.is(*member) && !it.to.is(*member));
    let helpers = |members: &[Member<'v>]| {
        members
            .iter()
            .copied()
            .filter(is_function)
            .filter(has_not_moved)
            .take(MAX_COMPARISONS / changed.len().max(1))
            .collect::<Vec<_>>()
    };
    let (new, gone, mut found) = (helpers(&pairing.new), helpers(&pairing.gone), vec![]);
    for (before, after) in changed.iter().copied() {
        let extracted = new.iter().filter(|helper| is_split(before, after, **helper));
        found.extend(extracted.map(|helper| Refactoring { kind: Kind::ExtractFunction, from: before, to: *helper }));
        let inlined = gone.iter().filter(|helper| is_split(after, before, **helper));
        found.extend(inlined.map(|helper| Refactoring { kind: Kind::InlineFunction, from: *helper, to: after }));
    }
    found
}
