//! Which of the user's sizes make an index grow.
//!
//! The prover cannot compare `row * width + column` with a number of elements. But the index grows without limit with
//! `width`, and with the end of each loop, so each of these must be limited by the size of what is indexed.

use rustc_hash::FxHashMap;

use crate::logic::algebra::Linear;
use crate::logic::{Id, Op, Terms};

/// How many terms one index may lead to.
const MAX_STEPS: usize = 200;

/// A size that an index grows with, where all of `premises` hold.
#[derive(Clone)]
pub struct Factor {
    pub size: Id,
    pub premises: Vec<Id>,
}

struct Growth<'a, 'p> {
    terms: &'a mut Terms<'p>,
    facts: &'a [Id],
    bounds: &'a FxHashMap<Id, (Id, Id)>,
    steps: usize,
}

/// Where it cannot be told whether the index grows with a size, that size is left out.
pub fn factors(terms: &mut Terms, facts: &[Id], bounds: &FxHashMap<Id, (Id, Id)>, index: Id) -> Vec<Factor> {
    let mut growth = Growth { terms, facts, bounds, steps: 0 };
    let mut found = growth.of(index);
    found.sort_by_key(|factor| (factor.size, factor.premises.len()));
    found.dedup_by_key(|factor| factor.size);
    if growth.steps > MAX_STEPS { vec![] } else { found }
}

fn has(factors: &[Factor], wanted: &Factor) -> bool {
    factors.iter().any(|factor| factor.size == wanted.size)
}

/// The least of several values grows only with what makes them all grow.
fn common(each: Vec<Vec<Factor>>) -> Vec<Factor> {
    let shared = |one: Vec<Factor>, other: Vec<Factor>| one.into_iter().filter(|it| has(&other, it)).collect();
    each.into_iter().reduce(shared).unwrap_or_default()
}

impl Growth<'_, '_> {
    /// Whether `value` follows from the call's sizes and arguments alone.
    fn is_fixed(&self, value: Id) -> bool {
        let terms = &*self.terms;
        let is_read = |part: Id| terms.op(part) == Op::Element && matches!(terms.op(terms.arg(part, 0)), Op::Data(_));
        let varies = |part: Id| terms.is_counter(part) || is_read(part) || matches!(terms.op(part), Op::Total(_));
        terms.is_understood(value) && !terms.subterms(value).into_iter().any(varies)
    }

    fn of(&mut self, value: Id) -> Vec<Factor> {
        self.steps += 1;
        let (sum, mut found) = (self.terms.linear(value), vec![]);
        if self.steps > MAX_STEPS {
            return found;
        }
        // A difference such as `length - window` may stay small while both grow.
        let is_difference = sum.parts.iter().any(|part| part.1 < 0);
        if is_difference && self.is_fixed(value) {
            let is_linear = sum.parts.iter().all(|part| self.terms.op(part.0) != Op::Mul);
            let grows = sum.parts.iter().any(|part| part.1 > 0);
            return Vec::from_iter((is_linear && grows).then(|| Factor { size: value, premises: vec![] }));
        }
        if sum.parts.iter().any(|part| part.1 < 0 && !self.is_fixed(part.0)) {
            return found;
        }
        for &(part, _) in sum.parts.iter().filter(|part| part.1 > 0) {
            match self.limits(part, &sum) {
                Some(limits) if !limits.is_empty() => {
                    found.extend(common(limits.into_iter().map(|limit| self.of(limit)).collect()))
                }
                Some(_) if !is_difference => found.extend(self.of_part(part)),
                _ => {}
            }
        }
        found
    }

    /// What the tests on the way allow `part` to reach, together with the other parts of `sum` that they name.
    /// `None` if a test pins it in another way.
    fn limits(&mut self, part: Id, sum: &Linear) -> Option<Vec<Id>> {
        let mut limits = vec![];
        if self.is_fixed(part) {
            return Some(limits);
        }
        for &fact in self.facts {
            let terms = &mut *self.terms;
            let names_it = |formula: &Id| terms.atoms(*formula).contains(&part);
            match terms.op(fact) {
                _ if !names_it(&fact) => {}
                Op::IsZero => return None,
                Op::Or if terms.args(fact).iter().all(names_it) => return None,
                Op::AtMostZero => {
                    let mut rest = terms.linear(terms.arg(fact, 0));
                    if rest.coefficient(part) > 0 {
                        rest.parts
                            .retain(|(atom, coefficient)| sum.coefficient(*atom).signum() != coefficient.signum());
                        let (rest, zero) = (terms.sum(&rest), terms.int(0));
                        limits.push(terms.sub(zero, rest));
                    }
                }
                _ => {}
            }
        }
        // A launch gives a position its range, and no fact says so.
        limits.extend(self.bounds.get(&part).filter(|_| !self.terms.is_counter(part)).map(|(_, last)| *last));
        Some(limits)
    }

    fn of_part(&mut self, part: Id) -> Vec<Factor> {
        let args = self.terms.args(part);
        let whole = || vec![Factor { size: part, premises: vec![] }];
        match self.terms.op(part) {
            Op::Mul => {
                let mut found = vec![];
                for (one, other) in [(args[0], args[1]), (args[1], args[0])] {
                    // A larger step often means fewer iterations.
                    if self.terms.is_user_value(one) && self.terms.is_counter(other) && self.of(other).is_empty() {
                        continue;
                    }
                    let counts = self.terms.is_understood(other).then(|| self.terms.at_least(other, 1));
                    found.extend(self.given(counts, one));
                }
                found
            }
            Op::Div if self.is_fixed(part) => whole(),
            Op::Div if self.terms.as_int(args[1]).is_some() => self.of(args[0]),
            Op::Div if self.is_fixed(args[1]) => {
                let (above, below) = (self.of(args[0]), self.of(args[1]));
                let cancels = below.iter().all(|factor| has(&above, factor)) && !below.is_empty();
                above.into_iter().filter(|factor| cancels && !has(&below, factor)).collect()
            }
            Op::Mod if !self.is_fixed(args[0]) => self.of(args[1]),
            Op::Ite if self.is_least(args[0], args[1], args[2]) => common(vec![self.of(args[1]), self.of(args[2])]),
            Op::Ite if self.terms.is_understood(args[0]) => {
                let otherwise = self.terms.not(args[0]);
                [self.given(Some(args[0]), args[1]), self.given(Some(otherwise), args[2])].concat()
            }
            Op::Ite => common(vec![self.of(args[1]), self.of(args[2])]),
            Op::Numel if self.is_fixed(part) => {
                // Where the axes are compared one by one, nothing is said of their product.
                let equalities = self.facts.iter().filter(|fact| self.terms.op(**fact) == Op::IsZero);
                let is_axis = |atom: &Id| self.terms.op(*atom) == Op::Dim && self.terms.arg(*atom, 0) == args[0];
                let axes: Vec<Id> =
                    equalities.flat_map(|fact| self.terms.atoms(*fact)).copied().filter(is_axis).collect();
                let has_elements = self.terms.at_least(part, 1);
                let each: Vec<Factor> =
                    axes.into_iter().flat_map(|axis| self.given(Some(has_elements), axis)).collect();
                if each.is_empty() { whole() } else { each }
            }
            Op::Dim | Op::Len | Op::Rank if self.is_fixed(part) => whole(),
            _ if self.terms.is_user_value(part) && self.is_fixed(part) => whole(),
            _ => vec![],
        }
    }

    fn given(&mut self, premise: Option<Id>, value: Id) -> Vec<Factor> {
        let mut found = self.of(value);
        found.iter_mut().for_each(|factor| factor.premises.extend(premise));
        found
    }

    /// Whether a choice takes the lesser of its two values.
    fn is_least(&mut self, test: Id, then: Id, otherwise: Id) -> bool {
        test == self.terms.lt(then, otherwise) || test == self.terms.le(then, otherwise)
    }
}
