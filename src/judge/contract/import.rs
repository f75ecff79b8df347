//! Turns the terms of a contract into those of a walk of a Python version.

use crate::library::dtypes;
use crate::library::operators::contract::Term;
use crate::logic::{Id, Kind, Op, Terms};

/// `values` has the value of each argument that the function receives.
pub fn import<'p>(terms: &mut Terms<'p>, values: &[Option<Id>], term: &'p Term) -> Option<Id> {
    Some(match term {
        Term::Argument(at) => values[*at]?,
        Term::Flag(at) => terms.nonzero(values[*at]?),
        Term::Values(at) => {
            let (data, position) =
                (terms.node(Op::Data(Kind::Integer), &[values[*at]?]), terms.leaf(Op::Counter("", 1)));
            terms.element(data, position)
        }
        Term::DtypeIn(tensors, accepted) => {
            let each: Option<Vec<Id>> =
                tensors.iter().map(|at| Some(terms.attribute_of(Op::Dtype, values[*at]?))).collect();
            let dtype = dtypes::promoted(terms, &each?)?;
            accepted.holding(terms, dtype)
        }
        Term::Wrapped(both) => {
            let (axis, rank) = (import(terms, values, &both[0])?, import(terms, values, &both[1])?);
            terms.wrapped(axis, rank)
        }
        Term::Text(text) => terms.leaf(Op::Text(text)),
        Term::Real(digits) => {
            let digits = terms.leaf(Op::Text(digits));
            terms.node(Op::Real, &[digits])
        }
        Term::Apply(op, args) => {
            let args: Vec<Id> = args.iter().map(|arg| import(terms, values, arg)).collect::<Option<_>>()?;
            if *op == Op::Same { terms.eq(args[0], args[1]) } else { terms.build(*op, &args) }
        }
    })
}
