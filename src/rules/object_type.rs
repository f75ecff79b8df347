//! `unchecked-type`.

use super::claim::Claim;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property};
use crate::exec::{Event, Point, Use};
use crate::logic::{Id, Op, Role};

pub static RULE: Rule = Rule {
    id: "unchecked-type",
    summary: "A Python object is read as one type, and its type is never tested.",
    page: "\
`PyTuple_GET_ITEM`, `THPVariable_Unpack` and their kin read an object's memory with no test. A binding
gets whatever the user passes as the argument of a `METH_O` function, for an `O` in the format of
`PyArg_ParseTuple`, and as an item of either.

Reported:

    const Py_ssize_t count = PyTuple_GET_SIZE(inputs);

Instead:

    TORCH_CHECK_TYPE(PyTuple_Check(inputs), \"inputs must be a tuple\");
    const Py_ssize_t count = PyTuple_GET_SIZE(inputs);

The format `O!` tests the type by itself, and is not reported.",
};

static UNTESTED: Hazard = Hazard {
    headline: "{} may be any Python object, and is read as one of a fixed type",
    need: "an object of that type",
    consequence: "it reads memory that belongs to something else",
    ..Hazard::missing(&RULE, Property::Other, Confidence::Medium)
};

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    let Event::Use(Use::Instance { object, is_instance }) = *event else { return vec![] };
    Vec::from_iter(is_arbitrary(point, object).then(|| Claim::new(&UNTESTED, object, [is_instance])))
}

/// Python itself provides the other parameters of a binding, such as `self` and the tuple of arguments.
fn is_arbitrary(point: &Point, object: Id) -> bool {
    let root = point.frames[0].callable;
    match point.terms.op(object) {
        Op::Input(Role::Operand, _) => true,
        Op::Input(..) => {
            root.unit.takes_one_object.contains(&root.function.name) && point.trace.parameters.get(1) == Some(&object)
        }
        Op::Element => is_arbitrary(point, point.terms.arg(object, 0)),
        _ => false,
    }
}
