//! Whether users call a function directly.

use super::scope::Program;
use super::unit::Callable;
use crate::base::source::identifiers;
use crate::library::operators::Registry;
use crate::logic::Kind;

/// How sure it is that users reach a function with no other check on the way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Internal,
    /// Other files can call it, and no caller was found.
    Public,
    Entry,
}

impl Program {
    pub fn reach(&self, callable: Callable) -> Reach {
        let (function, dialect) = (callable.function, self.dialect());
        let names = &dialect.names;
        let decorated =
            function.decorators.iter().any(|decorator| names.registrars.has(decorator.split('(').next().unwrap_or("")));
        let has_prelude_rule = dialect
            .preludes
            .iter()
            .any(|rule| function.name.ends_with(&rule.of) || function.decorators.contains(&rule.of));
        let serves_entry = || {
            callable
                .unit
                .callables()
                .any(|other| other.function.class == function.class && names.entries.has(&other.function.name))
        };
        // The framework gives a kernel its context, and nothing else that a user chooses.
        let takes_values = callable.takes_views()
            || function.params.iter().any(|param| {
                param.ty.contains("Tensor") || matches!(dialect.type_of(&param.ty).kind, Kind::Integer | Kind::Unsigned)
            });
        if function
            .class
            .as_ref()
            .zip(self.registry.as_ref())
            .is_some_and(|(class, registry)| registry.is_retired(class, &callable.unit.file.text))
        {
            return Reach::Internal;
        }
        if has_prelude_rule {
            return if self.prelude(callable).is_some() { Reach::Entry } else { Reach::Internal };
        }
        if decorated
            || callable.unit.takes_one_object.contains(&function.name)
            || function.mentions.iter().any(|name| names.argument_parsers.has(name))
            || names.entries.has(&function.name) && !(function.class.is_some() && takes_values)
            || matches!(&function.params[..], [only] if identifiers(&only.ty).any(|word| names.entry_parameters.has(word)))
            || function.params.iter().any(|param| {
                param.ty.matches('*').count() + usize::from(param.ty.contains('<')) == 2
                    && identifiers(&param.ty).any(|word| names.boxes.has(word))
            })
            || callable.is_constructor() && serves_entry()
            || self.is_registered(if function.class.is_some() { &function.full_name } else { &function.name })
        {
            return Reach::Entry;
        }
        let is_special = function.on_device || function.name.starts_with("operator") || function.defined_by_macro;
        if function.private || is_special || self.lists_operators() || !dialect.public_is_entry {
            Reach::Internal
        } else {
            Reach::Public
        }
    }

    /// The operators that the library declares, if it declares any.
    pub fn declarations(&self) -> Option<&Registry> {
        self.registry.as_deref().filter(|registry| !registry.is_empty())
    }

    /// What the operators that `kernel` implements call their input at `position`.
    pub fn input_name(&self, kernel: Callable, position: i64) -> Option<&str> {
        let registry = self.registry.as_ref()?;
        let registered = Some(kernel.operators()).filter(|operators| !operators.is_empty());
        let named = || Some(registry.operators_named_for(kernel.function.class.as_ref()?.trim_end_matches("Op")));
        registry.input_name(&registered.or_else(named)?, position.try_into().ok()?)
    }

    /// Whether the library has a table of its operators. A function that is not listed there is then none.
    pub fn lists_operators(&self) -> bool {
        self.registry.as_ref().is_some_and(|registry| registry.lists_entries())
    }

    /// Whether generated code, or else its callers, make sure that a function's tensors are on one device.
    pub fn compares_devices(&self, callable: Callable) -> bool {
        let name = &callable.function.name;
        let is_exempt = self.registry.as_ref().is_some_and(|registry| registry.skips_device_check(name));
        self.lists_operators() && !self.is_registered_in_source(name) && !is_exempt && !self.is_composite(callable)
    }

    /// Whether the dispatcher runs the function for tensors on any device.
    pub fn is_composite(&self, callable: Callable) -> bool {
        self.registry.as_ref().is_some_and(|registry| registry.is_composite(&callable.function.name))
    }

    fn is_registered(&self, name: &str) -> bool {
        self.registry.as_ref().is_some_and(|registry| registry.is_entry(name)) || self.is_registered_in_source(name)
    }

    /// Whether a call or a macro makes the function an operator, as opposed to the library's table of them.
    pub fn is_registered_in_source(&self, name: &str) -> bool {
        self.units.iter().any(|unit| unit.registered.contains(name))
    }

    /// Whether Python calls the function directly, so that its tensors may lie on any device.
    pub fn is_bound(&self, callable: Callable) -> bool {
        let mut blocks = self.units.iter().flat_map(|unit| unit.callables());
        blocks.any(|block| {
            self.dialect().names.binders.has(&block.function.name) && block.mentions(&callable.function.name)
        })
    }

    /// Whether a kernel's base class calls this method, so that no walk can tell which class's version runs.
    pub fn is_override(&self, method: Callable) -> bool {
        let bases = method.function.class.as_ref().map(|class| self.lineage(class)).unwrap_or_default();
        let is_inherited = |caller: &Callable| {
            caller.function.class.as_deref().is_some_and(|class| bases.iter().skip(1).any(|base| *base == class))
        };
        let takes_context = method.function.params.iter().any(|param| self.dialect().is_context(&param.ty));
        takes_context
            && self.target().callables().filter(is_inherited).any(|caller| caller.mentions(&method.function.name))
    }
}
