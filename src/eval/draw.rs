//! Draws fresh cases from a seed.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde_json::Value;

use super::noise::Ordinary;
use super::{Clones, manifest};
use crate::base::error::{Error, Result};
use crate::base::source::sha256_hex;
use crate::change::git::Repo;
use crate::history::is_shipped_code;

/// An item's place in the order of drawing. It depends on nothing else, so a sample changes little when its pool does.
pub(super) fn draw_order(seed: u64, item: &str) -> String {
    sha256_hex(format!("{seed} {item}").as_bytes())
}

/// The commits that were read while the rules were developed.
fn development_commits() -> Result<FxHashSet<String>> {
    let mut commits = FxHashSet::default();
    for text in [manifest::ORDINARY_COMMITS, manifest::FIX_PAIRS, manifest::ORIGINS] {
        for case in manifest::read::<Value>(None, text)? {
            commits.extend(["commit", "fix", "origin"].into_iter().filter_map(|key| Some(case[key].as_str()?.into())));
        }
    }
    Ok(commits)
}

/// Up to `count` commits that have one parent, touch library code, and are dated `since` or later.
fn draw_from(repo: &Repo, count: usize, seed: u64, since: &str, used: &FxHashSet<String>) -> Result<Vec<String>> {
    let (mut pool, mut drawn) = (repo.range("HEAD", None)?, vec![]);
    pool.sort_by_cached_key(|id| draw_order(seed, &id.to_string()));
    for id in pool {
        if drawn.len() == count {
            break;
        }
        let commit = repo.commit(id)?;
        if commit.date().as_str() >= since
            && repo.parents(id).is_ok_and(|parents| parents.len() == 1)
            && !used.iter().any(|known| commit.id.starts_with(known))
            && repo.single(id)?.files.iter().any(|file| is_shipped_code(&file.path))
        {
            drawn.push(commit.id);
        }
    }
    Ok(drawn)
}

/// `count` commits like those of `model`: from the same repositories and years, and in the same proportions.
pub fn fresh_commits(model: &[Ordinary], clones: &Clones, count: usize, seed: u64) -> Result<Vec<Ordinary>> {
    let mut used = development_commits()?;
    let mut by_repo: BTreeMap<&str, Vec<&Ordinary>> = BTreeMap::new();
    model.iter().for_each(|case| by_repo.entry(&case.repo).or_default().push(case));
    let (mut fresh, mut modelled) = (vec![], 0);
    for (name, cases) in by_repo {
        let repo = clones.open(name)?;
        used.extend(cases.iter().filter_map(|case| Some(repo.resolve(&case.commit).ok()?.to_string())));
        // Rounding the running total makes the shares add up to `count`.
        modelled += cases.len();
        let share = count * modelled / model.len() - fresh.len();
        let since = cases.iter().map(|case| case.date.as_deref().unwrap_or("")).min().unwrap_or("");
        let drawn = draw_from(&repo, share, seed, since, &used)?;
        if drawn.len() < share {
            return Err(Error::new(
                format!(
                    "{name} has only {} fresh commits that touch library code, and its share is {share}",
                    drawn.len()
                ),
                "lower --draw",
            ));
        }
        let case = |commit| Ordinary { repo: name.to_owned(), commit, date: None, family: cases[0].family.clone() };
        fresh.extend(drawn.into_iter().map(case));
    }
    Ok(fresh)
}
