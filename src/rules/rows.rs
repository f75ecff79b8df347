//! An input is read in rows through a raw pointer: their width may be taken for granted, or a row or a column be out of range.
//!
//! `boxes[i * 4 + 3]` is in bounds only if a row has four elements, and `a[i * n + j]` only if the matrix is square.

use super::bounds::{Access, Cause};
use super::claim::Claim;
use super::growth::factors;
use super::index;
use super::mismatch::ROWS;
use super::queries::{is_out_of_sight, is_tensor_argument, may_be_complex};
use crate::exec::{Event, Point, Use};
use crate::logic::algebra::Linear;
use crate::logic::{Address, Id, Op};

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let (Event::Use(Use::Element { list: pointer, index: offset } | Use::Offset { pointer, offset }), false) =
        (event, point.is_python() || !point.is_under_review())
    else {
        return vec![];
    };
    let (is_read, mut claims) = (matches!(event, Event::Use(Use::Element { .. })), vec![]);
    for address in point.terms.moved(*pointer, *offset) {
        claims.extend(assumed_width(point, &address));
        if is_read && address.premises.is_empty() {
            claims.extend(row_and_column(point, &address).into_iter().flatten());
        }
    }
    claims
}

/// `data[row * width + column]` in a matrix is two reads, each along one axis.
fn row_and_column<'p>(point: &mut Point, address: &Address) -> Option<Vec<Claim<'p>>> {
    let terms = &mut *point.terms;
    let (tensor, sum) = (terms.owner(address.memory), terms.linear(address.offset));
    if sum.parts.iter().all(|part| terms.op(part.0) != Op::Mul) || !terms.is_understood(address.offset) {
        return None;
    }
    let [height, width] = [0, 1].map(|axis| {
        let axis = terms.int(axis);
        terms.dim(tensor, axis)
    });
    let rows = |part: &(Id, i64)| match terms.args(part.0)[..] {
        [one, other] if terms.op(part.0) == Op::Mul && part.1 == 1 && [one, other].contains(&width) => {
            Some((part.0, if one == width { other } else { one }))
        }
        _ => None,
    };
    let (product, row) = sum.parts.iter().find_map(rows)?;
    let (column, rank) = (terms.sub(address.offset, product), terms.rank(tensor));
    let is_matrix = terms.equals_int(rank, 2);
    if terms.contains(column, width) || !point.proves(is_matrix) {
        return None;
    }
    let along = |(size, position): (Id, Id)| {
        let axis = point.terms.node(Op::Sized(0), &[size]);
        let access = Access::of(point, axis, position)?;
        let is_plain = match access.cause {
            Cause::ChosenIndex { .. } => position == access.subject,
            cause => matches!(cause, Cause::OffByOne),
        };
        is_plain.then(|| index::element(&access, point)).flatten()
    };
    Some([(height, row), (width, column)].into_iter().filter_map(along).collect())
}

fn assumed_width<'p>(point: &mut Point, address: &Address) -> Option<Claim<'p>> {
    let tensor = point.terms.owner(address.memory);
    // The steps of an untyped pointer are bytes.
    if !is_tensor_argument(point.terms, tensor) || point.terms.op(address.memory) == Op::Untyped {
        return None;
    }
    let sum = point.terms.linear(address.offset);
    let width = sum.parts.iter().find_map(|&(part, coefficient)| match coefficient {
        1 => side_of_square(point, tensor, part),
        2.. => {
            // A thread's position is a sum, all of which is scaled.
            let parts = sum.parts.iter().filter(|it| it.1 == coefficient).map(|it| (it.0, 1)).collect();
            let row = point.terms.sum(&Linear { parts, constant: 0 });
            (!axes(point, tensor, row).is_empty()).then(|| point.terms.int(coefficient))
        }
        _ => None,
    })?;
    if point.terms.as_int(width) == Some(2) && may_be_complex(point) {
        return None;
    }
    let used = axes(point, tensor, address.offset);
    let claim = Claim { counterpart: Some(width), ..Claim::omission(&ROWS, tensor, None) };
    Some(claim.once_for(tensor).unless(move |point| {
        let (terms, trace) = (&*point.terms, point.trace);
        let is_other_size = |part: Id| terms.is_size_of(part, tensor) && !used.contains(&part);
        let tests_emptiness = |literal: Id| matches!(terms.atoms(literal), [only] if terms.op(*only) == Op::Numel);
        let looks_at_width = |test: &Id| {
            let parts = terms.reachable(*test, |id| !used.contains(&id) && !tests_emptiness(id));
            parts.into_iter().any(is_other_size)
        };
        let mut tests = trace.conditions();
        let is_viewed = terms
            .results
            .iter()
            .any(|(view, sizes)| sizes.shape.is_some() && terms.args(*view).first() == Some(&tensor));
        is_viewed || is_out_of_sight(point, tensor) || tests.any(looks_at_width)
    }))
}

/// The number of rows of `tensor`, if `part` steps over them by that same number.
fn side_of_square(point: &mut Point, tensor: Id, part: Id) -> Option<Id> {
    let (Op::Mul, &[one, other]) = (point.terms.op(part), &point.terms.args(part)[..]) else { return None };
    let is_square = |&(row, width): &(Id, Id)| row != width && axes(point, tensor, row) == [width];
    [(one, other), (other, one)].iter().copied().find(is_square).map(|(_, width)| width)
}

/// The sizes of fixed axes of `tensor` that `offset` grows with.
fn axes(point: &mut Point, tensor: Id, offset: Id) -> Vec<Id> {
    let found = factors(point.terms, &point.state.facts, point.bounds, offset);
    let terms = &*point.terms;
    let is_axis = |size: &Id| {
        terms.op(*size) == Op::Dim && terms.arg(*size, 0) == tensor && terms.as_int(terms.arg(*size, 1)).is_some()
    };
    found.into_iter().map(|factor| factor.size).filter(is_axis).collect()
}
