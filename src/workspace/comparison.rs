//! Links an operator to its Python versions, and decides which of them should have each check that is lost.

use std::sync::Arc;

use super::kernels::Kernels;
use super::snapshot::Snapshot;
use super::symbols::Name;
use crate::base::error::Result;
use crate::base::source::Language;
use crate::judge::contract::{Standing, standings};
use crate::library::dialect::COMPILED;
use crate::library::operators::contract::{Certainty, OperatorContract, Topic};
use crate::library::operators::native_functions::NativeFunction;
use crate::library::operators::versions::{
    self, OperatorName, REGISTRARS, Registered, SELECTOR, Selection, VersionKind,
};
use crate::program::{Callable, Duties, Duty, Lapse, Program, Reading, Unit};

/// A Python function that is registered for some operators.
#[derive(Clone)]
pub struct Version {
    pub kind: VersionKind,
    pub unit: Arc<Unit>,
    /// Its position among the functions of `unit`.
    pub function: usize,
    operators: Vec<OperatorName>,
}

impl Version {
    pub fn callable(&self) -> Callable<'_> {
        self.unit.callable(self.function)
    }

    fn serves(&self, function: &NativeFunction) -> bool {
        self.operators.iter().any(|name| name.names(&function.schema))
    }

    fn is(&self, other: &Self) -> bool {
        self.unit.file.path == other.unit.file.path && self.function == other.function
    }
}

/// An overload's contract, and what each of its Python versions makes of each clause.
pub struct Comparison {
    pub contract: Arc<OperatorContract>,
    pub versions: Vec<(Version, Vec<Standing>)>,
    /// The version that gives the result's shape while the compiler traces, unless C++ does that.
    pub first: Option<usize>,
    /// The version that computes the result, unless the eager kernel does.
    pub last: Option<usize>,
    /// Whether C++ has a meta function for it, apart from the kernel.
    is_structured: bool,
}

pub struct Comparer<'s> {
    snapshot: &'s Snapshot,
    kernels: Kernels<'s>,
    versions: Vec<Version>,
    selection: Selection,
    declarations: Vec<NativeFunction>,
}

fn versions_in(unit: &Arc<Unit>) -> Vec<Version> {
    // JAX has a `register_lowering` of its own, and no eager kernels to compare with.
    if unit.dialect.name == "jax" {
        return vec![];
    }
    let functions = &unit.module.functions;
    let version = |it: versions::Registration| {
        let function = match &it.function {
            Registered::Below(offset) => functions.iter().position(|function| function.span.start > *offset),
            Registered::Named(name) => functions.iter().position(|function| function.full_name == *name),
        };
        Some(Version { kind: it.kind, unit: unit.clone(), function: function?, operators: it.operators })
    };
    versions::registrations(&unit.file).into_iter().filter_map(version).collect()
}

/// An `out=` overload has checks of its own about the output, which a wrapper makes in Python.
fn is_compared(function: &NativeFunction) -> bool {
    let is_special = |it: &crate::library::operators::schema::Argument| {
        it.is_mutated && it.is_keyword_only || it.base_type == "Dimname"
    };
    !function.schema.arguments().iter().flatten().any(is_special)
}

impl<'s> Comparer<'s> {
    /// For the library that the file at `path` belongs to. `None` if that has no operators or no Python versions.
    pub fn near(snapshot: &'s Snapshot, path: &str) -> Result<Option<Self>> {
        let kernels = Kernels::near(snapshot, path);
        let index = snapshot.symbol_index(&kernels.python_folder, Language::Python)?;
        let mentioning = |words: &[&str]| {
            let mut paths: Vec<&str> =
                words.iter().flat_map(|word| index.mentioning(Name::of(word))).map(|(path, _)| path).collect();
            paths.sort_unstable();
            paths.dedup();
            paths.into_iter().filter_map(|path| snapshot.file(path).ok().flatten())
        };
        let registering = mentioning(&REGISTRARS).filter(|file| !versions::registrations(file).is_empty());
        let units = registering.filter_map(|file| snapshot.unit(&file.path).ok().flatten());
        let mut versions: Vec<Version> = units.flat_map(|unit| versions_in(&unit)).collect();
        if versions.is_empty() {
            return Ok(None);
        }
        versions.sort_by_key(|version| version.kind);
        let mut selection = Selection::default();
        let is_inductors =
            |path: &str| ["_decomp/", "_inductor/decomposition.py"].iter().any(|part| path.contains(part));
        mentioning(&[SELECTOR]).filter(|file| is_inductors(&file.path)).for_each(|file| selection.read(&file));
        let mut declarations = kernels.declarations()?;
        declarations.sort_by(|a, b| a.schema.full_name.cmp(&b.schema.full_name));
        Ok(Some(Self { snapshot, kernels, versions, selection, declarations }))
    }

    pub fn overloads(&self) -> impl Iterator<Item = &NativeFunction> {
        self.declarations.iter()
    }

    /// The Python versions of the operators whose eager path may begin with a function that `is_entry` names.
    pub fn versions_behind(&self, is_entry: impl Fn(&str) -> bool) -> Vec<&Version> {
        let is_reached = |function: &&NativeFunction| {
            let (schema, kernels) =
                (&function.schema, ["CPU", "CUDA"].map(|backend| self.kernels.kernel_name(function, backend)));
            kernels.into_iter().flatten().chain([schema.name(), &schema.full_name.replace('.', "_")]).any(&is_entry)
        };
        let reached: Vec<&NativeFunction> = self.declarations.iter().filter(is_reached).collect();
        self.versions.iter().filter(|version| reached.iter().any(|function| version.serves(function))).collect()
    }

    fn reading(&self) -> Reading {
        Reading { dialect: self.snapshot.workspace.dialect(COMPILED), backend: "CPU", meta_functions: vec![] }
    }

    /// `None` if no eager kernel can be read. A composite operator has none: the compiler runs its C++ too.
    pub fn compare(&self, function: &NativeFunction) -> Result<Option<Comparison>> {
        let backend = if self.kernels.kernel_name(function, "CPU").is_some() { "CPU" } else { "CUDA" };
        let Some(contract) = self.kernels.contract(function, backend)?.map(Arc::new) else { return Ok(None) };
        let mut versions = vec![];
        for version in self.versions.iter().filter(|version| version.serves(function)) {
            let program = self.snapshot.program(version.unit.clone(), &|it| it.is(version.callable()))?;
            let program = Program { reading: Some(self.reading()), ..program };
            versions.push((version.clone(), standings(&program, version.callable(), &contract)));
        }
        use VersionKind::*;
        let of = |kinds: &[VersionKind]| versions.iter().position(|(version, _)| kinds.contains(&version.kind));
        let shared = of(&[Decomposition, Reference]);
        // A view keeps its C++ meta function.
        let is_view = contract.arguments.iter().any(|it| it.ty.contains('(') && !it.is_mutated);
        let first = of(&[Meta, Fake]).or(shared).filter(|_| !is_view);
        let last = of(&[InductorDecomposition])
            .or(shared.filter(|_| self.selection.has(&function.schema)))
            .or(of(&[Lowering]));
        Ok(Some(Comparison {
            contract,
            versions,
            first,
            last,
            is_structured: self.kernels.is_structured(function, backend),
        }))
    }

    /// What the functions of `unit` that are in `focus` have to enforce.
    pub(super) fn duties(
        snapshot: &'s Snapshot,
        unit: &Arc<Unit>,
        focus: &dyn Fn(Callable) -> bool,
    ) -> Result<Option<Arc<Duties>>> {
        let is_whole_python = unit.dialect.language == Language::Python && unit.file.fragment_offset.is_none();
        let mut own = if is_whole_python { versions_in(unit) } else { vec![] };
        own.retain(|version| focus(version.callable()));
        let Some(comparer) = (!own.is_empty()).then(|| Self::near(snapshot, &unit.file.path)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let mut all = vec![];
        for function in
            comparer.declarations.iter().filter(|it| own.iter().any(|version| version.serves(it)) && is_compared(it))
        {
            let Some(comparison) = comparer.compare(function)? else { continue };
            for (position, (version, _)) in
                comparison.versions.iter().enumerate().filter(|(_, it)| own.iter().any(|own| own.is(&it.0)))
            {
                let mut lapses = comparison.lapses_of(position);
                if lapses.is_empty() {
                    continue;
                }
                comparer.note_shared(function, &comparison.contract, &mut lapses)?;
                let is_served = |other: &&NativeFunction| {
                    own.iter().any(|own| own.is(version) && own.serves(other)) && is_compared(other)
                };
                let (contract, overloads) =
                    (comparison.contract.clone(), comparer.declarations.iter().filter(is_served).count());
                let is_building_block = comparer.is_building_block(function);
                all.push(Duty {
                    function: version.function,
                    kind: version.kind,
                    contract,
                    lapses,
                    overloads,
                    is_building_block,
                });
            }
        }
        Ok(Some(Arc::new(Duties { reading: comparer.reading(), all })))
    }

    /// The compiler may then make calls of it that eager mode would refuse, and that work today.
    fn is_building_block(&self, function: &NativeFunction) -> bool {
        let name = function.schema.name();
        let is_own = |it: Callable| {
            self.versions.iter().any(|version| {
                version.callable().is(it)
                    && version.operators.iter().any(|own| own.name.trim_end_matches('_') == name.trim_end_matches('_'))
            })
        };
        let mut units: Vec<&Arc<Unit>> =
            self.versions.iter().filter(|it| it.kind > VersionKind::Fake).map(|it| &it.unit).collect();
        units.dedup_by(|a, b| Arc::ptr_eq(a, b));
        units.into_iter().flat_map(|unit| unit.callables()).any(|caller| caller.mentions(name) && !is_own(caller))
    }

    /// One Python version serves all devices, so a patch may refuse only what all of them refuse.
    fn note_shared(&self, function: &NativeFunction, contract: &OperatorContract, lapses: &mut [Lapse]) -> Result<()> {
        let has_both = ["CPU", "CUDA"].iter().all(|backend| self.kernels.kernel_name(function, backend).is_some());
        let on_gpu = has_both.then(|| self.kernels.contract(function, "CUDA")).transpose()?.flatten();
        for lapse in lapses {
            let clause = &contract.clauses[lapse.clause];
            let mut theirs = on_gpu.iter().flat_map(|other| &other.clauses);
            lapse.is_shared = !has_both
                || clause.is_in_meta_function
                || theirs.any(|it| it.certainty == Certainty::Certain && it.covers(clause));
        }
        Ok(())
    }
}

impl Comparison {
    /// The version that should enforce a clause which the compiler loses.
    pub fn lapse(&self, clause: usize) -> Option<(usize, Lapse)> {
        let (stated, standing) = (&self.contract.clauses[clause], |version: usize| &self.versions[version].1[clause]);
        let is_about_values = stated.topic() == Topic::Values;
        let open = |version: usize| {
            if let Standing::Open { unless } = standing(version) { Some(unless.clone()) } else { None }
        };
        let earlier = match self.first {
            _ if is_about_values => None,
            Some(first) => open(first)?,
            None => (self.is_structured && !stated.is_in_meta_function).then_some(None)?,
        };
        let lapse = |computes, unless| Lapse { clause, computes, is_shared: false, unless };
        let traced = self.first.filter(|_| !is_about_values).map(|first| (first, lapse(false, earlier.clone())));
        match self.last.map(|last| (last, standing(last))) {
            Some((_, Standing::Enforced(_))) => None,
            Some((last, Standing::Open { unless })) if unless.is_none() || earlier.is_some() || traced.is_none() => {
                let version = self.delegate(last).filter(|it| open(*it).is_some()).unwrap_or(last);
                Some((version, lapse(true, unless.clone().or(earlier))))
            }
            _ => traced,
        }
    }

    /// The shared decomposition, if the version at `position` only hands the work to its code.
    fn delegate(&self, position: usize) -> Option<usize> {
        let own = &self.versions[position].0;
        let is_imported =
            |name: &String| own.unit.module.imports.iter().any(|import| import.alias.as_ref() == Some(name));
        self.versions.iter().position(|(other, _)| {
            let is_theirs = |name: &&String| {
                other.unit.named(name).any(|it| it.is(other.callable()) || other.callable().mentions(name))
            };
            other.kind < own.kind
                && other.kind > VersionKind::Fake
                && own.callable().function.mentions.iter().filter(is_theirs).any(is_imported)
        })
    }

    fn lapses_of(&self, version: usize) -> Vec<Lapse> {
        let all = (0..self.contract.clauses.len()).filter_map(|clause| self.lapse(clause));
        all.filter(|(owner, _)| *owner == version).map(|(_, lapse)| lapse).collect()
    }
}
