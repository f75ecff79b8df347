//! Finds the files whose functions are likely to resemble those of one file.

use std::sync::Arc;

use super::snapshot::Snapshot;
use crate::base::source::Language;
use crate::change::paths::categories;
use crate::change::tree::{file_name, parent};
use crate::program::Unit;

const MAX_PEER_FILES: usize = 6;

/// The files in the folder of `unit`, and in the folders that hold the same code for other backends.
pub fn neighbours(snapshot: &Snapshot, unit: &Unit) -> Vec<String> {
    let is_for_backend = |folder: &&str| unit.dialect.names.backends.has(file_name(folder));
    let folder = parent(&unit.file.path);
    let top = [folder, parent(folder)].into_iter().find(is_for_backend).map_or(folder, parent);
    let below = snapshot.listing(top);
    let folders = below.folders.iter().map(String::as_str).filter(is_for_backend).chain([top]);
    folders.flat_map(|folder| snapshot.listing(folder).files.clone()).collect()
}

/// The neighbours whose names begin with the same word, the most alike first.
pub fn files(snapshot: &Snapshot, unit: &Unit) -> Vec<Arc<Unit>> {
    let own = &unit.file.path;
    let is_peer = |path: &String| {
        path != own
            && first_word(path) == first_word(own)
            && Language::of(path) == Some(unit.dialect.language)
            && categories(file_name(path)).eq(categories(file_name(own)))
    };
    let mut paths: Vec<String> = neighbours(snapshot, unit).into_iter().filter(is_peer).collect();
    paths.sort_by_cached_key(|path| (strsim::levenshtein(file_name(path), file_name(own)), path.clone()));
    paths.iter().take(MAX_PEER_FILES).filter_map(|path| snapshot.unit(path).ok().flatten()).collect()
}

/// `Adaptive` for `AdaptiveMaxPooling2d.cu`, and `sparse` for `sparse_add_op.cc`.
fn first_word(path: &str) -> &str {
    let name = file_name(path).trim_start_matches('_');
    let end = name.char_indices().skip(1).find(|(_, c)| !c.is_ascii_lowercase());
    &name[..end.map_or(name.len(), |(at, _)| at)]
}
