//! Which file an `#include` or an `import` means.

use std::path::Path;

use super::snapshot::Snapshot;
use crate::base::source::Language;
use crate::change::tree::{confined, join, parent};
use crate::syntax::ir::Import;

/// The folders around `path`, from its own up to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(parent(path)), |folder| (!folder.is_empty()).then(|| parent(folder)))
}

/// The build's search path is not known, so every folder around the importing file `from` is tried, nearest first.
pub fn resolve(snapshot: &Snapshot, from: &str, import: &Import, language: Language) -> Option<String> {
    let key = (parent(from).to_owned(), import.module.clone(), import.item.clone());
    snapshot.layout().resolved_imports.get(key, || {
        let relative = relative_paths(import, language);
        let mut candidates = ancestors(from)
            .flat_map(|folder| relative.iter().filter_map(move |path| confined(Path::new(&join(folder, path)))));
        candidates.find(|path| snapshot.has_file(path))
    })
}

fn relative_paths(import: &Import, language: Language) -> Vec<String> {
    let module = &import.module;
    match language {
        // Build systems add include folders, and the repository's own name may lead the path.
        Language::Cpp => {
            let inner = module.split_once('/').map(|(_, rest)| rest).filter(|rest| rest.contains('/'));
            [Some(module.clone()), Some(format!("include/{module}")), inner.map(str::to_owned)]
                .into_iter()
                .flatten()
                .collect()
        }
        Language::Python => {
            let levels_up = module.len() - module.trim_start_matches('.').len();
            let folder = "../".repeat(levels_up.saturating_sub(1)) + &module[levels_up..].replace('.', "/");
            let submodule = import.item.as_ref().map(|item| format!("{}.py", join(&folder, item)));
            submodule.into_iter().chain([format!("{folder}.py")]).collect()
        }
    }
}
