//! Finds the files, anywhere in the repository, that call a function.
//!
//! A false caller makes a function look internal, and so hides its findings. Using the same name is therefore not
//! enough: a file must include or import the function, or at least have no other definition nearer to it.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::imports::{ancestors, resolve};
use super::snapshot::Snapshot;
use super::symbols::{Name, Symbols};
use crate::base::error::Result;
use crate::base::source::Language;
use crate::change::paths::{is_header, is_left_out_folder};
use crate::change::tree::{file_name, parent};
use crate::program::{Callable, Program, Unit};
use crate::syntax::ir::{ExprKind, Import, unqualified, walk_exprs};

/// How many files may be parsed in vain for each caller that is wanted.
const PARSES_PER_CALLER: usize = 4;

pub struct Callers {
    /// Nearest first.
    pub units: Vec<Arc<Unit>>,
    /// False if the limit cut callers off, if a file could not be read, or if a use of the name could not be resolved.
    pub is_complete: bool,
}

/// A function, with one of the names by which it is called: its own, its functor's or its dispatch stub's.
#[derive(Clone, Copy)]
pub struct Callee<'p> {
    pub callable: Callable<'p>,
    pub name: &'p str,
}

/// The source files that use a name.
pub struct Mentions {
    pub files: Vec<(String, Arc<Symbols>)>,
    pub is_complete: bool,
}

/// What the symbols of a file say about its use of the callee's name.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// It includes the definition or a header that declares it, or it lies beside the definition.
    Visible,
    /// It calls a function of that name, and no other definition is nearer.
    ByName,
    /// It may mean the callee, but only a compiler could tell.
    Unresolved,
    Unrelated,
}

/// Up to `limit` files outside `program` that call or register one of `callees`.
pub fn find(snapshot: &Snapshot, program: &Program, callees: &[Callee], limit: usize) -> Result<Callers> {
    let (mut candidates, mut callers) = (vec![], Callers { units: vec![], is_complete: true });
    for callee in callees {
        let mentions = mentions(snapshot, callee.callable.unit, callee.name)?;
        callers.is_complete &= mentions.is_complete;
        let definition = Definition::new(snapshot, *callee, &mentions)?;
        for (path, symbols) in
            mentions.files.iter().filter(|(path, _)| !program.units.iter().any(|it| it.file.path == *path))
        {
            match definition.link(path, symbols) {
                Link::Unrelated => {}
                Link::Unresolved => callers.is_complete = false,
                link => candidates.push((distance(&program.target().file.path, path), path.clone(), link, callee)),
            }
        }
    }
    candidates.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    for (parsed, uses) in candidates.chunk_by(|a, b| a.1 == b.1).enumerate() {
        let path = &uses[0].1;
        if callers.units.len() == limit || parsed == limit * PARSES_PER_CALLER {
            tracing::debug!(file = program.target().file.path, next = path, "too many callers; the rest are left out");
            callers.is_complete = false;
            break;
        }
        let Ok(Some(unit)) = snapshot.unit(path) else {
            callers.is_complete = false;
            continue;
        };
        let outcomes: Vec<_> =
            uses.iter().map(|(.., link, callee)| is_caller(snapshot, &unit, **callee, *link)).collect();
        callers.is_complete &= !outcomes.contains(&None);
        callers.units.extend(outcomes.contains(&Some(true)).then_some(unit));
    }
    Ok(callers)
}

/// The files in the language of `from` that use `name`.
pub fn mentions(snapshot: &Snapshot, from: &Unit, name: &str) -> Result<Mentions> {
    let (path, language, name) = (&from.file.path, from.dialect.language, Name::of(name));
    let (mut found, mut is_covered) = (Mentions { files: vec![], is_complete: true }, false);
    for folder in ancestors(path).collect::<Vec<_>>().into_iter().rev() {
        // Tests and vendored code are in no index from above, but a file among them has its callers there.
        if is_covered && !is_left_out_folder(file_name(folder)) {
            continue;
        }
        let index = snapshot.symbol_index(folder, language)?;
        is_covered = !index.is_too_large;
        found.is_complete &= is_covered;
        found.files.extend(index.mentioning(name).map(|(path, symbols)| (path.to_owned(), symbols.clone())));
        for other in index.unreadable() {
            // A partial clone fetches a file when it is read, which is worth the wait only for a few.
            match is_beside(path, other).then(|| snapshot.symbols(other)).flatten() {
                Some(symbols) if symbols.has_mention(name) => found.files.push((other.to_owned(), symbols)),
                Some(_) => {}
                None => found.is_complete = false,
            }
        }
    }
    Ok(found)
}

/// The number of folders between two files, and how many of those steps lead down.
pub fn distance(from: &str, to: &str) -> (usize, usize) {
    let [from, to] = [from, to].map(|path| parent(path).split_terminator('/'));
    let shared = from.clone().zip(to.clone()).take_while(|(a, b)| a == b).count();
    let (up, down) = (from.count() - shared, to.count() - shared);
    (up + down, down)
}

/// Whether `other` is in the folder of `path`, or in the one above.
fn is_beside(path: &str, other: &str) -> bool {
    distance(path, other) <= (1, 0)
}

/// Where a callee is defined and declared, and where other things of its name are defined.
struct Definition<'a> {
    snapshot: &'a Snapshot,
    callee: Callee<'a>,
    /// The files that make the callee visible to those that include them.
    headers: Vec<String>,
    namesakes: Vec<&'a str>,
}

impl<'a> Definition<'a> {
    fn new(snapshot: &'a Snapshot, callee: Callee<'a>, mentions: &'a Mentions) -> Result<Self> {
        let (unit, name) = (callee.callable.unit, Name::of(callee.name));
        let home = &unit.file.path;
        let mut definition = Self { snapshot, callee, headers: vec![], namesakes: vec![] };
        if unit.dialect.language == Language::Python {
            return Ok(definition);
        }
        let declaring = mentions.files.iter().filter(|(path, symbols)| path != home && symbols.has_declaration(name));
        let is_included = |path: &str| unit.module.imports.iter().any(|import| means(snapshot, home, import, path));
        let (included, others): (Vec<_>, Vec<_>) = declaring.partition(|(path, _)| is_included(path));
        let (defining, only_declaring): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|(_, symbols)| symbols.has_definition(name));
        definition.namesakes = defining.into_iter().map(|(path, _)| path.as_str()).collect();
        // A source file need not include the header that declares its functions.
        let prototypes = only_declaring.into_iter().filter(|(path, symbols)| {
            is_header(path) && definition.names_class(symbols) && !definition.has_nearer_namesake(path)
        });
        let included = included.into_iter().filter(|(_, symbols)| definition.names_class(symbols));
        let mut headers: Vec<String> = included.chain(prototypes).map(|(path, _)| path.clone()).collect();
        headers.push(home.clone());
        for header in headers.clone() {
            let including = self::mentions(snapshot, unit, file_name(&header))?.files.into_iter();
            let including =
                including.filter(|(path, symbols)| is_header(path) && includes(snapshot, path, symbols, &header));
            headers.extend(including.map(|(path, _)| path));
        }
        Ok(Self { headers, ..definition })
    }

    /// A method is reached through its class. This is true of every file for a free function.
    fn names_class(&self, symbols: &Symbols) -> bool {
        self.callee.callable.function.class.as_ref().is_none_or(|class| symbols.has_mention(Name::of(class)))
    }

    fn has_nearer_namesake(&self, path: &str) -> bool {
        let own = distance(path, &self.callee.callable.unit.file.path).0;
        self.namesakes.iter().any(|other| *other == path || distance(path, other).0 < own)
    }

    fn link(&self, path: &str, symbols: &Symbols) -> Link {
        let (Callable { unit, function }, name) = (self.callee.callable, Name::of(self.callee.name));
        let home = &unit.file.path;
        if unit.dialect.language == Language::Python {
            return match function.class {
                _ if symbols.has_mention(Name::of(module_name(home))) => Link::Visible,
                // An object can be passed to code that never imports its class.
                Some(_) => Link::Unresolved,
                None => Link::Unrelated,
            };
        }
        let includes = |header: &str| includes(self.snapshot, path, symbols, header);
        let is_visible = self.headers.iter().any(|header| includes(header));
        let is_method = function.class.as_deref().is_some_and(|class| class != self.callee.name);
        if !is_visible && (self.has_nearer_namesake(path) || self.namesakes.iter().any(|other| includes(other))) {
            return Link::Unrelated;
        }
        match (is_visible, is_beside(home, path)) {
            (true, true) => Link::Visible,
            (true, false) | (false, true) if self.names_class(symbols) => Link::Visible,
            _ if is_method => Link::Unresolved,
            _ if !symbols.has_call(name) => Link::Unrelated,
            // A function in a header must be included, perhaps through a longer chain than is followed here.
            _ if is_header(home) => Link::Unresolved,
            _ => Link::ByName,
        }
    }
}

/// Whether the file at `path` has an `#include` of `header`.
fn includes(snapshot: &Snapshot, path: &str, symbols: &Symbols, header: &str) -> bool {
    symbols.has_mention(Name::of(file_name(header)))
        && symbols
            .includes()
            .any(|module| means(snapshot, path, &Import { module: module.to_owned(), item: None, alias: None }, header))
}

/// Where the search path is unknown, an `#include` may mean any file whose path ends as it does.
fn means(snapshot: &Snapshot, from: &str, import: &Import, header: &str) -> bool {
    let ends_alike = || format!("/{header}").ends_with(&format!("/{}", import.module));
    file_name(&import.module) == file_name(header)
        && resolve(snapshot, from, import, Language::Cpp).map_or_else(ends_alike, |path| path == header)
}

/// The last part of the name by which a Python file is imported.
fn module_name(path: &str) -> &str {
    file_name(path.strip_suffix("/__init__.py").unwrap_or(path)).trim_end_matches(".py")
}

/// Decides from the parsed file. `None` if it uses the name where the analysis would not see it.
fn is_caller(snapshot: &Snapshot, unit: &Unit, callee: Callee, link: Link) -> Option<bool> {
    let (name, home) = (callee.name, &callee.callable.unit.file.path);
    let is_used = unit.callables().any(|caller| caller.mentions(name))
        || unit.module.registrations.iter().any(|(_, words)| words.iter().any(|word| word == name));
    if unit.dialect.language == Language::Python {
        let is_of_home = |import: &&Import| {
            let ends_alike = || {
                [import.module.as_str(), import.item.as_deref().unwrap_or("")]
                    .map(unqualified)
                    .contains(&module_name(home))
            };
            resolve(snapshot, &unit.file.path, import, Language::Python).map_or_else(ends_alike, |path| path == *home)
        };
        let imports: Vec<&Import> = unit.module.imports.iter().filter(is_of_home).collect();
        let is_method = callee.callable.function.class.is_some();
        // An import that no function uses passes the name on, to modules that are not searched.
        let is_passed_on = imports.iter().any(|import| import.item.as_deref() == Some(name));
        return match is_used {
            true if imports.is_empty() => (!is_method).then_some(false),
            true => Some(true),
            false => (!is_passed_on).then_some(false),
        };
    }
    let is_in_macro =
        || unit.module.macros.iter().any(|it| crate::base::source::mentions(unit.file.slice(it.body_span), name));
    let is_unparsed = || {
        let damaged = unit.callables().filter(|it| it.function.first_error.is_some()).map(|it| it.function.span);
        damaged
            .chain(unit.module.errors.iter().copied())
            .any(|span| crate::base::source::mentions(unit.file.slice(span), name))
    };
    match link {
        _ if !is_used => (!is_in_macro() && !is_unparsed()).then_some(false),
        Link::ByName => Some(!is_of_other_namespace(snapshot, unit, callee)),
        _ => Some(true),
    }
}

/// Whether `unit` always qualifies the name with a namespace or class that the callee's file does not open.
fn is_of_other_namespace(snapshot: &Snapshot, unit: &Unit, callee: Callee) -> bool {
    let mut qualifiers = FxHashSet::default();
    for caller in unit.callables().filter(|caller| caller.mentions(callee.name)) {
        walk_exprs(&caller.function.body, &mut |expr| {
            if let ExprKind::Name(path) = &expr.kind
                && unqualified(path) == callee.name
            {
                qualifiers.insert(unqualified(path[..path.len() - callee.name.len()].trim_end_matches(':')));
            }
        });
    }
    let home = snapshot.symbols(&callee.callable.unit.file.path);
    let is_other = |qualifier: &&str| {
        !qualifier.is_empty() && !home.as_ref().is_some_and(|it| it.opens_namespace(Name::of(qualifier)))
    };
    !qualifiers.is_empty() && qualifiers.iter().all(is_other)
}
