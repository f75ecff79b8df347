//! Reads of an element, which must be in bounds. Where the index comes from decides which of four rules applies.

use rustc_hash::FxHashMap;

use super::claim::{Claim, Goal, Mitigates};
use super::{empty, index, mismatch, rank};
use crate::base::outcome::Reason;
use crate::base::source::Language;
use crate::exec::{Event, GuardKind, Point, Use};
use crate::logic::{Id, Kind, Op, Role, Terms};

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Event::Use(Use::Element { list, index }) = *event else { return vec![] };
    Vec::from_iter(match element(point.terms, point.bounds, list, index, point.dialect.language) {
        Some(claim) if point.terms.op(list) == Op::Shape => {
            Some(Claim { mitigates: Some(stale_read(point, list, index)), ..claim })
        }
        claim => claim.or_else(|| of_unknown_range(point, list, index)),
    })
}

/// A read that concerns an input, and that no rule can report. It is still proven, or counted as undecided.
fn of_unknown_range<'p>(point: &mut Point, list: Id, index: Id) -> Option<Claim<'p>> {
    let (is_python, terms) = (point.is_python(), &mut *point.terms);
    let is_list = matches!(terms.kind(list), Kind::Integers | Kind::Tensors | Kind::List);
    // Python raises on a bad index, and its subscripts are often not numbers.
    if !is_list || is_python || terms.inputs(list).is_empty() && terms.inputs(index).is_empty() {
        return None;
    }
    let len = terms.len(list);
    let claim = Claim::new(&index::UNKNOWN_LENGTH, terms.owner(list), [terms.at_least(index, 0), terms.lt(index, len)]);
    Some(claim.inconclusive(Reason::UnknownRange).given_understood(terms, index).given_understood(terms, len))
}

/// A shape keeps its first few sizes inline, so a read past its end may give a stale number and no crash.
fn stale_read(point: &Point, shape: Id, axis: Id) -> Mitigates {
    let (tensor, facts, later_guards) = (point.terms.owner(shape), point.state.facts.clone(), point.trace.guards.len());
    Box::new(move |point| {
        let (terms, has_room) = (&mut *point.terms, point.dialect.inline_axes > 1);
        let rank = terms.rank(tensor);
        let (has_axis, has_any) = (terms.has_axis(tensor, axis), terms.at_least(rank, 1));
        if has_room && point.prover.proves(terms, &[&facts[..], &[has_any]].concat(), has_axis) {
            return Some("only a scalar breaks it, and the read then gives a stale number");
        }
        let is_inline = match terms.as_int(axis) {
            Some(axis) => axis < point.dialect.inline_axes,
            None => has_room && !terms.operands(axis).iter().any(|part| terms.is_user_value(*part)),
        };
        let is_size = |part: &Id| terms.is_size_of(*part, tensor) || terms.is_rank_of(*part, tensor);
        let mut later = point.trace.guards[later_guards..].iter().filter(|guard| guard.kind == GuardKind::Rejects);
        let is_checked_later = has_room && point.trace.handed_on.contains(&tensor)
            || later.any(|guard| terms.subterms(guard.formula).iter().any(is_size));
        (is_inline && is_checked_later).then_some("the read gives a stale number, which a later check may refuse")
    })
}

/// `index` with each loop counter at the end of its range that makes it greatest, or least.
fn extreme(
    terms: &mut Terms,
    bounds: &FxHashMap<Id, (Id, Id)>,
    mut index: Id,
    greatest: bool,
    counters: &mut Vec<Id>,
) -> Option<Id> {
    for _nesting in 0..4 {
        let Some(&(counter, coefficient)) =
            terms.linear(index).parts.iter().rev().find(|part| terms.is_counter(part.0))
        else {
            // A counter within a product has no simple extreme.
            return terms.operands(index).iter().all(|part| !terms.is_counter(*part)).then_some(index);
        };
        let (low, high) = *bounds.get(&counter)?;
        let shift = terms.sub(if (coefficient > 0) == greatest { high } else { low }, counter);
        index = terms.add_scaled(index, coefficient, shift);
        counters.push(counter);
    }
    None
}

fn is_operand_count(terms: &Terms, id: Id) -> bool {
    terms.op(id) == Op::Len && matches!(terms.op(terms.arg(id, 0)), Op::Input(Role::Operand, _))
}

/// `list[index]`. Which rule it falls under depends on where the index comes from.
fn element<'p>(
    terms: &mut Terms,
    bounds: &FxHashMap<Id, (Id, Id)>,
    list: Id,
    index: Id,
    language: Language,
) -> Option<Claim<'p>> {
    if !matches!(terms.kind(list), Kind::Integers | Kind::Tensors | Kind::List)
        || !matches!(terms.kind(index), Kind::Integer | Kind::Unsigned | Kind::Untyped)
    {
        return None;
    }
    let (len, mut counters) = (terms.len(list), vec![]);
    let (first, last) =
        (extreme(terms, bounds, index, false, &mut counters)?, extreme(terms, bounds, index, true, &mut counters)?);
    let parts = [terms.operands(first), terms.operands(last)].concat();
    if !terms.is_understood(first) || !terms.is_understood(last) {
        return None;
    }
    let zero = terms.int(0);
    let least = if language == Language::Python { terms.sub(zero, len) } else { zero };
    let lower = Goal { needed: terms.le(least, index), wanted: terms.le(least, first), open_ended: false, about: None };
    let upper = Goal {
        needed: terms.lt(index, len),
        wanted: terms.lt(last, len),
        open_ended: !terms.is_understood(len),
        about: None,
    };
    let owner =
        terms.owner(if terms.op(list) == Op::Sized(0) && terms.op(len) == Op::Dim { terms.arg(len, 0) } else { list });
    let own_inputs = terms.inputs(len);
    // Only the sign of a running total is known.
    if parts.iter().any(|part| matches!(terms.op(*part), Op::Total(_))) {
        return None;
    }
    let (hazard, subject) = match parts.iter().find(|part| terms.is_user_value(**part)) {
        // Of a Python argument with no declared type, too little is known.
        Some(value) if terms.kind(*value) == Kind::Untyped && language == Language::Python => {
            (&index::UNKNOWN_LENGTH, *value)
        }
        Some(value) if !upper.open_ended => (&index::UNBOUNDED, *value),
        Some(value) if *value == index && language == Language::Cpp => (&index::UNKNOWN_LENGTH, index),
        _ if upper.open_ended || own_inputs.is_empty() => return None,
        // The operator's declaration ties the lengths of its lists of inputs.
        _ if !parts.is_empty()
            && parts.iter().chain([&len]).all(|part| is_operand_count(terms, *part))
            && !parts.contains(&len) =>
        {
            return None;
        }
        _ if parts.iter().flat_map(|part| terms.inputs(*part)).any(|input| !own_inputs.contains(&input)) => {
            (&mismatch::SIZES, owner)
        }
        _ if terms.op(list) == Op::Shape => (&rank::AXIS, owner),
        _ if !counters.is_empty() && terms.linear(last).coefficient(len) > 0 => (&index::OVERRUN, owner),
        // Different sizes of one tensor, which only its rank relates.
        _ if !parts.is_empty() && terms.linear(last).coefficient(len) == 0 => return None,
        // A small vector of the function's own often has room to spare.
        _ if matches!(terms.op(list), Op::Sized(1..)) => (&empty::OWN, owner),
        _ if matches!(terms.as_int(last), Some(0 | -1)) || terms.offset(len, -1) == last => (&empty::FIRST, owner),
        _ => (&empty::SHORT, owner),
    };
    let mut upper = upper;
    if hazard.rule.id == mismatch::RULE.id && terms.op(len) == Op::Numel {
        // Where the first dimension is compared, a zero in a later one is not worth a word.
        let rows = terms.dim(owner, zero);
        let either = [upper.needed, terms.lt(index, rows)];
        upper.needed = terms.or(&either);
    }
    let from_end = terms.as_int(index).is_some_and(|index| index < 0);
    let goals = match terms.as_int(index) {
        Some(_) if !from_end => vec![upper],
        Some(_) => vec![lower],
        None => vec![lower, upper],
    };
    Some(Claim { counters, ..Claim::new(hazard, subject, goals) })
}
