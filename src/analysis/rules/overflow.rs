use super::{Goal, Hazard, Obligation, Rule};
use crate::analysis::term::{Id, Op, Terms};
use crate::base::finding::{Confidence, Property};

pub static RULE: Rule = Rule {
    id: "size-overflow",
    summary: "A size that the user chooses freely is multiplied or narrowed, and may overflow.",
    page: "\
A shape multiplies its dimensions as it is built. `AddDim`, `set_dim`, `InsertDim` and
`TensorShape({...})` abort the process when the product overflows. The size of an existing
tensor is harmless; a number read from an input, with no upper bound, is not.

Reported:

    output_shape.AddDim(depth);

Instead:

    OP_REQUIRES_OK(ctx, output_shape.AddDimWithStatus(depth));

Also reported is a 64-bit argument that is narrowed to 32 bits and then divided by: 2^32
passes `> 0` and becomes 0. In a shape, any upper bound on the value counts as a check.",
};

static PRODUCT: Hazard = Hazard {
    headline: "{} has no upper bound, and is multiplied into a shape",
    need: "a product that fits in 64 bits",
    consequence: "building the shape aborts the process",
    ..Hazard::missing(&RULE, Property::Overflow, Confidence::Medium)
};

/// `size` becomes a dimension of a shape that has other dimensions of unknown size: those of `shape`, if it is given.
pub fn factor(terms: &mut Terms, size: Id, shape: Option<Id>) -> Option<Obligation> {
    let is_read = |part: &Id| {
        matches!(terms.op(*part), Op::Element | Op::Total(_)) && matches!(terms.op(terms.arg(*part, 0)), Op::Data(_))
    };
    let parts = terms.operands(size);
    // A quotient is no larger than its dividend, and a minimum than its other operand.
    let is_clamp = |part: Id| terms.op(part) == Op::Ite && terms.operands(terms.arg(part, 0)).iter().any(is_read);
    let shrinks =
        terms.subterms(size).iter().any(|part| matches!(terms.op(*part), Op::Div | Op::Mod) || is_clamp(*part));
    let value = parts.into_iter().find(|part| is_read(part) && terms.is_user_value(*part)).filter(|_| !shrinks)?;
    let limit = terms.node(Op::Call("room"), shape.as_slice());
    Some(Obligation::new(
        &PRODUCT,
        size,
        [Goal { open_ended: true, about: Some(value), ..Goal::from(terms.le(size, limit)) }],
    ))
}

static NARROWED: Hazard = Hazard {
    headline: "{} is narrowed to 32 bits with no upper bound, and is a divisor",
    need: "a value that fits in 32 bits",
    consequence: "the narrowed value is zero, and the division kills the process",
    ..PRODUCT
};

/// `value` was narrowed, and `divisor` is computed from it.
pub fn narrowed_divisor(terms: &mut Terms, value: Id, divisor: Id) -> Obligation {
    let is_squared = terms.op(divisor) == Op::Mul && terms.args(divisor).iter().all(|factor| *factor == value);
    let limit = terms.int(if is_squared { i32::MAX.isqrt() } else { i32::MAX }.into());
    Obligation::new(&NARROWED, value, [terms.le(value, limit)])
}
