//! Memory that is reached through a moved pointer or iterator, or by an expression over whole tensors.

use super::evaluator::Evaluator;
use super::event::Use;
use crate::logic::{Id, Kind, Op};
use crate::syntax::ir::BinaryOp;

impl Evaluator<'_, '_> {
    /// The integer in a tensor that `pointer[index]` reads, if `pointer` was moved within one.
    pub(super) fn moved_element(&mut self, pointer: Id, index: Id) -> Option<Id> {
        // A cast on the way may have changed the size of an element, so an exact walk claims nothing.
        let is_moved = matches!(self.terms.op(pointer), Op::Call("operator") | Op::Sum(_)) && self.exact.is_none();
        match &is_moved.then(|| self.terms.moved(pointer, index))?[..] {
            [only] if self.terms.op(only.memory) == Op::Data(Kind::Integer) && only.premises.is_empty() => {
                Some(self.terms.node(Op::Element, &[only.memory, only.offset]))
            }
            _ => None,
        }
    }

    /// The `count` elements, or bytes, from `pointer` on are read or written.
    pub(super) fn need_span(&mut self, pointer: Id, count: Id) {
        // Nothing else says that an untyped pointer is used.
        if self.terms.op(pointer) == Op::Untyped && self.dialect.strided && self.terms.is_understood(count) {
            let tensor = self.reshaped_from(self.terms.owner(pointer));
            self.trace.stepped.extend(self.terms.as_int(count).is_none().then_some(tensor));
            self.emit_use(Use::Memory { tensor });
        }
        self.emit_use(Use::Span { pointer, count });
    }

    /// `&element`.
    pub(super) fn address_of(&mut self, element: Id) -> Id {
        let (list, index) = (self.terms.arg(element, 0), self.terms.arg(element, 1));
        if matches!(self.terms.op(list), Op::Data(_)) && self.terms.op(index) != Op::List && self.exact.is_none() {
            return self.terms.shifted(list, index);
        }
        self.opaque()
    }

    /// `list.begin() + distance` and `list.end() - distance` pass over that many elements, which must be there.
    pub(super) fn advance(&mut self, iterator: Id, op: BinaryOp, distance: Id) {
        let terms = &mut *self.terms;
        let (list, furthest) = match (terms.iterated(iterator), op) {
            _ if self.exact.is_some() => return,
            (Some((list, true)), BinaryOp::Add) => (list, terms.offset(distance, -1)),
            (Some((list, false)), BinaryOp::Sub) => {
                let len = terms.len(list);
                (list, terms.sub(len, distance))
            }
            _ => return,
        };
        let (moves, entry) = (terms.at_least(distance, 1), self.state.clone());
        self.assume(moves);
        self.emit_use(Use::Element { list, index: furthest });
        if self.terms.as_bool(moves) != Some(true) {
            self.state = entry;
        }
    }

    /// `*list.begin()` and `*std::min_element(list.begin(), ...)` need an element.
    pub(super) fn read_iterator(&mut self, iterator: Id) {
        let searches = matches!(self.terms.op(iterator), Op::Call("min_element" | "max_element"));
        let first = self.terms.args(iterator).first().copied().filter(|_| searches).unwrap_or(iterator);
        if let Some((list, true)) = self.terms.iterated(first) {
            let index = self.terms.int(0);
            self.emit_use(Use::Element { list, index });
        }
    }

    /// Eigen runs `a * b` over the sizes of `a`, and compares them with those of `b` only in debug builds.
    pub(super) fn pair_elements(&mut self, a: Id, b: Id) {
        if let Some(pointer) = self.whole_tensor(b)
            && let Some(first) = self.whole_tensor(a)
        {
            let count = self.terms.numel(first);
            self.emit_use(Use::Span { pointer, count });
        }
    }

    /// A tensor that has one element for each element of the expression `value`.
    fn whole_tensor(&mut self, value: Id) -> Option<Id> {
        let (terms, elementwise) = (&*self.terms, &self.dialect.names.elementwise);
        let keeps_sizes = |id: Id| match terms.op(id) {
            Op::Call(name) => ["operator", "arithmetic"].contains(&name) || elementwise.has(name),
            op => matches!(op, Op::Sum(_) | Op::Mul | Op::Div | Op::Real | Op::AtMostZero),
        };
        let is_whole = |id: &Id| matches!(terms.op(*id), Op::Data(_) | Op::Grid(..)) && terms.args(*id).len() == 1;
        let view = terms.reachable(value, keeps_sizes).into_iter().find(is_whole)?;
        Some(self.terms.node(Op::Untyped, &[self.terms.owner(view)]))
    }
}
