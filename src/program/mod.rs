//! Parsed files, their functions, and who calls whom. Nothing here does I/O.

mod callers;
pub mod conditions;
mod duties;
mod profile;
mod profiling;
mod reach;
mod scope;
mod unit;

pub use callers::{calls, leading_to, with_callers};
pub use duties::{Duties, Duty, Lapse, Reading};
pub use profile::{Profile, Requirement};
pub use reach::Reach;
pub use scope::{EagerKernel, Program};
pub use unit::{Callable, Unit};
