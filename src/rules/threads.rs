//! What a launch asks of its kernel and of its sizes: a test of each thread's position, and the limits of the device.

use super::claim::{Basis, Claim, Goal, Watcher};
use super::index::UNTESTED_THREAD;
use super::queries::tests_of_thread;
use super::size::{BLOCK, GRID};
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Op, Terms};
use crate::program::Program;

const MAX_THREADS: i64 = 1024;
/// Only the first axis of a grid may be longer.
const MAX_BLOCKS: i64 = 65535;

/// The number of threads that the latest launch is meant for, if its grid is rounded up to whole blocks.
#[derive(Default)]
struct Threads(Option<Id>);

pub fn watcher<'p>(_: &'p Program) -> Box<dyn Watcher<'p> + 'p> {
    Box::new(Threads::default())
}

impl<'p> Watcher<'p> for Threads {
    fn claims(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
        match *event {
            Event::Use(Use::Launch { grid, .. }) => {
                self.0 = rounded_up(point.terms, axes(point.terms, grid)[0]);
                vec![]
            }
            Event::Use(Use::Element { list, index }) => {
                Vec::from_iter(self.0.and_then(|it| untested(point, it, list, index)))
            }
            _ => vec![],
        }
    }
}

fn axes(terms: &Terms, sizes: Id) -> Vec<Id> {
    let given = (terms.op(sizes) == Op::Property("dim3")).then(|| terms.args(sizes).to_vec());
    given.filter(|axes| !axes.is_empty()).unwrap_or(vec![sizes])
}

/// `n`, for `(n + 255) / 256`.
fn rounded_up(terms: &mut Terms, blocks: Id) -> Option<Id> {
    let (Op::Div, &[dividend, divisor]) = (terms.op(blocks), &terms.args(blocks)[..]) else { return None };
    let spare = terms.as_int(divisor)? - 1;
    (spare > 0 && terms.linear(dividend).constant == spare).then(|| terms.offset(dividend, -spare))
}

/// The last block has threads beyond `count`, so `blockIdx.x * blockDim.x + threadIdx.x` needs a test before it indexes.
fn untested<'p>(point: &mut Point, count: Id, list: Id, index: Id) -> Option<Claim<'p>> {
    let terms = &mut *point.terms;
    let [block, width, thread] = ["blockIdx", "blockDim", "threadIdx"].map(|name| {
        let variable = terms.leaf(Op::Const(name));
        terms.node(Op::Field("x"), &[variable])
    });
    let first = terms.mul(block, width);
    let is_position = terms.add(first, thread) == index && matches!(terms.op(list), Op::Data(_));
    let sizes = terms.operands(count);
    // An output may have been padded to whole blocks.
    let has_count = is_position && terms.is_understood(count) && {
        let own = terms.numel(list);
        own == count || terms.is_input_list(list)
    };
    let tensor = terms.owner(list);
    let claim = (has_count && tests_of_thread(point) == 0).then(|| Claim::omission(&UNTESTED_THREAD, tensor, None))?;
    Some(claim.once_for(count).unless(move |point| {
        let terms = &*point.terms;
        let is_multiple =
            |part: &Id| terms.op(*part) == Op::Mod && sizes.iter().any(|size| terms.contains(*part, *size));
        let mut tests = point.trace.conditions();
        tests.any(|test| terms.subterms(*test).iter().any(is_multiple))
    }))
}

/// A size of an input, or an argument, is by itself the length of an axis that the device limits.
pub fn limits<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Event::Use(Use::Launch { grid, block }) = *event else { return vec![] };
    let terms = &mut *point.terms;
    let in_grid = axes(terms, grid).into_iter().skip(1).map(|size| (&GRID, size, MAX_BLOCKS));
    let in_block = axes(terms, block).into_iter().map(|size| (&BLOCK, size, MAX_THREADS));
    let mut claims = vec![];
    for (hazard, size, most) in in_grid.chain(in_block) {
        let factors = terms.reachable(size, |id| terms.op(id) == Op::Mul);
        let is_free = |it: &Id| matches!(terms.op(*it), Op::Mul | Op::Dim | Op::Numel) || terms.is_user_value(*it);
        if terms.is_understood(size) && factors.iter().all(is_free) {
            let most = terms.int(most);
            let goal = Goal { open_ended: true, ..Goal::from(terms.le(size, most)) };
            claims.push(Claim { basis: Basis::Necessary, ..Claim::new(hazard, size, [goal]) });
        }
    }
    claims
}
