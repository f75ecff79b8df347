//! A thread's 32-bit position that must count up to a 64-bit number.

use super::count_findings::{candidate, counting};
use super::given_counts::origin_of;
use super::integers::{WIDE_ACCESSOR, Width, leaves};
use super::kernel_indices::{Definition, KernelIndices};
use super::large_tensors::widened;
use super::numbers::receiver;
use super::size_limits::{Way, is_kept_small};
use crate::base::finding::Location;
use crate::base::source::squeeze;
use crate::program::{Callable, Program};
use crate::rules::candidate::Candidate;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind, walk_exprs};

fn narrowed(kernel: Callable, variable: &Definition, ty: &str) -> Candidate {
    let (span, edit) = (variable.value.span, variable.declaration.and_then(|it| widened(kernel, it)));
    candidate(kernel, span, variable.name, ty, Location::new(&kernel.unit.file, span), Vec::from_iter(edit))
}

/// The launch gives a 64-bit position, and the kernel keeps 32 bits of it.
pub fn narrow_positions(program: &Program, kernel: Callable, indices: &KernelIndices) -> Vec<Candidate> {
    // A kernel that strides has few threads.
    if kernel.mentions("get_global_range") || kernel.mentions("get_group_range") {
        return vec![];
    }
    let dialect = &kernel.unit.dialect;
    let report = |own: &Definition| {
        let StmtKind::Declare { ty, .. } = &own.declaration?.kind else { return None };
        // Below a 32-bit limit, the number that wraps is the host's.
        let is_cut = dialect.names.global_positions.has(own.value.as_call()?.name())
            && dialect.is_narrow(ty)
            && indices.counters.contains(own.name);
        (is_cut && !is_kept_small(program, kernel, own.value.span)).then(|| narrowed(kernel, own, ty))
    };
    indices.definitions.iter().filter_map(report).collect()
}

/// A kernel is given a 64-bit count, and counts up to it in 32 bits.
pub fn narrow_counters(program: &Program, kernel: Callable, indices: &KernelIndices) -> Vec<Candidate> {
    let mut found = Vec::<Candidate>::new();
    for &(counter, count) in &indices.bounds {
        let name = counter.as_name().unwrap_or_default();
        if indices.is_signed_and_narrow(name)
            && indices.width_of_variable(count) == Width::Wide
            && found.iter().all(|it| it.finding.subjects[0] != name)
            && let Some(given) = origin_of(program, kernel, count)
        {
            let declaration = indices.definitions.iter().filter(|it| it.name == name).find_map(|it| it.declaration);
            let span = declaration.and_then(|it| it.exprs().first().map(|value| value.span)).unwrap_or(counter.span);
            found.push(counting(kernel, span, name, count, given, declaration));
        }
    }
    found
}

/// A kernel that takes a 64-bit accessor expects a large tensor. The axis that has a thread for each position is its long one.
pub fn narrow_axes(program: &Program, kernel: Callable, indices: &KernelIndices) -> Vec<Candidate> {
    // A launch that is tiled along two axes is over an image, whose sides are short.
    if !kernel.text().contains(WIDE_ACCESSOR) || squeeze(kernel.text()).contains("blockIdx.y*blockDim") {
        return vec![];
    }
    let (file, mut found) = (&kernel.unit.file, vec![]);
    let is_wide_size = |size: &Expr| {
        let tensor = size.as_call().filter(|call| call.name() == "size").and_then(receiver);
        kernel.function.params.iter().any(|it| tensor == Some(&it.name) && it.ty.contains(WIDE_ACCESSOR))
    };
    let is_thread = |position: &Expr| {
        let code = squeeze(file.slice(position.span));
        code.contains("blockIdx.x")
            && code.contains("blockDim")
            && leaves(position).iter().all(|leaf| matches!(leaf.kind, ExprKind::Member { .. }))
    };
    let narrow = |variable: &Expr| {
        let name = variable.as_name().filter(|name| indices.is_signed_and_narrow(name))?;
        indices.definitions.iter().find(|it| it.name == name)
    };
    walk_exprs(&kernel.function.body, &mut |expr| {
        if let ExprKind::Binary(BinaryOp::Lt | BinaryOp::Ge, position, limit) = &expr.kind
            && let size = indices.declared_as(limit)
            && is_wide_size(size)
            && is_thread(indices.declared_as(position))
        {
            let given = Location::new(file, size.span);
            let counter = narrow(position)
                .map(|it| counting(kernel, it.value.span, it.name, file.slice(size.span), given, it.declaration));
            found.extend(counter.or_else(|| narrow(limit).map(|it| narrowed(kernel, it, "int"))));
        }
    });
    found.retain(|it| !Way::to(program, kernel, it.finding.at.span).is_refused());
    found
}
