//! Terms, formulas and the prover. Nothing here knows a library or a programming language.

pub mod algebra;
mod encoding;
mod equality;
mod kind;
mod pointers;
pub mod prover;
mod shapes;
pub mod solver;
mod substitution;
mod term;

pub use kind::{Kind, Type};
pub use pointers::Address;
pub use term::{Id, Op, Role, Terms};
