//! Follows each element through a range, to count the changes between its refactoring and its next bug.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::records::{Fix, Name, Studied};
use crate::change::git::Repo;
use crate::refactoring::{Kind, Tactic};

/// A refactored element that later got a bug.
#[derive(Serialize)]
pub struct Distance {
    pub element: Name,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub tactic: Tactic,
    pub refactoring: String,
    pub origin: String,
    pub fix: String,
    /// The number of commits that changed the element after the refactoring, up to and including the origin. It is 0 if
    /// the refactoring is itself the origin.
    pub changes: usize,
}

#[derive(Serialize)]
pub struct Quartiles {
    pub count: usize,
    pub min: f64,
    pub q1: f64,
    pub median: f64,
    pub q3: f64,
    pub max: f64,
}

impl Quartiles {
    /// Interpolates linearly between ranks.
    pub fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.collect();
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let [min, q1, median, q3, max] = [0.0, 0.25, 0.5, 0.75, 1.0].map(|share: f64| {
            let place = share * last as f64;
            values[place.floor() as usize] * (1.0 - place.fract()) + values[place.ceil() as usize] * place.fract()
        });
        Some(Self { count: values.len(), min, q1, median, q3, max })
    }
}

#[derive(Default)]
struct ElementHistory {
    /// The positions of the commits that changed the element.
    changes: Vec<usize>,
    /// The element's refactorings that no bug has followed yet.
    refactorings: Vec<(usize, Kind)>,
}

/// `commits` are oldest first.
pub fn measure(repo: &Repo, commits: &[Studied], fixes: &[Fix]) -> Vec<Distance> {
    let (mut histories, mut found) = (FxHashMap::<Name, ElementHistory>::default(), vec![]);

    for (position, commit) in commits.iter().enumerate() {
        let carried: Vec<_> =
            commit.renamed.iter().filter_map(|(old, new)| Some((new.clone(), histories.remove(old)?))).collect();
        histories.extend(carried);
        for (kind, name) in commit.refactorings.iter().flat_map(|it| it.touched.iter().map(|name| (it.kind, name))) {
            let refactorings = &mut histories.entry(name.clone()).or_default().refactorings;
            refactorings.extend(Some((position, kind)).filter(|it| !refactorings.contains(it)));
        }
        for name in &commit.changed {
            histories.get_mut(name).into_iter().for_each(|history| history.changes.push(position));
        }
        let id = commit.id.to_string();
        for (fix, origin) in
            fixes.iter().filter_map(|fix| Some((fix, fix.origin.as_ref().filter(|origin| origin.commit.id == id)?)))
        {
            let element = Name { path: origin.path.clone(), name: origin.function.clone().unwrap_or_default() };
            let Some(ElementHistory { changes, refactorings }) = histories.get_mut(&element) else { continue };
            for (start, kind) in refactorings.extract_if(.., |(start, _)| repo.descends(commit.id, commits[*start].id))
            {
                let between = changes
                    .iter()
                    .filter(|at| start < **at && **at < position && repo.descends(commit.id, commits[**at].id))
                    .count();
                found.push(Distance {
                    element: element.clone(),
                    kind,
                    tactic: commits[start].tactic,
                    refactoring: commits[start].id.to_string(),
                    origin: id.clone(),
                    fix: fix.commit.id.clone(),
                    changes: between + usize::from(start < position),
                });
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn quartiles_interpolate() {
        let it = super::Quartiles::of([8.0, 1.0, 2.0, 4.0].into_iter()).unwrap();
        assert_eq!([it.min, it.q1, it.median, it.q3, it.max], [1.0, 1.75, 3.0, 5.0, 8.0]);
    }
}
