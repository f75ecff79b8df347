//! Terms about tensors and lists. Every view of a tensor leads back to the tensor.

use super::kind::Kind;
use super::term::{Id, Op, Terms};

impl Terms<'_> {
    /// The tensor or list behind a shape, a view or a pointer.
    pub fn owner(&self, mut id: Id) -> Id {
        while matches!(self.op(id), Op::Shape | Op::Data(_) | Op::Grid(..) | Op::Untyped | Op::Nullable) {
            id = self.arg(id, 0);
        }
        id
    }

    /// Whether `id` is a dimension, the element count or the shape of `tensor`.
    pub fn is_size_of(&self, id: Id, tensor: Id) -> bool {
        matches!(self.op(id), Op::Dim | Op::Numel | Op::Shape) && self.arg(id, 0) == tensor
    }

    pub fn is_rank_of(&self, id: Id, tensor: Id) -> bool {
        self.op(id) == Op::Rank && self.arg(id, 0) == tensor
    }

    pub fn shape(&mut self, id: Id) -> Id {
        let tensor = self.owner(id);
        match self.op(tensor) {
            Op::Tensor(_) => self.arg(tensor, 0),
            Op::Call(_) if let Some(shape) = self.results.get(&tensor).and_then(|it| it.shape) => shape,
            Op::Ite => self.map_choice(tensor, Self::shape),
            // A shape has the accessors of its tensor.
            Op::List | Op::Sized(_) => tensor,
            _ if self.kind(tensor) == Kind::Integers => tensor,
            _ => self.node(Op::Shape, &[tensor]),
        }
    }

    pub fn rank(&mut self, id: Id) -> Id {
        let shape = self.shape(id);
        self.len(shape)
    }

    /// A negative constant axis counts from the end.
    pub fn dim(&mut self, id: Id, axis: Id) -> Id {
        let shape = self.shape(id);
        self.element(shape, axis)
    }

    pub fn numel(&mut self, id: Id) -> Id {
        if let Some(numel) = self.results.get(&self.owner(id)).and_then(|it| it.numel) {
            return numel;
        }
        let shape = self.shape(id);
        match self.op(shape) {
            Op::List => {
                let one = self.int(1);
                self.args(shape).iter().fold(one, |product, size| self.mul(product, *size))
            }
            Op::Ite => self.map_choice(shape, Self::numel),
            // The prover cannot tie this product to the elements, so it must not pass for understood.
            Op::Sized(1..) => {
                let sizes = self.node(Op::Call("sizes"), &[shape]);
                self.node(Op::Numel, &[sizes])
            }
            _ => self.node(Op::Numel, &[self.owner(shape)]),
        }
    }

    pub fn len(&mut self, id: Id) -> Id {
        match self.op(id) {
            Op::List => self.int(self.args(id).len() as i64),
            Op::Sized(_) => self.arg(id, 0),
            Op::Shape if let Some(rank) = self.results.get(&self.arg(id, 0)).and_then(|it| it.rank) => rank,
            Op::Shape => self.node(Op::Rank, &[self.arg(id, 0)]),
            Op::Data(_) | Op::Grid(..) => self.numel(id),
            Op::Range => self.sub(self.arg(id, 1), self.arg(id, 0)),
            Op::Numbered | Op::Zipped => self.len(self.arg(id, 0)),
            Op::Ite => self.map_choice(id, Self::len),
            Op::Call("tail") => self.tail_len(self.arg(id, 0), self.arg(id, 1)),
            _ => self.node(Op::Len, &[id]),
        }
    }

    /// The length of Python's `list[start:]`.
    fn tail_len(&mut self, list: Id, start: Id) -> Id {
        let (len, zero) = (self.len(list), self.int(0));
        let (forward, backward) = (self.sub(len, start), self.sub(zero, start));
        let (natural, has_rest, fits) = (self.at_least(start, 0), self.at_least(forward, 0), self.le(backward, len));
        let lens = (self.ite(has_rest, forward, zero), self.ite(fits, backward, len));
        self.ite(natural, lens.0, lens.1)
    }

    pub fn element(&mut self, list: Id, mut index: Id) -> Id {
        if self.op(list) == Op::Ite {
            return self.map_choice(list, |terms, arm| terms.element(arm, index));
        }
        if self.as_int(index).is_some_and(|index| index < 0) {
            let len = self.len(list);
            index = self.add(len, index);
        }
        let items = self.args(list);
        let item = self.as_int(index).and_then(|index| items.get(usize::try_from(index).ok()?));
        match (self.op(list), item) {
            (Op::List, Some(item)) => *item,
            (Op::Shape, _) => self.node(Op::Dim, &[items[0], index]),
            (Op::Sized(_), _) if let Some(&(counter, element)) = self.elements.get(&list) => {
                self.at_position(element, counter, index)
            }
            (Op::Range, _) => self.add(items[0], index),
            (Op::Numbered, _) => {
                let value = self.element(items[0], index);
                self.node(Op::List, &[index, value])
            }
            (Op::Zipped, _) => {
                let values: Vec<Id> = items.iter().map(|list| self.element(*list, index)).collect();
                self.node(Op::List, &values)
            }
            _ => self.node(Op::Element, &[list, index]),
        }
    }

    /// Whether `value` is understood, and uses `counter` only to pick an input or a part of one.
    pub fn is_accessor_of(&self, value: Id, counter: Id) -> bool {
        use Op::*;
        let only_picks = |part: &Id| {
            let is_accessor = matches!(self.op(*part), Input(..) | Element | Data(_) | Grid(..) | Shape | Dim | Numel);
            is_accessor || *part == counter || !self.contains(*part, counter)
        };
        self.is_understood(value) && self.subterms(value).iter().all(only_picks)
    }

    /// Such a value where its counter is `index`. Accessors need no simplifying.
    fn at_position(&mut self, value: Id, counter: Id, index: Id) -> Id {
        if value == counter || !self.contains(value, counter) {
            return if value == counter { index } else { value };
        }
        let args: Vec<Id> = self.args(value).iter().map(|arg| self.at_position(*arg, counter, index)).collect();
        self.node(self.op(value), &args)
    }

    /// `op` is `Dtype` or `Device`.
    pub fn attribute_of(&mut self, op: Op<'static>, id: Id) -> Id {
        self.node(op, &[self.owner(id)])
    }

    /// `axis`, which may count from the end, as one of `rank` axes.
    pub fn wrapped(&mut self, axis: Id, rank: Id) -> Id {
        let (natural, from_end) = (self.at_least(axis, 0), self.add(rank, axis));
        self.ite(natural, axis, from_end)
    }

    /// Whether `axis`, which may count from the end, is an axis of `tensor`.
    pub fn has_axis(&mut self, tensor: Id, axis: Id) -> Id {
        let rank = self.rank(tensor);
        let wrapped = self.add(rank, axis);
        let (below, above) = (self.lt(axis, rank), self.at_least(wrapped, 0));
        match self.as_int(axis) {
            Some(0..) => below,
            Some(_) => above,
            None => self.and(&[above, below]),
        }
    }
}
