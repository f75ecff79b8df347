//! `unbounded-index`.

use super::bounds::{Access, Cause, extreme};
use super::claim::{Basis, Claim, Goal};
use super::queries::{is_out_of_sight, may_be_complex, tests_of_thread};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Violation};
use crate::base::outcome::Reason;
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Kind, Op, Terms};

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

A loop that reaches one element too far or starts one too early is reported, as with `i <= size`.
So are `list[i + 1]` in a loop that steps by two, a remainder that may be negative, and a thread's
position that no test compares with the size although the grid is rounded up.

An argument that is added to a pointer needs an upper bound. So does a rank or a length that
indexes an array of fixed length, as in `int64_t sizes[8]`.",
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

static OFF_BY_ONE: Hazard = Hazard {
    headline: "the index reaches beyond an end of {}, whatever its length",
    need: "an index that stays within the bounds",
    is_self_evident: true,
    ..OVERRUN
};

pub(super) static UNTESTED_THREAD: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "{} is indexed by a thread's position, which nothing compares with its size",
    need: "a test of the position, since the grid is rounded up to whole blocks",
    is_self_evident: true,
    ..UNBOUNDED
};

static PARTIAL_STEP: Hazard = Hazard {
    property: Property::Size,
    confidence: Confidence::Medium,
    headline: "{} is read several elements at a time, and its length may not be a multiple of the step",
    need: "a length that the step divides",
    ..UNBOUNDED
};

static NEGATIVE_REMAINDER: Hazard = Hazard {
    confidence: Confidence::Medium,
    headline: "{} may be negative, and so may the remainder that is used as an index",
    need: "a dividend that is not negative",
    ..UNBOUNDED
};

static CAPACITY: Hazard = Hazard {
    property: Property::Size,
    confidence: Confidence::Medium,
    headline: "{} has no limit, and indexes an array of fixed length",
    need: "a size that the array has room for",
    ..UNBOUNDED
};

/// `pointer + offset`, where the offset is computed from an element of an input.
fn read_index<'p>(terms: &mut Terms, pointer: Id, offset: Id) -> Option<Claim<'p>> {
    let is_read_index = |part: &Id| {
        terms.op(*part) == Op::Element
            && matches!(terms.op(terms.arg(*part, 0)), Op::Data(_))
            && terms.is_user_value(*part)
    };
    // A choice by its value may wrap or clamp it.
    let parts = terms.reachable(offset, |id| match terms.op(id) {
        Op::Ite => !terms.operands(terms.arg(id, 0)).iter().any(is_read_index),
        op => matches!(op, Op::Sum(_) | Op::Mul | Op::Div),
    });
    let index = parts.into_iter().find(is_read_index)?;
    let zero = terms.int(0);
    // An index that is scaled picks a row.
    let rows = if index == offset { terms.numel(pointer) } else { terms.dim(pointer, zero) };
    let upper = Goal { open_ended: true, about: Some(index), ..Goal::from(terms.lt(index, rows)) };
    Some(Claim::new(&UNKNOWN_LENGTH, index, [Goal::from(terms.at_least(index, 0)), upper]))
}

/// An argument says where in an input to start. The sum is unsigned, so it needs only an upper bound.
fn position<'p>(terms: &mut Terms, pointer: Id, offset: Id) -> Option<Claim<'p>> {
    let parts = terms.operands(offset);
    let is_chosen = |part: &&Id| matches!(terms.op(**part), Op::Input(..)) && terms.is_user_value(**part);
    let is_input = terms.arms(terms.owner(pointer)).iter().any(|arm| matches!(terms.op(*arm), Op::Input(..)));
    let start = *parts.iter().find(is_chosen).filter(|_| is_input)?;
    // Beside a value that a loop changes, an argument is the length of a row.
    if parts.iter().any(|part| matches!(terms.op(*part), Op::Counter(..) | Op::Fresh(..) | Op::Total(_))) {
        return None;
    }
    let count = terms.numel(pointer);
    let goal = Goal { open_ended: true, about: Some(start), ..Goal::from(terms.le(start, count)) };
    Some(Claim::new(&UNKNOWN_LENGTH, start, [goal]))
}

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Event::Use(Use::Offset { pointer, offset: distance }) = *event else { return vec![] };
    let terms = &mut *point.terms;
    if let Some(claim) = read_index(terms, pointer, distance).or_else(|| position(terms, pointer, distance)) {
        return vec![claim];
    }
    if terms.as_int(distance).is_some() {
        return vec![];
    }
    let count = terms.numel(pointer);
    let claim =
        Claim::new(&UNKNOWN_LENGTH, terms.owner(pointer), [terms.at_least(distance, 0), terms.le(distance, count)]);
    vec![claim.inconclusive(Reason::UnknownRange).given_understood(terms, distance)]
}

pub fn element<'p>(access: &Access, point: &mut Point) -> Option<Claim<'p>> {
    let hazard = match access.cause {
        Cause::ChosenIndex { is_length_known: true } => &UNBOUNDED,
        Cause::ChosenIndex { is_length_known: false } => &UNKNOWN_LENGTH,
        Cause::Overrun if !may_be_complex(point) => &OVERRUN,
        Cause::OffByOne if is_behind_unknown_test(point, access.index) => return None,
        // The prover does not tie a thread's position to the range that its only test gives it.
        Cause::OffByOne if tests_of_thread(point) > 0 => {
            return (tests_of_thread(point) == 1).then(|| Claim::omission(&OFF_BY_ONE, access.subject, None));
        }
        Cause::OffByOne => return Some(Claim { basis: Basis::Necessary, ..access.claim(point, &OFF_BY_ONE) }),
        Cause::Capacity => &CAPACITY,
        _ => return None,
    };
    let mut claim = access.claim(point, hazard);
    if point.frame().callable.function.on_device && point.terms.op(access.subject) == Op::Element {
        claim.mitigates = Some(Box::new(|_| Some("kernels often trust a tensor of indices, since a test slows them")));
    }
    Some(claim)
}

/// A flag such as `is_first` may keep the loop from the read in just the iteration that would go too far.
fn is_behind_unknown_test(point: &Point, index: Id) -> bool {
    let terms = &*point.terms;
    let is_before_loop =
        |fact: &&Id| !terms.atoms(index).iter().any(|it| terms.is_counter(*it) && terms.contains(**fact, *it));
    point.state.facts.iter().skip_while(is_before_loop).any(|fact| !terms.is_understood(*fact))
}

/// `list[i + 1]`, where the loop tests only `i` and steps by more than one.
fn partial_step<'p>(point: &mut Point, list: Id, index: Id) -> Option<Claim<'p>> {
    let (sum, len, owner) = (point.terms.linear(index), point.terms.len(list), point.terms.owner(list));
    let ([(counter, 1)], 1..) = (&sum.parts[..], sum.constant) else { return None };
    let (test, fits) = (point.terms.lt(*counter, len), point.terms.lt(index, len));
    let is_stepped = point.terms.is_counter(*counter) && point.state.facts.contains(&test);
    if !is_stepped || !point.terms.is_input_list(list) || point.proves(fits) {
        return None;
    }
    Some(Claim::omission(&PARTIAL_STEP, owner, None).once_for(list).unless(move |point| {
        let terms = &*point.terms;
        let is_size = |part: Id| part == len || terms.is_size_of(part, owner);
        let is_exact = |test: Id| matches!(terms.op(test), Op::IsZero | Op::Same | Op::Present);
        let mut tests = point.trace.conditions().copied();
        is_out_of_sight(point, owner)
            || tests.any(|it| {
                terms.literals(it).into_iter().any(|it| is_exact(it) && terms.subterms(it).into_iter().any(is_size))
            })
    }))
}

/// In C++, `(i + shift) % n` has the sign of its dividend.
fn negative_remainder<'p>(point: &mut Point, index: Id) -> Option<Claim<'p>> {
    let terms = &mut *point.terms;
    let (Op::Mod, &[dividend, _]) = (terms.op(index), &terms.args(index)[..]) else { return None };
    let least = extreme(terms, point.bounds, dividend, false, &mut vec![])?;
    let chosen = terms.linear(least).parts.into_iter().map(|part| part.0).find(|part| terms.is_user_value(*part))?;
    let goal = Goal { needed: terms.at_least(index, 0), ..Goal::from(terms.at_least(least, 0)) };
    terms
        .is_understood(least)
        .then(|| Claim { basis: Basis::Necessary, ..Claim::new(&NEGATIVE_REMAINDER, chosen, [goal]) })
}

/// A read that concerns an input, and that has no `Access`. It cannot be reported, but is proven or counted as undecided.
pub fn of_unknown_range<'p>(point: &mut Point, list: Id, index: Id) -> Option<Claim<'p>> {
    let (is_python, terms) = (point.is_python(), &mut *point.terms);
    if let [address] = &terms.moved(list, index)[..]
        && let Some(claim) = read_index(terms, address.memory, index).filter(|_| !is_python)
    {
        return Some(claim);
    }
    let is_list = matches!(terms.kind(list), Kind::Integers | Kind::Tensors | Kind::List);
    // Python raises on a bad index, and its subscripts are often not numbers.
    if !is_list || is_python || terms.inputs(list).is_empty() && terms.inputs(index).is_empty() {
        return None;
    }
    if let Some(claim) = partial_step(point, list, index).or_else(|| negative_remainder(point, index)) {
        return Some(claim);
    }
    let terms = &mut *point.terms;
    let len = terms.len(list);
    let claim = Claim::new(&UNKNOWN_LENGTH, terms.owner(list), [terms.at_least(index, 0), terms.lt(index, len)]);
    Some(claim.inconclusive(Reason::UnknownRange).given_understood(terms, index).given_understood(terms, len))
}
