//! Parses the declarations of a library's operators, for the analysis and for `reproduce`. It does no I/O.

mod calls;
pub mod contract;
mod literal;
pub mod native_functions;
pub mod python_text;
mod registry;
pub mod schema;
pub mod tensorflow;
pub mod torch_library;
pub mod versions;

pub use literal::Literal;
pub use registry::{Registry, is_private};
