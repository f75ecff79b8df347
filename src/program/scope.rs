//! The file under review with its related files, and how names resolve among them.

use std::sync::Arc;

use super::duties::{Duties, Reading};
use super::unit::{Callable, Unit};
use crate::base::cancel::Cancellation;
use crate::base::source::{Language, SourceFile, is_included_text};
use crate::library::dialect::Dialect;
use crate::library::operators::{Registry, tensorflow};
use crate::syntax::ir::{Class, Expr, Function, Macro, split_path};

#[derive(Clone)]
pub struct Program {
    /// The file under review comes first.
    pub units: Vec<Arc<Unit>>,
    /// Files whose functions may resemble those under review. No name resolves to them.
    pub peers: Vec<Arc<Unit>>,
    pub registry: Option<Arc<Registry>>,
    /// Set where an operator's version is read to compare it with the others.
    pub reading: Option<Reading>,
    /// The eager checks that functions of the file under review have to repeat.
    pub duties: Option<Arc<Duties>>,
    /// Those of the XLA kernels in the file under review.
    pub eager_kernels: Arc<[EagerKernel]>,
    /// Once it is set, every walk stops early, and the results must be thrown away.
    pub cancel: Cancellation,
}

/// TensorFlow's own kernel of an operator that has one for the XLA compiler too.
pub struct EagerKernel {
    pub declared: tensorflow::Op,
    pub xla_class: String,
    pub class: String,
    /// Its target registers `class`.
    pub program: Program,
}

impl Program {
    pub fn of(unit: Arc<Unit>) -> Self {
        Self {
            units: vec![unit],
            peers: vec![],
            registry: None,
            reading: None,
            duties: None,
            eager_kernels: Arc::default(),
            cancel: Cancellation::default(),
        }
    }

    pub fn target(&self) -> &Unit {
        &self.units[0]
    }

    pub fn dialect(&self) -> &Dialect {
        self.reading.as_ref().map_or(&self.target().dialect, |reading| &reading.dialect)
    }

    pub fn is_target(&self, unit: &Unit) -> bool {
        std::ptr::eq(self.target(), unit)
    }

    /// The same program with the file under review replaced.
    pub fn with_target(&self, file: SourceFile) -> Self {
        let mut program = self.clone();
        program.units[0] = Arc::new(Unit::parse_as(file, self.target().dialect.clone()));
        program
    }

    /// Definitions of `name` that `from` can see, nearest first.
    pub fn visible<'p>(&'p self, from: &'p Unit, name: &str) -> Vec<Callable<'p>> {
        let own: Vec<Callable> = from.named(name).collect();
        let is_header = |Unit { file, .. }: &Unit| {
            file.path.ends_with(['h', 'y']) || file.path.ends_with(".hpp") || is_included_text(&file.path)
        };
        let others = self.units.iter().filter(|unit| !std::ptr::eq(&***unit, from)).flat_map(|unit| unit.named(name));
        own.into_iter()
            .chain(others.filter(|callable| !callable.function.private || is_header(callable.unit)))
            .collect()
    }

    /// The Python functions that `path` may name within `here`.
    pub fn python_functions<'p>(&'p self, here: Callable<'p>, path: &str) -> Vec<Callable<'p>> {
        let (qualifier, name) = split_path(path);
        let is_free = |callee: &Callable| {
            callee.function.class.is_none()
                && callee.function.decorators.iter().all(|decorator| !decorator.contains("overload"))
        };
        let in_scope = |callee: &Callable| {
            here.function.full_name.starts_with(callee.function.full_name.trim_end_matches(name).trim_end_matches('.'))
        };
        let wanted = if qualifier.is_empty() { name } else { qualifier };
        let Some(import) = here.unit.module.imports.iter().find(|import| import.alias.as_deref() == Some(wanted))
        else {
            return here
                .unit
                .named(name)
                .filter(|callee| qualifier.is_empty() && is_free(callee) && in_scope(callee))
                .collect();
        };
        let (module, name) = match &import.item {
            Some(item) if qualifier.is_empty() => (import.module.clone(), item.as_str()),
            Some(item) => (format!("{}.{item}", import.module), name),
            None => (import.module.clone(), name),
        };
        let suffix = format!("/{}.py", module.trim_start_matches('.').replace('.', "/"));
        let units = self.units.iter().filter(|unit| format!("/{}", unit.file.path).ends_with(&suffix));
        units
            .flat_map(|unit| unit.named(name))
            .filter(|callee| is_free(callee) && callee.function.full_name == name)
            .collect()
    }

    pub fn class(&self, name: &str) -> Option<&Class> {
        self.units.iter().find_map(|unit| unit.classes_named(name).next())
    }

    /// A class and its bases.
    pub fn lineage<'p>(&'p self, name: &'p str) -> Vec<&'p str> {
        let (mut names, mut next) = (vec![name], 0);
        while let Some(current) = names.get(next).copied() {
            for base in self.class(current).into_iter().flat_map(|class| &class.bases) {
                if !names.contains(&base.as_str()) {
                    names.push(base);
                }
            }
            next += 1;
        }
        names
    }

    /// The definition that is in force at `offset` in `from`, which may define one name several times.
    pub fn find_macro<'p>(&'p self, from: &'p Unit, name: &str, offset: usize) -> Option<(&'p Unit, &'p Macro)> {
        // The arms of an `#if` stand together, and the first is taken.
        let latest = from
            .macros_named(name)
            .rfind(|found| found.body_span.start < offset)
            .filter(|latest| from.module.functions.iter().any(|function| function.span.contains(latest.body_span)));
        if let Some(latest) = latest {
            return Some((from, latest));
        }
        let mut units = std::iter::once(from).chain(self.units.iter().map(Arc::as_ref));
        units.find_map(|unit| Some((unit, unit.macros_named(name).next()?)))
    }

    pub fn constant<'p>(&'p self, from: &'p Unit, name: &str) -> Option<&'p Expr> {
        let shared = self.units.iter().map(Arc::as_ref).filter(|_| from.dialect.language == Language::Cpp);
        let find = |unit: &'p Unit| {
            let mut values = unit.constants_named(name);
            // A name with several definitions depends on a namespace or on the build.
            values.next().map(|first| values.next().is_none().then_some(first))
        };
        std::iter::once(from).chain(shared).find_map(find).flatten()
    }

    /// The pairs of dispatch stub and kernel that the files register.
    pub fn stubs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.units.iter().flat_map(|unit| &unit.stubs).map(|(stub, kernel)| (stub.as_str(), kernel.as_str()))
    }

    /// The names under which other code calls `function`.
    pub fn call_names<'p>(&'p self, function: &'p Function) -> Vec<&'p str> {
        let own = function.class.as_deref().filter(|_| function.name.starts_with("operator")).unwrap_or(&function.name);
        self.stubs().filter(|(_, kernel)| *kernel == own).map(|(stub, _)| stub).chain([own]).collect()
    }

    /// The function whose checks run before `callable` does.
    pub fn prelude<'p>(&'p self, callable: Callable<'p>) -> Option<Callable<'p>> {
        let function = callable.function;
        let label =
            |function: &'p Function| if function.defined_by_macro { &function.decorators[0] } else { &function.name };
        let Some(rule) = self.dialect().preludes.iter().find(|rule| label(function).contains(&rule.of)) else {
            let class = function.class.as_ref().filter(|_| !callable.is_constructor())?;
            return self
                .visible(callable.unit, class)
                .into_iter()
                .find(|found| found.is_constructor() && !found.function.params.is_empty());
        };
        let candidates = self
            .units
            .iter()
            .flat_map(|unit| unit.callables())
            .filter(|found| label(found.function).contains(&rule.is));
        if let Some(reading) = self.reading.as_ref().filter(|_| function.defined_by_macro) {
            let rank = |found: &Callable| reading.meta_functions.iter().position(|name| *name == found.function.name);
            return candidates.filter(|found| rank(found).is_some()).min_by_key(rank);
        }
        if function.defined_by_macro {
            // The table names the operator, where the kernel's own name may only resemble it.
            let declared = self.registry.as_ref().and_then(|registry| registry.schema_of(&function.name));
            let candidates: Vec<Callable> = candidates.collect();
            let is_declared = |found: &&Callable| declared.is_some_and(|schema| schema.name() == found.function.name);
            let has_overloads = |found: &&Callable| {
                candidates.iter().any(|it| {
                    it.function.name != found.function.name
                        && it.function.name.starts_with(&found.function.name)
                        && function.name.contains(it.function.name.trim_start_matches('_'))
                })
            };
            if let Some(meta) = candidates.iter().find(is_declared).filter(|found| !has_overloads(found)) {
                return Some(*meta);
            }
            let candidates = candidates.into_iter();
            let stem = |found: &Callable<'p>| found.function.name.trim_start_matches('_').len();
            let names_it = |found: &Callable| function.name.contains(found.function.name.trim_start_matches('_'));
            return candidates.filter(names_it).max_by_key(stem);
        }
        let twin = function.name.replace(&rule.of, &rule.is);
        candidates.filter(|found| found.function.params.len() == function.params.len()).max_by_key(|found| {
            let precedes = std::ptr::eq(found.unit, callable.unit) && found.function.span.start < function.span.start;
            (found.function.name == twin, precedes.then_some(found.function.span.start))
        })
    }

    /// The same operator on other backends and, for a backward pass, the forward one.
    pub fn twins<'p>(&'p self, callable: Callable<'p>) -> Vec<Callable<'p>> {
        let stem = |callable: Callable| self.dialect().without_backend(&callable.function.name);
        let (own, name) = (stem(callable), &callable.function.name);
        let forwards = [("backward", "forward"), ("bwd", "fwd"), ("_backward", "")]
            .map(|(backward, forward)| name.replace(backward, forward));
        if callable.function.class.is_some() || own == *name && forwards.iter().all(|forward| forward == name) {
            return vec![];
        }
        let prefix = own.split('_').max_by_key(|word| word.len()).filter(|word| *word != "backward").unwrap_or("");
        let is_twin = |other: &Callable| {
            let other_name = &other.function.name;
            other_name != name
                && other_name.contains(prefix)
                && other.function.class.is_none()
                && (forwards.contains(other_name) || stem(*other) == own && own != *other_name)
        };
        self.units.iter().flat_map(|unit| unit.callables()).filter(is_twin).collect()
    }
}
