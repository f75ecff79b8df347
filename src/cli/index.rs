//! `index build`, `status`, `search`, `export` and `import`.

use std::time::Duration;

use jiff::civil::Date;
use serde_json::{Value, json};

use super::args::{Build, Cluster, Index, IndexCommand};
use super::outputs::Output;
use crate::base::error::{Error, Result};
use crate::change::git::Repo;
use crate::index::build::{History, Plan};
use crate::index::setup::model;
use crate::index::store::{Address, Counts, FORMAT_VERSION, Layout};
use crate::index::{Query, Retriever, corpus, transfer};
use crate::report::{json::precedent, plural, printable_line, text};

const DIFF_LINES_SHOWN: usize = 14;

pub fn run(args: &Index) -> Result<Output> {
    let address = Address::of(args.store.index.as_deref())?;
    match &args.command {
        IndexCommand::Build(build_args) => build(build_args, &address),
        IndexCommand::Status => status(&address),
        IndexCommand::Export { file } => {
            let changes = transfer::export(&address, file)?;
            let text = format!("Wrote {} to {}.\n", plural(changes, "change"), file.display());
            Ok(Output::new(text, json!({"file": file.to_string_lossy(), "changes": changes})))
        }
        IndexCommand::Import { file, cluster } => {
            let loaded = transfer::import(file, &address, layout(cluster))?;
            let done =
                format!("{} added, {} indexed before.\n", plural(loaded.added, "change"), loaded.already_indexed);
            status_after(&address, &done, "import", json!(loaded))
        }
        IndexCommand::Search { text, top, checker_fixes } => search(
            Query {
                text: text.clone(),
                top: usize::from(*top),
                before: None,
                fixes_only: *checker_fixes,
                near_only: false,
                about: None,
                except_commit: None,
            },
            args.store.index.as_deref(),
        ),
    }
}

fn layout(cluster: &Cluster) -> Layout {
    Layout { shards: cluster.server_shards, replicas: cluster.server_replicas }
}

fn histories(args: &Build) -> Result<Vec<History>> {
    if let Some(path) = &args.corpus {
        let clones = args
            .clones
            .clone()
            .map_or_else(|| crate::base::cache::cache_folder().map(|cache| cache.join("clones")), Ok)?;
        return corpus::histories(path, &clones);
    }
    let repo = Repo::discover(&args.repo)?;
    let (name, days) = (
        args.name.clone().unwrap_or_else(|| repo.name()),
        args.since.unwrap_or(Date::MIN)..=args.until.unwrap_or(Date::MAX),
    );
    Ok(vec![History::of(repo, name, &args.rev, days, args.max_count)?])
}

fn build(args: &Build, address: &Address) -> Result<Output> {
    let mut histories = histories(args)?;
    if let Some(shard) = args.shard {
        histories.iter_mut().for_each(|history| history.keep_shard(shard));
    }
    let plan = Plan {
        checker_only: args.checker_only,
        device: args.device,
        precision: args.precision,
        layout: layout(&args.cluster),
        checkpoint: Duration::from_secs(args.checkpoint),
    };
    let built = crate::index::build::build(&histories, address, &plan)?;
    let unreadable = if built.unreadable > 0 {
        format!(" {} could not be read from this clone.", built.unreadable)
    } else {
        String::new()
    };
    let (read, added) = (plural(built.commits_read, "commit"), plural(built.added, "change"));
    let done = format!(
        "Read {read}: {added} added, {} indexed before, {} embedded.{unreadable}\n",
        built.already_indexed, built.embedded
    );
    status_after(address, &done, "build", json!(built))
}

fn status_after(address: &Address, done: &str, key: &str, details: Value) -> Result<Output> {
    let mut output = status(address)?;
    output.text.insert_str(0, done);
    output.json[key] = details;
    Ok(output)
}

pub fn status(address: &Address) -> Result<Output> {
    let store = address.open()?;
    let counts = store.as_ref().map(|store| store.counts()).transpose()?.unwrap_or_default();
    let Counts { changes, commits, checker_fixes, checker_related, embedded, checker_related_embedded } = counts;
    let precision = store.map(|store| store.precision());
    let text = match precision.filter(|_| changes > 0) {
        None => format!("No index is built at {address}; built-in examples serve as precedents.\n"),
        Some(precision) => format!(
            "The index at {address} holds {} of {}; {checker_fixes} look like checker fixes.\n\
All are searchable by their words. Embedded in {precision}: {checker_related_embedded} of {checker_related} checker-related, {} of {} others.\n",
            plural(changes, "change"),
            plural(commits, "commit"),
            embedded.saturating_sub(checker_related_embedded),
            changes.saturating_sub(checker_related)
        ),
    };
    let mut json =
        json!({"index": address.to_string(), "format": FORMAT_VERSION, "model": model::NAME, "precision": precision});
    json!(counts).as_object().into_iter().flatten().for_each(|(name, count)| json[name] = count.clone());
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
