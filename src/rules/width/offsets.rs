//! The branch of `index-overflow` that follows an offset into a tensor back to the 32-bit product that it comes from.

use super::PRODUCT;
use super::given_counts::origin_of;
use super::integers::{Growth, WIDE_ACCESSOR, Width, leaves};
use super::kernel_indices::{Definition, KernelIndices, Memory, reads_tensors, runs_on_device};
use super::large_tensors::{Smallest, bytes_of, first_operand, widened, widened_operand};
use super::quotients::{rebuilds_position, undoes_division};
use super::size_limits::Way;
use crate::base::finding::Confidence;
use crate::base::source::{Edit, Span, identifiers, one_line, shorten};
use crate::library::checks::Check;
use crate::library::dialect::Dialect;
use crate::program::{Callable, Program};
use crate::rules::candidate::Candidate;
use crate::rules::remedy::Remedy;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind};

/// A 32-bit product on its way to an address.
struct Overflow<'k, 'p> {
    product: &'p Expr,
    memory: Memory<'p>,
    /// The variables that carry it there.
    through: Vec<&'k Definition<'p>>,
}

/// The outermost products in a sum, and in the factors that are not 32-bit themselves.
/// If the sum `is_stored` in 32 bits, the width of its products does not help.
fn narrow_products<'p>(indices: &KernelIndices, expr: &'p Expr, is_stored: bool) -> Vec<&'p Expr> {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Mul, ..) if is_stored || indices.width(expr) == Width::Narrow => vec![expr],
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, left, right) => {
            [narrow_products(indices, left, is_stored), narrow_products(indices, right, is_stored)].concat()
        }
        ExprKind::Choice { then, otherwise, .. } => {
            [narrow_products(indices, then, is_stored), narrow_products(indices, otherwise, is_stored)].concat()
        }
        ExprKind::Cast(_, inner) => narrow_products(indices, inner, is_stored),
        _ => vec![],
    }
}

/// A grid has at most 65,535 blocks along its other axes.
fn is_short_axis(product: &Expr) -> bool {
    product.any(|part| matches!(&part.kind, ExprKind::Member { name, .. } if name == "y" || name == "z"))
}

/// How many sizes and positions `expr` multiplies.
fn degree<'p>(indices: &KernelIndices<'p>, expr: &'p Expr) -> usize {
    match &indices.declared_as(expr).kind {
        ExprKind::Binary(BinaryOp::Mul, left, right) => degree(indices, left) + degree(indices, right),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) => {
            degree(indices, left).max(degree(indices, right))
        }
        _ => usize::from(indices.growth(expr) != Growth::Fixed),
    }
}

/// Of the tensors that have an element for each value of `counter`, the one that takes the most memory.
fn widest_at<'p>(indices: &KernelIndices<'p>, counter: &str) -> Memory<'p> {
    let indexed = indices.offsets.iter().filter(|(offset, _)| offset.as_name() == Some(counter));
    let element = indexed.map(|(_, memory)| memory.element).max_by_key(|element| bytes_of(element));
    Memory { name: "", element: element.unwrap_or_default() }
}

/// Sizes and offsets of 32 bits describe a kernel's data, and are far fewer than its elements.
fn is_side_table(dialect: &Dialect, indices: &KernelIndices, overflow: &Overflow) -> bool {
    let data = || indices.offsets.iter().filter(|(_, memory)| !dialect.is_narrow(memory.element));
    let factors = overflow.product.variables();
    let is_shared = |name: &&str| {
        let carried = indices.definitions.iter().filter(|it| it.value.variables().contains(name)).map(|it| it.name);
        let names: Vec<&str> = carried.chain([*name]).collect();
        data().any(|(offset, _)| offset.variables().iter().any(|it| names.contains(it)))
    };
    dialect.is_narrow(overflow.memory.element) && data().next().is_some() && !factors.iter().all(is_shared)
}

/// Whether a row is multiplied by a width, in a tensor whose planes are found with 64 bits.
fn is_within_a_plane<'p>(indices: &KernelIndices<'p>, overflow: &Overflow<'_, 'p>) -> bool {
    let is_wide_product = |offset: &'p Expr| {
        let terms = leaves(offset).into_iter().map(|leaf| indices.declared_as(leaf));
        terms.chain([offset]).any(|term| indices.width(term) == Width::Wide && degree(indices, term) > 2)
    };
    degree(indices, overflow.product) == 2
        && indices.width(overflow.product) == Width::Narrow
        && indices.offsets.iter().any(|(offset, memory)| memory.name == overflow.memory.name && is_wide_product(offset))
}

fn overflows<'k, 'p>(indices: &'k KernelIndices<'p>) -> Vec<Overflow<'k, 'p>> {
    let mut found: Vec<Overflow> = vec![];
    let mut pending: Vec<_> = indices.offsets.iter().rev().map(|(offset, memory)| (*offset, *memory, vec![])).collect();
    // A 64-bit position that is compared with a 64-bit count picks the thread's elements, however it gets to them.
    let counters =
        indices.definitions.iter().filter(|it| indices.counters.contains(it.name) && it.declaration.is_some());
    let counters: Vec<&Definition> = counters.filter(|it| indices.width_of_variable(it.name) == Width::Wide).collect();
    let mut followed: Vec<Span> = counters.iter().map(|counter| counter.value.span).collect();
    pending
        .extend(counters.into_iter().map(|counter| (counter.value, widest_at(indices, counter.name), vec![counter])));
    while let Some((sum, memory, through)) = pending.pop() {
        let is_kept_wide = |last: &&Definition| indices.width_of_variable(last.name) == Width::Wide;
        let is_stored = through.last().is_some_and(|last| indices.width_of_variable(last.name) == Width::Narrow);
        for product in narrow_products(indices, sum, is_stored) {
            let growths: Vec<Growth> = leaves(product).into_iter().map(|leaf| indices.growth(leaf)).collect();
            // A position times the size of a block stays below the count that the host gave, unless that has 64 bits.
            let is_scaled =
                growths.contains(&Growth::Size) || through.last().is_some_and(is_kept_wide) && !is_short_axis(product);
            if growths.contains(&Growth::Position) && is_scaled && !undoes_division(indices, product) {
                found.push(Overflow { product, memory, through: through.clone() });
            }
        }
        // A coordinate stays below its 32-bit limit. Only its product with the other sizes can wrap.
        let names = leaves(sum).into_iter().filter_map(Expr::as_name);
        let names: Vec<&str> = names.filter(|name| !indices.coordinates.contains(name)).collect();
        for definition in indices.definitions.iter().filter(|it| names.contains(&it.name)) {
            if !followed.contains(&definition.value.span) {
                followed.push(definition.value.span);
                pending.push((definition.value, memory, [&through[..], &[definition]].concat()));
            }
        }
    }
    found.sort_by_key(|overflow| overflow.product.span);
    found.dedup_by_key(|overflow| overflow.product.span);
    found
}

pub fn inspect(program: &Program, kernel: Callable, _: &[Check]) -> Vec<Candidate> {
    if !kernel.function.on_device && !runs_on_device(kernel) && !reads_tensors(kernel) {
        return vec![];
    }
    let indices = KernelIndices::of(program, kernel);
    let mut found = overflows(&indices);
    if found.is_empty() {
        return vec![];
    }
    let way = Way::to(program, kernel, kernel.function.span);
    // Code that is written for 64 bits has a path for large tensors, and only a check keeps them from it.
    let is_written_wide = |overflow: &Overflow| {
        let is_wide_counter = overflow
            .through
            .first()
            .is_some_and(|it| indices.counters.contains(it.name) && indices.width_of_variable(it.name) == Width::Wide);
        is_wide_counter
            || kernel.function.params.iter().any(|param| {
                param.ty.contains(WIDE_ACCESSOR)
                    && (overflow.memory.name.is_empty() || param.ty.contains(overflow.memory.element))
            })
    };
    let (is_refused, is_limited) = (way.is_refused(), way.is_limited());
    found.retain(|overflow| !is_refused && (!is_limited || is_written_wide(overflow)));
    let widening = widening(kernel, &indices, &found);
    let degrees: Vec<usize> = found.iter().map(|overflow| degree(&indices, overflow.product)).collect();
    let has_a_thread_for_each_element = |overflow: &Overflow| {
        let is_own = |counter: &Expr| overflow.through.first().is_some_and(|it| counter.as_name() == Some(it.name));
        indices.bounds.iter().any(|(counter, count)| is_own(counter) && origin_of(program, kernel, count).is_some())
    };
    let report = |overflow: &Overflow| {
        let mut candidate = candidate(kernel, &indices, overflow);
        if kernel.function.class.is_none() && !way.has_host() {
            candidate.cap(Confidence::Low, "no launch of this kernel was found, so the host may limit its sizes");
        }
        if !kernel.unit.dialect.strided {
            candidate.cap(Confidence::Low, "the file names no library, so its callers and their sizes are not known");
        }
        let counts_threads = leaves(overflow.product).into_iter().all(|factor| indices.growth(factor) != Growth::Size);
        // A kernel that strides over the grid is launched with few blocks.
        if counts_threads && (kernel.mentions("gridDim") || !has_a_thread_for_each_element(overflow)) {
            candidate.cap(Confidence::Low, "it wraps only in a launch of more than 2^32 threads");
        }
        if is_side_table(&kernel.unit.dialect, &indices, overflow) {
            candidate.cap(Confidence::Low, "it addresses a table beside the data, and the data would be far larger");
        }
        if is_within_a_plane(&indices, overflow) {
            candidate
                .cap(Confidence::Low, "the tensor's outer axes have 64-bit offsets, and this one is within a plane");
        }
        if rebuilds_position(&indices, overflow.product) {
            candidate.cap(Confidence::Low, "it puts a 32-bit position together again, which is likely to wrap first");
        }
        // The stride of an inner axis is often 1, or too small to matter. The outermost axis is usually written first.
        let rivals = found.iter().zip(&degrees).filter(|(it, _)| it.memory.name == overflow.memory.name);
        if rivals
            .rev()
            .max_by_key(|(_, degree)| **degree)
            .is_some_and(|(it, _)| it.product.span != overflow.product.span)
        {
            candidate.cap(Confidence::Low, "another offset into the same tensor is likely to wrap first");
        }
        candidate.remedies.extend(widening.clone().map(Remedy::Harmless));
        candidate
    };
    found.iter().map(report).collect()
}

/// One patch widens all products of a kernel, since any that is left would wrap for the same tensors.
fn widening(kernel: Callable, indices: &KernelIndices, overflows: &[Overflow]) -> Option<Vec<Edit>> {
    let mut edits = vec![];
    for overflow in overflows {
        let first = first_operand(overflow.product);
        if indices.width(overflow.product) != Width::Wide {
            edits.push(widened_operand(kernel, first));
        }
        // Whatever is computed from the product must keep its width too.
        for name in carriers(indices, overflow) {
            let own = indices.definitions.iter().filter(|it| it.name == name).filter_map(|it| it.declaration);
            let mut declarations = own.peekable();
            declarations.peek()?;
            for declaration in declarations.filter(|it| !is_auto(it)) {
                edits.push(widened(kernel, declaration)?);
            }
        }
    }
    edits.sort_by_key(|edit| edit.span);
    edits.dedup();
    Some(edits)
}

fn candidate(kernel: Callable, indices: &KernelIndices, overflow: &Overflow) -> Candidate {
    let (file, product) = (&kernel.unit.file, overflow.product);
    let written = shorten(&one_line(file.slice(product.span)), 70);
    let how = if indices.width(product) == Width::Narrow { "computed" } else { "stored" };
    let message = format!("`{written}` is {how} in 32 bits, and is an offset into a tensor");
    let factors = leaves(product);
    let is_signed =
        !indices.is_unsigned(product) || overflow.through.iter().any(|it| indices.is_signed_and_narrow(it.name));
    let bits = if is_signed { 31 } else { 32 };
    let smallest = Smallest {
        bits,
        element: overflow.memory.element,
        axes: factors.iter().filter(|it| indices.growth(it) != Growth::Fixed).count(),
    };
    let example = smallest.words();
    let root_cause = format!(
        "`{written}` grows with the tensor, and nothing on the way to the launch limits its size. With {example}, the offset wraps, and the kernel reads or writes elsewhere."
    );
    let mut candidate = Candidate::new(&PRODUCT, kernel, product.span, message, root_cause);
    let finding = &mut candidate.finding;
    let names = overflow.through.iter().rev().take(1).map(|it| it.name).chain(product.variables());
    finding.subjects =
        names.filter(|name| !kernel.unit.dialect.names.launch_variables.has(name)).map(str::to_owned).collect();
    finding.example = Some(example);
    smallest.rank(&mut candidate);
    candidate
}

fn is_auto(declaration: &Stmt) -> bool {
    matches!(&declaration.kind, StmtKind::Declare { ty, .. } if identifiers(ty).any(|word| word == "auto"))
}

/// The 32-bit variables that hold the product, or a sum or product of it.
fn carriers<'p>(indices: &KernelIndices<'p>, overflow: &Overflow) -> Vec<&'p str> {
    let mut names: Vec<&str> = vec![];
    for definition in &indices.definitions {
        let is_carried = |leaf: &&Expr| {
            overflow.product.span.contains(leaf.span) || leaf.as_name().is_some_and(|name| names.contains(&name))
        };
        if indices.width_of_variable(definition.name) == Width::Narrow
            && leaves(definition.value).iter().any(is_carried)
            && !names.contains(&definition.name)
        {
            names.push(definition.name);
        }
    }
    names
}
