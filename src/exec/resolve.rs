//! Which definition a call means.

use super::evaluator::{Evaluator, MAX_CALL_DEPTH};
use crate::base::source::{Language, mentions};
use crate::logic::{Id, Kind};
use crate::program::Callable;
use crate::syntax::ir::{Expr, Param, split_path};

#[derive(Clone, Copy)]
pub struct Argument<'p> {
    pub expr: &'p Expr,
    pub value: Id,
}

impl<'p> Evaluator<'_, 'p> {
    pub(super) fn candidates(&self, path: &str) -> Vec<Callable<'p>> {
        let here = self.frame().callable;
        if self.is_python() {
            return self.program.python_functions(here, path);
        }
        let (qualifier, name) = split_path(path);
        let qualifier = here.function.unaliased(qualifier);
        let lineage = here.function.class.as_ref().map(|class| self.program.lineage(class)).unwrap_or_default();
        // Only a kernel's overrides are worth their cost: other hierarchies are large, and their values unknown.
        let overrides = |callee: &Callable, class: &'p str| {
            callee.function.params.iter().any(|param| self.dialect.is_context(&param.ty))
                && lineage.first().is_some_and(|own| self.program.lineage(class).contains(own))
        };
        let mut found = self.program.visible(here.unit, name);
        found.extend(if qualifier == "at" { self.kernels_of(name) } else { vec![] });
        found.dedup_by_key(|callee| callee.key());
        found.retain(|callee| match callee.function.class.as_deref() {
            _ if qualifier == "std" => false,
            Some(class) if callee.is_constructor() || class == qualifier => true,
            Some(class) => {
                qualifier.is_empty() && (lineage.contains(&class) || self.exact.is_none() && overrides(callee, class))
            }
            None => true,
        });
        found
    }

    /// Where an operator is read: the kernels in sight that the dispatcher would run for `operator`.
    pub(super) fn kernels_of(&self, operator: &str) -> Vec<Callable<'p>> {
        let (Some(reading), Some(registry), false) = (&self.program.reading, &self.program.registry, self.is_python())
        else {
            return vec![];
        };
        let kernels = registry.overloads(operator).iter().filter_map(|overload| overload.kernel(reading.backend));
        kernels.flat_map(|kernel| self.program.visible(self.frame().callable.unit, kernel)).collect()
    }

    /// The overload that fits best, if the walk may enter it.
    pub(super) fn choose(&mut self, candidates: Vec<Callable<'p>>, args: &[Argument]) -> Option<Callable<'p>> {
        if self.frames.len() > MAX_CALL_DEPTH || !self.may_follow_calls() {
            return None;
        }
        let mismatches = |callee: &Callable<'p>| {
            let class = |kind| match kind {
                Kind::Tensor => Some(0),
                Kind::Integer | Kind::Unsigned | Kind::Real | Kind::Truth => Some(1),
                Kind::Integers | Kind::Tensors | Kind::List => Some(2),
                Kind::Untyped | Kind::Other => None,
            };
            let clashes = |(param, arg): &(&Param, &Argument)| {
                class(self.dialect.type_of(&param.ty).kind)
                    .zip(class(self.terms.kind(arg.value)))
                    .is_some_and(|(wanted, given)| wanted != given)
            };
            self.explicit_params(*callee).iter().zip(args).filter(clashes).count()
        };
        // A declaration elsewhere may give defaults that the definition does not show.
        let fits = |callee: &Callable<'p>| {
            let params = self.explicit_params(*callee);
            accepts(params, args.len())
                || candidates.len() == 1 && !self.is_python() && !callee.function.private && args.len() < params.len()
        };
        let is_open = |callee: &Callable| self.frames.iter().any(|frame| frame.callable.is(*callee));
        let fitting = candidates.iter().copied().filter(|callee| fits(callee) && !is_open(callee));
        let first = fitting.clone().min_by_key(mismatches)?;
        let equals: Vec<Callable> = fitting.filter(|callee| mismatches(callee) == mismatches(&first)).collect();
        let variants = equals.iter().copied().filter(|callee| is_variant(*callee, first));
        let best = variants.clone().find(|callee| self.prefers(*callee)).unwrap_or(first);
        self.trace.variants.extend(variants.filter(|callee| !callee.is(best)).map(|callee| callee.key()));
        // An exact walk cannot guess, and another build, class or decorator may stand behind the same name.
        let is_guess = || {
            let header = best.text().split('(').next().unwrap_or("");
            equals.len() > 1
                || best.function.name.starts_with("operator")
                || mentions(header, "virtual")
                || self.is_python() && (best.function.class.is_some() || !best.function.decorators.is_empty())
        };
        (self.exact.is_none() || !is_guess()).then_some(best)
    }

    pub(super) fn explicit_params(&self, callee: Callable<'p>) -> &'p [Param] {
        let params = &callee.function.params;
        let has_receiver = self.is_python()
            && callee.function.class.is_some()
            && params.first().is_some_and(|first| ["self", "cls"].contains(&first.name.as_str()));
        &params[usize::from(has_receiver)..]
    }
}

/// Whether only template arguments, the build or an object's class choose between two C++ definitions. Overloads name their parameters differently.
fn is_variant(one: Callable, other: Callable) -> bool {
    let (own, theirs) = (&one.function.params, &other.function.params);
    let differences = own.iter().zip(theirs).filter(|(a, b)| a.name != b.name && a.ty != b.ty).count();
    one.unit.dialect.language == Language::Cpp && own.len() == theirs.len() && 4 * differences <= own.len()
}

fn accepts(params: &[Param], count: usize) -> bool {
    let required = params.iter().filter(|param| param.default.is_none() && !param.variadic).count();
    required <= count && count <= params.len() || params.iter().any(|param| param.variadic)
}
