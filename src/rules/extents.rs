//! For `mismatched-sizes`: an input's memory is reached over a size that nothing ties to that input.

use rustc_hash::FxHashSet;

use super::bounds::Access;
use super::claim::{Basis, Claim, Goal, Watcher};
use super::growth::factors;
use super::mismatch::UNTIED;
use crate::exec::{Event, Point, Use};
use crate::logic::{Address, Id, Kind, Op, Role, Terms};
use crate::program::Program;

/// A size may exceed the number of elements by this factor, as a count of bytes or of packed bits does.
const SLACK: i64 = 256;

/// The pairs of a tensor and a size that have been claimed.
#[derive(Default)]
struct Extents(FxHashSet<(Id, Id)>);

pub fn watcher<'p>(_: &'p Program) -> Box<dyn Watcher<'p> + 'p> {
    Box::new(Extents::default())
}

impl<'p> Watcher<'p> for Extents {
    fn claims(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
        if point.is_python() || !point.is_under_review() {
            return vec![];
        }
        let addresses = match *event {
            Event::Use(Use::Element { list, index }) if Access::of(point, list, index).is_none() => {
                let terms = &mut *point.terms;
                // One axis of an accessor.
                let is_axis = terms.op(list) == Op::Sized(0) && terms.op(terms.arg(list, 0)) == Op::Dim;
                let list = if is_axis { terms.node(Op::Untyped, &[terms.arg(terms.arg(list, 0), 0)]) } else { list };
                terms.moved(list, index)
            }
            Event::Use(Use::Span { pointer, count }) => point.terms.moved(pointer, count),
            Event::Use(Use::Dereference { value, .. }) => point.terms.addresses(value),
            Event::Escape { arguments, .. } => arguments.iter().flat_map(|it| point.terms.addresses(it.1)).collect(),
            _ => return vec![],
        };
        addresses.into_iter().flat_map(|address| self.reached(point, address)).collect()
    }
}

impl Extents {
    fn reached<'p>(&mut self, point: &mut Point<'_, 'p>, address: Address) -> Vec<Claim<'p>> {
        let mut claims = vec![];
        let count = point.terms.numel(address.memory);
        for (mut premises, count) in point.terms.choices(count) {
            let terms = &mut *point.terms;
            if terms.op(count) != Op::Numel
                || !terms.is_input_list(terms.arg(count, 0))
                || terms.kind(terms.arg(count, 0)) != Kind::Tensor
            {
                continue;
            }
            let tensor = terms.arg(count, 0);
            // A new tensor may have an input's shape.
            let owner = terms.owner(address.memory);
            let subject = if matches!(terms.op(owner), Op::Tensor(_)) { owner } else { tensor };
            premises.extend(address.premises.iter().copied().chain([terms.at_least(count, 1)]));
            for factor in factors(terms, &point.state.facts, point.bounds, address.offset) {
                let size = factor.size;
                let is_own = terms.subterms(size).iter().any(|part| terms.is_size_of(*part, tensor));
                // A kernel gives its output the sizes that it needs.
                let is_of_output =
                    terms.inputs(size).iter().any(|it| matches!(terms.op(*it), Op::Input(Role::Output, _)));
                if is_own || is_of_output || !self.0.insert((tensor, size)) {
                    continue;
                }
                if point.state.facts.iter().any(|fact| compares(terms, *fact, tensor, size)) {
                    continue;
                }
                let (slack, wanted) = (terms.int(SLACK), terms.le(size, count));
                let most = terms.mul(slack, count);
                let is_limited = terms.le(size, most);
                let needed = terms.implies(&[&premises[..], &factor.premises].concat(), is_limited);
                let goal = Goal { needed, about: Some(count), ..Goal::from(wanted) };
                let claim =
                    Claim { basis: Basis::Necessary, counterpart: Some(size), ..Claim::new(&UNTIED, subject, [goal]) };
                claims.push(claim.unless(move |point| {
                    let trace = point.trace;
                    let is_compared = trace.guards.iter().any(|it| compares(point.terms, it.formula, tensor, size));
                    // Code that is out of sight can compare the two only if it gets both.
                    let is_handed_on =
                        |input: &Id| trace.may_refuse_shape(*input) || point.terms.kind(*input) != Kind::Tensor;
                    let are_handed_on = is_handed_on(&tensor) && point.terms.inputs(size).iter().any(is_handed_on);
                    is_compared || are_handed_on || trace.resized.values().any(|old| *old == tensor)
                }));
            }
        }
        claims
    }
}

/// Whether a comparison in `formula` has a size of `tensor` and a part of `size`. The prover may be unable to use it.
fn compares(terms: &Terms, formula: Id, tensor: Id, size: Id) -> bool {
    let parts: Vec<Id> = terms.operands(size).into_iter().filter(|part| terms.op(*part) != Op::Rank).collect();
    let is_whole = |id: Id| matches!(terms.op(id), Op::Numel | Op::Shape);
    let is_any_axis =
        |id: Id| terms.subterms(id).iter().any(|it| matches!(terms.op(*it), Op::Counter(..) | Op::Property(_)));
    let stands_for = |found: Id, part: Id| match terms.op(part) {
        _ if found == part => true,
        Op::Dim | Op::Numel if terms.is_size_of(found, terms.arg(part, 0)) => {
            is_whole(found) || is_whole(part) || !terms.is_understood(found) || is_any_axis(found) || is_any_axis(part)
        }
        _ => false,
    };
    terms.literals(formula).into_iter().any(|comparison| {
        let found = terms.reachable(comparison, |id| !matches!(terms.op(id), Op::Shape | Op::Numel));
        found.iter().any(|it| terms.is_size_of(*it, tensor))
            && found.iter().any(|it| parts.iter().any(|part| stands_for(*it, *part)))
    })
}
