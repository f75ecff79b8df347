//! Gathers the files whose checks may protect a file: what it includes, and who calls it.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::workspace::Workspace;
use crate::base::source::{Language, glob_matches, identifiers, is_word_char, mentions};
use crate::change::paths::categories;
use crate::change::tree::{confined, file_name, join, parent};
use crate::judge::{Analysis, analyse};
use crate::program::{Callable, Program, Unit};
use crate::syntax::ir::Import;

const MAX_INCLUDED: usize = 60;
const MAX_CALLER_FILES: usize = 8;
/// A caller may itself be a helper whose callers check.
const CALLER_ROUNDS: usize = 2;
const IMPLEMENTATION_SUFFIXES: [&str; 4] = ["cpp", "cc", "cu", "mm"];

/// Analyses the functions of `unit` that `focus` accepts, with the files that bear on them.
pub fn analyse_in(workspace: &Workspace, unit: Arc<Unit>, focus: &dyn Fn(Callable) -> bool) -> (Program, Analysis) {
    let mut program = program(workspace, unit, focus);
    let mut analysis = analyse(&program, focus);
    for _ in 0..CALLER_ROUNDS {
        let known = program.units.len();
        for caller in callers(workspace, &program, &analysis.wanted_callers) {
            add(&mut program.units, caller.clone());
            add_helpers(workspace, &caller, &mut program.units);
        }
        if program.units.len() == known {
            break;
        }
        analysis = analyse(&program, focus);
    }
    (program, analysis)
}

/// `unit`, and the files that define what its functions may call.
pub fn program(workspace: &Workspace, unit: Arc<Unit>, focus: &dyn Fn(Callable) -> bool) -> Program {
    let mut program = Program::of(unit.clone());
    if unit.callables().any(focus) {
        add_helpers(workspace, &unit, &mut program.units);
        for twin in twin_files(workspace, &unit, focus) {
            add(&mut program.units, twin);
        }
        for kernels in kernel_files(workspace, &unit, focus) {
            add(&mut program.units, kernels);
        }
        program.registry = workspace.registry(&unit.dialect, parent(&unit.file.path));
    }
    program
}

/// The files in the first backend's folder that serve the dispatch stubs which `focus` calls.
fn kernel_files(workspace: &Workspace, unit: &Unit, focus: &dyn Fn(Callable) -> bool) -> Vec<Arc<Unit>> {
    let names = &unit.dialect.names;
    let defined = unit
        .module
        .registrations
        .iter()
        .filter(|(callee, _)| names.stub_definers.has(callee))
        .filter_map(|(_, words)| words.first());
    let stubs: Vec<&String> =
        defined.filter(|stub| unit.callables().any(|callable| focus(callable) && callable.mentions(stub))).collect();
    let beside = workspace.listing(parent(&unit.file.path));
    let folder = beside.folders.iter().find(|folder| !stubs.is_empty() && names.backends.has(file_name(folder)));
    let paths = folder.map(|folder| workspace.listing(folder).files.clone()).unwrap_or_default();
    let names_one = |path: &&String| {
        workspace.file(path).ok().flatten().is_some_and(|file| stubs.iter().any(|stub| mentions(&file.text, stub)))
    };
    let units = paths
        .iter()
        .filter(|path| Language::of(path).is_some())
        .filter(names_one)
        .filter_map(|path| workspace.unit(path).ok().flatten());
    units.filter(|kernels| kernels.stubs.iter().any(|(stub, _)| stubs.contains(&stub))).take(MAX_CALLER_FILES).collect()
}

/// The files of the same name for other backends, if a function in `focus` is for one backend.
fn twin_files(workspace: &Workspace, unit: &Unit, focus: &dyn Fn(Callable) -> bool) -> Vec<Arc<Unit>> {
    let dialect = &unit.dialect;
    if !unit
        .callables()
        .any(|callable| focus(callable) && dialect.without_backend(&callable.function.name) != callable.function.name)
    {
        return vec![];
    }
    let stem = |path: &str| dialect.without_backend(file_name(path).split('.').next().unwrap_or(""));
    let is_for_backend = |folder: &&str| dialect.names.backends.has(file_name(folder));
    let folder = parent(&unit.file.path);
    let top = [folder, parent(folder)].into_iter().find(is_for_backend).map_or(folder, parent);
    let below = workspace.listing(top);
    let folders = below.folders.iter().map(String::as_str).filter(is_for_backend).chain([top]);
    let paths: Vec<String> = folders.flat_map(|folder| workspace.listing(folder).files.clone()).collect();
    let twins = paths.iter().filter(|path| **path != unit.file.path && stem(path) == stem(&unit.file.path));
    twins.filter_map(|path| workspace.unit(path).ok().flatten()).collect()
}

fn add(units: &mut Vec<Arc<Unit>>, unit: Arc<Unit>) {
    if units.iter().all(|known| known.file.path != unit.file.path) {
        units.push(unit);
    }
}

/// Parsing is most of a scan's cost, so a file is parsed only if it declares something that is used.
fn add_helpers(workspace: &Workspace, unit: &Unit, units: &mut Vec<Arc<Unit>>) {
    let (limit, wanted) = (units.len() + MAX_INCLUDED, used_names(unit));
    let mut pending = imported(workspace, unit);
    let (direct, mut next) = (pending.len(), 0);
    while let Some(path) = pending.get(next).filter(|_| units.len() < limit).cloned() {
        next += 1;
        let is_useful = workspace
            .file(&path)
            .ok()
            .flatten()
            .is_some_and(|file| declares_any(&file.text, &wanted, unit.dialect.language));
        let Some(helper) = is_useful.then(|| workspace.unit(&path).ok().flatten()).flatten() else { continue };
        // Shared checks often sit one header further on.
        if next <= direct && unit.dialect.language == Language::Cpp {
            let further =
                imported(workspace, &helper).into_iter().filter(|path| may_hold_checks(&unit.file.path, path));
            pending.extend(further.filter(|path| !pending.contains(path)).collect::<Vec<_>>());
        }
        add(units, helper);
    }
}

fn used_names(unit: &Unit) -> FxHashSet<&str> {
    let mentioned = unit.module.functions.iter().flat_map(|function| &function.mentions);
    let bases = unit.module.classes.iter().flat_map(|class| &class.bases);
    let classes = unit.module.functions.iter().filter_map(|function| function.class.as_ref());
    let mut names: FxHashSet<&str> = mentioned.chain(bases).chain(classes).map(String::as_str).collect();
    let expanded: Vec<_> = unit.module.macros.iter().filter(|found| names.contains(found.name.as_str())).collect();
    names.extend(expanded.into_iter().flat_map(|found| identifiers(unit.file.slice(found.body_span))));
    names.into_iter().filter(|name| !unit.dialect.has_contract(name)).collect()
}

fn last_word(text: &str) -> &str {
    &text[text.trim_end_matches(is_word_char).len()..]
}

fn declares_any(text: &str, names: &FxHashSet<&str>, language: Language) -> bool {
    // A declaration starts near the margin, and a call inside a body does not.
    let mut heads =
        text.lines().filter(|line| !line.starts_with(if language == Language::Python { " " } else { "   " }));
    heads.any(|line| {
        let is_class = line.starts_with("class ") || line.starts_with("struct ");
        is_class && names.contains(last_word(line.split(['(', '{', ':']).next().unwrap_or("").trim_end()))
            || line.split_once('(').is_some_and(|(head, _)| names.contains(last_word(head)))
            || line.contains("constexpr") && identifiers(line).any(|word| word.starts_with('k') && names.contains(word))
    })
}

fn may_hold_checks(path: &str, other: &str) -> bool {
    let name = file_name(other).to_lowercase();
    parent(other) == parent(path) || ["util", "check", "common"].iter().any(|word| name.contains(word))
}

fn imported(workspace: &Workspace, unit: &Unit) -> Vec<String> {
    let mut paths: Vec<String> = vec![];
    for import in &unit.module.imports {
        let Some(path) = resolve(workspace, &unit.file.path, import, unit.dialect.language) else { continue };
        let stem = path.rsplit_once('.').map_or("", |(stem, _)| stem);
        let bodies = IMPLEMENTATION_SUFFIXES.iter().map(|suffix| format!("{stem}.{suffix}"));
        let bodies: Vec<String> =
            bodies.filter(|body| unit.dialect.language == Language::Cpp && workspace.has_file(body)).collect();
        for path in std::iter::once(path).chain(bodies) {
            let is_modelled = unit.dialect.modelled_files.iter().any(|pattern| glob_matches(pattern, &path));
            if path != unit.file.path && !is_modelled && !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    paths
}

fn resolve(workspace: &Workspace, from: &str, import: &Import, language: Language) -> Option<String> {
    let module = &import.module;
    let spellings: Vec<String> = match language {
        // Build systems add include folders, and the repository's own name may lead the path.
        Language::Cpp => {
            let inner = module.split_once('/').map(|(_, rest)| rest).filter(|rest| rest.contains('/'));
            [Some(module.clone()), Some(format!("include/{module}")), inner.map(str::to_owned)]
                .into_iter()
                .flatten()
                .collect()
        }
        Language::Python => {
            let levels_up = module.len() - module.trim_start_matches('.').len();
            let folder = "../".repeat(levels_up.saturating_sub(1)) + &module[levels_up..].replace('.', "/");
            let submodule = import.item.as_ref().map(|item| format!("{}.py", join(&folder, item)));
            submodule.into_iter().chain([format!("{folder}.py")]).collect()
        }
    };
    let folders = std::iter::successors(Some(parent(from)), |folder| (!folder.is_empty()).then(|| parent(folder)));
    let mut candidates = folders
        .flat_map(|folder| spellings.iter().filter_map(move |spelling| confined(Path::new(&join(folder, spelling)))));
    candidates.find(|path| workspace.has_file(path))
}

/// Files beside the file under review, or one folder up, that call one of `names`.
fn callers(workspace: &Workspace, program: &Program, names: &[String]) -> Vec<Arc<Unit>> {
    if names.is_empty() {
        return vec![];
    }
    let target = program.target();
    let folder = parent(&target.file.path);
    let mut folders = vec![folder, parent(folder)];
    folders.dedup();
    let paths: Vec<String> = folders.into_iter().flat_map(|folder| workspace.listing(folder).files.clone()).collect();
    let is_candidate = |path: &&String| {
        Language::of(path) == Some(target.dialect.language)
            && categories(file_name(path)).next().is_none()
            && program.units.iter().all(|unit| unit.file.path != **path)
    };
    let names_one = |path: &&String| {
        workspace.file(path).ok().flatten().is_some_and(|file| names.iter().any(|name| mentions(&file.text, name)))
    };
    let calls_one = |unit: &Arc<Unit>| {
        let registers =
            unit.module.registrations.iter().any(|(_, words)| words.iter().any(|word| names.contains(word)));
        registers || unit.callables().any(|caller| names.iter().any(|name| caller.mentions(name)))
    };
    let units =
        paths.iter().filter(is_candidate).filter(names_one).filter_map(|path| workspace.unit(path).ok().flatten());
    units.filter(calls_one).take(MAX_CALLER_FILES).collect()
}
