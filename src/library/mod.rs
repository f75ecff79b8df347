//! What is known about the libraries under review.

pub mod checks;
pub mod dialect;
pub mod dtypes;
pub mod operators;
