//! What is known about the libraries under review.

pub mod dialect;
