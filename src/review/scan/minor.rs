//! The faults of new code for which its maintainers would not hold back a merge.

use super::sides::NEW;
use crate::base::finding::{Confidence, Finding, Property, Status};
use crate::base::source::Span;
use crate::logic::Kind;
use crate::program::Program;
use crate::rules::{Candidate, EMPTY_INPUT, MISMATCHED_SIZES};

/// The folders in which libraries keep code that they make no promises for.
const UNSTABLE_FOLDERS: [&str; 3] = ["experimental", "prototype", "contrib"];

/// `pairs` has each function that the change keeps, before and after.
pub fn lower_minor_faults(program: &Program, pairs: &[[Span; 2]], candidates: &mut [Candidate]) {
    let is_unstable = program.target().file.path.split('/').any(|part| UNSTABLE_FOLDERS.contains(&part));
    let is_new_use = |candidate: &&mut Candidate| {
        candidate.finding.status == Status::Introduced
            && candidate.use_site.is_some()
            && pairs.iter().all(|pair| pair[NEW] != candidate.finding.function_span)
    };
    for candidate in candidates.iter_mut().filter(is_new_use) {
        if let Some(why) = short_input(program, &candidate.finding) {
            candidate.mark_minor(why);
        } else if is_unstable {
            candidate.mark_minor("the function is new, and in a folder for experimental code");
        }
    }
}

/// A function that already trusts an input, or the lengths of its inputs, has left that to its callers.
pub fn lower_habits(candidates: &mut [Candidate]) {
    let (old, new): (Vec<&mut Candidate>, Vec<_>) = candidates
        .iter_mut()
        .filter(|it| it.use_site.is_some())
        .partition(|it| it.finding.status == Status::Preexisting);
    for candidate in new {
        let own = &candidate.finding;
        let is_same_gap = |known: &Finding| {
            (known.function_span, known.rule) == (own.function_span, own.rule)
                && known.confidence > Confidence::Low
                && (own.rule == MISMATCHED_SIZES.id || known.subjects.first() == own.subjects.first())
        };
        if old.iter().any(|known| is_same_gap(&known.finding)) {
            candidate.mark_minor("the function had such a gap before the change");
        }
    }
}

/// Why an input with too few elements is a minor fault, if it is. ATen declares the length of a list such as
/// `output_size`, and many of its kernels rely on that.
fn short_input(program: &Program, finding: &Finding) -> Option<&'static str> {
    let (dialect, position) = (program.dialect(), program.target().position_of(finding.function_span)?);
    let params = &program.target().callable(position).function.params;
    let param = params.iter().find(|param| finding.subjects.first() == Some(&param.name))?;
    match (dialect.type_of(&param.ty).kind, finding.property) {
        (Kind::Integers | Kind::Tensors, Property::Empty | Property::Size)
            if program.lists_operators() || dialect.traced =>
        {
            Some("only a list that is shorter than the operator declares gets here")
        }
        (Kind::Tensor, Property::Empty) if (dialect.strided || dialect.traced) && finding.rule == EMPTY_INPUT.id => {
            Some("the function is new, and only an empty tensor breaks it")
        }
        _ => None,
    }
}
