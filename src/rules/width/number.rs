//! What is known of an integer that is computed from the sizes of tensors: how large it can be, and how many bits it has.

use super::integers::Width;
use crate::syntax::ir::BinaryOp;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Magnitude {
    Other,
    /// One size of a tensor. The others are rarely all 1, so it stays within 32 bits.
    Size,
    /// A 64-bit parameter, or a number read from a tensor. If it is divided into blocks, it is the number of elements of a launch.
    Given,
    /// A number of elements divided by that of a block.
    Blocks,
    /// It can be as large as a tensor's number of elements.
    Count,
}

#[derive(Clone, Copy)]
pub struct Number {
    pub magnitude: Magnitude,
    pub width: Width,
    /// How many variables it is a product of.
    factors: usize,
    /// How many axes its tensor is known to have.
    rank: usize,
}

impl Number {
    pub const UNKNOWN: Self = Self { magnitude: Magnitude::Other, width: Width::Unknown, factors: 1, rank: 0 };
    pub const CONSTANT: Self = Self { factors: 0, ..Self::UNKNOWN };
    pub const TOTAL: Self = Self { magnitude: Magnitude::Count, width: Width::Wide, factors: 1, rank: 1 };
    /// The product of all sizes but one.
    pub const ROWS: Self = Self { rank: 2, ..Self::TOTAL };
    pub const GIVEN: Self = Self { magnitude: Magnitude::Given, ..Self::TOTAL };

    pub fn size(rank: usize) -> Self {
        Self { magnitude: Magnitude::Size, rank, ..Self::TOTAL }
    }

    pub fn is_count(self) -> bool {
        self.magnitude == Magnitude::Count
    }

    /// Whether it counts all elements of a tensor, and not just its rows or one plane.
    pub fn is_total(self) -> bool {
        self.is_count() && self.factors >= self.rank
    }

    pub fn with(self, width: Width) -> Self {
        Self { width, ..self }
    }

    /// As a variable of `width` holds it. A count that is cut is reported there, and not again.
    pub fn held_in(self, width: Width) -> Self {
        if self.is_count() && width == Width::Narrow { Self::UNKNOWN } else { self }.with(width)
    }

    pub fn larger(self, other: Self) -> Self {
        let key = |it: &Self| (it.magnitude, it.is_total(), it.factors);
        std::cmp::max_by_key(self, other, key).with(self.width.max(other.width))
    }

    /// One of the two. A choice between a count and a smaller number most often shows that the count is small too.
    pub fn either(self, other: Self) -> Self {
        let variables = [self, other].into_iter().filter(|it| it.factors > 0);
        variables.min_by_key(|it| it.magnitude).unwrap_or(self).with(self.width.max(other.width))
    }

    pub fn combined(self, op: BinaryOp, other: Self) -> Self {
        use Magnitude::*;
        let product = |magnitude| Self {
            magnitude,
            factors: self.factors.saturating_add(other.factors),
            rank: self.rank.max(other.rank),
            ..self
        };
        let number = match (op, self.magnitude, other.magnitude) {
            (BinaryOp::Mul, Blocks, Other) | (BinaryOp::Mul, Other, Blocks) | (BinaryOp::Mul, Size, Size) => {
                product(Count)
            }
            // The other factor is not the size of a block.
            (BinaryOp::Mul, Blocks, _) | (BinaryOp::Mul, _, Blocks) => Self::ROWS,
            (BinaryOp::Mul, a, b) => product(a.max(b)),
            (BinaryOp::Add, ..) => self.larger(other),
            (BinaryOp::Sub, ..) => self,
            (BinaryOp::Div, Given | Count, Other) => Self { magnitude: Blocks, ..Self::ROWS },
            (BinaryOp::Div, Count, Size) => Self::ROWS,
            _ => Self::UNKNOWN,
        };
        number.with(self.width.max(other.width))
    }
}
