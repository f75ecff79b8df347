//! `reproduce`, and its benchmark.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::outputs::{Outcome, Output};
use super::target::{self, Place};
use super::{args, model};
use crate::base::error::{Error, Explain, Result};
use crate::change::tree::{Tree, confined};
use crate::eval::{manifest, reproduction};
use crate::report::{Format, INCOMPLETE, Report, printable};
use crate::reproduce::{Candidate, Limits, Origin, PatchTester, Reproducer, Runner, Settings, Sources, Wanted};

const MAX_REPORT_MIB: u64 = 1;
const MAX_FINDINGS_MIB: u64 = 256;
const MAX_CANDIDATES: usize = 1000;

#[derive(Deserialize)]
struct Listed {
    findings: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    path: String,
    fingerprint: String,
}

fn read(file: &Path, most_mib: u64, remedy: &str) -> Result<String> {
    let failed = format!("cannot read {}", file.display());
    let bytes = target::read_input(file, most_mib << 20).explain(&failed, remedy)?;
    let text = crate::base::text::plain_text(&bytes).explain(&failed, remedy)?;
    Ok(text.replace("\r\n", "\n"))
}

fn candidates(folder: &Path) -> Result<Vec<Candidate>> {
    let (failed, remedy) = (
        format!("cannot use {}", folder.display()),
        "give --candidates a folder of .py files, each with a test or a script",
    );
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<std::path::PathBuf> = entries.explain(&failed, remedy)?;
    let name = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    files.retain(|file| name(file).ends_with(".py") && !name(file).starts_with('.'));
    files.sort();
    let mut all = vec![];
    for file in &files {
        all.extend(Candidate::of(Origin::File, Some(&name(file)), &read(file, MAX_REPORT_MIB, remedy)?));
    }
    match all.len() {
        1..=MAX_CANDIDATES => Ok(all),
        count => {
            Err(Error::new(format!("{failed}: it has {count} tests, and must have 1 to {MAX_CANDIDATES}"), remedy))
        }
    }
}

fn wanted(args: &args::Reproduce, place: &Place) -> Result<Wanted> {
    let Some(file) = &args.findings else {
        return Ok(Wanted { fingerprints: args.finding.clone(), paths: place.relative_or_all(&args.paths)? });
    };
    let remedy = "give --findings what `audit --format json` or `scan --format json` printed";
    let listed: Listed = serde_json::from_str(&read(file, MAX_FINDINGS_MIB, remedy)?)
        .explain(format_args!("cannot use {}", file.display()), remedy)?;
    let chosen: Vec<Named> = listed
        .findings
        .into_iter()
        .filter(|it| args.finding.is_empty() || args.finding.contains(&it.fingerprint))
        .collect();
    let tree = place.tree()?;
    let paths = chosen
        .iter()
        .filter_map(|it| confined(Path::new(&it.path)))
        .filter(|path| matches!(tree.read(path), Ok(Some(_))))
        .collect();
    let fingerprints = if args.finding.is_empty() {
        chosen.into_iter().map(|it| it.fingerprint).collect()
    } else {
        args.finding.clone()
    };
    Ok(Wanted { fingerprints, paths })
}

fn settings(args: &args::Running, place: &Place, python: &Path, fixed: Option<&Path>) -> Result<Settings> {
    let limits = Limits { seconds: args.timeout, memory_mib: args.memory };
    let runner = |python| Runner::new(python, limits.clone(), &args.imports, place.root.as_deref())?.with_gpu(args.gpu);
    Ok(Settings {
        tree: place.tree()?,
        root: place.root.clone(),
        buggy: runner(python)?,
        fixed: fixed.map(runner).transpose()?,
        agents: model::agents(&args.model, || Ok(None))?,
        samples: args.samples,
        agreement: args.agreement,
        unsandboxed: args.unsandboxed,
        candidates: vec![],
    })
}

/// What `--python` asks for, on the commands that write patches.
pub fn patch_tester(
    args: &args::LibraryBuild,
    tree: &Arc<dyn Tree>,
    root: Option<&Path>,
) -> Result<Option<PatchTester>> {
    args.python.as_ref().map(|python| PatchTester::new(python, &args.imports, tree.clone(), root)).transpose()
}

pub fn run(args: &args::Reproduce, format: Format) -> Result<Outcome> {
    let has = |format| args.report.is_none() || [Format::Text, Format::Json, Format::Patch].contains(&format);
    super::outputs::refuse(format, &args.output, has, "--report gives tests, so use text, json or patch")?;
    let place = Place::of(args.repo.as_deref())?;
    let mut settings = settings(&args.running, &place, &args.python, args.fixed_python.as_deref())?;
    settings.candidates = args.candidates.as_deref().map(candidates).transpose()?.unwrap_or_default();
    let sources = Sources::new(settings.tree.clone());
    let reproducer = Reproducer::new(&settings, &sources);
    let (mut review, reproduction) = match &args.report {
        Some(file) => {
            let remedy = "give --report a text file with the report";
            let text = Some(read(file, MAX_REPORT_MIB, remedy)?).filter(|text| !text.trim().is_empty());
            reproducer.of_report(&text.ok_or_else(|| Error::new("the report is empty", remedy))?)?
        }
        None => reproducer.of_findings(&wanted(args, &place)?)?,
    };
    if let Some(prompts) = model::dry_run(settings.agents.as_deref()) {
        return Ok(Outcome::Prompts(prompts));
    }
    let unplaced =
        reproduction.attempts.iter().filter(|it| it.shown.as_ref().is_some_and(|shown| shown.place.is_none())).count();
    review.notes.extend(
        (unplaced > 0)
            .then(|| format!("{unplaced} of the tests fit no test class of the repository, and are in no patch")),
    );
    review
        .notes
        .extend(settings.buggy.sandbox_problem().map(|why| format!("tests had limits but no sandbox, as {why}")));
    let report = Report {
        review,
        subject: if args.report.is_some() { "the report" } else { "the findings" }.into(),
        fail_on: args.fail_on.confidence().filter(|_| args.report.is_none()),
        old_findings_block: false,
        allow_incomplete: args.running.allow_incomplete,
        trusts_model: false,
        usage: settings.agents.as_ref().map(|agents| agents.chat.usage()),
        applied: vec![],
        reproduction: Some(reproduction),
    };
    Ok(Outcome::Reviewed { report: Box::new(report), has_refused_fix: false })
}

pub fn evaluate(args: &args::Reports) -> Result<Output> {
    let cases: Vec<reproduction::Case> = manifest::read(args.manifest.as_deref(), manifest::REPORTED_BUGS)?;
    let mut results = vec![];
    for (name, paths) in &args.library {
        let own: Vec<_> = cases.iter().filter(|case| case.library.starts_with(name)).collect();
        if own.is_empty() {
            return Err(Error::new(
                format!("the manifest has no case of `{name}`"),
                "name one of its libraries in --library",
            ));
        }
        let settings =
            settings(&args.running, &Place::of(Some(&paths[0]))?, &paths[1], paths.get(2).map(AsRef::as_ref))?;
        results.extend(reproduction::run(&own, &settings)?);
        if let Some(prompts) = model::dry_run(settings.agents.as_deref()) {
            return Ok(prompts);
        }
    }
    let (text, json) = reproduction::score(&results, cases.len());
    let is_complete = results.iter().all(|result| result.is_complete) || args.running.allow_incomplete;
    Ok(Output { text: printable(&text), json, status: if is_complete { 0 } else { INCOMPLETE } })
}
