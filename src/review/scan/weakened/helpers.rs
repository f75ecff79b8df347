//! Functions that lose a check on which their callers rely.

use rustc_hash::FxHashMap;

use super::report::Report;
use crate::base::error::Result;
use crate::base::finding::Confidence;
use crate::base::source::squeeze;
use crate::change::paths::is_header;
use crate::library::checks;
use crate::program::{Callable, Reach};
use crate::review::scan::dependents::Kind;
use crate::review::scan::edits::Lost;
use crate::review::scan::sides::{Functions, OLD};
use crate::rules::removed;
use crate::syntax::ir::{ExprKind, StmtKind, walk_exprs};

pub fn review(report: &mut Report) -> Result<()> {
    let (functions, file) = (Functions::of(report.old), report.file);
    let mut lost: FxHashMap<usize, Vec<&Lost>> = FxHashMap::default();
    for check in &file.edits.lost {
        functions.at(check.check.span.start).into_iter().for_each(|it| lost.entry(it.key()).or_default().push(check));
    }
    let mut reported: FxHashMap<usize, Confidence> = FxHashMap::default();
    for finding in report.compared.case.candidates.iter().map(|candidate| &candidate.finding) {
        for home in removed::lost_checks(finding).filter_map(|was| functions.at(was.span.start)) {
            reported
                .entry(home.key())
                .and_modify(|known| *known = finding.confidence.max(*known))
                .or_insert(finding.confidence);
        }
    }
    let successors = Functions::of(report.new);
    for [old, new] in report.compared.pairs.clone() {
        let (Some(old), Some(new)) = (functions.at(old.start), successors.at(new.start)) else { continue };
        review_one(
            report,
            [old, new],
            lost.get(&old.key()).map_or(&[], Vec::as_slice),
            reported.get(&old.key()).copied(),
        )?;
    }
    Ok(())
}

fn review_one(
    report: &mut Report,
    [old, new]: [Callable; 2],
    lost: &[&Lost],
    reported: Option<Confidence>,
) -> Result<()> {
    let (dialect, function) = (&new.unit.dialect, new.function);
    let (name, head) = (&function.full_name, report.new.file.code_line(function.span.start));
    if reported == Some(Confidence::High) {
        return Ok(());
    }
    if lost.is_empty() && reported.is_none() {
        if is_predicate(old) && report.file.edits.touches(OLD, old.function.span) {
            report.follow(&function.name, Kind::of_function(new), head, format!("the test in `{name}` is changed"));
        } else if let defaults @ [_, ..] = &changed_defaults(old, new)[..]
            && !checks::find(dialect, function).is_empty()
        {
            // A flag may switch a check off. Another value only leads to other code, whose findings keep their level.
            let is_flag = defaults.iter().any(|value| ["true", "false"].contains(&&*value.to_lowercase()));
            report
                .follow(&function.name, Kind::of_function(new), head, format!("a default of `{name}` is changed"))
                .exposed = if is_flag { Confidence::High } else { Confidence::Low };
        }
        return Ok(());
    }
    let is_checker = checks::only_checks(dialect, old.function) || dialect.names.checkers.has(&function.name);
    let is_reported = reported == Some(Confidence::Medium);
    if !is_checker && !is_reported || report.compared.case.program.reach(new) == Reach::Entry {
        return Ok(());
    }
    let gone: Vec<&&Lost> = lost.iter().filter(|it| !report.scan.gained.contains(&it.check.key)).collect();
    let is_emptied = is_checker && !gone.is_empty() && gone.len() == lost.len() && does_nothing(new);
    let is_blocked = is_emptied && is_called(report, new)? && report.unless_feature(function.span) == Confidence::High;
    if is_blocked {
        let message = format!("`{name}` is still called, and no longer refuses anything");
        report.add((name, function.span), [gone[0].check.span, head], message, Confidence::High);
    }
    let cause = report.follow(called_as(new), Kind::of_function(new), head, format!("`{name}` loses a check"));
    cause.exposed = if is_reported || is_emptied { Confidence::High } else { Confidence::Medium };
    cause.needs_users = (is_checker || is_header(&new.unit.file.path)) && (is_reported || is_emptied) && !is_blocked;
    Ok(())
}

/// The name that its callers write. For a functor, that is its class.
fn called_as<'u>(Callable { function, .. }: Callable<'u>) -> &'u str {
    function.class.as_deref().filter(|_| function.name == "operator()").unwrap_or(&function.name)
}

/// The new value of each default that changes.
fn changed_defaults(old: Callable, new: Callable) -> Vec<String> {
    let default = |Callable { unit, function }: Callable, name: &str| {
        let param = function.params.iter().find(|param| param.name == name)?;
        Some(squeeze(unit.file.slice(param.default.as_ref()?.span)))
    };
    let both = new.function.params.iter().filter_map(|param| default(old, &param.name).zip(default(new, &param.name)));
    both.filter(|(was, now)| was != now).map(|(_, now)| now).collect()
}

/// Whether it only answers a question about its arguments, so that a check may rest on it.
fn is_predicate(callable: Callable) -> bool {
    let (function, mut compares) = (callable.function, false);
    let name = function.name.trim_start_matches('_').to_lowercase();
    walk_exprs(&function.body, &mut |expr| {
        compares |= matches!(expr.kind, ExprKind::Binary(op, ..) if op.is_comparison())
    });
    let is_small =
        function.body.len() <= 4 && matches!(function.body.last().map(|it| &it.kind), Some(StmtKind::Return(Some(_))));
    let is_truth = function.returns == "bool"
        || function.returns.is_empty() && (name.starts_with("is_") || callable.unit.dialect.names.checkers.has(&name));
    compares && is_small && is_truth && !function.params.is_empty() && !name.starts_with("operator")
}

/// Whether the function neither checks nor calls anything that might.
pub fn does_nothing(callable: Callable) -> bool {
    let (dialect, mut acts) = (&callable.unit.dialect, false);
    let is_harmless = |name: &str| {
        dialect.has_contract(name)
            || dialect.names.successes.has(name)
            || name.eq_ignore_ascii_case("ok")
            || name.contains("UNUSED")
    };
    walk_exprs(&callable.function.body, &mut |expr| {
        acts |= expr.as_call().is_some_and(|call| !is_harmless(call.name()))
    });
    let is_live = |check: &checks::Check| !check.is_debug_only(dialect);
    !acts
        && !checks::find(dialect, callable.function).iter().any(is_live)
        && !callable.text().contains("raise ")
        && !callable.text().contains("throw ")
}

fn is_called(report: &Report, helper: Callable) -> Result<bool> {
    let name = called_as(helper);
    if report.new.callables().any(|other| other.mentions(name) && !other.is(helper)) {
        return Ok(true);
    }
    let Kind::Shared { class } = Kind::of_function(helper) else { return Ok(false) };
    let scan = report.scan;
    let still_calls = |path: &String| {
        scan.after.unit(path).ok().flatten().is_some_and(|unit| unit.callables().any(|it| it.mentions(name)))
    };
    let users = scan.before.users(report.old, name, class.as_deref())?.paths;
    Ok(users.iter().filter(|path| !scan.reviewer.filter.leaves_out(path, "")).take(8).any(still_calls))
}
