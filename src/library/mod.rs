//! What is known about the libraries under review.

pub mod checks;
pub mod dialect;
pub mod operators;
