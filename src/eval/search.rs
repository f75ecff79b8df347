//! Search: how long a query of an index takes, and how much its approximate part misses.

use std::time::Instant;

use serde_json::{Value, json};

use super::Share;
use super::retrieval::Case;
use crate::base::error::Result;
use crate::index::rank::Ranker;
use crate::index::store::{Address, Breadth, Filter, StoreQuery};

const TOP: usize = 10;
/// Scores this close are a tie, so either result counts as right.
const TIE: f32 = 1e-6;

/// The scores of each query's results, and the milliseconds that it took.
struct Round {
    scores: Vec<Vec<f32>>,
    times: Vec<f64>,
}

impl Round {
    fn of<Q>(queries: &[Q], search: impl Fn(&Q) -> Result<Vec<f32>>) -> Result<Self> {
        let timed = |query| {
            let started = Instant::now();
            search(query).map(|scores| (scores, started.elapsed().as_secs_f64() * 1e3))
        };
        let (scores, mut times): (_, Vec<f64>) = queries.iter().map(timed).collect::<Result<_>>()?;
        times.sort_by(f64::total_cmp);
        Ok(Self { scores, times })
    }

    /// How many of its results score as well as the last of the exact ones.
    fn recall(&self, exact: &Self) -> Share {
        let hits = |(found, truth): (&Vec<f32>, &Vec<f32>)| {
            found.iter().filter(|score| truth.last().is_some_and(|least| *score + TIE >= *least)).count()
        };
        Share(self.scores.iter().zip(&exact.scores).map(hits).sum(), exact.scores.iter().map(Vec::len).sum())
    }
}

pub fn run(cases: &[Case], address: &Address) -> Result<(String, Value)> {
    let (ranker, all) = (Ranker::new(address.open_built()?), Filter::default());
    let texts: Vec<&str> = cases.iter().map(|case| case.summary.as_str()).collect();
    let query = |text: &str, is_exact: bool| {
        let search = ranker.search(text, all.clone(), TOP);
        let hits = if is_exact { search.exact() } else { search }.hybrid(|_| true, f32::MIN)?;
        Ok(hits.iter().map(|hit| hit.score).collect())
    };
    let first = Round::of(&["open the index and load the model"], |text| query(text, false))?.times[0];
    let (whole, whole_exact) =
        (Round::of(&texts, |text| query(text, false))?, Round::of(&texts, |text| query(text, true))?);
    let embed = |text: &&str| ranker.search(text, all.clone(), TOP).vector().map(<[f32]>::to_vec);
    let vectors = texts.iter().map(embed).collect::<Result<Vec<_>>>()?;
    let nearest = |breadth| {
        Round::of(&vectors, |vector| {
            Ok(ranker
                .store
                .search(&StoreQuery::Dense(vector, breadth), &all, TOP)?
                .iter()
                .map(|found| found.1)
                .collect())
        })
    };
    let (dense, exact) = (nearest(Breadth::Wide)?, nearest(Breadth::Exact)?);
    let (whole_recall, recall) = (whole.recall(&whole_exact), dense.recall(&exact));

    let counts = ranker.store.counts()?;
    let mut text = format!(
        "{} queries of {} changes, {} embedded. The first, with opening, took {first:.0} ms.\n",
        cases.len(),
        counts.changes,
        counts.embedded,
    );
    let mut json = json!({
        "queries": cases.len(), "changes": counts.changes, "embedded": counts.embedded, "first_ms": first,
        "recall_at_10": recall.json(), "whole_recall_at_10": whole_recall.json(),
    });
    for (key, name, Round { times, .. }) in [
        ("whole", "text to ranked records", whole),
        ("dense", "dense search", dense),
        ("exact", "exact dense search", exact),
    ] {
        let [median, p95] = [50, 95].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
        text += &format!("{name:24} median {median:6.1} ms, p95 {p95:6.1} ms\n");
        json[key] = json!({"median_ms": median, "p95_ms": p95});
    }
    text += &format!("Recall at {TOP} of dense search against exact: {recall}\n");
    Ok((text + &format!("Recall at {TOP} of the ranked records against exact: {whole_recall}\n"), json))
}
