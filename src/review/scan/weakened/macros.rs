//! Macros that lose a check.

use rustc_hash::FxHashSet;

use super::helpers::does_nothing;
use super::report::Report;
use crate::base::finding::Confidence;
use crate::base::source::{Language, Span, identifiers, squeeze};
use crate::library::checks;
use crate::library::dialect::Failure;
use crate::program::{Callable, Program, Unit};
use crate::review::scan::dependents::Kind;
use crate::review::scan::sides::{NEW, OLD};
use crate::rules::removed::{self, Version};
use crate::syntax::blank_literals;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Function, Macro, StmtKind, UnaryOp, walk_stmts};

/// More arguments than any guard needs, to look one up by its name alone.
const ANY_ARGUMENTS: usize = 9;

fn all(unit: &Unit) -> impl Iterator<Item = &Macro> {
    unit.module.macros.iter().chain(&unit.module.plain_macros)
}

fn body(unit: &Unit, found: &Macro) -> String {
    String::from_utf8_lossy(&blank_literals(unit.file.slice(found.body_span), Language::Cpp)).replace('\\', " ")
}

/// Whether a call of `name` refuses something in a release build, as far as the dialect or the name tells.
fn refuses(unit: &Unit, name: &str) -> bool {
    let (dialect, lower) = (&unit.dialect, name.to_lowercase());
    match dialect.functions.find(name, ANY_ARGUMENTS).and_then(|contract| contract.failure) {
        Some(failure) => failure != Failure::DebugOnly,
        None if ["warn", "debug", "dcheck"].iter().any(|word| lower.contains(word)) => false,
        None => {
            dialect.names.checkers.has(name) || ["throw", "error", "fail", "fatal"].iter().any(|it| lower.contains(it))
        }
    }
}

/// The names in the body of a macro that may refuse an input.
fn refusals(unit: &Unit, found: &Macro) -> Vec<String> {
    let is_own = |name: &&str| found.params.iter().any(|param| param.name == *name);
    identifiers(&body(unit, found)).filter(|name| !is_own(name) && refuses(unit, name)).map(str::to_owned).collect()
}

pub fn review(report: &mut Report, inner: &[Span]) {
    let (old, new, edits) = (report.old, report.new, &report.file.edits);
    let text = |unit: &Unit, found: &Macro| squeeze(unit.file.slice(found.span));
    let [before, after] = [old, new].map(|unit| all(unit).map(|it| text(unit, it)).collect::<FxHashSet<_>>());
    let names: FxHashSet<&str> = all(new).map(|found| found.name.as_str()).collect();
    let defines_function = |found: &Macro| inner.iter().any(|function| found.span.contains(*function));
    for original in all(old).filter(|it| !names.contains(it.name.as_str())) {
        report.compared.gone.push(original.span);
        let heir = new.named(&original.name).find(|it| does_nothing(*it)).map(|it| it.function);
        if let Some(heir) = heir.filter(|_| !refusals(old, original).is_empty()) {
            let message = format!("`{}` is now a function, and no longer refuses anything", original.name);
            let head = new.file.code_line(heir.span.start);
            report.add((&heir.full_name, heir.span), [original.span, head], message, Confidence::High);
        }
    }
    let used: FxHashSet<&String> = old.module.functions.iter().flat_map(|function| &function.mentions).collect();
    for found in all(new).filter(|found| !before.contains(&text(new, found))) {
        // Of several definitions, the one that went is meant. If none went, this one stands beside the strictest.
        let rank = |it: &&Macro| {
            let distance = it.span.start.abs_diff(found.span.start);
            match after.contains(&text(old, it)) {
                false => (false, 0, distance),
                true => (true, usize::MAX - refusals(old, it).len(), distance),
            }
        };
        match all(old).filter(|it| it.name == found.name).min_by_key(rank) {
            Some(original) if defines_function(original) => {}
            Some(original) => compare(report, original, found),
            None if refuses(new, &found.name)
                && (new.dialect.has_contract(&found.name) || used.contains(&found.name) && is_blank(new, found))
                && refusals(new, found).is_empty() =>
            {
                let message = format!("`{}` is defined anew, and no longer refuses anything", found.name);
                let was =
                    edits.hunks.iter().find(|hunk| hunk[NEW].overlaps(found.span)).map_or(found.span, |it| it[OLD]);
                let finding =
                    &mut report.add((&found.name, found.span), [was, found.span], message, Confidence::High).finding;
                finding.related.clear();
            }
            None if used.contains(&found.name) && !found.params.is_empty() && is_blank(new, found) => {
                let what = format!("the macro `{}` is defined anew, and does nothing", found.name);
                report.follow(&found.name, Kind::of_name(new), found.span, what);
            }
            None => {}
        }
    }
}

fn is_blank(unit: &Unit, found: &Macro) -> bool {
    identifiers(&body(unit, found)).all(|word| ["void", "do", "while", "false", "0"].contains(&word))
}

/// A test without the hints for branch prediction around it.
fn unhinted(test: &Expr) -> &Expr {
    let is_hint = |name: &str| ["likely", "predict", "expect"].iter().any(|it| name.to_lowercase().contains(it));
    match &test.kind {
        ExprKind::Call(call) if is_hint(call.name()) && !call.args.is_empty() => unhinted(&call.args[0]),
        ExprKind::Cast(_, inner) => unhinted(inner),
        _ => test,
    }
}

/// The parts that must all hold for `test` to be `value`, each with the value that it needs.
fn demands(unit: &Unit, test: &Expr, value: bool) -> Vec<(String, bool)> {
    match &unhinted(test).kind {
        ExprKind::Unary(UnaryOp::Not, inner) => demands(unit, inner, !value),
        ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if (*op == BinaryOp::And) == value => {
            [demands(unit, a, value), demands(unit, b, value)].concat()
        }
        _ => vec![(squeeze(unit.file.slice(unhinted(test).span)).replace(['(', ')', '\\'], ""), value)],
    }
}

/// For each `if` and each check of a macro, what it takes to get to its error.
///
/// A library's own check macros fail through its internals, which no dialect knows, so the prover cannot compare them.
fn triggers(unit: &Unit, function: &Function) -> Vec<Vec<(String, bool)>> {
    let mut all = vec![];
    walk_stmts(&function.body, &mut |stmt| match (&stmt.kind, checks::as_check(&unit.dialect, stmt)) {
        (StmtKind::If { test, .. }, _) => all.push(demands(unit, test, true)),
        (_, Some(check)) if check.tests.len() == 1 => all.push(demands(unit, check.tests[0], false)),
        _ => {}
    });
    all
}

/// Whether one of the old macro's tests now needs more to fail, or never fails.
fn is_diluted([old, new]: [&Unit; 2], functions: &[Function; 2]) -> bool {
    let (before, after) = (triggers(old, &functions[OLD]), triggers(new, &functions[NEW]));
    let is_never = |(text, value): &(String, bool)| {
        matches!((text.as_str(), value), ("0" | "false", true) | ("1" | "true", false))
    };
    before.iter().filter(|was| !after.contains(was)).any(|was| {
        let needs_more = |now: &Vec<_>| now.len() > was.len() && was.iter().all(|part| now.contains(part));
        after.iter().filter(|now| !before.contains(now)).any(|now| needs_more(now) || now.iter().any(is_never))
    })
}

fn compare(report: &mut Report, original: &Macro, found: &Macro) {
    let (old, new, name) = (report.old, report.new, &found.name);
    let (had, has) = (refusals(old, original), refusals(new, found));
    let is_test = || {
        ["<", ">", "==", "!="].iter().any(|sign| body(old, original).replace("->", "").contains(&format!(" {sign}")))
    };
    if had.is_empty() {
        if is_test() && !original.params.is_empty() && !body(old, original).contains([';', '{']) {
            report.follow(name, Kind::of_name(new), found.span, format!("the test in the macro `{name}` is changed"));
        }
        return;
    }
    let functions = [original.as_function(&old.file), found.as_function(&new.file)];
    let programs = [&report.file.sides.old, &report.file.sides.new].map(|unit| unit.clone().map(Program::of));
    let [Some(before), Some(after)] = &programs else { return };
    let added = report.scan.added.outside(report.file.position, new.file.whole_lines(found.span));
    let outcome = removed::compare(
        Version { program: before, callable: Callable { unit: old, function: &functions[OLD] } },
        Version { program: after, callable: Callable { unit: new, function: &functions[NEW] } },
        added,
    );
    report.compared.judged.extend(outcome.judged);
    // A macro that is there to check, and not one that does some work and has a check on the way.
    let is_check = refuses(old, name) || checks::only_checks(&old.dialect, &functions[OLD]);
    let has_moved = || {
        identifiers(&body(new, found)).any(|name| {
            added.iter().any(|text| text.contains(&format!("{name}("))) && !body(old, original).contains(name)
        })
    };
    let is_reworked = has.iter().any(|name| !had.contains(name)) && !has.is_empty() || has_moved();
    let proven = outcome.candidates.into_iter().find(|it| it.finding.confidence > Confidence::Low);
    let leaves = |unit, found| identifiers(&body(unit, found)).any(|it| ["return", "throw", "goto"].contains(&it));
    let what = match proven {
        _ if has.is_empty() && !is_reworked => format!("the macro `{name}` no longer refuses anything"),
        Some(candidate) => format!("in the macro `{name}`, {}", candidate.finding.message),
        None if is_check && is_diluted([old, new], &functions) => format!("the macro `{name}` refuses less"),
        None if is_check && !is_reworked && leaves(old, original) && !leaves(new, found) => {
            format!("the macro `{name}` no longer leaves the function when its test fails")
        }
        None if has.len() < had.len()
            && !is_reworked
            && is_check
            && report.scan.lost_in(report.file).any(|it| original.span.overlaps(it.check.span) && it.went_alone) =>
        {
            format!("the macro `{name}` loses a check")
        }
        None => {
            report.follow(name, Kind::of_name(new), found.span, format!("the macro `{name}` is changed"));
            return;
        }
    };
    let confidence = if is_check && !is_reworked { Confidence::High } else { Confidence::Medium };
    report.add((name, found.span), [original.span, found.span], what.clone(), confidence);
    report.follow(name, Kind::of_name(new), found.span, what).needs_users = confidence < Confidence::High;
}
