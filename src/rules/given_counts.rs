//! Traces an argument of a kernel back to the host that computes it, if it is a number of elements.

use super::host_counts::Host;
use super::size_limits::is_kept_small;
use crate::base::finding::Location;
use crate::base::source::mentions;
use crate::program::{Callable, Program};
use crate::syntax::ir::{ExprKind, walk_exprs};

/// How many functions may pass a count on between the one that computes it and a kernel.
const MAX_RELAYS: usize = 2;

/// Where a host passes a count for `name`, which is a parameter of `kernel` or a field that its constructor sets.
pub fn origin_of(program: &Program, kernel: Callable, name: &str) -> Option<Location> {
    let mut constructors = kernel.unit.named(kernel.function.class.as_deref().unwrap_or_default());
    let keeps_it = |it| kept_parameters(it).into_iter().find(|(field, _)| *field == name).map(|(_, at)| (it, at));
    let (callee, at) = position_of(kernel, name).map(|at| (kernel, at)).or_else(|| constructors.find_map(keeps_it))?;
    count_given(program, callee, at, MAX_RELAYS)
}

/// The fields that a constructor sets, each with the position of the parameter that it keeps.
pub fn kept_parameters(constructor: Callable<'_>) -> Vec<(&str, usize)> {
    let (function, mut kept) = (constructor.function, vec![]);
    walk_exprs(if constructor.is_constructor() { &function.body } else { &[] }, &mut |expr| {
        if let ExprKind::Assign { target, op: None, value } = &expr.kind
            && let ExprKind::Member { name, .. } = &target.kind
        {
            kept.extend(position_of(constructor, value.as_name().unwrap_or_default()).map(|at| (name.as_str(), at)));
        }
    });
    kept
}

fn position_of(callable: Callable, parameter: &str) -> Option<usize> {
    callable.function.params.iter().position(|param| param.name == parameter)
}

/// Where a host in the same file passes a count for the parameter at `position`, by itself or through `relays` others.
fn count_given(program: &Program, callee: Callable, position: usize, relays: usize) -> Option<Location> {
    let (unit, function) = (callee.unit, callee.function);
    let given_by = |caller: Callable| {
        let host = Host::of(program, caller);
        let own = host.starts().filter(|(name, args, _)| *name == function.name && args.len() == function.params.len());
        own.map(|(_, args, site)| (&args[position], site)).find_map(|(given, site)| {
            let relayed = position_of(caller, given.as_name().unwrap_or_default())
                .filter(|at| relays > 0 && unit.dialect.is_wide(&caller.function.params[*at].ty));
            let origin = match relayed {
                Some(at) => count_given(program, caller, at, relays - 1),
                None => host.is_count(given).then(|| Location::new(&unit.file, given.span)),
            };
            origin.filter(|_| !is_kept_small(program, caller, site))
        })
    };
    let is_caller = |it: &Callable| !it.function.on_device && !it.is(callee) && mentions(it.text(), &function.name);
    unit.callables().filter(is_caller).find_map(given_by)
}
