//! What is known at one point of a walk, and how two paths join.

use rustc_hash::FxHashMap;

use crate::library::dialect::Kind;
use crate::logic::algebra::MAX_FORMULA_SIZE;
use crate::logic::{Id, Op, Terms};

/// Deeper values are forgotten, which bounds the work on any one term.
const MAX_VALUE_DEPTH: u16 = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place<'p> {
    /// A variable of the frame with this number.
    Variable(u32, &'p str),
    Field(Id, &'p str),
    /// What the function being left returns.
    Result,
}

#[derive(Clone)]
pub struct State<'p> {
    pub values: FxHashMap<Place<'p>, Id>,
    /// In the order learnt, so that two paths share a prefix.
    pub facts: Vec<Id>,
    /// Whether any path gets here.
    pub live: bool,
    /// The variables that only some of those paths have bound, as Python allows.
    pub maybe_unbound: Vec<Place<'p>>,
}

impl<'p> State<'p> {
    pub fn new() -> Self {
        Self { values: FxHashMap::default(), facts: vec![], live: true, maybe_unbound: vec![] }
    }

    pub fn assume(&mut self, terms: &Terms, formula: Id) {
        self.live &= terms.as_bool(formula) != Some(false);
        for fact in terms.conjuncts(formula) {
            if !self.facts.contains(&fact) {
                self.facts.push(fact);
            }
        }
    }

    pub fn store(&mut self, terms: &mut Terms<'p>, place: Place<'p>, value: Id) {
        let value = if (terms.depth(value) > MAX_VALUE_DEPTH || terms.size(value) > MAX_FORMULA_SIZE)
            && !terms.is_formula(value)
        {
            // Keeping the inputs as arguments lets a later check of the value count for them.
            let inputs = terms.inputs(value);
            let identity = terms.leaf(Op::Fresh("", value.number(), Kind::Other));
            terms.node(Op::Call("deep"), &[&[identity], &inputs[..]].concat())
        } else {
            value
        };
        self.values.insert(place, value);
        self.maybe_unbound.retain(|other| *other != place);
    }

    /// Joins two paths. `test`, if known, is what holds on `self` and not on `other`.
    pub fn join(mut self, other: Self, test: Option<Id>, terms: &mut Terms<'p>) -> Self {
        if !self.live || !other.live {
            return if self.live { self } else { other };
        }
        let shared = self.facts.iter().zip(&other.facts).take_while(|(a, b)| a == b).count();
        let (own, theirs) = (self.facts.split_off(shared), &other.facts[shared..]);
        let test = test.or_else(|| {
            distinguishing(terms, &own, theirs)
                .or_else(|| distinguishing(terms, theirs, &own).map(|test| terms.not(test)))
        });
        let test = match test {
            Some(test) => {
                for (side, facts, opposite) in [(test, &own[..], theirs), (terms.not(test), theirs, &own[..])] {
                    let given = terms.conjuncts(side);
                    for fact in facts.iter().filter(|fact| !given.contains(fact)) {
                        let kept = if opposite.contains(fact) { *fact } else { terms.implies(&[side], *fact) };
                        self.assume(terms, kept);
                    }
                }
                test
            }
            None => {
                let sides = [terms.and(&own), terms.and(theirs)];
                let either = terms.or(&sides);
                own.iter().filter(|fact| theirs.contains(fact)).for_each(|fact| self.assume(terms, *fact));
                self.assume(terms, either);
                sides[0]
            }
        };
        let mut differing = self.differences_in(&other);
        let mut unbound: Vec<Place> =
            differing.iter().map(|(place, _)| *place).filter(|place| !self.values.contains_key(place)).collect();
        if self.values.len() + unbound.len() > other.values.len() {
            unbound
                .extend(other.differences_in(&self).iter().map(|it| it.0).filter(|it| !other.values.contains_key(it)));
        }
        unbound.retain(|place| matches!(place, Place::Variable(..)));
        unbound.extend(other.maybe_unbound.into_iter().chain(self.maybe_unbound.drain(..)));
        unbound.sort_unstable();
        unbound.dedup();
        differing.sort();
        for (place, their_value) in differing {
            let value = self.values.get(&place).map_or(their_value, |own| terms.ite(test, *own, their_value));
            self.store(terms, place, value);
        }
        Self { maybe_unbound: unbound, ..self }
    }

    /// The values of `other` that this state lacks, or holds otherwise.
    fn differences_in(&self, other: &Self) -> Vec<(Place<'p>, Id)> {
        // Both are copies of one table, so most places come in the same order and need no lookup.
        let mut own = self.values.iter().peekable();
        let differs = |(place, value): &(&Place<'p>, &Id)| match own.next_if(|(next, _)| next == place) {
            Some((_, known)) => known != *value,
            None => {
                let known = self.values.get(place);
                own.next_if(|_| known.is_some());
                known != Some(value)
            }
        };
        other.values.iter().filter(differs).map(|(place, value)| (*place, *value)).collect()
    }
}

/// The branch condition that opens `own`, if its negation opens `theirs`.
fn distinguishing(terms: &mut Terms, own: &[Id], theirs: &[Id]) -> Option<Id> {
    let first = *own.first()?;
    let negated = terms.not(first);
    theirs.starts_with(&terms.conjuncts(negated)).then_some(first)
}
