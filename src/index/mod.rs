//! The index of past changes: mining them, embedding them, storing them in Qdrant, and retrieving precedents.

#[cfg(feature = "index")]
mod blocking;
#[cfg(feature = "index")]
pub mod build;
#[cfg(feature = "index")]
pub mod corpus;
mod diff_lines;
#[cfg(not(feature = "index"))]
mod disabled;
#[cfg(feature = "index")]
pub mod embed;
#[cfg(feature = "index")]
mod entry;
mod known_fixes;
pub mod lessons;
pub mod likelihood;
mod mine;
mod options;
#[cfg(feature = "index")]
mod prior;
mod query;
#[cfg(feature = "index")]
pub mod rank;
mod recognise;
mod record;
mod relevance;
#[cfg(feature = "index")]
mod rerank;
#[cfg(feature = "index")]
mod retriever;
#[cfg(feature = "index")]
pub mod setup;
mod starter;
#[cfg(feature = "index")]
pub mod store;
#[cfg(feature = "index")]
mod synonyms;
#[cfg(feature = "index")]
pub mod transfer;
#[cfg(feature = "index")]
mod words;

pub use diff_lines::opens_guard;
#[cfg(not(feature = "index"))]
pub use disabled::{Retriever, not_built};
pub use known_fixes::{KnownFix, KnownFixes};
pub use mine::{Wanted, mine};
pub use options::{Device, Precision};
pub use query::Query;
pub use recognise::is_library_code;
pub use relevance::{MIN_RELEVANCE, relevance};
#[cfg(feature = "index")]
pub use retriever::Retriever;
pub use starter::fixed_examples;
