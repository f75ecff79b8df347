//! Constructors that keep terms in a normal form.

use smallvec::{SmallVec, smallvec};

use super::kind::Kind;
use super::term::{Id, Op, Terms};

/// Joined paths share their parts, so a formula written out can double with each branch.
pub const MAX_FORMULA_SIZE: u16 = 250;

/// A constant plus multiples of atoms, sorted by atom.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    pub parts: SmallVec<[(Id, i64); 3]>,
    pub constant: i64,
}

impl Linear {
    /// `self * a + other * b`, or `None` on overflow.
    pub fn combine(&self, a: i64, other: &Linear, b: i64) -> Option<Linear> {
        let mut parts: SmallVec<[(Id, i64); 3]> = SmallVec::new();
        for (source, factor) in [(self, a), (other, b)] {
            for (atom, coefficient) in &source.parts {
                let scaled = coefficient.checked_mul(factor)?;
                match parts.binary_search_by_key(atom, |part| part.0) {
                    Ok(at) => parts[at].1 = parts[at].1.checked_add(scaled)?,
                    Err(at) => parts.insert(at, (*atom, scaled)),
                }
            }
        }
        parts.retain(|part| part.1 != 0);
        let constant = self.constant.checked_mul(a)?.checked_add(other.constant.checked_mul(b)?)?;
        let in_range = parts.iter().map(|part| part.1).chain([constant]).all(|value| value.unsigned_abs() < 1 << 62);
        in_range.then_some(Linear { parts, constant })
    }

    pub fn coefficient(&self, atom: Id) -> i64 {
        self.parts.iter().find(|part| part.0 == atom).map_or(0, |part| part.1)
    }

    /// The strongest form of `self <= 0` over the integers.
    pub fn tightened(mut self) -> Linear {
        fn gcd(a: i64, b: i64) -> i64 {
            if b == 0 { a.abs() } else { gcd(b, a % b) }
        }
        let divisor = self.parts.iter().fold(0, |divisor, part| gcd(divisor, part.1));
        if divisor > 1 {
            self.parts.iter_mut().for_each(|part| part.1 /= divisor);
            self.constant = -(-self.constant).div_euclid(divisor);
        }
        self
    }
}

/// Whether two names are one enumerator, if both belong to one enumeration.
fn same_enumerator(a: &str, b: &str) -> Option<bool> {
    let (mut a, mut b) = (a.rsplit("::"), b.rsplit("::"));
    let (names, scopes) = ((a.next()?, b.next()?), (a.next()?, b.next()?));
    // A static constant, written `kName`, may equal another.
    (scopes.0 == scopes.1 && [names.0, names.1, scopes.0].iter().all(|name| name.starts_with(char::is_uppercase)))
        .then_some(names.0 == names.1)
}

impl Terms<'_> {
    pub fn int(&mut self, value: i64) -> Id {
        self.leaf(Op::Int(value))
    }

    pub fn boolean(&mut self, value: bool) -> Id {
        self.leaf(Op::Bool(value))
    }

    pub fn linear(&self, id: Id) -> Linear {
        match self.op(id) {
            Op::Int(constant) => Linear { parts: smallvec![], constant },
            Op::Bool(value) => Linear { parts: smallvec![], constant: value.into() },
            Op::Sum(constant) => Linear {
                parts: self.args(id).chunks(2).map(|pair| (pair[0], self.as_int(pair[1]).unwrap_or(0))).collect(),
                constant,
            },
            _ => Linear { parts: smallvec![(id, 1)], constant: 0 },
        }
    }

    pub fn sum(&mut self, linear: &Linear) -> Id {
        match (&linear.parts[..], linear.constant) {
            ([], constant) => self.int(constant),
            ([(atom, 1)], 0) => *atom,
            (parts, constant) => {
                let args: Vec<Id> =
                    parts.iter().flat_map(|(atom, coefficient)| [*atom, self.int(*coefficient)]).collect();
                self.node(Op::Sum(constant), &args)
            }
        }
    }

    /// `a + factor * b`.
    pub fn add_scaled(&mut self, a: Id, factor: i64, b: Id) -> Id {
        match self.linear(a).combine(1, &self.linear(b), factor) {
            Some(sum) => self.sum(&sum),
            None => {
                let factor = self.int(factor);
                self.node(Op::Call("overflow"), &[a, factor, b])
            }
        }
    }

    pub fn add(&mut self, a: Id, b: Id) -> Id {
        self.add_scaled(a, 1, b)
    }

    pub fn sub(&mut self, a: Id, b: Id) -> Id {
        self.add_scaled(a, -1, b)
    }

    pub fn offset(&mut self, a: Id, by: i64) -> Id {
        let by = self.int(by);
        self.add(a, by)
    }

    pub fn mul(&mut self, a: Id, b: Id) -> Id {
        let zero = self.int(0);
        match (self.as_int(a), self.as_int(b)) {
            (Some(factor), _) => self.add_scaled(zero, factor, b),
            (_, Some(factor)) => self.add_scaled(zero, factor, a),
            _ => self.node(Op::Mul, &[a.min(b), a.max(b)]),
        }
    }

    /// `op` is `Div` or `Mod`.
    pub fn divide(&mut self, op: Op<'static>, a: Id, b: Id) -> Id {
        match (self.as_int(a), self.as_int(b)) {
            (Some(a @ 0..), Some(b @ 1..)) => self.int(if op == Op::Div { a / b } else { a % b }),
            (_, Some(1)) if op == Op::Div => a,
            _ => self.node(op, &[a, b]),
        }
    }

    pub fn le(&mut self, a: Id, b: Id) -> Id {
        let difference = self.sub(a, b);
        let linear = self.linear(difference).tightened();
        if linear.parts.is_empty() {
            return self.boolean(linear.constant <= 0);
        }
        let sum = self.sum(&linear);
        self.node(Op::AtMostZero, &[sum])
    }

    pub fn lt(&mut self, a: Id, b: Id) -> Id {
        let next = self.offset(a, 1);
        self.le(next, b)
    }

    pub fn at_least(&mut self, a: Id, bound: i64) -> Id {
        let bound = self.int(bound);
        self.le(bound, a)
    }

    pub fn equals_int(&mut self, a: Id, value: i64) -> Id {
        let value = self.int(value);
        self.eq_as_wholes(a, value)
    }

    pub fn nonzero(&mut self, a: Id) -> Id {
        let zero = self.equals_int(a, 0);
        self.not(zero)
    }

    /// Equality that does not look at the items of a list.
    pub(super) fn eq_as_wholes(&mut self, a: Id, b: Id) -> Id {
        let is_list = |id| matches!(self.kind(id), Kind::Integers | Kind::List);
        match (self.op(a), self.op(b)) {
            _ if a == b => self.boolean(true),
            (Op::Text(_), Op::Text(_)) => self.boolean(false),
            (Op::Const(one), Op::Const(other)) if let Some(same) = same_enumerator(one, other) => self.boolean(same),
            (Op::Ite, Op::Const(_)) => self.map_choice(a, |terms, arm| terms.eq_as_wholes(arm, b)),
            (Op::Null, _) | (_, Op::Null) => {
                let present = self.present(if self.op(a) == Op::Null { b } else { a });
                self.not(present)
            }
            (Op::Bool(_), _) => self.eq_truth(b, a),
            _ if self.is_formula(b) => self.eq_truth(a, b),
            _ if self.is_formula(a) => self.eq_truth(b, a),
            _ if is_list(a) || is_list(b) => self.node(Op::Same, &[a.min(b), a.max(b)]),
            _ => {
                let (forward, backward) = (self.sub(a, b), self.sub(b, a));
                match self.linear(forward).parts.first() {
                    None => self.boolean(self.as_int(forward) == Some(0)),
                    Some((_, sign)) => self.node(Op::IsZero, &[if *sign > 0 { forward } else { backward }]),
                }
            }
        }
    }

    fn eq_truth(&mut self, a: Id, formula: Id) -> Id {
        let a = self.truth(a);
        let not_a = self.not(a);
        self.ite(formula, a, not_a)
    }

    /// The formula for C++'s `if (id)`.
    pub fn truth(&mut self, id: Id) -> Id {
        match self.op(id) {
            _ if self.is_formula(id) => id,
            Op::Ite => self.map_choice(id, Self::truth),
            _ if !self.is_optional(id) && matches!(self.kind(id), Kind::Integer | Kind::Unsigned) => self.nonzero(id),
            _ => self.present(id),
        }
    }

    pub fn present(&mut self, id: Id) -> Id {
        use Op::*;
        match self.op(id) {
            Null => self.boolean(false),
            Ite => self.map_choice(id, Self::present),
            Int(_) | Text(_) | List | Tensor(_) | Shape | Data(_) | Sum(_) | Rank | Dim | Len | Numel | Closure(_) => {
                self.boolean(true)
            }
            _ if self.is_formula(id) => self.boolean(true),
            _ => self.node(Present, &[id]),
        }
    }

    /// Negation is pushed inwards, so only atoms and equalities are ever negated.
    pub fn not(&mut self, id: Id) -> Id {
        match self.op(id) {
            Op::Bool(value) => self.boolean(!value),
            Op::Not => self.arg(id, 0),
            Op::AtMostZero => self.at_least(self.arg(id, 0), 1),
            op @ (Op::And | Op::Or) => {
                let negated: Vec<Id> = self.args(id).iter().map(|arg| self.not(*arg)).collect();
                self.connect(op == Op::Or, &negated)
            }
            _ => self.node(Op::Not, &[id]),
        }
    }

    pub fn and(&mut self, parts: &[Id]) -> Id {
        self.connect(true, parts)
    }

    pub fn or(&mut self, parts: &[Id]) -> Id {
        self.connect(false, parts)
    }

    pub fn implies(&mut self, premises: &[Id], conclusion: Id) -> Id {
        let mut parts: Vec<Id> = premises.iter().map(|premise| self.not(*premise)).collect();
        parts.push(conclusion);
        self.or(&parts)
    }

    fn connect(&mut self, conjunction: bool, parts: &[Id]) -> Id {
        let op = if conjunction { Op::And } else { Op::Or };
        let mut flat = Vec::new();
        for part in parts {
            match self.op(*part) {
                Op::Bool(value) if value == conjunction => {}
                Op::Bool(_) => return *part,
                inner if inner == op => flat.extend(self.args(*part).iter()),
                _ => flat.push(*part),
            }
        }
        let mut seen = rustc_hash::FxHashSet::default();
        flat.retain(|part| seen.insert(*part));
        match flat[..] {
            [] => self.boolean(conjunction),
            [only] => only,
            _ => {
                let whole = self.node(op, &flat);
                // A list of facts may be long, but nothing that has to be split.
                let is_too_large = if conjunction {
                    flat.iter().any(|part| self.size(*part) > MAX_FORMULA_SIZE)
                } else {
                    self.size(whole) > MAX_FORMULA_SIZE
                };
                if is_too_large { self.sealed(whole) } else { whole }
            }
        }
    }

    /// A formula as one unknown, which still shows what it is about.
    fn sealed(&mut self, formula: Id) -> Id {
        let call = self.node(Op::Call("complex"), &[formula]);
        self.node(Op::Present, &[call])
    }

    pub fn conjuncts(&self, id: Id) -> Vec<Id> {
        match self.op(id) {
            Op::And => self.args(id).to_vec(),
            Op::Bool(true) => vec![],
            _ => vec![id],
        }
    }

    pub fn ite(&mut self, test: Id, then: Id, otherwise: Id) -> Id {
        match self.as_bool(test) {
            _ if then == otherwise => then,
            Some(value) => {
                if value {
                    then
                } else {
                    otherwise
                }
            }
            None if self.is_formula(then) && self.is_formula(otherwise) => {
                let untrue = self.not(test);
                match (self.as_bool(then), self.as_bool(otherwise)) {
                    (Some(true), _) => self.or(&[test, otherwise]),
                    (_, Some(true)) => self.or(&[untrue, then]),
                    _ => {
                        let arms = [self.and(&[test, then]), self.and(&[untrue, otherwise])];
                        self.or(&arms)
                    }
                }
            }
            None => self.node(Op::Ite, &[test, then, otherwise]),
        }
    }

    /// Applies `apply` to both arms of a choice.
    pub fn map_choice(&mut self, choice: Id, apply: impl Fn(&mut Self, Id) -> Id) -> Id {
        let (then, otherwise) = (apply(self, self.arg(choice, 1)), apply(self, self.arg(choice, 2)));
        self.ite(self.arg(choice, 0), then, otherwise)
    }
}
