//! The sizes of a tensor that a call such as `view` or `select` gives. The call itself stays an unknown value.

use super::evaluator::Evaluator;
use super::event::Use;
use crate::logic::{Id, Kind, Op};

impl Evaluator<'_, '_> {
    pub(super) fn is_tensor(&self, value: Id) -> bool {
        self.terms.kind(value) == Kind::Tensor || self.terms.results.contains_key(&value)
    }

    pub(super) fn only_reshapes(&self, method: &str) -> bool {
        self.dialect.names.reshaping_views.has(method) && self.exact.is_none() && !self.is_reading()
    }

    pub(super) fn is_indifferent(&self, method: &str) -> bool {
        self.dialect.names.indifferent.has(method) && self.exact.is_none() && !self.is_reading()
    }

    /// The tensor whose dtype, device and memory a result of `view`, `flatten` or the like has. Any other value is its own.
    pub(super) fn reshaped_from(&self, tensor: Id) -> Id {
        match (self.terms.op(tensor), self.terms.args(tensor).first()) {
            (Op::Call(name), Some(source)) if self.only_reshapes(name) => self.reshaped_from(*source),
            _ => tensor,
        }
    }

    pub(super) fn result_primitive(&mut self, primitive: &str, args: &[Id]) -> Option<Id> {
        match (primitive, args) {
            ("has_rank", &[result, rank]) => self.terms.results.entry(result).or_default().rank = Some(rank),
            ("has_sizes", &[result, sizes]) => _ = self.shape_result(result, sizes),
            ("has_elements_of", &[result, source]) => self.count_result(result, source),
            ("is_reshaped", &[result, source, sizes]) => self.reshape(result, source, sizes),
            ("shaped", &[tensor, sizes]) => return Some(self.shaped(tensor, sizes)),
            ("collapsed", &[tensor, rank, keeps_first]) => return Some(self.collapsed(tensor, rank, keeps_first)),
            _ => return None,
        }
        Some(args[0])
    }

    /// A view of `tensor` with these sizes. The process aborts unless their product is its number of elements.
    fn shaped(&mut self, tensor: Id, sizes: Id) -> Id {
        let pointer = self.terms.node(Op::Untyped, &[self.terms.owner(tensor)]);
        if self.terms.op(sizes) == Op::List {
            let count = self.terms.numel(sizes);
            self.emit_use(Use::Span { pointer, count });
        }
        self.view_by_axes(tensor, sizes)
    }

    /// A view of `tensor` with `rank` axes, two by default. Either its first or its last axes stay, and the others become one.
    fn collapsed(&mut self, tensor: Id, rank: Id, keeps_first: Id) -> Id {
        let kept = match self.terms.op(rank) {
            Op::Int(rank @ 1..=8) => rank - 1,
            Op::Fresh(..) => 1,
            _ => return self.view_by_axes(tensor, rank),
        };
        let keeps_first = self.terms.as_bool(keeps_first) == Some(true);
        let (terms, mut sizes) = (&mut *self.terms, vec![]);
        for axis in if keeps_first { 0..kept } else { -kept..0 } {
            let (axis, one) = (terms.int(axis), terms.int(1));
            let (exists, size) = (terms.has_axis(tensor, axis), terms.dim(tensor, axis));
            sizes.push(terms.ite(exists, size, one));
        }
        sizes.insert(if keeps_first { sizes.len() } else { 0 }, self.fresh("size", Kind::Integer));
        let sizes = self.terms.node(Op::List, &sizes);
        self.view_by_axes(tensor, sizes)
    }

    fn view_by_axes(&mut self, tensor: Id, sizes: Id) -> Id {
        let view = self.terms.node(Op::Call("shaped"), &[tensor, sizes]);
        let rank = u8::try_from(self.terms.args(sizes).len()).ok();
        let Some(rank @ 2..) = rank.filter(|_| self.terms.op(sizes) == Op::List && self.exact.is_none()) else {
            return view;
        };
        self.shape_result(view, sizes);
        self.count_result(view, tensor);
        self.terms.node(Op::Grid(Kind::Real, rank), &[view])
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
        let stated = self.shape_result(result, sizes);
        if stated.as_ref().is_none_or(|stated| !stated.is_empty()) {
            self.trace.measured.insert(self.reshaped_from(source));
        }
        let Some(stated) = stated else { return };
        self.count_result(result, source);
        // A size can be worked out only if the others are positive.
        let least = i64::from(stated.len() < self.terms.args(sizes).len());
        for size in stated {
            if self.terms.is_understood(size) {
                let fits = self.terms.at_least(size, least);
                self.assume(fits);
            }
            let numel = self.terms.numel(source);
            if self.terms.is_user_value(size) && self.terms.is_understood(numel) {
                let (has_elements, is_within) = (self.terms.at_least(numel, 1), self.terms.le(size, numel));
                let divides = self.terms.implies(&[has_elements], is_within);
                self.assume(divides);
            }
        }
    }
}
