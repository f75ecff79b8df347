//! Reads and writes the Python of a step, without running it.

mod flaw;
mod idiom;
mod operations;
mod state;
mod value;

pub use flaw::Flaw;
pub use idiom::{Change, Fill, imports_for, make, on_cpu, stacked};
pub use state::{Called, Effect, State, renamed};
pub use value::{Tensor, Value, dtype_named};
