//! Asks the solver whether facts imply a goal, with what is always true of tensors added.

use rustc_hash::{FxHashMap, FxHashSet};

use super::kind::Kind;
use super::solver::{Answer, solve};
use super::term::{Id, Op, Role, Terms};

/// How many links a fact may be from the goal.
const RELEVANCE_ROUNDS: usize = 5;
const MAX_ATOMS: usize = 160;
const MAX_AXIOM_RANK: i64 = 6;

#[derive(Default)]
pub struct Prover {
    topics: FxHashMap<Id, Vec<Id>>,
}

impl Prover {
    /// Looks for values that satisfy the facts and break the goal.
    pub fn refute(&mut self, terms: &mut Terms, facts: &[Id], goal: Id) -> Answer {
        match self.refute_by_nearest(terms, facts, goal, RELEVANCE_ROUNDS) {
            // The remaining facts cannot help, but they may show that the code is never reached.
            (Answer::Satisfied(_), left) if matches!(satisfy(terms, &left), Answer::Unsatisfiable) => {
                Answer::Unsatisfiable
            }
            (answer, _) => answer,
        }
    }

    /// As `proves`, but much quicker where it fails, since only the facts about the goal's own values count.
    pub fn proves_directly(&mut self, terms: &mut Terms, facts: &[Id], goal: Id) -> bool {
        matches!(self.refute_by_nearest(terms, facts, goal, 1).0, Answer::Unsatisfiable)
    }

    /// The answer from the facts that are at most `rounds` links from the goal, and the other facts.
    fn refute_by_nearest(&mut self, terms: &mut Terms, facts: &[Id], goal: Id, rounds: usize) -> (Answer, Vec<Id>) {
        let negated = terms.not(goal);
        if terms.as_bool(negated) == Some(false) || facts.contains(&goal) {
            return (Answer::Unsatisfiable, vec![]);
        }
        let mut formulas = vec![negated];
        let mut topics: FxHashSet<Id> = self.topics(terms, goal).iter().copied().collect();
        let (mut left, mut answer) = (facts.to_vec(), Answer::GaveUp);
        for round in 0..rounds {
            let related: Vec<Id> = left
                .extract_if(.., |fact| self.topics(terms, *fact).iter().any(|topic| topics.contains(topic)))
                .collect();
            if round > 0 && related.is_empty() {
                break;
            }
            related.iter().for_each(|fact| topics.extend(self.topics(terms, *fact)));
            formulas.extend(related);
            answer = satisfy(terms, &formulas);
            if !matches!(answer, Answer::Satisfied(_)) {
                break;
            }
        }
        (answer, left)
    }

    pub fn proves(&mut self, terms: &mut Terms, facts: &[Id], goal: Id) -> bool {
        matches!(self.refute(terms, facts, goal), Answer::Unsatisfiable)
    }

    /// What a formula is about. All sizes of one tensor are one topic.
    pub fn topics(&mut self, terms: &Terms, formula: Id) -> &[Id] {
        self.topics.entry(formula).or_insert_with(|| {
            let topic = |mut operand: Id| {
                while matches!(
                    terms.op(operand),
                    Op::Rank | Op::Dim | Op::Numel | Op::Len | Op::Element | Op::Shape | Op::Data(_)
                ) {
                    operand = terms.arg(operand, 0);
                }
                operand
            };
            terms.operands(formula).into_iter().map(topic).collect()
        })
    }
}

pub fn satisfy(terms: &mut Terms, formulas: &[Id]) -> Answer {
    let mut formulas = formulas.to_vec();
    if formulas.iter().any(|formula| terms.has_forall(*formula)) {
        instantiate_all(terms, &mut formulas);
    }
    let mut atoms: Vec<Id> = Vec::new();
    let (mut scanned, mut explained) = (0, 0);
    while scanned < formulas.len() {
        for atom in formulas[scanned..].iter().flat_map(|formula| terms.atoms(*formula)).copied() {
            if !atoms.contains(&atom) {
                atoms.push(atom);
            }
        }
        if atoms.len() > MAX_ATOMS {
            return Answer::GaveUp;
        }
        scanned = formulas.len();
        for index in explained..atoms.len() {
            axioms(terms, atoms[index], &mut formulas);
            for earlier in &atoms[..index] {
                pair_axioms(terms, *earlier, atoms[index], &mut formulas);
                pair_axioms(terms, atoms[index], *earlier, &mut formulas);
            }
        }
        explained = atoms.len();
    }
    for atom in atoms.iter().filter(|atom| terms.op(**atom) == Op::Numel).copied().collect::<Vec<_>>() {
        nonempty_axioms(terms, atom, &atoms, &mut formulas);
        table_axioms(terms, atom, &mut formulas);
        product_of_sizes_axioms(terms, atom, &atoms, &mut formulas);
    }
    solve(terms, &formulas)
}

/// Adds, for each `Forall`, that it implies its instance at every element that is spoken of.
fn instantiate_all(terms: &mut Terms, formulas: &mut Vec<Id>) {
    let mut done = FxHashSet::default();
    for _nesting in 0..2 {
        let all = terms.and(formulas);
        let parts = terms.reachable(all, |id| terms.op(id) != Op::Forall);
        let of_op =
            |ops: &[Op]| parts.iter().copied().filter(|part| ops.contains(&terms.op(*part))).collect::<Vec<_>>();
        let (quantified, elements) = (of_op(&[Op::Forall]), of_op(&[Op::Element, Op::Dim]));
        for forall in quantified {
            let (counter, body) = (terms.arg(forall, 0), terms.arg(forall, 1));
            for pattern in terms.subterms(body) {
                for element in &elements {
                    if let Some(value) =
                        match_index(terms, pattern, *element, counter).filter(|value| done.insert((forall, *value)))
                    {
                        let instance = terms.substitute(body, counter, value);
                        formulas.push(terms.implies(&[forall], instance));
                    }
                }
            }
        }
    }
}

/// The value of `counter` that makes `pattern` the given element.
fn match_index(terms: &mut Terms, pattern: Id, element: Id, counter: Id) -> Option<Id> {
    if terms.op(pattern) != terms.op(element) || terms.arg(pattern, 0) != terms.arg(element, 0) {
        return None;
    }
    let components = |index: Id| if terms.op(index) == Op::List { terms.args(index).to_vec() } else { vec![index] };
    let mut pairs = components(terms.arg(pattern, 1)).into_iter().zip(components(terms.arg(element, 1)));
    let (own, wanted) = pairs.find(|(own, _)| terms.linear(*own).coefficient(counter) == 1)?;
    let rest = terms.sub(own, counter);
    Some(terms.sub(wanted, rest))
}

fn axioms(terms: &mut Terms, atom: Id, out: &mut Vec<Id>) {
    let args = terms.args(atom);
    if terms.is_extent(atom) && !matches!(terms.op(atom), Op::Input(Role::Inferred, _))
        || terms.kind(atom) == Kind::Unsigned
    {
        out.push(terms.at_least(atom, 0));
    }
    match terms.op(atom) {
        Op::Ite => {
            let untrue = terms.not(args[0]);
            for (test, arm) in [(args[0], args[1]), (untrue, args[2])] {
                let difference = terms.sub(atom, arm);
                let equal = terms.equals_int(difference, 0);
                out.push(terms.implies(&[test], equal));
            }
        }
        Op::Mul => product_axioms(terms, atom, out),
        Op::Div | Op::Mod => quotient_axioms(terms, atom, out),
        Op::Same => {
            let lens = [terms.len(args[0]), terms.len(args[1])];
            let counts = [terms.numel(args[0]), terms.numel(args[1])];
            let equal = [terms.eq(lens[0], lens[1]), terms.eq(counts[0], counts[1])];
            let equal = terms.and(&equal);
            out.push(terms.implies(&[atom], equal));
        }
        _ => {}
    }
}

fn product_axioms(terms: &mut Terms, product: Id, out: &mut Vec<Id>) {
    let factors = [terms.arg(product, 0), terms.arg(product, 1)];
    let zeros = factors.map(|factor| terms.equals_int(factor, 0));
    let (any_zero, is_zero) = (terms.or(&zeros), terms.equals_int(product, 0));
    out.extend([terms.implies(&[any_zero], is_zero), terms.implies(&[is_zero], any_zero)]);
    let positive = factors.map(|factor| terms.at_least(factor, 1));
    let grows = factors.map(|factor| terms.le(factor, product));
    let grows = terms.and(&grows);
    out.push(terms.implies(&positive, grows));
}

fn quotient_axioms(terms: &mut Terms, atom: Id, out: &mut Vec<Id>) {
    let (a, b) = (terms.arg(atom, 0), terms.arg(atom, 1));
    let (natural, positive) = (terms.at_least(a, 0), terms.at_least(b, 1));
    let (fits, not_negative) = (terms.le(b, a), terms.at_least(atom, 0));
    let mut consequences = vec![not_negative, terms.le(atom, a)];
    if terms.op(atom) == Op::Mod {
        let raised = terms.add(atom, b);
        let within = [terms.lt(atom, b), terms.at_least(raised, 1)];
        let within = terms.and(&within);
        out.push(terms.implies(&[positive], within));
        let whole = terms.eq(atom, a);
        consequences.push(terms.or(&[fits, whole]));
    } else if terms.as_int(b).is_some() {
        let floor = terms.mul(atom, b);
        let ceiling = terms.add(floor, b);
        consequences.extend([terms.le(floor, a), terms.lt(a, ceiling)]);
    } else {
        let some = terms.at_least(atom, 1);
        consequences.extend([terms.implies(&[fits], some), terms.implies(&[some], fits)]);
    }
    let consequences = terms.and(&consequences);
    out.push(terms.implies(&[natural, positive], consequences));
}

fn pair_axioms(terms: &mut Terms, a: Id, b: Id, out: &mut Vec<Id>) {
    use Op::*;
    let ops = (terms.op(a), terms.op(b));
    if !matches!(ops, (Numel, Dim | Rank) | (Dim, Dim) | (Element, Element) | (Same, Dim | Element)) {
        return;
    }
    let base = terms.arg(b, 0);
    match ops {
        (Same, _) => {
            let sides = terms.args(a);
            if sides.iter().any(|side| terms.owner(*side) == base) {
                let index = terms.arg(b, 1);
                let (left, right) = (terms.element(sides[0], index), terms.element(sides[1], index));
                let equal = terms.eq(left, right);
                out.push(terms.implies(&[a], equal));
            }
        }
        _ if terms.arg(a, 0) != base => {}
        (Numel, Dim) => {
            let (nonempty, bounds) = (terms.at_least(a, 1), [terms.at_least(b, 1), terms.le(b, a)]);
            let bounds = terms.and(&bounds);
            out.push(terms.implies(&[nonempty], bounds));
        }
        (Numel, _) => {
            let zero = terms.int(0);
            let first = terms.dim(base, zero);
            for (rank, count) in [(0, terms.int(1)), (1, first)] {
                let (has_rank, has_count) = (terms.equals_int(b, rank), terms.eq(a, count));
                out.push(terms.implies(&[has_rank], has_count));
            }
        }
        _ if a < b && terms.op(terms.arg(a, 1)) != List && terms.op(terms.arg(b, 1)) != List => {
            let (same_index, equal) = (terms.eq(terms.arg(a, 1), terms.arg(b, 1)), terms.eq(a, b));
            out.push(terms.implies(&[same_index], equal));
        }
        _ => {}
    }
}

/// The number of elements of a matrix is linear in one of its sizes, where a formula fixes the other.
fn table_axioms(terms: &mut Terms, numel: Id, formulas: &mut Vec<Id>) {
    let tensor = terms.arg(numel, 0);
    let mut found = vec![];
    for formula in formulas.iter().filter(|formula| terms.op(**formula) == Op::IsZero) {
        let sum = terms.linear(terms.arg(*formula, 0));
        if let [(size, 1)] = sum.parts[..]
            && terms.op(size) == Op::Dim
            && terms.arg(size, 0) == tensor
            && let Some(axis @ (0 | 1)) = terms.as_int(terms.arg(size, 1))
        {
            found.push((1 - axis, -sum.constant));
        }
    }
    for (other_axis, fixed) in found {
        let (rank, other_axis, fixed) = (terms.rank(tensor), terms.int(other_axis), terms.int(fixed));
        let other = terms.dim(tensor, other_axis);
        let count = terms.mul(other, fixed);
        let (is_matrix, has_count) = (terms.equals_int(rank, 2), terms.eq(numel, count));
        formulas.push(terms.implies(&[is_matrix], has_count));
    }
}

/// A product of some of a tensor's sizes is at most its number of elements, and equal sizes give an equal number.
fn product_of_sizes_axioms(terms: &mut Terms, numel: Id, atoms: &[Id], out: &mut Vec<Id>) {
    let tensor = terms.arg(numel, 0);
    for &other in atoms {
        let is_own_size = |size: &Id| terms.op(*size) == Op::Dim && terms.arg(*size, 0) == tensor;
        match terms.op(other) {
            Op::Mul if terms.arg(other, 0) != terms.arg(other, 1) && terms.args(other).iter().all(is_own_size) => {
                let (nonempty, is_within) = (terms.at_least(numel, 1), terms.le(other, numel));
                out.push(terms.implies(&[nonempty], is_within));
            }
            Op::Numel if other < numel => {
                let (both, mut premises) = ([tensor, terms.arg(other, 0)], vec![]);
                for axis in 0..MAX_AXIOM_RANK {
                    let size_of = |tensor: Id| {
                        let is_it = |it: &&Id| {
                            terms.op(**it) == Op::Dim
                                && terms.arg(**it, 0) == tensor
                                && terms.as_int(terms.arg(**it, 1)) == Some(axis)
                        };
                        atoms.iter().find(is_it).copied()
                    };
                    let [Some(own), Some(theirs)] = both.map(size_of) else { break };
                    premises.push(terms.eq(own, theirs));
                    // The axioms of vectors cover the first axis.
                    if axis > 0 {
                        let ranks = both.map(|it| terms.rank(it));
                        let ranks = ranks.map(|rank| terms.equals_int(rank, axis + 1));
                        let equal = terms.eq(numel, other);
                        out.push(terms.implies(&[&premises[..], &ranks].concat(), equal));
                    }
                }
            }
            _ => {}
        }
    }
}

/// A tensor whose every dimension is positive has elements.
fn nonempty_axioms(terms: &mut Terms, numel: Id, atoms: &[Id], out: &mut Vec<Id>) {
    let tensor = terms.arg(numel, 0);
    let (rank, nonempty) = (terms.rank(tensor), terms.at_least(numel, 1));
    let mut premises = vec![];
    for axis in 0..MAX_AXIOM_RANK {
        let index = terms.int(axis);
        let dim = terms.dim(tensor, index);
        if !atoms.contains(&dim) {
            break;
        }
        premises.push(terms.at_least(dim, 1));
        let all = [&premises[..], &[terms.equals_int(rank, axis + 1)]].concat();
        out.push(terms.implies(&all, nonempty));
    }
}
