//! `TensorIterator`, where an operator is read: which dtypes it demands, which it computes in, and its elements.

use super::evaluator::Evaluator;
use super::frame::Step;
use super::reading::ITERATOR;
use crate::library::dtypes;
use crate::logic::{Id, Kind, Op};

impl Evaluator<'_, '_> {
    fn same_dtypes(&mut self, tensors: &[Id]) -> Id {
        let dtypes: Vec<Id> = tensors.iter().map(|tensor| self.dtype_of(*tensor)).collect();
        let equal: Vec<Id> = dtypes.iter().skip(1).map(|dtype| self.terms.eq(dtypes[0], *dtype)).collect();
        self.terms.and(&equal)
    }

    /// `how` says what it does with inputs of different dtypes.
    fn build_iterator(&mut self, inputs: Id, how: Id) -> Id {
        let tensors = self.items(inputs);
        let mut own: Vec<Id> = tensors.iter().map(|tensor| self.dtype_of(*tensor)).collect();
        match self.terms.op(how) {
            Op::Text("same") => {
                let formula = self.same_dtypes(&tensors);
                self.require(formula, false);
                own.truncate(1);
            }
            Op::Text("floating") => own.push(self.terms.int(dtypes::DEFAULT)),
            Op::Text("promoted") => {}
            _ => own.clear(),
        }
        let dtype = dtypes::promoted(self.terms, &own).unwrap_or_else(|| self.opaque());
        // Only whether this is zero is right, and that is all that kernels ask.
        let counts: Vec<Id> = tensors.iter().map(|tensor| self.terms.numel(*tensor)).collect();
        let count = counts.into_iter().reduce(|a, b| self.terms.mul(a, b)).unwrap_or_else(|| self.opaque());
        for (key, value) in [(ITERATOR, dtype), ("inputs", inputs), ("count", count)] {
            self.remember(key, value);
        }
        for key in ["added", "dtypes"] {
            let place = self.place_of_key(key);
            self.state.values.remove(&place);
        }
        self.terms.leaf(Op::Const(ITERATOR))
    }

    fn items(&self, list: Id) -> Vec<Id> {
        if self.terms.op(list) == Op::List { self.terms.args(list).to_vec() } else { vec![] }
    }

    fn some_element(&mut self, tensor: Id) -> Id {
        let tensor = self.viewed(tensor);
        if self.terms.op(tensor) == Op::Element && self.terms.kind(tensor) != Kind::Tensor {
            return tensor;
        }
        let (data, position) = (self.terms.node(Op::Data(Kind::Real), &[tensor]), self.counter("element"));
        self.terms.element(data, position)
    }

    pub(super) fn iterator_primitive(&mut self, primitive: &str, args: &[Id]) -> Option<Id> {
        Some(match (primitive, args) {
            ("iterate", &[inputs, how]) => self.build_iterator(inputs, how),
            ("appended", &[list, item]) if self.terms.op(list) == Op::List => {
                self.terms.node(Op::List, &[self.items(list), vec![item]].concat())
            }
            ("appended", _) => self.opaque(),
            ("same_dtypes", &[tensors]) => self.same_dtypes(&self.items(tensors)),
            ("some_element", &[tensor]) => self.some_element(tensor),
            ("for_elements", &[work]) => {
                let inputs = self.recall("inputs").map(|inputs| self.items(inputs)).unwrap_or_default();
                let elements: Vec<Id> = inputs.into_iter().map(|tensor| self.some_element(tensor)).collect();
                self.each(None, |evaluator| {
                    evaluator.within(Step::Loop(None), |evaluator| evaluator.run_closure(work, &elements));
                    usize::MAX
                });
                self.opaque()
            }
            _ => return None,
        })
    }
}
