//! All of a repository's source, read when first needed.

use std::sync::{Arc, OnceLock};

use crate::change::paths::{Category, categories};
use crate::change::tree::{Tree, file_name};
use crate::source::{Language, SourceFile};

pub struct Sources {
    tree: Arc<dyn Tree>,
    paths: OnceLock<Vec<String>>,
    native: OnceLock<Vec<SourceFile>>,
    python: OnceLock<Vec<SourceFile>>,
}

pub fn is_test(path: &str) -> bool {
    categories(path).any(|category| category == Category::Tests)
}

/// The dotted name of a Python file.
pub fn module_of(path: &str) -> String {
    path.trim_start_matches("src/").trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".")
}

impl Sources {
    pub fn new(tree: Arc<dyn Tree>) -> Self {
        Self { tree, paths: OnceLock::new(), native: OnceLock::new(), python: OnceLock::new() }
    }

    fn read(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<SourceFile> {
        let paths = self.paths.get_or_init(|| {
            let (mut paths, mut folders) = (vec![], vec![String::new()]);
            while let Some(folder) = folders.pop() {
                for entry in self.tree.list(&folder).unwrap_or_default() {
                    let is_foreign =
                        categories(&format!("{}/", entry.path)).any(|category| category == Category::Vendored);
                    if !is_foreign && !file_name(&entry.path).starts_with('.') {
                        if entry.is_folder { &mut folders } else { &mut paths }.push(entry.path);
                    }
                }
            }
            paths.sort();
            paths
        });
        let read = |path: &String| SourceFile::from_bytes(path, &self.tree.read(path).ok()??).ok();
        paths.iter().filter(|path| is_wanted(path)).filter_map(read).collect()
    }

    /// The library's C++ and its tables of operators.
    pub fn native(&self) -> &[SourceFile] {
        let is_native =
            |path: &str| Language::of(path) == Some(Language::Cpp) || file_name(path) == "native_functions.yaml";
        self.native.get_or_init(|| self.read(|path| is_native(path) && !is_test(path)))
    }

    /// Its Python, with the tests.
    pub fn python(&self) -> &[SourceFile] {
        self.python.get_or_init(|| self.read(|path| Language::of(path) == Some(Language::Python)))
    }
}
