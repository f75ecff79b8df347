//! `index-overflow`.

use super::candidate::Candidate;
use super::claim::Claim;
use super::kernel_indices::{Definition, Growth, KernelIndices, Width, leaves};
use super::queries::{has_walked, is_tensor_argument};
use super::remedy::Remedy;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom};
use crate::base::source::{Edit, Span, identifiers, one_line, shorten};
use crate::exec::{Event, Point, Use};
use crate::library::checks::Check;
use crate::program::{Callable, Program, with_callers};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind};

pub static RULE: Rule = Rule {
    id: "index-overflow",
    summary: "An offset into a tensor, or its number of elements, is computed in 32 bits.",
    page: "\
A tensor of more than 2^31 elements takes only a few gigabytes. A 32-bit product of a position
and a size then wraps, and the kernel reads or writes elsewhere.

Reported:

    const int row = blockIdx.x;
    const float* values = input + row * width;

Instead:

    const float* values = input + static_cast<int64_t>(row) * width;

Also reported are a thread's position that is computed in 32 bits and then stored in 64, and
host code that keeps a tensor's `numel()` in an `int` and steps through its memory.

`canUse32BitIndexMath`, a comparison with the greatest 32-bit number and a 32-bit accessor on the
way count as checks, and a template's `index_t` is trusted. The patch widens the arithmetic. It
never refuses a large tensor.",
};

static PRODUCT: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    has_proof: false,
    caveat: Some("64-bit arithmetic may slow the kernel or choose other overloads, and other offsets may need it too"),
    ..Hazard::missing(&RULE, Property::Overflow, Confidence::Medium)
};

static COUNT: Hazard = Hazard {
    headline: "{} may need more than 32 bits, and is narrowed to them",
    need: "fewer than 2^31 elements",
    consequence: "the count wraps, and the code skips elements or runs past them",
    caveat: Some("the loops and functions that use the number may need widening too"),
    ..PRODUCT
};

const WIDE: &str = "int64_t";

fn limits_width(callable: Callable) -> bool {
    let dialect = &callable.unit.dialect;
    let mut limits = callable.text().split("numeric_limits<").skip(1).filter_map(|rest| rest.split('>').next());
    callable.function.mentions.iter().any(|name| dialect.names.width_checks.has(name))
        || limits.any(|ty| dialect.is_narrow(ty))
}

/// The host narrows the number of elements of an argument.
pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Event::Use(Use::Narrow { value }) = *event else { return vec![] };
    let terms = &mut *point.terms;
    if !point.dialect.strided || !is_tensor_argument(terms, terms.arg(value, 0)) {
        return vec![];
    }
    let (tensor, limit) = (terms.arg(value, 0), terms.int(i32::MAX.into()));
    let fits = terms.le(value, limit);
    if point.proves(fits) {
        return vec![];
    }
    let frame = point.frame();
    let rewrite = frame.statement().filter(|_| frame.in_macro == 0).and_then(|stmt| widened(frame.callable, stmt));
    let claim = Claim { rewrite: rewrite.map(|edit| vec![edit]), ..Claim::omission(&COUNT, value, None) };
    vec![
        claim
            .once_for(value)
            .unless(move |point| !point.trace.stepped.contains(&tensor) || has_walked(point, limits_width)),
    ]
}

/// The edit that declares a 32-bit variable with 64 bits.
fn widened(callable: Callable, declaration: &Stmt) -> Option<Edit> {
    let StmtKind::Declare { ty, value: Some(value), .. } = &declaration.kind else { return None };
    let head = callable.unit.file.slice(Span::new(declaration.span.start, value.span.start));
    let narrow = ty.trim_start_matches("const ").trim();
    let start = declaration.span.start + head.find(narrow).filter(|_| !head.contains(','))?;
    callable
        .unit
        .dialect
        .is_narrow(ty)
        .then(|| Edit { span: Span::new(start, start + narrow.len()), text: WIDE.into() })
}

/// A 32-bit product on its way to an address.
struct Overflow<'k, 'p> {
    product: &'p Expr,
    element: &'p str,
    /// The variables that carry it there.
    through: Vec<&'k Definition<'p>>,
}

/// The outermost products in a sum, and in the factors that are not 32-bit themselves.
fn narrow_products<'p>(indices: &KernelIndices, expr: &'p Expr) -> Vec<&'p Expr> {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Mul, ..) if indices.width(expr) == Width::Narrow => vec![expr],
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, left, right) => {
            [narrow_products(indices, left), narrow_products(indices, right)].concat()
        }
        ExprKind::Cast(_, inner) => narrow_products(indices, inner),
        _ => vec![],
    }
}

/// A grid has at most 65,535 blocks along its other axes.
fn is_short_axis(product: &Expr) -> bool {
    product.any(|part| matches!(&part.kind, ExprKind::Member { name, .. } if name == "y" || name == "z"))
}

fn overflows<'k, 'p>(indices: &'k KernelIndices<'p>) -> Vec<Overflow<'k, 'p>> {
    let mut found: Vec<Overflow> = vec![];
    let mut pending: Vec<_> =
        indices.offsets.iter().rev().map(|(offset, element)| (*offset, *element, vec![])).collect();
    let mut followed = vec![];
    while let Some((sum, element, through)) = pending.pop() {
        let is_kept_wide = |last: &&Definition| indices.width_of_variable(last.name) == Width::Wide;
        for product in narrow_products(indices, sum) {
            let growths: Vec<Growth> = leaves(product).into_iter().map(|leaf| indices.growth(leaf)).collect();
            // A position times the size of a block stays below the count that the host gave, unless that has 64 bits.
            let is_scaled =
                growths.contains(&Growth::Size) || through.last().is_some_and(is_kept_wide) && !is_short_axis(product);
            if growths.contains(&Growth::Position) && is_scaled {
                found.push(Overflow { product, element, through: through.clone() });
            }
        }
        // A coordinate stays below its 32-bit limit. Only its product with the other sizes can wrap.
        let names = leaves(sum).into_iter().filter_map(Expr::as_name);
        let names: Vec<&str> = names.filter(|name| !indices.coordinates.contains(name)).collect();
        for definition in indices.definitions.iter().filter(|it| names.contains(&it.name)) {
            if !followed.contains(&definition.value.span) {
                followed.push(definition.value.span);
                pending.push((definition.value, element, [&through[..], &[definition]].concat()));
            }
        }
    }
    found.sort_by_key(|overflow| overflow.product.span);
    found
}

pub fn inspect(program: &Program, kernel: Callable, _: &[Check]) -> Vec<Candidate> {
    let names = &kernel.unit.dialect.names;
    if !kernel.function.mentions.iter().any(|name| names.positions.has(name) || names.position_loops.has(name)) {
        return vec![];
    }
    let indices = KernelIndices::of(program, kernel);
    let found = overflows(&indices);
    let hosts = if found.is_empty() { vec![] } else { with_callers(program, &[kernel]) };
    let helpers = hosts.iter().flat_map(|host| {
        let checkers = host.function.mentions.iter().filter(|name| names.checkers.has(name));
        checkers.flat_map(|name| program.visible(host.unit, name))
    });
    if hosts.iter().copied().chain(helpers).any(limits_width) {
        return vec![];
    }
    let widening = widening(kernel, &indices, &found);
    let report = |overflow: &Overflow| {
        let mut candidate = candidate(kernel, &indices, overflow);
        if kernel.function.class.is_none() && hosts.iter().all(|host| host.function.on_device) {
            candidate.cap(Confidence::Low, "no launch of this kernel was found, so the host may limit its sizes");
        }
        if leaves(overflow.product).into_iter().all(|factor| indices.growth(factor) != Growth::Size) {
            candidate.cap(Confidence::Low, "it wraps only in a launch of more than 2^32 threads");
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
        edits.push(Edit {
            span: first.span,
            text: format!("static_cast<{WIDE}>({})", kernel.unit.file.slice(first.span)),
        });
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
    let message = format!("`{written}` is computed in 32 bits, and is an offset into a tensor");
    let factors = leaves(product);
    // A launch variable is unsigned, and so is what is computed from it, until a variable holds it.
    let is_signed = overflow.through.iter().any(|it| indices.width_of_variable(it.name) == Width::Narrow)
        || factors.iter().all(|factor| !matches!(factor.kind, ExprKind::Member { .. }));
    let bits = if is_signed { 31 } else { 32 };
    let gibibytes = element_bytes(overflow.element) << (bits - 30);
    let example = format!("a tensor of more than 2^{bits} elements, which takes {gibibytes} GiB or more");
    let root_cause = format!(
        "`{written}` grows with the tensor, and nothing on the way to the launch limits its size. With {example}, the offset wraps, and the kernel reads or writes elsewhere."
    );
    let mut candidate = Candidate::new(&PRODUCT, kernel, product.span, message, root_cause);
    let finding = &mut candidate.finding;
    let names = overflow.through.iter().rev().take(1).map(|it| it.name).chain(product.variables());
    finding.subjects =
        names.filter(|name| !kernel.unit.dialect.names.launch_variables.has(name)).map(str::to_owned).collect();
    finding.example = Some(example);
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

fn first_operand(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, left, _) => first_operand(left),
        _ => expr,
    }
}

/// A template's type is taken to be the smallest floating-point one.
fn element_bytes(ty: &str) -> u32 {
    match ty {
        "bool" | "char" | "int8_t" | "uint8_t" => 1,
        "float" | "int" | "int32_t" | "uint32_t" => 4,
        "double" | "int64_t" | "uint64_t" | "long" => 8,
        _ => 2,
    }
}
