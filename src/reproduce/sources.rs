//! All of a repository's source, read when first needed.

use std::sync::{Arc, OnceLock};

use crate::base::source::{Language, SourceFile};
use crate::change::paths::{Category, categories};
use crate::change::tree::{Tree, file_name, files};

pub struct Sources {
    tree: Arc<dyn Tree>,
    paths: OnceLock<Vec<String>>,
    native: OnceLock<Vec<SourceFile>>,
    python: OnceLock<Vec<SourceFile>>,
}

/// Whether a path names an accelerator. Tests run on the CPU only.
pub fn is_for_accelerator(path: &str) -> bool {
    let words = ["cuda", "cu", "cuh", "gpu", "cudnn", "miopen", "mps", "metal", "vulkan", "hip", "xpu", "tpu", "nccl"];
    path.split(['/', '.', '_']).any(|word| words.contains(&word))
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
        let is_own = |folder: &str| categories(&format!("{folder}/")).all(|category| category != Category::Vendored);
        let paths = self.paths.get_or_init(|| files(&*self.tree, is_own));
        let read = |path: &String| SourceFile::from_bytes(path, &self.tree.read(path).ok()??).ok();
        paths.iter().filter(|path| is_wanted(path)).filter_map(read).collect()
    }

    /// The library's C++ and its tables of operators.
    pub fn native(&self) -> &[SourceFile] {
        let is_native =
            |path: &str| Language::of(path) == Some(Language::Cpp) || file_name(path) == "native_functions.yaml";
        self.native.get_or_init(|| self.read(|path| is_native(path) && !is_test(path)))
    }

    /// The library's Python, including its tests.
    pub fn python(&self) -> &[SourceFile] {
        self.python.get_or_init(|| self.read(|path| Language::of(path) == Some(Language::Python)))
    }
}
