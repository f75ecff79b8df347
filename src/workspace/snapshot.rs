//! One version of a project's files, as an analysis reads it.

use std::collections::HashMap;
use std::sync::Arc;

use super::files::{Files, Listing, Loaded};
use super::host::Workspace;
use super::symbol_index::{IndexedFile, SymbolIndex, SymbolIndexes};
use super::symbols::Symbols;
use crate::base::cancel::Cancellation;
use crate::base::error::{Error, Result};
use crate::base::memo::Memo;
use crate::base::source::{Language, SourceFile};
use crate::change::paths::categories;
use crate::change::tree::{Overlay, Tree, join, parent};
use crate::library::dialect::{Dialect, RegistryFormat};
use crate::library::operators::Registry;
use crate::program::Unit;

/// A file is read when it is first needed, and has that content from then on. Clones are cheap.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) workspace: Workspace,
    pub(super) cancel: Cancellation,
    /// The tree without edits. Every snapshot that is derived from this one shares it, and its indexes.
    saved: Arc<Files>,
    indexes: Arc<SymbolIndexes>,
    edits: Option<Arc<Edits>>,
    registries: Arc<Registries>,
}

/// By the name of a dialect and a folder.
type Registries = Memo<(String, String), Option<Arc<Registry>>>;

struct Edits {
    contents: HashMap<String, Vec<u8>>,
    /// The saved tree with the edits laid over it.
    files: Files,
    adds_files: bool,
}

/// Work that was cancelled may have skipped anything, so its result must be replaced by this error.
pub fn stop_if_cancelled(cancel: &Cancellation) -> Result<()> {
    match cancel.is_cancelled() {
        true => Err(Error::new("the review was cancelled, and has no result", "run it again")),
        false => Ok(()),
    }
}

impl Workspace {
    pub fn snapshot(&self, tree: Arc<dyn Tree>) -> Snapshot {
        let (cancel, indexes, edits, registries) = Default::default();
        Snapshot { workspace: self.clone(), cancel, saved: Arc::new(Files::new(tree)), indexes, edits, registries }
    }
}

impl Snapshot {
    /// The same files, for work that `cancel` can stop. What that work completes stays cached for other snapshots.
    pub fn with_cancellation(self, cancel: Cancellation) -> Self {
        Self { cancel, ..self }
    }

    /// A snapshot in which the file at `path` holds `content`. Nothing is written, and no other file is read again.
    pub fn edited(&self, path: &str, content: Vec<u8>) -> Self {
        let mut contents = self.edits.as_ref().map(|edits| edits.contents.clone()).unwrap_or_default();
        contents.insert(path.to_owned(), content);
        let adds_files =
            contents.keys().any(|path| self.saved.load_listing(parent(path)).files.binary_search(path).is_err());
        let files = Files::new(Arc::new(Overlay { files: contents.clone(), base: Some(self.saved.tree.clone()) }));
        Self {
            edits: Some(Arc::new(Edits { contents, files, adds_files })),
            registries: Arc::default(),
            ..self.clone()
        }
    }

    pub fn tree(&self) -> &Arc<dyn Tree> {
        self.edits.as_ref().map_or(&self.saved.tree, |edits| &edits.files.tree)
    }

    pub fn file(&self, path: &str) -> Loaded<SourceFile> {
        self.files_for(path).load_text(path)
    }

    pub fn unit(&self, path: &str) -> Loaded<Unit> {
        let files = self.files_for(path);
        files.load_unit(path, |file, language| match std::ptr::eq(files, &*self.saved) {
            true => self.workspace.cached_unit(file, language),
            // The next edit replaces this text, so no later snapshot would find it in the cache.
            false => self.workspace.parse_unit(file.clone(), language),
        })
    }

    pub(super) fn symbols(&self, path: &str) -> Option<Arc<Symbols>> {
        self.files_for(path).load_symbols(path)
    }

    fn files_for(&self, path: &str) -> &Files {
        self.edits.as_ref().filter(|edits| edits.contents.contains_key(path)).map_or(&self.saved, |edits| &edits.files)
    }

    /// The caches for questions that depend only on which files exist.
    pub(super) fn layout(&self) -> &Files {
        self.edits.as_ref().filter(|edits| edits.adds_files).map_or(&self.saved, |edits| &edits.files)
    }

    pub(super) fn listing(&self, folder: &str) -> Arc<Listing> {
        self.layout().load_listing(folder)
    }

    pub(super) fn has_file(&self, path: &str) -> bool {
        self.listing(parent(path)).files.binary_search_by(|known| known.as_str().cmp(path)).is_ok()
    }

    /// The symbols of the source files in and below `folder`. The first call for a folder reads them all.
    pub(super) fn symbol_index(&self, folder: &str, language: Language) -> Result<Arc<SymbolIndex>> {
        let saved = self.indexes.get_or_build(&self.workspace, &*self.saved.tree, folder, language, &self.cancel);
        stop_if_cancelled(&self.cancel)?;
        let Some(edits) = &self.edits else { return Ok(saved) };
        let edited =
            edits.contents.keys().map(|path| IndexedFile { path: path.as_str().into(), symbols: self.symbols(path) });
        Ok(Arc::new(saved.with_files(edited)))
    }

    /// A custom operator is often declared in the file of its kernel.
    pub(super) fn own_registry(&self, unit: &Unit) -> Option<Arc<Registry>> {
        let source = unit.dialect.registries.iter().find(|it| it.format == RegistryFormat::Attributes)?;
        Some(self.workspace.cached_registry(&[(unit.file.clone(), source.format)])).filter(|found| !found.is_empty())
    }

    /// The operator declarations in `folder` or the nearest folder above it that has any.
    pub(super) fn registry(&self, dialect: &Dialect, folder: &str) -> Option<Arc<Registry>> {
        self.registries.get((dialect.name.to_owned(), folder.to_owned()), || {
            let mut files = vec![];
            for source in &dialect.registries {
                let path = join(folder, &source.path);
                let in_folder = self.listing(&path);
                let paths = in_folder.files.iter().filter(|file| categories(file).next().is_none()).chain([&path]);
                files.extend(paths.filter_map(|path| Some((self.file(path).ok()??, source.format))));
            }
            let found = Some(self.workspace.cached_registry(&files)).filter(|found| !found.is_empty());
            found.or_else(|| (!folder.is_empty()).then(|| self.registry(dialect, parent(folder))).flatten())
        })
    }
}
