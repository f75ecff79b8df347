//! Finds elements that were renamed or moved.

use rustc_hash::FxHashMap;

use super::elements::{Member, Sort};
use super::kind::{Kind, Refactoring};
use super::pairing::{Pairing, home};
use crate::syntax::statements::Pairs;

/// The minimum similarity of two bodies, and their minimum number of tokens. Both are higher where the name or the
/// place differs too.
const SAME_NAME: (f32, usize) = (0.6, 2);
const SAME_HOME: (f32, usize) = (0.7, 8);
const NEITHER: (f32, usize) = (0.85, 24);
/// With more pairs of functions than this, only those of the same name are compared.
const MAX_COMPARISONS: usize = 100_000;
const EMPTY_BODIES: [&str; 3] = ["pass", "raise NotImplementedError", "..."];

fn of_sort<'v>(members: &[Member<'v>], sort: Sort) -> Vec<Member<'v>> {
    members.iter().copied().filter(|member| member.element.sort == sort).collect()
}

fn is_special(member: Member) -> bool {
    let name = &member.element.name;
    name.starts_with("__")
        || name.starts_with("operator")
        || member.element.class.as_deref() == Some(name.trim_start_matches('~'))
}

fn is_abstract(method: Member) -> bool {
    method.body().all(|at| EMPTY_BODIES.iter().any(|empty| method.version.code.text(at).starts_with(empty)))
}

/// The first of `kinds` for a move to a base class, the second for one to a derived class, and else the third.
fn direction(pairing: &Pairing, from: Member, to: Member, kinds: [Kind; 3]) -> Kind {
    match (&from.element.class, &to.element.class) {
        (Some(old), Some(new)) if pairing.derives(old, new) => kinds[0],
        (Some(old), Some(new)) if pairing.derives(new, old) => kinds[1],
        _ => kinds[2],
    }
}

pub fn functions<'v>(pairing: &Pairing<'v>) -> Vec<Refactoring<'v>> {
    let with_bodies =
        |members| of_sort(members, Sort::Function).into_iter().map(|it| (it, it.body_pairs())).collect::<Vec<_>>();
    let (gone, new) = (with_bodies(&pairing.gone), with_bodies(&pairing.new));
    let mut by_name: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    new.iter().enumerate().for_each(|(at, (member, _))| by_name.entry(&member.element.name).or_default().push(at));
    let all: Vec<usize> = (0..new.len()).collect();
    let mut options = vec![];
    for (from, body) in &gone {
        let compared = if gone.len() * new.len() <= MAX_COMPARISONS {
            Some(&all)
        } else {
            by_name.get(from.element.name.as_str())
        };
        for (to, other) in compared.into_iter().flatten().map(|at| &new[*at]) {
            let (is_namesake, is_at_home) =
                (from.element.name == to.element.name, pairing.expected_home(*from) == home(*to));
            let is_method = from.element.class.is_some() || to.element.class.is_some();
            let kind = match () {
                () if is_at_home => Kind::RenameFunction,
                () if is_method => {
                    direction(pairing, *from, *to, [Kind::PullUpMethod, Kind::PushDownMethod, Kind::MoveMethod])
                }
                () => Kind::MoveFunction,
            };
            let (least, tokens) = match () {
                // Unrelated classes have alike constructors and accessors.
                () if kind == Kind::MoveMethod && (is_special(*from) || body.total < SAME_HOME.1) => NEITHER,
                () if is_namesake => SAME_NAME,
                () if is_at_home => SAME_HOME,
                () => NEITHER,
            };
            // A method that moves between a header and its source file stays in its class.
            let has_stayed = is_namesake && from.element.class.is_some() && from.element.class == to.element.class;
            let likeness = body.likeness(other);
            if likeness >= least
                && body.total.min(other.total) >= tokens
                && !is_abstract(*from)
                && (is_namesake || !is_special(*from))
            {
                let head = |member: &Member| Pairs::of(&member.version.code, [member.element.statements.start]);
                let score =
                    likeness + f32::from(is_namesake) + 0.2 * (f32::from(is_at_home) + head(from).likeness(&head(to)));
                options.push((
                    score,
                    Refactoring { kind: if has_stayed { Kind::MoveFunction } else { kind }, from: *from, to: *to },
                ));
            }
        }
    }
    options.sort_by(|a, b| b.0.total_cmp(&a.0));
    one_to_one(options.into_iter().map(|(_, option)| option))
}

/// Keeps the first match of each element. Only a pull-up may have several sources, and only a push-down several
/// targets.
fn one_to_one<'v>(options: impl Iterator<Item = Refactoring<'v>>) -> Vec<Refactoring<'v>> {
    let (mut sources, mut targets) = (FxHashMap::default(), FxHashMap::default());
    let is_free = |option: &Refactoring| {
        let (from, to) = (std::ptr::from_ref(option.from.element), std::ptr::from_ref(option.to.element));
        let may_share = |known: Option<&Kind>, kinds: [Kind; 2]| {
            known.is_none_or(|known| *known == option.kind && kinds.contains(known))
        };
        let is_free = may_share(sources.get(&from), [Kind::PushDownMethod, Kind::PushDownField])
            && may_share(targets.get(&to), [Kind::PullUpMethod, Kind::PullUpField]);
        if is_free {
            sources.insert(from, option.kind);
            targets.insert(to, option.kind);
        }
        is_free
    };
    options.filter(is_free).collect()
}

/// The class that holds `member`.
fn class_of(member: Member<'_>) -> Option<Member<'_>> {
    member
        .version
        .members()
        .find(|it| it.element.sort == Sort::Class && member.element.class.as_ref() == Some(&it.element.name))
}

pub fn fields<'v>(pairing: &Pairing<'v>) -> Vec<Refactoring<'v>> {
    let new = of_sort(&pairing.new, Sort::Field);
    let options = of_sort(&pairing.gone, Sort::Field).into_iter().flat_map(|from| {
        let namesakes = new
            .iter()
            .copied()
            .filter(move |to| to.element.name == from.element.name && to.element.class != from.element.class);
        namesakes.filter_map(move |to| {
            let kind = direction(pairing, from, to, [Kind::PullUpField, Kind::PushDownField, Kind::MoveField]);
            // Between unrelated classes, a shared name is not enough. The old class must still exist, and one class
            // must mention the other.
            let knows = |class: Member, other: Member| class.mentions(&other.element.name) > 0;
            let old_class = class_of(from).and_then(|class| pairing.kept.iter().find(|(old, _)| old.is(class)));
            let is_linked = || {
                old_class
                    .zip(class_of(to))
                    .is_some_and(|((_, source), target)| knows(*source, target) || knows(target, *source))
            };
            (kind != Kind::MoveField || is_linked()).then_some(Refactoring { kind, from, to })
        })
    });
    one_to_one(options)
}

/// The new classes that old ones now derive from, and that took some of their members or only declare them.
pub fn bases<'v>(pairing: &Pairing<'v>, moved: &[Refactoring<'v>]) -> Vec<Refactoring<'v>> {
    let mut found = vec![];
    for to in of_sort(&pairing.new, Sort::Class) {
        let base = &to.element.name;
        for (from, after) in pairing
            .kept
            .iter()
            .filter(|(old, new)| new.element.bases.contains(base) && !old.element.bases.contains(base))
        {
            let is_pulled = |it: &Refactoring| {
                it.from.element.class.as_ref() == Some(&from.element.name) && it.to.element.class.as_ref() == Some(base)
            };
            let methods = |class: Member<'v>| {
                class.version.members().filter(move |it| {
                    it.element.sort == Sort::Function && it.element.class.as_ref() == Some(&class.element.name)
                })
            };
            let is_interface = methods(to).all(is_abstract)
                && methods(*after).any(|method| !is_special(method) && to.mentions(&method.element.name) > 0);
            let kind = if moved.iter().any(is_pulled) {
                Some(Kind::ExtractBaseClass)
            } else {
                is_interface.then_some(Kind::ExtractInterface)
            };
            found.extend(kind.map(|kind| Refactoring { kind, from: *from, to }));
        }
    }
    found
}
