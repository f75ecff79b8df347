//! What the branches of `index-overflow` share: how large a tensor must be, and how to widen.

use crate::base::finding::Confidence;
use crate::base::source::{Edit, Span};
use crate::program::Callable;
use crate::rules::candidate::Candidate;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind};

pub const WIDE: &str = "int64_t";
/// A tensor of more gibibytes leaves no room for a second one on most accelerators.
const ORDINARY_GIB: u32 = 16;

/// The smallest tensor for which a number wraps.
pub struct Smallest<'e> {
    /// The number wraps past two to this power.
    pub bits: u32,
    /// The type of its elements.
    pub element: &'e str,
    /// How many of its sizes the number is a product of.
    pub axes: usize,
}

/// A template's type is taken to be the smallest floating-point one.
pub fn bytes_of(element: &str) -> u32 {
    match element {
        "bool" | "char" | "int8_t" | "uint8_t" => 1,
        "float" | "int" | "int32_t" | "uint32_t" => 4,
        "double" | "int64_t" | "uint64_t" | "long" => 8,
        _ => 2,
    }
}

impl Smallest<'_> {
    fn gibibytes(&self) -> u32 {
        bytes_of(self.element) << (self.bits - 30)
    }

    pub fn words(&self) -> String {
        let axes = self.axes.clamp(1, 4) as u32;
        let size = |axis: u32| (1u64 << ((self.bits + axis) / axes)) + u64::from(axis == 0);
        let shape: Vec<u64> = (0..axes).map(size).collect();
        format!(
            "a tensor of more than 2^{} elements, such as one of shape {shape:?}, which takes {} GiB",
            self.bits,
            self.gibibytes()
        )
    }

    pub fn rank(&self, candidate: &mut Candidate) {
        if self.gibibytes() > ORDINARY_GIB {
            candidate.cap(Confidence::Low, &format!("it takes a tensor of {} GiB", self.gibibytes()));
        }
    }
}

/// The edit that declares a 32-bit variable with 64 bits.
pub fn widened(callable: Callable, declaration: &Stmt) -> Option<Edit> {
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

pub fn widened_operand(callable: Callable, operand: &Expr) -> Edit {
    Edit { span: operand.span, text: format!("static_cast<{WIDE}>({})", callable.unit.file.slice(operand.span)) }
}

pub fn first_operand(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, left, _) => first_operand(left),
        _ => expr,
    }
}
