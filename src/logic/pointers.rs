//! Where a pointer points, after choices and arithmetic.

use super::term::{Id, Op, Terms};

/// Each choice on the way to a pointer may double the places that it points to.
const MAX_CHOICES: usize = 6;

/// A place in a tensor's memory.
pub struct Address {
    /// The pointer has this value where all of these hold.
    pub premises: Vec<Id>,
    /// A pointer to the tensor's first element.
    pub memory: Id,
    pub offset: Id,
}

impl Terms<'_> {
    /// The values that `value` may be, each with the tests that choose it.
    pub fn choices(&mut self, value: Id) -> Vec<(Vec<Id>, Id)> {
        let (Op::Ite, &[test, then, otherwise]) = (self.op(value), &self.args(value)[..]) else {
            return vec![(vec![], value)];
        };
        let mut all = vec![];
        for (test, arm) in [(test, then), (self.not(test), otherwise)] {
            all.extend(self.choices(arm).into_iter().map(|(tests, value)| ([tests, vec![test]].concat(), value)));
        }
        all
    }

    /// The places in tensors that `pointer` may point to.
    pub fn addresses(&mut self, pointer: Id) -> Vec<Address> {
        let parts = self.reachable(pointer, |id| matches!(self.op(id), Op::Ite | Op::Sum(_) | Op::Call("operator")));
        let count = |is_wanted: fn(Op) -> bool| parts.iter().filter(|part| is_wanted(self.op(**part))).count();
        if count(|op| matches!(op, Op::Data(_) | Op::Untyped)) == 0 || count(|op| op == Op::Ite) > MAX_CHOICES {
            return vec![];
        }
        let args = self.args(pointer);
        match self.op(pointer) {
            Op::Data(_) | Op::Untyped => vec![Address { premises: vec![], memory: pointer, offset: self.int(0) }],
            Op::Ite => {
                let mut all = vec![];
                for (tests, arm) in self.choices(pointer) {
                    let mut own = self.addresses(arm);
                    own.iter_mut().for_each(|address| address.premises.extend(&tests));
                    all.append(&mut own);
                }
                all
            }
            // The first sum of a typed pointer and a number is not linear. Its operator is `+`, whose number is 0.
            Op::Call("operator") if self.as_int(args[0]) == Some(0) => self.moved(args[1], args[2]),
            Op::Sum(_) => {
                let bases = self.linear(pointer).parts.into_iter().filter(|(_, coefficient)| *coefficient == 1);
                let from = |(base, _)| {
                    let rest = self.sub(pointer, base);
                    self.moved(base, rest)
                };
                bases.map(from).find(|addresses| !addresses.is_empty()).unwrap_or_default()
            }
            _ => vec![],
        }
    }

    /// The list behind an iterator at one of its ends, and whether that is its start.
    pub fn iterated(&self, iterator: Id) -> Option<(Id, bool)> {
        let Op::Call(end @ ("begin" | "cbegin" | "end" | "cend")) = self.op(iterator) else { return None };
        Some((*self.args(iterator).first()?, end.ends_with("begin")))
    }

    /// `pointer + distance`.
    pub fn shifted(&mut self, pointer: Id, distance: Id) -> Id {
        let plus = self.int(0);
        self.node(Op::Call("operator"), &[plus, pointer, distance])
    }

    /// The places that `pointer + distance` may point to.
    pub fn moved(&mut self, pointer: Id, distance: Id) -> Vec<Address> {
        let mut addresses = self.addresses(pointer);
        addresses.iter_mut().for_each(|address| address.offset = self.add(address.offset, distance));
        addresses
    }
}
