//! The one error type: what went wrong, and what the user can do about it.

use std::fmt::Display;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub cause: String,
    pub remedy: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into() }
    }

    /// Cause and remedy on one line, for a note in a report that goes on despite the error.
    pub fn one_line(&self) -> String {
        format!("{}; {}", self.cause, self.remedy)
    }
}

pub trait Explain<T> {
    /// Prefixes the error with `what`, which says what failed, and attaches the remedy.
    fn explain(self, what: impl Display, remedy: &str) -> Result<T>;
}

impl<T, E: Display> Explain<T> for std::result::Result<T, E> {
    fn explain(self, what: impl Display, remedy: &str) -> Result<T> {
        self.map_err(|error| Error::new(format!("{what}: {error}"), remedy))
    }
}
