//! Retrieval: does a bug's summary find its fix, among all the changes of its repository?

use std::path::Path;

use jiff::civil::Date;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Clones, Share};
use crate::base::error::{Error, Result};
use crate::index::build::{History, Plan, build};
use crate::index::rank::Ranker;
use crate::index::store::{Address, Filter};

/// A fix counts as found among this many commits.
const TOP: usize = 5;

#[derive(Deserialize)]
pub struct Case {
    repo: String,
    fix: String,
    pub summary: String,
}

#[derive(Clone, Copy)]
enum Way {
    Dense,
    Words,
    Hybrid,
}

/// Each method's name, its kind of search, and whether it searches only checker fixes. The first is the paper's method,
/// and the last is that of `index search`.
const METHODS: [(&str, Way, bool); 5] = [
    ("dense", Way::Dense, false),
    ("dense-fixes", Way::Dense, true),
    ("bm25", Way::Words, false),
    ("hybrid-fixes", Way::Hybrid, true),
    ("hybrid", Way::Hybrid, false),
];

/// The rank of the fix by each method, counted from 1.
type Ranks = Vec<Option<usize>>;

fn ranks(ranker: &Ranker, case: &Case) -> Result<Ranks> {
    let rank = |&(_, way, fixes_only): &(&str, Way, bool)| {
        let search = ranker.search(&case.summary, Filter { fixes_only, ..Filter::default() }, TOP);
        let hits = match way {
            Way::Dense => search.plain(false),
            Way::Words => search.plain(true),
            Way::Hybrid => search.hybrid(|_| true, f32::MIN),
        };
        Ok(hits?
            .iter()
            .position(|hit| hit.record.commit.as_ref().is_some_and(|id| id.starts_with(&case.fix)))
            .map(|at| at + 1))
    };
    METHODS.iter().map(rank).collect()
}

pub fn run(cases: &[Case], repos: &[String], clones: &Clones, indexes: &Path, plan: &Plan) -> Result<(String, Value)> {
    if let Some(name) = repos.iter().find(|name| cases.iter().all(|case| case.repo != **name)) {
        return Err(Error::new(format!("the manifest has no case of `{name}`"), "name its repositories in --repos"));
    }
    let (mut outcomes, mut text, mut sizes) = (Vec::<(&Case, Ranks)>::new(), String::new(), json!({}));
    for name in repos {
        let history = History::of(clones.open(name)?, name.clone(), "HEAD", Date::MIN..=Date::MAX, None)?;
        let address = Address::Folder(indexes.join(name.replace('/', "+")));
        build(&[history], &address, plan)?;
        let ranker = Ranker::new(address.open_built()?);
        let counts = ranker.store.counts()?;
        text += &format!("{name}: {} changes, {} embedded\n", counts.changes, counts.embedded);
        sizes[name] = json!(counts);
        for case in cases.iter().filter(|case| case.repo == *name) {
            outcomes.push((case, ranks(&ranker, case)?));
        }
    }

    let columns: Vec<&str> = repos.iter().map(String::as_str).chain(["all"]).collect();
    text += &format!("\nRecall at {TOP}  {}\n", columns.iter().map(|name| format!("{name:>24}")).collect::<String>());
    let mut methods = json!({});
    for (at, (method, ..)) in METHODS.iter().enumerate() {
        text += &format!("{method:13}");
        for column in &columns {
            let own = outcomes.iter().filter(|(case, _)| [&case.repo, "all"].contains(column));
            let share = Share::of(own, |(_, ranks)| ranks[at].is_some());
            text += &format!("{:>24}", share.to_string());
            methods[method][column] = share.json();
        }
        text.push('\n');
    }
    text += "\n`dense` is the paper's way, and `hybrid` what `index search` does. It misses:\n";
    let missed = outcomes.iter().filter(|(_, ranks)| ranks.last() == Some(&None));
    text.extend(missed.map(|(case, _)| {
        format!("  {} {:.10}: {}\n", case.repo, case.fix, crate::base::source::one_line(&case.summary))
    }));
    let describe = |(case, ranks): &(&Case, Ranks)| {
        let ranks: Value = METHODS.iter().zip(ranks).map(|(method, rank)| (method.0, *rank)).collect();
        json!({"repo": case.repo, "fix": case.fix, "ranks": ranks})
    };
    Ok((
        text,
        json!({"top": TOP, "indexes": sizes, "recall": methods, "cases": outcomes.iter().map(describe).collect::<Value>()}),
    ))
}
