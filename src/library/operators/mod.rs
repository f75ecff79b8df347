//! Parses the declarations of a library's operators, for the analysis and for `reproduce`. It does no I/O.

mod calls;
mod literal;
pub mod native_functions;
mod registry;
pub mod schema;
pub mod tensorflow;
pub mod torch_library;

pub use literal::Literal;
pub use registry::{Registry, is_private};
