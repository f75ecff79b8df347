//! What each library's names mean. The knowledge is in the TOML files beside this one.

mod contracts;
mod definition;
pub mod own;
mod patterns;
mod schema;
mod selection;

pub use contracts::Contract;
pub use definition::{COMPILED, Dialect, EAGER, XLA_KERNELS};
pub use patterns::Patterns;
pub use schema::*;
pub use selection::Dialects;

pub use crate::logic::{Kind, Type};
