//! `index build`, `status` and `search`.

use jiff::civil::Date;
use serde_json::{Value, json};

use super::Output;
use super::args::{Build, Index, IndexCommand};
use crate::change::git::Repo;
use crate::error::{Error, Result};
use crate::index::store::{Address, FORMAT_VERSION, Filter};
use crate::index::{Query, Retriever};
use crate::report::{json::precedent, plural, printable_line, text};

const DIFF_LINES_SHOWN: usize = 14;

pub fn run(args: &Index) -> Result<Output> {
    let address = Address::of(args.store.index.as_deref())?;
    match &args.command {
        IndexCommand::Build(build_args) => build(build_args, &address),
        IndexCommand::Status => status(&address),
        IndexCommand::Search { text, top, checker_fixes } => search(
            Query {
                text: text.clone(),
                top: usize::from(*top),
                before: None,
                fixes_only: *checker_fixes,
                about: None,
                except_commit: None,
            },
            args.store.index.as_deref(),
        ),
    }
}

fn build(args: &Build, address: &Address) -> Result<Output> {
    let repo = Repo::discover(&args.repo)?;
    let day = |time: i64| {
        jiff::Timestamp::from_second(time).map_or(Date::MAX, |time| time.to_zoned(jiff::tz::TimeZone::UTC).date())
    };
    let days = args.since.unwrap_or(Date::MIN)..=args.until.unwrap_or(Date::MAX);
    let mut commits = vec![];
    for id in repo.range(&args.rev, None)? {
        if args.max_count.is_none_or(|most| commits.len() < most) && days.contains(&day(repo.commit(id)?.time)) {
            commits.push(id);
        }
    }
    if commits.is_empty() {
        return Err(Error::new("there are no commits to index", "check --rev, --since and --until"));
    }
    let built =
        crate::index::build::build(&repo, &args.name.clone().unwrap_or_else(|| repo.name()), &commits, address)?;
    let mut output = status(address)?;
    let unreadable = if built.unreadable > 0 {
        format!(" {} could not be read from this clone.", built.unreadable)
    } else {
        String::new()
    };
    let (read, added) = (plural(built.commits_read, "commit"), plural(built.added, "change"));
    output
        .text
        .insert_str(0, &format!("Read {read}: {added} added, {} indexed before.{unreadable}\n", built.already_indexed));
    output.json["build"] = json!(built);
    Ok(output)
}

pub fn status(address: &Address) -> Result<Output> {
    let store = address.open()?;
    let count = |filter| store.as_ref().map_or(Ok(0), |store| store.count(&filter));
    let changes = count(Filter::default())?;
    let commits = count(Filter { one_for_each_commit: true, ..Filter::default() })?;
    let fixes = count(Filter { fixes_only: true, ..Filter::default() })?;
    let text = match changes {
        0 => format!("No index is built at {address}; built-in examples serve as precedents.\n"),
        _ => format!(
            "The index at {address} holds {} of {}; {fixes} look like checker fixes.\n",
            plural(changes, "change"),
            plural(commits, "commit")
        ),
    };
    let json = json!({"index": address.to_string(), "format": FORMAT_VERSION, "changes": changes, "commits": commits, "checker_fixes": fixes});
    Ok(Output::new(text, json))
}

fn search(query: Query, address: Option<&str>) -> Result<Output> {
    if query.text.trim().is_empty() {
        return Err(Error::new("the text to search for is empty", "describe a bug, or paste some code"));
    }
    let retriever = Retriever::new(address);
    let results = retriever.search(&[query])?.concat();
    retriever.notice().inspect(|notice| tracing::info!("{notice}"));
    let shown: String = results
        .iter()
        .map(|found| {
            format!("{}\n{}\n", printable_line(&text::citation(found)), text::diff(&found.diff, DIFF_LINES_SHOWN))
        })
        .collect();
    let text = if results.is_empty() { "Nothing in the index is like it.\n".to_owned() } else { shown };
    Ok(Output::new(text, json!({"results": results.iter().map(precedent).collect::<Value>()})))
}
