//! Walks a function and the helpers that it calls, collecting facts and testing each use.

mod assignment;
mod calls;
mod contracts;
mod discharge;
mod doubt;
mod expressions;
mod late;
mod loops;
mod omissions;
mod operators;
mod pending;
mod placement;
mod resolve;
mod siblings;
mod spelling;
mod state;
mod statements;
mod tensors;
mod totals;
mod trace;
mod views;

use rustc_hash::{FxHashMap, FxHashSet};
use state::{Place, State};
pub use trace::*;

use super::program::{Callable, Program, Reach};
use super::prover::Prover;
use super::term::{Id, Op, Role, Terms};
use crate::base::finding::Location;
use crate::base::source::{Language, Span};
use crate::library::dialect::{Dialect, Kind};
use crate::syntax::ir::{Expr, ExprKind, Lambda, Param, Stmt};

/// Calls are followed this many levels below the function being walked.
const MAX_CALL_DEPTH: usize = 5;
/// Past this much work (see `Terms::work`), calls are no longer followed.
const CALL_BUDGET: usize = 300_000;
/// Past this much, the walk stops and the function counts as analysed in part.
const WALK_BUDGET: usize = 2_000_000;

/// One level of the way from a function's top to the statement being walked.
#[derive(Clone, Copy)]
enum Step<'p> {
    Statement(&'p [Stmt], usize),
    /// Inside a branch on this test.
    Given(&'p Expr, bool),
    /// Inside a loop, with its counter if the loop's range is understood.
    Loop(Option<Id>),
    /// Inside one case of a switch.
    Case,
    Lambda,
}

struct Frame<'p> {
    number: u32,
    callable: Callable<'p>,
    this: Option<Id>,
    trail: Vec<Step<'p>>,
    /// The call or use being evaluated.
    site: Option<&'p Expr>,
    /// How many macro bodies deep the walk is. Their text is not the function's own.
    in_macro: usize,
    declared: FxHashMap<&'p str, (&'p str, Span)>,
    /// How the function has spelled each value, and each object whose member it took.
    spelled: FxHashMap<Id, &'p Expr>,
    receivers: FxHashMap<Id, (&'p Expr, bool)>,
    reliances: Vec<late::Reliance<'p>>,
}

/// The paths that have left a function or lambda.
#[derive(Default)]
struct Exits<'p> {
    succeeded: Vec<State<'p>>,
    failed: bool,
    /// The function returns a boolean or a status.
    returns_truth: bool,
    /// What unseen code may have checked on them. It counts for the caller, and not for the paths that go on.
    vouched: Vec<Id>,
}

/// How the path that ended last did so.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Failed,
    Aborted,
    Returned,
    Jumped,
}

pub struct Walker<'a, 'p> {
    program: &'p Program,
    dialect: &'static Dialect,
    terms: &'a mut Terms<'p>,
    prover: &'a mut Prover,
    state: State<'p>,
    frames: Vec<Frame<'p>>,
    exits: Vec<Exits<'p>>,
    /// The paths that left each enclosing loop body or switch by a jump.
    jumps: Vec<Vec<State<'p>>>,
    ending: Ending,
    closures: Vec<(&'p Lambda, u32)>,
    /// The least and greatest value of each counter.
    bounds: FxHashMap<Id, (Id, Id)>,
    fresh_names: FxHashMap<&'p str, u32>,
    /// The tensors whose dtype selects the code being walked.
    dispatched: Vec<Id>,
    /// The first input that each index has read.
    indexed: FxHashMap<Id, Id>,
    pending: Vec<pending::Pending>,
    /// The dtype that each new tensor was given by name.
    allocated_as: FxHashMap<Id, Id>,
    /// What holds of every step of each running total.
    steps: FxHashMap<Id, totals::Steps>,
    /// The kernel's context was passed to code that is out of sight.
    context_escaped: bool,
    /// The pointer being evaluated is dereferenced at once.
    reads_one_element: bool,
    frames_opened: u32,
    /// `Terms::work` when the walk began.
    start: usize,
    /// Lambda and macro bodies open at once.
    expansions: usize,
    /// Uses are not tested, as in a prelude, which has a walk of its own.
    muted: bool,
    in_prelude: bool,
    /// How users reach the walked function, or `None` where only its guards are wanted.
    reach: Option<Reach>,
    trace: Trace<'p>,
}

/// Tests every use that `root` leads to.
pub fn uses_of<'p>(program: &'p Program, root: Callable<'p>, reach: Reach) -> Trace<'p> {
    walk(program, root, Some(reach), &mut Terms::default(), &mut Prover::default())
}

/// Collects only what `root` enforces. Two walks that share `terms` can be compared.
pub fn guards_of<'p>(
    program: &'p Program,
    root: Callable<'p>,
    terms: &mut Terms<'p>,
    prover: &mut Prover,
) -> Trace<'p> {
    walk(program, root, None, terms, prover)
}

pub(super) fn walk<'p>(
    program: &'p Program,
    root: Callable<'p>,
    reach: Option<Reach>,
    terms: &mut Terms<'p>,
    prover: &mut Prover,
) -> Trace<'p> {
    let mut walker = Walker {
        program,
        dialect: program.dialect(),
        start: terms.work,
        terms,
        prover,
        state: State::new(),
        frames: vec![],
        exits: vec![],
        jumps: vec![],
        ending: Ending::Jumped,
        closures: vec![],
        bounds: FxHashMap::default(),
        fresh_names: FxHashMap::default(),
        dispatched: vec![],
        indexed: FxHashMap::default(),
        pending: vec![],
        allocated_as: FxHashMap::default(),
        steps: FxHashMap::default(),
        context_escaped: false,
        reads_one_element: false,
        frames_opened: 0,
        expansions: 0,
        muted: true,
        in_prelude: true,
        reach,
        trace: Trace::default(),
    };
    let this = root.function.class.as_ref().map(|_| walker.fresh("this", Kind::Other));
    if let Some(prelude) = program.prelude(root) {
        // A constructor's arguments come from other code, not from the user.
        walker.walk_from_top(prelude, this, !prelude.is_constructor());
        walker.state.live = true;
    }
    (walker.muted, walker.in_prelude) = (false, false);
    walker.walk_from_top(root, this, !(root.is_constructor() && program.reach(root) == Reach::Entry));
    walker.settle_pending();
    walker.trace.exhausted = walker.work() > WALK_BUDGET;
    walker.trace
}

impl<'p> Walker<'_, 'p> {
    fn walk_from_top(&mut self, callable: Callable<'p>, this: Option<Id>, from_user: bool) {
        self.open_frame(callable, this);
        let mut parameters = vec![];
        for (position, param) in callable.function.params.iter().enumerate() {
            let is_output = param.ty.contains("Tensor*") && !param.ty.starts_with("const");
            let is_input = from_user && !is_output && !param.variadic && !self.dialect.names.trusted.has(&param.name);
            let value = match this {
                Some(this) if self.is_python() && param.name == "self" => this,
                _ if let Some(value) = self.checked_by_prelude(callable, position) => value,
                _ if is_input => self.parameter(param, callable),
                _ => self.fresh(&param.name, self.dialect.type_of(&param.ty).kind),
            };
            self.declare(&param.name, &param.ty, param.span, value);
            parameters.push(value);
        }
        self.trace.parameters = parameters.clone();
        let first_guard = self.trace.guards.len();
        self.body(&callable.function.body, self.returns_truth(callable));
        self.odd_one_out(&parameters, first_guard);
        let result = self
            .state
            .values
            .remove(&Place::Result)
            .filter(|result| self.returns_truth(callable) && self.terms.is_formula(*result));
        result.into_iter().for_each(|result| self.state.assume(self.terms, result));
        self.trace.variables = self.frame().declared.keys().copied().collect();
        self.trace.exit_facts = self.state.live.then(|| self.state.facts.clone());
        self.close_frame();
    }

    /// A structured kernel receives what its meta function saw, perhaps under other names, and then
    /// values that the meta function made.
    fn checked_by_prelude(&mut self, callable: Callable<'p>, position: usize) -> Option<Id> {
        let prelude =
            self.program.prelude(callable).filter(|_| callable.function.defined_by_macro && !self.in_prelude)?;
        let (own, theirs) = (&callable.function.params, &prelude.function.params);
        let (param, kind) = (&own[position], self.dialect.type_of(&own[position].ty).kind);
        let is_renamed = |other: &Param| kind == Kind::Tensor && own.iter().all(|param| param.name != other.name);
        let twin = theirs
            .iter()
            .position(|other| other.name == param.name)
            .or(theirs.get(position).filter(|other| is_renamed(other)).map(|_| position));
        let is_recomputed = prelude.function.decorators[0].contains("PRECOMPUTE") && kind != Kind::Tensor;
        let value = twin.filter(|_| !is_recomputed).and_then(|twin| self.trace.parameters.get(twin).copied());
        Some(value.unwrap_or_else(|| self.fresh(&param.name, kind)))
    }

    fn parameter(&mut self, param: &'p Param, callable: Callable<'p>) -> Id {
        let mut ty = self.dialect.type_of(&param.ty);
        if self.is_python() && param.ty.is_empty() && self.dialect.names.extents.has(&param.name) {
            ty.kind = Kind::Integers;
        }
        ty.optional |= matches!(param.default, Some(Expr { kind: ExprKind::Null, .. }));
        let name = self.terms.leaf(Op::Text(&param.name));
        let input = self.terms.node(Op::Input(Role::Parameter, ty), &[name]);
        self.trace.origins.entry(input).or_insert_with(|| Location::new(&callable.unit.file, param.span));
        let len = self.terms.len(input);
        if let Some(count) = param.ty.split_once("array<").and_then(|(_, rest)| rest.rsplit_once(',')) {
            let count = count.1.trim_matches(|c: char| !c.is_alphanumeric()).parse();
            let fixed = match count {
                Ok(count) => self.terms.equals_int(len, count),
                Err(_) => self.terms.boolean(true),
            };
            self.assume(fixed);
            self.trace.vouched.insert(input);
        }
        // The dispatcher picks a kernel by its tensors, so it never calls one with none.
        let holds_tensors =
            |other: &&Param| matches!(self.dialect.type_of(&other.ty).kind, Kind::Tensor | Kind::Tensors);
        if ty.kind == Kind::Tensors
            && !self.is_python()
            && callable.function.params.iter().filter(holds_tensors).count() == 1
        {
            let filled = self.terms.at_least(len, 1);
            self.assume(filled);
        }
        input
    }

    fn returns_truth(&self, callable: Callable) -> bool {
        self.dialect.type_of(&callable.function.returns).kind == Kind::Truth
    }

    fn open_frame(&mut self, callable: Callable<'p>, this: Option<Id>) {
        self.frames_opened += 1;
        if !self.in_prelude {
            self.trace.walked.insert(callable.key());
        }
        self.frames.push(Frame {
            number: self.frames_opened,
            callable,
            this,
            trail: vec![],
            site: None,
            in_macro: 0,
            declared: FxHashMap::default(),
            spelled: FxHashMap::default(),
            receivers: FxHashMap::default(),
            reliances: vec![],
        });
    }

    fn close_frame(&mut self) {
        let number = self.frames.pop().map(|frame| frame.number);
        self.state.values.retain(|place, _| !matches!(place, Place::Variable(owner, _) if Some(*owner) == number));
    }

    fn frame(&self) -> &Frame<'p> {
        &self.frames[self.frames.len() - 1]
    }

    fn frame_mut(&mut self) -> &mut Frame<'p> {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    fn work(&self) -> usize {
        self.terms.work - self.start
    }

    fn is_python(&self) -> bool {
        self.dialect.language == Language::Python
    }

    fn variable(&self, name: &'p str) -> Place<'p> {
        Place::Variable(self.frame().number, name)
    }

    fn declare(&mut self, name: &'p str, ty: &'p str, span: Span, value: Id) {
        self.frame_mut().declared.insert(name, (ty, span));
        self.state.store(self.terms, Place::Variable(self.frames[self.frames.len() - 1].number, name), value);
    }

    fn next_number(&mut self, name: &'p str) -> u32 {
        let count = self.fresh_names.entry(name).or_default();
        *count += 1;
        *count
    }

    fn fresh(&mut self, name: &'p str, kind: Kind) -> Id {
        let number = self.next_number(name);
        self.terms.leaf(Op::Fresh(name, number, kind))
    }

    fn opaque(&mut self) -> Id {
        self.fresh("", Kind::Other)
    }

    fn assume(&mut self, formula: Id) {
        self.state.assume(self.terms, formula);
    }

    /// Runs `inner` without testing its uses, and without keeping what it learns.
    fn aside<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let (was_muted, known, live) =
            (std::mem::replace(&mut self.muted, true), self.state.facts.len(), self.state.live);
        let result = inner(self);
        self.state.facts.truncate(known);
        (self.muted, self.state.live) = (was_muted, live);
        result
    }

    /// Runs `inner` with `step` on the trail.
    fn within<T>(&mut self, step: Step<'p>, inner: impl FnOnce(&mut Self) -> T) -> T {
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
    fn vouch_for(&mut self, value: Id) {
        // A bare pointer carries no size that could be checked.
        let has_sizes = |operand: &Id| !matches!(self.terms.op(*operand), Op::Data(_) | Op::Untyped);
        let owners: FxHashSet<Id> =
            self.terms.operands(value).into_iter().filter(has_sizes).map(|operand| self.terms.owner(operand)).collect();
        let converted = owners
            .iter()
            .filter(|owner| matches!(self.terms.op(**owner), Op::Call(_)))
            .flat_map(|call| self.terms.args(*call).to_vec());
        let shapes: Vec<Id> =
            converted.filter(|arg| self.terms.op(*arg) == Op::Shape).map(|shape| self.terms.owner(shape)).collect();
        self.trace.vouched.extend(owners.into_iter().chain(shapes));
    }
}
