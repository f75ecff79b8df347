//! `scan`, `audit` and `check`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::outputs::Outcome;
use super::target::{self, Target};
use super::{args, model};
use crate::agents::Agents;
use crate::base::error::{Error, Explain, Result};
use crate::base::finding::Confidence;
use crate::change::tree::files;
use crate::index::Retriever;
use crate::policy::baseline::{self, Baseline};
use crate::policy::config::{self, Config};
use crate::policy::{Loaded, ProjectFiles};
use crate::repair::Applied;
use crate::report::{Format, Report};
use crate::reproduce::{Source, probe_change};
use crate::review::{Review, Reviewer, Subject};

/// As a value of `--model`, the model that the configuration names.
const CONFIGURED_MODEL: &str = "config";

pub fn scan(args: &args::Scan) -> Result<Outcome> {
    let target = target::changes(args)?;
    let mut session = Session::new(&args.review, &target.project, true)?;
    session.reviewer.all_statuses = args.all_statuses;
    session.reviewer.checker_related = args.checker_related;
    session.probe_seconds = args.probe_seconds;
    session.run(target, false, |_, _| Ok(()))
}

pub fn check(args: &args::Check, format: Format) -> Result<Outcome> {
    // lintrunner names the files of the last commit beside those with uncommitted work.
    let target = target::named_files(args, format == Format::Lintrunner)?;
    let session = Session::new(&args.review, &target.project, true)?;
    session.run(target, true, |_, _| Ok(()))
}

pub fn audit(args: &args::Audit) -> Result<Outcome> {
    let target = target::files(args)?;
    let mut session = Session::new(&args.review, &target.project, !args.write_baseline)?;
    session.reviewer.finding_filter.accepts_from = args.write_baseline.then_some(session.reviewer.min_confidence);
    session.can_repeat = args.rev.is_none() && !args.origin && !args.write_baseline && session.agents.is_none();
    let dating = args.origin.then(|| super::history::dating(args, target.project.root.as_deref())).transpose()?;
    session.run(target, true, |review, project| {
        dating.into_iter().for_each(|date| date(review));
        if args.write_baseline {
            let path = write_baseline(args.review.baseline.as_deref(), project, review)?;
            review.note(format!("the baseline is written to {}", path.display()));
        }
        Ok(())
    })
}

fn write_baseline(named: Option<&Path>, project: &ProjectFiles, review: &mut Review) -> Result<PathBuf> {
    let path = named.map(Path::to_owned).or_else(|| Some(project.root.as_ref()?.join(baseline::FILE)));
    let path = path.ok_or_else(|| Error::new("a bare clone has no place for a baseline", "pass --baseline FILE"))?;
    let failed = format!("cannot write {}", path.display());
    if path.exists() {
        let older = Baseline::parse(&std::fs::read(&path).explain(&failed, "check that it can be read")?);
        let is_kept = |file: &str| !review.audited.contains(file) && !matches!(project.tree.read(file), Ok(None));
        review.accepted.inherit(older.explain(&failed, "delete it first, if it is to be replaced")?, is_kept);
    }
    std::fs::write(&path, review.accepted.to_text())
        .explain(&failed, "check that its folder exists and can be written")?;
    Ok(path)
}

/// The settings of one run: the project's configuration, overridden by the flags.
struct Session<'a> {
    args: &'a args::Review,
    reviewer: Reviewer,
    agents: Option<Arc<Agents>>,
    notes: Vec<String>,
    /// The files can be reviewed again once they are fixed.
    can_repeat: bool,
    /// How long the operators that a change touches may be probed.
    probe_seconds: u32,
}

fn configured(flags: &args::Model, config: config::Model) -> Result<args::Model> {
    let unnamed = || {
        Error::new(
            "--model config finds no model in the configuration",
            "set `name` under [model], or name one in --model",
        )
    };
    let model = match flags.model.as_deref() {
        Some(CONFIGURED_MODEL) => Some(config.name.ok_or_else(unnamed)?),
        _ => flags.model.clone(),
    };
    Ok(args::Model {
        model,
        strategy: flags.strategy.or(config.strategy),
        context_size: flags.context_size.or(config.context_size),
        ..flags.clone()
    })
}

impl<'a> Session<'a> {
    fn new(args: &'a args::Review, project: &ProjectFiles, uses_baseline: bool) -> Result<Self> {
        let Loaded { content, note, .. } =
            project.load(args.config.as_deref(), config::FILE, config::REMEDY, Config::parse)?;
        let (config, mut notes) = (content.unwrap_or_default(), Vec::from_iter(note));
        let shown = if args.findings.is_empty() { args.min_confidence } else { Some(Confidence::Low) };
        let mut reviewer = Reviewer::configured(&config, shown, args.fail_on);
        reviewer.filter.include.extend(&args.include);
        reviewer.filter.exclude.extend(args.exclude.clone());
        reviewer.selection.rules = args.rules.clone();
        (reviewer.selection.fingerprints, reviewer.selection.is_grouped) = (args.findings.clone(), !args.ungrouped);
        if uses_baseline && !args.no_baseline {
            let loaded = project.load(args.baseline.as_deref(), baseline::FILE, baseline::REMEDY, Baseline::parse)?;
            reviewer.finding_filter.baseline = loaded.content.unwrap_or_default();
            reviewer.finding_filter.baseline_predates_change = loaded.predates_change;
            notes.extend(loaded.note);
        }
        let agents = model::agents(&configured(&args.model, config.model)?, || Ok(None))?;
        let retriever = (!args.no_precedents).then(|| Retriever::optional(args.store.index.as_deref()));
        match retriever.as_ref().map(Retriever::known_fixes) {
            Some(Ok(known_fixes)) => {
                (reviewer.known_fixes, reviewer.retriever) = (known_fixes.into(), retriever.map(Arc::new))
            }
            // An index that cannot be opened is not tried again.
            Some(Err(error)) => notes.push(format!("precedents are off: {}", error.one_line())),
            None => {}
        }
        Ok(Self { args, reviewer, agents, notes, can_repeat: false, probe_seconds: 0 })
    }

    /// Runs the review, lets `amend` add to it, and applies the fixes if they were asked for.
    fn run(
        self,
        target: Target,
        old_findings_block: bool,
        amend: impl FnOnce(&mut Review, &ProjectFiles) -> Result<()>,
    ) -> Result<Outcome> {
        let Self { args, mut reviewer, agents, notes, can_repeat, probe_seconds } = self;
        if args.fix && target.project.root.is_none() {
            return Err(Error::new(
                "--fix needs a work tree, and this clone is bare",
                "run it in a checkout, or use --format patch",
            ));
        }
        let files_again = match &target.subject {
            // A patch changes which finding a fingerprint names.
            Subject::Files { tree, paths } if can_repeat && args.findings.is_empty() => {
                Some((tree.clone(), paths.clone()))
            }
            _ => None,
        };
        let tester = super::reproduce::patch_tester(&args.build, &target.project.tree, target.project.root.as_deref())?;
        let tester = tester.map(Arc::new);
        (reviewer.wants_patch_witnesses, reviewer.build) = (tester.is_some(), tester.clone().map(|tester| tester as _));
        let tested = |mut review| {
            if let Some(tester) = &tester {
                tester.test(&mut review);
            }
            review
        };
        let mut review = tested(reviewer.review_blocking(agents.as_deref(), target.subject)?);
        if let Some(tester) = tester.as_ref().filter(|_| probe_seconds > 0) {
            let ProjectFiles { tree, root, .. } = &target.project;
            let source = Source { tree: tree.clone(), root: root.as_deref(), sources: &tester.sources };
            // The review stands without it.
            if let Err(error) = probe_change(&source, &tester.runner, probe_seconds, &mut reviewer, &mut review) {
                review.note(format!("the changed operators were not probed: {}", error.one_line()));
            }
        }
        review.findings.retain(|finding| reviewer.selection.has_rule(finding.rule));
        review.accepted.inherit(reviewer.finding_filter.baseline.clone(), |_| true);
        amend(&mut review, &target.project)?;
        let only_matches_nothing = || {
            !reviewer.filter.only.is_empty()
                && !files(&*target.project.tree, |_| true).iter().any(|path| reviewer.filter.is_within(path))
        };
        if review.coverage.files == 0 && only_matches_nothing() {
            return Err(Error::new("`only` under [paths] matches no file of the repository", config::REMEDY));
        }
        if let Some(prompts) = model::dry_run(agents.as_deref()) {
            return Ok(Outcome::Prompts(prompts));
        }
        review.notes.extend(notes.into_iter().chain(reviewer.retriever.as_deref().and_then(Retriever::notice)));
        let again = || files_again.as_ref().map(|(tree, paths)| reviewer.audit(tree.clone(), paths).map(tested));
        let applied = match target.project.root.filter(|_| args.fix) {
            Some(root) => super::fix::fix(&root, &mut review, args.unsafe_fixes, again)?,
            None => Applied::default(),
        };
        review.notes.extend(applied.refused.iter().map(Error::one_line));
        let mut report = Box::new(Report {
            review,
            subject: target.description,
            fail_on: reviewer.fail_on,
            old_findings_block,
            allow_incomplete: args.allow_incomplete,
            trusts_model: args.trust_model,
            usage: agents.as_ref().map(|agents| agents.chat.usage()),
            applied: applied.findings,
            reproduction: None,
        });
        if !args.ungrouped {
            report.group_findings();
        }
        Ok(Outcome::Reviewed { report, has_refused_fix: !applied.refused.is_empty() })
    }
}
