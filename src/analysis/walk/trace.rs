//! What a walk leaves behind for the rules.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::candidate::GuardPlan;
use crate::analysis::program::{Callable, Reach};
use crate::analysis::rules::Hazard;
use crate::analysis::term::Id;
use crate::base::finding::Location;
use crate::base::source::{Edit, Span};
use crate::syntax::ir::{Expr, Stmt};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GuardKind {
    Rejects,
    Aborts,
    DebugOnly,
    /// It returns early, with no error.
    Leaves,
}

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

/// A use that needs a condition, and what became of the proof.
pub struct Site<'p> {
    pub hazard: &'static Hazard,
    pub at: Location,
    pub outcome: Outcome<'p>,
}

pub enum Outcome<'p> {
    Proven,
    /// Something out of sight may establish it.
    Unknown,
    Open(Box<Gap<'p>>),
}

pub struct Gap<'p> {
    pub reach: Reach,
    /// The unproven part, in a form that is the same across versions.
    pub predicate: String,
    pub open_goals: usize,
    /// Where values were found that break it: the facts at the use, and the unproven part.
    pub unproven: Option<(Vec<Id>, Id)>,
    /// The use runs on an accelerator.
    pub on_device: bool,
    /// Where all it asks is that one size be large enough: the size, and its least value.
    pub floor: Option<(String, i64)>,
    /// A check that covers part of the condition, and what to say of it.
    pub weak_guard: Option<(Location, &'static str)>,
    pub origins: Vec<Location>,
    pub rewrite: Option<Vec<Edit>>,
    /// Why it may do no harm, although the goal is open.
    pub mitigation: Option<&'static str>,
    /// The gap as each function on the call path sees it, outermost first.
    pub views: Vec<View<'p>>,
}

pub struct View<'p> {
    pub callable: Callable<'p>,
    pub span: Span,
    /// The unchecked value, as source text.
    pub subject: Option<String>,
    pub subjects: Vec<String>,
    pub example: Option<String>,
    /// `None` where the function cannot express the condition.
    pub plan: Option<GuardPlan>,
    /// The function receives only numbers, and has no check of its own.
    pub is_arithmetic: bool,
    /// The block that holds the use.
    pub block: Option<Span>,
}

#[derive(Default)]
pub struct Trace<'p> {
    pub sites: Vec<Site<'p>>,
    pub guards: Vec<Guard<'p>>,
    /// Every condition that was branched on.
    pub tested: Vec<Id>,
    /// The facts on a successful return, if there is one.
    pub exit_facts: Option<Vec<Id>>,
    pub parameters: Vec<Id>,
    /// The names that the walked function declares.
    pub variables: FxHashSet<&'p str>,
    pub origins: FxHashMap<Id, Location>,
    /// Values handed to code that is out of sight and may check them.
    pub vouched: FxHashSet<Id>,
    /// Such code was given the kernel's context, and its verdict was looked at.
    pub are_operands_vouched: bool,
    /// Tensors passed whole to code that is out of sight, which may have checks of its own.
    pub handed_on: FxHashSet<Id>,
    /// The dtypes, devices and layouts that the code has looked at.
    pub examined: FxHashSet<Id>,
    /// The uses at which a guard on such an aspect was in force.
    pub credited: Vec<Location>,
    pub walked: FxHashSet<usize>,
    /// It takes a pointer to some tensor's elements, and so gets no help from the library's own checks.
    pub uses_raw_memory: bool,
    /// The tensors whose elements are read directly.
    pub read_raw: FxHashSet<Id>,
    /// It takes a pointer with no type, which says nothing of the dtype behind it.
    pub hands_on_untyped: bool,
    pub exhausted: bool,
}
