//! Follows one walk, and decides whether a watched condition holds each time that its function runs.

use std::fmt;

use super::observer::recall_operand_loops;
use super::unknown::unknown_reason;
use crate::base::finding::{Location, Property};
use crate::base::outcome::Reason;
use crate::base::source::{one_line, shorten};
use crate::exec::{Event, Guard, GuardKind, Observer, Point, Watch};
use crate::logic::solver::{Answer, Model, evaluate};
use crate::logic::{Id, Kind, Op};
use crate::program::Program;
use crate::rules::{Basis, Goal, Watchers};
use crate::syntax::ir::unqualified;

const MAX_EXAMPLE_VALUES: usize = 4;

/// The verdict on a stated condition.
#[derive(Clone)]
pub enum ConditionVerdict {
    /// There is no check `by` where a constant argument, a declaration or a library call enforces it.
    Enforced {
        by: Option<Location>,
    },
    /// `caller` is the call that lets the example through, if the function relies on its callers.
    Open {
        example: Option<String>,
        caller: Option<Location>,
    },
    Unknown(Reason),
}

impl ConditionVerdict {
    pub fn is_enforced(&self) -> bool {
        matches!(self, Self::Enforced { .. })
    }

    /// The first that is open, or else unknown, or else enforced.
    pub fn worst(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().min_by_key(|verdict| match verdict {
            Self::Open { .. } => 0,
            Self::Unknown(_) => 1,
            Self::Enforced { by: Some(_) } => 2,
            Self::Enforced { by: None } => 3,
        })
    }
}

impl fmt::Display for ConditionVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Enforced { by: Some(at) } => {
                write!(f, "enforced by {}:{}, `{}`", at.file.path, at.line(), shorten(&one_line(at.text()), 160))
            }
            Self::Enforced { by: None } => f.write_str("enforced by a constant, a declaration or a library call"),
            Self::Open { example: Some(example), .. } => write!(f, "open, as with {example}"),
            Self::Open { .. } => f.write_str("open"),
            Self::Unknown(reason) => write!(f, "unknown, since {reason}"),
        }
    }
}

/// One run of the watched function.
struct Run {
    formula: Id,
    /// The numbers in the formula, in the function's words.
    numbers: Vec<(Id, String)>,
    negated: Option<String>,
    caller: Option<Location>,
    /// The verdict where a nested condition is read, and the nesting there. The facts of its branch end with the branch.
    in_branch: Option<(ConditionVerdict, usize)>,
}

pub struct ConditionObserver<'p> {
    watch: Watch<'p>,
    watchers: Watchers<'p>,
    run: Option<Run>,
    /// The condition in the latest run.
    pub formula: Option<Id>,
    /// One for the end of each run, and one for each use that needs the condition before it is enforced.
    pub verdicts: Vec<ConditionVerdict>,
    /// The keys of the functions whose calls were followed.
    pub callers: Vec<usize>,
    pub is_needed_by_use: bool,
    /// A use that needs the condition, and that is not proven safe without it.
    pub open_use: Option<Location>,
}

impl<'p> Observer<'p> for ConditionObserver<'p> {
    fn watch(&self) -> Option<Watch<'p>> {
        Some(self.watch)
    }

    fn observe(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) {
        match *event {
            Event::End if point.trace.exhausted => {
                self.verdicts = vec![ConditionVerdict::Unknown(Reason::PartialFunction)]
            }
            _ if point.is_muted => {}
            Event::Watched(formula) => self.begin(point, formula),
            Event::Check(guard) => self.consider_check(guard, point),
            Event::Return if point.frame().callable.is(self.watch.callable) => {
                let verdict = self.run.take().map(|run| match (at_return(point, &run), run.in_branch) {
                    (ConditionVerdict::Open { .. } | ConditionVerdict::Unknown(_), Some((own, _))) => own,
                    (verdict, _) => verdict,
                });
                self.record(verdict);
            }
            Event::Use(_) | Event::Escape { .. } if self.run.is_some() => self.consider_use(event, point),
            _ => {}
        }
    }
}

impl<'p> ConditionObserver<'p> {
    pub fn new(program: &'p Program, watch: Watch<'p>) -> Self {
        let (run, formula, verdicts, callers, is_needed_by_use, open_use) = Default::default();
        Self { watch, watchers: Watchers::new(program), run, formula, verdicts, callers, is_needed_by_use, open_use }
    }

    pub fn verdict(&self) -> ConditionVerdict {
        ConditionVerdict::worst(self.verdicts.clone()).unwrap_or(ConditionVerdict::Unknown(Reason::PartialFunction))
    }

    fn record(&mut self, verdict: Option<ConditionVerdict>) {
        self.verdicts.extend(verdict.map(|verdict| match verdict {
            // The check may be in what could not be parsed.
            ConditionVerdict::Open { .. } if self.watch.callable.function.first_error.is_some() => {
                ConditionVerdict::Unknown(Reason::PartialFunction)
            }
            other => other,
        }));
    }

    fn begin(&mut self, point: &mut Point<'_, 'p>, formula: Id) {
        let earlier = self.run.take().and_then(|run| run.in_branch);
        self.record(earlier.map(|(verdict, _)| verdict));
        let (terms, renderer) = (&*point.terms, point.renderer(point.frames.len() - 1));
        let is_number =
            |id: &Id| matches!(terms.kind(*id), Kind::Integer | Kind::Unsigned | Kind::Untyped | Kind::Real);
        let named =
            terms.operands(formula).into_iter().filter(is_number).filter_map(|id| Some((id, renderer.value(id)?)));
        let parent = point.frames.iter().rev().nth(1);
        let caller = parent.and_then(|frame| Some(Location::new(&frame.callable.unit.file, frame.site?)));
        self.callers.extend(parent.map(|frame| frame.callable.key()));
        let (numbers, negated) = (named.take(MAX_EXAMPLE_VALUES).collect(), renderer.formula(formula, false));
        let mut run = Run { formula, numbers, negated, caller, in_branch: None };
        run.in_branch = self.watch.is_nested().then(|| (decide(point, &run), point.frame().nesting()));
        (self.run, self.formula) = (Some(run), Some(formula));
    }

    /// A later check in the branch of a nested condition enforces it too.
    fn consider_check(&mut self, guard: usize, point: &mut Point<'_, 'p>) {
        let (trace, Some(Run { formula, in_branch: Some((verdict, nesting)), .. })) = (point.trace, &mut self.run)
        else {
            return;
        };
        let guard = &trace.guards[guard];
        if guard.nesting <= *nesting && guard.kind != GuardKind::Leaves && establishes(point, guard, *formula) {
            *verdict = ConditionVerdict::Enforced { by: Some(guard.location()) };
        }
    }

    /// Nothing is assumed after a use, or the use itself would seem to enforce the condition.
    fn consider_use(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) {
        let claims = self.watchers.claims(event, point);
        for goal in claims.iter().filter(|claim| claim.basis != Basis::Omission).flat_map(|claim| &claim.goals) {
            let Some(run) = self.run.as_ref().filter(|run| needs(point, goal, run.formula)) else { continue };
            let verdict = (!point.proves(goal.needed)).then(|| decide(point, run));
            self.is_needed_by_use = true;
            self.open_use = self.open_use.take().or_else(|| verdict.as_ref().and_then(|_| point.location()));
            self.record(verdict.filter(|verdict| matches!(verdict, ConditionVerdict::Open { .. })));
        }
    }
}

/// Whether a part of `formula` makes the use with this goal safe, or must hold for it to be safe.
fn needs(point: &mut Point, goal: &Goal, formula: Id) -> bool {
    let Point { terms, prover, .. } = point;
    let topics = prover.topics(terms, goal.wanted).to_vec();
    terms.conjuncts(formula).into_iter().any(|part| {
        let is_related = prover.topics(terms, part).iter().any(|topic| topics.contains(topic));
        let mut implies = |premise: Id, conclusion: Id| {
            is_related && !prover.proves(terms, &[], conclusion) && prover.proves(terms, &[premise], conclusion)
        };
        implies(part, goal.wanted)
            || implies(goal.wanted, part)
            || goal.about.is_some_and(|about| terms.operands(part).contains(&about))
    })
}

/// A run that ends in an error status has refused its input, and an early return on the condition has handled it.
fn at_return(point: &mut Point, run: &Run) -> ConditionVerdict {
    let state = point.state.clone();
    let mut facts = Vec::from_iter(point.success());
    let (trace, function) = (point.trace, point.frame().callable);
    for guard in trace
        .guards
        .iter()
        .filter(|guard| guard.kind == GuardKind::Leaves && guard.callable.is(function) && guard.nesting == 0)
    {
        facts.extend(establishes(point, guard, run.formula).then_some(guard.formula));
    }
    facts.into_iter().for_each(|fact| point.state.assume(point.terms, fact));
    let verdict = decide(point, run);
    *point.state = state;
    verdict
}

fn decide(point: &mut Point, run: &Run) -> ConditionVerdict {
    let formula = with_the_codes_constants(point, run.formula);
    let verdicts: Vec<ConditionVerdict> =
        point.terms.conjuncts(formula).into_iter().filter_map(|part| failure(point, run, part)).collect();
    ConditionVerdict::worst(verdicts)
        .unwrap_or_else(|| ConditionVerdict::Enforced { by: enforcing_check(point, formula) })
}

/// A claim may say `at::kLong` where the code says `kLong` or `ScalarType::Long`.
fn with_the_codes_constants(point: &mut Point, formula: Id) -> Id {
    let constants = |formula: Id| {
        let named = |id: Id| {
            if let Op::Const(name) = point.terms.op(id) {
                Some((id, unqualified(name).trim_start_matches('k')))
            } else {
                None
            }
        };
        point.terms.operands(formula).into_iter().filter_map(named).collect::<Vec<_>>()
    };
    let (own, in_code): (_, Vec<_>) =
        (constants(formula), point.state.facts.iter().flat_map(|fact| constants(*fact)).collect());
    own.into_iter().fold(formula, |formula, (own, name)| match in_code.iter().find(|(_, other)| *other == name) {
        Some((theirs, _)) => point.terms.substitute(formula, own, *theirs),
        None => formula,
    })
}

/// The verdict of one part of the condition, unless it is enforced.
fn failure(point: &mut Point, run: &Run, part: Id) -> Option<ConditionVerdict> {
    recall_operand_loops(point, part);
    let model = match point.prover.refute(point.terms, &point.state.facts, part) {
        Answer::Unsatisfiable => return None,
        Answer::GaveUp => return Some(ConditionVerdict::Unknown(Reason::ProverLimit)),
        Answer::Satisfied(model) => model,
    };
    // The constant that a dtype or a device is compared with needs no value.
    let about = point
        .terms
        .operands(part)
        .into_iter()
        .find(|operand| matches!(point.terms.op(*operand), Op::Dtype | Op::Device));
    let has_constant =
        point.terms.operands(part).iter().any(|operand| matches!(point.terms.op(*operand), Op::Const(_)));
    let goal = Goal { about: about.filter(|_| has_constant), ..Goal::from(part) };
    Some(match unknown_reason(point, Property::Other, &goal).filter(|_| point.terms.as_bool(part).is_none()) {
        Some(reason) => ConditionVerdict::Unknown(reason),
        None => ConditionVerdict::Open { example: example(point, run, part, &model), caller: run.caller.clone() },
    })
}

fn example(point: &Point, run: &Run, part: Id, model: &Model) -> Option<String> {
    let numbers = run.numbers.iter().filter(|(id, _)| point.terms.contains(part, *id));
    let values: Vec<String> =
        numbers.map(|(id, name)| format!("{name} = {}", evaluate(point.terms, *id, model))).collect();
    if values.is_empty() { run.negated.clone() } else { Some(values.join(", ")) }
}

/// Whether `formula` holds after `guard`, and did not before it.
fn establishes(point: &mut Point, guard: &Guard, formula: Id) -> bool {
    let after = [&guard.known[..], &point.terms.conjuncts(guard.formula)].concat();
    guard.kind != GuardKind::DebugOnly
        && point.prover.proves(point.terms, &after, formula)
        && !point.prover.proves(point.terms, &guard.known, formula)
}

fn enforcing_check(point: &mut Point, formula: Id) -> Option<Location> {
    let trace = point.trace;
    let guards: Vec<&Guard> = trace.guards.iter().filter(|guard| establishes(point, guard, formula)).collect();
    let last = *guards.last()?;
    // A test of a helper's status only passes on what the helper's own check found.
    let statement = |guard: &Guard| guard.root_stmt.map(|stmt| stmt.span);
    let in_helper =
        guards.iter().find(|guard| statement(guard) == statement(last) && !guard.callable.is(last.callable));
    Some(in_helper.unwrap_or(&last).location())
}
