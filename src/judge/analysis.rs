//! Analyses the functions of one file.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::findings::{candidates, holder};
use super::observer::{Interest, judge_walk};
use super::roots::{Root, for_each_root};
use super::verdict::{Ruling, Verdict};
use super::{beliefs, contract};
use crate::base::finding::{Confidence, Location, Skipped};
use crate::base::outcome::{Decision, Reason, Undecided, UseOutcome};
use crate::exec::{Trace, guards_of};
use crate::logic::Terms;
use crate::logic::prover::{Prover, satisfy};
use crate::logic::solver::Answer;
use crate::program::{Callable, Program, Reach, with_callers};
use crate::rules::{self, Basis, Candidate};

/// How many more specialisations of one template a root is walked into.
const MAX_FURTHER_WALKS: usize = 3;

/// `use_outcomes` gives the outcome of every use, with its subjects.
#[derive(Default)]
pub struct Analysis {
    pub candidates: Vec<Candidate>,
    /// The uses that were reached and proven safe, with their rule.
    pub proven: Vec<(&'static str, Location)>,
    pub undecided: Vec<Undecided>,
    pub skipped: Vec<Skipped>,
    /// Functions that other files may call, and whose callers could clear a finding.
    pub wanted_callers: Vec<String>,
}

/// Which functions of the file under review an analysis covers.
#[derive(Clone, Copy)]
pub struct Scope<'s> {
    /// Their findings are kept.
    pub reported: &'s dyn Fn(Callable) -> bool,
    /// Walks begin at them and at their callers. Other functions are seen only as these call them.
    pub walked: &'s dyn Fn(Callable) -> bool,
    /// They are also compared with their peers, and their undecided uses are listed.
    pub examined: &'s dyn Fn(Callable) -> bool,
}

impl<'s> Scope<'s> {
    /// Everything about the functions that `focus` accepts.
    pub fn of(focus: &'s dyn Fn(Callable) -> bool) -> Self {
        Self { reported: focus, walked: focus, examined: focus }
    }
}

/// What the walks from all roots leave.
#[derive(Default)]
struct Walks<'p> {
    rulings: Vec<Ruling<'p>>,
    /// The keys of the roots that were too large to walk to the end.
    exhausted: FxHashSet<usize>,
    wanted_callers: Vec<String>,
}

fn focused<'p>(program: &'p Program, focus: &dyn Fn(Callable) -> bool) -> Vec<Callable<'p>> {
    program.target().callables().filter(|callable| focus(*callable)).collect()
}

/// The names by which other files may call a function.
fn outside_names(program: &Program, Callable { unit, function }: Callable) -> Vec<String> {
    let names = program.call_names(function);
    let is_visible = !function.private || names.len() > 1 || unit.file.path.ends_with('h');
    names.into_iter().filter(|_| is_visible).map(str::to_owned).collect()
}

/// Walks from `root`, and then again into each relevant specialisation that a call may mean too.
fn walk_variants<'p>(
    program: &'p Program,
    root: Root<'p>,
    interest: Interest,
    is_relevant: impl Fn(usize) -> bool,
) -> (Trace<'p>, Vec<Ruling<'p>>) {
    let walk =
        |preferred: &_| judge_walk(program, root.callable, root.reach, interest, preferred, &mut Terms::default());
    let (mut trace, mut rulings) = walk(&FxHashSet::default());
    for _ in 0..MAX_FURTHER_WALKS {
        trace.variants.retain(|key| !trace.walked.contains(key) && is_relevant(*key));
        // From a root that no user reaches, they would show no more than by themselves.
        if trace.variants.is_empty() || root.reach == Reach::Internal {
            break;
        }
        let (further, found) = walk(&trace.variants);
        rulings.extend(found.into_iter().filter(|ruling| !trace.walked.contains(&ruling.callable.key())));
        trace.walked.extend(further.walked);
        trace.variants.extend(further.variants);
    }
    (trace, rulings)
}

fn walk_all<'p>(program: &'p Program, scope: Scope, interest: Interest) -> Walks<'p> {
    let (mut walks, focus) = (Walks::default(), scope.reported);
    let (functions, relevant) = (focused(program, focus), OnceCell::new());
    let is_relevant = |key: usize| {
        let keys = || with_callers(program, &functions).into_iter().map(|it| it.key()).collect::<FxHashSet<_>>();
        relevant.get_or_init(keys).contains(&key)
    };
    for_each_root(program, &focused(program, scope.walked), |root| {
        let (trace, rulings) = walk_variants(program, root, interest, is_relevant);
        let is_open = |ruling: &Ruling| matches!(&ruling.verdict, Verdict::Open(unproven) if unproven.views.iter().any(|view| focus(view.callable)));
        let may_be_shown = |ruling: &&Ruling| ruling.hazard.confidence > Confidence::Low;
        if root.lacks_callers && (root.callable.takes_views() || rulings.iter().filter(may_be_shown).any(is_open)) {
            walks.wanted_callers.extend(outside_names(program, root.callable));
        }
        walks.exhausted.extend(trace.exhausted.then_some(root.callable.key()));
        walks.rulings.extend(rulings);
        trace.walked
    });
    walks
}

pub fn analyse(program: &Program, scope: Scope) -> Analysis {
    analyse_for(program, scope, &|callable, _| program.is_target(callable.unit) && (scope.examined)(callable))
}

/// The same, where `proven` and `undecided` need to be complete only for the uses that `is_wanted`.
pub fn analyse_for(program: &Program, scope: Scope, is_wanted: &dyn Fn(Callable, &Location) -> bool) -> Analysis {
    let Walks { rulings, exhausted, mut wanted_callers } =
        walk_all(program, scope, Interest { uses: is_wanted, wants_subjects: false });
    let (functions, mut found, mut skipped) = (focused(program, scope.reported), candidates(&rulings), vec![]);
    found
        .retain(|candidate| functions.iter().any(|callable| callable.function.span == candidate.finding.function_span));
    for callable in functions {
        rules::inspect(program, callable, &mut found);
        contract::judge(program, callable, &mut found);
        if (scope.examined)(callable) {
            let uncalled = beliefs::judge(program, callable, &mut found);
            wanted_callers.extend(uncalled.into_iter().flat_map(|root| outside_names(program, root)));
        }
        skipped.extend(shortfall(callable, exhausted.contains(&callable.key())));
    }
    found.sort_by_key(|candidate| candidate.finding.at.span);
    for index in 0..found.len() {
        let (earlier, rest) = found.split_at_mut(index);
        rest[0].finding.ordinal = earlier.iter().filter(|other| other.finding.is_same_bug(&rest[0].finding)).count();
    }
    let undecided = undecided(rulings.iter().filter(|ruling| is_wanted(ruling.callable, &ruling.at)));
    let enforced = rulings.into_iter().filter(|ruling| matches!(ruling.verdict, Verdict::Enforced));
    let proven = enforced.map(|ruling| (ruling.hazard.rule.id, ruling.at)).collect();
    Analysis { candidates: found, proven, undecided, skipped, wanted_callers }
}

/// `None` for an omission that was withdrawn, which is no use.
fn decision(ruling: &Ruling) -> Option<Decision> {
    Some(match &ruling.verdict {
        Verdict::Open(unproven) if holder(ruling.hazard, unproven, false).is_some() => Decision::Reported,
        _ if ruling.basis == Basis::Omission => return None,
        Verdict::Open(_) => Decision::Undecided(Reason::UnnamedValue),
        Verdict::Unknown(reason) => Decision::Undecided(*reason),
        Verdict::Enforced => Decision::Proven,
    })
}

/// One for each place that some walk left unknown, and none reported.
fn undecided<'r>(rulings: impl Iterator<Item = &'r Ruling<'r>>) -> Vec<Undecided> {
    let mut places: BTreeMap<_, (Decision, &Ruling)> = BTreeMap::new();
    for (decision, ruling) in rulings.filter_map(|ruling| Some((decision(ruling)?, ruling))) {
        let greatest = places.entry((&ruling.at.file.path, ruling.at.span)).or_insert((decision, ruling));
        if decision > greatest.0 {
            *greatest = (decision, ruling);
        }
    }
    let describe = |(decision, ruling): (Decision, &Ruling)| match decision {
        Decision::Undecided(reason) => Some(Undecided { rule: ruling.hazard.rule.id, at: ruling.at.clone(), reason }),
        Decision::Proven | Decision::Reported => None,
    };
    places.into_values().filter_map(describe).collect()
}

/// What became of each use that the functions in `focus` lead to, on each way to it. It walks them again.
pub fn use_outcomes(program: &Program, focus: &dyn Fn(Callable) -> bool) -> Vec<UseOutcome> {
    let mut outcomes = vec![];
    for ruling in walk_all(program, Scope::of(focus), Interest { uses: &|_, _| true, wants_subjects: true }).rulings {
        let (Some(decision), property) = (decision(&ruling), ruling.hazard.property) else { continue };
        outcomes.extend(ruling.subjects.into_iter().map(|(function, subjects)| UseOutcome {
            property,
            function,
            subjects,
            decision,
        }));
    }
    outcomes
}

fn shortfall(callable: Callable, exhausted: bool) -> Option<Skipped> {
    let (file, function) = (&callable.unit.file, callable.function);
    let (offset, why) = match function.first_error {
        Some(error) => (error, "part of it could not be parsed"),
        None if exhausted => (function.span.start, "it is too large to walk to the end"),
        None => return None,
    };
    let reason = format!("`{}` was analysed in part: {why}", function.full_name);
    Some(Skipped { path: file.path.clone(), line: Some(file.line(offset)), reason, incomplete: false })
}

/// Whether some input gets through the function without an error.
pub fn can_return(program: &Program, callable: Callable) -> bool {
    let mut terms = Terms::default();
    let facts = guards_of(program, callable, &mut terms, &mut Prover::default()).exit_facts;
    facts.is_some_and(|facts| !matches!(satisfy(&mut terms, &facts), Answer::Unsatisfiable))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::{Scope, analyse};
    use crate::base::source::{Language, SourceFile};
    use crate::library::dialect::{COMPILED, Dialects, EAGER, XLA_KERNELS};
    use crate::program::{Program, Reading, Unit};

    /// A mistyped primitive would otherwise show only when some repository makes that call.
    #[test]
    fn every_contract_of_every_dialect_can_be_applied() {
        for dialect in Dialects::default().all() {
            for (contracts, form) in [
                (&dialect.functions, "NAME(ARGS)"),
                (&dialect.methods, "x.NAME(ARGS)"),
                (&dialect.fields, "x.NAME"),
                (&dialect.results, "t.NAME(ARGS)"),
            ] {
                for contract in contracts.all() {
                    let used = form
                        .replace("NAME", &contract.pattern.text.replace('*', "X"))
                        .replace("ARGS", &vec!["x"; contract.params.len()].join(", "));
                    let text = if dialect.language == Language::Python {
                        format!("def f(x):\n  {used}\n")
                    } else {
                        format!("void f(int x, Tensor t) {{ {used}; }}")
                    };
                    let program = Program::of(Arc::new(Unit::parse_as(SourceFile::new("a", text), dialect.clone())));
                    let is_read = [EAGER, COMPILED, XLA_KERNELS].contains(&dialect.name);
                    let reading =
                        is_read.then(|| Reading { dialect: dialect.clone(), backend: "CPU", meta_functions: vec![] });
                    let skipped = analyse(&Program { reading, ..program }, Scope::of(&|_| true)).skipped;
                    assert!(skipped.is_empty() || used == "sizeof()", "{}: {used}", dialect.name);
                }
            }
        }
    }
}
