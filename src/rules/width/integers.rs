//! The width of a C++ integer, and what bounds it in a kernel.

use crate::base::source::identifiers;
use crate::library::dialect::Dialect;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind};

/// Its author expects a tensor of more than 2^31 elements.
pub const WIDE_ACCESSOR: &str = "Accessor64<";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    Narrow,
    /// Such as a template's `index_t`, which the host chooses to fit.
    Unknown,
    Wide,
}

impl Width {
    pub fn of(dialect: &Dialect, ty: &str) -> Self {
        match () {
            () if identifiers(ty).any(|word| dialect.names.wide_types.has(word)) => Self::Wide,
            () if dialect.is_narrow(ty) => Self::Narrow,
            () => Self::Unknown,
        }
    }

    /// A literal may have a suffix that widens it.
    pub fn of_literal(value: i64, literal: &Expr) -> Self {
        if literal.span.end - literal.span.start == value.to_string().len() { Self::Narrow } else { Self::Unknown }
    }
}

/// What bounds a number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    /// A constant, or the size of a block.
    Fixed,
    /// An argument of the kernel.
    Size,
    /// It counts through the launch, or through the rows of a tensor.
    Position,
}

pub fn is_unsigned(ty: &str) -> bool {
    identifiers(ty).any(|word| ["unsigned", "uint32_t", "uint"].contains(&word))
}

/// The terms of a sum or product, down to those that are neither.
pub fn leaves(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, left, right) => {
            [leaves(left), leaves(right)].concat()
        }
        ExprKind::Cast(_, inner) => leaves(inner),
        ExprKind::Choice { then, otherwise, .. } => [leaves(then), leaves(otherwise)].concat(),
        _ => vec![expr],
    }
}

/// The `n` of `irange(n)` and of `irange(first, n)`.
pub fn range_end(source: &Expr) -> Option<&Expr> {
    source.as_call().filter(|call| call.name() == "irange")?.args.last()
}
