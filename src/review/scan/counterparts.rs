//! Reviews the Python versions of the operators whose eager kernels gain a check.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::comparison::{ChangedFile, Scan};
use super::sides::{NEW, analyse_named};
use crate::base::error::Result;
use crate::base::finding::Status;
use crate::program::{Callable, with_callers};
use crate::review::case::Analysed;
use crate::review::matching::assign_statuses;
use crate::rules::{Candidate, lost};
use crate::workspace::Comparer;

pub fn review(scan: &Scan, analysed: &mut Analysed) -> Result<()> {
    let is_kernel = |file: &&ChangedFile| {
        let is_whole_aten =
            file.sides.unit(NEW).is_some_and(|new| new.dialect.name == "pytorch" && new.file.fragment_offset.is_none());
        is_whole_aten && !file.edits.gained.is_empty()
    };
    let kernels: Vec<_> =
        scan.files.iter().filter(is_kernel).filter_map(|file| Some((file, file.sides.new.clone()?))).collect();
    let Some(comparer) =
        kernels.first().map(|(_, new)| Comparer::near(&scan.after, &new.file.path)).transpose()?.flatten()
    else {
        return Ok(());
    };
    let mut entries = FxHashSet::default();
    for (file, new) in &kernels {
        let is_changed = |it: Callable| std::ptr::eq(it.unit, &**new) && file.sides.is_changed(NEW, it.function.span);
        let program = scan.after.program_with_callers(new.clone(), &is_changed)?.program;
        let changed: Vec<Callable> = new.callables().filter(|it| is_changed(*it)).collect();
        entries.extend(with_callers(&program, &changed).iter().map(|it| it.function.name.clone()));
    }
    let mut by_file: BTreeMap<&str, (_, FxHashSet<String>)> = BTreeMap::new();
    for version in comparer.versions_behind(|name| entries.contains(name)) {
        let (_, names) =
            by_file.entry(&version.unit.file.path).or_insert_with(|| (version.unit.clone(), FxHashSet::default()));
        names.insert(version.callable().function.full_name.clone());
    }
    for (path, (unit, mut names)) in by_file.into_iter().filter(|(path, _)| !scan.reviewer.filter.leaves_out(path, ""))
    {
        // The functions that the change affects have been compared with their kernels already.
        for file in scan.files.iter().filter(|file| file.sides.unit(NEW).is_some_and(|new| new.file.path == path)) {
            names.retain(|name| !file.sides.affected().contains(name));
        }
        let (program, analysis) = analyse_named(&scan.after, unit, &names)?;
        let is_lost = |candidate: &Candidate| candidate.finding.rule == lost::RULE.id;
        let mut candidates: Vec<Candidate> = analysis.candidates.iter().filter(|it| is_lost(it)).cloned().collect();
        if let Some(old) = scan.before.unit(path).ok().flatten().filter(|_| !candidates.is_empty()) {
            assign_statuses(&mut candidates, &mut analyse_named(&scan.before, old, &names)?.1.candidates);
            candidates.retain(|candidate| candidate.finding.status == Status::Introduced);
            let mut functions: Vec<_> = candidates.iter().map(|candidate| candidate.finding.function_span).collect();
            functions.dedup();
            analysed.cases.push(scan.case(program, None, functions, analysis, candidates));
        }
    }
    Ok(())
}
