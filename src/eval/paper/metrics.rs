//! Precision, recall and F1 as the paper takes them: for each library, then the mean of each.

use std::collections::BTreeMap;

use serde::Serialize;

use super::data::{Change, LIBRARIES};

const RESAMPLES: usize = 2000;

/// In percent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Score {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
}

/// One for each library, then their average.
pub type Scores = [Score; 3];

impl Score {
    pub const fn new(precision: f64, recall: f64, f1: f64) -> Self {
        Self { precision, recall, f1 }
    }

    /// From pairs of label and prediction. A ratio with nothing to divide by is 0.
    fn of(outcomes: impl Iterator<Item = (bool, bool)>) -> Self {
        let (mut hits, mut buggy, mut flagged) = (0.0, 0.0, 0.0);
        for (label, prediction) in outcomes {
            hits += f64::from(label && prediction);
            buggy += f64::from(label);
            flagged += f64::from(prediction);
        }
        let percent = |part: f64, whole: f64| if whole > 0.0 { 100.0 * part / whole } else { 0.0 };
        Self::new(percent(hits, flagged), percent(hits, buggy), percent(2.0 * hits, buggy + flagged))
    }

    /// Applies `reduce` to each of the three measures.
    fn across(scores: &[Self], reduce: impl Fn(Vec<f64>) -> f64) -> Self {
        let of = |measure: fn(&Self) -> f64| reduce(scores.iter().map(measure).collect());
        Self::new(of(|score| score.precision), of(|score| score.recall), of(|score| score.f1))
    }

    fn mean(scores: &[Self]) -> Self {
        Self::across(scores, |values| values.iter().sum::<f64>() / values.len().max(1) as f64)
    }

    pub fn rounded(self) -> Self {
        Self::across(&[self], |values| (values[0] * 100.0).round() / 100.0)
    }
}

/// The mean over `runs`, each a prediction for every change, on the changes at `positions`.
fn scores_at(changes: &[Change], runs: &[Vec<bool>], positions: &[usize]) -> Scores {
    let [first, second] = LIBRARIES.map(|library| {
        let own = || positions.iter().filter(|at| changes[**at].library == library);
        let of_run = |run: &Vec<bool>| Score::of(own().map(|at| (changes[*at].is_buggy, run[*at])));
        Score::mean(&runs.iter().map(of_run).collect::<Vec<_>>())
    });
    [first, second, Score::mean(&[first, second])]
}

pub fn scores(changes: &[Change], runs: &[Vec<bool>]) -> Scores {
    scores_at(changes, runs, &(0..changes.len()).collect::<Vec<_>>())
}

/// The positions of each commit's changes.
pub fn by_commit<'c>(changes: impl Iterator<Item = (usize, &'c Change)>) -> Vec<Vec<usize>> {
    let mut commits: BTreeMap<(&str, &str), Vec<usize>> = BTreeMap::new();
    changes.for_each(|(at, change)| commits.entry((change.library, &change.commit)).or_default().push(at));
    commits.into_values().collect()
}

/// The ends of the 95% intervals. A commit's hunks share their label and message, so whole commits are drawn.
pub fn intervals(changes: &[Change], runs: &[Vec<bool>], seed: u64) -> [Scores; 2] {
    let strata =
        LIBRARIES.map(|library| by_commit(changes.iter().enumerate().filter(|(_, change)| change.library == library)));
    let mut random = fastrand::Rng::with_seed(seed);
    let resample = |_| {
        let mut positions = vec![];
        for commits in &strata {
            (0..commits.len()).for_each(|_| positions.extend(&commits[random.u32(..commits.len() as u32) as usize]));
        }
        scores_at(changes, runs, &positions)
    };
    let resamples: Vec<Scores> = (0..RESAMPLES).map(resample).collect();
    [RESAMPLES / 40, RESAMPLES - 1 - RESAMPLES / 40].map(|rank| {
        std::array::from_fn(|column| {
            Score::across(&resamples.iter().map(|scores| scores[column]).collect::<Vec<_>>(), |mut values| {
                values.sort_by(f64::total_cmp);
                values[rank]
            })
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a library, a commit and a label.
    fn changes(cases: &[(usize, &str, bool)]) -> Vec<Change> {
        let change = |&(library, commit, is_buggy): &(usize, &str, bool)| {
            let [message, path, hunk] = Default::default();
            Change {
                library: LIBRARIES[library],
                commit: commit.into(),
                time: 0,
                message,
                files_in_commit: 1,
                path,
                hunk,
                is_buggy,
            }
        };
        cases.iter().map(change).collect()
    }

    #[test]
    fn libraries_and_runs_are_averaged_and_not_pooled() {
        let changes = changes(&[
            (0, "a", true),
            (0, "b", true),
            (0, "c", true),
            (0, "d", false),
            (1, "e", true),
            (1, "f", false),
        ]);
        // One hit, one false alarm and two misses; then one hit and one false alarm.
        let run = vec![true, false, false, true, true, true];
        let expected = [Score::new(50.0, 33.33, 40.0), Score::new(50.0, 100.0, 66.67), Score::new(50.0, 66.67, 53.33)];
        assert_eq!(scores(&changes, std::slice::from_ref(&run)).map(Score::rounded), expected);
        // A run that flags nothing scores 0, and halves the mean.
        assert_eq!(scores(&changes, &[run, vec![false; 6]])[2].rounded(), Score::new(25.0, 33.33, 26.67));
    }

    #[test]
    fn a_commit_is_resampled_whole() {
        let run = vec![(0..40).map(|at| at < 20).collect::<Vec<bool>>()];
        let recall = |commits: &[String]| {
            let cases: Vec<_> = commits.iter().map(|commit| (0, commit.as_str(), true)).collect();
            intervals(&changes(&cases), &run, 1).map(|end| end[0].recall)
        };
        // Of two commits, one caught, a draw holds either twice a quarter of the time.
        assert_eq!(recall(&(0..40).map(|at| (at / 20).to_string()).collect::<Vec<_>>()), [0.0, 100.0]);
        // Of forty, half caught, the binomial's 2.5% points are 14 and 26.
        assert_eq!(recall(&(0..40).map(|at| at.to_string()).collect::<Vec<_>>()), [35.0, 65.0]);
    }
}
