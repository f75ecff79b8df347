//! The state of a walk, and the small operations on it that every other file uses.

use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{Event, Observer, Use, Watch};
use super::failure::requirement;
use super::frame::{Frame, Step};
use super::insertions::Insertions;
use super::point::Point;
use super::state::{Place, State};
use super::trace::Trace;
use crate::base::source::{Language, Span};
use crate::library::dialect::Dialect;
use crate::logic::prover::Prover;
use crate::logic::{Id, Kind, Op, Terms, Type};
use crate::program::{Callable, Program};
use crate::syntax::ir::{Expr, Lambda, Stmt};

/// Calls are followed this many levels below the function being walked.
pub(super) const MAX_CALL_DEPTH: usize = 5;

/// Past this much work (see `Terms::work`), calls are no longer followed.
const CALL_BUDGET: usize = 300_000;

/// Past this much, the walk stops and the function counts as analysed in part.
pub(super) const WALK_BUDGET: usize = 2_000_000;

/// The paths that have left a function or lambda.
#[derive(Default)]
pub(super) struct Exits<'p> {
    pub succeeded: Vec<State<'p>>,
    pub failed: bool,
    /// The function returns a boolean or a status.
    pub returns_truth: bool,
    /// What unseen code may have checked on them. It counts for the caller, and not for the paths that go on.
    pub maybe_checked: Vec<Id>,
}

/// How the path that ended last did so.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Ending {
    Failed,
    Aborted,
    Returned,
    #[default]
    Jumped,
}

/// The paths that have left the statement being walked, and are still to be joined.
#[derive(Default)]
pub(super) struct Flow<'p> {
    pub exits: Vec<Exits<'p>>,
    pub jumps: Vec<Jumps<'p>>,
    pub ending: Ending,
}

/// The paths that left an enclosing loop body or switch by a jump.
#[derive(Default)]
pub(super) struct Jumps<'p> {
    pub is_switch: bool,
    pub states: Vec<State<'p>>,
}

/// What is true of everything that a loop adds to a running total, or multiplies it by.
#[derive(Clone, Copy, Default)]
pub(super) struct Steps {
    pub are_natural: bool,
    pub are_nonzero: bool,
}

/// What is known about the symbols that the walk has made up.
#[derive(Default)]
pub(super) struct Symbols<'p> {
    /// How often each name has been used.
    counts: FxHashMap<&'p str, u32>,
    /// Each lambda, with the number of the frame that wrote it.
    pub closures: Vec<(&'p Lambda, u32)>,
    /// The least and greatest value of each counter, and of each thread's position.
    pub bounds: FxHashMap<Id, (Id, Id)>,
    pub steps: FxHashMap<Id, Steps>,
    /// The value that each argument of a `push_back` last had.
    pub appended: FxHashMap<Span, Id>,
    /// The lists of unknown numbers that have one for each axis of a tensor, with its shape.
    pub per_axis: FxHashMap<Id, Id>,
    /// The tensors whose memory was last taken as unsigned numbers, with the greatest of those if it is small.
    pub unsigned: FxHashMap<Id, Option<i64>>,
    /// Where an operator is read: the dtypes of the tensors that it makes.
    pub dtypes: FxHashMap<Id, Id>,
}

/// What surrounds the code being walked.
#[derive(Default)]
pub(super) struct Surroundings {
    /// See `Point::is_muted`.
    pub is_muted: bool,
    pub in_prelude: bool,
    /// Lambda and macro bodies that are open.
    pub expansions: usize,
    /// The dtypes that select this code.
    pub dispatched: Vec<Id>,
    /// The pointer being evaluated is dereferenced at once.
    pub reads_one_element: bool,
    /// The types of the root's parameters, where a schema tells them.
    pub parameter_types: Vec<Option<Type>>,
}

/// The state of an exact walk. The usual walk gives code the benefit of the doubt, so that it reports no false bug.
/// An exact one keeps only the facts that hold in every call that works, so that it can judge a patch.
pub(super) struct Exact<'p> {
    pub insertions: &'p Insertions,
    pub is_trying: bool,
    /// How many statements of the patch have been tried out.
    pub tried: usize,
    /// How many uses so far would only give a bad value.
    pub lazy_uses: usize,
    /// What the other uses so far need. They fail on the spot.
    pub required_at_once: Vec<Id>,
    /// What holds once a variable with this value is read.
    pub postponed: FxHashMap<(Place<'p>, Id), Id>,
}

pub(super) struct Evaluator<'a, 'p> {
    pub program: &'p Program,
    pub dialect: &'p Dialect,
    pub terms: &'a mut Terms<'p>,
    pub prover: &'a mut Prover,
    observer: Option<&'a mut dyn Observer<'p>>,
    pub state: State<'p>,
    pub frames: Vec<Frame<'p>>,
    pub flow: Flow<'p>,
    pub symbols: Symbols<'p>,
    pub around: Surroundings,
    pub trace: Trace<'p>,
    pub exact: Option<Exact<'p>>,
    /// `Terms::work` when the walk began.
    start: usize,
    /// The part of the work that the observer has done.
    observing: usize,
}

/// Syntax nests, so the evaluator recurses. It does so only through these two methods, which lets
/// each file of this module build on earlier files alone.
pub(super) trait Descend<'p> {
    fn eval(&mut self, expr: &'p Expr) -> Id;
    fn statement(&mut self, stmt: &'p Stmt);
}

impl<'a, 'p> Evaluator<'a, 'p> {
    pub(super) fn new(
        program: &'p Program,
        terms: &'a mut Terms<'p>,
        prover: &'a mut Prover,
        observer: Option<&'a mut dyn Observer<'p>>,
    ) -> Self {
        let (frames, flow, symbols, around, trace, exact) = Default::default();
        let (dialect, state, start) = (program.dialect(), State::new(), terms.work);
        Self {
            program,
            dialect,
            terms,
            prover,
            observer,
            state,
            frames,
            flow,
            symbols,
            around,
            trace,
            exact,
            start,
            observing: 0,
        }
    }

    fn point(&mut self) -> Point<'_, 'p> {
        Point {
            program: self.program,
            dialect: self.dialect,
            terms: self.terms,
            prover: self.prover,
            state: &mut self.state,
            frames: &mut self.frames,
            trace: &self.trace,
            bounds: &self.symbols.bounds,
            is_muted: self.around.is_muted,
        }
    }

    /// Code that no path reaches has no events.
    pub(super) fn emit(&mut self, event: Event<'_, 'p>) {
        if let Some(observer) = self.observer.take_if(|_| self.state.live || matches!(event, Event::End)) {
            let before = self.terms.work;
            observer.observe(&event, &mut self.point());
            self.observing += self.terms.work - before;
            self.observer = Some(observer);
        }
    }

    pub(super) fn watch(&self) -> Option<Watch<'p>> {
        self.observer.as_ref()?.watch()
    }

    pub(super) fn prefers(&self, definition: Callable<'p>) -> bool {
        self.observer.as_ref().is_some_and(|observer| observer.prefers(definition))
    }

    pub(super) fn emit_use(&mut self, operation: Use<'p>) {
        self.emit(Event::Use(operation));
        if let Some(is_new) = self.exact.as_ref().map(|exact| exact.is_trying)
            && let Some(required) = requirement(&mut self.point(), operation, is_new)
        {
            self.assume(required.formula);
            self.exact.iter_mut().for_each(|exact| match required.is_lazy {
                true => exact.lazy_uses += 1,
                false => exact.required_at_once.push(required.formula),
            });
        }
    }

    pub(super) fn open_frame(&mut self, callable: Callable<'p>, this: Option<Id>) {
        if !self.around.in_prelude {
            self.trace.walked.insert(callable.key());
        }
        let number = self.next_number("(frame)");
        self.frames.push(Frame::new(number, callable, this));
    }

    pub(super) fn declared_type(&self, expr: &Expr) -> Option<&'p str> {
        self.frame().declared_type(self.program, expr)
    }

    pub(super) fn returns_truth(&self, callable: Callable) -> bool {
        self.dialect.type_of(&callable.function.returns).kind == Kind::Truth
    }

    pub(super) fn close_frame(&mut self) {
        let number = self.frames.pop().map(|frame| frame.number);
        self.state.values.retain(|place, _| !matches!(place, Place::Variable(owner, _) if Some(*owner) == number));
    }

    pub(super) fn frame(&self) -> &Frame<'p> {
        &self.frames[self.frames.len() - 1]
    }

    pub(super) fn frame_mut(&mut self) -> &mut Frame<'p> {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    pub(super) fn work(&self) -> usize {
        self.terms.work - self.start
    }

    /// The observer's proofs do not count, or a function with many findings would hide those in its later calls.
    pub(super) fn may_follow_calls(&self) -> bool {
        self.work() - self.observing <= CALL_BUDGET
    }

    pub(super) fn is_python(&self) -> bool {
        self.dialect.language == Language::Python
    }

    /// Whether the walk reads a version of an operator, to compare it with the others.
    pub(super) fn is_reading(&self) -> bool {
        self.program.reading.is_some()
    }

    /// Runs `inner` as a branch that is taken where `test` holds.
    pub(super) fn turning<T>(&mut self, test: Id, inner: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.is_reading().then(|| self.trace.turns.enter_branch(test));
        let result = inner(self);
        mark.into_iter().for_each(|mark| self.trace.turns.leave_branch(mark));
        result
    }

    pub(super) fn variable(&self, name: &'p str) -> Place<'p> {
        Place::Variable(self.frame().number, name)
    }

    pub(super) fn declare(&mut self, name: &'p str, ty: &'p str, span: Span, value: Id) {
        self.frame_mut().declared.insert(name, (ty, span));
        self.state.store(self.terms, Place::Variable(self.frames[self.frames.len() - 1].number, name), value);
    }

    pub(super) fn next_number(&mut self, name: &'p str) -> u32 {
        let count = self.symbols.counts.entry(name).or_default();
        *count += 1;
        *count
    }

    pub(super) fn fresh(&mut self, name: &'p str, kind: Kind) -> Id {
        let number = self.next_number(name);
        self.terms.leaf(Op::Fresh(name, number, kind))
    }

    pub(super) fn opaque(&mut self) -> Id {
        self.fresh("", Kind::Other)
    }

    pub(super) fn assume(&mut self, formula: Id) {
        self.state.assume(self.terms, formula);
    }

    /// Runs `inner` muted, and without keeping what it learns.
    pub(super) fn aside<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let (was_muted, known, live) =
            (std::mem::replace(&mut self.around.is_muted, true), self.state.facts.len(), self.state.live);
        let result = inner(self);
        self.state.facts.truncate(known);
        (self.around.is_muted, self.state.live) = (was_muted, live);
        result
    }

    /// Runs `inner` with `step` on the trail.
    pub(super) fn within<T>(&mut self, step: Step<'p>, inner: impl FnOnce(&mut Self) -> T) -> T {
        let is_own = self.frame().in_macro == 0 || matches!(step, Step::Loop(_));
        if is_own {
            self.frame_mut().trail.push(step);
        }
        let result = inner(self);
        if is_own {
            self.frame_mut().trail.pop();
        }
        result
    }

    /// Notes that code which is out of sight may have checked `value`.
    pub(super) fn mark_maybe_checked(&mut self, value: Id) {
        // A bare pointer carries no size that could be checked.
        let has_sizes = |operand: &Id| !matches!(self.terms.op(*operand), Op::Data(_) | Op::Untyped);
        let operands: Vec<Id> = self.terms.operands(value).into_iter().filter(has_sizes).collect();
        // The shape stays among the marks for as long as nothing else of its tensor was given.
        for &operand in &operands {
            let owner = self.terms.owner(operand);
            if self.terms.op(operand) != Op::Shape {
                self.trace.maybe_checked.remove(&self.terms.node(Op::Shape, &[owner]));
            } else if !self.trace.maybe_checked.contains(&owner) && !operands.contains(&owner) {
                self.trace.maybe_checked.insert(operand);
            }
        }
        let owners: FxHashSet<Id> = operands.into_iter().map(|operand| self.terms.owner(operand)).collect();
        let converted = owners
            .iter()
            .filter(|owner| matches!(self.terms.op(**owner), Op::Call(_)))
            .flat_map(|call| self.terms.args(*call).to_vec());
        let shapes: Vec<Id> =
            converted.filter(|arg| self.terms.op(*arg) == Op::Shape).map(|shape| self.terms.owner(shape)).collect();
        self.trace.maybe_checked.extend(owners.into_iter().chain(shapes));
    }

    /// Marks `expr` as the place where the next use or call happens.
    pub(super) fn at(&mut self, expr: &'p Expr) {
        if self.frame().in_macro == 0 {
            self.frame_mut().site = Some(expr.span);
        }
    }
}
