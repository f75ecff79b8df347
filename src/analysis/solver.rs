//! Decides formulas of linear integer arithmetic, within a budget.
//!
//! Inequalities go to Fourier–Motzkin elimination, which also yields a model. A disjunction is
//! split only when the model breaks it, so facts that do not matter cost little.

use rustc_hash::{FxHashMap, FxHashSet};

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
    formulas.iter().for_each(|formula| search.assert(*formula));
    search.run()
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

struct Search<'a, 'p> {
    terms: &'a mut Terms<'p>,
    /// Each is at most zero.
    constraints: Vec<Linear>,
    choices: Vec<Id>,
    budget: usize,
}

impl Search<'_, '_> {
    fn assert(&mut self, id: Id) {
        let terms = &mut *self.terms;
        match terms.op(id) {
            Op::Bool(value) => self.constraints.push(Linear { parts: vec![], constant: (!value).into() }),
            Op::And => terms.args(id).iter().for_each(|part| self.assert(*part)),
            Op::Or => self.choices.push(id),
            Op::AtMostZero => self.constraints.push(terms.linear(terms.arg(id, 0))),
            Op::IsZero => {
                let sum = terms.linear(terms.arg(id, 0));
                self.constraints.extend(sum.combine(-1, &Linear::default(), 0).map(Linear::tightened));
                self.constraints.push(sum.tightened());
            }
            Op::Not if terms.op(terms.arg(id, 0)) == Op::IsZero => {
                let (sum, zero) = (terms.arg(terms.arg(id, 0), 0), terms.int(0));
                let sides = [terms.lt(zero, sum), terms.lt(sum, zero)];
                self.choices.push(terms.or(&sides));
            }
            Op::Not => self.constraints.push(Linear { parts: vec![(terms.arg(id, 0), 1)], constant: 0 }),
            _ => self.constraints.push(Linear { parts: vec![(id, -1)], constant: 1 }),
        }
    }

    fn run(&mut self) -> Answer {
        let Some(budget) = self.budget.checked_sub(1) else { return Answer::GaveUp };
        self.budget = budget;
        let model = match eliminate(&self.constraints) {
            Answer::Satisfied(model) => model,
            other => return other,
        };
        let Some(broken) = self.choices.iter().copied().find(|choice| !holds(self.terms, *choice, &model)) else {
            return Answer::Satisfied(model);
        };
        let (constraints, choices) = (self.constraints.len(), self.choices.len());
        let mut answer = Answer::Unsatisfiable;
        for alternative in self.terms.args(broken).iter() {
            self.assert(*alternative);
            match self.run() {
                Answer::Unsatisfiable => {}
                Answer::GaveUp => answer = Answer::GaveUp,
                satisfied => return satisfied,
            }
            self.constraints.truncate(constraints);
            self.choices.truncate(choices);
        }
        answer
    }
}

fn eliminate(constraints: &[Linear]) -> Answer {
    let mut rest = constraints.to_vec();
    let mut eliminated: Vec<(Id, Vec<Linear>)> = Vec::new();
    let mut uses: FxHashMap<Id, (usize, usize)> = FxHashMap::default();
    loop {
        if rest.iter().any(|constraint| constraint.parts.is_empty() && constraint.constant > 0) {
            return Answer::Unsatisfiable;
        }
        rest.retain(|constraint| !constraint.parts.is_empty());
        uses.clear();
        for (atom, coefficient) in rest.iter().flat_map(|constraint| &constraint.parts) {
            let (upper, lower) = uses.entry(*atom).or_default();
            *(if *coefficient > 0 { upper } else { lower }) += 1;
        }
        let cheapest = uses.iter().min_by_key(|(atom, (upper, lower))| (upper * lower, std::cmp::Reverse(**atom)));
        let Some((&atom, &(upper, lower))) = cheapest else { break };
        if rest.len() + upper * lower > MAX_CONSTRAINTS {
            return Answer::GaveUp;
        }
        let bounds: Vec<Linear> = rest.extract_if(.., |constraint| constraint.coefficient(atom) != 0).collect();
        let mut derived = FxHashSet::default();
        for upper in bounds.iter().filter(|bound| bound.coefficient(atom) > 0) {
            for lower in bounds.iter().filter(|bound| bound.coefficient(atom) < 0) {
                let Some(sum) = upper.combine(-lower.coefficient(atom), lower, upper.coefficient(atom)) else {
                    return Answer::GaveUp;
                };
                derived.insert(sum.tightened());
            }
        }
        rest.extend(derived);
        eliminated.push((atom, bounds));
    }
    let mut model = Model::default();
    for (atom, bounds) in eliminated.iter().rev() {
        let (mut low, mut high) = (i64::MIN, i64::MAX);
        for bound in bounds {
            let (coefficient, others) = (bound.coefficient(*atom), value(bound, &model).saturating_neg());
            if coefficient > 0 {
                high = high.min(others.div_euclid(coefficient));
            } else {
                low = low.max(-others.div_euclid(-coefficient));
            }
        }
        if low > high {
            // Only fractions fit between the bounds.
            return Answer::GaveUp;
        }
        model.insert(*atom, 0.clamp(low, high));
    }
    Answer::Satisfied(model)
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
