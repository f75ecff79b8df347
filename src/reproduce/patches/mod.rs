//! Tests checked patches on the user's build: whether they compile, and whether they refuse a call that works.

mod compile;
mod conditions;
mod patched;
mod python;
mod samples;
mod tester;
mod valid_calls;

pub use patched::Ending;
pub use samples::value_of;
pub use tester::{PatchTest, PatchTester};
