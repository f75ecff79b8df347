//! Gets past a test that is not understood, by asking more of the inputs than any outcome of that test does.
//!
//! `flag || n > 0` may hold because of either side. Values that break a goal although `n > 0` pass it whatever `flag` is.

use super::unknown::{hiding_facts, is_understood_operand};
use crate::base::finding::Property;
use crate::exec::Point;
use crate::logic::solver::{Answer, Model};
use crate::logic::{Id, Op};
use crate::rules::Goal;

/// Values that break `goal`, however the tests in `hiding`, which are not understood, come out.
pub fn refute(point: &mut Point, property: Property, goal: &Goal, hiding: &[Id]) -> Option<Model> {
    let mut facts = point.state.facts.clone();
    for fact in hiding {
        let strict = strictest(point, *fact);
        if !hiding_facts(point, &point.terms.conjuncts(strict), property, goal).is_empty() {
            return None;
        }
        facts.push(strict);
    }
    match point.prover.refute(point.terms, &facts, goal.needed) {
        Answer::Satisfied(model) => Some(model),
        _ => None,
    }
}

/// A formula that implies `formula` for each outcome of its unknown tests that lets it hold at all.
fn strictest(point: &mut Point, formula: Id) -> Id {
    let is_understood =
        |formula: &Id| point.terms.operands(*formula).into_iter().all(|it| is_understood_operand(point, it));
    let args = point.terms.args(formula);
    let understood: Vec<Id> = args.iter().copied().filter(is_understood).collect();
    match point.terms.op(formula) {
        _ if is_understood(&formula) => formula,
        Op::Or if !understood.is_empty() => point.terms.or(&understood),
        Op::Or | Op::And => {
            let parts: Vec<Id> = args.iter().map(|part| strictest(point, *part)).collect();
            let parts = consistent(point, &parts);
            point.terms.and(&parts)
        }
        Op::Forall => {
            let body = strictest(point, args[1]);
            let parts = point.terms.conjuncts(body);
            let each: Vec<Id> = parts.into_iter().map(|part| point.terms.node(Op::Forall, &[args[0], part])).collect();
            point.terms.and(&each)
        }
        _ => formula,
    }
}

/// The conjuncts of `parts`, without the unknown tests that stand there both ways, since each only chose between arms.
fn consistent(point: &mut Point, parts: &[Id]) -> Vec<Id> {
    let all: Vec<Id> = parts.iter().flat_map(|part| point.terms.conjuncts(*part)).collect();
    all.iter().copied().filter(|part| !all.contains(&point.terms.not(*part))).collect()
}
