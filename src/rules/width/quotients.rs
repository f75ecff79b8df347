//! Offsets that put together what a kernel took apart by division, and so stay below the number that it divided.

use super::integers::{Growth, Width, leaves};
use super::kernel_indices::KernelIndices;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind};

/// `row * width` is at most `i`, where `row` is `i / width`.
pub fn undoes_division<'p>(indices: &KernelIndices<'p>, product: &'p Expr) -> bool {
    let ExprKind::Binary(_, left, right) = &product.kind else { return false };
    [(left, right), (right, left)].into_iter().any(|(quotient, factor)| {
        matches!(&indices.declared_as(quotient).kind, ExprKind::Binary(BinaryOp::Div, dividend, divisor)
            if factor.as_name().is_some() && divisor.as_name() == factor.as_name() && dividend.as_name().is_some())
    })
}

/// Whether `product` multiplies the parts of a 32-bit position by sizes that the position was divided by, each once.
/// It then finds a plane in a tensor much like the one that the position counts through.
pub fn rebuilds_position<'p>(indices: &KernelIndices<'p>, product: &'p Expr) -> bool {
    let (all, mut divisors) = (leaves(product), vec![]);
    let mut positions = all.iter().filter(|leaf| indices.growth(leaf) == Growth::Position);
    let is_divided =
        positions.all(|leaf| indices.width(leaf) == Width::Narrow && read_divisors(indices, leaf, &mut divisors));
    let is_divisor = |size: &&Expr| {
        let is_named_once = |name| all.iter().filter(|leaf| leaf.as_name() == Some(name)).count() == 1;
        size.as_name().is_some_and(|name| divisors.contains(&name) && is_named_once(name))
    };
    let sizes: Vec<&Expr> =
        product.joined_by(BinaryOp::Mul).into_iter().filter(|it| indices.growth(it) == Growth::Size).collect();
    is_divided && sizes.len() > 1 && sizes.iter().all(is_divisor)
}

/// Adds the names that a 32-bit number is divided by to give `expr`, and tells whether `expr` is such a quotient.
fn read_divisors<'p>(indices: &KernelIndices<'p>, expr: &'p Expr, divisors: &mut Vec<&'p str>) -> bool {
    let ExprKind::Binary(BinaryOp::Div | BinaryOp::Mod, dividend, divisor) = &indices.declared_as(expr).kind else {
        return false;
    };
    divisors.extend(divisor.variables());
    read_divisors(indices, dividend, divisors) || indices.width(dividend) == Width::Narrow
}
