//! When a use is sure to fail. A rule may report on less; a patch may refuse a call only on this.

use super::event::Use;
use super::point::Point;
use crate::base::source::mentions;
use crate::logic::{Id, Kind, Op};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind};

/// What every call that works has at a use.
pub(super) struct Requirement {
    pub formula: Id,
    /// Breaking it only gives a bad value, which does no harm until something reads it.
    pub is_lazy: bool,
}

/// With `is_new`, the use is in the patch itself.
pub(super) fn requirement<'p>(point: &mut Point<'_, 'p>, operation: Use<'p>, is_new: bool) -> Option<Requirement> {
    // An accelerator goes on after most faults, and may never use what they gave.
    if point.is_muted || point.frame().callable.function.on_device {
        return None;
    }
    let is_cpp = !point.is_python();
    let (formula, is_lazy) = match operation {
        Use::Division { op, dividend, divisor, written } if is_integral(point, op, [dividend, divisor], written) => {
            // A compiler may move a division past the early return that an empty input takes.
            let is_chosen = point.terms.operands(divisor).iter().any(|part| point.terms.is_user_value(*part));
            (point.terms.nonzero(divisor), !is_chosen)
        }
        Use::Element { list, index } => element(point, list, index)?,
        Use::Dereference { value, .. } if point.terms.is_optional(value) => (point.terms.present(value), true),
        Use::Rank { tensor, rank } => {
            let actual = point.terms.rank(tensor);
            (point.terms.eq(actual, rank), false)
        }
        Use::Scalar { tensor } => {
            let count = point.terms.numel(tensor);
            (point.terms.equals_int(count, 1), false)
        }
        Use::View { tensor, ty } if point.terms.op(tensor) == Op::Property("stored") => {
            let dtypes =
                [point.terms.attribute_of(Op::Dtype, tensor), point.terms.node(Op::Property("dtype_of"), &[ty])];
            (point.terms.eq(dtypes[0], dtypes[1]), false)
        }
        Use::Allocation { count } => (point.terms.at_least(count, 0), false),
        // A partial shape takes -1 for a size that is not known.
        Use::Dimension { size } if !point.frame().callable.text().contains("Partial") => {
            (point.terms.at_least(size, 0), false)
        }
        _ => return None,
    };
    // Code that is out of sight may have changed what it was given.
    (is_new || !point.is_maybe_checked(formula)).then_some(Requirement { formula, is_lazy: is_lazy && is_cpp })
}

/// Whether both sides are plain integers. A float, an array and a traced value can all be divided by zero.
fn is_integral<'p>(point: &Point<'_, 'p>, op: BinaryOp, values: [Id; 2], written: Option<[&'p Expr; 2]>) -> bool {
    if op == BinaryOp::Mod && !point.is_python() {
        return point.terms.kind(values[0]) != Kind::Tensor;
    }
    let is_integer = |kind| matches!(kind, Kind::Integer | Kind::Unsigned);
    let is_vague = |ty: &str| {
        matches!(point.dialect.type_of(ty).kind, Kind::Other | Kind::Real) && !mentions(ty, "auto") && !ty.is_empty()
    };
    // The evaluator sees through a cast to a type that it does not know, such as `scalar_t`.
    let mut may_convert = false;
    for side in written.into_iter().flatten() {
        side.walk(&mut |part| {
            may_convert |= match &part.kind {
                ExprKind::Cast(ty, _) => is_vague(ty),
                ExprKind::Name(name) => {
                    point.declared_type(part).is_some_and(is_vague)
                        && point.variable(name).is_some_and(|value| is_integer(point.terms.kind(value)))
                }
                _ => false,
            }
        });
    }
    let mut operands = values.into_iter().flat_map(|value| point.terms.operands(value));
    operands.all(|operand| is_integer(point.terms.kind(operand))) && !may_convert
}

fn element(point: &mut Point, list: Id, index: Id) -> Option<(Id, bool)> {
    let (is_python, inline_axes, callable) = (point.is_python(), point.dialect.inline_axes, point.frame().callable);
    let terms = &mut *point.terms;
    // An index with no type may be a slice, and a pointer that was cast may have more elements than its tensor.
    if !matches!(terms.kind(list), Kind::Integers | Kind::Tensors | Kind::List)
        || !matches!(terms.kind(index), Kind::Integer | Kind::Unsigned)
        || matches!(terms.op(list), Op::Data(_)) && callable.text().contains("reinterpret_cast")
    {
        return None;
    }
    let (len, zero) = (terms.len(list), terms.int(0));
    let least = if is_python { terms.sub(zero, len) } else { zero };
    let bounds = [terms.le(least, index), terms.lt(index, len)];
    let in_bounds = terms.and(&bounds);
    if is_python || terms.arms(list).iter().all(|arm| terms.op(*arm) != Op::Shape) {
        return Some((in_bounds, true));
    }
    // Libraries rely on reading the first size of a scalar. Past the sizes that a shape holds inline, the read aborts.
    let is_first = if inline_axes > 0 { terms.equals_int(index, 0) } else { terms.boolean(false) };
    Some((terms.or(&[in_bounds, is_first]), inline_axes > 1))
}
