//! Pairs each element before a change with the same element after it, and lists those that were removed or added.

use rustc_hash::FxHashMap;

use super::elements::{Member, Sides, Sort, Version};

/// A removed class and an added one are the same class if this share of their members' names agree.
const SAME_CLASS: f32 = 0.7;

#[derive(Default)]
pub struct Pairing<'v> {
    pub kept: Vec<(Member<'v>, Member<'v>)>,
    pub gone: Vec<Member<'v>>,
    pub new: Vec<Member<'v>>,
    /// For each old path, the new one.
    paths: FxHashMap<&'v str, &'v str>,
    /// For each class that was renamed or moved, its new path and name.
    classes: FxHashMap<(&'v str, &'v str), (&'v str, &'v str)>,
    /// The bases of each class after the change.
    bases: FxHashMap<&'v str, Vec<&'v str>>,
}

/// The file and the class that hold an element.
pub type Home<'v> = (&'v str, Option<&'v str>);

pub fn home(member: Member<'_>) -> Home<'_> {
    (member.path(), member.element.class.as_deref())
}

fn member_names<'v>(class: Member<'v>) -> Vec<&'v str> {
    let own = class.version.members().filter(|member| member.element.class.as_ref() == Some(&class.element.name));
    own.map(|member| member.element.name.as_str()).collect()
}

impl<'v> Pairing<'v> {
    pub fn of(files: &'v [Sides]) -> Self {
        let path = |version: &'v Version| version.code.file.path.as_str();
        let paths =
            files.iter().filter_map(|sides| Some((path(sides.old.as_ref()?), path(sides.new.as_ref()?)))).collect();
        let mut pairing = Self { paths, ..Self::default() };
        let olds: Vec<Member> =
            files.iter().flat_map(|sides| &sides.old).flat_map(|version| version.members()).collect();
        let news: Vec<Member> =
            files.iter().flat_map(|sides| &sides.new).flat_map(|version| version.members()).collect();
        let is_class = |member: &Member| member.element.sort == Sort::Class;
        let ((old_classes, old_others), (new_classes, new_others)): (_, (Vec<Member>, _)) =
            (olds.into_iter().partition(is_class), news.into_iter().partition(is_class));
        for Member { element, .. } in &new_classes {
            pairing.bases.entry(&element.name).or_default().extend(element.bases.iter().map(String::as_str));
        }
        pairing.pair(old_classes, new_classes);
        pairing.follow_classes();
        pairing.pair(old_others, new_others);
        pairing
    }

    /// Where an old element would be if it had stayed.
    pub fn expected_home(&self, old: Member<'v>) -> Home<'v> {
        let (path, class) = home(old);
        let followed =
            class.and_then(|class| self.classes.get(&(path, class))).map(|(path, class)| (*path, Some(*class)));
        followed.unwrap_or((self.paths.get(path).copied().unwrap_or(path), class))
    }

    fn pair(&mut self, olds: Vec<Member<'v>>, news: Vec<Member<'v>>) {
        // A constructor is named after its class, so it is matched without its name.
        let name = |member: Member<'v>| {
            Some(member.element.name.as_str()).filter(|name| member.element.class.as_deref() != Some(name))
        };
        let mut groups: FxHashMap<_, (Vec<Member>, Vec<Member>)> = FxHashMap::default();
        olds.into_iter().for_each(|old| {
            groups.entry((self.expected_home(old), old.element.sort, name(old))).or_default().0.push(old)
        });
        news.into_iter()
            .for_each(|new| groups.entry((home(new), new.element.sort, name(new))).or_default().1.push(new));
        for (mut olds, mut news) in groups.into_values() {
            // Overloads are paired by equal text first, then by equal signature, and then in order.
            for length in [usize::MAX, 1, 0] {
                olds.retain(|old| {
                    let counterpart = news
                        .iter()
                        .position(|new| new.hashes().iter().take(length).eq(old.hashes().iter().take(length)));
                    self.kept.extend(counterpart.map(|counterpart| (*old, news.remove(counterpart))));
                    counterpart.is_none()
                });
            }
            self.gone.extend(olds);
            self.new.extend(news);
        }
        let place = |member: &Member<'v>| (member.path(), member.element.statements.start);
        self.kept.sort_by_key(|(_, new)| place(new));
        self.gone.sort_by_key(place);
        self.new.sort_by_key(place);
    }

    fn follow_classes(&mut self) {
        let mut news: Vec<(Member, Vec<&str>)> = self.new.drain(..).map(|new| (new, member_names(new))).collect();
        for old in std::mem::take(&mut self.gone) {
            let (own, body) = (member_names(old), old.body_pairs());
            let likeness =
                |(new, theirs): &(Member, Vec<&str>)| match 2 * own.iter().filter(|name| theirs.contains(name)).count()
                {
                    _ if new.element.name == old.element.name => 2.0,
                    shared if shared as f32 >= SAME_CLASS * (own.len() + theirs.len()) as f32 => {
                        body.likeness(&new.body_pairs())
                    }
                    _ => 0.0,
                };
            match news
                .iter()
                .map(likeness)
                .enumerate()
                .filter(|(_, likeness)| *likeness >= 0.5)
                .max_by(|a, b| a.1.total_cmp(&b.1))
            {
                Some((at, _)) => {
                    let (new, _) = news.remove(at);
                    self.classes.insert((old.path(), &old.element.name), (new.path(), &new.element.name));
                    self.kept.push((old, new));
                }
                None => self.gone.push(old),
            }
        }
        self.new.extend(news.into_iter().map(|(new, _)| new));
    }

    /// Whether `class` derives from `base` after the change.
    pub fn derives(&self, class: &str, base: &str) -> bool {
        let (mut lineage, mut next) = (vec![class], 0);
        while let Some(&current) = lineage.get(next) {
            let bases = self.bases.get(current).into_iter().flatten().copied();
            lineage.extend(bases.filter(|base| !lineage.contains(base)).collect::<Vec<_>>());
            next += 1;
        }
        lineage[1..].contains(&base)
    }
}
