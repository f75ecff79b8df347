//! Builds an operator's contract from a walk of its eager kernel.

use super::export::Exporter;
use crate::base::finding::Location;
use crate::exec::{Event, Guard, GuardKind, Observer, Point, walk};
use crate::library::checks::{as_check, called};
use crate::library::dtypes::{self, Dtypes, OTHER};
use crate::library::operators::contract::{Certainty, Clause, OperatorContract, Source, Term, Topic};
use crate::library::operators::schema::{Argument, Schema};
use crate::logic::prover::Prover;
use crate::logic::{Id, Op, Terms};
use crate::program::{Callable, Program};
use crate::syntax::ir::ExprKind;

/// A condition that the walk has enforced.
struct Enforced {
    premises: Vec<Id>,
    formula: Id,
    is_in_loop: bool,
    /// It has all but its terms.
    clause: Clause,
}

struct Reader<'p> {
    kernel: Callable<'p>,
    arguments: Vec<Argument>,
    enforced: Vec<Enforced>,
    clauses: Vec<Clause>,
    left_out: usize,
}

/// `None` if the schema cannot be read.
pub fn contract_of(program: &Program, kernel: Callable, schema: &Schema) -> Option<OperatorContract> {
    let arguments = schema.arguments().into_iter().collect::<Option<_>>()?;
    let mut reader = Reader { kernel, arguments, enforced: vec![], clauses: vec![], left_out: 0 };
    walk(program, kernel, &mut Terms::default(), &mut reader);
    let Reader { arguments, clauses, left_out, .. } = reader;
    let kernel = Location::new(&kernel.unit.file, kernel.function.span);
    Some(OperatorContract { schema: schema.clone(), arguments, kernel, clauses, left_out })
}

impl<'p> Observer<'p> for Reader<'p> {
    fn observe(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) {
        match *event {
            Event::Check(at) if point.trace.guards[at].kind == GuardKind::Rejects => {
                let guard = &point.trace.guards[at];
                // `false` from a predicate is an answer, and not an error.
                if guard.callable.function.returns != "bool" || called(guard.stmt).is_some() {
                    self.note(point, guard.formula, Source::Check, Some(guard));
                }
            }
            Event::Requires { formula, is_dispatch } => {
                self.note(point, formula, if is_dispatch { Source::Dispatch } else { Source::Call }, None);
            }
            Event::End if !point.trace.exhausted => self.conclude(point),
            _ => {}
        }
    }
}

/// The message of a check if it is plain text, the text that it begins with, and the Python function for its error.
fn wording(guard: &Guard) -> (Option<String>, Option<String>, &'static str) {
    let check = as_check(&guard.callable.unit.dialect, guard.stmt).filter(|check| !check.inverted);
    let texts: Vec<Option<&str>> = check
        .iter()
        .flat_map(|check| &check.message)
        .map(|part| if let ExprKind::Text(text, _) = &part.kind { Some(text.as_str()) } else { None })
        .map(|text| text.filter(|text| !text.contains(['\\', '"'])))
        .collect();
    let raisers = [
        ("_VALUE", "_check_value"),
        ("_INDEX", "_check_index"),
        ("_TYPE", "_check_type"),
        ("_NOT_IMPLEMENTED", "_check_not_implemented"),
    ];
    let name = called(guard.stmt).map_or("", |call| call.name());
    let raiser = raisers.iter().find(|(suffix, _)| name.strip_prefix("TORCH_CHECK") == Some(suffix));
    let whole = texts.iter().copied().collect::<Option<String>>().filter(|text| !text.is_empty());
    (whole, texts.first().copied().flatten().map(str::to_owned), raiser.map_or("_check", |it| it.1))
}

impl<'p> Reader<'p> {
    fn note(&mut self, point: &mut Point<'_, 'p>, formula: Id, source: Source, guard: Option<&Guard>) {
        let is_in_meta_function = !point.frames[0].callable.is(self.kernel);
        let Some(at) =
            guard.map(Guard::location).or(point.location()).filter(|_| is_in_meta_function || !point.is_muted)
        else {
            return;
        };
        let (message, opening, raiser) = guard.map_or((None, None, "_check"), wording);
        let (premises, requirement) = (vec![], Term::Apply(Op::Bool(true), vec![]));
        let certainty = Certainty::Certain;
        let clause = Clause {
            premises,
            requirement,
            range: None,
            at,
            source,
            message,
            opening,
            raiser,
            certainty,
            is_in_meta_function,
        };
        let (mut premises, broken) = (point.trace.turns.premises(point.terms), point.terms.not(formula));
        premises.retain(|premise| !point.terms.conjuncts(broken).contains(premise));
        let is_in_loop = point.is_in_loop();
        let is_one_dtype = matches!(point.terms.operands(formula)[..], [only] if point.terms.op(only) == Op::Dtype);
        let parts =
            if source == Source::Dispatch || is_one_dtype { vec![formula] } else { point.terms.conjuncts(formula) };
        for formula in parts {
            if !point.prover.proves_directly(point.terms, &point.state.facts, formula) {
                self.enforced.push(Enforced {
                    premises: premises.clone(),
                    formula,
                    is_in_loop,
                    clause: clause.clone(),
                });
            }
        }
    }

    fn conclude(&mut self, point: &mut Point<'_, 'p>) {
        let first = point.program.prelude(self.kernel).unwrap_or(self.kernel);
        let mut stater = Stater {
            exporter: Exporter { terms: point.terms, params: &first.function.params, arguments: &self.arguments },
            prover: point.prover,
            bounds: point.bounds,
            exit: point.trace.exit_facts.as_deref().unwrap_or_default(),
        };
        let mut dispatched = vec![];
        for enforced in &self.enforced {
            let stated = match enforced.clause.source {
                Source::Dispatch => stater.dispatch(enforced, &mut dispatched),
                _ => stater.clause(enforced),
            };
            self.left_out += usize::from(stated.is_none() && enforced.clause.source == Source::Check);
            stated.into_iter().for_each(|clause| add(&mut self.clauses, with_none_tests(clause, &self.arguments)));
        }
    }
}

fn add(clauses: &mut Vec<Clause>, new: Clause) {
    let is_same = |known: &Clause| known.requirement == new.requirement && known.range == new.range;
    if clauses.iter().any(|known| known.covers(&new) && known.certainty >= new.certainty.max(Certainty::Likely)) {
        return;
    }
    match clauses.iter_mut().find(|known| is_same(known) && (known.certainty < Certainty::Certain || new.covers(known)))
    {
        Some(known) if new.certainty == Certainty::Certain => *known = new,
        // What several branches check is meant for all.
        Some(known) => {
            known.premises.retain(|premise| new.premises.contains(premise));
            known.certainty = Certainty::Likely;
        }
        None => clauses.push(new),
    }
}

/// C++ reads an absent tensor as an undefined one, and Python cannot read `None` at all.
fn with_none_tests(mut clause: Clause, arguments: &[Argument]) -> Clause {
    let given = |at: usize| Term::Apply(Op::Present, vec![Term::Argument(at)]);
    let mut optional: Vec<usize> =
        clause.terms().flat_map(Term::arguments).filter(|at| arguments[*at].is_optional).collect();
    optional.retain(|at| clause.terms().all(|term| !term.parts().contains(&&given(*at))));
    optional.sort_unstable();
    optional.dedup();
    clause.premises.splice(0..0, optional.into_iter().map(given));
    clause
}

/// States what the walk has enforced in terms of the schema.
struct Stater<'a, 'p> {
    exporter: Exporter<'a, 'p>,
    prover: &'a mut Prover,
    bounds: &'a rustc_hash::FxHashMap<Id, (Id, Id)>,
    /// What holds in every call that returns.
    exit: &'a [Id],
}

impl Stater<'_, '_> {
    fn clause(&mut self, enforced: &Enforced) -> Option<Clause> {
        let terms = &mut *self.exporter.terms;
        let formula =
            if terms.op(enforced.formula) == Op::Forall { terms.arg(enforced.formula, 1) } else { enforced.formula };
        if !self.exporter.elements(formula).is_empty() {
            return self.on_values(enforced, formula);
        }
        let requirement = self.exporter.formula(formula).filter(|it| !it.arguments().is_empty())?;
        let counters =
            |terms: &Terms, id| terms.subterms(id).into_iter().filter(|it| terms.is_counter(*it)).collect::<Vec<_>>();
        let own = counters(self.exporter.terms, formula);
        let range = match own[..] {
            [] => None,
            [counter] => {
                let (first, last) = *self.bounds.get(&counter)?;
                let end = self.exporter.terms.offset(last, 1);
                let range = [self.exporter.term(first)?, self.exporter.term(end)?];
                Some(range.iter().all(|it| !it.has(&[Op::Counter("", 0)])).then_some(range)?)
            }
            _ => return None,
        };
        let (mut stated, mut premises) = (vec![], vec![]);
        for premise in &enforced.premises {
            let is_in_range = counters(self.exporter.terms, *premise).iter().all(|it| own.contains(it));
            if let Some(term) = self.exporter.formula(*premise).filter(|it| is_in_range && it.topic() != Topic::Values)
            {
                stated.push(*premise);
                premises.push(term);
            }
        }
        let mut is_sure = |premises: &[Id]| {
            let goal = self.exporter.terms.implies(premises, formula);
            !self.exit.is_empty() && self.prover.proves(self.exporter.terms, self.exit, goal)
        };
        let certainty = match () {
            () if enforced.is_in_loop && range.is_none() && stated.len() == enforced.premises.len() => {
                Certainty::Likely
            }
            // The other branches may have the same check.
            () if !enforced.is_in_loop && !enforced.premises.is_empty() && is_sure(&[]) => {
                premises.clear();
                Certainty::Certain
            }
            () if stated.len() == enforced.premises.len() || !enforced.is_in_loop && is_sure(&stated) => {
                Certainty::Certain
            }
            () => Certainty::OneBranch,
        };
        Some(Clause { premises, requirement, range, certainty, ..enforced.clause.clone() })
    }

    /// Kernels check an element on each of their paths, so only the tests of that element and of the flags are kept.
    fn on_values(&mut self, enforced: &Enforced, formula: Id) -> Option<Clause> {
        let terms = &mut *self.exporter.terms;
        let mut ways = if terms.op(formula) == Op::Or { terms.args(formula).to_vec() } else { vec![formula] };
        let skips: Vec<Id> = enforced.premises.iter().map(|premise| terms.not(*premise)).collect();
        let (element, mut premises) = (self.exporter.elements(formula), vec![]);
        for way in ways.extract_if(.., |way| self.exporter.elements(*way).is_empty()).collect::<Vec<_>>() {
            let premise = self.exporter.terms.not(way);
            premises.push(self.exporter.formula(premise)?);
        }
        ways.splice(0..0, skips.into_iter().filter(|skip| self.exporter.elements(*skip) == element));
        let stated = enforced.premises.iter().filter_map(|premise| self.exporter.formula(*premise));
        premises.extend(
            stated.filter(|premise| {
                premise.topic() == Topic::Number && !premise.has(&[Op::Counter("", 0), Op::AtMostZero])
            }),
        );
        let formula = self.exporter.terms.or(&ways);
        let requirement = self.exporter.formula(formula).filter(|it| !it.has(&[Op::Counter("", 0)]))?;
        Some(Clause { premises, requirement, certainty: Certainty::Likely, ..enforced.clause.clone() })
    }

    /// A kernel often dispatches in several branches, so the prover is asked which dtypes get through any of them.
    /// Only whole classes count, since backends differ in the widths that they support.
    fn dispatch(&mut self, enforced: &Enforced, done: &mut Vec<Vec<usize>>) -> Option<Clause> {
        let dtypes = self.exporter.terms.operands(enforced.formula);
        let position = |dtype: &Id| {
            (self.exporter.terms.op(*dtype) == Op::Dtype)
                .then(|| self.exporter.argument(self.exporter.terms.arg(*dtype, 0)))?
        };
        let mut tensors: Vec<usize> = dtypes.iter().map(position).collect::<Option<_>>()?;
        tensors.sort_unstable();
        if done.contains(&tensors) || self.exit.is_empty() {
            return None;
        }
        done.push(tensors.clone());
        let terms = &mut *self.exporter.terms;
        let dtype = dtypes::promoted(terms, &dtypes)?;
        let filled = |dtype: &Id| {
            let count = terms.numel(terms.arg(*dtype, 0));
            terms.at_least(count, 1)
        };
        let filled: Vec<Id> = dtypes.iter().map(filled).collect();
        let mut refused_given = |premises: &[Id]| {
            let mut is_refused = |class: Dtypes| {
                let member = class.holding(terms, dtype);
                let (goal, facts) = (terms.not(member), [self.exit, premises].concat());
                self.prover.proves(terms, &facts, goal)
            };
            let refused = Dtypes::CLASSES
                .into_iter()
                .filter(|class| is_refused(*class))
                .fold(Dtypes::default(), |all, class| all | class);
            let narrow = Dtypes::INTEGER.without(Dtypes::INDEX);
            let is_index = refused.includes(Dtypes::FLOATING) && is_refused(narrow);
            if is_index { refused | narrow } else { refused }
        };
        let (always, if_filled) = (refused_given(&[]), refused_given(&filled));
        let (refused, premises) = if always == if_filled { (always, vec![]) } else { (if_filled, filled) };
        let accepted = Dtypes::with(|number| !refused.has(number) && (number != OTHER || !refused.has(1)));
        if refused == Dtypes::default() || accepted == Dtypes::default() {
            return None;
        }
        let premises = premises.into_iter().map(|premise| self.exporter.formula(premise)).collect::<Option<_>>()?;
        Some(Clause { premises, requirement: Term::DtypeIn(tensors, accepted), ..enforced.clause.clone() })
    }
}
