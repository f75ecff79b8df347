//! Reads, lists and parses the files of one tree, each at most once.

use std::sync::Arc;

use super::symbols::Symbols;
use crate::base::memo::Memo;
use crate::base::source::{Language, SourceFile};
use crate::change::tree::Tree;
use crate::program::Unit;

/// Something made from a file, `None` if there is no such file, or why the file cannot be read.
pub type Loaded<T> = Result<Option<Arc<T>>, String>;

/// The paths directly in a folder, sorted.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<String>,
    pub folders: Vec<String>,
}

pub struct Files {
    pub tree: Arc<dyn Tree>,
    texts: Memo<String, Loaded<SourceFile>>,
    units: Memo<String, Loaded<Unit>>,
    symbols: Memo<String, Option<Arc<Symbols>>>,
    listings: Memo<String, Arc<Listing>>,
    /// For each folder and each name that a file in it imports: the file that is meant.
    pub resolved_imports: Memo<(String, String, Option<String>), Option<String>>,
}

impl Files {
    pub fn new(tree: Arc<dyn Tree>) -> Self {
        let (texts, units, symbols, listings, resolved_imports) = Default::default();
        Self { tree, texts, units, symbols, listings, resolved_imports }
    }

    pub fn load_text(&self, path: &str) -> Loaded<SourceFile> {
        self.texts.get(path.to_owned(), || {
            self.tree.read(path)?.map(|bytes| SourceFile::from_bytes(path, &bytes).map(Arc::new)).transpose()
        })
    }

    pub fn load_unit(&self, path: &str, parse: impl FnOnce(&SourceFile, Language) -> Arc<Unit>) -> Loaded<Unit> {
        let Some(language) = Language::of(path) else { return Ok(None) };
        self.units.get(path.to_owned(), || Ok(self.load_text(path)?.map(|file| parse(&file, language))))
    }

    pub fn load_symbols(&self, path: &str) -> Option<Arc<Symbols>> {
        self.symbols.get(path.to_owned(), || {
            let language = Language::of(path)?;
            Some(Arc::new(Symbols::of(&self.load_text(path).ok()??.text, language)))
        })
    }

    pub fn load_listing(&self, folder: &str) -> Arc<Listing> {
        self.listings.get(folder.to_owned(), || {
            let mut listing = Listing::default();
            for entry in self.tree.list(folder).unwrap_or_default() {
                let paths = if entry.is_folder { &mut listing.folders } else { &mut listing.files };
                paths.push(entry.path);
            }
            listing.files.sort();
            listing.folders.sort();
            Arc::new(listing)
        })
    }
}
