//! When a failed proof shows nothing, because something that the evaluator does not understand may establish the goal.

use crate::base::finding::Property;
use crate::base::outcome::Reason;
use crate::exec::{Point, Step};
use crate::logic::{Id, Kind, Op, Role, Terms};
use crate::rules::Goal;

/// Why values that break the goal would not show a bug, if there is such a reason. `property` is what the goal is about.
pub fn unknown_reason(point: &Point, property: Property, goal: &Goal) -> Option<Reason> {
    let is_hidden = || !hiding_facts(point, &point.state.facts, property, goal).is_empty();
    reason_beside_tests(point, property, goal).or_else(|| is_hidden().then_some(Reason::UnknownTest))
}

/// The same, leaving out the tests on the way to the goal.
pub fn reason_beside_tests(point: &Point, property: Property, goal: &Goal) -> Option<Reason> {
    let terms = &*point.terms;
    let Keys { keys, inputs, has_unknowns, .. } = Keys::of(terms, goal);
    if inputs.is_empty() || has_unknowns && !goal.open_ended {
        return Some(Reason::UnknownValue);
    }
    let is_operand = |part: &Id| matches!(terms.op(*part), Op::Input(Role::Operand, _));
    let is_hidden = |key: &Id| {
        terms.reachable(*key, |id| !matches!(terms.op(id), Op::Input(..))).iter().any(|part| {
            point.trace.maybe_checked.contains(part) && !(is_element(terms, *key) && point.has_shown_only_shape(*part))
                || point.trace.are_operands_maybe_checked && is_operand(part)
        })
    };
    if keys.iter().any(is_hidden) {
        return Some(Reason::UnresolvedCall);
    }
    if inputs.iter().any(|input| may_have_alias(point, *input)) {
        return Some(Reason::PossibleAlias);
    }
    if keys.iter().any(|key| is_bounded_through_order(point, *key, goal)) {
        return Some(Reason::UnknownTest);
    }
    // A loop of unknown length may be one that does not run for this input.
    let in_unknown_loop =
        || point.frames.iter().flat_map(|frame| &frame.trail).any(|step| matches!(step, Step::Loop(None)));
    let is_too_large =
        |key: &Id| terms.op(goal.wanted) == Op::AtMostZero && polarity(point, terms.arg(goal.wanted, 0), *key) > 0;
    (is_about_emptiness(terms, property, &keys) && !keys.iter().all(is_too_large) && in_unknown_loop())
        .then_some(Reason::UnknownLoop)
}

/// Whether `key` is an element of a list that is checked to be sorted, and another element has the limit that is wanted.
fn is_bounded_through_order(point: &Point, key: Id, goal: &Goal) -> bool {
    let terms = &*point.terms;
    let elements = |literal: Id| terms.atoms(literal).iter().filter(|atom| is_like(point, **atom, key)).count();
    let orders =
        |fact: &Id| terms.op(*fact) == Op::Forall && terms.literals(*fact).into_iter().any(|it| elements(it) > 1);
    let limits = |fact: &Id| elements(*fact) == 1 && !terms.has_forall(*fact) && !terms.contains(*fact, key);
    is_element(terms, key)
        && point.state.facts.iter().any(orders)
        && point.state.facts.iter().any(|fact| limits(fact) && bounds_as_wanted(point, *fact, key, goal))
}

/// The operands of a goal that are understood.
struct Keys {
    keys: Vec<Id>,
    inputs: Vec<Id>,
    /// The keys, and all between them and their inputs.
    parts: Vec<Id>,
    has_unknowns: bool,
}

impl Keys {
    fn of(terms: &Terms, goal: &Goal) -> Self {
        let operands = terms.operands(goal.about.unwrap_or(goal.wanted));
        let keys: Vec<Id> = operands.iter().copied().filter(|operand| terms.is_understood(*operand)).collect();
        let inputs = keys.iter().flat_map(|key| terms.inputs(*key)).collect();
        let parts = keys.iter().flat_map(|key| terms.reachable(*key, |id| !matches!(terms.op(id), Op::Input(..))));
        Self { inputs, parts: parts.collect(), has_unknowns: keys.len() < operands.len(), keys }
    }
}

/// Whatever is given only a tensor's shape cannot check its elements.
fn is_element(terms: &Terms, key: Id) -> bool {
    terms.op(key) == Op::Element && matches!(terms.op(terms.arg(key, 0)), Op::Data(_))
}

fn is_about_emptiness(terms: &Terms, property: Property, keys: &[Id]) -> bool {
    matches!(property, Property::Empty | Property::Zero | Property::Size)
        && keys.iter().any(|key| matches!(terms.op(*key), Op::Dim | Op::Numel | Op::Len))
}

/// Those of `facts` that may establish `goal` in a way that the prover cannot see.
pub fn hiding_facts(point: &Point, facts: &[Id], property: Property, goal: &Goal) -> Vec<Id> {
    let terms = &*point.terms;
    let Keys { keys, inputs, parts, .. } = Keys::of(terms, goal);
    // An unknown size can follow only from a tensor that the code has measured, or has let out of its sight.
    let may_be_source = |input: &Id| match terms.kind(*input) {
        Kind::Tensor => point.trace.measured.contains(input) || point.trace.handed_on.contains(input),
        // Too few sizes or strides do not make a tensor empty.
        Kind::Integers => keys.iter().any(|key| terms.op(*key) != Op::Len && terms.contains(*key, *input)),
        _ => true,
    };
    let sources: Vec<Id> = inputs.into_iter().filter(may_be_source).collect();
    let hides_emptiness = |unknown: &Id| {
        let may_lead_to_source = |part: &Id| matches!(terms.op(*part), Op::Fresh(..)) || sources.contains(part);
        matches!(terms.op(*unknown), Op::Numel | Op::Dim)
            && !sources.is_empty()
            && is_about_emptiness(terms, property, &keys)
            && terms.subterms(*unknown).iter().any(may_lead_to_source)
    };
    let is_property = |id| matches!(terms.op(id), Op::Dtype | Op::Device | Op::Property(_));
    // `(indices >= 0).all()` compares the tensor itself.
    let is_compared_whole = |operand: &Id| terms.kind(*operand) == Kind::Tensor && parts.contains(operand);
    let wraps_key = |unknown: &Id| {
        let inner = terms.reachable(*unknown, |id| {
            !is_property(id) && !terms.is_understood(id)
                || terms.op(id) == Op::List
                || id == *unknown && !is_property(id)
        });
        let tells_of_key = |part: &&Id| {
            let is_sized = |key: &Id| !is_element(terms, *key) && terms.contains(*key, terms.owner(**part));
            terms.op(**part) != Op::Shape || keys.iter().any(is_sized)
        };
        inner.iter().filter(tells_of_key).any(|part| {
            parts.contains(&terms.owner(*part)) && terms.as_int(*part).is_none()
                || terms.operands(*part).iter().any(|operand| keys.contains(operand) || is_compared_whole(operand))
        })
    };
    // A test of `indices.max()` says nothing of how small an index may be.
    let is_other_end = |unknown: &Id| {
        let [key] = keys.iter().copied().filter(|key| is_element(terms, *key)).collect::<Vec<_>>()[..] else {
            return false;
        };
        let side =
            if terms.op(goal.wanted) == Op::AtMostZero { polarity(point, terms.arg(goal.wanted, 0), key) } else { 0 };
        let tested = terms.owner(if terms.op(*unknown) == Op::Element { terms.arg(*unknown, 0) } else { *unknown });
        matches!((terms.op(tested), side), (Op::Call("max"), -1) | (Op::Call("min"), 1))
            && *terms.args(tested) == [terms.owner(terms.arg(key, 0))]
    };
    let is_about_size = goal.about.is_some() || is_about_emptiness(terms, property, &keys);
    let may_help = |fact: &Id| {
        if parts.iter().any(|part| checks_later_item(terms, *fact, *part)) {
            return true;
        }
        let unknowns = unknown_operands(point, *fact, property, goal);
        // To refuse one value is to set no limit.
        let is_exception = terms.op(*fact) == Op::Not && terms.op(terms.arg(*fact, 0)) == Op::IsZero;
        if unknowns.is_empty() && (!goal.open_ended || is_exception) {
            return false;
        }
        unknowns.iter().any(|unknown| wraps_key(unknown) && !is_other_end(unknown) || hides_emptiness(unknown))
            || is_about_size && keys.iter().any(|count| sets_a_size(point, *fact, *count))
            || keys.iter().any(|key| bounds_as_wanted(point, *fact, *key, goal))
    };
    facts.iter().copied().filter(may_help).collect()
}

/// Whether `value` is `tensors[i - 1]`, and `fact` is about `tensors[i]`.
fn checks_later_item(terms: &Terms, fact: Id, value: Id) -> bool {
    if terms.op(value) != Op::Element || terms.kind(value) != Kind::Tensor {
        return false;
    }
    let position = terms.linear(terms.arg(value, 1));
    let ([(counter, 1)], ..0) = (&position.parts[..], position.constant) else { return false };
    let is_current = |part: Id| terms.op(part) == Op::Element && *terms.args(part) == [terms.arg(value, 0), *counter];
    terms.subterms(fact).into_iter().any(is_current)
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
            || !point.is_python() && is_unrelated_field(terms, operand)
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

/// Whether `operand` is a member of a tensor, such as TFLite's `sparsity`, that tells nothing of its sizes and type.
fn is_unrelated_field(terms: &Terms, operand: Id) -> bool {
    let field = if terms.op(operand) == Op::Present { terms.arg(operand, 0) } else { operand };
    matches!(terms.op(field), Op::Field(name) if name != "bytes") && terms.kind(terms.arg(field, 0)) == Kind::Tensor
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
        point.program.input_name(point.frames[0].callable, position).is_some_and(|declared| declared != name)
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
pub fn is_understood_operand(point: &Point, operand: Id) -> bool {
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
        // Equal shapes say nothing of the elements, or of their type.
        let holds_key = |list: &Id| {
            terms.contains(key, terms.owner(*list))
                && (terms.op(*list) != Op::Shape || !matches!(terms.op(key), Op::Element | Op::Dtype))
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
