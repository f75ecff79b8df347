//! Past changes, embedded and stored in Qdrant, and retrieval from them.

#[cfg(feature = "index")]
pub mod build;
#[cfg(feature = "index")]
mod embed;
mod lessons;
pub mod likelihood;
mod mine;
mod recognise;
mod record;
#[cfg(feature = "index")]
mod retriever;
#[cfg(feature = "index")]
pub mod setup;
mod starter;
#[cfg(feature = "index")]
pub mod store;

pub use lessons::{Lesson, Lessons};
#[cfg(feature = "index")]
pub use retriever::Retriever;
pub use starter::fixed_examples;

#[cfg_attr(not(feature = "index"), expect(dead_code))]
pub struct Query {
    pub text: String,
    pub top: usize,
    /// Only changes that look like checker fixes, and are near enough to be worth showing.
    pub fixes_only: bool,
    /// What the check must be about.
    pub about: Option<crate::finding::Property>,
    /// A commit is no precedent for itself.
    pub except_commit: Option<String>,
    /// Only changes from before this time, in seconds since the epoch.
    pub before: Option<i64>,
}

#[cfg(not(feature = "index"))]
pub struct Retriever;

#[cfg(not(feature = "index"))]
impl Retriever {
    pub fn new(_address: Option<&str>) -> Self {
        Self
    }

    pub fn search(&self, _queries: &[Query]) -> crate::error::Result<Vec<Vec<crate::finding::Precedent>>> {
        Err(not_built())
    }

    pub fn lessons(&self) -> crate::error::Result<Lessons> {
        Ok(Lessons::default())
    }

    pub fn notice(&self) -> Option<String> {
        None
    }
}

#[cfg(not(feature = "index"))]
pub fn not_built() -> crate::error::Error {
    crate::error::Error::new("this build has no index", "build with the default features")
}
