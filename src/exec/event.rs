//! What the evaluator tells its observer.

use super::point::Point;
use crate::logic::Id;
use crate::syntax::ir::{BinaryOp, Expr};

pub trait Observer<'p> {
    /// `point` has the place of the event, and the facts that hold there.
    fn observe(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>);
}

pub enum Event<'e, 'p> {
    Use(Use<'p>),
    /// A guard, by its position in `Trace::guards`. Its condition is not yet among the facts.
    Check(usize),
    Escape(Escape<'e, 'p>),
    /// The innermost function has run to its end. Its guards begin at `first_guard`.
    Return {
        parameters: &'e [Id],
        first_guard: usize,
    },
    /// The walk is over. The trace is complete, and no function is open.
    End,
}

/// An operation that works only for some values. `written` is its source, unless a library call does it.
#[derive(Clone, Copy)]
pub enum Use<'p> {
    Division {
        op: BinaryOp,
        dividend: Id,
        divisor: Id,
        written: Option<[&'p Expr; 2]>,
    },
    /// `list[index]`, where nothing checks the index. The list may be a shape or a tensor's elements.
    Element {
        list: Id,
        index: Id,
    },
    /// An offset is added to a pointer into a tensor.
    Offset {
        pointer: Id,
        offset: Id,
    },
    Dereference {
        value: Id,
        written: Option<&'p Expr>,
    },
    /// A tensor is viewed with a fixed rank.
    Rank {
        tensor: Id,
        rank: Id,
    },
    /// A tensor is viewed as a single element.
    Scalar {
        tensor: Id,
    },
    /// The language raises an error that names no argument, unless the length of `list` satisfies `fits`.
    Length {
        list: Id,
        fits: Id,
    },
    /// Memory is allocated for this many elements.
    Allocation {
        count: Id,
    },
    /// `size` becomes a dimension of a shape: of `shape`, if that exists already.
    Dimension {
        size: Id,
        shape: Option<Id>,
        is_multiplied: bool,
    },
    /// A shape is built from a whole list.
    Shape {
        sizes: Id,
    },
    Launch {
        grid: Id,
    },
    /// A loop's counter is compared with `limit` as an unsigned number.
    UnsignedLimit {
        limit: Id,
    },
    /// A raw pointer is taken to a tensor's elements.
    Pointer {
        tensor: Id,
        is_type_checked: bool,
        reads_one_element: bool,
    },
    /// A tensor's memory is read as `ty`, and nothing compares the dtype. `dispatched` is the dtype that selects this code.
    Reinterpret {
        tensor: Id,
        ty: &'p str,
        dispatched: Option<Id>,
    },
    /// A tensor is viewed as elements of the type `ty`, by an accessor that fails on another dtype.
    View {
        tensor: Id,
        ty: Id,
    },
    /// The process aborts unless the formula holds.
    Assertion {
        formula: Id,
    },
}

/// Values are handed to code that the evaluator does not see into.
#[derive(Clone, Copy)]
pub enum Escape<'e, 'p> {
    /// A call whose definition is out of reach. `may_be_check` goes by its name.
    Call { arguments: &'e [(&'p Expr, Id)], may_be_check: bool },
    /// The variables that `new` gives to an object, which outlives the function.
    Object { arguments: &'e [(&'p Expr, Id)] },
}
