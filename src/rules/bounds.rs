//! Works out why the read of an element may be out of bounds. Four rules share this, and each reports its own cause.

use rustc_hash::FxHashMap;

use super::claim::{Claim, Goal, Mitigates};
use super::rule::Hazard;
use crate::exec::{GuardKind, Point};
use crate::logic::{Id, Kind, Op, Role, Terms};

#[derive(Clone, Copy)]
pub enum Cause {
    /// The user chooses the index.
    ChosenIndex {
        is_length_known: bool,
    },
    /// The index runs over the size of another input.
    ForeignSize,
    /// The list is one axis of a tensor, and the index runs over another.
    OtherAxis,
    /// The list is a shape.
    Axis,
    /// A loop runs past the length of the list itself.
    Overrun,
    /// A loop reads beyond one end of the list whatever its length, as with `i <= size` or `list[i - 1]` from 0.
    OffByOne,
    /// The list is a vector that the function has sized itself.
    OwnVector,
    /// The length of the list is fixed, and the index runs over a size of an input.
    Capacity,
    FirstOrLast,
    /// Another fixed position is read.
    Position,
}

/// `list[index]`, where the range of the index is known.
pub struct Access {
    pub cause: Cause,
    pub list: Id,
    pub index: Id,
    /// The chosen index, or else the owner of the list.
    pub subject: Id,
    pub lower: Goal,
    pub upper: Goal,
}

impl Access {
    pub fn of(point: &mut Point, list: Id, index: Id) -> Option<Self> {
        if !matches!(point.terms.kind(list), Kind::Integers | Kind::Tensors | Kind::List)
            || !matches!(point.terms.kind(index), Kind::Integer | Kind::Unsigned | Kind::Untyped)
        {
            return None;
        }
        let (is_python, bounds, terms, mut counters) = (point.is_python(), point.bounds, &mut *point.terms, vec![]);
        let (first, last) =
            (extreme(terms, bounds, index, false, &mut counters)?, extreme(terms, bounds, index, true, &mut counters)?);
        // A loop up to and including the size is judged against that size too.
        let is_beyond = terms.linear(last).constant >= 0;
        let len = length_of(point, list, if is_beyond { last } else { index });
        let terms = &mut *point.terms;
        let parts = [terms.operands(first), terms.operands(last)].concat();
        // Of a running total, only the sign is known.
        if !terms.is_understood(first)
            || !terms.is_understood(last)
            || parts.iter().any(|part| matches!(terms.op(*part), Op::Total(_)))
        {
            return None;
        }
        let zero = terms.int(0);
        let least = if is_python { terms.sub(zero, len) } else { zero };
        let mut lower = Goal { needed: terms.le(least, index), ..Goal::from(terms.le(least, first)) };
        let mut upper = Goal {
            needed: terms.lt(index, len),
            open_ended: !terms.is_understood(len),
            ..Goal::from(terms.lt(last, len))
        };
        let owner = terms.owner(if terms.op(list) == Op::Sized(0) && terms.op(len) == Op::Dim {
            terms.arg(len, 0)
        } else {
            list
        });
        let own_inputs = terms.inputs(len);
        let chosen = |value: Id, is_length_known| (Cause::ChosenIndex { is_length_known }, value);
        let is_fixed = matches!((terms.op(list), terms.op(len)), (Op::Sized(1..), Op::Int(_) | Op::Const(_)));
        // Such an array has room for every axis.
        let holds_axes = is_fixed && point.dialect.limits_rank;
        let (cause, subject) = match parts.iter().copied().find(|part| terms.is_user_value(*part)) {
            Some(_) if holds_axes => return None,
            _ if !counters.is_empty()
                && !is_python
                && [lower, upper].iter().any(|goal| terms.as_bool(goal.wanted) == Some(false)) =>
            {
                (lower.about, upper.about) = (Some(len), Some(len));
                (Cause::OffByOne, owner)
            }
            // Of a Python argument with no declared type, too little is known.
            Some(value) if terms.kind(value) == Kind::Untyped && is_python => chosen(value, false),
            Some(value) if !upper.open_ended => {
                // The prover cannot compare `row * width` with a number of elements, so any limit on the row will do.
                if terms.atoms(upper.wanted).iter().any(|atom| terms.op(*atom) == Op::Mul) {
                    (upper.open_ended, upper.about) = (true, Some(value));
                }
                chosen(value, true)
            }
            Some(value) if value == index && !is_python => chosen(value, false),
            _ if is_fixed => {
                let is_free = |part: &Id| terms.is_extent(*part) && !(holds_axes && terms.op(*part) == Op::Rank);
                let size = terms.operands(last).into_iter().find(is_free)?;
                upper.about = upper.open_ended.then_some(size);
                (Cause::Capacity, size)
            }
            _ if upper.open_ended || own_inputs.is_empty() => return None,
            // The operator's declaration ties the lengths of its lists of inputs.
            _ if !parts.is_empty()
                && parts.iter().chain([&len]).all(|part| is_operand_count(terms, *part))
                && !parts.contains(&len) =>
            {
                return None;
            }
            _ if parts.iter().flat_map(|part| terms.inputs(*part)).any(|input| !own_inputs.contains(&input)) => {
                (Cause::ForeignSize, owner)
            }
            _ if terms.op(list) == Op::Shape => (Cause::Axis, owner),
            _ if !counters.is_empty() && terms.linear(last).coefficient(len) > 0 => (Cause::Overrun, owner),
            _ if matches!(parts[..], [size] if are_different_axes(terms, size, len)) => (Cause::OtherAxis, owner),
            // Other different sizes of one tensor, which only its rank relates.
            _ if !parts.is_empty() && terms.linear(last).coefficient(len) == 0 => return None,
            _ if matches!(terms.op(list), Op::Sized(1..)) => (Cause::OwnVector, owner),
            _ if matches!(terms.as_int(last), Some(0 | -1)) || terms.offset(len, -1) == last => {
                (Cause::FirstOrLast, owner)
            }
            _ => (Cause::Position, owner),
        };
        Some(Self { cause, list, index, subject, lower, upper })
    }

    /// The claim that the index is in bounds.
    pub fn claim<'p>(&self, point: &Point, hazard: &'static Hazard) -> Claim<'p> {
        let goals = match point.terms.as_int(self.index) {
            _ if matches!(self.cause, Cause::OffByOne) => {
                [self.lower, self.upper].into_iter().filter(|goal| point.terms.as_bool(goal.wanted).is_some()).collect()
            }
            Some(0..) => vec![self.upper],
            Some(_) => vec![self.lower],
            None if matches!(self.cause, Cause::Capacity) => vec![self.upper],
            None => vec![self.lower, self.upper],
        };
        let mitigates = (point.terms.op(self.list) == Op::Shape).then(|| stale_read(point, self.list, self.index));
        Claim { mitigates, ..Claim::new(hazard, self.subject, goals) }
    }
}

/// The elements of a vector are counted by its only size, if that is how `index` counts them.
fn length_of(point: &mut Point, list: Id, index: Id) -> Id {
    let terms = &mut *point.terms;
    let len = terms.len(list);
    if !matches!(terms.op(list), Op::Data(_)) {
        return len;
    }
    let (zero, one, rank) = (terms.int(0), terms.int(1), terms.rank(terms.owner(list)));
    let (size, is_vector) = (terms.dim(terms.owner(list), zero), terms.eq(rank, one));
    if terms.linear(index).coefficient(size) == 1 && point.proves(is_vector) { size } else { len }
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
        let is_checked_later = has_room && point.trace.may_refuse_shape(tensor)
            || later.any(|guard| terms.subterms(guard.formula).iter().any(is_size));
        (is_inline && is_checked_later).then_some("the read gives a stale number, which a later check may refuse")
    })
}

/// `index` with each loop counter at the end of its range that makes it greatest, or least.
pub fn extreme(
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

/// Whether `other` is the size of an axis, and `one` that of another axis or of all of them together.
fn are_different_axes(terms: &Terms, one: Id, other: Id) -> bool {
    let axis = |size: Id| (terms.op(size) == Op::Dim).then(|| terms.as_int(terms.arg(size, 1))).flatten();
    // A negative axis may be the same as one that is counted from the start.
    matches!((axis(one), axis(other)), (Some(a), Some(b)) if a != b && (a < 0) == (b < 0))
        || terms.op(one) == Op::Numel && axis(other).is_some()
}

fn is_operand_count(terms: &Terms, id: Id) -> bool {
    terms.op(id) == Op::Len && matches!(terms.op(terms.arg(id, 0)), Op::Input(Role::Operand, _))
}
