//! Judges a claim that someone states in words of the source: in this function, this condition must hold.

use rustc_hash::FxHashSet;

use super::condition::watch;
use super::condition_observer::{ConditionObserver, ConditionVerdict};
use super::roots::for_each_root;
use crate::base::finding::{Evidence, Location};
use crate::base::outcome::Reason;
use crate::exec::{Watch, guards_of, walk};
use crate::logic::Terms;
use crate::logic::prover::Prover;
use crate::program::{Callable, Program, calls};
use crate::syntax::ir::Expr;

pub struct Judgement {
    pub verdict: ConditionVerdict,
    pub needed: Vec<Evidence>,
}

/// What the walks show of a watched condition.
pub(super) struct Observed {
    pub judgement: Judgement,
    pub open_use: Option<Location>,
}

/// `has_all_callers` says of a function whether `program` holds every caller of it.
/// The error says why the condition does not fit the function.
pub fn judge_stated(
    program: &Program,
    callable: Callable,
    condition: &Expr,
    has_all_callers: &dyn Fn(Callable) -> bool,
) -> Result<Judgement, String> {
    Ok(observe(program, watch(program, callable, condition)?, has_all_callers).judgement)
}

pub(super) fn observe<'p>(
    program: &'p Program,
    watch: Watch<'p>,
    has_all_callers: &dyn Fn(Callable) -> bool,
) -> Observed {
    let (callable, mut terms) = (watch.callable, Terms::default());
    let (alone, _) = observe_from(program, callable, watch, &mut terms);
    let is_peer_evidence = twin_enforces(program, callable, &alone, &mut terms);
    let evidence = [(alone.is_needed_by_use, Evidence::Use), (is_peer_evidence, Evidence::Peer)];
    let needed = evidence.into_iter().filter_map(|(is_there, evidence)| is_there.then_some(evidence)).collect();
    let verdict = match alone.verdict() {
        enforced @ ConditionVerdict::Enforced { .. } => enforced,
        own => among_callers(program, watch, own, has_all_callers),
    };
    Observed { judgement: Judgement { verdict, needed }, open_use: alone.open_use }
}

pub(super) fn observe_from<'p>(
    program: &'p Program,
    root: Callable<'p>,
    watch: Watch<'p>,
    terms: &mut Terms<'p>,
) -> (ConditionObserver<'p>, FxHashSet<usize>) {
    let mut observer = ConditionObserver::new(program, watch);
    let walked = walk(program, root, terms, &mut observer).walked;
    (observer, walked)
}

/// The function does not enforce the condition itself, and has the verdict `own`. Every caller may.
fn among_callers<'p>(
    program: &'p Program,
    watch: Watch<'p>,
    own: ConditionVerdict,
    has_all_callers: &dyn Fn(Callable) -> bool,
) -> ConditionVerdict {
    let function = watch.callable;
    let (mut verdicts, mut followed, mut is_called_by_users) = (vec![], vec![], false);
    for_each_root(program, &[function], |root| {
        if root.callable.is(function) {
            is_called_by_users = root.is_exposed || root.lacks_callers && has_all_callers(function);
            return Default::default();
        }
        let (observer, walked) = observe_from(program, root.callable, watch, &mut Terms::default());
        // A caller that is not in the program may check what this root leaves open.
        let is_top = root.is_exposed || root.lacks_callers && has_all_callers(root.callable);
        verdicts.extend(observer.verdicts.into_iter().map(|verdict| match verdict {
            ConditionVerdict::Open { .. } if !is_top => ConditionVerdict::Unknown(Reason::UnfollowedCaller),
            other => other,
        }));
        followed.extend(observer.callers);
        walked
    });
    if is_called_by_users {
        return own;
    }
    let mut callers = program
        .units
        .iter()
        .flat_map(|unit| unit.callables())
        .filter(|caller| !caller.is(function) && calls(program, *caller, function));
    if !has_all_callers(function) || callers.any(|caller| !followed.contains(&caller.key())) {
        verdicts.push(ConditionVerdict::Unknown(Reason::UnfollowedCaller));
    }
    ConditionVerdict::worst(verdicts).unwrap_or(own)
}

/// Twins name their parameters alike, so their walks give the same terms for them.
fn twin_enforces<'p>(
    program: &'p Program,
    callable: Callable<'p>,
    observer: &ConditionObserver,
    terms: &mut Terms<'p>,
) -> bool {
    let (Some(formula), mut prover) = (observer.formula, Prover::default()) else { return false };
    !prover.proves(terms, &[], formula)
        && program.twins(callable).into_iter().any(|twin| {
            let facts = guards_of(program, twin, terms, &mut prover).exit_facts;
            facts.is_some_and(|facts| prover.proves(terms, &facts, formula))
        })
}
