//! Finds an operator's declaration and its eager kernel, with the files that the kernel runs through.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::imports::ancestors;
use super::related::add_with_helpers;
use super::snapshot::Snapshot;
use super::symbol_index::SymbolIndex;
use super::symbols::Name;
use crate::base::error::Result;
use crate::base::source::{Edit, Language, SourceFile, Span, is_word_char, one_line};
use crate::change::tree::{join, parent};
use crate::judge::contract::contract_of;
use crate::library::dialect::EAGER;
use crate::library::operators::contract::OperatorContract;
use crate::library::operators::native_functions::{Dispatch, NativeFunction};
use crate::library::operators::schema::Schema;
use crate::library::operators::{Registry, torch_library};
use crate::logic::Kind;
use crate::program::{Callable, Program, Reading, Unit};
use crate::syntax::ir::Macro;

const NATIVE: &str = "aten/src/ATen/native";
/// How many files of dispatch stubs' kernels one operator may add.
const MAX_STUB_FILES: usize = 6;
/// Folders of ATen whose kernels are for other tensors than dense ones on a CPU or a CUDA device.
const OTHER_BACKENDS: [&str; 10] =
    ["mps", "metal", "vulkan", "xpu", "hip", "quantized", "sparse", "nested", "mkldnn", "xnnpack"];

/// The C++ side of PyTorch, or of an extension.
pub struct Kernels<'s> {
    snapshot: &'s Snapshot,
    /// The folder that holds the kernels.
    folder: String,
    /// ATen's table. An extension has none.
    registry: Option<Arc<Registry>>,
    /// The folder that holds the operators' Python versions.
    pub python_folder: String,
}

impl<'s> Kernels<'s> {
    /// Those of the library that the file at `path` belongs to.
    pub fn near(snapshot: &'s Snapshot, path: &str) -> Self {
        let root = ancestors(path).find(|root| snapshot.has_file(&join(&join(root, NATIVE), "native_functions.yaml")));
        let [folder, python_folder] =
            [NATIVE, "torch"].map(|below| root.map(|root| join(root, below)).unwrap_or_default());
        let registry = root.and_then(|_| snapshot.registry(&snapshot.workspace.dialect(EAGER), &folder));
        Self { snapshot, folder, registry, python_folder }
    }

    fn index(&self) -> Result<Arc<SymbolIndex>> {
        self.snapshot.symbol_index(&self.folder, Language::Cpp)
    }

    /// Every operator that is declared.
    pub fn declarations(&self) -> Result<Vec<NativeFunction>> {
        if let Some(registry) = &self.registry {
            return Ok(registry.functions().cloned().collect());
        }
        let (index, mut paths) = (self.index()?, vec![]);
        for word in ["TORCH_LIBRARY", "TORCH_LIBRARY_FRAGMENT", "TORCH_LIBRARY_IMPL"] {
            paths.extend(index.mentioning(Name::of(word)).map(|(path, _)| path));
        }
        paths.sort_unstable();
        paths.dedup();
        let files = paths.into_iter().filter_map(|path| self.snapshot.file(path).ok().flatten());
        let calls: Vec<_> = files.flat_map(|file| torch_library::parse(&file.text)).collect();
        let declared = |schema: &Schema| {
            let own = calls
                .iter()
                .filter(|call| call.schema.full_name == schema.full_name && call.schema.namespace == schema.namespace);
            let row = |call: &torch_library::Registration| {
                let keys = call
                    .key
                    .clone()
                    .filter(|key| key != "CatchAll")
                    .unwrap_or_else(|| "CompositeExplicitAutograd".into());
                Some(Dispatch { keys, kernel: call.kernel.clone()? })
            };
            NativeFunction {
                schema: schema.clone(),
                dispatch: Some(own.filter_map(row).collect()),
                ..NativeFunction::default()
            }
        };
        Ok(calls.iter().map(|call| &call.schema).filter(|schema| schema.has_signature()).map(declared).collect())
    }

    /// The entry of the table that names the kernels of `function`.
    fn implementation<'f>(&'f self, function: &'f NativeFunction) -> &'f NativeFunction {
        self.registry.as_ref().and_then(|registry| registry.delegate(function)).unwrap_or(function)
    }

    pub fn kernel_name<'f>(&'f self, function: &'f NativeFunction, backend: &str) -> Option<&'f str> {
        function.kernel(backend).or_else(|| self.implementation(function).kernel(backend))
    }

    /// Whether its kernel is a `TORCH_IMPL_FUNC`, which a `TORCH_META_FUNC` precedes.
    pub fn is_structured(&self, function: &NativeFunction, backend: &str) -> bool {
        function.is_structured || function.structured_delegate.is_some() && function.kernel(backend).is_none()
    }

    /// `None` if `backend` has no kernel for it that can be read.
    pub fn contract(&self, function: &NativeFunction, backend: &'static str) -> Result<Option<OperatorContract>> {
        let Some(name) = self.kernel_name(function, backend) else { return Ok(None) };
        let is_structured = self.is_structured(function, backend);
        let fits = |kernel: &Callable| {
            kernel.function.name == name
                && kernel.function.defined_by_macro == is_structured
                && if is_structured {
                    kernel.function.decorators[0].contains("IMPL")
                } else {
                    takes(*kernel, &function.schema)
                }
        };
        let word = if is_structured { "TORCH_IMPL_FUNC" } else { name };
        let Some(home) = self.find(name, word, backend, |unit| unit.callables().any(|it| fits(&it)))? else {
            return Ok(None);
        };
        let mut units = vec![];
        add_with_helpers(self.snapshot, vec![home.clone()], &mut units);
        let Some(kernel) = home.callables().find(fits) else { return Ok(None) };
        let operator = function.schema.name().trim_end_matches('_');
        let overload = function.schema.overload().trim_end_matches("out").trim_end_matches('_');
        let meta_functions = vec![format!("{operator}_{overload}"), operator.to_owned(), format!("{operator}_Tensor")];
        let dialect = self.snapshot.workspace.dialect(EAGER);
        let reading = Some(Reading { dialect, backend, meta_functions: meta_functions.clone() });
        let (registry, cancel) = (self.registry.clone(), self.snapshot.cancel.clone());
        let mut program = Program { units, reading, registry, cancel, ..Program::of(home.clone()) };
        if is_structured && program.prelude(kernel).is_none() {
            let is_meta = |it: Callable| {
                it.function.defined_by_macro
                    && it.function.decorators[0].contains("META")
                    && meta_functions.contains(&it.function.name)
            };
            let Some(meta) = self.find(operator, "META_FUNC", "CPU", |unit| unit.callables().any(is_meta))? else {
                return Ok(None);
            };
            add_with_helpers(self.snapshot, vec![meta], &mut program.units);
        }
        // A unit that came with the helpers may hold another backend's kernels.
        program
            .units
            .retain(|unit| Arc::ptr_eq(unit, &home) || unit.stubs.is_empty() || is_for(&unit.file.path, backend));
        let mut stub_files = vec![];
        for stub in called_stubs(&program, kernel).into_iter().take(MAX_STUB_FILES) {
            let serves =
                |unit: &Unit| is_for(&unit.file.path, backend) && unit.stubs.iter().any(|(served, _)| *served == stub);
            stub_files.extend(self.find(&stub, "REGISTER", backend, serves)?);
        }
        add_with_helpers(self.snapshot, stub_files, &mut program.units);
        Ok(contract_of(&program, kernel, &function.schema))
    }

    /// The first file that has `name`, the text `word`, and what `is_wanted`.
    fn find(
        &self,
        name: &str,
        word: &str,
        backend: &str,
        is_wanted: impl Fn(&Unit) -> bool,
    ) -> Result<Option<Arc<Unit>>> {
        let index = self.index()?;
        let is_other = |path: &str| {
            let mut folders = path[self.folder.len()..].split('/');
            self.registry.is_some()
                && folders.any(|it| OTHER_BACKENDS.contains(&it) || it == "cuda" && backend != "CUDA")
        };
        let found = index
            .mentioning(Name::of(name))
            .filter(|(path, symbols)| !is_other(path) && (word != name || symbols.has_definition(Name::of(name))));
        let mut paths: Vec<&str> = found.map(|(path, _)| path).collect();
        paths.sort_unstable();
        let has_word =
            |path: &&str| self.snapshot.file(path).ok().flatten().is_some_and(|file| file.text.contains(word));
        Ok(paths.into_iter().filter(has_word).filter_map(|path| self.unit(path)).find(|unit| is_wanted(unit)))
    }

    fn unit(&self, path: &str) -> Option<Arc<Unit>> {
        let unit = self.snapshot.unit(path).ok()??;
        Some(
            with_kernels_written_out(&unit)
                .map_or(unit, |file| self.snapshot.workspace.cached_unit(&file, Language::Cpp)),
        )
    }
}

/// Most elementwise operators are defined by a macro of their file. Each use is replaced on its own line.
fn with_kernels_written_out(unit: &Unit) -> Option<SourceFile> {
    let (file, mut edits) = (&unit.file, vec![]);
    let defines_kernel = |found: &&Macro| {
        ["TORCH_IMPL_FUNC", "TORCH_META_FUNC"].iter().any(|it| file.slice(found.body_span).contains(it))
    };
    for found in unit.module.macros.iter().filter(defines_kernel) {
        let body = one_line(&file.slice(found.body_span).replace('\\', " "));
        for (start, line) in file.lines(Span::new(found.span.end, file.text.len())) {
            let Some(arguments) = line.trim_end().strip_prefix(&found.name).and_then(|rest| rest.strip_prefix('('))
            else {
                continue;
            };
            let arguments: Vec<&str> = arguments.trim_end_matches([';', ')']).split(',').map(str::trim).collect();
            let substituted = |piece: &str| {
                let word = piece.trim_end_matches(|c| !is_word_char(c));
                let argument =
                    found.params.iter().position(|param| param.name == word).and_then(|at| arguments.get(at));
                argument.map_or(piece.to_owned(), |argument| piece.replacen(word, argument, 1))
            };
            let text =
                body.split_inclusive(|c| !is_word_char(c)).map(substituted).collect::<String>().replace("##", "");
            edits.push(Edit { span: Span::new(start, start + line.trim_end().len()), text });
        }
    }
    (!edits.is_empty()).then(|| file.edited(&edits))
}

/// Whether the file at `path` holds kernels for `backend`.
fn is_for(path: &str, backend: &str) -> bool {
    parent(path).split('/').any(|folder| folder == "cuda") == (backend == "CUDA")
}

/// Overloads of a kernel share its name.
fn takes(kernel: Callable, schema: &Schema) -> bool {
    let (params, arguments) = (&kernel.function.params, schema.arguments());
    let sort = |kind| [Kind::Tensor, Kind::Tensors, Kind::Integers, Kind::Integer].iter().position(|it| *it == kind);
    params.len() == arguments.len()
        && params.iter().zip(arguments.iter().flatten()).all(|(param, argument)| {
            let own = kernel.unit.dialect.type_of(&param.ty).kind;
            sort(own) == sort(argument.value_type().kind) || own == Kind::List
        })
}

/// The names that `kernel` may call, and that are dispatch stubs.
fn called_stubs(program: &Program, kernel: Callable) -> Vec<String> {
    let names = &program.dialect().names;
    let definitions = program.units.iter().flat_map(|unit| &unit.module.registrations);
    let defined: FxHashSet<&String> = definitions
        .filter(|(callee, _)| names.stub_definers.has(callee))
        .filter_map(|(_, words)| words.first())
        .collect();
    let (mut functions, mut seen, mut stubs, mut next) = (vec![kernel], FxHashSet::default(), vec![], 0);
    while let Some(&caller) = functions.get(next) {
        for name in
            caller.function.mentions.iter().filter(|name| seen.insert(*name) && !program.dialect().has_contract(name))
        {
            stubs.extend((defined.contains(name) || name.ends_with("_stub")).then(|| name.clone()));
            let overloads = program.registry.iter().flat_map(|registry| registry.overloads(name));
            let kernels = overloads.filter_map(|overload| overload.kernel(program.reading.as_ref()?.backend));
            functions.extend(kernels.chain([name.as_str()]).flat_map(|name| kernel.unit.named(name)));
        }
        next += 1;
    }
    stubs
}
