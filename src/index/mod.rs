//! Past changes, embedded and stored in Qdrant, and retrieval from them.

#[cfg(feature = "index")]
pub mod build;
#[cfg(feature = "index")]
pub mod corpus;
#[cfg(feature = "index")]
pub mod embed;
#[cfg(feature = "index")]
mod entry;
#[cfg(feature = "index")]
mod gloss;
mod lessons;
pub mod likelihood;
mod mine;
#[cfg(feature = "index")]
mod overlap;
#[cfg(feature = "index")]
pub mod rank;
mod recognise;
mod record;
#[cfg(feature = "index")]
mod retriever;
#[cfg(feature = "index")]
pub mod setup;
#[cfg(feature = "index")]
mod standing;
mod starter;
#[cfg(feature = "index")]
pub mod store;
#[cfg(feature = "index")]
pub mod transfer;
#[cfg(feature = "index")]
mod words;

pub use lessons::{Lesson, Lessons};
pub use mine::{Wanted, mine};
pub use recognise::{is_library_code, opens_guard};
#[cfg(feature = "index")]
pub use retriever::Retriever;
pub use starter::fixed_examples;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Device {
    /// CUDA where it works and the index allows it, else the CPU
    Auto,
    Cpu,
    /// An NVIDIA GPU, or an error
    Cuda,
}

/// The form of the model. The vectors of one index all come from the same.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// The faster on a CPU
    Int8,
    /// What CUDA runs
    Fp32,
}

impl std::fmt::Display for Precision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Int8 { "int8" } else { "fp32" })
    }
}

#[cfg_attr(not(feature = "index"), expect(dead_code))]
pub struct Query {
    pub text: String,
    pub top: usize,
    /// Only changes that look like checker fixes.
    pub fixes_only: bool,
    /// Only changes that are near enough to be worth citing unasked.
    pub near_only: bool,
    /// What the check must be about.
    pub about: Option<crate::base::finding::Property>,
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

    pub fn search(&self, _queries: &[Query]) -> crate::base::error::Result<Vec<Vec<crate::base::finding::Precedent>>> {
        Err(not_built())
    }

    pub fn lessons(&self) -> crate::base::error::Result<Lessons> {
        Ok(Lessons::default())
    }

    pub fn notice(&self) -> Option<String> {
        None
    }
}

#[cfg(not(feature = "index"))]
pub fn not_built() -> crate::base::error::Error {
    crate::base::error::Error::new("this build has no index", "build with the default features")
}
