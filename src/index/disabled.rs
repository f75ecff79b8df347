//! Stands in for the retriever in a build without the `index` feature.

use super::known_fixes::KnownFixes;
use super::query::Query;
use crate::base::error::{Error, Result};
use crate::base::finding::Precedent;

pub struct Retriever;

impl Retriever {
    pub fn new(_address: Option<&str>) -> Self {
        Self
    }

    pub fn optional(_address: Option<&str>) -> Self {
        Self
    }

    pub fn search(&self, _queries: &[Query]) -> Result<Vec<Vec<Precedent>>> {
        Err(not_built())
    }

    pub fn known_fixes(&self) -> Result<KnownFixes> {
        Ok(KnownFixes::default())
    }

    pub fn notice(&self) -> Option<String> {
        None
    }
}

pub fn not_built() -> Error {
    Error::new("this build has no index", "build with the default features")
}
