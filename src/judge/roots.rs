//! The functions from which walks begin, so that each function is seen as its callers run it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::source::Language;
use crate::program::{Callable, Program, Reach, leading_to, with_callers};

#[derive(Clone, Copy)]
pub struct Root<'p> {
    pub callable: Callable<'p>,
    pub reach: Reach,
    /// Users call it directly, whatever else does.
    pub is_exposed: bool,
    /// Users do not call it, and no function of the program does, so callers in other files may check its arguments.
    pub lacks_callers: bool,
}

/// Whether the constructor of the method's class reads anything from the library.
fn has_attributes(program: &Program, method: Callable) -> bool {
    let mentions = program.prelude(method).map_or(&[][..], |constructor| &constructor.function.mentions);
    mentions.iter().any(|name| program.dialect().methods.names(name))
}

/// Calls `walk` for each root that leads to `focused`. It returns the keys of the functions that it entered.
pub fn for_each_root<'p>(
    program: &'p Program,
    focused: &[Callable<'p>],
    mut walk: impl FnMut(Root<'p>) -> FxHashSet<usize>,
) {
    let relevant = with_callers(program, focused);
    let mut callers: FxHashMap<&str, Vec<Callable>> = FxHashMap::default();
    for caller in relevant.iter().filter(|caller| !program.dialect().names.registrars.has(&caller.function.name)) {
        caller.function.mentions.iter().for_each(|name| callers.entry(name).or_default().push(*caller));
    }
    let is_called = |callable: Callable| {
        let names = program.call_names(callable.function);
        names.into_iter().filter_map(|name| callers.get(name)).flatten().any(|caller| !caller.is(callable))
    };
    // Entries go first, and a function that nothing walked into is then walked on its own.
    let leading = leading_to(program, focused, &relevant);
    let mut order: Vec<(Callable, Reach, bool)> = relevant
        .iter()
        .filter(|callable| leading.contains(&callable.key()))
        .map(|callable| (*callable, program.reach(*callable), is_called(*callable)))
        .collect();
    order.sort_by_key(|(_, reach, is_called)| (*reach != Reach::Entry, *is_called));
    let mut walked = FxHashSet::default();
    for (callable, reach, is_called) in order {
        // Python has no private linkage: users call what other functions call too.
        let is_exposed = reach == Reach::Entry
            || reach == Reach::Public
                && program.dialect().language == Language::Python
                && focused.iter().any(|own| own.is(callable));
        // Only a walk of its own gives an override the attributes that its constructor reads.
        let is_given_tensors = callable.function.params.iter().any(|param| param.ty.starts_with("const Tensor"));
        let is_covered = || {
            walked.contains(&callable.key())
                && (is_given_tensors || !has_attributes(program, callable) || !program.is_override(callable))
        };
        if !is_exposed && is_covered() || program.cancel.is_cancelled() {
            continue;
        }
        let reach = match reach {
            _ if is_exposed => reach,
            _ if program.is_override(callable) => {
                if is_given_tensors {
                    Reach::Public
                } else {
                    Reach::Entry
                }
            }
            _ if is_called => Reach::Internal,
            _ => reach,
        };
        let is_helper = reach != Reach::Entry && !is_exposed;
        walked.extend(walk(Root { callable, reach, is_exposed: !is_helper, lacks_callers: is_helper && !is_called }));
    }
}
