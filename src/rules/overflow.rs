//! `size-overflow`.

use super::claim::{Claim, Goal};
use super::divisor;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::base::source::identifiers;
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Op, Terms};
use crate::syntax::ir::Expr;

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
fn factor<'p>(terms: &mut Terms, size: Id, shape: Option<Id>) -> Option<Claim<'p>> {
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
    Some(Claim::new(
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
fn narrowed_divisor<'p>(terms: &mut Terms, value: Id, divisor: Id) -> Claim<'p> {
    let is_squared = terms.op(divisor) == Op::Mul && terms.args(divisor).iter().all(|factor| *factor == value);
    let limit = terms.int(if is_squared { i32::MAX.isqrt() } else { i32::MAX }.into());
    Claim::new(&NARROWED, value, [terms.le(value, limit)])
}

/// The user's 64-bit arguments that `expr` reads through a 32-bit variable.
fn narrowed_in<'p>(point: &Point<'_, 'p>, expr: &'p Expr) -> Vec<Id> {
    let is_narrow = |name: &&str| {
        point.frame().declared.get(name).is_some_and(|(ty, _)| {
            !ty.contains('*') && identifiers(ty).last().is_some_and(|ty| point.dialect.names.narrow_types.has(ty))
        })
    };
    let is_wide = |input: &Id| {
        let origin = point.trace.origins.get(input);
        origin.is_some_and(|origin| origin.text().contains("int64_t") || origin.text().contains("IntArrayRef"))
    };
    let values = expr.variables().into_iter().filter(is_narrow).filter_map(|name| point.variable(name));
    values.filter(|value| point.terms.is_user_value(*value) && point.terms.inputs(*value).iter().all(is_wide)).collect()
}

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    match *event {
        Event::Use(Use::Dimension { size, shape, is_multiplied: true }) => {
            Vec::from_iter(factor(point.terms, size, shape))
        }
        Event::Use(Use::Division { op, dividend, divisor, written: Some([_, right]) })
            if divisor::is_from_user(point.terms, op, dividend, divisor) =>
        {
            narrowed_in(point, right).into_iter().map(|value| narrowed_divisor(point.terms, value, divisor)).collect()
        }
        _ => vec![],
    }
}
