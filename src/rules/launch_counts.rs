//! The branch of `index-overflow` that follows a number of elements on the host, up to where it is narrowed for a launch.

use super::candidate::Candidate;
use super::given_counts::{kept_parameters, origin_of};
use super::host_counts::{Host, launches};
use super::kernel_indices::{Growth, KernelIndices, Width, is_unsigned, runs_on_device};
use super::large_tensors::{Smallest, WIDE, widened};
use super::remedy::Remedy;
use super::size_limits::is_kept_small;
use super::width::{PRODUCT, RULE};
use crate::base::finding::{Location, Related};
use crate::base::source::{Edit, Span, one_line, shorten};
use crate::program::{Callable, Program};
use crate::syntax::ir::{Param, StmtKind, walk_stmts};

/// It runs after the walk, whose findings about the same narrowing it does not repeat.
pub fn inspect(program: &Program, callable: Callable, found: &mut Vec<Candidate>) {
    let (dialect, function) = (&callable.unit.dialect, callable.function);
    if !dialect.strided
        || !(function.on_device
            || function.class.is_some()
            || callable.mentions("numel")
            || callable.mentions("size")
            || launches(callable))
        || !callable.unit.has_launches()
    {
        return;
    }
    let mut new = narrow_variables(program, callable);
    new.extend(
        function.params.iter().enumerate().filter_map(|(at, param)| narrow_parameter(program, callable, at, param)),
    );
    if runs_on_device(callable) {
        new.extend(narrow_counters(program, callable));
    }
    new.sort_by_key(|own| own.finding.at.span);
    new.dedup_by_key(|own| own.finding.at.span);
    new.retain(|Candidate { finding: own, .. }| {
        let mut known = found.iter().map(|it| &it.finding).filter(|it| it.rule == RULE.id);
        !known.any(|it| it.at.line() == own.at.line() && it.confidence >= own.confidence)
    });
    found.append(&mut new);
}

fn narrow_variables<'p>(program: &'p Program, callable: Callable<'p>) -> Vec<Candidate> {
    let host = Host::of(program, callable);
    let (names, mut found) = (&callable.unit.dialect.names, vec![]);
    walk_stmts(&callable.function.body, &mut |stmt| {
        let StmtKind::Declare { name, ty, value: Some(value), .. } = &stmt.kind else { return };
        // Below a 32-bit limit, the number that wraps is the host's. A kernel that strides has few threads.
        let is_position = value.as_call().is_some_and(|call| names.global_positions.has(call.name()))
            && !callable.mentions("get_global_range")
            && !callable.mentions("get_group_range")
            && KernelIndices::of(program, callable).counters.contains(name.as_str());
        let is_count = || host.is_count(value) && host.is_launched(name);
        if callable.unit.dialect.is_narrow(ty)
            && (is_position || is_count())
            && !is_kept_small(program, callable, stmt.span)
        {
            found.push(candidate(
                callable,
                value.span,
                name,
                ty,
                Location::new(&callable.unit.file, value.span),
                widened(callable, stmt),
            ));
        }
    });
    found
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
    Some(candidate(callable, param.span, &param.name, ty, given, edit))
}

/// A kernel is given a 64-bit count, and counts up to it in 32 bits.
fn narrow_counters(program: &Program, kernel: Callable) -> Vec<Candidate> {
    let (indices, mut found) = (KernelIndices::of(program, kernel), Vec::<Candidate>::new());
    for &(counter, count) in &indices.bounds {
        let name = counter.as_name().unwrap_or_default();
        if indices.is_signed_and_narrow(name)
            && indices.growth(counter) == Growth::Position
            && indices.width_of_variable(count) == Width::Wide
            && found.iter().all(|it| it.finding.subjects[0] != name)
            && let Some(given) = origin_of(program, kernel, count)
        {
            let declaration = indices.definitions.iter().filter(|it| it.name == name).find_map(|it| it.declaration);
            let span = declaration.and_then(|it| it.exprs().first().map(|value| value.span)).unwrap_or(counter.span);
            let mut own = candidate(kernel, span, name, "int", given, declaration.and_then(|it| widened(kernel, it)));
            own.finding.message = format!("`{name}` has 32 bits, and counts up to `{count}`, which may need more");
            found.push(own);
        }
    }
    found
}

fn candidate(callable: Callable, span: Span, name: &str, ty: &str, value: Location, edit: Option<Edit>) -> Candidate {
    let (written, example) = (
        shorten(&one_line(value.text()), 70),
        Smallest { bits: 31 + u32::from(is_unsigned(ty)), element: "", axes: 1 }.words(),
    );
    let message = match written == name {
        true => format!("`{name}` has 32 bits, and is given a count that may need more"),
        false => format!("`{name}` has 32 bits, and is given `{written}`, which may need more"),
    };
    let root_cause = format!(
        "`{written}` grows with the tensor, and nothing on the way to the launch limits its size. With {example}, `{name}` wraps, and the kernel skips elements or runs past them."
    );
    let mut candidate = Candidate::new(&PRODUCT, callable, span, message, root_cause);
    let finding = &mut candidate.finding;
    (finding.subjects, finding.example, finding.predicate) =
        (vec![name.to_owned()], Some(example), format!("narrow {name}"));
    finding.related.extend((value.span != span).then(|| Related { at: value, note: "the host passes it here".into() }));
    candidate.remedies.extend(edit.map(|edit| Remedy::Harmless(vec![edit])));
    candidate
}
