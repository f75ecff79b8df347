//! Search: how long a query of an index takes, and how much its approximate part misses.

use std::time::Instant;

use serde_json::{Value, json};

use super::Share;
use super::retrieval::Case;
use crate::error::Result;
use crate::index::rank::Ranker;
use crate::index::store::{Address, Filter, Probe};

const TOP: usize = 10;
/// Equal vectors are equally right, whichever of them is given.
const TIE: f32 = 1e-6;

fn timed<T>(times: &mut Vec<f64>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    work().inspect(|_| times.push(started.elapsed().as_secs_f64() * 1e3))
}

pub fn run(cases: &[Case], address: &Address) -> Result<(String, Value)> {
    let (ranker, all) = (Ranker::new(address.open_built()?), Filter::default());
    let [mut first, mut whole, mut dense, mut exact] = [const { vec![] }; 4];
    let query = |text| ranker.search(text, all.clone(), TOP)?.hybrid(|_| true, f32::MIN);
    timed(&mut first, || query("open the index and load the model"))?;
    cases.iter().try_for_each(|case| timed(&mut whole, || query(&case.summary)).map(drop))?;
    let searches =
        cases.iter().map(|case| ranker.search(&case.summary, all.clone(), TOP)).collect::<Result<Vec<_>>>()?;
    let nearest = |times: &mut Vec<f64>, probe: Probe| timed(times, || ranker.store.search(&probe, &all, TOP));
    let found =
        searches.iter().map(|search| nearest(&mut dense, Probe::Near(&search.vector))).collect::<Result<Vec<_>>>()?;
    let mut recall = Share::default();
    for (search, found) in searches.iter().zip(found) {
        let truth = nearest(&mut exact, Probe::Nearest(&search.vector))?;
        recall.0 +=
            found.iter().filter(|(_, score)| truth.last().is_some_and(|(_, least)| score + TIE >= *least)).count();
        recall.1 += truth.len();
    }

    let counts = ranker.store.counts()?;
    let mut text = format!(
        "{} queries of {} changes, {} embedded. The first, with opening, took {:.0} ms.\n",
        cases.len(),
        counts.changes,
        counts.embedded,
        first[0]
    );
    let mut json = json!({"queries": cases.len(), "changes": counts.changes, "embedded": counts.embedded, "first_ms": first[0], "recall_at_10": recall.json()});
    for (key, name, mut times) in [
        ("whole", "text to ranked records", whole),
        ("dense", "dense search", dense),
        ("exact", "exact dense search", exact),
    ] {
        times.sort_by(f64::total_cmp);
        let [median, p95] = [50, 95].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
        text += &format!("{name:24} median {median:6.1} ms, p95 {p95:6.1} ms\n");
        json[key] = json!({"median_ms": median, "p95_ms": p95});
    }
    Ok((text + &format!("Recall at {TOP} of dense search against exact: {recall}\n"), json))
}
