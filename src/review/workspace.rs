//! Reads and parses the files of one tree, each once.

use std::sync::{Arc, Mutex, PoisonError};

use crate::base::finding::Skipped;
use crate::base::memo::Memo;
use crate::base::source::{Language, SourceFile};
use crate::change::tree::{Tree, join, parent};
use crate::library::dialect::{Dialect, Dialects};
use crate::library::operators::Registry;
use crate::program::Unit;
use crate::syntax::MAX_NESTING;

/// The source text whose parse is kept for later commits of a range.
const CACHED_TEXT_BYTES: usize = 32 << 20;

/// Parsed files by path and text. Most files are the same in neighbouring commits.
#[derive(Default)]
pub struct UnitCache {
    units: Memo<(String, String), Arc<Unit>>,
    bytes: Mutex<usize>,
    pub dialects: Dialects,
}

impl UnitCache {
    fn parse(&self, file: &SourceFile, language: Language) -> Arc<Unit> {
        let key =
            (format!("{}\0{:?}", file.path, file.encoding), crate::base::source::sha256_hex(file.text.as_bytes()));
        self.units.get(key, || {
            let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
            *bytes += file.text.len();
            if *bytes > CACHED_TEXT_BYTES {
                *bytes = 0;
                self.units.clear();
            }
            drop(bytes);
            Arc::new(Unit::parse(file.clone(), language, &self.dialects))
        })
    }
}

type Loaded<T> = Result<Option<Arc<T>>, String>;

pub struct Workspace<'a> {
    pub tree: Arc<dyn Tree>,
    cache: &'a UnitCache,
    files: Memo<String, Loaded<SourceFile>>,
    units: Memo<String, Loaded<Unit>>,
    folders: Memo<String, Arc<Listing>>,
    registries: Memo<(&'static str, String), Option<Arc<Registry>>>,
}

/// The paths directly in a folder, sorted.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<String>,
    pub folders: Vec<String>,
}

impl<'a> Workspace<'a> {
    pub fn new(tree: Arc<dyn Tree>, cache: &'a UnitCache) -> Self {
        let (files, units, folders, registries) = Default::default();
        Self { tree, cache, files, units, folders, registries }
    }

    pub fn file(&self, path: &str) -> Loaded<SourceFile> {
        self.files.get(path.to_owned(), || {
            self.tree.read(path)?.map(|bytes| SourceFile::from_bytes(path, &bytes).map(Arc::new)).transpose()
        })
    }

    pub fn unit(&self, path: &str) -> Loaded<Unit> {
        let Some(language) = Language::of(path) else { return Ok(None) };
        self.units.get(path.to_owned(), || Ok(self.file(path)?.map(|file| self.cache.parse(&file, language))))
    }

    pub fn listing(&self, folder: &str) -> Arc<Listing> {
        self.folders.get(folder.to_owned(), || {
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

    pub fn has_file(&self, path: &str) -> bool {
        self.listing(parent(path)).files.binary_search_by(|known| known.as_str().cmp(path)).is_ok()
    }

    /// The operator declarations in `folder` or the nearest folder above it that has any.
    pub fn registry(&self, dialect: &Dialect, folder: &str) -> Option<Arc<Registry>> {
        self.registries.get((dialect.name, folder.to_owned()), || {
            let mut found = Registry::default();
            for source in &dialect.registries {
                let path = join(folder, &source.path);
                let in_folder = self.listing(&path);
                let declarations =
                    in_folder.files.iter().filter(|file| crate::change::paths::categories(file).next().is_none());
                for file in declarations.chain([&path]).filter_map(|path| self.file(path).ok().flatten()) {
                    found.read(&file.text, source.format);
                }
            }
            match found.is_empty() {
                true => (!folder.is_empty()).then(|| self.registry(dialect, parent(folder))).flatten(),
                false => Some(Arc::new(found)),
            }
        })
    }
}

/// Why the parse of a file under review cannot be trusted, if it cannot.
pub fn damage(unit: &Unit) -> Option<Skipped> {
    let (file, module) = (&unit.file, &unit.module);
    let first = module
        .errors
        .iter()
        .map(|span| span.start)
        .chain(module.functions.iter().filter_map(|function| function.first_error))
        .min();
    let lost: usize = module.errors.iter().map(|span| span.end - span.start).sum();
    let reason = match unit.dialect.language {
        _ if module.too_deep => {
            format!("it nests deeper than the limit of {MAX_NESTING} levels; split the expression or block")
        }
        _ if file.fragment_offset.is_some() => return None,
        // The grammar lags behind Python, so an error within a function makes only that function partial.
        Language::Python
            if !module.errors.is_empty()
                || first.is_some() && module.functions.iter().all(|function| function.first_error.is_some()) =>
        {
            "it has a syntax error; fix that and run again".to_owned()
        }
        // Macros that cannot be expanded leave small errors in most C++ files.
        Language::Cpp if lost * 2 > file.text.len() && module.functions.is_empty() => {
            // With includes, it is code that holds only macro calls or Objective-C declarations.
            if !module.imports.is_empty() || !module.macros.is_empty() {
                let (line, reason) = (first.map(|offset| file.line(offset)), "most of it could not be parsed".into());
                return Some(Skipped { path: file.path.clone(), line, reason, incomplete: false });
            }
            "no C++ could be recognised in it; fix it, or leave it out with --exclude".to_owned()
        }
        _ => return None,
    };
    let line = first.map(|offset| file.line(offset));
    Some(Skipped { path: file.path.clone(), line, reason: format!("not reviewed in full: {reason}"), incomplete: true })
}
