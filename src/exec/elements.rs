//! Reading the elements of lists and tensors, one at a time or over a whole range.

use super::evaluator::Evaluator;
use super::event::{Event, Use};
use super::state::Place;
use crate::logic::{Id, Kind, Op};

impl<'p> Evaluator<'_, 'p> {
    /// Reads `list[indices...]`, which must be in bounds.
    pub(super) fn index(&mut self, list: Id, indices: &[Id]) -> Id {
        let list = self.chosen_arm(list);
        let Op::Grid(kind, rank) = self.terms.op(list) else {
            let [index] = *indices else { return self.opaque() };
            self.need_element(self.symbols.per_axis.get(&list).copied().unwrap_or(list), index);
            return self.moved_element(list, index).unwrap_or_else(|| self.terms.element(list, index));
        };
        let mut path = self.terms.args(list).to_vec();
        for index in indices {
            let axis = self.terms.int(path.len() as i64 - 1);
            self.need_position(list, axis, *index);
            path.push(*index);
        }
        if path.len() <= usize::from(rank) {
            return self.terms.node(Op::Grid(kind, rank), &path);
        }
        let (data, position) = (self.terms.node(Op::Data(kind), &path[..1]), self.terms.node(Op::List, &path[1..]));
        self.terms.element(data, position)
    }

    /// `index` must be a position on one axis of `view`.
    pub(super) fn need_position(&mut self, view: Id, axis: Id, index: Id) {
        if matches!(self.terms.op(view), Op::Grid(..)) && self.terms.as_int(axis).is_some() {
            let extent = self.terms.dim(self.terms.arg(view, 0), axis);
            let axis_as_list = self.terms.node(Op::Sized(0), &[extent]);
            self.need_element(axis_as_list, index);
        }
    }

    /// What a pointer such as `t.defined() ? t.data_ptr() : nullptr` is here, where its test may have been repeated.
    fn chosen_arm(&mut self, list: Id) -> Id {
        let (Op::Ite, &[test, then, otherwise]) = (self.terms.op(list), &self.terms.args(list)[..]) else {
            return list;
        };
        let arms = [(test, then), (self.terms.not(test), otherwise)];
        let holds = |test: Id| self.terms.conjuncts(test).iter().all(|part| self.state.facts.contains(part));
        arms.into_iter().find(|(test, _)| holds(*test)).map_or(list, |(_, arm)| self.chosen_arm(arm))
    }

    /// A test such as a thread's `i < count` makes an unknown index a counter over that range.
    pub(super) fn tested_limit(&mut self, index: Id) -> Option<Id> {
        let terms = &mut *self.terms;
        if terms.is_understood(index) || !self.frames.last()?.callable.function.on_device {
            return None;
        }
        let bounds: Vec<Id> = self
            .state
            .facts
            .iter()
            .filter(|fact| terms.op(**fact) == Op::AtMostZero)
            .map(|fact| terms.arg(*fact, 0))
            .collect();
        let limits: Vec<Id> = bounds.into_iter().map(|bound| terms.sub(index, bound)).collect();
        let mut known =
            limits.into_iter().filter(|limit| terms.is_understood(*limit) && terms.as_int(*limit).is_none());
        known
            .next()
            .filter(|limit| known.next().is_none() && terms.operands(*limit).iter().all(|part| terms.is_extent(*part)))
    }

    /// Notes that `pointer` moves by `distance`, if it may point into a tensor.
    pub(super) fn note_stepped(&mut self, pointer: Id, distance: Id) {
        let terms = &*self.terms;
        if matches!(terms.op(pointer), Op::Data(_) | Op::Ite) {
            let pointers = terms.arms(pointer).into_iter().filter(|arm| matches!(terms.op(*arm), Op::Data(_)));
            let forms = |tensor: Id| terms.arms(tensor).into_iter().chain([tensor, self.reshaped_from(tensor)]);
            let tensors: Vec<Id> = pointers.flat_map(|pointer| forms(terms.owner(pointer))).collect();
            let noted =
                if terms.as_int(distance) == Some(0) { &mut self.trace.peeked } else { &mut self.trace.stepped };
            noted.extend(tensors);
        }
    }

    pub(super) fn note_element_type(&mut self, tensor: Id, ty: &str) {
        match self.dialect.type_of(ty.trim_end_matches(['*', ' '])).kind {
            Kind::Unsigned => _ = self.symbols.unsigned.insert(tensor, ty.contains("int8").then_some(u8::MAX.into())),
            _ => _ = self.symbols.unsigned.remove(&tensor),
        }
    }

    /// An index that is read from a tensor of bytes fits a table of 256, whatever the user puts there.
    fn assume_element_ranges(&mut self, index: Id) {
        if self.symbols.unsigned.is_empty() || self.exact.is_some() {
            return;
        }
        for part in self.terms.operands(index) {
            let tensor = (self.terms.op(part) == Op::Element).then(|| self.terms.arg(part, 0));
            let tensor =
                tensor.filter(|it| self.terms.op(*it) == Op::Data(Kind::Integer)).map(|it| self.terms.owner(it));
            let Some(&greatest) = tensor.and_then(|tensor| self.symbols.unsigned.get(&tensor)) else { continue };
            let greatest = greatest.map_or(part, |greatest| self.terms.int(greatest));
            let range = [self.terms.at_least(part, 0), self.terms.le(part, greatest)];
            range.into_iter().for_each(|fact| self.assume(fact));
        }
    }

    pub(super) fn need_element(&mut self, list: Id, index: Id) {
        self.assume_element_ranges(index);
        self.note_stepped(list, index);
        match self.tested_limit(index).filter(|_| matches!(self.terms.op(list), Op::Data(_))) {
            Some(last) => self.need_range(list, last),
            None => self.emit_use(Use::Element { list, index }),
        }
    }

    /// Every element of `list` up to `last` is read.
    pub(super) fn need_range(&mut self, list: Id, last: Id) {
        let (counter, first) = (self.counter("thread"), self.terms.int(0));
        self.symbols.bounds.insert(counter, (first, last));
        self.each(Some(counter), |evaluator| {
            let range = [evaluator.terms.le(first, counter), evaluator.terms.le(counter, last)];
            range.into_iter().for_each(|fact| evaluator.assume(fact));
            let known = evaluator.state.facts.len();
            evaluator.emit_use(Use::Element { list, index: counter });
            known
        });
    }

    /// The list that begins at `other` is gone through beside the one from `first` to `last`.
    pub(super) fn need_as_many(&mut self, first: Id, last: Id, other: Id) {
        if let [Some((list, true)), Some((same, false)), Some((other, true))] =
            [first, last, other].map(|it| self.terms.iterated(it))
            && list == same
            && self.exact.is_none()
        {
            let count = self.terms.len(list);
            let last = self.terms.offset(count, -1);
            self.need_range(other, last);
        }
    }

    /// A number that takes each value below `count` in some thread.
    pub(super) fn thread_position(&mut self, count: Id) -> Id {
        let position = self.fresh("position", Kind::Integer);
        self.bound(position, count);
        position
    }

    pub(super) fn bound(&mut self, position: Id, count: Id) {
        let range = (self.terms.int(0), self.terms.offset(count, -1));
        self.symbols.bounds.insert(position, range);
    }

    pub(super) fn counter(&mut self, name: &'p str) -> Id {
        let number = self.next_number(name);
        self.terms.leaf(Op::Counter(name, number))
    }

    /// Runs one iteration aside. It returns how many facts were its premises; what it learnt
    /// beyond them holds afterwards for every value of the counter.
    pub(super) fn each(&mut self, counter: Option<Id>, iteration: impl FnOnce(&mut Self) -> usize) {
        let first_symbol = if self.exact.is_some() { self.opaque() } else { self.terms.boolean(true) };
        self.each_since(first_symbol, counter, iteration);
    }

    /// The symbols that were made after `first_symbol` stand for other values in each iteration.
    pub(super) fn each_since(
        &mut self,
        first_symbol: Id,
        counter: Option<Id>,
        iteration: impl FnOnce(&mut Self) -> usize,
    ) {
        let entry = self.state.clone();
        let tried_before = self.exact.as_ref().map(|exact| exact.tried);
        let known = iteration(self);
        tried_before.into_iter().for_each(|tried_before| self.emit(Event::Iterated { tried_before }));
        let finished = std::mem::replace(&mut self.state, entry);
        if self.exact.is_some() {
            let own = finished.facts.get(self.state.facts.len()..).filter(|_| finished.live).unwrap_or_default();
            let (premises, learnt) = own.split_at(known.saturating_sub(self.state.facts.len()).min(own.len()));
            let varies = |part: &Id| {
                part.number() > first_symbol.number() && matches!(self.terms.op(*part), Op::Fresh(..) | Op::Total(_))
            };
            let is_steady = |fact: &Id| !self.terms.subterms(*fact).iter().any(varies);
            let learnt: Vec<Id> = learnt.iter().copied().filter(is_steady).collect();
            if let Some(counter) = counter.filter(|_| premises.iter().all(is_steady)) {
                self.generalise_exactly(counter, premises, &learnt);
            }
            return;
        }
        // A callee, or a call within a guard, may change a list although the loop's body does not show it.
        let is_changed = |(place, old): &(&Place<'p>, &Id)| {
            matches!(self.terms.op(**old), Op::List | Op::Sized(_) | Op::Shape | Op::Ite)
                && matches!(self.terms.kind(**old), Kind::List | Kind::Integers)
                && finished.values.get(place).is_some_and(|new| new != *old)
        };
        let changed: Vec<Place> = self.state.values.iter().filter(is_changed).map(|(place, _)| *place).collect();
        self.forget_places(changed);
        for fact in finished.facts.iter().skip(known).filter(|_| finished.live) {
            // A check that does not depend on the iteration is given credit, although the loop may not run.
            let kept = counter.map_or(*fact, |counter| self.for_all(counter, *fact));
            self.assume(kept);
        }
    }

    /// What every iteration has `learnt` holds after the loop only for the values that the counter really took.
    fn generalise_exactly(&mut self, counter: Id, premises: &[Id], learnt: &[Id]) {
        let Some(&(first, last)) = self.symbols.bounds.get(&counter) else { return };
        for fact in learnt {
            let in_range = self.terms.implies(premises, *fact);
            let ends = [first, last].map(|end| self.terms.substitute(in_range, counter, end));
            let all = self.terms.contains(*fact, counter).then(|| self.for_all(counter, in_range));
            ends.into_iter().chain(all).for_each(|kept| self.assume(kept));
        }
    }

    pub(super) fn for_all(&mut self, counter: Id, fact: Id) -> Id {
        if self.terms.contains(fact, counter) { self.terms.node(Op::Forall, &[counter, fact]) } else { fact }
    }
}
