//! A parsed file, and the functions in it.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::profile::Profile;
use crate::base::source::{Language, SourceFile, Span, identifiers};
use crate::library::dialect::{Dialect, Dialects};
use crate::library::operators::tensorflow::{Kernel, kernels};
use crate::syntax::ir::{Class, Expr, Function, Macro, Module, split_path, walk_exprs};
use crate::syntax::{Configuration, parse_closely};

/// Finds the items of a list by their names.
#[derive(Default)]
struct Names(FxHashMap<String, Vec<usize>>);

impl Names {
    fn of<T>(items: &[T], name: impl Fn(&T) -> Option<&String>) -> Self {
        let mut names = Self::default();
        for (index, name) in items.iter().enumerate().filter_map(|(index, item)| Some((index, name(item)?))) {
            names.0.entry(name.clone()).or_default().push(index);
        }
        names
    }

    fn find<'a, T>(&'a self, name: &str, items: &'a [T]) -> impl DoubleEndedIterator<Item = &'a T> + use<'a, T> {
        self.0.get(name).into_iter().flatten().map(|index| &items[*index])
    }
}

/// A parsed file.
pub struct Unit {
    pub file: Arc<SourceFile>,
    pub module: Module,
    pub dialect: Arc<Dialect>,
    functions: Names,
    positions: FxHashMap<Span, usize>,
    classes: Names,
    macros: Names,
    constants: Names,
    kernels: OnceLock<Vec<Kernel>>,
    has_launches: OnceLock<bool>,
    pub(super) profiles: OnceLock<Vec<Profile>>,
    /// The names that the file registers as operators.
    pub(super) registered: FxHashSet<String>,
    /// The functions that Python calls with one object of any type.
    pub takes_one_object: FxHashSet<String>,
    /// The pairs of dispatch stub and kernel that it registers.
    pub stubs: Vec<(String, String)>,
}

impl Unit {
    pub fn parse(file: SourceFile, language: Language, dialects: &Dialects) -> Self {
        let dialect = dialects.of(&file, language);
        Self::parse_as(file, dialect)
    }

    pub fn parse_as(file: SourceFile, dialect: Arc<Dialect>) -> Self {
        let module = crate::syntax::parse(&file, dialect.language);
        Self::new(Arc::new(file), module, dialect)
    }

    /// The same C++ file, as [`parse_closely`] reads it.
    pub fn reread(&self, configuration: &Configuration) -> Self {
        Self::new(self.file.clone(), parse_closely(&self.file, configuration), self.dialect.clone())
    }

    fn new(file: Arc<SourceFile>, module: Module, dialect: Arc<Dialect>) -> Self {
        let calls = module.registrations.iter().map(|(callee, words)| (callee, words));
        let blocks = module.functions.iter().map(|block| (&block.name, &block.mentions));
        let mut registered: FxHashSet<String> = calls
            .clone()
            .chain(blocks)
            .filter(|(name, _)| dialect.names.registrars.has(name))
            .flat_map(|(_, words)| words)
            .cloned()
            .collect();
        // A method is registered with the name of its class.
        for block in module.functions.iter().filter(|block| dialect.names.registrars.has(&block.name)) {
            walk_exprs(&block.body, &mut |expr| {
                let parts = expr.as_name().map(split_path).filter(|(class, _)| !class.is_empty());
                registered.extend(parts.map(|(class, name)| format!("{class}::{name}")));
            });
        }
        let of_stubs = calls.filter(|(callee, _)| dialect.names.stub_registrars.has(callee));
        let stubs = of_stubs.filter_map(|(_, words)| Some((words.first()?.clone(), words.last()?.clone()))).collect();
        // A table of CPython's methods has each function just before its flags.
        let tabled = file.text.match_indices("METH_O").filter_map(|(at, _)| {
            file.text[..at].rsplit(|c: char| !c.is_alphanumeric() && c != '_').find(|word| !word.is_empty())
        });
        let takes_one_object = tabled.map(str::to_owned).collect();
        let positions = module.functions.iter().enumerate().rev().map(|(index, it)| (it.span, index)).collect();
        let (kernels, has_launches, profiles) = Default::default();
        Self {
            functions: Names::of(&module.functions, |it| (!it.defined_by_macro).then_some(&it.name)),
            classes: Names::of(&module.classes, |it| Some(&it.name)),
            macros: Names::of(&module.macros, |it| Some(&it.name)),
            constants: Names::of(&module.constants, |it| Some(&it.0)),
            dialect,
            file,
            module,
            positions,
            kernels,
            has_launches,
            profiles,
            registered,
            stubs,
            takes_one_object,
        }
    }

    /// Whether any code of the file launches a kernel on a device.
    pub fn has_launches(&self) -> bool {
        let text = &self.file.text;
        *self
            .has_launches
            .get_or_init(|| text.contains("<<<") || identifiers(text).any(|it| self.dialect.names.launchers.has(it)))
    }

    pub fn callables(&self) -> impl Iterator<Item = Callable<'_>> {
        self.module.functions.iter().map(|function| Callable { unit: self, function })
    }

    /// The function at `position` in `module.functions`.
    pub fn callable(&self, position: usize) -> Callable<'_> {
        Callable { unit: self, function: &self.module.functions[position] }
    }

    /// The innermost function that holds `offset`.
    pub fn callable_at(&self, offset: usize) -> Option<Callable<'_>> {
        let holders = self.callables().filter(|it| it.function.span.contains(Span::new(offset, offset)));
        holders.max_by_key(|it| it.function.span.start)
    }

    pub fn position_of(&self, function: Span) -> Option<usize> {
        self.positions.get(&function).copied()
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = Callable<'_>> + use<'_> {
        self.functions.find(name, &self.module.functions).map(|function| Callable { unit: self, function })
    }

    pub fn classes_named(&self, name: &str) -> impl Iterator<Item = &Class> + use<'_> {
        self.classes.find(name, &self.module.classes)
    }

    pub(super) fn macros_named(&self, name: &str) -> impl DoubleEndedIterator<Item = &Macro> + use<'_> {
        self.macros.find(name, &self.module.macros)
    }

    pub(super) fn constants_named(&self, name: &str) -> impl Iterator<Item = &Expr> + use<'_> {
        self.constants.find(name, &self.module.constants).map(|(_, value)| value)
    }
}

#[derive(Clone, Copy)]
pub struct Callable<'p> {
    pub unit: &'p Unit,
    pub function: &'p Function,
}

impl<'p> Callable<'p> {
    pub fn is(self, other: Callable) -> bool {
        std::ptr::eq(self.function, other.function)
    }

    /// An identity that can be hashed.
    pub fn key(self) -> usize {
        std::ptr::from_ref(self.function).addr()
    }

    pub fn text(self) -> &'p str {
        self.unit.file.slice(self.function.span)
    }

    pub fn mentions(self, name: &str) -> bool {
        self.function.mentions.binary_search_by(|mentioned| mentioned.as_str().cmp(name)).is_ok()
    }

    /// The operators that its file registers its class for.
    pub fn operators(self) -> Vec<&'p str> {
        let Some(class) = &self.function.class else { return vec![] };
        let all = self.unit.kernels.get_or_init(|| kernels(&self.unit.file.text));
        let mut names: Vec<&str> = all.iter().filter(|kernel| kernel.class == *class).map(|it| &*it.op).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Whether it is given views of tensors, of which only its callers know more.
    pub fn takes_views(self) -> bool {
        let mut words = self.function.params.iter().flat_map(|param| identifiers(&param.ty));
        words.any(|word| self.unit.dialect.names.view_types.has(word))
    }

    pub fn is_constructor(self) -> bool {
        self.function.class.as_ref() == Some(&self.function.name)
    }
}
