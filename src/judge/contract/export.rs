//! Turns the terms of a walk of an eager kernel into those of a contract.

use crate::library::dtypes::Dtypes;
use crate::library::operators::contract::{AT_MOST, BELOW, EQUALS, EXPANDS_TO, Term};
use crate::library::operators::schema::Argument;
use crate::logic::{Id, Kind, Op, Role, Terms};
use crate::syntax::ir::Param;

/// A larger formula is nothing that a maintainer would copy into a check.
const MAX_TERMS: usize = 60;

pub struct Exporter<'a, 'p> {
    pub terms: &'a mut Terms<'p>,
    /// Those of the function that receives the schema's arguments, in their order.
    pub params: &'p [Param],
    pub arguments: &'a [Argument],
}

impl Exporter<'_, '_> {
    /// The position of `input` in the schema, if it has a type that a condition can speak of.
    pub fn argument(&self, input: Id) -> Option<usize> {
        let Op::Input(Role::Parameter, _) = self.terms.op(input) else { return None };
        let Op::Text(name) = self.terms.op(self.terms.arg(input, 0)) else { return None };
        let position = self.params.iter().position(|param| param.name == name)?;
        let argument = self.arguments.get(position)?;
        (argument.value_type().kind != Kind::Other || argument.base_type == "str").then_some(position)
    }

    fn kind(&self, input: Id) -> Option<Kind> {
        Some(self.arguments[self.argument(input)?].value_type().kind)
    }

    /// The elements of tensors that `id` reads.
    pub fn elements(&self, id: Id) -> Vec<Id> {
        let is_element =
            |id: Id| self.terms.op(id) == Op::Element && matches!(self.terms.op(self.terms.arg(id, 0)), Op::Data(_));
        self.terms.reachable(id, |id| !is_element(id)).into_iter().filter(|id| is_element(*id)).collect()
    }

    pub fn formula(&mut self, formula: Id) -> Option<Term> {
        let is_small = self.terms.reachable(formula, |id| self.terms.op(id) != Op::Element).len() <= MAX_TERMS;
        let term = (is_small && self.elements(formula).len() <= 1).then(|| self.term(formula))??;
        (term.parts().len() <= MAX_TERMS).then_some(term)
    }

    /// A formula about one tensor's dtype alone, as the set of the dtypes that satisfy it.
    fn dtype_test(&mut self, formula: Id) -> Option<Term> {
        let [dtype] = self.terms.operands(formula)[..] else { return None };
        let tensor = (self.terms.op(dtype) == Op::Dtype).then(|| self.argument(self.terms.arg(dtype, 0)))??;
        let satisfies = |number| {
            let number = self.terms.int(number);
            let instance = self.terms.substitute(formula, dtype, number);
            self.terms.as_bool(instance) == Some(true)
        };
        let is_tensor = self.arguments[tensor].value_type().kind == Kind::Tensor;
        is_tensor.then(|| Term::DtypeIn(vec![tensor], Dtypes::with(satisfies)))
    }

    fn wrapped(&mut self, choice: Id) -> Option<Term> {
        let axis = self.terms.arg(choice, 1);
        let rank = self.terms.sub(self.terms.arg(choice, 2), axis);
        let is_wrap = !self.terms.contains(rank, axis) && self.terms.wrapped(axis, rank) == choice;
        is_wrap.then(|| Some(Term::Wrapped(Box::new([self.term(axis)?, self.term(rank)?]))))?
    }

    pub fn term(&mut self, id: Id) -> Option<Term> {
        use Op::*;
        const PLAIN: [Op; 15] =
            [List, Rank, Dim, Numel, Shape, Len, Element, Dtype, Mul, Div, Mod, Ite, Same, Present, Not];
        let args = self.terms.args(id);
        let has_dtype = |terms: &Terms| terms.atoms(id).iter().any(|atom| terms.op(*atom) == Dtype);
        let op = match self.terms.op(id) {
            _ if self.terms.is_formula(id)
                && let Some(test) = self.dtype_test(id) =>
            {
                return Some(test);
            }
            Input(..) => return self.argument(id).map(Term::Argument),
            Text(text) => return Some(Term::Text(text.to_owned())),
            Real if let Text(digits) = self.terms.op(args[0]) => {
                return digits.parse::<f64>().ok().map(|_| Term::Real(digits.to_owned()));
            }
            Real => return self.term(args[0]),
            Present if self.kind(args[0]) == Some(Kind::Truth) => {
                return self.argument(args[0]).filter(|at| !self.arguments[*at].is_optional).map(Term::Flag);
            }
            Present if !matches!(self.terms.op(args[0]), Input(..) | Property(_)) => return None,
            // A fixed position is a condition on one element, and not on all.
            Element if let Data(_) = self.terms.op(args[0]) => {
                let tensor = self.argument(self.terms.owner(args[0])).filter(|_| self.terms.as_int(args[1]).is_none());
                return tensor.map(Term::Values);
            }
            Element | Len if !matches!(self.kind(args[0]), Some(Kind::Integers | Kind::Tensors | Kind::List)) => {
                return None;
            }
            Rank | Dim | Numel | Shape | Dtype if self.terms.kind(args[0]) != Kind::Tensor => return None,
            Ite if let Some(wrapped) = self.wrapped(id) => return Some(wrapped),
            // The numbers of dtypes mean nothing outside a walk, so only their equality can be stated.
            AtMostZero if has_dtype(self.terms) => return None,
            IsZero if has_dtype(self.terms) && !self.compares_dtypes(args[0]) => return None,
            Ite if args[1..].iter().any(|arm| self.terms.op(*arm) == Dtype) => return None,
            Int(value) => Int(value),
            Bool(value) => Bool(value),
            Sum(constant) => Sum(constant),
            Counter(..) => Counter("", 0),
            Property(name) => Property([AT_MOST, BELOW, EQUALS, EXPANDS_TO].into_iter().find(|known| *known == name)?),
            op => PLAIN.into_iter().chain([And, Or, AtMostZero, IsZero]).find(|plain| *plain == op)?,
        };
        Some(Term::Apply(op, args.iter().map(|arg| self.term(*arg)).collect::<Option<_>>()?))
    }

    fn compares_dtypes(&self, difference: Id) -> bool {
        let linear = self.terms.linear(difference);
        linear.constant == 0
            && linear.parts.len() == 2
            && linear.parts.iter().all(|part| self.terms.op(part.0) == Op::Dtype)
    }
}
