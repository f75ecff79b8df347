//! Decides formulas of linear integer arithmetic, within a budget.
//!
//! Inequalities go to Fourier–Motzkin elimination, which also yields a model. A disjunction is
//! split only when the model breaks it, so facts that do not matter cost little.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::algebra::Linear;
use super::term::{Id, Op, Terms};

const MAX_SPLITS: usize = 250;
const MAX_CONSTRAINTS: usize = 600;

/// A value for each atom. Atoms that are left out are 0.
pub type Model = FxHashMap<Id, i64>;

pub enum Answer {
    Unsatisfiable,
    Satisfied(Model),
    GaveUp,
}

pub fn solve(terms: &mut Terms, formulas: &[Id]) -> Answer {
    let mut search = Search { terms, constraints: vec![], choices: vec![], budget: MAX_SPLITS };
    formulas.iter().for_each(|formula| search.assert(*formula, 0));
    match search.run(&Model::default(), 0, 0) {
        Ok(model) => Answer::Satisfied(model),
        Err(Failure::Conflict(_)) => Answer::Unsatisfiable,
        Err(Failure::GaveUp) => Answer::GaveUp,
    }
}

pub fn evaluate(terms: &Terms, id: Id, model: &Model) -> i64 {
    value(&terms.linear(id), model)
}

fn value(linear: &Linear, model: &Model) -> i64 {
    let part = |(atom, coefficient): &(Id, i64)| coefficient.saturating_mul(model.get(atom).copied().unwrap_or(0));
    linear.parts.iter().map(part).fold(linear.constant, i64::saturating_add)
}

fn holds(terms: &Terms, id: Id, model: &Model) -> bool {
    match terms.op(id) {
        Op::Bool(value) => value,
        Op::AtMostZero => evaluate(terms, terms.arg(id, 0), model) <= 0,
        Op::IsZero => evaluate(terms, terms.arg(id, 0), model) == 0,
        Op::Not => !holds(terms, terms.arg(id, 0), model),
        Op::And => terms.args(id).iter().all(|part| holds(terms, *part, model)),
        Op::Or => terms.args(id).iter().any(|part| holds(terms, *part, model)),
        _ => model.get(&id).is_some_and(|value| *value > 0),
    }
}

/// The splits that a constraint follows from, one bit for each depth. A conflict that does not
/// involve the latest split would recur under its other alternatives, so they are skipped.
type Splits = u128;

enum Failure {
    Conflict(Splits),
    GaveUp,
}

struct Search<'a, 'p> {
    terms: &'a mut Terms<'p>,
    /// Each is at most zero.
    constraints: Vec<(Linear, Splits)>,
    choices: Vec<(Id, Splits)>,
    budget: usize,
}

impl Search<'_, '_> {
    fn assert(&mut self, id: Id, splits: Splits) {
        let terms = &mut *self.terms;
        let constraint = match terms.op(id) {
            Op::Bool(value) => Linear { parts: smallvec![], constant: (!value).into() },
            Op::And => return terms.args(id).iter().for_each(|part| self.assert(*part, splits)),
            Op::Or => return self.choices.push((id, splits)),
            Op::AtMostZero => terms.linear(terms.arg(id, 0)),
            Op::IsZero => {
                let sum = terms.linear(terms.arg(id, 0));
                self.constraints
                    .extend(sum.combine(-1, &Linear::default(), 0).map(|negated| (negated.tightened(), splits)));
                sum.tightened()
            }
            Op::Not if terms.op(terms.arg(id, 0)) == Op::IsZero => {
                let (sum, zero) = (terms.arg(terms.arg(id, 0), 0), terms.int(0));
                let sides = [terms.lt(zero, sum), terms.lt(sum, zero)];
                let either = terms.or(&sides);
                return self.assert(either, splits);
            }
            Op::Not => Linear { parts: smallvec![(terms.arg(id, 0), 1)], constant: 0 },
            _ => Linear { parts: smallvec![(id, -1)], constant: 1 },
        };
        self.constraints.push((constraint, splits));
    }

    /// Solves again the constraints that `model` breaks and those linked to them. The rest keep their values.
    fn mend(&self, model: &Model, first_new: usize) -> Result<Model, Failure> {
        let mut included = vec![false; self.constraints.len()];
        let (mut linked, mut atoms) = (vec![], FxHashSet::default());
        loop {
            let known = linked.len();
            for (index, constraint) in self.constraints.iter().enumerate().rev() {
                let is_broken = || index >= first_new && value(&constraint.0, model) > 0;
                if !included[index]
                    && (constraint.0.parts.iter().any(|part| atoms.contains(&part.0)) || known == 0 && is_broken())
                {
                    included[index] = true;
                    atoms.extend(constraint.0.parts.iter().map(|part| part.0));
                    linked.push(constraint.clone());
                }
            }
            if linked.len() == known {
                break;
            }
        }
        let mut mended = eliminate(linked)?;
        mended.extend(model.iter().filter(|(atom, _)| !atoms.contains(atom)));
        Ok(mended)
    }

    fn run(&mut self, model: &Model, first_new: usize, depth: u32) -> Result<Model, Failure> {
        self.budget = self.budget.checked_sub(1).filter(|_| depth < Splits::BITS).ok_or(Failure::GaveUp)?;
        self.terms.work += self.constraints.len() + self.choices.len();
        let model = self.mend(model, first_new)?;
        let is_broken = |(choice, _): &(Id, Splits)| !holds(self.terms, *choice, &model);
        // A choice that a split brought in is settled before the older ones.
        let nested = self.choices.iter().rposition(|choice| choice.1 != 0 && is_broken(choice));
        let Some(position) = nested.or_else(|| self.choices.iter().position(is_broken)) else { return Ok(model) };
        let (broken, mut conflict) = self.choices[position];
        let (constraints, choices, own) = (self.constraints.len(), self.choices.len(), 1 << depth);
        let mut gave_up = false;
        for alternative in self.terms.args(broken).iter() {
            self.assert(*alternative, own);
            let result = self.run(&model, constraints, depth + 1);
            self.constraints.truncate(constraints);
            self.choices.truncate(choices);
            match result {
                Err(Failure::Conflict(splits)) if splits & own != 0 => conflict |= splits & !own,
                Err(Failure::GaveUp) => gave_up = true,
                settled => return settled,
            }
        }
        Err(if gave_up { Failure::GaveUp } else { Failure::Conflict(conflict) })
    }
}

fn eliminate(mut rest: Vec<(Linear, Splits)>) -> Result<Model, Failure> {
    let mut eliminated: Vec<(Id, Vec<(Linear, Splits)>)> = Vec::new();
    let mut uses: FxHashMap<Id, (usize, usize)> = FxHashMap::default();
    loop {
        let conflicts = rest.iter().filter(|(constraint, _)| constraint.parts.is_empty() && constraint.constant > 0);
        if let Some(splits) = conflicts.map(|conflict| conflict.1).min() {
            return Err(Failure::Conflict(splits));
        }
        // Of constraints that differ only in their constant, the strongest is enough.
        rest.sort_unstable_by(|a, b| (&a.0.parts, b.0.constant, a.1).cmp(&(&b.0.parts, a.0.constant, b.1)));
        rest.dedup_by(|later, first| later.0.parts == first.0.parts);
        rest.retain(|(constraint, _)| !constraint.parts.is_empty());
        uses.clear();
        for (atom, coefficient) in rest.iter().flat_map(|(constraint, _)| &constraint.parts) {
            let (upper, lower) = uses.entry(*atom).or_default();
            *(if *coefficient > 0 { upper } else { lower }) += 1;
        }
        let cheapest = uses.iter().min_by_key(|(atom, (upper, lower))| (upper * lower, std::cmp::Reverse(**atom)));
        let Some((&atom, &(upper, lower))) = cheapest else { break };
        if rest.len() + upper * lower > MAX_CONSTRAINTS {
            return Err(Failure::GaveUp);
        }
        let bounds: Vec<(Linear, Splits)> =
            rest.extract_if(.., |(constraint, _)| constraint.coefficient(atom) != 0).collect();
        for (upper, upper_splits) in bounds.iter().filter(|bound| bound.0.coefficient(atom) > 0) {
            for (lower, lower_splits) in bounds.iter().filter(|bound| bound.0.coefficient(atom) < 0) {
                let sum =
                    upper.combine(-lower.coefficient(atom), lower, upper.coefficient(atom)).ok_or(Failure::GaveUp)?;
                rest.push((sum.tightened(), upper_splits | lower_splits));
            }
        }
        eliminated.push((atom, bounds));
    }
    let mut model = Model::default();
    for (atom, bounds) in eliminated.iter().rev() {
        let (mut low, mut high) = (i64::MIN, i64::MAX);
        for (bound, _) in bounds {
            let (coefficient, others) = (bound.coefficient(*atom), value(bound, &model).saturating_neg());
            if coefficient > 0 {
                high = high.min(others.div_euclid(coefficient));
            } else {
                low = low.max(others.div_euclid(-coefficient).saturating_neg());
            }
        }
        if low > high {
            // Only fractions fit between the bounds.
            return Err(Failure::GaveUp);
        }
        model.insert(*atom, 0.clamp(low, high));
    }
    Ok(model)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_formula(terms: &mut Terms, random: &mut fastrand::Rng, variables: &[Id], depth: u32) -> Id {
        if depth > 0 && random.bool() {
            let parts = [(); 2].map(|()| random_formula(terms, random, variables, depth - 1));
            return if random.bool() { terms.and(&parts) } else { terms.or(&parts) };
        }
        let constant = terms.int(random.i64(-3..=3));
        let sum = variables.iter().fold(constant, |sum, variable| terms.add_scaled(sum, random.i64(-2..=2), *variable));
        let formula = if random.bool() { terms.at_least(sum, 0) } else { terms.equals_int(sum, 0) };
        if random.bool() { terms.not(formula) } else { formula }
    }

    #[test]
    fn agrees_with_brute_force_on_small_integers() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut refuted, mut satisfied) = (0, 0);
        for _ in 0..600 {
            let mut terms = Terms::default();
            let variables = ["x", "y"].map(|name| terms.leaf(Op::Const(name)));
            let formulas = [(); 4].map(|()| random_formula(&mut terms, &mut random, &variables, 2));
            let answer = solve(&mut terms, &formulas);
            let fits = |model: &Model| formulas.iter().all(|formula| holds(&terms, *formula, model));
            match answer {
                Answer::Unsatisfiable => {
                    refuted += 1;
                    let mut grid = (-9..=9)
                        .flat_map(|x| (-9..=9).map(move |y| Model::from_iter(variables.into_iter().zip([x, y]))));
                    assert!(!grid.any(|model| fits(&model)));
                }
                Answer::Satisfied(model) => {
                    satisfied += 1;
                    assert!(fits(&model));
                }
                Answer::GaveUp => {}
            }
        }
        assert!(refuted > 50 && satisfied > 200, "{refuted} refuted, {satisfied} satisfied");
    }
}
