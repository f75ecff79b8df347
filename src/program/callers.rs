//! Which functions of a program call which, going by the names that they mention.

use rustc_hash::FxHashSet;

use super::reach::Reach;
use super::scope::Program;
use super::unit::Callable;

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
