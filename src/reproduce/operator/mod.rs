//! The operators that a user can call, with the arguments that `reproduce` can make for each.

mod call;
mod catalogue;
mod library;
mod python;
mod signature;
mod tensorflow;
mod torch;

pub use call::Call;
pub use catalogue::Catalogue;
pub use library::Library;
pub use signature::{Operator, Parameter, ParameterKind, short_name};
pub use torch::makes_inputs;
