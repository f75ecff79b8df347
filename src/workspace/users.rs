//! Finds the files that may depend on a definition.

use std::sync::Arc;

use super::callers::{distance, mentions};
use super::imports::resolve;
use super::snapshot::Snapshot;
use super::symbols::{Name, Symbols};
use crate::base::error::Result;
use crate::base::source::Language;
use crate::change::tree::{file_name, parent};
use crate::program::Unit;
use crate::syntax::ir::Import;

const MAX_REEXPORTS: usize = 3;

pub struct Users {
    /// Those that include or import the definition come first, and then the nearest.
    pub paths: Vec<String>,
    /// How many include or import it.
    pub importers: usize,
    /// False if some files of the repository could not be searched.
    pub is_complete: bool,
}

impl Snapshot {
    /// The other files that use `name`, which `home` defines. The user of a method must also name its `class`.
    pub fn users(&self, home: &Unit, name: &str, class: Option<&str>) -> Result<Users> {
        let path = &home.file.path;
        let is_python = home.dialect.language == Language::Python;
        let imported = match file_name(path) {
            "__init__.py" => file_name(parent(path)),
            name => name.trim_end_matches(".py"),
        };
        let imports = |symbols: &Symbols| symbols.has_mention(Name::of(imported));
        let mut found = mentions(self, home, name)?;
        found.files.retain(|(other, symbols)| {
            // A file with a definition of its own means that one, unless the name is a macro's fallback.
            let has_own = symbols.has_definition(Name::of(name)) && (is_python || !imports(symbols));
            other != path && !has_own && class.is_none_or(|class| symbols.has_mention(Name::of(class)))
        });
        found.files.sort_by_cached_key(|(other, symbols)| (!imports(symbols), distance(path, other), other.clone()));
        let importers = found.files.partition_point(|(_, symbols)| imports(symbols));
        Ok(Users {
            paths: found.files.into_iter().map(|(path, _)| path).collect(),
            importers,
            is_complete: found.is_complete,
        })
    }

    /// The file that defines what the Python file `user` calls `path`, and the name that it has there.
    pub fn imported_definition(&self, user: &Unit, path: &str) -> Option<(Arc<Unit>, String)> {
        let mut found = self.imported(user, path)?;
        // A package may only pass the name on.
        for _ in 0..MAX_REEXPORTS {
            let Some(further) = self.imported(&found.0, &found.1) else { break };
            found = further;
        }
        Some(found)
    }

    fn imported(&self, user: &Unit, path: &str) -> Option<(Arc<Unit>, String)> {
        let (qualifier, name) = path.rsplit_once('.').unwrap_or(("", path));
        let alias = if qualifier.is_empty() { name } else { qualifier };
        let import = user.module.imports.iter().find(|import| import.alias.as_deref() == Some(alias))?;
        let dot = if import.module.ends_with('.') { "" } else { "." };
        let package = Import { module: format!("{}{dot}__init__", import.module), item: None, alias: None };
        let file = [import, &package].iter().find_map(|it| resolve(self, &user.file.path, it, Language::Python))?;
        let item = import.item.as_deref().filter(|_| qualifier.is_empty());
        Some((self.unit(&file).ok()??, item.unwrap_or(name).to_owned()))
    }

    /// The files that register a kernel for `operator`, which `home` declares.
    pub fn kernels_of(&self, home: &Unit, operator: &str) -> Result<Users> {
        self.users(home, &format!("\"{operator}"), None)
    }
}
