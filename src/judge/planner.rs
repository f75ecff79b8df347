//! The way from the top of one function to an unproven use: its statements, its loops, and where it can raise an error.

use super::placement::follows_pragma;
use crate::exec::{Frame, Point, Renderer, Step, Wording};
use crate::logic::{Id, Op};
use crate::rules::{Claim, extreme};
use crate::syntax::ir::Stmt;

/// A loop around the use, with its counter's range over all the loops around it.
pub struct Range {
    pub counter: Id,
    pub first: Id,
    pub end: Id,
    pub has_iterations: Id,
}

pub fn ranges(point: &mut Point) -> Vec<Range> {
    let counters = point.frames.iter().flat_map(|frame| &frame.trail).filter_map(|step| match step {
        Step::Loop(counter) => *counter,
        _ => None,
    });
    let range = |counter: Id| {
        let [first, last] = [false, true].map(|end| extreme(point.terms, point.bounds, counter, end, &mut vec![]));
        let (first, end) = (first?, point.terms.offset(last?, 1));
        Some(Range { counter, first, end, has_iterations: point.terms.lt(first, end) })
    };
    counters.collect::<Vec<_>>().into_iter().filter_map(range).collect()
}

/// A statement on the way to the use.
#[derive(Clone, Copy)]
pub struct Level<'p> {
    /// Its position in the trail.
    pub step: usize,
    pub block: &'p [Stmt],
    pub index: usize,
}

pub struct Planner<'a, 'p> {
    pub point: &'a Point<'a, 'p>,
    /// Which of the open functions gets the check.
    pub depth: usize,
    pub claim: &'a Claim<'p>,
    pub condition: Id,
    pub ranges: &'a [Range],
}

impl<'p> Planner<'_, 'p> {
    pub(super) fn frame(&self) -> &Frame<'p> {
        &self.point.frames[self.depth]
    }

    /// Names the inputs in a message.
    pub(super) fn words(&self) -> Renderer<'_, 'p> {
        self.point.renderer(self.depth).for_check(Wording::Arguments, |_, _| true)
    }

    pub(super) fn range(&self, step: &Step) -> Option<&Range> {
        self.ranges.iter().find(|range| matches!(step, Step::Loop(Some(counter)) if *counter == range.counter))
    }

    /// A loop over elements, as opposed to one over a shape or a list of arguments. Python's loops are all of the second kind.
    pub(super) fn is_hot(&self, step: &Step) -> bool {
        let terms = &*self.point.terms;
        let is_short = |range: &Range| {
            terms.operands(range.has_iterations).iter().all(|part| matches!(terms.op(*part), Op::Rank | Op::Len))
        };
        matches!(step, Step::Loop(_)) && !self.point.is_python() && !self.range(step).is_some_and(is_short)
    }

    /// Whether the check should stand outside `step`.
    pub(super) fn is_left(&self, step: &Step) -> bool {
        let is_covered = |range: &Range| !self.point.terms.contains(self.condition, range.counter);
        self.is_hot(step) || matches!(step, Step::Lambda) || self.range(step).is_some_and(is_covered)
    }

    /// Whether an error can be raised at `level`. It cannot in a parallel region, or in a lambda that may run on a device.
    pub(super) fn can_raise(&self, level: Level) -> bool {
        let (file, around) = (&self.frame().callable.unit.file, &self.frame().trail[..level.step]);
        let is_parallel = |step: &Step| matches!(step, Step::Statement(block, index) if follows_pragma(file, block[*index].span.start, "omp"));
        let is_callback = around.windows(2).any(|pair| matches!(pair, [Step::Loop(None), Step::Lambda]));
        let has_device_code =
            || ["__device__", "GPU_LAMBDA", "sycl::"].iter().any(|word| self.frame().callable.text().contains(word));
        self.point.is_python() || !(around.iter().any(is_parallel) || is_callback && has_device_code())
    }

    pub(super) fn is_in_lambda(&self, level: Level) -> bool {
        self.frame().trail[..level.step].iter().any(|step| matches!(step, Step::Lambda))
    }
}
