use rustc_hash::FxHashMap;

use super::{Goal, Hazard, Obligation, Rule, empty, mismatch, rank};
use crate::analysis::term::{Id, Op, Role, Terms};
use crate::base::finding::{Confidence, Property, Violation};
use crate::base::source::Language;
use crate::library::dialect::Kind;

pub static RULE: Rule = Rule {
    id: "unbounded-index",
    summary: "An index or axis comes from the user and is not bounded on both sides.",
    page: "\
An index, an axis or a loop bound that the user chooses must lie within the list that it
indexes. A bound on one side only, a bound that is off by one, and a bound on one of two
indices are reported as insufficient.

Reported:

    TORCH_CHECK(axis < input.dim());
    const int64_t length = input.sizes()[axis];

Instead:

    TORCH_CHECK(axis < input.dim() && axis >= 0);
    const int64_t length = input.sizes()[axis];

`maybe_wrap_dim`, `canonicalize_axis` and `FastBoundsCheck` all count as bounds.

A cursor that adds up a user's lengths, and an argument that is added to a pointer, need an upper bound.",
};

static UNBOUNDED: Hazard = Hazard {
    headline: "{} comes from the user, and may be out of bounds",
    need: "an index within the bounds",
    consequence: "it reads or writes out of bounds",
    ..Hazard::missing(&RULE, Property::Index, Confidence::High)
};

static UNKNOWN_LENGTH: Hazard = Hazard { confidence: Confidence::Medium, ..UNBOUNDED };

static OVERRUN: Hazard = Hazard {
    violation: Violation::Improper,
    confidence: Confidence::Medium,
    headline: "the loop runs past the end of {}",
    ..UNBOUNDED
};

static CURSOR: Hazard = Hazard {
    headline: "{} adds up lengths from the user, and may pass the end",
    need: "lengths that add up to no more than there is",
    ..UNKNOWN_LENGTH
};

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
pub fn element(
    terms: &mut Terms,
    bounds: &FxHashMap<Id, (Id, Id)>,
    list: Id,
    index: Id,
    language: Language,
) -> Option<Obligation> {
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
    if let Some(&total) = parts.iter().find(|part| matches!(terms.op(**part), Op::Total(_))) {
        // A comparison of the same lengths' sum with anything is taken to be the bound.
        let goal = Goal { open_ended: true, about: Some(total), ..Goal::from(upper.needed) };
        return matches!(terms.op(owner), Op::Input(..)).then(|| Obligation::new(&CURSOR, total, [goal]));
    }
    let (hazard, subject) = match parts.iter().find(|part| terms.is_user_value(**part)) {
        // Of a Python argument with no declared type, too little is known.
        Some(value) if terms.kind(*value) == Kind::Untyped && language == Language::Python => (&UNKNOWN_LENGTH, *value),
        Some(value) if !upper.open_ended => (&UNBOUNDED, *value),
        Some(value) if *value == index && language == Language::Cpp => (&UNKNOWN_LENGTH, index),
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
        _ if !counters.is_empty() && terms.linear(last).coefficient(len) > 0 => (&OVERRUN, owner),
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
    Some(Obligation { counters, ..Obligation::new(hazard, subject, goals) })
}

/// `pointer + offset`, where the offset is computed from an element of an input or from an argument.
pub fn offset(terms: &mut Terms, pointer: Id, offset: Id) -> Option<Obligation> {
    let is_read_index = |part: &Id| {
        terms.op(*part) == Op::Element
            && matches!(terms.op(terms.arg(*part, 0)), Op::Data(_))
            && terms.is_user_value(*part)
    };
    let Some(index) = terms.operands(offset).into_iter().find(is_read_index) else {
        return position(terms, pointer, offset);
    };
    let zero = terms.int(0);
    // An index that is scaled picks a row.
    let rows = if index == offset { terms.numel(pointer) } else { terms.dim(pointer, zero) };
    let upper = Goal { open_ended: true, about: Some(index), ..Goal::from(terms.lt(index, rows)) };
    Some(Obligation::new(&UNKNOWN_LENGTH, index, [Goal::from(terms.at_least(index, 0)), upper]))
}

/// An argument or a running total says where in an input to start. An unsigned sum needs only an upper bound.
fn position(terms: &mut Terms, pointer: Id, offset: Id) -> Option<Obligation> {
    let parts = terms.operands(offset);
    let is_chosen =
        |part: &&Id| matches!(terms.op(**part), Op::Input(..) | Op::Total(_)) && terms.is_user_value(**part);
    let is_input = terms.arms(terms.owner(pointer)).iter().any(|arm| matches!(terms.op(*arm), Op::Input(..)));
    let start = *parts.iter().find(is_chosen).filter(|_| is_input)?;
    let is_total = matches!(terms.op(start), Op::Total(_));
    // Beside a loop's counter, an argument is the length of a row.
    if !is_total && parts.iter().any(|part| matches!(terms.op(*part), Op::Counter(..) | Op::Fresh(..))) {
        return None;
    }
    let (count, end) = (terms.numel(pointer), if is_total { offset } else { start });
    let goal = Goal { open_ended: true, about: Some(start), ..Goal::from(terms.le(end, count)) };
    Some(Obligation::new(if is_total { &CURSOR } else { &UNKNOWN_LENGTH }, start, [goal]))
}
