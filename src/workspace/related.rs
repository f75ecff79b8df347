//! Gathers the files whose checks may protect a file: what it includes, and who calls it.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::callers::{self, Callee};
use super::imports::{ancestors, resolve};
use super::peers;
use super::snapshot::{Snapshot, stop_if_cancelled};
use super::symbols::Name;
use crate::base::error::Result;
use crate::base::source::{Language, glob_matches, identifiers};
use crate::change::paths::is_header;
use crate::change::tree::{file_name, join, parent};
use crate::program::{Callable, Program, Reach, Unit, with_callers};

const MAX_INCLUDED: usize = 60;
/// The limits of a search for all callers: in files, and in levels of files above the function.
const MAX_FILES_OF_ALL_CALLERS: usize = 64;
const LEVELS_OF_ALL_CALLERS: usize = 4;
const MAX_KERNEL_FILES: usize = 8;
const IMPLEMENTATION_SUFFIXES: [&str; 4] = ["cpp", "cc", "cu", "mm"];

/// A program that holds the callers of some functions, and the callers of those in turn.
pub struct ProgramWithCallers {
    pub program: Program,
    /// The functions, by [`Callable::key`], that may have callers which the program lacks. A limit cut them off, a
    /// file could not be read, or a use of the name could not be resolved. If it is empty, the program is complete.
    pub incomplete: FxHashSet<usize>,
}

impl Snapshot {
    /// `unit`, and the files that define what the functions in `focus` may call. A hunk has no related files.
    pub fn program(&self, unit: Arc<Unit>, focus: &dyn Fn(Callable) -> bool) -> Result<Program> {
        stop_if_cancelled(&self.cancel)?;
        let mut program = Program { cancel: self.cancel.clone(), ..Program::of(unit.clone()) };
        if unit.file.fragment_offset.is_none() && unit.callables().any(focus) {
            add_helpers(self, &unit, &mut program.units);
            for other in twin_files(self, &unit, focus).into_iter().chain(kernel_files(self, &unit, focus)?) {
                add(&mut program.units, other);
            }
            program.peers = peers::files(self, &unit);
            program.registry =
                self.registry(&unit.dialect, parent(&unit.file.path)).or_else(|| self.own_registry(&unit));
            add_with_helpers(self, prelude_files(self, &program, focus)?, &mut program.units);
        }
        Ok(program)
    }

    /// The program of `unit`, with every caller of the functions in `focus`, up to the entries that users call.
    pub fn program_with_callers(
        &self,
        unit: Arc<Unit>,
        focus: &dyn Fn(Callable) -> bool,
    ) -> Result<ProgramWithCallers> {
        let mut program = self.program(unit, focus)?;
        let (mut searched, mut incomplete, mut room) =
            (FxHashSet::default(), FxHashSet::default(), MAX_FILES_OF_ALL_CALLERS);
        for level in 0..=LEVELS_OF_ALL_CALLERS {
            let focused: Vec<Callable> = program.target().callables().filter(|callable| focus(*callable)).collect();
            let mut found: Vec<Arc<Unit>> = vec![];
            for callable in with_callers(&program, &focused).into_iter().filter(|it| searched.insert(it.key())) {
                let limit = if level < LEVELS_OF_ALL_CALLERS { room } else { 0 };
                let callers = callers::find(self, &program, &external_names(&program, callable), limit)?;
                incomplete.extend((!callers.is_complete).then_some(callable.key()));
                let known = found.len();
                callers.units.into_iter().for_each(|unit| add(&mut found, unit));
                room -= found.len() - known;
            }
            if found.is_empty() {
                break;
            }
            add_with_helpers(self, found, &mut program.units);
        }
        stop_if_cancelled(&self.cancel).map(|()| ProgramWithCallers { program, incomplete })
    }
}

/// The names by which other files can call a function. An entry has none that matter, since users call it anyway.
fn external_names<'p>(program: &'p Program, callable: Callable<'p>) -> Vec<Callee<'p>> {
    let Callable { unit, function } = callable;
    if program.reach(callable) == Reach::Entry || unit.dialect.names.registrars.has(&function.name) {
        return vec![];
    }
    // Python lets a module import what another calls private.
    let is_exported = !function.private || is_header(&unit.file.path) || unit.dialect.language == Language::Python;
    let is_stub = |name: &str| program.stubs().any(|(stub, _)| stub == name);
    let names = program.call_names(function).into_iter().filter(|name| is_exported || is_stub(name));
    names.map(|name| Callee { callable, name }).collect()
}

/// For each dispatch stub that `unit` defines and `focus` calls, the file that registers the first backend's kernel.
fn kernel_files(snapshot: &Snapshot, unit: &Unit, focus: &dyn Fn(Callable) -> bool) -> Result<Vec<Arc<Unit>>> {
    let (names, mut found) = (&unit.dialect.names, vec![]);
    let definitions = unit.module.registrations.iter().filter(|(callee, _)| names.stub_definers.has(callee));
    let stubs = definitions.filter_map(|(_, words)| words.first());
    let is_called = |stub: &&String| unit.callables().any(|callable| focus(callable) && callable.mentions(stub));
    // Kernels lie below the file that defines their stub, so the rest of the repository need not be read.
    for stub in stubs.filter(is_called) {
        let index = snapshot.symbol_index(parent(&unit.file.path), unit.dialect.language)?;
        // A kernel outside the backends' folders is the CPU's.
        let backend =
            |path: &str| parent(path).rsplit('/').find(|folder| names.backends.has(folder)).unwrap_or("cpu").to_owned();
        let ranked = |(path, _)| (backend(path), callers::distance(&unit.file.path, path), path);
        let is_source = |(path, _): &(&str, _)| *path != unit.file.path && !is_header(path);
        let mut paths: Vec<_> = index.mentioning(Name::of(stub)).filter(is_source).map(ranked).collect();
        paths.sort();
        let mut units = paths.into_iter().filter_map(|(.., path)| snapshot.unit(path).ok().flatten());
        found.extend(units.find(|kernels| kernels.stubs.iter().any(|(served, _)| served == stub)));
    }
    found.sort_by(|a, b| a.file.path.cmp(&b.file.path));
    found.dedup_by(|a, b| Arc::ptr_eq(a, b));
    found.truncate(MAX_KERNEL_FILES);
    Ok(found)
}

/// The files with the meta functions of the structured kernels that lead to `focus`, where `program` lacks them.
fn prelude_files(snapshot: &Snapshot, program: &Program, focus: &dyn Fn(Callable) -> bool) -> Result<Vec<Arc<Unit>>> {
    let (unit, dialect, mut found) = (program.target(), program.dialect(), vec![]);
    let is_lone = |it: &Callable| it.function.defined_by_macro && program.prelude(*it).is_none();
    let has_table = |folder: &&str| dialect.registries.iter().any(|it| snapshot.has_file(&join(folder, &it.path)));
    let (Some(registry), true) = (&program.registry, unit.callables().any(|it| is_lone(&it))) else { return Ok(found) };
    let Some(folder) = ancestors(&unit.file.path).find(has_table) else { return Ok(found) };
    let focused: Vec<Callable> = unit.callables().filter(|callable| focus(*callable)).collect();
    for kernel in with_callers(program, &focused).into_iter().filter(is_lone) {
        let rule = dialect.preludes.iter().find(|rule| kernel.function.decorators.contains(&rule.of));
        let (Some(rule), Some(schema)) = (rule, registry.schema_of(&kernel.function.name)) else { continue };
        let is_meta = |it: Callable| {
            it.function.name == schema.name() && it.function.decorators.iter().any(|name| name.contains(&rule.is))
        };
        let index = snapshot.symbol_index(folder, dialect.language)?;
        // Meta functions serve all backends, and so lie beside the table.
        let paths = index.mentioning(Name::of(schema.name())).filter(|(path, _)| parent(path) == folder);
        let mut units = paths.filter_map(|(path, _)| snapshot.unit(path).ok().flatten());
        found.extend(units.find(|unit| unit.callables().any(is_meta)));
    }
    Ok(found)
}

/// The files of the same name for other backends, if a function in `focus` is for one backend.
fn twin_files(snapshot: &Snapshot, unit: &Unit, focus: &dyn Fn(Callable) -> bool) -> Vec<Arc<Unit>> {
    let dialect = &unit.dialect;
    if !unit
        .callables()
        .any(|callable| focus(callable) && dialect.without_backend(&callable.function.name) != callable.function.name)
    {
        return vec![];
    }
    let stem = |path: &str| dialect.without_backend(file_name(path).split('.').next().unwrap_or(""));
    let paths = peers::neighbours(snapshot, unit);
    let twins = paths.iter().filter(|path| **path != unit.file.path && stem(path) == stem(&unit.file.path));
    twins.filter_map(|path| snapshot.unit(path).ok().flatten()).collect()
}

pub(super) fn add_with_helpers(snapshot: &Snapshot, callers: Vec<Arc<Unit>>, units: &mut Vec<Arc<Unit>>) {
    for caller in callers {
        add(units, caller.clone());
        add_helpers(snapshot, &caller, units);
    }
}

fn add(units: &mut Vec<Arc<Unit>>, unit: Arc<Unit>) {
    if units.iter().all(|known| known.file.path != unit.file.path) {
        units.push(unit);
    }
}

/// Parsing is most of a scan's cost, so a file is parsed only if it declares something that is used.
fn add_helpers(snapshot: &Snapshot, unit: &Unit, units: &mut Vec<Arc<Unit>>) {
    let (limit, wanted) = (units.len() + MAX_INCLUDED, used_names(unit));
    let mut pending = imported(snapshot, unit);
    let (direct, mut next, mut wanted_further) = (pending.len(), 0, wanted.clone());
    while let Some(path) = pending.get(next).filter(|_| units.len() < limit).cloned() {
        next += 1;
        let is_useful = snapshot
            .symbols(&path)
            .is_some_and(|symbols| symbols.declares_any(if next <= direct { &wanted } else { &wanted_further }));
        let Some(helper) = is_useful.then(|| snapshot.unit(&path).ok().flatten()).flatten() else { continue };
        // Shared checks often sit one header further on.
        if next <= direct && unit.dialect.language == Language::Cpp {
            wanted_further.extend(names_used_through(&helper, &wanted));
            let further = imported(snapshot, &helper).into_iter().filter(|path| may_hold_checks(&unit.file.path, path));
            pending.extend(further.filter(|path| !pending.contains(path)).collect::<Vec<_>>());
        }
        add(units, helper);
    }
}

fn used_names(unit: &Unit) -> FxHashSet<Name> {
    let mentioned = unit.module.functions.iter().flat_map(|function| &function.mentions);
    let bases = unit.module.classes.iter().flat_map(|class| &class.bases);
    let classes = unit.module.functions.iter().filter_map(|function| function.class.as_ref());
    let mut names: FxHashSet<&str> = mentioned.chain(bases).chain(classes).map(String::as_str).collect();
    let expanded: Vec<_> = unit.module.macros.iter().filter(|found| names.contains(found.name.as_str())).collect();
    names.extend(expanded.into_iter().flat_map(|found| identifiers(unit.file.slice(found.body_span))));
    names.into_iter().filter(|name| !unit.dialect.has_contract(name)).map(Name::of).collect()
}

/// The names that `helper` uses when those of its functions that are in `called` run.
fn names_used_through(helper: &Unit, called: &FxHashSet<Name>) -> Vec<Name> {
    let mut pending: Vec<Callable> =
        helper.callables().filter(|it| called.contains(&Name::of(&it.function.name))).collect();
    let mut names = FxHashSet::default();
    while let Some(callable) = pending.pop() {
        let new = callable.function.mentions.iter().filter(|name| names.insert(name.as_str()));
        pending.extend(new.flat_map(|name| helper.named(name)));
    }
    names.into_iter().filter(|name| !helper.dialect.has_contract(name)).map(Name::of).collect()
}

fn may_hold_checks(path: &str, other: &str) -> bool {
    let name = file_name(other).to_lowercase();
    parent(other) == parent(path) || ["util", "check", "common"].iter().any(|word| name.contains(word))
}

fn imported(snapshot: &Snapshot, unit: &Unit) -> Vec<String> {
    let mut paths: Vec<String> = vec![];
    for import in &unit.module.imports {
        let Some(path) = resolve(snapshot, &unit.file.path, import, unit.dialect.language) else { continue };
        let stem = path.rsplit_once('.').map_or("", |(stem, _)| stem);
        let bodies = IMPLEMENTATION_SUFFIXES.iter().map(|suffix| format!("{stem}.{suffix}"));
        let bodies: Vec<String> =
            bodies.filter(|body| unit.dialect.language == Language::Cpp && snapshot.has_file(body)).collect();
        for path in std::iter::once(path).chain(bodies) {
            let is_modelled = unit.dialect.modelled_files.iter().any(|pattern| glob_matches(pattern, &path));
            if path != unit.file.path && !is_modelled && !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    paths
}
