//! The workspace: a project's configuration, and caches whose keys are the contents of files.

use std::sync::{Arc, Mutex, PoisonError};

use git2::Oid;

use super::symbols::Symbols;
use crate::base::memo::Memo;
use crate::base::source::{Language, SourceFile, sha256_hex};
use crate::library::dialect::{Dialect, Dialects, RegistryFormat};
use crate::library::operators::Registry;
use crate::program::Unit;

/// How much source text stays parsed for later snapshots. Most files are the same in neighbouring commits.
const CACHED_TEXT_BYTES: usize = 32 << 20;
/// The symbols of one file take a few kilobytes.
const CACHED_SYMBOL_FILES: usize = 60_000;
const CACHED_REGISTRIES: usize = 16;

/// Clones share the caches. Two workspaces that were created apart share nothing.
#[derive(Clone, Default)]
pub struct Workspace {
    dialects: Dialects,
    caches: Arc<Caches>,
}

struct Caches {
    units: Memo<(String, String), Arc<Unit>>,
    unit_bytes: Mutex<usize>,
    symbols: Memo<(Oid, Language), ScanResult>,
    registries: Memo<Vec<String>, Arc<Registry>>,
}

/// A file's symbols, `None` if it is not source text, or why it cannot be read.
pub(super) type ScanResult = Result<Option<Arc<Symbols>>, String>;

impl Default for Caches {
    fn default() -> Self {
        Self {
            units: Memo::default(),
            unit_bytes: Mutex::default(),
            symbols: Memo::bounded(CACHED_SYMBOL_FILES),
            registries: Memo::bounded(CACHED_REGISTRIES),
        }
    }
}

impl Workspace {
    pub fn new(dialects: Dialects) -> Self {
        Self { dialects, caches: Arc::default() }
    }

    pub(super) fn dialect(&self, name: &str) -> Arc<Dialect> {
        self.dialects.named(name)
    }

    /// Parses a file with the project's dialects, bypassing the cache.
    pub fn parse_unit(&self, file: SourceFile, language: Language) -> Arc<Unit> {
        Arc::new(Unit::parse(file, language, &self.dialects))
    }

    pub(super) fn cached_unit(&self, file: &SourceFile, language: Language) -> Arc<Unit> {
        let key = (format!("{}\0{:?}", file.path, file.encoding), sha256_hex(file.text.as_bytes()));
        self.caches.units.get(key, || {
            let mut bytes = self.caches.unit_bytes.lock().unwrap_or_else(PoisonError::into_inner);
            *bytes += file.text.len();
            if *bytes > CACHED_TEXT_BYTES {
                *bytes = 0;
                self.caches.units.clear();
            }
            drop(bytes);
            self.parse_unit(file.clone(), language)
        })
    }

    pub(super) fn cached_symbols(
        &self,
        blob: Oid,
        language: Language,
        scan: impl FnOnce() -> ScanResult,
    ) -> ScanResult {
        self.caches.symbols.get((blob, language), scan)
    }

    /// The operators that these files declare.
    pub(super) fn cached_registry(&self, files: &[(Arc<SourceFile>, RegistryFormat)]) -> Arc<Registry> {
        let key = files.iter().flat_map(|(file, _)| [file.path.clone(), sha256_hex(file.text.as_bytes())]).collect();
        self.caches.registries.get(key, || {
            let mut registry = Registry::default();
            files.iter().for_each(|(file, format)| registry.read(&file.text, *format));
            registry.malformed().iter().for_each(|entry| tracing::warn!("{entry}"));
            Arc::new(registry)
        })
    }
}
