//! Leads from a definition that lost a check to the functions that depend on it, in any file.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::comparison::Scan;
use super::sides::{NEW, Sides};
use crate::base::error::Result;
use crate::base::finding::{Confidence, Location, Related, Skipped};
use crate::base::source::{Language, identifiers};
use crate::change::paths::is_header;
use crate::judge::{Analysis, Scope, analyse};
use crate::program::{Callable, Program, Reach, Unit};
use crate::review::case::{Analysed, Case};
use crate::review::matching::{introduced, merge_repeats};
use crate::workspace::Snapshot;

const MAX_CAUSES: usize = 32;
/// How many other files are reviewed for one cause.
pub const MAX_FILES: usize = 16;
/// The same for a cause whose every user must be seen.
const MAX_NEEDED_FILES: usize = 64;
/// Through how many macros and helpers of one file a dependence is followed.
const MAX_STEPS: usize = 3;

/// A definition that now lets more through.
pub struct Cause {
    /// The position of its file in the change.
    pub file: usize,
    pub name: String,
    pub kind: Kind,
    /// What happened, as in "the limit `kMax` is raised".
    pub what: String,
    /// The definition after the change.
    pub at: Location,
    /// The confidence of a use that it exposes.
    pub exposed: Confidence,
    /// It has lost a check for certain, and no finding blocks yet. So every user must be seen.
    pub needs_users: bool,
}

#[derive(PartialEq)]
pub enum Kind {
    /// A function, a macro or a constant that no other file can name.
    Local,
    Shared {
        class: Option<String>,
    },
    /// An operator's declaration, on which the files of its kernels depend.
    Operator,
}

/// The functions of one file that depend on one cause, by their full names.
struct Dependence<'c> {
    cause: &'c Cause,
    functions: FxHashSet<String>,
    /// The files that lie between the cause and this one.
    through: Vec<String>,
}

impl Kind {
    pub fn of_function(callable: Callable) -> Self {
        let Callable { unit, function } = callable;
        let is_nested = function.class.is_none() && function.full_name != function.name;
        match unit.dialect.language {
            Language::Python if is_nested => Self::Local,
            Language::Cpp if function.private && !is_header(&unit.file.path) => Self::Local,
            _ => Self::Shared { class: function.class.clone() },
        }
    }

    /// For a macro or a constant of `unit`.
    pub fn of_name(unit: &Unit) -> Self {
        let is_shared = unit.dialect.language == Language::Python || is_header(&unit.file.path);
        if is_shared { Self::Shared { class: None } } else { Self::Local }
    }
}

pub fn review(scan: &Scan, causes: &[Cause], analysed: &mut Analysed) -> Result<()> {
    let mut by_file: BTreeMap<String, Vec<Dependence>> = BTreeMap::new();
    for (position, cause) in causes.iter().enumerate() {
        let shortfall = match position < MAX_CAUSES {
            true => trace(scan, cause, &mut by_file)?,
            false => Some(format!("only the users of {MAX_CAUSES} changed definitions were reviewed")),
        };
        let (Some(why), incomplete) = (shortfall, cause.needs_users) else { continue };
        let remedy = if incomplete { format!("; {}", Skipped::BY_HAND) } else { String::new() };
        let reason = format!("{}, and {why}{remedy}", cause.what);
        analysed.skipped.push(Skipped::at(&cause.at.file, cause.at.span.start, reason, incomplete));
    }
    let cases = by_file.par_iter().map(|(path, dependences)| compare(scan, path, dependences));
    for case in cases.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        let path = &case.program.target().file.path;
        match analysed.cases.iter_mut().find(|known| known.program.target().file.path == *path) {
            Some(known) => merge_repeats(&mut known.candidates, case.candidates),
            None => analysed.cases.push(case),
        }
    }
    Ok(())
}

/// Notes the functions that depend on `cause`, and says why some may be missing.
fn trace<'c>(
    scan: &Scan,
    cause: &'c Cause,
    by_file: &mut BTreeMap<String, Vec<Dependence<'c>>>,
) -> Result<Option<String>> {
    let Some(home) = scan.files[cause.file].sides.old.clone() else { return Ok(None) };
    let mut open = VecDeque::from([(cause.at.file.path.clone(), home.clone(), vec![cause.name.clone()], vec![])]);
    let (mut seen, mut shortfall, mut is_used) = (FxHashSet::from_iter([home.file.path.clone()]), None, false);
    let most_files = if cause.needs_users { MAX_NEEDED_FILES } else { MAX_FILES };
    while let Some((path, unit, names, mut through)) = open.pop_front() {
        let is_kernel = cause.kind == Kind::Operator && !through.is_empty();
        let (functions, mut exported) = match is_kernel {
            true => (unit.callables().map(|it| it.function.full_name.clone()).collect(), vec![]),
            false => users_within(&unit, names),
        };
        is_used |= !functions.is_empty();
        let mut found = vec![];
        match &cause.kind {
            Kind::Shared { class } if through.is_empty() => exported.insert(0, (cause.name.clone(), class.clone())),
            Kind::Operator if through.is_empty() => {
                found.push((scan.before.kernels_of(&unit, &cause.name)?, String::new()))
            }
            _ => {}
        }
        for (name, class) in exported.into_iter().take(MAX_FILES) {
            found.push((scan.before.users(&unit, &name, class.as_deref())?, name));
        }
        if !functions.is_empty() {
            by_file.entry(path.clone()).or_default().push(Dependence { cause, functions, through: through.clone() });
        }
        through.push(path);
        for (users, _) in &found {
            if !users.is_complete {
                shortfall = Some("some files that may use it are not in this clone".to_owned());
            }
            for path in users.paths.iter().filter(|path| !scan.reviewer.filter.leaves_out(path, "")) {
                if seen.len() > most_files && !seen.contains(path) {
                    shortfall.get_or_insert(format!("only the nearest {most_files} files that use it were reviewed"));
                } else if seen.insert(path.clone()) {
                    let names =
                        found.iter().filter(|(users, _)| users.paths.contains(path)).map(|(_, name)| name.clone());
                    let unit = scan.before.unit(path).ok().flatten();
                    open.extend(unit.map(|unit| (path.clone(), unit, names.collect(), through.clone())));
                }
            }
        }
    }
    let is_unused = !is_used && is_header(&home.file.path) && home.dialect.names.checkers.has(&cause.name);
    Ok(shortfall.or_else(|| (is_unused && cause.needs_users).then(|| "no code here uses it".to_owned())))
}

/// The full names of the functions of `unit` that depend on `names`, and the macros and helpers, each with its class,
/// through which other files may depend on them.
fn users_within(unit: &Arc<Unit>, names: Vec<String>) -> (FxHashSet<String>, Vec<(String, Option<String>)>) {
    let (program, mut names) = (Program::of(unit.clone()), FxHashSet::from_iter(names));
    let (mut functions, mut exported) = (FxHashSet::default(), vec![]);
    let aliases = unit.module.imports.iter().filter(|import| import.item.as_ref().is_some_and(|it| names.contains(it)));
    names.extend(aliases.filter_map(|import| import.alias.clone()).collect::<Vec<_>>());
    for _ in 0..MAX_STEPS {
        let mut further = vec![];
        for found in unit.module.macros.iter().chain(&unit.module.plain_macros) {
            if identifiers(unit.file.slice(found.body_span)).any(|name| names.contains(name)) {
                further.push((found.name.clone(), Kind::of_name(unit)));
            }
        }
        for callable in unit.callables().filter(|it| it.function.mentions.iter().any(|name| names.contains(name))) {
            let function = callable.function;
            // A function that returns a result uses its inputs itself, and its own review shows what is exposed.
            let passes_it_on = unit.dialect.names.checkers.has(&function.name)
                || ["void", "bool", "None"].contains(&function.returns.as_str()) && is_header(&unit.file.path);
            if functions.insert(function.full_name.clone()) && program.reach(callable) != Reach::Entry {
                further.push((
                    function.name.clone(),
                    if passes_it_on { Kind::of_function(callable) } else { Kind::Local },
                ));
            }
        }
        for (name, kind) in further {
            if let (true, Kind::Shared { class }) = (names.insert(name.clone()), kind) {
                exported.push((name, class));
            }
        }
    }
    (functions, exported)
}

/// The findings that the unchanged functions of a file get from the causes.
fn compare(scan: &Scan, path: &str, dependences: &[Dependence]) -> Result<Option<Case>> {
    let own =
        scan.files.iter().map(|file| &file.sides).find(|sides| sides.unit(NEW).is_some_and(|it| it.file.path == path));
    let loaded = || Sides::new(scan.before.unit(path).ok().flatten(), scan.after.unit(path).ok().flatten());
    let whole = own.map_or_else(loaded, |own| Sides::new(own.old.clone(), own.new.clone()));
    let Some(new) = whole.new.clone() else { return Ok(None) };
    let focus = |dependence: &Dependence| whole.focused(|_, it| dependence.functions.contains(&it.function.full_name));
    let parts: Vec<Sides> = dependences.iter().map(focus).collect();
    let is_affected = |it: Callable| parts.iter().any(|part| part.affected().contains(&it.function.full_name));
    let needed: Vec<&String> = dependences.iter().flat_map(|dependence| &dependence.through).collect();
    // The rest of the change stays in place, so that only what the causes bring in is new.
    let homes: BTreeSet<usize> = dependences.iter().map(|dependence| dependence.cause.file).collect();
    let undone = homes.into_iter().filter_map(|at| scan.files[at].sides.both());
    let undone =
        undone.fold(scan.after.clone(), |it, [old, new]| it.edited(&new.file.path, old.file.text.clone().into()));
    let exposed_along = |walked: &dyn Fn(Callable) -> bool| {
        let scope = Scope { reported: &is_affected, walked, examined: &|_| false };
        let (program, analysis) = analyse_with(&scan.after, new.clone(), scope, &needed)?;
        let earlier = || match undone.unit(path) {
            Ok(Some(old)) => Ok(analyse_with(&undone, old, scope, &needed)?.1.candidates),
            _ => Ok(analysis.candidates.clone()),
        };
        let mut exposed = introduced(&analysis.candidates, earlier)?;
        // A changed function has had its own review.
        exposed.retain(|it| it.use_site.is_some() && !whole.is_changed(NEW, it.finding.function_span));
        Ok((program, analysis, exposed))
    };
    // Only a walk through a dependent function can find anything new. The others tell whose it is.
    let is_dependent = |it: Callable| dependences.iter().any(|own| own.functions.contains(&it.function.full_name));
    let (program, analysis, mut candidates) = match exposed_along(&is_dependent)? {
        (.., exposed) if !exposed.is_empty() => exposed_along(&is_affected)?,
        harmless => harmless,
    };
    for candidate in &mut candidates {
        let finding = &mut candidate.finding;
        let Some(at) = parts.iter().position(|part| part.affected().contains(&finding.function)) else { continue };
        let cause = dependences[at].cause;
        finding.confidence = finding.confidence.max(cause.exposed);
        finding.notes = vec![format!("in this change, {}", cause.what)];
        finding.related.push(Related { at: cause.at.clone(), note: "it depends on this".into() });
        // The check belongs back where it was lost.
        candidate.remedies.clear();
    }
    let functions =
        parts.iter().flat_map(|part| part.changed[NEW].clone()).collect::<FxHashSet<_>>().into_iter().collect();
    Ok(Some(Case { undecided: vec![], ..scan.case(program, None, functions, analysis, candidates) }))
}

/// As `analyse_scope`, and with the files of `needed` also where a long chain of includes leads to them.
fn analyse_with(snapshot: &Snapshot, unit: Arc<Unit>, scope: Scope, needed: &[&String]) -> Result<(Program, Analysis)> {
    let (mut program, analysis) = snapshot.analyse_scope(unit, scope)?;
    let known = program.units.len();
    for path in needed {
        if program.units.iter().all(|unit| unit.file.path != **path) {
            program.units.extend(snapshot.unit(path).ok().flatten());
        }
    }
    let analysis = if program.units.len() > known { analyse(&program, scope) } else { analysis };
    Ok((program, analysis))
}
