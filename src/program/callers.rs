//! Which functions of a program call which, going by the names that they mention.

use rustc_hash::{FxHashMap, FxHashSet};

use super::reach::Reach;
use super::scope::Program;
use super::unit::Callable;
use crate::base::source::{Language, identifiers};
use crate::syntax::ir::{Expr, walk_exprs};

/// How many levels of callers are looked for above a function.
const CALLER_LEVELS: usize = 5;

/// Whether `caller` names `callee` in a way that can resolve to it.
pub fn calls(program: &Program, caller: Callable, callee: Callable) -> bool {
    program.call_names(callee.function).into_iter().any(|name| caller.mentions(name))
        && !program.dialect().names.registrars.has(&caller.function.name)
}

/// `functions`, and those that reach them by calls.
pub fn with_callers<'p>(program: &'p Program, functions: &[Callable<'p>]) -> Vec<Callable<'p>> {
    let mut found = functions.to_vec();
    let mut known: FxHashSet<usize> = found.iter().map(|callable| callable.key()).collect();
    let mut level = 0..found.len();
    for _ in 0..CALLER_LEVELS {
        // An entry is walked as users call it, so its own callers add nothing.
        let callees = found[level].iter().filter(|callee| program.reach(**callee) != Reach::Entry);
        let (mut local, mut shared) = (FxHashSet::default(), FxHashSet::default());
        for callee in callees {
            let names = program.call_names(callee.function);
            let is_shared = !callee.function.private || names.len() > 1 || callee.unit.file.path.ends_with('h');
            if is_shared {
                shared.extend(names)
            } else {
                local.extend(names.into_iter().map(|name| (callee.unit.file.path.as_str(), name)))
            }
        }
        let is_caller = |caller: &Callable| {
            caller.function.mentions.iter().any(|name| {
                shared.contains(name.as_str()) || local.contains(&(caller.unit.file.path.as_str(), name.as_str()))
            })
        };
        let start = found.len();
        found.extend(
            program
                .units
                .iter()
                .flat_map(|unit| unit.callables())
                .filter(|caller| is_caller(caller) && known.insert(caller.key())),
        );
        level = start..found.len();
    }
    found
}

/// The keys of those of `candidates` from which a walk may get to one of `functions`.
/// A name such as `shape` or `Run` has many callers, and most of them mean something else by it.
pub fn leading_to<'p>(
    program: &'p Program,
    functions: &[Callable<'p>],
    candidates: &[Callable<'p>],
) -> FxHashSet<usize> {
    let mut known: FxHashSet<usize> = functions.iter().map(|callable| callable.key()).collect();
    let mut level = functions.to_vec();
    for _ in 0..CALLER_LEVELS {
        let mut named: FxHashMap<&str, Vec<Callable>> = FxHashMap::default();
        for callee in level {
            program
                .call_names(callee.function)
                .into_iter()
                .for_each(|name| named.entry(name).or_default().push(callee));
        }
        let leads_on = |caller: &Callable<'p>| {
            let mut callees = caller.function.mentions.iter().filter_map(|name| named.get(name.as_str())).flatten();
            !known.contains(&caller.key()) && callees.any(|callee| may_resolve(program, *caller, *callee))
        };
        level = candidates.iter().copied().filter(leads_on).collect();
        known.extend(level.iter().map(|callable| callable.key()));
    }
    known
}

/// Whether the evaluator may take a call in `caller`, which mentions the name, to mean `callee`.
fn may_resolve<'p>(program: &'p Program, caller: Callable<'p>, callee: Callable<'p>) -> bool {
    if let Some(class) = &callee.function.class {
        let inherits = |name: &str| program.lineage(name).contains(&class.as_str());
        let own = caller.function.class.as_deref().map(|own| program.lineage(own)).unwrap_or_default();
        if own.contains(&class.as_str()) {
            return true;
        }
        let fields = own.iter().filter_map(|name| program.class(name)).flat_map(|own| &own.fields);
        let words = fields.map(|(_, ty)| ty.as_str()).chain([caller.text()]).flat_map(identifiers);
        return words.collect::<FxHashSet<_>>().into_iter().any(inherits);
    }
    let mut is_called = program.dialect().language != Language::Python;
    walk_exprs(if is_called { &[] } else { &caller.function.body }, &mut |expr| {
        let call = expr.as_call().filter(|call| call.name() == callee.function.name);
        let Some(path) = call.and_then(|call| call.callee.dotted()) else { return };
        let path = program.constant(caller.unit, &path).and_then(Expr::dotted).unwrap_or(path);
        is_called |= program.python_functions(caller, &path).iter().any(|found| found.is(callee));
    });
    is_called
}
