//! Questions about a walk's checks that several rules ask.

use super::claim::Withdrawal;
use crate::base::source::mentions;
use crate::exec::{GuardKind, Point};
use crate::logic::{Id, Kind, Op, Role, Terms};
use crate::program::Callable;
use crate::syntax::ir::Param;

/// Whether a check that stops a bad input has a part that `is_wanted`.
pub fn is_checked(point: &Point, is_wanted: impl Fn(Id) -> bool) -> bool {
    let mut checks =
        point.trace.guards.iter().filter(|guard| matches!(guard.kind, GuardKind::Rejects | GuardKind::Aborts));
    checks.any(|guard| point.terms.subterms(guard.formula).into_iter().any(&is_wanted))
}

/// Whether two values are the same but for the loop counters in them.
pub fn is_alike(terms: &Terms, a: Id, b: Id) -> bool {
    a == b || terms.op(a) == terms.op(b) && terms.canonical(a) == terms.canonical(b)
}

/// Whether `value` is a tensor just as the user passed it.
pub fn is_tensor_argument(terms: &Terms, value: Id) -> bool {
    matches!(terms.op(value), Op::Input(Role::Parameter | Role::Operand, ty) if ty.kind == Kind::Tensor)
}

/// Whether the walk has missed code that may have looked at `tensor`.
pub fn is_out_of_sight(point: &Point, tensor: Id) -> bool {
    let is_operand = matches!(point.terms.op(tensor), Op::Input(Role::Operand, _));
    point.trace.exhausted
        || point.trace.handed_on.contains(&tensor)
        || point.is_maybe_checked(tensor)
        || is_operand && point.trace.are_operands_maybe_checked
}

/// Makes the test of whether a check of the walk allows `tensor` only one element.
pub fn is_single(terms: &mut Terms, tensor: Id) -> impl Fn(&Point) -> bool + use<> {
    let (count, rank) = (terms.numel(tensor), terms.rank(tensor));
    let forms = [terms.equals_int(count, 1), terms.equals_int(rank, 0)];
    move |point| is_checked(point, |part| forms.contains(&part))
}

/// What becomes of an omission at the end of the walk. A check with a part that `enforces` it settles it.
pub fn withdrawal(point: &Point, enforces: impl Fn(Id) -> bool, is_open: bool) -> Option<Withdrawal> {
    match is_open {
        true => None,
        false if is_checked(point, enforces) => Some(Withdrawal::Enforced),
        false => Some(Withdrawal::Examined),
    }
}

/// Whether some function that the walk has entered passes `test`.
pub fn has_walked(point: &Point, test: impl Fn(Callable) -> bool) -> bool {
    let mut all = point.program.units.iter().flat_map(|unit| unit.callables());
    all.any(|callable| point.trace.walked.contains(&callable.key()) && test(callable))
}

/// The tensors that the walked function's caller gives it to write to.
pub fn outputs(point: &Point) -> Vec<Id> {
    let Some(function) = point.frames.first().map(|root| root.callable.function) else { return vec![] };
    let is_output = |(param, value): &(&Param, &Id)| {
        // A structured kernel gets its outputs as constant references, after the arguments of its meta function.
        let is_structured = function.defined_by_macro && matches!(point.terms.op(**value), Op::Fresh(..));
        point.terms.kind(**value) == Kind::Tensor
            && (is_structured || param.ty.ends_with('&') && !mentions(&param.ty, "const"))
    };
    function.params.iter().zip(&point.trace.parameters).filter(is_output).map(|(_, value)| *value).collect()
}

/// How many facts say anything of a thread's place in its block.
pub fn tests_of_thread(point: &Point) -> usize {
    let has_thread =
        |fact: &&Id| point.terms.subterms(**fact).iter().any(|it| point.terms.op(*it) == Op::Const("threadIdx"));
    point.state.facts.iter().filter(has_thread).count()
}

/// Whether a pointer may have been cast from complex numbers to their parts, of which there are twice as many.
pub fn may_be_complex(point: &Point) -> bool {
    point
        .frames
        .iter()
        .any(|frame| ["complex<", "kComplex", "is_complex"].iter().any(|it| frame.callable.text().contains(it)))
}
