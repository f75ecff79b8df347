//! Earlier fixes as evidence: code that one of them mended, repeated without its check.

use super::Case;
use crate::analysis::rules::history;
use crate::analysis::{Callable, Lead, Program};
use crate::finding::Status;
use crate::index::Lessons;

/// Only fixes made before `until` count: a later one would judge a commit with hindsight.
pub fn consult(lessons: &Lessons, until: Option<i64>, case: &mut Case) {
    let until = until.or(case.commit.as_ref().map(|commit| commit.time)).unwrap_or(i64::MAX);
    let program = case.program.clone();
    for callable in program.target().callables().filter(|callable| case.functions.contains(&callable.function.span)) {
        for mut lead in repeats(lessons, until, &program, callable) {
            let olds =
                case.previous.iter().flat_map(|previous| previous.target().callables().map(move |old| (previous, old)));
            let mut earlier = olds
                .filter(|(_, old)| old.function.full_name == callable.function.full_name)
                .flat_map(|(previous, old)| repeats(lessons, until, previous, old));
            if case.is_change && earlier.any(|old| old.finding.is_same_gap(&lead.finding)) {
                continue;
            }
            let is_same_gap = |known: &&mut Lead| {
                let (known, new) = (&known.finding, &lead.finding);
                known.function_span == new.function_span
                    && known.property.is_akin(new.property)
                    && known.subjects.iter().any(|name| new.subjects.contains(name))
            };
            match case.leads.iter_mut().find(is_same_gap) {
                Some(known) if known.finding.precedents.is_empty() => {
                    known.finding.confidence = known.finding.confidence.max(lead.finding.confidence);
                    known.finding.notes.push(lead.finding.message);
                    known.finding.precedents = lead.finding.precedents;
                }
                Some(_) => {}
                None => {
                    lead.finding.status = if case.is_change { Status::Introduced } else { Status::Preexisting };
                    case.leads.push(lead);
                }
            }
        }
    }
    case.leads.sort_by_key(|lead| lead.finding.at.span);
}

fn repeats(lessons: &Lessons, until: i64, program: &Program, callable: Callable) -> Vec<Lead> {
    let applies = lessons
        .found_in(callable.text())
        .filter(|(_, lesson)| lesson.time < until && lesson.language == program.dialect().language);
    let lead = |(offset, lesson): (usize, &crate::index::Lesson)| {
        let mut lead = history::inspect(program, callable, callable.function.span.start + offset, &lesson.check)?;
        lead.finding.precedents.push(lesson.precedent.clone());
        Some(lead)
    };
    applies.filter_map(lead).collect()
}
