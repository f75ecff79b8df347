//! What a walk has seen so far: its guards, its inputs, and what became of them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Frame;
use super::turns::Turns;
use crate::base::finding::Location;
use crate::logic::Id;
use crate::program::Callable;
use crate::syntax::ir::{Expr, Stmt, walk_exprs};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GuardKind {
    Rejects,
    Aborts,
    DebugOnly,
    /// It returns early, with no error.
    Leaves,
}

#[derive(Clone)]
pub struct Guard<'p> {
    pub kind: GuardKind,
    /// What holds after it.
    pub formula: Id,
    /// What was known before it.
    pub known: Vec<Id>,
    pub callable: Callable<'p>,
    /// The statement of the walked function that holds it or calls it. A prelude's guards have none.
    pub root_stmt: Option<&'p Stmt>,
    pub stmt: &'p Stmt,
    /// The condition, where the guard is a call that takes one and raises an error.
    pub condition: Option<&'p Expr>,
    /// How many branches and loops of its function enclose it.
    pub nesting: usize,
}

impl Guard<'_> {
    pub fn location(&self) -> Location {
        Location::new(&self.callable.unit.file, self.stmt.span)
    }
}

#[derive(Clone, Default)]
pub struct Trace<'p> {
    pub guards: Vec<Guard<'p>>,
    /// The way to the current place. It is kept only where an operator is read.
    pub turns: Turns,
    /// Every condition that was branched on.
    pub tested: Vec<Id>,
    /// The facts on a successful return, if there is one.
    pub exit_facts: Option<Vec<Id>>,
    pub parameters: Vec<Id>,
    /// The names that the walked function declares.
    pub variables: FxHashSet<&'p str>,
    pub origins: FxHashMap<Id, Location>,
    /// Values handed to code that is out of sight and may check them.
    pub maybe_checked: FxHashSet<Id>,
    /// Such code was given the kernel's context.
    pub has_context_escaped: bool,
    /// It was given the context, and the kernel has looked at the outcome.
    pub are_operands_maybe_checked: bool,
    /// Tensors passed whole to code that is out of sight, which may have checks of its own.
    pub handed_on: FxHashSet<Id>,
    /// Tensors that are reshaped, or given to a method that takes any layout and device. Such a call may refuse only a shape.
    pub shape_handed_on: FxHashSet<Id>,
    /// The dtypes, devices and layouts that the code has looked at.
    pub examined: FxHashSet<Id>,
    /// The tensors of which the code has read a size.
    pub measured: FxHashSet<Id>,
    /// The tensors that the code copies to another device or dtype. The copy has the same term as the original.
    pub moved: FxHashSet<Id>,
    /// The tensors whose memory is read or written beyond the first element.
    pub stepped: FxHashSet<Id>,
    /// The tensors whose memory is taken as integers.
    pub of_integers: FxHashSet<Id>,
    /// Tensors whose first element is read by itself.
    pub peeked: FxHashSet<Id>,
    /// Copies that the code has made on a GPU.
    pub on_gpu: FxHashSet<Id>,
    /// The tensors of which the code takes a contiguous form, which has the same term too. Each has the frame that first did so.
    pub compacted: FxHashMap<Id, u32>,
    /// The tensors whose layout the code has looked at in another way than that.
    pub layouts_read: FxHashSet<Id>,
    /// The tensor that each result of a factory such as `empty_like` takes its strides from, as the user gave it, and the call's last argument.
    pub strided_like: FxHashMap<Id, (Id, Location)>,
    /// What each resized tensor was before. It keeps its memory and strides if its shape stays the same.
    pub resized: FxHashMap<Id, Id>,
    pub launches: bool,
    /// The keys of the functions that the walk entered.
    pub walked: FxHashSet<usize>,
    /// Those of the definitions that a call may mean just as well, such as a template's specialisations for other devices.
    pub variants: FxHashSet<usize>,
    /// Values of unknown origin that the code has kept in an integer.
    pub integers: FxHashSet<Id>,
    /// It takes a pointer to some tensor's elements, and so gets no help from the library's own checks.
    pub uses_raw_memory: bool,
    /// The walk ran out of its budget before the end.
    pub exhausted: bool,
}

impl Trace<'_> {
    /// Every condition that was checked or branched on.
    pub fn conditions(&self) -> impl Iterator<Item = &Id> {
        self.guards.iter().map(|guard| &guard.formula).chain(&self.tested)
    }

    /// Whether a call that was not followed may refuse `tensor` for its shape.
    pub fn may_refuse_shape(&self, tensor: Id) -> bool {
        self.handed_on.contains(&tensor) || self.shape_handed_on.contains(&tensor)
    }

    /// Whether `written` is `tensor` as the user gave it. A contiguous copy has the same term, so only a parameter's name tells them apart.
    pub fn is_original(&self, frames: &[Frame], written: &Expr, tensor: Id) -> bool {
        let (Some(frame), Some(name)) = (frames.last(), written.as_name()) else { return false };
        let function = frame.callable.function;
        let mut is_original = frame.in_macro == 0
            && function.params.iter().any(|param| param.name == name)
            && (frames.len() == 1 || self.compacted.get(&tensor).is_none_or(|first| *first == frame.number));
        walk_exprs(if is_original { &function.body } else { &[] }, &mut |expr| {
            is_original &= expr.written().and_then(Expr::as_name) != Some(name);
        });
        is_original
    }
}
