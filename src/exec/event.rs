//! What the evaluator tells its observer.

use super::point::Point;
use crate::logic::Id;
use crate::program::Callable;
use crate::syntax::ir::{BinaryOp, Call, Expr, Stmt};

pub trait Observer<'p> {
    /// `point` has the place of the event, and the facts that hold there.
    fn observe(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>);

    fn watch(&self) -> Option<Watch<'p>> {
        None
    }

    /// Whether the walk should enter `definition`, where a call may mean it or others.
    fn prefers(&self, _definition: Callable<'p>) -> bool {
        false
    }
}

/// A condition to evaluate whenever a function gets to one of its statements, as in a debugger.
#[derive(Clone, Copy)]
pub struct Watch<'p> {
    pub callable: Callable<'p>,
    pub block: &'p [Stmt],
    /// The position of the statement in the block. The number of statements stands for the end.
    pub before: usize,
    pub condition: &'p Expr,
}

impl Watch<'_> {
    pub fn is_nested(&self) -> bool {
        !std::ptr::eq(self.block, &self.callable.function.body[..])
    }
}

pub enum Event<'e, 'p> {
    Use(Use<'p>),
    /// A guard, by its position in `Trace::guards`. Its condition is not yet among the facts.
    Check(usize),
    /// Where an operator is read: a call of the library, or a dispatch on a dtype, raises unless `formula` holds.
    Requires {
        formula: Id,
        is_dispatch: bool,
    },
    /// The arguments of a call whose definition is out of reach.
    Escape {
        call: &'p Call,
        receiver: Option<Id>,
        arguments: &'e [(&'p Expr, Id)],
    },
    /// The innermost function has run to its end.
    Return,
    /// The formula that the observer's `Watch` has here.
    Watched(Id),
    /// In an exact walk: a statement of the patch lets a call go on if `passes` holds. The walk does not assume that.
    Tried {
        insertion: usize,
        passes: Id,
    },
    /// In an exact walk: an iteration of a loop is over. `tried_before` counts the `Tried` events before it began.
    Iterated {
        tried_before: usize,
    },
    /// In an exact walk: a path leaves the root function, and the call has worked if `success` holds.
    Exit {
        success: Id,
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
    /// The `count` elements, or bytes, from `pointer` on are read or written.
    Span {
        pointer: Id,
        count: Id,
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
    /// `size` becomes a dimension of a shape.
    Dimension {
        size: Id,
    },
    Launch {
        grid: Id,
        block: Id,
    },
    /// A raw pointer is taken to a tensor's elements.
    Pointer {
        tensor: Id,
        reads_one_element: bool,
    },
    /// A tensor's elements are reached through a typed pointer, which knows nothing of its sizes, strides and device.
    Memory {
        tensor: Id,
    },
    /// A tensor's number of elements is stored in, passed as or cast to an integer of 32 bits.
    Narrow {
        value: Id,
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
    /// A Python object is read as one type, which it has if `is_instance` holds.
    Instance {
        object: Id,
        is_instance: Id,
    },
    /// The process aborts unless the formula holds.
    Assertion {
        formula: Id,
    },
}
