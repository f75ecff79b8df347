//! Which file imports which, found by following each name to the file that defines it.
//!
//! `mod x;` and `pub use` are not imports. A call of a method imports the file that holds its `impl` block, or its
//! trait. Types are not inferred: unless the receiver is `self`, a call is attributed only where, among the types and
//! traits that the caller names, just one file defines a method with that name and number of arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::names::{self, Member, Module, Segments};

/// For each importing file and imported file, the names that are imported.
pub type Edges = BTreeMap<(String, String), BTreeSet<String>>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Module(Segments),
    Item { module: Segments, name: String },
}

struct Resolver {
    modules: BTreeMap<Segments, Module>,
}

/// The look-ups in progress, since glob imports may refer to each other.
type Pending = Vec<(Segments, String)>;

impl Resolver {
    /// A name can mean several things at once, such as a module and the function that it exports.
    fn lookup(&self, module: &Segments, name: &str, pending: &mut Pending) -> Vec<Target> {
        let (scope, key) = (&self.modules[module], (module.clone(), name.to_owned()));
        let child = [module.clone(), vec![name.to_owned()]].concat();
        let mut found = Vec::from_iter(self.modules.contains_key(&child).then_some(Target::Module(child)));
        if scope.items.contains(name) {
            found.push(Target::Item { module: module.clone(), name: name.to_owned() });
        }
        if pending.contains(&key) {
            return found;
        }
        pending.push(key);
        let uses = |name: &str| Vec::from_iter(scope.uses.iter().filter(|it| it.name == name));
        let explicit = uses(name);
        found.extend(explicit.iter().flat_map(|it| self.resolve(module, &it.path, pending).0));
        if found.is_empty() && explicit.is_empty() {
            for glob in uses("*") {
                for target in self.resolve(module, &glob.path, pending).0 {
                    if let Target::Module(source) = target {
                        found.extend(self.lookup(&source, name, pending));
                    }
                }
            }
        }
        pending.pop();
        found
    }

    /// What `path` names in this crate. For a path such as `Type::member`, the type and the name of the member.
    fn resolve<'p>(
        &self,
        from: &Segments,
        path: &'p [String],
        pending: &mut Pending,
    ) -> (Vec<Target>, Option<&'p str>) {
        let mut module = from.clone();
        for (at, segment) in path.iter().enumerate() {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                name => {
                    let found = self.lookup(&module, name, pending);
                    let Some(next) = path.get(at + 1) else { return (found, None) };
                    match found.iter().find(|target| matches!(target, Target::Module(_))) {
                        Some(Target::Module(inner)) => module.clone_from(inner),
                        _ if name.starts_with(char::is_uppercase) => return (found, Some(next)),
                        _ => return (vec![], None),
                    }
                }
            }
        }
        (vec![Target::Module(module)], None)
    }

    fn targets(&self, from: &Segments, path: &[String]) -> Vec<Target> {
        self.resolve(from, path, &mut vec![]).0
    }
}

pub struct Graph {
    pub imports: Edges,
    pub reexports: Edges,
}

impl Graph {
    /// Reads the crate whose `lib.rs` is in `source`.
    pub fn of(source: &Path) -> Self {
        let resolver = Resolver { modules: names::read(source) };
        let mut members: BTreeMap<&str, Vec<(Target, &String, &Member)>> = BTreeMap::new();
        for (path, module) in &resolver.modules {
            for member in &module.members {
                let owners = resolver.targets(path, &member.owner).into_iter();
                members.entry(&member.name).or_default().extend(owners.map(|owner| (owner, &module.file, member)));
            }
        }
        let members_named = |name: &str| members.get(name).into_iter().flatten();

        let mut graph = Self { imports: Edges::new(), reexports: Edges::new() };
        for (from, module) in &resolver.modules {
            let add = |edges: &mut Edges, file: &String, name: String| {
                if *file != module.file {
                    edges.entry((module.file.clone(), file.clone())).or_default().insert(name);
                }
            };
            let mut named = BTreeSet::new();
            let uses = module.uses.iter().map(|it| (&it.path, it.is_reexport));
            for (path, is_reexport) in uses.chain(module.paths.iter().map(|path| (path, false))) {
                let edges = if is_reexport { &mut graph.reexports } else { &mut graph.imports };
                let (targets, member) = resolver.resolve(from, path, &mut vec![]);
                for target in targets {
                    let Target::Item { module: home, name } = &target else { continue };
                    add(edges, &resolver.modules[home].file, name.clone());
                    for (owner, file, member) in member.into_iter().flat_map(members_named) {
                        if *owner == target && **file != resolver.modules[home].file {
                            add(edges, file, format!("{name}::{}", member.name));
                        }
                    }
                    named.extend((!is_reexport).then_some(target));
                }
            }
            for call in &module.calls {
                let receiver = call.receiver.as_ref().map(|ty| resolver.targets(from, ty));
                let may_receive = |owner: &Target| match (&receiver, owner) {
                    (Some(types), _) => types.contains(owner),
                    (None, Target::Item { module: home, .. }) => home == from || named.contains(owner),
                    (None, Target::Module(_)) => false,
                };
                let files: BTreeSet<&String> = members_named(&call.name)
                    .filter(|(owner, _, member)| member.arguments == Some(call.arguments) && may_receive(owner))
                    .map(|(_, file, _)| *file)
                    .collect();
                if receiver.is_some() || files.len() == 1 {
                    files.into_iter().for_each(|file| add(&mut graph.imports, file, format!(".{}()", call.name)));
                }
            }
        }
        graph
    }

    /// Each group of files that import each other, directly or not, as the imports within the group.
    pub fn circles(&self) -> Vec<Edges> {
        let mut imported: BTreeMap<&String, Vec<&String>> = BTreeMap::new();
        for (from, to) in self.imports.keys() {
            imported.entry(from).or_default().push(to);
        }
        let reachable_from = |start| {
            let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
            while let Some(file) = next.pop() {
                next.extend(imported.get(file).into_iter().flatten().filter(|to| seen.insert(**to)));
            }
            (start, seen)
        };
        let reachable: BTreeMap<&String, BTreeSet<&String>> = imported.keys().copied().map(reachable_from).collect();
        let reaches = |from: &String, to: &String| reachable.get(from).is_some_and(|files| files.contains(to));
        let mut circles: BTreeMap<_, Edges> = BTreeMap::new();
        for ((from, to), names) in self.imports.iter().filter(|((from, to), _)| reaches(to, from)) {
            let first = reachable[from].iter().find(|file| reaches(file, from));
            circles.entry(first).or_default().insert((from.clone(), to.clone()), names.clone());
        }
        circles.into_values().collect()
    }
}
