//! Fits the built-in recogniser's weights to the tuning set, and cross-validates the fit.

use std::fmt::Write;

use serde_json::{Value, json};

use super::data::Change;
use super::metrics::{self, by_commit};
use crate::index::likelihood::{CODE_ONLY, FEATURES, Features, WITH_MESSAGE, probability};

const FOLDS: usize = 10;
const STEPS: usize = 1500;

struct Sample {
    signs: Features,
    label: f64,
    /// A commit counts once, however many hunks it has.
    weight: f64,
    fold: usize,
}

/// Logistic regression with a unit penalty on all weights but the constant, by gradient descent with momentum.
fn fit(samples: &[&Sample]) -> Features {
    let rate = 2.0 / (samples.iter().map(|sample| sample.weight).sum::<f64>() + 4.0);
    let (mut weights, mut velocity) = (Features::default(), Features::default());
    for _ in 0..STEPS {
        let mut gradient = weights;
        gradient[0] = 0.0;
        for sample in samples {
            let error = sample.weight * (probability(&weights, &sample.signs) - sample.label);
            gradient.iter_mut().zip(sample.signs).for_each(|(slope, sign)| *slope += error * sign);
        }
        for at in 0..FEATURES.len() {
            velocity[at] = 0.8 * velocity[at] - rate * gradient[at];
            weights[at] += velocity[at];
        }
    }
    weights
}

pub fn run(changes: &[Change], with_messages: bool) -> (String, Value) {
    let commits = by_commit(changes.iter().enumerate());
    let (mut samples, mut firsts) = (vec![], vec![]);
    for (number, positions) in commits.iter().enumerate() {
        firsts.push((samples.len(), changes[positions[0]].clone()));
        samples.extend(positions.iter().map(|at| Sample {
            signs: changes[*at].evidence(with_messages).features(),
            label: changes[*at].is_buggy.into(),
            weight: 1.0 / positions.len() as f64,
            fold: number % FOLDS,
        }));
    }
    let without = |fold| fit(&samples.iter().filter(|sample| sample.fold != fold).collect::<Vec<_>>());
    let (by_fold, weights) = ((0..FOLDS).map(without).collect::<Vec<Features>>(), without(FOLDS));
    let frozen = if with_messages { &WITH_MESSAGE } else { &CODE_ONLY };
    let predict = |sample: &Sample| probability(&by_fold[sample.fold], &sample.signs) >= frozen.threshold;
    let (predictions, held_out): (Vec<bool>, Vec<Change>) =
        firsts.into_iter().map(|(at, change)| (predict(&samples[at]), change)).unzip();
    let [validated, always] =
        [predictions, vec![true; commits.len()]].map(|run| metrics::scores(&held_out, &[run])[2].rounded());

    let mut text = format!("{:38} fitted  frozen\n", "sign");
    for ((sign, fitted), frozen) in FEATURES.iter().zip(weights).zip(frozen.weights) {
        let _ = writeln!(text, "{sign:38} {fitted:6.2}  {frozen:6.2}");
    }
    let _ = writeln!(
        text,
        "\nAverage F1 on the first hunk of {} commits, in {FOLDS} folds: {:.1}. Always yes: {:.1}.",
        commits.len(),
        validated.f1,
        always.f1
    );
    (
        text,
        json!({"commits": commits.len(), "signs": FEATURES, "fitted": weights, "frozen": frozen.weights, "cross_validated": validated, "always_yes": always}),
    )
}
