//! When a failed proof shows nothing, because something that the evaluator does not understand may establish the goal.

use crate::base::finding::Property;
use crate::base::outcome::Reason;
use crate::exec::{Point, Step};
use crate::logic::{Id, Kind, Op, Role};
use crate::rules::Goal;

/// Why values that break the goal would not show a bug, if there is such a reason. `property` is what the goal is about.
pub fn unknown_reason(point: &Point, property: Property, goal: &Goal) -> Option<Reason> {
    let terms = &*point.terms;
    let operands = terms.operands(goal.about.unwrap_or(goal.wanted));
    let (keys, unknowns): (Vec<Id>, Vec<Id>) = operands.iter().partition(|operand| terms.is_understood(**operand));
    let inputs: Vec<Id> = keys.iter().flat_map(|key| terms.inputs(*key)).collect();
    let parts: Vec<Id> =
        keys.iter().flat_map(|key| terms.reachable(*key, |id| !matches!(terms.op(id), Op::Input(..)))).collect();
    if inputs.is_empty() || !unknowns.is_empty() && !goal.open_ended {
        return Some(Reason::UnknownValue);
    }
    let is_operand = |part: &Id| matches!(terms.op(*part), Op::Input(Role::Operand, _));
    // Whatever is given only a tensor's shape cannot check its elements.
    let is_element = |key: &Id| terms.op(*key) == Op::Element && matches!(terms.op(terms.arg(*key, 0)), Op::Data(_));
    let is_hidden = |key: &Id| {
        terms.reachable(*key, |id| !matches!(terms.op(id), Op::Input(..))).iter().any(|part| {
            point.trace.maybe_checked.contains(part) && !(is_element(key) && point.has_shown_only_shape(*part))
                || point.trace.are_operands_maybe_checked && is_operand(part)
        })
    };
    if keys.iter().any(is_hidden) {
        return Some(Reason::UnresolvedCall);
    }
    if inputs.iter().any(|input| may_have_alias(point, *input)) {
        return Some(Reason::PossibleAlias);
    }
    let about_emptiness = matches!(property, Property::Empty | Property::Zero | Property::Size | Property::Shape)
        && keys.iter().any(|key| matches!(terms.op(*key), Op::Dim | Op::Numel | Op::Len));
    // A loop of unknown length may be one that does not run for this input.
    let in_unknown_loop =
        || point.frames.iter().flat_map(|frame| &frame.trail).any(|step| matches!(step, Step::Loop(None)));
    if about_emptiness && property != Property::Shape && in_unknown_loop() {
        return Some(Reason::UnknownLoop);
    }
    if parts.iter().any(|part| is_earlier_item(point, *part)) {
        return Some(Reason::UnknownTest);
    }
    // An unknown size can follow only from a tensor that the code has measured, or has let out of its sight.
    let may_be_source = |input: &Id| {
        terms.kind(*input) != Kind::Tensor
            || point.trace.measured.contains(input)
            || point.trace.handed_on.contains(input)
    };
    let may_be_derived = about_emptiness && property != Property::Shape && inputs.iter().any(may_be_source);
    let may_help = |fact: &Id| {
        let unknowns = unknown_operands(point, *fact, property, goal);
        // To refuse one value is to set no limit.
        let is_exception = terms.op(*fact) == Op::Not && terms.op(terms.arg(*fact, 0)) == Op::IsZero;
        if unknowns.is_empty() && (!goal.open_ended || is_exception) {
            return false;
        }
        let is_property = |id| matches!(terms.op(id), Op::Dtype | Op::Device | Op::Property(_));
        let wraps_key = |unknown: &Id| {
            let inner = terms.reachable(*unknown, |id| {
                !is_property(id) && !terms.is_understood(id)
                    || terms.op(id) == Op::List
                    || id == *unknown && !is_property(id)
            });
            inner.iter().filter(|part| terms.op(**part) != Op::Shape || !keys.iter().all(is_element)).any(|part| {
                parts.contains(&terms.owner(*part)) && terms.as_int(*part).is_none()
                    || terms.operands(*part).iter().any(|operand| keys.contains(operand))
            })
        };
        let hides_emptiness = |unknown: &Id| may_be_derived && matches!(terms.op(*unknown), Op::Numel | Op::Dim);
        unknowns.iter().any(|unknown| wraps_key(unknown) || hides_emptiness(unknown))
            || goal.about.is_some_and(|count| sets_a_size(point, *fact, count))
            || (!unknowns.is_empty() || goal.open_ended)
                && keys.iter().any(|key| bounds_as_wanted(point, *fact, *key, goal))
    };
    point.state.facts.iter().any(may_help).then_some(Reason::UnknownTest)
}

/// Whether `value` is `tensors[i - 1]`, in a loop that has a check of `tensors[i]`.
fn is_earlier_item(point: &Point, value: Id) -> bool {
    let terms = &*point.terms;
    if terms.op(value) != Op::Element || terms.kind(value) != Kind::Tensor {
        return false;
    }
    let position = terms.linear(terms.arg(value, 1));
    let ([(counter, 1)], ..0) = (&position.parts[..], position.constant) else { return false };
    let is_current = |part: Id| terms.op(part) == Op::Element && *terms.args(part) == [terms.arg(value, 0), *counter];
    point.state.facts.iter().any(|fact| terms.subterms(*fact).into_iter().any(is_current))
}

/// The operands of `fact` that are not understood, and that may therefore stand for something that helps `goal`.
fn unknown_operands(point: &Point, fact: Id, property: Property, goal: &Goal) -> Vec<Id> {
    let terms = &*point.terms;
    // A type's greatest value is too large to keep anything within a tensor.
    let is_harmless = |operand: Id| {
        let is_limit = terms.op(operand) == Op::Call("max") && terms.args(operand).is_empty();
        let is_beside_the_point = property == Property::Dtype && terms.is_extent(operand);
        is_understood_operand(point, operand)
            || is_beside_the_point
            || is_limit && property != Property::Overflow && !goal.open_ended
    };
    if terms.operands(fact).into_iter().all(is_harmless) {
        return vec![];
    }
    let (premises, mut found) = (terms.literals(goal.needed), vec![]);
    // The claim says on which side of its own premises it stands.
    for literal in terms.literals(fact).into_iter().filter(|literal| !premises.contains(literal)) {
        let operands = terms.operands(literal);
        let has_dtype = property != Property::Dtype && operands.iter().any(|it| terms.op(*it) == Op::Dtype);
        let is_enumerator = |operand: Id| has_dtype && matches!(terms.op(operand), Op::Const(_));
        found.extend(operands.into_iter().filter(|operand| !is_harmless(*operand) && !is_enumerator(*operand)));
    }
    found
}

/// Whether `count` is a tensor's number of elements, and `fact` makes a size of that tensor equal to an unknown value.
fn sets_a_size(point: &Point, fact: Id, count: Id) -> bool {
    let terms = &*point.terms;
    let sets_it = |equality: Id| {
        matches!(terms.op(equality), Op::IsZero | Op::Same)
            && !terms.is_understood(equality)
            && terms.operands(equality).iter().any(|operand| terms.is_size_of(*operand, terms.arg(count, 0)))
    };
    terms.op(count) == Op::Numel && terms.subterms(fact).into_iter().any(sets_it)
}

/// Whether a kernel that takes this operand by position checks others by name, or the reverse.
fn may_have_alias(point: &Point, input: Id) -> bool {
    // The first is often a handle that a shared helper takes by position.
    let is_named = |input: Id| match (point.terms.op(input), point.terms.op(point.terms.arg(input, 0))) {
        (Op::Input(Role::Operand, _), Op::Text(_)) => Some(true),
        (Op::Input(Role::Operand, _), Op::Int(1..)) => Some(false),
        _ => None,
    };
    // The operator's declaration tells which name a position has.
    let are_distinct = |other: Id| {
        let keys = [input, other].map(|operand| point.terms.op(point.terms.arg(operand, 0)));
        let ([Op::Text(name), Op::Int(position)] | [Op::Int(position), Op::Text(name)]) = keys else { return false };
        let (registry, operators) = (point.program.registry.as_ref(), point.frames[0].callable.operators());
        registry.and_then(|it| it.input_name(&operators, position as usize)).is_some_and(|declared| declared != name)
    };
    let mut checked = point.trace.guards.iter().flat_map(|guard| point.terms.inputs(guard.formula));
    is_named(input).is_some_and(|own| checked.any(|other| is_named(other) == Some(!own) && !are_distinct(other)))
}

/// Whether a check limits the goal's value on the side that the goal wants, by whatever amount.
pub fn has_any_limit(point: &Point, goal: &Goal) -> bool {
    let keys = point.terms.operands(goal.about.unwrap_or(goal.wanted));
    let is_own =
        |fact: &&Id| point.trace.guards.iter().any(|guard| point.terms.conjuncts(guard.formula).contains(fact));
    point
        .state
        .facts
        .iter()
        .filter(is_own)
        .any(|fact| keys.iter().any(|key| bounds_as_wanted(point, *fact, *key, goal)))
}

/// Whether the prover knows all there is to know about an operand of a fact.
fn is_understood_operand(point: &Point, operand: Id) -> bool {
    let inner = if point.terms.op(operand) == Op::Present { point.terms.arg(operand, 0) } else { operand };
    point.terms.is_understood(inner)
}

/// Whether `fact` limits `key` on the side on which `goal` wants it limited.
fn bounds_as_wanted(point: &Point, fact: Id, key: Id, goal: &Goal) -> bool {
    let terms = &*point.terms;
    // The sign that `key` has where the literal says "at most zero"; 0 where either may do.
    let side = |literal: Id| match terms.op(literal) {
        Op::AtMostZero => polarity(point, terms.arg(literal, 0), key),
        _ => 0,
    };
    let mut about_key = terms.literals(fact).into_iter().filter(|literal| {
        // Equal shapes say nothing of the elements.
        let holds_key = |list: &Id| {
            terms.contains(key, terms.owner(*list)) && (terms.op(*list) != Op::Shape || terms.op(key) != Op::Element)
        };
        let is_whole = terms.op(*literal) == Op::Same && terms.args(*literal).iter().any(holds_key);
        is_whole || terms.operands(*literal).iter().any(|operand| is_like(point, *operand, key))
    });
    // A branch on the sign sets no limit.
    let is_sign_test = |literal: Id| {
        goal.open_ended && terms.op(literal) == Op::AtMostZero && {
            let sum = terms.linear(terms.arg(literal, 0));
            sum.parts.len() == 1 && sum.constant.abs() <= 1 && literal != fact
        }
    };
    about_key.any(|literal| side(literal) * side(goal.wanted) >= 0 && !is_sign_test(literal))
}

/// 1 if `value` grows with `key`, -1 if it shrinks, and 0 if that cannot be told.
fn polarity(point: &Point, value: Id, key: Id) -> i64 {
    let terms = &*point.terms;
    let of_atom = |atom: Id| match terms.op(atom) {
        _ if is_like(point, atom, key) => 1,
        Op::Ite => (polarity(point, terms.arg(atom, 1), key) + polarity(point, terms.arg(atom, 2), key)).signum(),
        _ => 0,
    };
    terms
        .linear(value)
        .parts
        .iter()
        .map(|(atom, coefficient)| of_atom(*atom) * coefficient.signum())
        .sum::<i64>()
        .signum()
}

/// Whether two operands are the same, or may be the same element of one list.
fn is_like(point: &Point, a: Id, b: Id) -> bool {
    let terms = &*point.terms;
    let is_indexed = terms.op(a) == terms.op(b)
        && matches!(terms.op(a), Op::Element | Op::Dim)
        && terms.arg(a, 0) == terms.arg(b, 0);
    let are_totals =
        matches!((terms.op(a), terms.op(b)), (Op::Total(_), Op::Total(_))) && terms.arg(a, 0) == terms.arg(b, 0);
    a == b
        || are_totals
        || is_indexed && (terms.as_int(terms.arg(a, 1)).is_none() || terms.as_int(terms.arg(b, 1)).is_none())
}
