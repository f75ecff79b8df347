//! The sizes of a tensor that a call such as `view` or `select` gives. The call itself stays an unknown value.

use super::evaluator::Evaluator;
use crate::logic::{Id, Kind, Op};

impl Evaluator<'_, '_> {
    pub(super) fn is_tensor(&self, value: Id) -> bool {
        self.terms.kind(value) == Kind::Tensor || self.terms.results.contains_key(&value)
    }

    pub(super) fn result_primitive(&mut self, primitive: &str, args: &[Id]) -> Option<Id> {
        match (primitive, args) {
            ("has_rank", &[result, rank]) => self.terms.results.entry(result).or_default().rank = Some(rank),
            ("has_sizes", &[result, sizes]) => _ = self.shape_result(result, sizes),
            ("has_elements_of", &[result, source]) => self.count_result(result, source),
            ("is_reshaped", &[result, source, sizes]) => self.reshape(result, source, sizes),
            _ => return None,
        }
        Some(args[0])
    }

    fn count_result(&mut self, result: Id, source: Id) {
        let numel = self.terms.numel(source);
        self.terms.results.entry(result).or_default().numel = Some(numel);
    }

    /// Gives `result` these sizes, if they are a list, and returns those that are stated. The library works out a -1.
    fn shape_result(&mut self, result: Id, sizes: Id) -> Option<Vec<Id>> {
        let (shape, stated) = match self.terms.op(sizes) {
            Op::Shape => (sizes, vec![self.terms.numel(sizes)]),
            Op::List => {
                let mut items = self.terms.args(sizes).to_vec();
                let stated: Vec<Id> = items.iter().copied().filter(|it| self.terms.as_int(*it) != Some(-1)).collect();
                for item in items.iter_mut().filter(|it| !stated.contains(it)) {
                    *item = self.fresh("size", Kind::Integer);
                }
                (self.terms.node(Op::List, &items), stated)
            }
            _ => return None,
        };
        self.terms.results.entry(result).or_default().shape.get_or_insert(shape);
        Some(stated)
    }

    fn reshape(&mut self, result: Id, source: Id, sizes: Id) {
        let sizes = if self.terms.kind(sizes) == Kind::Integer { self.terms.node(Op::List, &[sizes]) } else { sizes };
        let Some(stated) = self.shape_result(result, sizes) else { return };
        self.count_result(result, source);
        // A size can be worked out only if the others are positive.
        let least = i64::from(stated.len() < self.terms.args(sizes).len());
        for size in stated {
            if self.terms.is_understood(size) {
                let fits = self.terms.at_least(size, least);
                self.assume(fits);
            }
        }
    }
}
