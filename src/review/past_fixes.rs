//! Reports code that an earlier fix guarded, where it appears again without that check.

use super::case::Case;
use crate::base::finding::{Confidence, Evidence, Status};
use crate::index::KnownFixes;
use crate::program::{Callable, Program};
use crate::rules::Candidate;
use crate::rules::history;

/// Only fixes made before `until` count: a later one would judge a commit with hindsight.
pub fn consult(known_fixes: &KnownFixes, until: Option<i64>, case: &mut Case) {
    let until = until.or(case.commit.as_ref().map(|commit| commit.time)).unwrap_or(i64::MAX);
    let program = case.program.clone();
    for callable in program.target().callables().filter(|callable| case.functions.contains(&callable.function.span)) {
        for mut candidate in repeats(known_fixes, until, &program, callable) {
            let olds =
                case.previous.iter().flat_map(|previous| previous.target().callables().map(move |old| (previous, old)));
            let mut earlier = olds
                .filter(|(_, old)| old.function.full_name == callable.function.full_name)
                .flat_map(|(previous, old)| repeats(known_fixes, until, previous, old));
            if case.is_change && earlier.any(|old| old.finding.is_same_bug(&candidate.finding)) {
                continue;
            }
            let is_same_problem = |known: &&mut Candidate| {
                let (known, new) = (&known.finding, &candidate.finding);
                known.function_span == new.function_span
                    && known.property.is_akin(new.property)
                    && known.subjects.iter().any(|name| new.subjects.contains(name))
            };
            match case.candidates.iter_mut().find(is_same_problem) {
                Some(known)
                    if known.finding.precedents.is_empty() && candidate.finding.confidence > Confidence::Low =>
                {
                    known.finding.add_evidence(Evidence::History);
                    known.finding.confidence = known.finding.confidence.max(candidate.finding.confidence);
                    known.finding.notes.push(candidate.finding.message);
                    known.finding.precedents = candidate.finding.precedents;
                }
                Some(_) => {}
                None => {
                    candidate.finding.status = if case.is_change { Status::Introduced } else { Status::Preexisting };
                    case.candidates.push(candidate);
                }
            }
        }
    }
    case.candidates.sort_by_key(|candidate| candidate.finding.at.span);
}

fn repeats(known_fixes: &KnownFixes, until: i64, program: &Program, callable: Callable) -> Vec<Candidate> {
    let applies = known_fixes
        .found_in(callable.text())
        .filter(|(.., fix)| fix.time < until && fix.language == program.dialect().language);
    let candidate = |(offset, check, known_fix): (usize, &str, &crate::index::KnownFix)| {
        let mut candidate = history::inspect(program, callable, callable.function.span.start + offset, check)?;
        candidate.finding.precedents.push(known_fix.precedent.clone());
        Some(candidate)
    };
    applies.filter_map(candidate).chain(super::lessons::propose(known_fixes, until, program, callable)).collect()
}
