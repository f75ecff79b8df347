//! Decides which clauses of a contract a Python version of the operator enforces.

use super::aspects::{Aspects, aspects, is_tensor};
use super::import::import;
use crate::base::finding::Location;
use crate::exec::{Event, GuardKind, Observer, Point, Use, walk_with_types};
use crate::library::dtypes::OTHER;
use crate::library::operators::contract::{Certainty, Clause, OperatorContract, Term, Topic};
use crate::logic::solver::Answer;
use crate::logic::{Id, Kind, Op, Terms};
use crate::program::{Callable, Program};
use crate::syntax::ir::BinaryOp;

#[derive(Clone)]
pub enum Standing {
    /// By a check, or else by a step that fails without the clause.
    Enforced(Option<Location>),
    /// On every path, it falls back to the eager kernel, or has a check of the same things that is not understood.
    Credited(Option<Location>),
    Unknown,
    /// `unless` is a call that gets all that the clause is about, if every path has one. It may refuse them.
    Open {
        unless: Option<Location>,
    },
}

/// Code that may enforce a clause, although that cannot be proven.
struct Credit {
    /// A fact of the paths that have such code.
    mark: Id,
    first: Option<Location>,
    is_on_all_paths: bool,
}

#[derive(Clone, Copy)]
enum By {
    Fallback,
    Check,
    Call,
}

/// One clause, in the terms of the walk.
struct Held<'p> {
    clause: &'p Clause,
    premises: Vec<Id>,
    requirement: Id,
    aspects: Aspects,
    strong: Credit,
    weak: Credit,
    checked_at: Option<Location>,
}

struct Holder<'p> {
    contract: &'p OperatorContract,
    /// The parameter of each argument.
    positions: Vec<Option<usize>>,
    /// `None` for a clause about an argument that the function does not name.
    held: Vec<Option<Held<'p>>>,
    standings: Vec<Standing>,
}

/// The parameter of `callable` that receives each argument of the schema.
pub fn parameter_positions(contract: &OperatorContract, callable: Callable) -> Vec<Option<usize>> {
    let params = &callable.function.params;
    let position =
        |(at, argument): (usize, &crate::library::operators::schema::Argument)| match argument.is_keyword_only {
            true => params.iter().position(|param| param.name == argument.name && !param.variadic),
            false => params.get(..=at).filter(|earlier| earlier.iter().all(|param| !param.variadic)).map(|_| at),
        };
    contract.arguments.iter().enumerate().map(position).collect()
}

/// One for each clause. `program` must be read in the dialect of compiled code.
pub fn standings(program: &Program, callable: Callable, contract: &OperatorContract) -> Vec<Standing> {
    let positions = parameter_positions(contract, callable);
    let argument =
        |param| positions.iter().position(|it| *it == Some(param)).map(|at| contract.arguments[at].value_type());
    let types: Vec<_> = (0..callable.function.params.len()).map(argument).collect();
    let unknown = vec![Standing::Unknown; contract.clauses.len()];
    let mut holder = Holder { contract, positions, held: vec![], standings: unknown.clone() };
    let trace = walk_with_types(program, callable, &types, &mut Terms::default(), &mut holder);
    if trace.exhausted || callable.function.first_error.is_some() { unknown } else { holder.standings }
}

impl<'p> Observer<'p> for Holder<'p> {
    fn observe(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) {
        if self.held.is_empty() {
            self.begin(point);
        }
        match *event {
            Event::Escape { call, receiver, arguments } => {
                let values: Vec<Id> = receiver.into_iter().chain(arguments.iter().map(|it| it.1)).collect();
                self.called(point, &call.callee.dotted().unwrap_or_else(|| call.name().to_owned()), &values);
            }
            Event::Use(Use::Element { list, index }) => self.indexed(point, list, index),
            Event::Use(Use::Division { op: BinaryOp::Div | BinaryOp::Mod, dividend, divisor, .. })
                if ![dividend, divisor].iter().any(|it| is_tensor(&aspects(point.terms, *it))) =>
            {
                let nonzero = point.terms.nonzero(divisor);
                point.state.assume(point.terms, nonzero);
            }
            Event::Use(Use::Dereference { value, .. }) if matches!(point.terms.op(value), Op::Input(..)) => {
                let given = point.terms.present(value);
                point.state.assume(point.terms, given);
            }
            Event::Check(at) if point.trace.guards[at].kind != GuardKind::Leaves => self.checked(point, at),
            Event::Return if point.frames.len() == 1 => self.conclude(point),
            _ => {}
        }
    }
}

impl<'p> Holder<'p> {
    fn values(&self, point: &Point) -> Vec<Option<Id>> {
        self.positions.iter().map(|position| point.trace.parameters.get((*position)?).copied()).collect()
    }

    fn begin(&mut self, point: &mut Point<'_, 'p>) {
        let (values, terms) = (self.values(point), &mut *point.terms);
        let hold = |(number, clause): (u32, &'p Clause)| {
            let mut premises: Vec<Id> =
                clause.premises.iter().map(|it| import(terms, &values, it)).collect::<Option<_>>()?;
            if let Some([first, end]) = &clause.range {
                let (counter, first, end) =
                    (terms.leaf(Op::Counter("", 0)), import(terms, &values, first)?, import(terms, &values, end)?);
                premises.extend([terms.le(first, counter), terms.lt(counter, end)]);
            }
            let requirement = import(terms, &values, &clause.requirement)?;
            let [strong, weak] = ["(strong)", "(weak)"].map(|name| {
                let mark = terms.leaf(Op::Fresh(name, number, Kind::Other));
                Credit { mark: terms.present(mark), first: None, is_on_all_paths: false }
            });
            let aspects = aspects(terms, requirement);
            Some(Held { clause, premises, requirement, aspects, strong, weak, checked_at: None })
        };
        self.held = (0..).zip(&self.contract.clauses).map(hold).collect();
    }

    /// Code that is not understood gets `given`. It is credited with the clauses that `may_refuse` accepts.
    fn offer(&mut self, point: &mut Point, given: &Aspects, by: By, may_refuse: impl Fn(&Held) -> bool) {
        // What is learnt inside a loop or a lambda, or at a check, may be dropped at its end.
        let is_in_loop = point.is_in_loop();
        for held in self.held.iter_mut().flatten() {
            if held.aspects.is_subset(given) && may_refuse(held) {
                let credit = if let By::Call = by { &mut held.weak } else { &mut held.strong };
                credit.is_on_all_paths |= is_in_loop || matches!(by, By::Check);
                credit.first = credit.first.take().or(point.location());
                point.state.assume(point.terms, credit.mark);
            }
        }
    }

    fn called(&mut self, point: &mut Point<'_, 'p>, name: &str, values: &[Id]) {
        let (names, mut given) = (&point.dialect.names, Aspects::new());
        if names.allocators.has(name) {
            return values.iter().for_each(|value| assume_sizes(point, *value));
        }
        if names.fallbacks.has(name) {
            let all = self.held.iter().flatten().flat_map(|held| held.aspects.clone()).collect();
            return self.offer(point, &all, By::Fallback, |_| true);
        }
        for value in values {
            let mut own = aspects(point.terms, *value);
            // A tensor that was computed with a real number does not show that number.
            let hides_reals = is_tensor(&own) || names.reshapers.has(name);
            own.retain(|(input, _)| !hides_reals || point.terms.kind(*input) != Kind::Real);
            given.append(&mut own);
        }
        let by = if names.checkers.has(name) || name.contains("assert") { By::Check } else { By::Call };
        self.offer(point, &given, by, |held| match held.clause.topic() {
            Topic::Values => {
                names.value_checks.has(name) || !names.reshapers.has(name) && is_upper_bound(&held.clause.requirement)
            }
            Topic::Dtype => names.dtype_checks.has(name) || names.checkers.has(name),
            Topic::Shape | Topic::Number => true,
        });
    }

    /// Python raises on a position past the end of a list, and PyTorch on a bad index into a tensor.
    fn indexed(&mut self, point: &mut Point<'_, 'p>, list: Id, index: Id) {
        let terms = &mut *point.terms;
        if !matches!(terms.kind(list), Kind::Integers | Kind::Tensors | Kind::List) {
            return self.called(
                point,
                if is_tensor(&aspects(point.terms, index)) { "index" } else { "select" },
                &[list, index],
            );
        }
        let len = terms.len(list);
        let from_end = terms.add(len, index);
        let bounds = [terms.at_least(from_end, 0), terms.lt(index, len)];
        bounds.into_iter().for_each(|bound| point.state.assume(point.terms, bound));
    }

    fn checked(&mut self, point: &mut Point<'_, 'p>, at: usize) {
        let guard = &point.trace.guards[at];
        let given = aspects(point.terms, guard.formula);
        for held in self.held.iter_mut().flatten().filter(|held| held.aspects.is_subset(&given)) {
            held.checked_at.get_or_insert_with(|| guard.location());
        }
        // The prover's counterexample means little where the check is not linear, or is stated in another way.
        let is_hard = |part: &Id| {
            matches!(
                point.terms.op(*part),
                Op::Forall | Op::Mul | Op::Div | Op::Mod | Op::Property(_) | Op::Call(_) | Op::Sized(_)
            )
        };
        if !point.terms.is_understood(guard.formula) || point.terms.subterms(guard.formula).iter().any(is_hard) {
            let has_dtype = point.terms.subterms(guard.formula).iter().any(|part| point.terms.op(*part) == Op::Dtype);
            // No check can see a tensor's values while the compiler traces.
            let sees = |topic| topic != Topic::Values && (topic != Topic::Dtype || has_dtype);
            self.offer(point, &given, By::Check, |held| sees(held.clause.topic()));
        }
    }

    fn conclude(&mut self, point: &mut Point<'_, 'p>) {
        let (mut known, mut filled) = (point.state.facts.clone(), vec![]);
        for tensor in self
            .values(point)
            .into_iter()
            .flatten()
            .filter(|it| point.terms.kind(*it) == Kind::Tensor)
            .collect::<Vec<_>>()
        {
            let terms = &mut *point.terms;
            let (dtype, count, last) =
                (terms.attribute_of(Op::Dtype, tensor), terms.numel(tensor), terms.int(OTHER - 1));
            known.extend([terms.at_least(dtype, 0), terms.le(dtype, last)]);
            filled.push(terms.at_least(count, 1));
        }
        let declines = point.result().map(|result| declines(point.terms, result));
        for (held, standing) in self.held.iter().zip(&mut self.standings) {
            let Some(held) = held else { continue };
            *standing = held.standing(point, &known, &filled, declines);
            // A call that breaks this clause never gets to the later ones.
            if held.clause.range.is_none() && held.clause.certainty == Certainty::Certain {
                known.push(point.terms.implies(&held.premises, held.requirement));
            }
        }
    }
}

impl Held<'_> {
    fn standing(&self, point: &mut Point, known: &[Id], filled: &[Id], declines: Option<Id>) -> Standing {
        let Point { terms, prover, .. } = point;
        // An early return for empty tensors skips most checks, and computes nothing.
        let is_about_emptiness = prover.proves(terms, &[filled, &self.premises].concat(), self.requirement);
        let facts = [known, &self.premises, if is_about_emptiness { &[] } else { filled }].concat();
        match prover.refute(terms, &facts, self.requirement) {
            Answer::Unsatisfiable => return Standing::Enforced(self.checked_at.clone()),
            Answer::GaveUp => return Standing::Unknown,
            Answer::Satisfied(_) => {}
        }
        let mut ways: Vec<Id> = [self.requirement].into_iter().chain(declines).collect();
        let mut covers = |credit: &Credit| {
            ways.push(credit.mark);
            let goal = terms.or(&ways);
            credit.is_on_all_paths || !matches!(prover.refute(terms, &facts, goal), Answer::Satisfied(_))
        };
        match covers(&self.strong) {
            true => Standing::Credited(self.strong.first.clone()),
            false => Standing::Open { unless: self.weak.first.clone().filter(|_| covers(&self.weak)) },
        }
    }
}

/// When a decomposition returns `NotImplemented`, which leaves the operator as it is.
fn declines(terms: &mut Terms, result: Id) -> Id {
    match terms.op(result) {
        Op::Ite => terms.map_choice(result, declines),
        op => terms.boolean(op == Op::Const("NotImplemented")),
    }
}

/// Compiled code asserts that an index is below its limit. A negative one wraps around.
fn is_upper_bound(requirement: &Term) -> bool {
    let is_raised = |pair: &[Term]| matches!(pair, [Term::Values(_), Term::Apply(Op::Int(1..), _)]);
    requirement
        .parts()
        .into_iter()
        .any(|part| matches!(part, Term::Apply(Op::Sum(_), pairs) if pairs.chunks(2).any(is_raised)))
}

/// An allocation raises on a negative size.
fn assume_sizes(point: &mut Point, sizes: Id) {
    let terms = &mut *point.terms;
    let size = match (terms.op(sizes), terms.kind(sizes)) {
        (Op::List | Op::Call("list" | "operator"), _) => {
            return terms.args(sizes).iter().for_each(|it| assume_sizes(point, *it));
        }
        (Op::Input(..), Kind::Integers) => {
            let counter = terms.leaf(Op::Counter("", 0));
            let element = terms.element(sizes, counter);
            let natural = terms.at_least(element, 0);
            let all = terms.node(Op::Forall, &[counter, natural]);
            return point.state.assume(point.terms, all);
        }
        (_, Kind::Integer) if terms.as_int(sizes).is_none() => sizes,
        _ => return,
    };
    let natural = terms.at_least(size, 0);
    point.state.assume(point.terms, natural);
}
