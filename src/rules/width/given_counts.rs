//! Traces an argument of a kernel back to the host that computes it, if it is a number of elements.

use super::launches::{neighbours_calling, position_of, supplied_through};
use super::numbers::{MAX_RELAYS, Numbers};
use super::size_limits::is_kept_small;
use crate::base::finding::Location;
use crate::program::{Callable, Program};

/// Where a host passes a count for `name`, which is a parameter of `kernel` or a field that its constructor sets.
pub fn origin_of(program: &Program, kernel: Callable, name: &str) -> Option<Location> {
    let (callee, position) = supplied_through(kernel, name)?;
    count_given(program, callee, position, MAX_RELAYS)
}

/// Where a host in the same file passes a count for the parameter at `position`, by itself or through `relays` others.
fn count_given(program: &Program, callee: Callable, position: usize, relays: usize) -> Option<Location> {
    let unit = callee.unit;
    let given_by = |caller: Callable| {
        let numbers = Numbers::of(program, caller);
        let own = numbers.sites.iter().filter(|site| site.leads_to(callee) && site.starts_kernel(program, caller));
        own.map(|site| (&site.args[position], site.span)).find_map(|(given, site)| {
            let relayed = position_of(caller, given.as_name().unwrap_or_default())
                .filter(|at| relays > 0 && unit.dialect.is_wide(&caller.function.params[*at].ty));
            let origin = match relayed {
                Some(at) => count_given(program, caller, at, relays - 1),
                None => numbers.number(given).is_count().then(|| Location::new(&unit.file, given.span)),
            };
            origin.filter(|_| !is_kept_small(program, caller, site))
        })
    };
    neighbours_calling(callee).filter(|it| !it.function.on_device).find_map(given_by)
}
