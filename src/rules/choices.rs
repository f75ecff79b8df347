//! A use of `test ? input : other`, where the test or the other value is not understood, is still a use of the input.

use crate::exec::Use;
use crate::logic::{Id, Op, Terms};

/// How many choices within one value are opened.
const MAX_CHOICES: usize = 2;

/// The forms of `operation` in which every choice has gone to a value that follows from the inputs, each with its tests.
pub fn understood_forms<'p>(terms: &mut Terms<'p>, operation: Use<'p>) -> Vec<(Vec<Id>, Use<'p>)> {
    if let Use::Element { list, index } = operation
        && let positions @ [_, _, ..] = &terms.choices(index)[..]
        && positions.iter().all(|(_, position)| terms.as_int(*position).is_some())
    {
        return positions.iter().map(|(tests, index)| (tests.clone(), Use::Element { list, index: *index })).collect();
    }
    let mut forms = |value: Id, with: &dyn Fn(Id) -> Use<'p>| {
        let opened = if terms.is_understood(value) { vec![] } else { open(terms, value, MAX_CHOICES) };
        opened.into_iter().map(|(tests, value)| (tests, with(value))).collect()
    };
    match operation {
        Use::Element { list, index } => forms(list, &|list| Use::Element { list, index }),
        Use::Rank { tensor, rank } => forms(tensor, &|tensor| Use::Rank { tensor, rank }),
        Use::Reinterpret { tensor, ty, dispatched } => {
            forms(tensor, &|tensor| Use::Reinterpret { tensor, ty, dispatched })
        }
        Use::Scalar { tensor } => forms(tensor, &|tensor| Use::Scalar { tensor }),
        Use::Division { op, dividend, divisor, written } => {
            forms(divisor, &|divisor| Use::Division { op, dividend, divisor, written })
        }
        _ => vec![],
    }
}

fn open(terms: &mut Terms, value: Id, choices_left: usize) -> Vec<(Vec<Id>, Id)> {
    if terms.is_understood(value) {
        return Vec::from_iter((!terms.inputs(value).is_empty()).then_some((vec![], value)));
    }
    let is_opaque = |id: Id| matches!(terms.op(id), Op::Call(_) | Op::Field(_) | Op::Property(_) | Op::Ite);
    let parts = terms.reachable(value, |id| !is_opaque(id));
    let choice = parts.into_iter().find(|id| terms.op(*id) == Op::Ite && !terms.is_understood(*id));
    let Some(choice) = choice.filter(|_| choices_left > 0) else { return vec![] };
    let (test, mut forms) = (terms.arg(choice, 0), vec![]);
    for (test, arm) in [(test, terms.arg(choice, 1)), (terms.not(test), terms.arg(choice, 2))] {
        let chosen = terms.substitute(value, choice, arm);
        // A test that is not understood may be just what tells a good input from a bad one.
        let is_unknown_test_of = |input: &Id| !terms.is_understood(test) && terms.contains(test, *input);
        if !terms.inputs(chosen).iter().any(is_unknown_test_of) {
            let inner = open(terms, chosen, choices_left - 1);
            forms.extend(inner.into_iter().map(|(tests, value)| ([tests, vec![test]].concat(), value)));
        }
    }
    forms
}
