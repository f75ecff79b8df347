//! The benchmarks under `eval`.

use std::path::Path;
use std::sync::Arc;

use clap::ValueEnum;
use serde_json::json;

use super::args::{self, Eval};
use super::model;
use super::outputs::Output;
use super::target::Place;
use crate::agents::Agents;
use crate::base::error::{Error, Explain, Result};
use crate::change::git::Repo;
use crate::change::tree::{Disk, Tree};
use crate::eval::halves::Scores;
use crate::eval::paper::{self, Bench, Detector, Package, Part, Plan};
use crate::eval::{Clones, Scored, deleted, draw, fixes, manifest, noise, pairs};
use crate::index::{KnownFixes, Retriever};
use crate::report::{INCOMPLETE, plural, printable};

pub fn run(command: &Eval) -> Result<Output> {
    match command {
        Eval::Paper(args) => rerun_paper(args),
        Eval::Reproduce(args) => super::reproduce::evaluate(args),
        #[cfg(feature = "index")]
        Eval::Retrieval(args) => retrieval(args),
        #[cfg(feature = "index")]
        Eval::Search(args) => {
            let address = crate::index::store::Address::of(args.store.index.as_deref())?;
            let (text, json) =
                crate::eval::search::run(&manifest::read(args.manifest.as_deref(), manifest::FIX_PAIRS)?, &address)?;
            Ok(Output::new(text, json))
        }
        #[cfg(not(feature = "index"))]
        Eval::Retrieval(_) | Eval::Search(_) => Err(crate::index::not_built()),
        Eval::Pairs(args) => benchmark(args, |path, clones| {
            pairs::run(&manifest::read(path, manifest::FIX_PAIRS)?, clones, args.min_confidence)
        }),
        Eval::Gate(args) => benchmark(args, |path, clones| {
            crate::eval::gate::run(&manifest::read(path, manifest::FIX_PAIRS)?, clones, args.min_confidence)
        }),
        Eval::Origins(args) => {
            let (text, json) = crate::eval::origins::run(
                &manifest::read(args.manifest.as_deref(), manifest::ORIGINS)?,
                &clones(args),
            )?;
            Ok(Output::new(printable(&text), json))
        }
        Eval::Noise(args) => benchmark(&args.benchmark, |path, clones| {
            let mut commits = manifest::read(path, manifest::ORDINARY_COMMITS)?;
            if let Some(count) = args.draw {
                commits = draw::fresh_commits(&commits, clones, count as usize, args.seed)?;
            }
            noise::run(&commits, clones, args.benchmark.min_confidence)
        }),
        Eval::Mined(args) => {
            let pairs = manifest::read(args.cases.manifest.as_deref(), manifest::MINED_FIXES)?;
            let clones = Clones { index: index(&args.retrieval)?, ..clones(&args.cases) };
            Ok(scores(fixes::mined(&pairs, &clones, args.split.half)?, args.split.allow_incomplete))
        }
        Eval::Agents(args) => benchmark(args, |path, clones| {
            crate::eval::assisted::run(&manifest::read(path, manifest::AGENT_FIXES)?, clones, args.min_confidence)
        }),
        Eval::Intake(args) => {
            let cases = manifest::read(args.manifest.as_deref(), manifest::CONVERSATIONS)?;
            let (text, json) = crate::eval::intake::run(&cases, &super::serve::desk(&args.desk)?.libraries, args.half)?;
            Ok(Output::new(printable(&text), json))
        }
        Eval::Releases(args) => {
            let pairs = manifest::read(args.manifest.as_deref(), manifest::RELEASE_PAIRS)?;
            Ok(scores(fixes::releases(&pairs, &args.sources)?, args.allow_incomplete))
        }
        Eval::Patches(args) => {
            let place = Place::of(Some(&args.repo))?;
            let (tree, paths) = (place.tree()?, place.relative_or_all(&args.paths)?);
            let tester = super::reproduce::patch_tester(&args.build, &tree, place.root.as_deref())?;
            let (text, json) =
                crate::eval::patches::run(tree, &paths, args.min_confidence, super::fix::MAX_PASSES, tester.as_ref())?;
            Ok(Output::new(printable(&text), json))
        }
        Eval::Deleted(args) => {
            let plan = deleted::Plan {
                cases: args.cases as usize,
                seed: args.seed,
                halves: args.split.half,
                whole_files: args.whole_files,
            };
            Ok(scores(deleted::run(library_tree(args)?, &args.paths, &plan)?, args.split.allow_incomplete))
        }
    }
}

fn scores(scores: Scores, allow_incomplete: bool) -> Output {
    Output { text: printable(&scores.text), json: scores.json, status: status(scores.errors == 0, allow_incomplete) }
}

fn library_tree(args: &args::Deleted) -> Result<Arc<dyn Tree>> {
    args.repo.read_dir().explain(
        format_args!("cannot open {}", args.repo.display()),
        "give --repo the folder of a library's source, or a bare clone of it",
    )?;
    let is_bare_clone = args.repo.join("HEAD").is_file() && args.repo.join("objects").is_dir();
    if args.rev.is_none() && !is_bare_clone {
        return Ok(Arc::new(Disk(args.repo.clone())));
    }
    let repo = Repo::discover(&args.repo)?;
    repo.tree(repo.resolve(args.rev.as_deref().unwrap_or("HEAD"))?)
}

/// An evaluation is long and paid for, so its replies are always kept.
fn agents(args: &args::Model) -> Result<Option<Arc<Agents>>> {
    model::agents(args, || Ok(Some(crate::base::cache::cache_folder()?.join("replies"))))
}

fn status(is_complete: bool, allow_incomplete: bool) -> u8 {
    if is_complete || allow_incomplete { 0 } else { INCOMPLETE }
}

fn clones(args: &args::Cases) -> Clones {
    Clones { folder: args.clones.clone(), upstream: args.clone_from.clone(), history: None, agents: None, index: None }
}

fn index(args: &args::Indexed) -> Result<Option<(Arc<Retriever>, Arc<KnownFixes>)>> {
    let Some(address) = &args.index else { return Ok(None) };
    let retriever = Retriever::new(Some(address));
    let known_fixes = retriever.known_fixes()?;
    if known_fixes.is_empty() {
        return Err(Error::new("the index has no checker fixes", "give --index what `tensorguard index build` made"));
    }
    Ok(Some((retriever.into(), known_fixes.into())))
}

#[cfg(feature = "index")]
fn retrieval(args: &args::Retrieval) -> Result<Output> {
    let indexes = args
        .indexes
        .clone()
        .map_or_else(|| crate::base::cache::cache_folder().map(|cache| cache.join("retrieval")), Ok)?;
    let plan = crate::index::build::Plan {
        checker_only: args.checker_only,
        device: crate::index::Device::Auto,
        precision: None,
        layout: Default::default(),
        checkpoint: std::time::Duration::from_secs(args::CHECKPOINT_SECONDS),
    };
    let cases = manifest::read(args.cases.manifest.as_deref(), manifest::FIX_PAIRS)?;
    let (text, json) = crate::eval::retrieval::run(&cases, &args.repos, &clones(&args.cases), &indexes, &plan)?;
    Ok(Output::new(printable(&text), json))
}

fn benchmark(args: &args::Benchmark, run: impl FnOnce(Option<&Path>, &Clones) -> Result<Scored>) -> Result<Output> {
    let clones = Clones {
        history: args.history,
        agents: agents(&args.model)?,
        index: index(&args.retrieval)?,
        ..clones(&args.cases)
    };
    let Scored { mut text, mut json, unanswered } = run(args.cases.manifest.as_deref(), &clones)?;
    if let Some(prompts) = model::dry_run(clones.agents.as_deref()) {
        return Ok(prompts);
    }
    if let Some(usage) = clones.agents.as_ref().map(|agents| agents.chat.usage()) {
        text += &format!("{usage}\n");
        text.extend(unanswered.first().map(|why| {
            format!("INCOMPLETE: {} had no answer. The first: {why}\n", plural(unanswered.len(), "question"))
        }));
        (json["model_usage"], json["unanswered"]) = (json!(usage), json!(unanswered));
    }
    Ok(Output { text: printable(&text), json, status: status(unanswered.is_empty(), args.allow_incomplete) })
}

fn plan(args: &args::Paper, package: &Package) -> Result<Plan> {
    let has_model = args.model.model.is_some();
    if let Some(detector) =
        args.detectors.iter().chain([&args.repair_flagged_by]).find(|detector| detector.needs_model() && !has_model)
    {
        return Err(Error::new(format!("the detector `{}` needs a model", detector.name()), "pass --model"));
    }
    let is_wanted = |detector: &Detector| match &args.detectors[..] {
        _ if *detector < Detector::Builtin || *detector == args.repair_flagged_by && detector.needs_model() => true,
        [] => has_model || !detector.needs_model(),
        named => named.contains(detector),
    };
    let is_at_hand = |part: &Part| *part != Part::Jax || package.has_jax_set();
    let parts = if args.parts.is_empty() {
        Part::value_variants().iter().copied().filter(is_at_hand).collect()
    } else {
        args.parts.clone()
    };
    for (file, flag, part, name) in
        [(&args.page, "--page", Part::Repair, "repair"), (&args.chart, "--chart", Part::Detection, "detection")]
    {
        if file.is_some() && !parts.contains(&part) {
            return Err(Error::new(format!("{flag} has nothing to show"), format!("add {name} to --parts")));
        }
    }
    Ok(Plan {
        parts,
        detectors: Detector::value_variants().iter().copied().filter(is_wanted).collect(),
        runs: args.runs,
        sample: args.sample.map(|count| count as usize),
        repair_flagged_by: args.repair_flagged_by,
        with_root_cause: !args.no_root_cause,
    })
}

fn rerun_paper(args: &args::Paper) -> Result<Output> {
    let bench = Bench {
        package: Package(args.data.clone()),
        agents: agents(&args.model)?,
        retriever: (!args.no_precedents).then(|| Retriever::new(args.store.index.as_deref())),
        with_messages: !args.no_messages,
        seed: args.seed,
        retrieval_failure: Default::default(),
    };
    if args.tune {
        return bench.tune().map(|(text, json)| Output::new(text, json));
    }
    let plan = plan(args, &bench.package)?;
    let sets = bench.load(&plan)?;
    let results = bench.run(&plan, &sets)?;
    if let Some(prompts) = model::dry_run(bench.agents.as_deref()) {
        return Ok(prompts);
    }
    let write = |path: &Path, content: String| {
        std::fs::write(path, content).explain(
            format_args!("cannot write {}", path.display()),
            "name a file in a folder that exists; a model's replies are cached, so a second run is quick",
        )
    };
    args.page.as_deref().map(|path| write(path, paper::page::render(&results)?)).transpose()?;
    args.chart.as_deref().map(|path| write(path, paper::chart::render(&results))).transpose()?;
    let status = status(results.is_complete(), args.allow_incomplete);
    Ok(Output { text: paper::render::text(&results), json: paper::render::json(&results), status })
}
