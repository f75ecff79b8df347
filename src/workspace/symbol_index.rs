//! The symbols of all source files below a folder, which is usually the repository's root.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::host::{ScanResult, Workspace};
use super::symbols::{Name, Symbols};
use crate::base::cancel::Cancellation;
use crate::base::source::{Language, MAX_FILE_BYTES, SourceFile, too_large};
use crate::change::paths::{categories, is_left_out_folder};
use crate::change::tree::{Entry, Read, Tree, file_name, join};

/// A folder with more files and folders below it is not indexed. It may be a home folder, and not one project.
const MAX_ENTRIES: usize = 300_000;
const MAX_THREADS: usize = 8;
const FILES_PER_THREAD: usize = 100;

#[derive(Clone)]
pub struct IndexedFile {
    pub path: Arc<str>,
    /// `None` if the file cannot be read, as in a partial clone that has not fetched it.
    pub symbols: Option<Arc<Symbols>>,
}

/// It leaves out tests, vendored, generated and hidden files, and holds no source text.
#[derive(Default)]
pub struct SymbolIndex {
    folder: String,
    language: Option<Language>,
    files: Vec<IndexedFile>,
    /// The folder is over the size limit, so the index is empty.
    pub is_too_large: bool,
}

impl SymbolIndex {
    pub fn mentioning(&self, name: Name) -> impl Iterator<Item = (&str, &Arc<Symbols>)> {
        let readable = self.files.iter().filter_map(|file| Some((&*file.path, file.symbols.as_ref()?)));
        readable.filter(move |(_, symbols)| symbols.has_mention(name) && !symbols.is_generated)
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter(|file| file.symbols.is_none()).map(|file| &*file.path)
    }

    /// A copy in which `files` are added, or replace those with the same path.
    pub fn with_files(&self, files: impl Iterator<Item = IndexedFile>) -> Self {
        let (prefix, mut all) = (join(&self.folder, ""), self.files.clone());
        let belongs = |file: &IndexedFile| {
            Language::of(&file.path) == self.language
                && file.path.strip_prefix(&prefix).is_some_and(|below| categories(below).next().is_none())
        };
        for file in files.filter(belongs) {
            all.retain(|known| known.path != file.path);
            all.push(file);
        }
        Self { folder: self.folder.clone(), files: all, ..*self }
    }
}

/// The indexes of one tree, each built on first use.
#[derive(Default)]
pub struct SymbolIndexes(Mutex<FxHashMap<(String, Language), Arc<SymbolIndex>>>);

impl SymbolIndexes {
    /// After a cancellation the result is incomplete, and is not kept.
    pub fn get_or_build(
        &self,
        workspace: &Workspace,
        tree: &dyn Tree,
        folder: &str,
        language: Language,
        cancel: &Cancellation,
    ) -> Arc<SymbolIndex> {
        let mut built = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (folder.to_owned(), language);
        if let Some(index) = built.get(&key) {
            return index.clone();
        }
        let started = std::time::Instant::now();
        let entries = source_files(tree, folder, language);
        let is_too_large = entries.is_none();
        let files = scan_files(workspace, tree, &entries.unwrap_or_default(), language, cancel);
        tracing::debug!(folder, files = files.len(), ms = started.elapsed().as_millis(), "indexed symbols");
        let index = Arc::new(SymbolIndex { folder: folder.to_owned(), language: Some(language), files, is_too_large });
        if !cancel.is_cancelled() {
            built.insert(key, index.clone());
        }
        index
    }
}

/// `None` if the folder is over the size limit.
fn source_files(tree: &dyn Tree, root: &str, language: Language) -> Option<Vec<Entry>> {
    let (mut files, mut folders, mut seen) = (vec![], vec![root.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for entry in tree.list(&folder).unwrap_or_default() {
            seen += 1;
            match file_name(&entry.path) {
                _ if seen > MAX_ENTRIES => return None,
                name if name.starts_with('.') => {}
                name if entry.is_folder && !is_left_out_folder(name) => folders.push(entry.path),
                _ if entry.is_folder => {}
                name if Language::of(name) == Some(language) && categories(name).next().is_none() => files.push(entry),
                _ => {}
            }
        }
    }
    Some(files)
}

/// This uses threads of its own. A rayon worker that waited for others here could steal a job that needs the index.
fn scan_files(
    workspace: &Workspace,
    tree: &dyn Tree,
    entries: &[Entry],
    language: Language,
    cancel: &Cancellation,
) -> Vec<IndexedFile> {
    let (results, next) = (vec![OnceLock::new(); entries.len()], AtomicUsize::new(0));
    let work = || {
        let mut reader = None;
        while let Some(at) =
            Some(next.fetch_add(1, Ordering::Relaxed)).filter(|at| *at < entries.len() && !cancel.is_cancelled())
        {
            let entry = &entries[at];
            let mut scan = || scan_file(reader.get_or_insert_with(|| tree.bulk_reader())(entry), language);
            let result = match entry.blob {
                Some(blob) => workspace.cached_symbols(blob, language, scan),
                None => scan(),
            };
            results[at].get_or_init(|| result);
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    std::thread::scope(|scope| {
        for _ in 1..cores.min(MAX_THREADS).min(entries.len() / FILES_PER_THREAD) {
            // If a thread cannot be started, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    let indexed = |(entry, result): (&Entry, OnceLock<ScanResult>)| {
        let symbols = result.into_inner()?.transpose()?.ok();
        Some(IndexedFile { path: entry.path.as_str().into(), symbols })
    };
    entries.iter().zip(results).filter_map(indexed).collect()
}

fn scan_file(content: Read, language: Language) -> ScanResult {
    let bytes = match content {
        Ok(Some(bytes)) if bytes.len() <= MAX_FILE_BYTES => bytes,
        Err(why) if why != too_large() => return Err(why),
        _ => return Ok(None),
    };
    let symbols = match std::str::from_utf8(&bytes) {
        Ok(text) => Some(Symbols::of(text, language)),
        Err(_) => SourceFile::from_bytes("", &bytes).ok().map(|file| Symbols::of(&file.text, language)),
    };
    Ok(symbols.map(Arc::new))
}
