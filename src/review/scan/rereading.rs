//! Reviews changed C++ that the ordinary parse leaves out, by parsing the file again.
//!
//! That is the arms of an `#if` after the first, lambdas outside functions, the methods of local classes, and the
//! functions that macros define.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::comparison::{ChangedFile, Compared, Scan};
use super::edits::Unread;
use super::sides::{Functions, NEW, OLD, Sides};
use crate::base::error::Result;
use crate::base::finding::{Confidence, Skipped, Status};
use crate::base::source::Span;
use crate::review::matching::merge_repeats;
use crate::rules::removed;

/// How many choices of arms one file is parsed for.
const MAX_CONFIGURATIONS: usize = 6;

/// Adds to `compared` what the other parses show. Gives the old functions that only they have.
pub fn review(scan: &Scan, file: &ChangedFile, compared: &mut Compared) -> Result<Vec<Span>> {
    let mut by_configuration: BTreeMap<_, Vec<&Unread>> = BTreeMap::new();
    for unread in &file.edits.unread {
        by_configuration.entry(&unread.configuration).or_default().push(unread);
    }
    let mut inner = vec![];
    for (position, (configuration, places)) in by_configuration.into_iter().enumerate() {
        if position >= MAX_CONFIGURATIONS {
            let reason = format!(
                "the change spans more than {MAX_CONFIGURATIONS} arms of `#if`, and this one was not read alone"
            );
            let at = file.sides.unit(places[0].side).map(|unit| (&unit.file, places[0].span.start));
            compared.skipped.extend(at.map(|(file, at)| Skipped::at(file, at, reason, false)));
            continue;
        }
        let [old, new] = [OLD, NEW].map(|side| file.sides.unit(side).map(|unit| Arc::new(unit.reread(configuration))));
        let all = Sides::new(old, new);
        let mut names = FxHashSet::default();
        for (side, (unit, ordinary)) in [OLD, NEW]
            .map(|side| all.unit(side).zip(file.sides.unit(side)))
            .into_iter()
            .enumerate()
            .filter_map(|(side, units)| Some((side, units?)))
        {
            let known: FxHashSet<Span> = ordinary.module.functions.iter().map(|function| function.span).collect();
            let functions = Functions::of(unit);
            let around = places.iter().filter(|it| it.side == side).filter_map(|it| functions.at(it.span.end - 1));
            for function in around.map(|callable| callable.function) {
                let is_inner = !known.contains(&function.span);
                inner.extend((is_inner && side == OLD).then_some(function.span));
                names.extend((is_inner || !configuration.is_empty()).then_some(function.full_name.as_str()));
            }
        }
        let sides = all.focused(|side, it| {
            names.contains(it.function.full_name.as_str()) && all.is_changed(side, it.function.span)
        });
        let Some(new) = sides.new.clone().filter(|_| !names.is_empty()) else { continue };
        absorb(compared, scan.compare(file, &sides, new)?);
    }
    Ok(inner)
}

fn absorb(compared: &mut Compared, Compared { mut case, skipped, judged, gone, .. }: Compared) {
    case.candidates.retain(|candidate| candidate.finding.status == Status::Introduced);
    for candidate in &mut case.candidates {
        // A patch is verified in the ordinary parse, and here it might need the backslashes of a macro.
        candidate.remedies.clear();
        let (finding, was) = (&candidate.finding, candidate.finding.related.first().map(|related| related.at.span));
        let is_unseen = was.is_some_and(|was| !compared.judged.iter().any(|span| span.overlaps(was)));
        if finding.rule == removed::RULE.id && finding.confidence == Confidence::Medium && is_unseen {
            let reason = format!(
                "`{}` loses a check, and the code that calls it could not be followed; {}",
                finding.function,
                Skipped::BY_HAND
            );
            compared.skipped.push(Skipped::at(&finding.at.file, finding.at.span.start, reason, true));
        }
    }
    merge_repeats(&mut compared.case.candidates, case.candidates);
    let known: FxHashSet<Span> = compared.case.functions.iter().copied().collect();
    compared.case.functions.extend(case.functions.into_iter().filter(|span| !known.contains(span)));
    let is_new = |entry: &Skipped| compared.skipped.iter().all(|known| known.reason != entry.reason);
    compared.skipped.extend(skipped.into_iter().filter(is_new).collect::<Vec<_>>());
    compared.judged.extend(judged);
    compared.gone.extend(gone);
}
