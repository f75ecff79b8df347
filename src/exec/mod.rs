//! The evaluator. It runs a function symbolically, following its calls, and tells an observer what happens.
//!
//! It knows no rule. `event` lists what an observer is told, and `point` what it can look at.

mod addresses;
mod assignment;
mod bindings;
mod blocks;
mod calls;
mod closures;
mod contracts;
mod cursors;
mod elements;
mod evaluator;
mod event;
mod expressions;
mod failure;
mod flags;
mod frame;
mod guards;
mod insertions;
mod iterators;
mod lists;
mod loops;
mod mutation;
mod operators;
mod point;
mod reading;
mod render;
mod resolve;
mod results;
mod state;
mod statements;
mod tensors;
mod totals;
mod trace;
mod trial;
mod turns;
mod variables;
mod walk;

pub use event::{Event, Observer, Use, Watch};
pub use frame::{Frame, Step};
pub use insertions::Insertions;
pub use point::{Point, Position};
pub use render::{Renderer, Wording};
pub use trace::{Guard, GuardKind, Trace};
pub use walk::{guards_of, walk, walk_exactly, walk_with_types};
