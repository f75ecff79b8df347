//! The other definitions that a change alters outside functions. None is known to be a check, but a use may rest on it.

use std::collections::{BTreeMap, BTreeSet};

use super::report::Report;
use crate::base::finding::Confidence;
use crate::base::source::{Span, squeeze};
use crate::program::Unit;
use crate::review::scan::dependents::Kind;
use crate::review::scan::sides::{NEW, OLD};

pub fn review(report: &mut Report) {
    let (old, new, edits) = (report.old, report.new, &report.file.edits);
    let Some(first) = edits.hunks.first().map(|hunk| new.file.code_line(hunk[NEW].start)) else { return };
    let (before, after) = (meanings(old), meanings(new));
    let altered = after.iter().filter(|(name, now)| before.get(*name).is_some_and(|was| was.texts != now.texts));
    let altered = altered.map(|(name, now)| (*name, now.shared_at));
    let moved = edits.constants.iter().filter(|moved| moved.scope.is_none() && moved.values[OLD].is_some());
    let moved = moved.map(|moved| (moved.name.as_str(), Some(moved.definitions[NEW])));
    // A call of a function that is gone now means an overload, or the method of a base class.
    let gone: BTreeSet<Span> = report.compared.gone.iter().copied().collect();
    let is_lost = |span: Span| report.scan.lost_in(report.file).any(|lost| span.contains(lost.check.span));
    let gone = old.module.functions.iter().filter(|it| gone.contains(&it.span) && is_lost(it.span));
    let gone = gone.filter_map(|it| Some(new.named(&it.name).next()?.function));
    let gone = gone.map(|heir| (heir.name.as_str(), Some(new.file.code_line(heir.span.start))));
    let mut all: BTreeMap<&str, _> = gone.chain(altered).chain(moved).collect();
    report.causes.iter().for_each(|cause| _ = all.remove(cause.name.as_str()));
    for (name, shared_at) in all {
        let kind = shared_at.map_or(Kind::Local, |_| Kind::of_name(new));
        report.follow(name, kind, shared_at.unwrap_or(first), format!("`{name}` is changed")).exposed = Confidence::Low;
    }
}

#[derive(Default)]
struct Meaning {
    texts: BTreeSet<String>,
    /// Its place, if other files can use it by this name.
    shared_at: Option<Span>,
}

/// What the analysis reads of each macro, import and data member.
fn meanings(unit: &Unit) -> BTreeMap<&str, Meaning> {
    let module = &unit.module;
    let macros = module.macros.iter().map(|it| (&it.name, squeeze(unit.file.slice(it.span)), Some(it.span)));
    let imports = module.imports.iter().filter_map(|it| Some((it.alias.as_ref()?, it.module.clone(), None)));
    let fields = module.classes.iter().flat_map(|class| &class.fields).map(|(name, ty)| (name, ty.clone(), None));
    let mut all: BTreeMap<&str, Meaning> = BTreeMap::new();
    for (name, text, shared_at) in macros.chain(imports).chain(fields) {
        let meaning = all.entry(name).or_default();
        meaning.texts.insert(text);
        meaning.shared_at = meaning.shared_at.or(shared_at);
    }
    all
}
