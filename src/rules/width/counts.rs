//! The branch of `index-overflow` that follows a number of elements up to where it is narrowed.

use super::RULE;
use super::count_findings::candidate;
use super::counters::{narrow_axes, narrow_counters, narrow_positions};
use super::cut_counts::cut_counts;
use super::given_counts::origin_of;
use super::kernel_indices::{KernelIndices, reads_tensors, runs_on_device};
use super::large_tensors::WIDE;
use super::launches::{kept_parameters, launches};
use crate::base::source::{Edit, Span};
use crate::program::{Callable, Program};
use crate::rules::candidate::Candidate;
use crate::syntax::ir::Param;

/// It runs after the walk, whose findings about the same narrowing it does not repeat.
pub fn inspect(program: &Program, callable: Callable, found: &mut Vec<Candidate>) {
    let (dialect, function) = (&callable.unit.dialect, callable.function);
    if !dialect.strided || !callable.unit.has_launches() && !reads_tensors(callable) {
        return;
    }
    let mut new = vec![];
    if callable.unit.has_launches() {
        let params = function.params.iter().enumerate();
        new.extend(params.filter_map(|(at, param)| narrow_parameter(program, callable, at, param)));
    }
    let indices = runs_on_device(callable).then(|| KernelIndices::of(program, callable));
    if let Some(indices) = &indices {
        for branch in [narrow_positions, narrow_counters, narrow_axes] {
            new.extend(branch(program, callable, indices));
        }
    }
    new.extend(cut_counts(program, callable, indices.as_ref()));
    new.sort_by_key(|own| own.finding.at.span);
    new.dedup_by_key(|own| own.finding.at.span);
    new.retain(|Candidate { finding: own, .. }| {
        let mut known = found.iter().map(|it| &it.finding).filter(|it| it.rule == RULE.id);
        !known.any(|it| it.at.line() == own.at.line() && it.confidence >= own.confidence)
    });
    found.append(&mut new);
}

fn narrow_parameter(program: &Program, callable: Callable, position: usize, param: &Param) -> Option<Candidate> {
    let (unit, function) = (callable.unit, callable.function);
    let is_narrow = unit.dialect.is_narrow(&param.ty);
    let field = || {
        let (field, _) = kept_parameters(callable).into_iter().find(|(_, at)| *at == position)?;
        let (_, ty) = program.class(&function.name)?.fields.iter().find(|(own, _)| own == field)?;
        unit.dialect.is_narrow(ty).then_some(ty)
    };
    let ty = if is_narrow { &param.ty } else { field()? };
    if !(function.on_device || callable.is_constructor() || launches(callable)) {
        return None;
    }
    let given = origin_of(program, callable, &param.name)?;
    let narrow = ty.trim_start_matches("const ").trim();
    let start = unit.file.slice(param.span).find(narrow).filter(|_| is_narrow).map(|at| param.span.start + at);
    let edit = start.map(|start| Edit { span: Span::new(start, start + narrow.len()), text: WIDE.into() });
    Some(candidate(callable, param.span, &param.name, ty, given, Vec::from_iter(edit)))
}
