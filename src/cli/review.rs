//! `scan` and `audit`.

use super::args::{self, FailOn};
use super::target::{self, Target};
use super::{CANNOT_RUN, Output, model};
use crate::change::paths::PathFilter;
use crate::error::{Error, Result};
use crate::finding::Confidence;
use crate::index::Retriever;
use crate::report::{self, Report};
use crate::review::{Review, Reviewer};

pub fn scan(args: &args::Scan) -> Result<Output> {
    let mut reviewer = reviewer(&args.review)?;
    reviewer.all_statuses = args.all_statuses;
    reviewer.checker_related = args.checker_related;
    conclude(&args.review, reviewer, target::changes(args)?, Reviewer::scan)
}

pub fn audit(args: &args::Audit) -> Result<Output> {
    conclude(&args.review, reviewer(&args.review)?, target::files(args)?, |reviewer, files| {
        reviewer.audit(files.tree, &files.paths)
    })
}

fn threshold(fail_on: FailOn) -> Option<Confidence> {
    match fail_on {
        FailOn::Low => Some(Confidence::Low),
        FailOn::Medium => Some(Confidence::Medium),
        FailOn::High => Some(Confidence::High),
        FailOn::Never => None,
    }
}

fn reviewer(args: &args::Review) -> Result<Reviewer> {
    let mut reviewer =
        Reviewer::new(threshold(args.fail_on).map_or(args.min_confidence, |level| level.min(args.min_confidence)));
    reviewer.filter = PathFilter { include: args.include.clone(), exclude: args.exclude.clone() };
    reviewer.retriever = (!args.no_precedents).then(|| Retriever::new(args.store.index.as_deref()));
    reviewer.agents = model::agents(&args.model, || Ok(None))?;
    Ok(reviewer)
}

fn conclude<T>(
    args: &args::Review,
    mut reviewer: Reviewer,
    target: Target<T>,
    run: impl FnOnce(&Reviewer, T) -> Result<Review>,
) -> Result<Output> {
    if args.fix && target.work_tree.is_none() {
        return Err(Error::new(
            "--fix needs a work tree, and this clone is bare",
            "run it in a checkout, or take the patches from --format json",
        ));
    }
    let failure = reviewer
        .retriever
        .as_ref()
        .and_then(|retriever| retriever.lessons().map(|lessons| reviewer.lessons = lessons.into()).err());
    // An index that cannot be opened is not tried again.
    reviewer.retriever.take_if(|_| failure.is_some());
    let mut review = run(&reviewer, target.content)?;
    if let Some(prompts) = model::dry_run(reviewer.agents.as_deref()) {
        return Ok(prompts);
    }
    review.notes.extend(failure.map(|error| format!("precedents are off: {}", error.one_line())));
    review.notes.extend(reviewer.retriever.as_ref().and_then(Retriever::notice));
    let applied = target
        .work_tree
        .filter(|_| args.fix)
        .map(|root| crate::repair::apply(&root, &review.findings))
        .unwrap_or_default();
    review.notes.extend(applied.refused.iter().map(Error::one_line));
    let report = Report {
        review,
        subject: target.description,
        fail_on: threshold(args.fail_on),
        allow_incomplete: args.allow_incomplete,
        trusts_model: args.trust_model,
        usage: reviewer.agents.as_ref().map(|agents| agents.chat.usage()),
        applied: applied.findings,
    };
    let status = match report.exit_status() {
        0 if !applied.refused.is_empty() => CANNOT_RUN,
        status => status,
    };
    Ok(Output { text: report::text::render(&report), json: report::json::render(&report), status })
}
