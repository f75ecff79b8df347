//! Finds a function of the repository by its name.

use std::sync::Arc;

use super::snapshot::Snapshot;
use super::symbols::Name;
use crate::base::error::Result;
use crate::base::source::Language;
use crate::program::Unit;

/// A name that more files may define tells too little.
const MAX_FILES: usize = 12;

impl Snapshot {
    /// The files that `is_wanted` and that may define the function or the class `name`, plainly or by a macro.
    pub fn defining(&self, name: &str, language: Language, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Arc<Unit>>> {
        let (index, hashed) = (self.symbol_index("", language)?, Name::of(name));
        let heads = [
            format!("_FUNC({name})"),
            format!("_FUNC2({name},"),
            format!("class {name} "),
            format!("struct {name} "),
            format!(" {name}::"),
        ];
        let has_head = |path: &str| {
            self.file(path).ok().flatten().is_some_and(|file| heads.iter().any(|it| file.text.contains(it)))
        };
        let found = index
            .mentioning(hashed)
            .filter(|(path, symbols)| is_wanted(path) && (symbols.has_definition(hashed) || has_head(path)));
        let mut paths: Vec<&str> = found.map(|(path, _)| path).collect();
        paths.sort_unstable();
        Ok(paths.into_iter().take(MAX_FILES).filter_map(|path| self.unit(path).ok()?).collect())
    }
}
